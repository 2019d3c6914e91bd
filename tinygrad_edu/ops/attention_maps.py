"""Collecting attention's weights from inside a model, to look at them."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple

from .copies import detach
from .op import Operand


class AttentionMap(NamedTuple):
    """One call of a `MultiheadAttention`, or of `scaled_dot_product_attention`."""

    module: Any  # for the function, the module that called it, or None
    weights: Operand  # (batch, heads, queries, keys), detached


class _Recordings(threading.local):
    open: tuple[list[AttentionMap], ...] = ()  # one list for each block that this thread is in


recordings = _Recordings()


def record(module: Any, weights: Operand) -> None:
    """Show the weights to each block that is open."""
    for maps in recordings.open:
        maps.append(AttentionMap(module, detach(weights)))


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
