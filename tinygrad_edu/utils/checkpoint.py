"""`tg.checkpoint` in the form that it has in `torch.utils.checkpoint`."""

import functools
from collections.abc import Callable, Iterable, Sequence
from typing import Any

from ..transforms import backward_pass

__all__ = ["checkpoint", "checkpoint_sequential"]


def checkpoint(
    function: Callable[..., Any],
    *args: Any,
    use_reentrant: bool | None = None,
    preserve_rng_state: bool = True,
    **kwargs: Any,
) -> Any:
    """Call `function(*args, **kwargs)` with gradient checkpointing. The options have no effect."""
    return backward_pass.checkpoint(function)(*args, **kwargs)


def checkpoint_sequential(
    functions: Iterable[Callable[[Any], Any]], segments: int, input: Any, **options: Any
) -> Any:
    """Call the functions in turn, in that many segments. All but the last are checkpointed."""
    steps = list(functions)
    if not 1 <= segments <= len(steps):
        raise ValueError(f"cannot make {segments} segments of {len(steps)} functions")

    def run(x: Any, part: Sequence[Callable[[Any], Any]]) -> Any:
        return functools.reduce(lambda x, step: step(x), part, x)

    size = len(steps) // segments
    for start in range(0, size * (segments - 1), size):
        input = checkpoint(run, input, steps[start : start + size], **options)
    return run(input, steps[size * (segments - 1) :])
