"""`Guards`: a list of checks, each of which reads one piece of state again and compares it."""

import operator
import reprlib
from collections.abc import Callable, Iterable
from types import CellType
from typing import Any, NamedTuple

import numpy as np

from ...engine.arrays import Array
from ...engine.tensor import Tensor
from .trust import MUTABLE, VALUES, c_base

MISSING = object()  # the value of a variable that does not exist


class Guard(NamedTuple):
    """It holds while `read(owner, key)` gives `expected`."""

    read: Callable[[Any, Any], object]
    owner: object
    key: object
    expected: object
    path: str  # what the user calls this state

    def current(self) -> object:
        try:
            return self.read(self.owner, self.key)
        except (AttributeError, LookupError):
            return MISSING

    def describe(self) -> str:
        """Say how the state differs from what is expected."""
        now = self.current()
        if self.read in (lacks, has_names):
            names = vars(self.owner).keys()
            changed = names & self.key if self.read is lacks else names ^ self.key  # type: ignore[operator]
            return f"`{self.path}.{min(changed, default='__dict__')}` was added, moved or removed"
        if self.read in (has_items, has_bytes):
            return f"the contents of `{self.path}` changed"
        if isinstance(now, VALUES) and isinstance(self.expected, VALUES):
            return (
                f"`{self.path}` changed from {reprlib.repr(self.expected)} to {reprlib.repr(now)}"
            )
        return f"`{self.path}` was {'removed' if now is MISSING else 'set to another object'}"


class Guards:
    """The conditions under which a function's Python would do the same again."""

    def __init__(self, guards: list[Guard], tensors: dict[Tensor, str], problem: str | None):
        self.tensors = tensors  # those that the function could reach, with their paths
        self.problem = problem  # why no replay can be right
        self._guards = guards
        self._reads, self._owners, self._keys, self._expected = (
            [guard[column] for guard in guards] for column in range(4)
        )
        if problem is None and (guard := self._first_broken()):
            self.problem = (
                f"{guard.describe()} while the function ran, and a replay would not repeat that: "
                "return the value and store it outside the function, or write it into a Tensor"
            )

    def hold(self) -> bool:
        """Whether everything that the function read is unchanged."""
        if self.problem is not None:
            return False
        try:  # this loop runs in C
            values = map(operator.call, self._reads, self._owners, self._keys)
            if all(map(operator.is_, values, self._expected)):
                return True
        except (AttributeError, LookupError):
            pass
        return self._first_broken() is None

    def change(self) -> str:
        """Say why the guards do not hold, and what to do about it."""
        if self.problem is not None:
            return self.problem
        guard = self._first_broken()
        return (
            f"{guard.describe() if guard else 'a value changed and then changed back'}: if that "
            "happens often, keep the value in a Tensor, or pass it to the function as a Tensor"
        )

    def _first_broken(self) -> Guard | None:
        for index, guard in enumerate(self._guards):
            if not same(now := guard.current(), guard.expected):
                return guard
            self._expected[index] = now  # an equal value in a new object: the fast loop accepts it
        return None


def same(a: object, b: object) -> bool:
    """Whether two objects are one, or are equal values of one type. 0.0 and -0.0 differ."""
    if a is b or type(a) is not type(b):
        return a is b
    if type(a) is tuple and type(b) is tuple:
        return len(a) == len(b) and all(map(same, a, b))
    if not isinstance(a, VALUES) or c_base(type(a)) is not type(a):
        return False
    return repr(a) == repr(b) if isinstance(a, float | complex | np.inexact | range) else a == b


# The ways to read state, besides `getattr`.


def stored(owner: object, name: str) -> object:
    """An attribute as it is stored, so that no property or `__getattribute__` runs."""
    return vars(owner)[name]


def in_cell(cell: CellType, _: None) -> object:
    """The value of a variable of an outer function."""
    try:
        return cell.cell_contents
    except ValueError:
        return MISSING


def lacks(owner: object, names: set[str]) -> bool:
    """Whether the object still has none of these attributes of its own."""
    return names.isdisjoint(owner.__dict__)


def has_names(owner: object, names: list[str]) -> bool:
    """Whether the object still has just these attributes, in this order."""
    return [*owner.__dict__] == names


def has_items(container: object, before: tuple[type, tuple[object, ...]]) -> bool:
    """Whether a container still holds the same items, in the same order."""
    base, items = before
    now = tuple(MUTABLE[base](container))
    return len(now) == len(items) and (all(map(operator.is_, now, items)) or same(now, items))


def array_contents(array: Array) -> Iterable[object]:
    """All that code can read from an array."""
    return array.shape, array.dtype, np.ndarray.tobytes(array)


def has_bytes(array: Array, before: object) -> bool:
    """Whether an array still has the same contents."""
    return array_contents(array) == before
