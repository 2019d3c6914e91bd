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
    """The cached keys and values of one attention module."""

    keys: Tensor  # (batch, heads, positions, head width), as are the values
    values: Tensor
    queries_seen: int
    is_self_attention: bool
    # Preallocated arrays with spare capacity. `keys` and `values` are views of their first part.
    buffers: tuple[Array | None, Array | None] = None, None


class KVCache:
    """A key-value cache for decoding.

    Pass one as `cache=` to a whole model, and then give the model only the new tokens at each step.

    Self-attention calls `append`. Cross-attention projects its keys and values once, and calls
    `keep`. There is one entry for each `owner`, which is usually the attention module. Each owner
    makes one such call per step.

    So a layer that runs twice in a step needs two owners, such as `(self, 0)` and `(self, 1)`.
    """

    def __init__(self) -> None:
        self._stored: dict[Hashable, Entry] = {}
        self._copies: dict[int, Any] | None = None  # the memo of the deep copy that made this cache

    def __copy__(self) -> Self:
        """Return a cache with the same contents, which can be extended independently."""
        duplicate = object.__new__(type(self))
        # Only the original keeps the buffers, or both would write their next step into them.
        entries = {owner: e._replace(buffers=(None, None)) for owner, e in self._entries.items()}
        vars(duplicate).update(vars(self), _stored=entries)
        return duplicate

    def __deepcopy__(self, memo: dict[int, Any]) -> Self:
        """Return a copy for the same model, or for the model's copy if one call copies both."""
        duplicate = memo[id(self)] = copy.copy(self)
        others = {name: x for name, x in vars(duplicate).items() if name != "_stored"}
        vars(duplicate).update(copy.deepcopy(others, memo), _copies=memo)
        for owner, entry in duplicate._stored.items():
            duplicate._stored[owner] = entry._replace(
                keys=entry.keys.clone(), values=entry.values.clone()
            )
        return duplicate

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
        """Return the owner's entry, with the fields `keys`, `values` and `queries_seen`."""
        return self._entries.get(owner)

    def append(self, owner: Hashable, keys: Tensor, values: Tensor) -> tuple[Tensor, Tensor]:
        """Add keys and values (batch, ..., time, width) to the owner's, and return all of them.

        The cache stores copies, and gradients flow through them. While no gradient is recorded, the
        earlier positions are not copied again at each step.
        """
        if keys.ndim < 3 or tuple(keys.shape)[:-1] != tuple(values.shape)[:-1]:
            raise ShapeError(
                f"KVCache.append: keys {keys.shape} and values {values.shape}: "
                "expected (batch, ..., time, width) for both"
            )
        key_buffer = value_buffer = None
        if past := self._entries.get(owner):
            keys, key_buffer = _extended(past.keys, keys, past.buffers[0])
            values, value_buffer = _extended(past.values, values, past.buffers[1])
        else:  # copy them as later steps do, so the caller may overwrite its tensors
            keys, values = keys.clone(), values.clone()
        self._entries[owner] = Entry(keys, values, keys.shape[-2], True, (key_buffer, value_buffer))
        return keys, values

    def keep(self, owner: Hashable, keys: Tensor, values: Tensor, queries_seen: int = 0) -> None:
        """Store keys and values that do not grow, for `get`. They do not count as `length`."""
        # Every step reads them, which is faster if they are contiguous.
        self._entries[owner] = Entry(keys.contiguous(), values.contiguous(), queries_seen, False)

    def compute_once(
        self, owner: Hashable, compute: Callable[[], tuple[Tensor, Tensor]]
    ) -> tuple[Tensor, Tensor]:
        """Return the result of `compute`, which is called only at the owner's first step."""
        if owner not in self._entries:
            self.keep(owner, *compute())
        return self._entries[owner].keys, self._entries[owner].values

    def select(self, rows: Any) -> None:
        """Keep only these batch rows, in this order. A row may be listed twice."""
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


def _extended(old: Tensor, new: Tensor, buffer: Array | None) -> tuple[Tensor, Array | None]:
    """Return `cat([old, new], -2)`, and the buffer of which it is a view, if there is one.

    `cat` copies all earlier positions at each step. So if no gradient or transform needs to record
    the op, the new part is written into a buffer, whose size doubles when it is full.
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
    if buffer is None or buffer.shape[-2] < stop:
        buffer = np.empty((*outer, 2 * stop, width), old.dtype)
        buffer[..., :start, :] = old._read()
    buffer[..., start:stop, :] = new._read()
    return wrapped(buffer[..., :stop, :], Tensor), buffer
