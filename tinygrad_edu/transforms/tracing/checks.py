"""`Guards`: a list of checks, each of which reads one piece of state again and compares it."""

import keyword
import operator
import reprlib
from collections.abc import Callable, Iterable
from types import CellType
from typing import Any, NamedTuple, cast

import numpy as np

from ...engine.arrays import Array
from ...engine.tensor import Tensor
from .trust import VALUES, Lister, c_base

MISSING = object()  # the value of a variable that does not exist
# The tracer checks what the engine keeps in a tensor. Only other attributes are guarded here.
TENSOR_FIELDS = {*dir(Tensor), *vars(Tensor([0.0], requires_grad=True))}
# One long expression is ten times as fast as a loop, but takes as long to compile as 50 loops.
_CHECKS_BEFORE_COMPILING = 20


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
        except Exception:  # it was deleted, or a property that raises has taken its place
            return MISSING

    def describe(self) -> str:
        """Say how the state differs from what is expected."""
        now = self.current()
        if self.read in (lacks, has_names):
            names, listed = set(own_names(self.owner)), set(cast(Iterable[str], self.key))
            changed = names & listed if self.read is lacks else names ^ listed
            return f"`{self.path}.{min(changed, default='__dict__')}` was added, moved or removed"
        if self.read in (has_items, has_bytes):
            return f"the contents of `{self.path}` changed"
        if isinstance(now, VALUES) and isinstance(self.expected, VALUES):
            return (
                f"`{self.path}` changed from {reprlib.repr(self.expected)} to {reprlib.repr(now)}"
            )
        return f"`{self.path}` was {'removed' if now is MISSING else 'set to another object'}"

    def source(self, n: int) -> str:
        """This check as Python, given variables named owner{n}, key{n} and so on."""
        key = self.key
        if self.read is getattr and isinstance(key, str) and _is_plain_name(key):
            return f"owner{n}.{key} is expected{n}"
        if self.read is operator.getitem:
            return f"owner{n}[key{n}] is expected{n}"
        if self.read is stored:
            return f"owner{n}.__dict__[key{n}] is expected{n}"
        if self.read is has_names and isinstance(self.owner, Tensor) and not key:
            return f"TENSOR_FIELDS.issuperset(owner{n}.__dict__)"
        if self.read is lacks and isinstance(key, set) and len(key) <= 4:
            return " and ".join(f"{name!r} not in owner{n}.__dict__" for name in key)
        if self.read is lacks:
            return f"key{n}.isdisjoint(owner{n}.__dict__)"
        return f"read{n}(owner{n}, key{n}) is expected{n}"


class Guards:
    """The conditions under which a function's Python would do the same again."""

    def __init__(self, guards: list[Guard], tensors: dict[Tensor, str], problem: str | None):
        self.tensors = tensors  # those that the function could reach, with their paths
        self.problem = problem  # why no replay can be right
        self._guards = guards
        self._checks_so_far = 0
        self._variables: dict[str, object] = {}
        self._all_identical: Callable[[], bool] = lambda: False

    def arrays(self) -> list[tuple[str, Array]]:
        """The NumPy arrays that the function could reach, with their paths."""
        return [(x.path, cast(Array, x.owner)) for x in self._guards if x.read is has_bytes]

    def hold(self) -> bool:
        """Whether everything that the function read is unchanged."""
        try:
            if self._all_identical():
                return True
        except Exception:  # such as a variable that was deleted: the loop below finds it
            pass
        if self.problem is not None or first_broken(self._guards):
            return False
        self._checks_so_far += 1
        if self._checks_so_far == _CHECKS_BEFORE_COMPILING:
            checks = [guard.source(n) for n, guard in enumerate(self._guards)]
            for n, guard in enumerate(self._guards):
                self._variables |= {f"{field}{n}": x for field, x in zip(Guard._fields, guard)}
            self._variables["TENSOR_FIELDS"] = TENSOR_FIELDS
            self._all_identical = eval(f"lambda: {' and '.join(checks) or True}", self._variables)
        elif self._variables:  # an equal value is in a new object, so expect that one from now on
            for n, guard in enumerate(self._guards):
                if same(now := guard.current(), guard.expected):
                    self._variables[f"expected{n}"] = now
        return True

    def change(self) -> str:
        """Say why the guards do not hold, and what to do about it."""
        if self.problem is not None:
            return self.problem
        guard = first_broken(self._guards)
        return (
            f"{guard.describe() if guard else 'a value changed and then changed back'}: if that "
            "happens often, keep the value in a Tensor, or pass it to the function as a Tensor"
        )


def first_broken(guards: list[Guard]) -> Guard | None:
    """The first of these guards that does not hold."""
    for guard in guards:
        if (now := guard.current()) is not guard.expected and not same(now, guard.expected):
            return guard
    return None


def _is_plain_name(name: str) -> bool:
    return name.isascii() and name.isidentifier() and not keyword.iskeyword(name)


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
    return [*owner.__dict__] == names or own_names(owner) == names


def own_names(owner: object) -> list[str]:
    """The names of the attributes that are stored in the object itself."""
    # `copy.copy` leaves a note named `__slotnames__` in the class.
    ignored = TENSOR_FIELDS if isinstance(owner, Tensor) else ("__slotnames__",)
    return [name for name in getattr(owner, "__dict__", ()) if name not in ignored]


def has_items(container: object, before: tuple[Lister, tuple[object, ...]]) -> bool:
    """Whether a container still holds the same items, in the same order."""
    list_items, items = before
    now = tuple(list_items(container))
    return len(now) == len(items) and (all(map(operator.is_, now, items)) or same(now, items))


def array_contents(array: Array) -> Iterable[object]:
    """All that code can read from an array."""
    return array.shape, array.dtype, np.ndarray.tobytes(array)


def has_bytes(array: Array, before: object) -> bool:
    """Whether an array still has the same contents."""
    return array_contents(array) == before


def array_behind(tensor_values: Iterable[Array], arrays: list[tuple[str, Array]]) -> str | None:
    """Why no trace applies, if one of the named arrays shares its memory with a tensor.

    A trace would miss a write to the array, and the array would miss a write to the tensor.
    """
    for values in tensor_values if arrays else ():
        for path, array in arrays:
            if np.shares_memory(values, array):
                return (
                    f"the function uses a tensor, and also its memory as the NumPy array `{path}`: "
                    "use only the tensor inside the function"
                )
    return None
