"""One call of a function on a level of its own: wrap its argument, and unwrap its result."""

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
from ..engine.interpreter import Tracer, as_class, raw_array
from ..engine.mode import mode
from ..engine.tensor import Tensor
from ..engine.traits import as_tuple
from ..engine.trees import Tree, leaves, map_tree
from .forward import ForwardInterpreter


class Call:
    """y = f(x), with each leaf of x a variable. `argument` and `value` are x and y, lowered."""

    argument: Tree
    value: Tree
    aux: tuple[Tree, ...] = ()  # with `has_aux`, the one thing that f returned beside y

    def run(self, f: Callable[[Tree], Tree], x: Tree, has_aux: bool) -> None:
        """Call f, while the level is open."""
        self.argument = map_tree(lambda leaf: leaf._value, x)
        result, aux = f(x), []
        if has_aux:
            if not isinstance(result, tuple | list) or len(result) != 2:
                raise TypeError("with has_aux=True the function must return a pair (value, aux)")
            result, *aux = result
        self.value = map_tree(lambda y: self.output(numeric(y)), result)
        self.aux = map_tree(lambda x: self.unwrapped(x) if isinstance(x, Tensor) else x, tuple(aux))

    def unwrapped(self, y: Any) -> Any:
        """A result, one level down."""
        raise NotImplementedError

    def output(self, y: Any) -> Any:
        """The same for a leaf of y, whose derivative is wanted."""
        raise NotImplementedError

    def handed_over(self, tree: Tree, vector: Tree = ()) -> Tree:
        """Results that own their memory. They are Tensors if they belong in the user's graph."""
        given = leaves((self.argument, self.value, vector))
        layers = [
            layer for x in given if isinstance(x, Tensor) for layer in x._current()._wrappers()
        ]
        in_graph = mode.recording and any(x._interpreter is EAGER and x._node for x in layers)
        taken = {id(memory_owner(raw_array(x))) for x in given}

        def hand_over(x: Any) -> Any:
            x = unshared(x, taken)
            return wrapped(x, Tensor) if in_graph else as_class(unwrapped(x), Tracer._numpy_class)

        return map_tree(hand_over, tree)


class Recorded(Call):
    """In reverse mode. The level is the call's own, so nested calls cannot mix their variables."""

    def __init__(self, f: Callable[[Tree], Tree], argument: Tree, has_aux: bool = False) -> None:
        self.outputs: list[Node | None] = []
        with GradInterpreter() as self.interpreter:
            x = map_tree(lambda leaf: _variable(leaf, self.interpreter.variable), argument)
            self.inputs = [leaf._node for leaf in leaves(x)]
            self.run(f, x, has_aux)
        self.aux = _auxiliary(self.aux)

    def unwrapped(self, y: Any) -> Any:
        return self.interpreter.value_and_node(y)[0]

    def output(self, y: Any) -> Any:
        value, node = self.interpreter.value_and_node(y)
        self.outputs.append(node)
        return value

    def pull_back(self, v: Tree, retain_graph: bool = True) -> Tree:
        """vᵀ ∂y/∂x, from one backward pass. It is zero where y ignores x."""
        found = iter(pull_back(self.outputs, leaves(v), self.inputs, retain_graph))
        return map_tree(lambda x: _or_zeros(next(found), x), self.argument)

    def largest_value(self) -> int:
        """The number of elements in the largest array of the graph."""
        nodes = nodes_between(filter(None, self.outputs), self.inputs)
        values = (x for node in nodes for x in (*node.inputs, *as_tuple(node.output)))
        return max((getattr(raw_array(x), "size", 1) for x in values), default=1) or 1


class Carried(Call):
    """In forward mode."""

    def __init__(
        self,
        f: Callable[[Tree], Tree],
        argument: Tree,
        tangent: Tree,
        has_aux: bool = False,
    ) -> None:
        self.vector = vector(tangent, map_tree(numeric, argument), "the primals")
        self.tangents: list[Any] = []

        def variable(x: Any, t: Any) -> Tensor:
            def wrap(value: Any, kind: type[Tracer]) -> Any:
                with self.interpreter.outer_grad_mode():
                    return self.interpreter.carrying(
                        kind, unwrapped(Cast(value.dtype)(value)), unwrapped(t)
                    )

            return _variable(x, wrap)

        with ForwardInterpreter() as self.interpreter:
            self.run(f, map_tree(variable, argument, self.vector), has_aux)

    def unwrapped(self, y: Any) -> Any:
        y = y._current() if isinstance(y, Tensor) else y
        with self.interpreter.outer_grad_mode():
            return unwrapped(self.interpreter.unwrap(y))

    def output(self, y: Any) -> Any:
        value = self.unwrapped(y)
        self.tangents.append(_or_zeros(y._tangent if self.interpreter.traces(y) else None, value))
        return value

    def results(self) -> tuple[Any, ...]:
        """y, its tangent, and any `aux`."""
        found = iter(self.tangents)
        pair = self.value, map_tree(lambda _: next(found), self.value)
        return *self.handed_over(pair, self.vector), *_auxiliary(self.aux)


def _auxiliary(aux: Tree) -> Tree:
    """Copies. They stay Tensors only where something outside follows them."""

    def copied(x: Any) -> Any:
        if not isinstance(x, np.ndarray | Tensor):
            return x
        is_recorded = isinstance(x, Tensor) and x._wrappers()[-1]._node
        return as_class(own_copy(x, x.dtype), Tensor if is_recorded else Tracer._numpy_class)

    return map_tree(copied, aux)


def _variable(given: Any, wrap: Callable[[Any, type[Tracer]], Tensor]) -> Tensor:
    value = numeric(given)
    if value.dtype.kind != "f":
        raise TypeError(
            f"only floats can be differentiated by, but an argument is {value.dtype}: "
            "write 2.0 for 2, or leave it out of argnums"
        )
    x = wrap(value._current() if isinstance(value, Tensor) else value, class_of(value))
    return keep_python_float(x, given)


def numeric(value: Any) -> Any:
    """A leaf as an array or a tensor."""
    if not isinstance(value, Tensor | np.ndarray | np.generic | int | float):
        raise TypeError(
            "a transformed function must take and return floats, arrays or Tensors, or lists, "
            f"tuples and dicts of them, but got {type(value).__name__}"
        )
    refuse_subclass(value)
    return value if isinstance(value, Tensor) else np.asarray(value)


def _or_zeros(found: Any, like: Any) -> Any:
    if found is not None:
        return found
    return np.zeros(like.shape, like.dtype if like.dtype.kind == "f" else float32)


def shapes(tree: Tree) -> Tree:
    """The tree, with each leaf's shape in its place."""
    return map_tree(np.shape, tree)


def vector(given: Tree, like: Tree, name: str) -> Tree:
    """A tangent or a cotangent, which must be laid out as `like` is."""
    if shapes(given) != shapes(like):
        raise ShapeError(
            f"a vector must have the shapes of {name}, {shapes(like)}, but got {shapes(given)}"
        )
    return map_tree(
        lambda t, v: cast(v, t.dtype) if isinstance(v, Tensor) else new_array(v, t.dtype),
        like,
        given,
    )
