"""Levels. Each one follows some values, and gets to handle every op that is called on them.

Reverse mode is always there, as the lowest level. A transform, such as `grad` or `vmap`, opens a
level above all that are open. So a followed value is an array inside one wrapper for each level.
"""

from __future__ import annotations

import itertools
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, ClassVar, Self

import numpy as np

from .dtypes import Array, DType
from .errors import GraphError
from .mode import mode, switch

if TYPE_CHECKING:
    from .op import Op

clock = itertools.count()  # tells which of two levels, values, nodes or writes is the younger


class Level:
    """An interpreter of ops. `with level:` keeps it open for a block."""

    name = ""  # of its transform, for messages
    batch_axes = 0  # how many leading axes of its values the user does not see
    is_reverse = False
    transposes = False  # whether it follows a stand-in for `grad`, to run a rule in forward mode

    def __init__(self) -> None:
        self.time = next(clock)  # the youngest level is the innermost
        self.is_open = True

    def apply(self, op: Op, inputs: Sequence[Any], kind: type[Followed]) -> Any:
        """Unwrap the inputs of this level, run the op on what is left, and wrap its result."""
        raise NotImplementedError

    def draw(self, op: Any) -> Any:
        """Make random numbers, which no input leads to this level."""
        with switch("levels", self.outer):
            return op()

    def no_bare_array(self) -> Exception:
        """The error for code that asks one of its values for plain numbers."""
        raise NotImplementedError

    def escaped(self) -> Exception:
        """The error for using one of its values after it has closed."""
        return GraphError(
            f"this tensor was made inside {self.name}, and means nothing now that the call has "
            "ended: return it from the function instead of keeping it"
        )

    def wrap(self, kind: type[Followed], value: Any, node: Any = None) -> Any:
        """An instance of `kind` that this level follows."""
        x = object.__new__(kind)
        x._value, x._level, x._node, x._view, x._born = value, self, node, None, next(clock)
        return x

    def unwrap(self, x: Any) -> Any:
        """What is inside x if this level follows it, and else x itself."""
        return x._value if self.follows(x) else x

    def follows(self, x: Any) -> bool:
        """Whether this level is x's outermost wrapper."""
        return isinstance(x, Followed) and x._level is self

    def __enter__(self) -> Self:
        self.outer = mode.levels
        mode.levels = (*self.outer, self)
        return self

    def __exit__(self, *exception: object) -> None:
        mode.levels, self.is_open = self.outer, False


class Followed:
    """All that an op knows of a Tensor."""

    _value: Any  # an array, or a value that a lower level follows
    _level: Level
    _node: Any  # in reverse mode, the node that made it
    _view: Any  # if it is a view: how to make it again, after a write to its base
    _born: int
    _tangent: Any = None  # in forward mode
    _variable: Any = None  # in a program that is being traced

    _kind: ClassVar[type[Followed]]  # the class of what ops make of it
    _array_kind: ClassVar[type[Followed]]  # the kind that stands for a NumPy array
    _as_tensor: ClassVar[Any]  # makes an ordinary Tensor of an array, or of any kind of tensor
    _stands_for_array = False
    _is_python_float = False  # then it is double, but takes the dtype of whatever it meets

    if TYPE_CHECKING:

        @property
        def shape(self) -> tuple[int, ...]: ...
        @property
        def ndim(self) -> int: ...
        @property
        def dtype(self) -> DType: ...
        @property
        def requires_grad(self) -> bool: ...
        def _cast(self, dtype: DType) -> Any: ...
        def _current(self) -> Any: ...
        def _refresh(self) -> None: ...
        def _link_to(self, source: Any, step: Any, may_copy: bool) -> None: ...

    @property
    def _is_concrete(self) -> bool:
        """Whether it is just one array, which nothing but reverse mode follows."""
        if mode.program and mode.program.is_outside(self):
            return False
        return all(layer._level.is_reverse for layer in self._layers())

    def _layers(self) -> list[Followed]:
        """This wrapper and those inside it."""
        layers = [self]
        while isinstance(layers[-1]._value, Followed):
            layers.append(layers[-1]._value)
        return layers

    def _twin(self, kind: type[Followed] | None = None) -> Any:
        """The same value, in a wrapper that later writes to this one leave as it is."""
        if mode.program and mode.program.is_outside(self):
            return mode.program.as_input(self)._twin(kind)
        twin = self._level.wrap(kind or self._kind, self._value, self._node)
        if not self._level.is_reverse:
            twin._tangent, twin._variable = self._tangent, self._variable
        return twin


def bare(x: Any) -> Array:
    """The array inside all the wrappers."""
    while isinstance(x, Followed):
        x = x._value
    return x


def read_only(x: Any) -> Any:
    """A view of an array, for code whose writes we would not see."""
    if isinstance(x, np.ndarray):
        x = x.view()
        x.flags.writeable = False
    return x


def as_kind(x: Any, kind: type[Followed]) -> Any:
    """A followed value as that kind of tensor, and anything else as it is."""
    return x._current()._twin(kind) if isinstance(x, Followed) else x


def with_array(x: Any, array: Array) -> Any:
    """A twin of x, with another array inside all the wrappers."""
    if not isinstance(x, Followed):
        return array
    twin = x._twin()
    twin._value = with_array(x._value, array)
    return twin


def refuse_inside_transform(action: str) -> None:
    """Only reverse mode can tell when code changes arrays behind its back."""
    for level in mode.levels:
        if not level.is_reverse:
            raise GraphError(f"{action} cannot run inside {level.name}: do it outside")
