"""One call of a function under a new interpreter, in reverse mode or in forward mode.

The call wraps the argument in tracers, runs the function, and unwraps the result. The transforms in
`derivatives.py` are all built from such calls.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any

import numpy as np

from ..engine.arrays import memory_owner, refuse_subclass
from ..engine.backward import nodes_between
from ..engine.copies import Cast, cast
from ..engine.dtypes import float32, keep_python_float, new_array
from ..engine.errors import ShapeError
from ..engine.graph import EAGER, Node, class_of, own_copy, unshared, unwrapped, wrapped
from ..engine.higher_order import GradInterpreter, pull_back
from ..engine.interpreter import Tracer, as_array_tensor, as_class, raw_array
from ..engine.mode import mode
from ..engine.op import Operand
from ..engine.tensor import Tensor
from ..engine.traits import as_tuple
from ..engine.trees import Tree, leaves, map_tree
from .forward import ForwardInterpreter, Tangent


class Call(ABC):
    """A call y = f(x), where each leaf of the tree x is a variable to differentiate by."""

    argument: Tree  # x, unwrapped
    value: Tree  # y, unwrapped
    aux: tuple[Tree, ...] = ()  # with `has_aux`, this holds the second item that f returned

    def run(self, f: Callable[[Tree], Tree], x: Tree, has_aux: bool) -> None:
        """Call f on the tracers x. The interpreter must be open."""
        self.argument = map_tree(lambda leaf: leaf._value, x)
        result, aux = f(x), []
        if has_aux:
            if not isinstance(result, tuple | list) or len(result) != 2:
                raise TypeError("with has_aux=True the function must return a pair (value, aux)")
            result, *aux = result
        self.value = map_tree(lambda y: self.add_output(as_numeric(y)), result)
        self.aux = map_tree(lambda x: self.unwrap(x) if isinstance(x, Tensor) else x, tuple(aux))

    @abstractmethod
    def unwrap(self, y: Operand) -> Operand:
        """Take this call's wrapper off a result."""

    @abstractmethod
    def add_output(self, y: Operand) -> Operand:
        """Unwrap a leaf of y, and keep what is needed to give its derivative."""

    def for_user(self, tree: Tree, vector: Tree = ()) -> Tree:
        """Prepare results for the user, so that each owns its memory.

        They are Tensors if they are part of the user's graph. Otherwise they behave as arrays.
        """
        given = leaves((self.argument, self.value, vector))
        tracers = [w for x in given if isinstance(x, Tensor) for w in x._current()._wrappers()]
        in_graph = mode.recording and any(x._node and x._node.interpreter is EAGER for x in tracers)
        used_memory = {id(memory_owner(raw_array(x))) for x in given}

        def finish(x: Operand) -> Operand:
            x = unshared(x, used_memory)
            return wrapped(x, Tensor) if in_graph else as_array_tensor(unwrapped(x))

        return map_tree(finish, tree)


class ReverseCall(Call):
    """A call in reverse mode. It has its own graph, so nested calls cannot mix their variables."""

    def __init__(self, f: Callable[[Tree], Tree], argument: Tree, has_aux: bool = False) -> None:
        self.outputs: list[Node | None] = []
        with GradInterpreter() as self.interpreter:
            x = map_tree(lambda leaf: _variable(leaf, self.interpreter.variable), argument)
            self.inputs = [leaf._node for leaf in leaves(x)]
            self.run(f, x, has_aux)
        self.aux = _copy_aux(self.aux)

    def unwrap(self, y: Operand) -> Operand:
        return self.interpreter.value_and_node(y)[0]

    def add_output(self, y: Operand) -> Operand:
        value, node = self.interpreter.value_and_node(y)
        self.outputs.append(node)
        return value

    def pull_back(self, v: Tree, retain_graph: bool = True) -> Tree:
        """The vector-Jacobian product vᵀ ∂y/∂x. It is zero where y does not depend on x."""
        grads = iter(pull_back(self.outputs, leaves(v), self.inputs, retain_graph))
        return map_tree(lambda x: _or_zeros(next(grads), x), self.argument)

    def largest_array_size(self) -> int:
        """The number of elements in the largest array of the graph."""
        nodes = nodes_between(filter(None, self.outputs), self.inputs)
        values = (x for node in nodes for x in (*node.inputs, *as_tuple(node.output)))
        return max((getattr(raw_array(x), "size", 1) for x in values), default=1) or 1


class ForwardCall(Call):
    """A call in forward mode, which computes the tangent of y together with y."""

    def __init__(
        self,
        f: Callable[[Tree], Tree],
        argument: Tree,
        tangent: Tree,
        has_aux: bool = False,
    ) -> None:
        self.tangent = checked_vector(tangent, map_tree(as_numeric, argument), "the primals")
        self.output_tangents: list[Tangent] = []

        def variable(x: Operand, t: Tangent) -> Tensor:
            def wrap(value: Operand, cls: type[Tracer]) -> Tensor:
                with self.interpreter.outer_grad_mode():
                    copy = Cast(value.dtype)(value)  # so that a write in f leaves x unchanged
                    return self.interpreter.with_tangent(cls, unwrapped(copy), unwrapped(t))

            return _variable(x, wrap)

        with ForwardInterpreter() as self.interpreter:
            self.run(f, map_tree(variable, argument, self.tangent), has_aux)

    def unwrap(self, y: Operand) -> Operand:
        y = y._current() if isinstance(y, Tensor) else y
        with self.interpreter.outer_grad_mode():
            return unwrapped(self.interpreter.unwrap(y))

    def add_output(self, y: Operand) -> Operand:
        value = self.unwrap(y)
        tangent = y._tangent if self.interpreter.traces(y) else None
        self.output_tangents.append(_or_zeros(tangent, value))
        return value

    def results(self) -> tuple[Any, ...]:
        """Return y and its tangent, followed by the auxiliary result if there is one."""
        tangents = iter(self.output_tangents)
        pair = self.value, map_tree(lambda _: next(tangents), self.value)
        return *self.for_user(pair, self.tangent), *_copy_aux(self.aux)


def _copy_aux(aux: Tree) -> Tree:
    """Copy the auxiliary results. Only those that are in the user's graph stay Tensors."""

    def copied(x: object) -> object:
        if not isinstance(x, np.ndarray | Tensor):
            return x
        is_recorded = isinstance(x, Tensor) and x._wrappers()[-1]._node
        copy = own_copy(x, x.dtype)
        return as_class(copy, Tensor) if is_recorded else as_array_tensor(copy)

    return map_tree(copied, aux)


def _variable(given: Operand, wrap: Callable[[Operand, type[Tracer]], Tensor]) -> Tensor:
    """Check that a leaf of the argument holds floats, and make a tracer of it with `wrap`."""
    value = as_numeric(given)
    if value.dtype.kind != "f":
        raise TypeError(
            f"only floats can be differentiated by, but an argument is {value.dtype}: "
            "write 2.0 for 2, or leave it out of argnums"
        )
    x = wrap(value._current() if isinstance(value, Tensor) else value, class_of(value))
    return keep_python_float(x, given)


def as_numeric(value: object) -> Operand:
    """Convert a leaf of a tree to an array, unless it is a tensor."""
    if not isinstance(value, Tensor | np.ndarray | np.generic | int | float):
        raise TypeError(
            "a transformed function must take and return floats, arrays or Tensors, or lists, "
            f"tuples and dicts of them, but got {type(value).__name__}"
        )
    refuse_subclass(value)
    return value if isinstance(value, Tensor) else np.asarray(value)


def _or_zeros(derivative: Operand | None, like: Operand) -> Operand:
    if derivative is not None:
        return derivative
    return np.zeros(like.shape, like.dtype if like.dtype.kind == "f" else float32)


def shapes(tree: Tree) -> Tree:
    """The tree, with each leaf's shape in its place."""
    return map_tree(np.shape, tree)


def checked_vector(given: Tree, like: Tree, name: str) -> Tree:
    """Check that a tangent or a cotangent has the shapes of `like`, and give it those dtypes."""
    if shapes(given) != shapes(like):
        raise ShapeError(
            f"a vector must have the shapes of {name}, {shapes(like)}, but got {shapes(given)}"
        )
    return map_tree(
        lambda t, v: cast(v, t.dtype) if isinstance(v, Tensor) else new_array(v, t.dtype),
        like,
        given,
    )
