"""`Tensor`: an array that remembers which op made it. Its operators and methods only call ops."""

from __future__ import annotations

import math
import operator
import weakref
from collections.abc import Callable, Collection, Iterator, Sequence
from typing import Any, Self

import numpy as np

from ..ops.arithmetic import Abs, Add, Div, Mul, Neg, Pow, Sub
from ..ops.comparisons import bit_and, bit_or, bit_xor, eq, ge, gt, invert, le, lt, ne
from ..ops.copies import Cast
from ..ops.device import device
from ..ops.dtypes import Array, DType, get_default_dtype
from ..ops.errors import GraphError, ShapeError
from ..ops.indexing import getitem
from ..ops.keys import pytorch_keys
from ..ops.levels import as_kind, bare, clock
from ..ops.linalg import matmul
from ..ops.mode import QUIET, mode, numpy_errors
from ..ops.op import Operand
from ..ops.rounding import floor_divide, remainder
from ..ops.shape import permute, transpose
from ..ops.sharing import share
from .graph import EAGER, Gradient, Node, backpropagate
from .higher_order import step_for
from .methods import Methods
from .places import REFLECTED
from .wrappers import lowered, owned

_add, _sub, _mul, _div, _pow, _neg = Add(), Sub(), Mul(), Div(), Pow(), Neg()
# The same again for 2 * x, where `next_functions` must list x first, as PyTorch does.
_radd, _rsub, _rmul, _rdiv, _rpow = REFLECTED[:] = Add(), Sub(), Mul(), Div(), Pow()


class Size(tuple[int, ...]):
    """A shape. It is a tuple that `Tensor(...)` reads as sizes, where others are values."""

    __slots__ = ()

    def __getitem__(self, key: Any) -> Any:
        found = tuple.__getitem__(self, key)
        return Size(found) if type(key) is slice else found

    def numel(self) -> int:
        """The number of elements in a tensor of this shape."""
        return math.prod(self)


def _operator(op: Callable[..., Operand]) -> Any:
    return lambda x, y: NotImplemented if y is None or type(y) is str else op(x, y)


def _both_ways(op: Callable[..., Operand]) -> tuple[Any, Any]:
    return _operator(op), _operator(lambda x, y: op(y, x))


def _unary(op: Callable[..., Operand]) -> Any:
    return lambda x: op(x)


def _augmented(function: Callable[..., Operand]) -> Any:
    return lambda x, y: x._take(function(x, y))  # x += y writes x + y into x


class Tensor(Methods):
    """An array, and where in the graph it came from. Make one with `tensor(data)`.

    As in PyTorch, `Tensor(data)` always holds the default float, and `Tensor(2, 3)` takes sizes.
    """

    _grad: Tensor | None = None
    _leaf: Node | None = None  # outlives requires_grad_(False), and with it the hooks
    _feigns_grad = False  # for what a Function saved, where no node can be given to it
    _rewritten = _replaced = -1  # when it last got a new node by a write, and new memory by `.data`

    device, is_cuda, is_mps, is_xpu = device("cpu"), False, False, False

    def __init__(self, *data: Any, requires_grad: bool = False) -> None:
        self._hold(self._from_sizes_or_values(data, get_default_dtype()))
        self.requires_grad = requires_grad

    def __add__(self, other: Operand) -> Operand:
        return _add(self, other)

    def __radd__(self, other: Operand) -> Operand:
        return _radd(other, self)

    def __sub__(self, other: Operand) -> Operand:
        return _sub(self, other)

    def __rsub__(self, other: Operand) -> Operand:
        return _rsub(other, self)

    def __mul__(self, other: Operand) -> Operand:
        return _mul(self, other)

    def __rmul__(self, other: Operand) -> Operand:
        return _rmul(other, self)

    def __truediv__(self, other: Operand) -> Operand:
        return _div(self, other)

    def __rtruediv__(self, other: Operand) -> Operand:
        return _rdiv(other, self)

    def __pow__(self, other: Operand) -> Operand:
        return _pow(self, other)

    def __rpow__(self, other: Operand) -> Operand:
        return _rpow(other, self)

    def __matmul__(self, other: Operand) -> Operand:
        return matmul(self, other)

    def __rmatmul__(self, other: Operand) -> Operand:
        return matmul(other, self)

    def __neg__(self) -> Operand:
        return _neg(self)

    def __getitem__(self, key: Any) -> Operand:
        return getitem(self, key)

    def __setitem__(self, key: Any, value: Operand) -> None:
        self._assign(pytorch_keys(key), value)

    def __iter__(self) -> Iterator[Operand]:
        return (self[i] for i in range(len(self)))

    __floordiv__, __rfloordiv__ = _both_ways(floor_divide)
    __mod__, __rmod__ = _both_ways(remainder)
    __and__, __rand__ = _both_ways(bit_and)
    __or__, __ror__ = _both_ways(bit_or)
    __xor__, __rxor__ = _both_ways(bit_xor)
    __lt__, __le__, __gt__, __ge__ = _operator(lt), _operator(le), _operator(gt), _operator(ge)
    __eq__: Any = _operator(eq)
    __ne__: Any = _operator(ne)
    __hash__ = object.__hash__  # by identity, so that tensors can be dict keys
    __abs__, __invert__, __pos__ = _unary(Abs()), _unary(invert), _unary(lambda x: x)

    __iadd__, __isub__, __imul__ = map(_augmented, (operator.add, operator.sub, operator.mul))
    __itruediv__, __ipow__ = map(_augmented, (operator.truediv, operator.pow))
    __ifloordiv__, __imod__ = map(_augmented, (operator.floordiv, operator.mod))
    __iand__, __ior__, __ixor__ = map(_augmented, (operator.and_, operator.or_, operator.xor))

    @property
    def shape(self) -> Size:
        """The size of each axis."""
        return Size(self._value.shape[self._level.batch_axes :])

    @property
    def ndim(self) -> int:
        """The number of axes."""
        return self._value.ndim - self._level.batch_axes

    @property
    def dtype(self) -> DType:
        """The type of the elements, a NumPy dtype."""
        return self._value.dtype

    @property
    def T(self) -> Operand:
        """A view with the axes in reverse order."""
        return permute(self, range(self.ndim)[::-1])

    @property
    def mT(self) -> Operand:
        """A view with the last two axes swapped."""
        return transpose(self, -2, -1)

    def backward(
        self,
        gradient: Tensor | None = None,
        retain_graph: bool | None = None,
        create_graph: bool = False,
        inputs: Any = None,
    ) -> None:
        """Add this tensor's gradient with respect to each leaf to that leaf's `.grad`.

        Args:
            gradient: what flows into this tensor. Needed unless it has just one element.
            retain_graph: keep the graph for another pass, where it would be freed.
            create_graph: record the pass, so that its results can be differentiated in turn.
            inputs: the tensors whose `.grad` is to be filled, if not all leaves'.
        """
        if inputs is not None:
            return self._backward_into(inputs, [self], [gradient], retain_graph, create_graph)
        found = differentiate([self], [gradient], None, retain_graph, create_graph)
        self._add_to_keepers(found, create_graph)  # x.grad += grad, in hooks.py

    @property
    def grad(self) -> Tensor | None:
        """The sum of what backward passes have found. Only leaves keep it, unless `retain_grad`."""
        if mode.program:
            raise GraphError("program: a replay would not see a new .grad: use tg.grad inside")
        return self._grad

    @grad.setter
    def grad(self, grad: Tensor | None) -> None:
        if grad is not None and not isinstance(grad, Tensor):
            raise TypeError(f"grad must be a Tensor or None, but got {type(grad).__name__}")
        if grad is not None and (grad.shape, grad.dtype) != (self.shape, self.dtype):
            raise ShapeError(
                f"a {grad.dtype} gradient of shape {grad.shape} does not fit "
                f"a {self.dtype} tensor of shape {self.shape}"
            )
        self._grad = grad

    @property
    def requires_grad(self) -> bool:
        """Whether ops on this tensor are recorded. It can be set on a leaf."""
        if self._view is None and self._level is EAGER:
            return self._node is not None or self._feigns_grad
        layers = self._current()._layers()
        return self._feigns_grad or any(x._node or x._tangent is not None for x in layers)

    @requires_grad.setter
    def requires_grad(self, wanted: bool) -> None:
        if wanted == self.requires_grad:
            return
        if not self.is_leaf:
            raise GraphError("only a leaf can stop requiring a gradient: use detach()")
        if self._level is not EAGER:
            raise GraphError(f"requires_grad cannot be set inside {self._level.name}: use tg.grad")
        if wanted and self.dtype.kind != "f":
            raise TypeError(
                f"only floats can require a gradient, but this tensor is {self.dtype}: "
                "write 2.0 for 2, or pass dtype=float32"
            )
        if wanted and self._leaf is None:
            self._leaf = Node(EAGER, None, (), (), None)
            self._leaf.keeper = weakref.ref(self)
        self._node, self._view = self._leaf if wanted else None, None

    def requires_grad_(self, requires_grad: bool = True) -> Self:
        """Set `requires_grad`, and return this tensor."""
        self.requires_grad = requires_grad
        return self

    @property
    def grad_fn(self) -> Node | None:
        """The node of the op that made this tensor, or None for a leaf."""
        node = self._current()._node
        return node.origin[0] if node and node.sources else None

    @property
    def is_leaf(self) -> bool:
        """Whether no recorded op made this tensor."""
        return self.grad_fn is None

    @property
    def data(self) -> Tensor:
        """The same as `detach()`. To assign to it gives this tensor other memory."""
        return self.detach()

    @data.setter
    def data(self, values: Tensor) -> None:
        self._replace(values)

    @property
    def _array(self) -> Array:
        """The bare array, for code that steps outside the graph on purpose."""
        if mode.program and mode.program.is_outside(self):
            raise mode.program.no_bare_array()
        if self._current()._level is EAGER:
            return self._value
        for layer in self._layers():
            if not layer._level.is_reverse:
                raise layer._level.no_bare_array()
        return bare(self)

    @property
    def _peek(self) -> Array:
        """The same for code that only chooses or shows: no derivative could pass through it."""
        is_batched = any(layer._level.batch_axes for layer in self._current()._layers())
        return self._array if is_batched or mode.program else bare(self)

    @property
    def _is_recorded(self) -> bool:
        return mode.recording and self.requires_grad

    @property
    def _is_followed(self) -> bool:
        """Whether some level would miss what is done to its bare array."""
        may_be = self._level is not EAGER or mode.program is not None
        return self._is_recorded or (may_be and not self._is_concrete)

    def _cast(self, dtype: DType) -> Operand:
        return Cast(dtype)(self)

    def _hold(self, array: Array) -> None:
        """Begin life outside any graph."""
        self._value, self._level, self._node, self._view = array, EAGER, None, None
        self._born = next(clock)


Tensor._kind = Tensor


def as_tensor(value: Any) -> Tensor:
    """`value` if it is an ordinary Tensor, or else one around it."""
    if isinstance(value, Tensor):
        return value._ordinary() if value._stands_for_array else value
    return EAGER.wrap(Tensor, share(value))


def differentiate(
    outputs: Sequence[Tensor],
    gradients: Sequence[Any],
    wanted: Collection[Node] | None,
    retain_graph: bool | None,
    create_graph: bool,
) -> dict[Node, Gradient]:
    """`backpropagate` from tensors. With `create_graph`, the pass is itself recorded."""
    was_recording, mode.recording = mode.recording, create_graph
    warnings = numpy_errors.set(QUIET)  # as in the forward pass
    try:
        seeds = list(map(seed, outputs, gradients))
        is_plain = not (create_graph or mode.levels or mode.observers)
        step = None if is_plain else step_for(outputs, wanted, create_graph)
        return backpropagate(
            seeds, wanted, create_graph if retain_graph is None else retain_graph, step
        )
    finally:
        mode.recording = was_recording
        numpy_errors.reset(warnings)


def node_of(x: Tensor, action: str) -> Node:
    """The tensor's node, which `action` cannot do without."""
    if x._current()._node is None:
        why = (
            f"cannot be used inside {x._level.name}: use the transform tg.grad there"
            if x.requires_grad
            else "this tensor does not require a gradient. Nothing that it was made from has "
            "requires_grad=True, or it was made under no_grad, or detached."
        )
        raise GraphError(f"{action}: {why}")
    return x._node


def seed(output: Tensor, gradient: Any) -> tuple[Node, Gradient]:
    """The node of an output, and the gradient that flows into it."""
    node = node_of(output, "backward")
    if gradient is None:
        if math.prod(shape := output.shape) != 1:
            raise GraphError(
                f"backward needs a scalar, but got shape {output.shape}: "
                "reduce it with sum() or mean(), or pass a gradient of that shape"
            )
        return node, np.ones(shape, output.dtype)
    if np.shape(gradient) != output.shape:
        raise ShapeError(
            f"backward: a gradient of shape {np.shape(gradient)} for an output of {output.shape}"
        )
    return node, owned(lowered(as_kind(gradient, output._kind)), output.dtype)
