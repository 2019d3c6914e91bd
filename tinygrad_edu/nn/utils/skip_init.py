"""Building a model whose weights are about to be loaded."""

from collections.abc import Callable
from typing import Any, TypeVar

from ...ops.mode import switch

SomeModule = TypeVar("SomeModule")


def skip_init(module_cls: Callable[..., SomeModule], *args: Any, **kwargs: Any) -> SomeModule:
    """`module_cls(*args, **kwargs)` without the random draws, which take seconds in a large model.

    As in PyTorch, the parameters' values mean nothing until you load or initialise them.
    """
    with switch("initialising", False):
        return module_cls(*args, **kwargs)
