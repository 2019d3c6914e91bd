"""`Tensor`: an array that remembers which op made it.

This file has its part in the graph. The rest it inherits: its data from `base.py`, its operators
from `methods.py`, its writes from `in_place.py`, and NumPy's protocols from `numpy_bridge.py`.
"""

from __future__ import annotations

import functools
import sys
import weakref
from collections.abc import Callable, Iterable, Sequence
from typing import Any, NamedTuple, Self

import numpy as np

from ..ops.arithmetic import Cast, cast, clone
from ..ops.dtypes import NUMBER_DTYPES, Array, float32, new_array
from ..ops.op import Op, ShapeError, compute
from .backward import Rule, backpropagate
from .base import sizes_or_values
from .graph import Gradient, GraphError, Node, Source
from .higher_order import RecordedRules
from .mode import mode, switch
from .more.methods import MoreMethods
from .numpy_bridge import NumPyProtocols
from .rules import apply_to_arrays
from .writes import note_write, owner


class Tensor(MoreMethods, NumPyProtocols):
    """An array, and where in the graph it came from. Make one with `tensor(data)`.

    As in PyTorch, `Tensor(data)` always holds float32, and `Tensor(2, 3)` takes sizes.
    """

    _grad: Tensor | None = None
    _leaf: Source | None = None  # outlives requires_grad_(False), and with it the hooks

    def __init__(self, *data: Any, requires_grad: bool = False) -> None:
        self._array = sizes_or_values(data, float32)
        self.requires_grad = requires_grad

    @staticmethod
    def _wrap(array: Array, source: Source | None = None) -> Tensor:
        tensor = object.__new__(Tensor)
        tensor._array, tensor._source = array, source
        return tensor

    def __tinygrad_op__(self, op: Op, inputs: Sequence[Any]) -> Any:
        """Run an op on tensors. If any requires a gradient, add a node to the graph."""
        if op.reference is not None and mode.unfused:
            return op.reference(*inputs)
        if (
            observers := mode.observers
        ):  # such as `profile`, which calls the op again without itself
            with switch("observers", observers[:-1]):
                return observers[-1].forward(op, inputs)

        operands, parents = [], []
        for x in inputs:
            is_tensor = isinstance(x, Tensor)
            operands.append(x._array if is_tensor else _constant(x))
            parents.append(x._source if is_tensor else None)
        arrays, output, saved = compute(op, operands)

        node = None
        if any(parents) and mode.recording:
            for i, parent in enumerate(parents):
                if parent and arrays[i] is not operands[i]:  # promoted, which is a step of its own
                    parents[i] = Node(Cast(arrays[i].dtype), [parent], [operands[i]], arrays[i]), 0
            node = Node(op, parents, arrays, output, saved)
        if isinstance(output, tuple):
            return tuple([_result(array, node, i, inputs) for i, array in enumerate(output)])
        return _result(output, node, 0, inputs)

    @property
    def requires_grad(self) -> bool:
        """Whether ops on this tensor are recorded. It can be set on a leaf."""
        return self._source is not None

    @requires_grad.setter
    def requires_grad(self, wanted: bool) -> None:
        if not self.is_leaf:
            if not wanted:
                raise GraphError("only a leaf can stop requiring a gradient: use detach()")
            return
        if wanted and self.dtype.kind != "f":
            raise TypeError(
                f"only floats can require a gradient, but this tensor is {self.dtype}: "
                "write 2.0 for 2, or pass dtype=float32"
            )
        if wanted and self._leaf is None:
            self._leaf = (Node(), 0)
            self._leaf[0].keepers[0] = weakref.ref(self)
        self._source = self._leaf if wanted else None

    def requires_grad_(self, requires_grad: bool = True) -> Self:
        """Set `requires_grad`, and return this tensor."""
        self.requires_grad = requires_grad
        return self

    @property
    def grad_fn(self) -> Node | None:
        """The node of the op that made this tensor, or None for a leaf."""
        return self._source[0] if self._source and self._source[0].op else None

    @property
    def is_leaf(self) -> bool:
        """Whether no recorded op made this tensor."""
        return self.grad_fn is None

    @property
    def grad(self) -> Tensor | None:
        """The sum of what backward passes have found. Only leaves keep it, unless `retain_grad`."""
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

    def detach(self) -> Tensor:
        """The same memory, outside the graph."""
        alias = self._wrap(self._array)
        alias._mark_as_view_of(self)
        return alias

    @property
    def data(self) -> Tensor:
        """Like `detach()`, but a write to it always reaches this tensor, and is not recorded."""
        alias = self.detach()
        alias._is_data = True
        return alias

    @data.setter
    def data(self, values: Tensor) -> None:
        if not isinstance(values, Tensor):
            raise TypeError(f"data must be a Tensor, but got {type(values).__name__}")
        if self.requires_grad and values.dtype.kind != "f":
            raise TypeError(f"a tensor that requires a gradient needs floats, not {values.dtype}")
        if not self.is_leaf and values.shape != self.shape:
            raise ShapeError(f"data of shape {values.shape} does not fit the graph's {self.shape}")
        self._array = values._array

    def backward(
        self,
        gradient: Tensor | None = None,
        retain_graph: bool | None = None,
        create_graph: bool = False,
    ) -> None:
        """Add this tensor's gradient with respect to each leaf to that leaf's `.grad`.

        Args:
            gradient: what flows into this tensor. Needed unless it has just one element.
            retain_graph: keep the graph for another pass, where it would be freed.
            create_graph: record the pass, so that its results can be differentiated in turn.
        """
        found = differentiate([self], [gradient], None, retain_graph, create_graph)
        with switch("recording", create_graph), np.errstate(all="ignore"):
            while found:
                (node, index), grad = found.popitem()
                tensor = node.keepers[index]()
                if tensor is not None and tensor.requires_grad:
                    tensor._accumulate(grad)

    def _accumulate(self, grad: Tensor) -> None:
        """`.grad += grad`: in place if nothing records it, and never on a rule's shared memory."""
        if self._grad is None or self._grad.shape != grad.shape:
            fits = grad.dtype == self.dtype and not mode.recording
            self.grad = grad if fits and _has_own_memory(grad) else Cast(self.dtype)(grad)
        elif mode.recording or self._grad.requires_grad or self._grad.dtype != self.dtype:
            self.grad = cast(self._grad + grad, self.dtype)
        else:
            note_write(self._grad._array)
            self._grad._array += grad._array

    def retain_grad(self) -> None:
        """Keep this tensor's gradient in `.grad`, although it is no leaf."""
        node, index = self._source_for("retain_grad")
        node.keepers[index] = weakref.ref(self)

    def register_hook(self, hook: Callable[[Tensor], Tensor | None]) -> Handle:
        """Call `hook(grad)` once this tensor's gradient is complete. It may return a new one."""
        node, index = self._source_for("register_hook")

        def run(grad: Gradient) -> Gradient:
            given = clone(as_tensor(grad))  # its own copy, which it may change
            result = hook(given)
            result = given if result is None else result
            if not isinstance(result, Tensor) or result.shape != given.shape:
                raise GraphError(f"a hook must return None or a Tensor of shape {given.shape}")
            result = cast(result, given.dtype)
            return result if mode.recording else result._array

        hooks = node.hooks.setdefault(index, [])
        hooks.append(run)
        return Handle(remove=lambda: hooks.remove(run) if run in hooks else None)

    def _source_for(self, action: str) -> Source:
        if self._source is None:
            raise GraphError(
                f"{action}: this tensor does not require a gradient. Nothing that it was made "
                "from has requires_grad=True, or it was made under no_grad, or detached."
            )
        return self._source

    def __getstate__(self) -> tuple[Array, bool, Tensor | None]:
        """For `copy.deepcopy`: the copy of a leaf gets a node of its own."""
        if not self.is_leaf:
            raise GraphError("only a leaf tensor can be copied this way: use clone() or detach()")
        return self._array, self.requires_grad, self._grad

    def __setstate__(self, state: tuple[Array, bool, Tensor | None]) -> None:
        self._array, self.requires_grad, self._grad = state


class Handle(NamedTuple):
    """Its `remove()` takes a hook off again."""

    remove: Callable[[], None]


def _result(array: Array, node: Node | None, index: int, inputs: Sequence[Any]) -> Tensor:
    """A Tensor for an op's output, marked as a view of each input whose memory it shares."""
    tensor = object.__new__(Tensor)
    tensor._array = array
    tensor._source = (node, index) if node and array.dtype.kind == "f" else None
    memory = None if array.base is None else owner(array)
    for x in inputs:
        if isinstance(x, Tensor) and (
            x._array is array or (memory is not None and owner(x._array) is memory)
        ):
            tensor._mark_as_view_of(x)
    return tensor


def _constant(operand: Any) -> Any:
    """A bare array is copied, since we would not see it change. A NumPy scalar is a number."""
    if operand is None or type(operand) in NUMBER_DTYPES:
        return operand
    return operand.item() if isinstance(operand, np.number | np.bool_) else new_array(operand)


def _has_own_memory(grad: Tensor) -> bool:
    """A rule may have shared a gradient. If nothing else refers to it, it needs no copy."""
    plain = grad._array.base is None and grad._array.flags.carray
    return plain and sys.getrefcount(grad._array) == 2  # the attribute, and this argument


def as_tensor(value: Any) -> Tensor:
    """`value` if it is a Tensor, or else a Tensor around it."""
    return value if isinstance(value, Tensor) else Tensor._wrap(np.asarray(value))


def differentiate(
    outputs: Sequence[Tensor],
    gradients: Sequence[Any],
    inputs: Iterable[Source] | None,
    retain_graph: bool | None,
    create_graph: bool,
) -> dict[Source, Tensor]:
    """`backpropagate`, from tensors to tensors."""
    rule: Rule = RecordedRules(Tensor._wrap) if create_graph else apply_to_arrays
    for observer in mode.observers:
        rule = functools.partial(observer.backward, rule)
    with switch("recording", create_graph):
        seeds = []
        for output, gradient in zip(outputs, gradients, strict=True):
            source, seed = output._source_for("backward"), _seed(output, gradient)
            seeds.append((source, seed if create_graph else seed._array))
        found = backpropagate(
            seeds,
            None if inputs is None else set(inputs),
            create_graph if retain_graph is None else retain_graph,
            rule,
        )
    return {source: as_tensor(grad) for source, grad in found.items()}


def _seed(output: Tensor, gradient: Any) -> Tensor:
    if gradient is None:
        if output.numel() != 1:
            raise GraphError(
                f"backward needs a scalar, but got shape {output.shape}: "
                "reduce it with sum() or mean(), or pass a gradient of that shape"
            )
        return as_tensor(np.ones(output.shape, output.dtype))
    if np.shape(gradient) != output.shape:
        raise ShapeError(
            f"backward: a gradient of shape {np.shape(gradient)} for an output of {output.shape}"
        )
    return Cast(output.dtype)(as_tensor(gradient))
