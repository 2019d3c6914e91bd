"""One pass of the real `jvp`, written down. It keeps no graph, so we make one on the side."""

import inspect
import traceback
import weakref
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from ..engine.graph import EAGER, Node, OutputNode
from ..engine.interpreter import Observer, Tracer, open_transforms, raw_array
from ..engine.locations import is_library
from ..engine.tensor import Tensor
from ..engine.traits import OpTraits, as_tuple, map_outputs
from ..engine.trees import leaves
from ..nn import Parameter
from ..transforms.derivatives import jvp
from .names import Names, with_items
from .trace import Steps


class TangentTrace(Steps, Observer):
    """The steps of `jvp(f, primals, tangents)`, and the tangent of each value that has one."""

    def __init__(
        self, f: Callable[..., Any], primals: Any, tangents: Any, names: Any, *choice: Any
    ) -> None:
        self.tangents: dict[Node | None, Any] = {}
        self._seen: dict[tuple[int, int], tuple[Node, Any]] = {}  # with the arrays, to keep the ids
        self._ops: list[Node] = []
        code = getattr(f, "__code__", None)  # the user's function, whose variables give names
        self._code = None if code is None or is_library(code.co_filename) else code
        self._frame: Any = None

        def watched(*args: Any) -> Any:
            self._jvp = open_transforms()[-1]
            with self:
                result = f(*args)
            given = dict(zip(inspect.getargs(self._code).args, args)) if self._code else {}
            own = with_items(given | (dict(self._frame.f_locals) if self._frame else {}) | given)
            self._own = {k: self._stand_in(x) for k, x in own.items() if isinstance(x, Tensor)}
            self._ends = [self._stand_in(y) for y in leaves(result)]
            return result

        jvp(watched, primals, tangents)
        starts = {source for op in self._ops for source in op.parents if source}  # weights too
        nodes = {*starts, *self._ops, *(node for node, _ in self._seen.values())}
        numbers = {op: number for number, op in reversed([*enumerate(self._ops, 1)])}
        order = sorted(nodes, key=lambda node: -node.time)
        super().__init__(numbers, self._ends, Names(order, names, self._own), *choice)
        self._name_values("result", [])

    def forward(self, op: OpTraits, inputs: Sequence[Any]) -> Any:
        given = [None if x is None else self._stand_in(x) for x in inputs]  # before any write
        result = op(*inputs)
        sources = [None if x is None else x._node for x in given]
        if any(source in self.tangents for source in sources):
            arrays = [None if x is None else x._value for x in given]
            node = Node(EAGER, op, sources, arrays, map_outputs(raw_array, result))
            outputs: list[Any] = [node]
            if type(result) is tuple:
                outputs = [OutputNode(node, i) for i in range(len(result))]
                node.output_nodes = list(map(weakref.ref, outputs))
            self._ops.append(node)
            for y, output in zip(as_tuple(result), outputs):
                self._note(y, output)
            frames = (frame for frame, _ in traceback.walk_stack(None))
            self._frame = self._frame or next((x for x in frames if x.f_code is self._code), None)
        return result

    def _arrays(self, x: Any) -> tuple[Any, Any]:
        """x's value and tangent. A transform inside f wraps them once more."""
        layers = x._current()._wrappers() if isinstance(x, Tracer) else []
        return raw_array(x), next(
            (raw_array(y._tangent) for y in layers if self._jvp.traces(y)), None
        )

    def _note(self, x: Any, node: Node) -> None:
        value, tangent = arrays = self._arrays(x)
        self._seen[id(value), id(tangent)] = node, arrays
        if tangent is not None:
            self.tangents[node] = np.array(tangent)

    def _stand_in(self, x: Any) -> Tensor:
        """A tensor of the graph on the side, with x's value."""
        value, tangent = self._arrays(x)
        key, node = (id(value), id(tangent)), x._node if isinstance(x, Parameter) else None
        if tangent is not None and key not in self._seen:
            self._note(x, Node(EAGER, None, (), (), None))
        return EAGER.wrap(Tensor, np.asarray(value), self._seen.get(key, [node])[0])
