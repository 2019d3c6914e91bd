"""One call of a function on a level of its own: wrap its argument, and unwrap its result."""

from collections.abc import Callable
from typing import Any

import numpy as np

from ..engine.graph import EAGER, Node, backward_order
from ..engine.higher_order import pull_back
from ..engine.nested import Nested
from ..engine.numpy_promotion import is_python_number
from ..engine.tensor import Tensor
from ..engine.wrappers import kind_of, lowered, owned, raised, unshared
from ..ops.copies import Cast, cast
from ..ops.dtypes import float32, new_array
from ..ops.errors import ShapeError
from ..ops.levels import Followed, as_kind, bare
from ..ops.mode import mode
from ..ops.results import as_tuple
from ..ops.sharing import owner
from ..ops.subclasses import refuse_subclass
from ..ops.trees import Tree, leaves, map_tree
from .forward import Forward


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
        layers = [layer for x in given if isinstance(x, Tensor) for layer in x._current()._layers()]
        in_graph = mode.recording and any(x._level is EAGER and x._node for x in layers)
        taken = {id(owner(bare(x))) for x in given}

        def hand_over(x: Any) -> Any:
            x = unshared(x, taken)
            return raised(x, Tensor) if in_graph else as_kind(lowered(x), Followed._array_kind)

        return map_tree(hand_over, tree)


class Recorded(Call):
    """In reverse mode. The level is the call's own, so nested calls cannot mix their variables."""

    def __init__(self, f: Callable[[Tree], Tree], argument: Tree, has_aux: bool = False) -> None:
        self.outputs: list[Node | None] = []
        with Nested() as self.level:
            x = map_tree(lambda leaf: _variable(leaf, self.level.variable), argument)
            self.inputs = [leaf._node for leaf in leaves(x)]
            self.run(f, x, has_aux)
        self.aux = _auxiliary(self.aux)

    def unwrapped(self, y: Any) -> Any:
        return self.level.taken_apart(y)[0]

    def output(self, y: Any) -> Any:
        value, node = self.level.taken_apart(y)
        self.outputs.append(node)
        return value

    def pull_back(self, v: Tree, retain_graph: bool = True) -> Tree:
        """vᵀ ∂y/∂x, from one backward pass. It is zero where y ignores x."""
        found = iter(pull_back(self.outputs, leaves(v), self.inputs, retain_graph))
        return map_tree(lambda x: _or_zeros(next(found), x), self.argument)

    def largest_value(self) -> int:
        """The number of elements in the largest array of the graph."""
        nodes = backward_order(filter(None, self.outputs), self.inputs)
        values = (x for node in nodes for x in (*node.inputs, *as_tuple(node.output)))
        return max((getattr(bare(x), "size", 1) for x in values), default=1) or 1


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
            def wrap(value: Any, kind: type[Followed]) -> Any:
                with self.level.below():
                    return self.level.carrying(kind, lowered(Cast(value.dtype)(value)), lowered(t))

            return _variable(x, wrap)

        with Forward() as self.level:
            self.run(f, map_tree(variable, argument, self.vector), has_aux)

    def unwrapped(self, y: Any) -> Any:
        y = y._current() if isinstance(y, Tensor) else y
        with self.level.below():
            return lowered(self.level.unwrap(y))

    def output(self, y: Any) -> Any:
        value = self.unwrapped(y)
        self.tangents.append(_or_zeros(y._tangent if self.level.follows(y) else None, value))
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
        is_recorded = isinstance(x, Tensor) and x._layers()[-1]._node
        return as_kind(owned(x, x.dtype), Tensor if is_recorded else Followed._array_kind)

    return map_tree(copied, aux)


def _variable(given: Any, wrap: Callable[[Any, type[Followed]], Tensor]) -> Tensor:
    value = numeric(given)
    if value.dtype.kind != "f":
        raise TypeError(
            f"only floats can be differentiated by, but an argument is {value.dtype}: "
            "write 2.0 for 2, or leave it out of argnums"
        )
    x = wrap(value._current() if isinstance(value, Tensor) else value, kind_of(value))
    if is_python_number(given):
        x._is_python_float = True
    return x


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
