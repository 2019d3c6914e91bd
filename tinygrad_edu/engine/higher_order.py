"""A backward pass that is itself followed, for second derivatives and for `vmap` of `grad`.

A rule is NumPy, and NumPy calls on tensors are ops. So when a rule runs on values that a lower
level follows, that level differentiates or batches the backward pass like any other program.
"""

import functools
from collections.abc import Callable, Collection, Sequence
from itertools import compress
from typing import Any, NamedTuple, NoReturn

import numpy as np

from ..ops.copies import detach
from ..ops.dtypes import Array
from ..ops.errors import GraphError
from ..ops.families import Broadcasting, Flags, aligned, lifted
from ..ops.levels import Followed, as_kind, bare
from ..ops.mode import mode, switch
from ..ops.observer import Observer
from ..ops.op import Op, dispatch
from ..ops.results import as_tuple
from ..ops.shape import placeholder
from ..ops.trees import leaves, map_plain
from .graph import EAGER, ChainStep, Gradient, Node, backpropagate
from .history import Overwritten, as_they_were
from .nested import Nested
from .outputs import output_nodes
from .rules import guarded_rule, incoming
from .sums import ByOutput, Pieces, whole
from .wrappers import lowered, raised


def pull_back(
    outputs: Sequence[Node | None],
    grads: Sequence[Gradient],
    inputs: Sequence[Node],
    retain_graph: bool = True,
) -> list[Gradient]:
    """vᵀJ for each input, or None where the outputs ignore it."""
    seeds = [(y, lowered(v)) for y, v in zip(outputs, grads) if y is not None and v is not None]
    with np.errstate(all="ignore"):
        found = backpropagate(seeds, set(inputs), retain_graph, watched(followed_shares))
    return [whole(found.get(x)) for x in inputs]


def step_for(
    outputs: Sequence[Followed], wanted: Collection[Node] | None, create_graph: bool
) -> ChainStep | None:
    """What stands in for `Node.shares` in a pass that is recorded, watched or transformed."""
    if not (create_graph or mode.levels):
        return watched(None)
    # A graph ends where another transform's wrapper hides the nodes below it.
    lowest = min((node.level.time for node in wanted or ()), default=EAGER.time)
    for level in (layer._level for y in outputs for layer in y._layers()):
        if not level.is_reverse and level.time > lowest:
            raise GraphError(
                f"backward cannot reach out of {level.name}: use the transform tg.grad there"
            )
    return watched(functools.partial(followed_shares, create_graph=create_graph))


def watched(step: ChainStep | None) -> ChainStep | None:
    """The step, shown to each observer."""

    def show(observer: Observer, inner: ChainStep, node: Node, grad: Gradient, needed: Any) -> Any:
        if node.op is None:
            return inner(node, grad, needed)
        return observer.backward(inner, node, whole(grad), needed)

    for observer in mode.observers:
        step = functools.partial(show, observer, step or (lambda node, *rest: node.shares(*rest)))
    return step


def followed_shares(
    node: Node, grad: Gradient, needed: Sequence[Any], create_graph: bool = False
) -> Sequence[Gradient]:
    """`Node.shares`, where the gradient or the node's values may be tensors.

    With `create_graph`, the node's values become tensors again at their places in its own graph.
    """
    if node.op is None or not (create_graph or _any_followed(*node.inputs, *_parts(grad))):
        return node.shares(grad, needed)
    grad, (out, inputs, saved) = incoming(node, grad), as_they_were(node)
    if create_graph:
        inputs = tuple(map(_attached, inputs, node.sources))
        attached = tuple(map(_attached, as_tuple(out), output_nodes(node)))
        out = attached if type(out) is tuple else attached[0]
    is_opaque = node.op._has_opaque_rule
    if node.op.reference is not None if is_opaque is None else is_opaque:
        return Backward.shares(node, grad, out, inputs, saved, needed)

    try:
        with switch("in_rule", True):
            return guarded_rule(node, *followed_arguments(node, grad, out, inputs, saved), needed)
    except Exception as error:
        if not create_graph:  # the gradient may be all that is needed, so try it on bare arrays
            return Backward.shares(node, grad, out, inputs, saved, needed, error)
        if isinstance(error, GraphError):
            raise
        raise _not_recordable(node, error) from error


def _not_recordable(node: Node, error: Exception | None) -> GraphError:
    why = f"cannot be recorded: {error}. Write it in supported NumPy calls, or" if error else ""
    return NoSecondDerivative(
        node, f"its rule {why or 'runs on bare arrays:'} give it a reference."
    )


def followed_arguments(
    node: Node, grad: Gradient, out: Any, inputs: Any, saved: Any
) -> tuple[Any, Any, Any, Any]:
    """A rule's arguments, as tensors that stand for arrays."""
    if _may_vary(saved) and (varying := [x for x in inputs if getattr(x, "requires_grad", False)]):
        grad = map_plain(lambda g: g if g is None else dispatch(_Blind(node), [g, *varying]), grad)

    def argument(x: Any) -> Any:  # to a user's rule any float, so that zeros_like(x) takes writes
        is_float = isinstance(x, np.ndarray) and x.dtype.kind == "f" and not node.op.built_in
        return raised(x, Followed._array_kind) if is_float or isinstance(x, Followed) else x

    return map_plain(argument, (grad, out, inputs, saved))


def _any_followed(*values: Any) -> bool:
    return any(isinstance(x, Followed) for x in values)


def _parts(grad: Gradient) -> list[Any]:
    if type(grad) is Pieces:
        return [grad.dense, *(x for at, values in grad.parts for x in (values, *at))]
    return list(grad.values()) if type(grad) is ByOutput else [grad]


def _attached(value: Any, node: Node | None) -> Any:
    if node is None or isinstance(value, Overwritten) or value.dtype.kind != "f":
        return value
    if isinstance(value, Followed) and value._node is node:
        return value
    return node.level.wrap(Followed._array_kind, value, node)


def _may_vary(saved: Any) -> bool:
    """Whether a saved value could be a smooth function of the inputs, as a mask or an id cannot."""
    if isinstance(saved, dict | list | tuple) and type(saved) is not Fixed:
        return any(map(_may_vary, saved.values() if isinstance(saved, dict) else saved))
    if hasattr(saved, "dtype"):
        return saved.dtype.kind not in "biu"
    return not isinstance(saved, int | str | slice | Fixed | None)


class Fixed(NamedTuple):
    """Marks a saved value as one that does not depend on the inputs."""

    value: Any


class NoSecondDerivative(GraphError):
    """An op's gradient is right, but it cannot be differentiated."""

    def __init__(self, node: Node, why: str) -> None:
        super().__init__(f"{node.name} at {node.line} has no second derivative, because {why}")
        self.node, self.why = node, why.rstrip(".")


class _Blind(Op):
    """Passes a gradient on to a rule that reads saved floats. How they vary, nobody has seen."""

    promotes, linear_in = "none", (0,)

    def __init__(self, node: Node) -> None:
        self.node = node

    def forward(self, grad: Array, *inputs: Array) -> Array:
        return grad

    def backward(self, grad: Array, out: Array, _: Array, *inputs: Array) -> Any:
        return grad, *[self.refuse] * len(inputs)

    def batch(self, size: int, batched: Flags, grad: Any, *inputs: Any) -> Any:
        return dispatch(self, [lifted(grad, batched[0], size), *inputs])

    def refuse(self) -> NoReturn:
        raise NoSecondDerivative(
            self.node,
            "its rule reads floats that forward saved, and those count as constants. Compute them "
            "in backward from its arguments, save a mask as booleans, or give the op a reference.",
        )


class _Slot(int):
    """Stands for the input of that position."""


class Backward(Op):
    """A rule that cannot be followed, as one op. Its own rule differentiates the `reference`."""

    promotes, _has_opaque_rule = "none", False
    failure: Exception | None

    @classmethod
    def shares(
        cls,
        node: Node,
        grad: Gradient,
        out: Any,
        inputs: Any,
        saved: Any,
        needed: Sequence[Any],
        failure: Exception | None = None,
    ) -> list[Gradient]:
        """Call the node's rule by way of this op. `failure` tells why it could not be followed."""
        arrays: list[Any] = []

        def slot(x: Any) -> Any:
            if not isinstance(x, np.ndarray | Followed):
                return x
            arrays.append(x)
            return _Slot(len(arrays) - 1)

        # The reference accounts for all that the output and the saved arrays owe to the inputs.
        constants = map_plain(
            lambda x: detach(x) if getattr(x, "requires_grad", False) else x, (out, saved)
        )
        op = cls(node, map_plain(slot, (grad, inputs, *constants)), list(map(bool, needed)))
        op.failure = failure
        found = iter(dispatch(op, arrays))
        return [next(found) if is_needed else None for is_needed in needed]

    def __init__(self, node: Node, arguments: Any, needed: Flags) -> None:
        self.node, self.arguments, self.needed = node, arguments, needed
        if node.op.built_in and node.op.reference is not None:
            self.reference = self._by_reference

    @property
    def name(self) -> str:
        return f"{self.node.name}_backward"

    def _filled(self, arrays: Sequence[Any]) -> Any:
        return map_plain(lambda x: arrays[x] if type(x) is _Slot else x, self.arguments)

    def _dense(self, shares: Sequence[Gradient], inputs: Sequence[Any]) -> tuple[Any, ...]:
        return tuple(
            np.zeros(x.shape, x.dtype) if share is None else whole(share)
            for share, x in compress(zip(shares, inputs), self.needed)
        )

    def forward(self, *arrays: Array) -> tuple[Array, ...]:
        grad, inputs, out, saved = self._filled(arrays)
        with switch("recording", False), switch("in_rule", False):
            shares = guarded_rule(self.node, grad, out, inputs, saved, self.needed)
        return self._dense(shares, inputs)

    def batch(self, size: int, batched: Flags, *arrays: Any) -> Any:
        if not (self.node.op.built_in and isinstance(self.node.op, Broadcasting)):
            return NotImplemented
        # Its rule takes leading axes as they come, so the fast path serves.
        inputs = self._filled([placeholder(x.shape[b:]) for x, b in zip(arrays, batched)])[1]
        rank = max(x.ndim - b for x, b in zip(arrays, batched))
        found = dispatch(self, [aligned(lifted(x, b, size), rank) for x, b in zip(arrays, batched)])
        return tuple(
            g.reshape((size, *x.shape)) for g, x in zip(found, compress(inputs, self.needed))
        )

    def is_linear(self, varies: Flags) -> bool:
        return not any(varies[sum(type(x) is _Slot for x in leaves(self.arguments[0])) :])

    def _by_reference(self, *arrays: Any) -> tuple[Any, ...]:
        grad, inputs, _, _ = self._filled(arrays)
        shares = _vjp(self.node.op.reference, inputs, self.needed, as_tuple(grad))[1]
        return self._dense(shares, inputs)

    def backward(self, grads: Any, out: Any, *arrays: Any) -> Any:
        if self.node.op.reference is None:
            raise _not_recordable(self.node, self.failure) from self.failure
        count = sum(type(x) is _Slot for x in leaves(self.arguments[:2]))
        varies = [i < count and x.dtype.kind == "f" for i, x in enumerate(arrays)]
        expected, shares = _vjp(self._by_reference, arrays, varies, grads)
        if not self.node.op.built_in and not all(map(_agree, out, expected)):
            raise NoSecondDerivative(
                self.node, "its rule and its reference give different gradients. Remove one."
            )
        return shares


def _vjp(
    f: Callable[..., Any], inputs: Sequence[Any], varies: Flags, grads: Sequence[Gradient]
) -> tuple[list[Any], list[Gradient]]:
    """f's outputs, and vᵀJ for each input that `varies`."""
    kind = Followed._array_kind
    with Nested() as level:
        given = [
            level.variable(x, kind) if is_variable else as_kind(x, kind)
            for x, is_variable in zip(inputs, varies)
        ]
        sources = [x._node for x in compress(given, varies)]
        values, nodes = zip(*map(level.taken_apart, as_tuple(f(*given))))
    found = iter(pull_back(nodes, grads, sources))
    return list(values), [next(found) if is_variable else None for is_variable in varies]


def _agree(ours: Any, expected: Any) -> bool:
    tolerance = np.finfo(ours.dtype).eps ** 0.4 * np.abs(bare(expected)).max(initial=1e-30)
    return not np.any(bare(abs(ours - expected) > tolerance))
