"""`checkpoint`: trade time for memory, by keeping only what it takes to compute the rest again."""

import functools
from collections.abc import Callable
from typing import Any

from ..engine.forgetting import forget, made_since
from ..ops.decorators import keeps_modules
from ..ops.levels import Followed, clock
from ..ops.trees import leaves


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
        tensors = [y._current() for y in leaves(result) if isinstance(y, Followed)]
        roots = [layer._node for y in tensors for layer in y._layers() if layer._node]
        forget(made_since(start, roots), start)
        return result

    return call
