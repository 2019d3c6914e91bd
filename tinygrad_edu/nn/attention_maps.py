"""Collecting attention's weights from inside a model, to look at them."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import NamedTuple

from ..engine.tensor import Tensor
from .module import Module


class AttentionMap(NamedTuple):
    """One call of a `MultiheadAttention`."""

    module: Module
    weights: Tensor  # (batch, heads, queries, keys), detached


class _Recordings(threading.local):
    open: tuple[list[AttentionMap], ...] = ()  # one list for each block that this thread is in


recordings = _Recordings()


@contextmanager
def record_attention() -> Iterator[list[AttentionMap]]:
    """`with record_attention() as maps:` lists (module, weights) for this thread's calls."""
    maps: list[AttentionMap] = []
    outer = recordings.open
    recordings.open = (*outer, maps)
    try:
        yield maps
    finally:
        recordings.open = outer
