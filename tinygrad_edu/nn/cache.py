"""The keys and values that attention keeps between the steps of decoding."""

from collections.abc import Hashable
from typing import Any, NamedTuple

import numpy as np

from ..engine.tensor import Tensor
from ..engine.wrappers import raised
from ..ops import cat
from ..ops.dtypes import Array
from ..ops.errors import ShapeError
from ..ops.gathering import CheckedIds


class Entry(NamedTuple):
    """What one attention module has seen."""

    keys: Tensor  # (batch, heads, positions, head width), as are the values
    values: Tensor
    queries_seen: int
    is_self_attention: bool
    rooms: tuple[Array | None, Array | None] = None, None  # longer arrays that begin with those two


class KVCache:
    """Pass one as `cache=` to a whole model, and then give it only the new tokens at each step.

    Self-attention calls `append`. Cross-attention projects its keys and values once, and calls
    `keep`. There is one entry for each `owner`, as a rule the module, which calls once a step.
    """

    def __init__(self) -> None:
        self._entries: dict[Hashable, Entry] = {}

    @property
    def length(self) -> int:
        """How many positions self-attention has seen. Read it before a step's first layer runs."""
        seen = (entry.queries_seen for entry in self._entries.values() if entry.is_self_attention)
        return max(seen, default=0)

    def get(self, owner: Hashable) -> Entry | None:
        """What the owner has stored, with the fields `keys`, `values` and `queries_seen`."""
        return self._entries.get(owner)

    def append(self, owner: Hashable, keys: Tensor, values: Tensor) -> tuple[Tensor, Tensor]:
        """Add keys and values (batch, ..., time, width) to the owner's, and return all of them."""
        if keys.ndim < 3 or tuple(keys.shape)[:-1] != tuple(values.shape)[:-1]:
            raise ShapeError(
                f"KVCache.append: keys {keys.shape} and values {values.shape}: "
                "expected (batch, ..., time, width) for both"
            )
        key_room = value_room = None
        if past := self._entries.get(owner):
            keys, key_room = _extended(past.keys, keys, past.rooms[0])
            values, value_room = _extended(past.values, values, past.rooms[1])
        else:  # later steps copy too, so the caller may write to its own
            keys, values = keys.clone(), values.clone()
        self._entries[owner] = Entry(keys, values, keys.shape[-2], True, (key_room, value_room))
        return keys, values

    def keep(self, owner: Hashable, keys: Tensor, values: Tensor, queries_seen: int = 0) -> None:
        """Store keys and values that do not grow, for `get`. They do not count as `length`."""
        # Every step reads them, which is faster if they are in one piece.
        self._entries[owner] = Entry(keys.contiguous(), values.contiguous(), queries_seen, False)

    def select(self, rows: Any) -> None:
        """Keep the batch rows that these integers name, in their order, repeats included."""
        selected = {}
        for owner, (keys, values, seen, is_self_attention, _) in self._entries.items():
            ids = CheckedIds("KVCache.select: row", len(keys))(rows)
            if ids.ndim != 1:
                raise ShapeError(f"KVCache.select: expected a vector, but got shape {ids.shape}")
            selected[owner] = Entry(keys[ids], values[ids], seen, is_self_attention)
        self._entries = selected


def _extended(old: Tensor, new: Tensor, room: Array | None) -> tuple[Tensor, Array | None]:
    """`cat([old, new], -2)`, and the longer array that it lies in, if there is one.

    `cat` copies the whole past at each step. Where no gradient or transform has to see that, the
    new part goes into spare room, which doubles when it runs out.
    """
    (*outer, start, width), (*new_outer, added, new_width) = old.shape, new.shape
    if (outer, width, old.dtype) != (new_outer, new_width, new.dtype):
        raise ShapeError(
            f"the cache holds {old.dtype} {old.shape}, which {new.dtype} {new.shape} does not "
            "continue along dim -2: use cache.select(rows), or a new KVCache"
        )
    if old._is_followed or new._is_followed:
        return cat([old, new], -2), None
    stop = start + added
    if room is None or room.shape[-2] < stop:
        room = np.empty((*outer, 2 * stop, width), old.dtype)
        room[..., :start, :] = old._read()
    room[..., start:stop, :] = new._read()
    return raised(room[..., :stop, :], Tensor), room
