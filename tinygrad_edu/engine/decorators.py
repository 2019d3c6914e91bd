"""A transform of a function gives a function, and a transform of a module gives a module.

Without this, `self.block = checkpoint(block)` would hide the block's weights from its owner.
The code below `nn` does not know `Module`, so `nn/transformed.py` registers that case.
"""

import functools
from collections.abc import Callable
from typing import Any, TypeVar, cast

Function = Callable[..., Any]
Transform = TypeVar("Transform", bound=Function)


@functools.singledispatch
def wrapper_for(original: Function, transformed: Function, remake: Function) -> Function:
    """What a transform returns for `original`. Calling `remake()` applies the transform again."""
    return transformed


def keeps_modules(transform: Transform) -> Transform:
    """Decorate a transform whose first argument may be a module."""
    first = transform.__code__.co_varnames[0]

    @functools.wraps(transform)
    def apply(*args: object, **kwargs: object) -> Function:
        transformed = transform(*args, **kwargs)
        original = cast(Function, args[0] if args else kwargs[first])
        return wrapper_for(original, transformed, functools.partial(apply, *args, **kwargs))

    return cast(Transform, apply)
