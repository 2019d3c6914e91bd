"""The keys and values that attention keeps between the steps of decoding."""

from typing import Any, NamedTuple

from ..engine.tensor import Tensor
from ..ops.errors import ShapeError
from ..ops.gathering import CheckedIds
from .module import Module


class Entry(NamedTuple):
    """What one attention module has seen."""

    keys: Tensor  # (batch, heads, positions, head width), as are the values
    values: Tensor
    queries_seen: int
    is_self_attention: bool


class KVCache:
    """Pass one as `cache=` to a whole model, and then give it only the new tokens at each step.

    Self-attention, where `key is query`, adds the new keys and values to those it has.
    Cross-attention projects its keys and values on the first call, and reuses them after that.
    There is one entry for each module, so a module must be called once a step.
    """

    def __init__(self) -> None:
        self._entries: dict[Module, Entry] = {}

    @property
    def length(self) -> int:
        """How many positions self-attention has seen, which is the next token's position."""
        seen = (entry.queries_seen for entry in self._entries.values() if entry.is_self_attention)
        return max(seen, default=0)

    def select(self, rows: Any) -> None:
        """Keep the batch rows that these integers name, in their order, repeats included."""
        selected = {}
        for module, entry in self._entries.items():
            ids = CheckedIds("KVCache.select: row", len(entry.keys))(rows)
            if ids.ndim != 1:
                raise ShapeError(f"KVCache.select: expected a vector, but got shape {ids.shape}")
            selected[module] = entry._replace(keys=entry.keys[ids], values=entry.values[ids])
        self._entries = selected
