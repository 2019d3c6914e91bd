"""`checkpoint`: trade time for memory, by keeping only what it takes to compute the rest again."""

import functools
from collections.abc import Callable
from typing import Any

from ..core import clock
from ..engine.decorators import keeps_modules
from ..engine.interpreter import Tracer
from ..engine.recompute import free_arrays, made_since
from ..engine.trees import leaves


@keeps_modules
def checkpoint(f: Callable[..., Any]) -> Callable[..., Any]:
    """The same function, whose graph lets go of the values in between until backward needs them.

    Backward then runs its ops again, but not its Python. So dropout keeps its masks, a batch norm
    counts the batch once, and weights that `f` closes over get their gradients as ever.
    """

    @functools.wraps(f, updated=())
    def call(*args: Any, **kwargs: Any) -> Any:
        start = next(clock)
        result = f(*args, **kwargs)
        tensors = [y._current() for y in leaves(result) if isinstance(y, Tracer)]
        roots = [layer._node for y in tensors for layer in y._wrappers() if layer._node]
        free_arrays(made_since(start, roots), start)
        return result

    return call
