"""The keys and values that attention keeps between the steps of decoding."""

import copy
from collections.abc import Callable, Hashable
from typing import Any, NamedTuple, NoReturn, Self

import numpy as np

from ..engine.arrays import Array
from ..engine.errors import ShapeError
from ..engine.graph import wrapped
from ..engine.tensor import Tensor
from ..ops import cat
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
        self._stored: dict[Hashable, Entry] = {}
        self._copies: dict[int, Any] | None = None  # the memo of the deep copy that made this cache

    def __copy__(self) -> Self:
        """A cache with the same past, which continues on its own."""
        twin = object.__new__(type(self))
        # The spare room stays with the original, or both would write their next step into it.
        entries = {owner: e._replace(rooms=(None, None)) for owner, e in self._entries.items()}
        vars(twin).update(vars(self), _stored=entries)
        return twin

    def __deepcopy__(self, memo: dict[int, Any]) -> Self:
        """A copy for the same model, or for the model's copy if one call copies both."""
        twin = memo[id(self)] = copy.copy(self)
        others = {name: x for name, x in vars(twin).items() if name != "_stored"}
        vars(twin).update(copy.deepcopy(others, memo), _copies=memo)
        for owner, entry in twin._stored.items():
            twin._stored[owner] = entry._replace(
                keys=entry.keys.clone(), values=entry.values.clone()
            )
        return twin

    def __getstate__(self) -> NoReturn:
        raise TypeError(
            "a KVCache cannot be pickled, because it belongs to the layers of one model in this "
            "process: use copy.deepcopy, or run the model on the prefix again"
        )

    @property
    def _entries(self) -> dict[Hashable, Entry]:
        # A deep copy may reach the model after the cache, so the owners are looked up only now.
        if self._copies is not None:
            self._stored = dict(_for_copy(*item, self._copies) for item in self._stored.items())
            self._copies = None
        return self._stored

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

    def compute_once(
        self, owner: Hashable, compute: Callable[[], tuple[Tensor, Tensor]]
    ) -> tuple[Tensor, Tensor]:
        """The keys and values that `compute` returns. Only the owner's first step calls it."""
        if owner not in self._entries:
            self.keep(owner, *compute())
        return self._entries[owner].keys, self._entries[owner].values

    def select(self, rows: Any) -> None:
        """Keep the batch rows that these integers name, in their order, repeats included."""
        selected = {}
        for owner, (keys, values, seen, is_self_attention, _) in self._entries.items():
            ids = CheckedIds("KVCache.select: row", len(keys))(rows)
            if ids.ndim != 1:
                raise ShapeError(f"KVCache.select: expected a vector, but got shape {ids.shape}")
            selected[owner] = Entry(keys[ids], values[ids], seen, is_self_attention)
        self._stored = selected


def _for_copy(owner: Hashable, entry: Entry, copies: dict[int, Any]) -> tuple[Hashable, Entry]:
    """If the owner was copied, the entry moves to the copy and leaves the original's graph."""

    def copied(x: Hashable) -> Hashable:
        return tuple(map(copied, x)) if type(x) is tuple else copies.get(id(x), x)

    if copied(owner) == owner:
        return owner, entry
    return copied(owner), entry._replace(keys=entry.keys.detach(), values=entry.values.detach())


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
    if old._is_traced or new._is_traced:
        return cat([old, new], -2), None
    stop = start + added
    if room is None or room.shape[-2] < stop:
        room = np.empty((*outer, 2 * stop, width), old.dtype)
        room[..., :start, :] = old._read()
    room[..., start:stop, :] = new._read()
    return wrapped(room[..., :stop, :], Tensor), room
