"""Collecting attention's weights from inside a model, to look at them."""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import NamedTuple

from ..engine.mode import mode, no_grad
from ..engine.tensor import Tensor
from .module import Module


class AttentionMap(NamedTuple):
    """The weights of one call of attention."""

    module: Module | None  # the innermost module that was running
    weights: Tensor  # (batch, heads, queries, keys), detached, and before dropout


class _Recordings(threading.local):
    open: tuple[list[AttentionMap], ...] = ()  # one list for each block that this thread is in


_recordings = _Recordings()


@contextmanager
def record_attention() -> Iterator[list[AttentionMap]]:
    """`with record_attention() as maps:` lists (module, weights) for this thread's calls."""
    maps: list[AttentionMap] = []
    outer = _recordings.open
    _recordings.open = (*outer, maps)
    try:
        yield maps
    finally:
        _recordings.open = outer


def report_attention(compute_weights: Callable[[], Tensor]) -> None:
    """Give an attention's weights to `record_attention`. Outside such a block, this does nothing.

    The function is called only inside one. It returns (batch, heads, queries, keys), or for
    grouped queries (batch, groups, heads in a group, queries, keys).
    """
    if not _recordings.open:
        return
    with no_grad():
        weights = compute_weights().detach()
    weights = weights.flatten(1, 2) if weights.ndim == 5 else weights
    for maps in _recordings.open:
        maps.append(AttentionMap(mode.modules[-1]() if mode.modules else None, weights))
