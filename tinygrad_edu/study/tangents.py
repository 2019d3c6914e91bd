"""Records one pass of the real `jvp`. Forward mode keeps no graph, so we build one to show."""

import inspect
import traceback
from collections.abc import Callable, Mapping, Sequence
from types import FrameType
from typing import Any

import numpy as np

from ..engine.graph import EAGER, Node
from ..engine.interpreter import Observer, Tracer, open_transforms, raw_array
from ..engine.locations import is_library
from ..engine.tensor import Tensor
from ..engine.traits import OpTraits, as_tuple, map_outputs
from ..engine.trees import leaves
from ..nn import Parameter
from ..transforms.derivatives import jvp
from .names import Names, with_items
from .recording import new_node
from .trace import Steps


class TangentTrace(Steps, Observer):
    """The steps of `jvp(f, primals, tangents)`, and the tangent of each value that has one."""

    def __init__(
        self,
        f: Callable[..., object],
        primals: Any,
        tangents: Any,
        names: Mapping[str, object] | None,
        *choice: Any,
    ) -> None:
        self.tangents: dict[Node | None, Any] = {}
        # The keys are ids of arrays. We keep the arrays too, so that Python cannot reuse their ids.
        self._seen: dict[tuple[int, int], tuple[Node, Any]] = {}
        self._ops: list[Node] = []
        code = getattr(f, "__code__", None)  # the user's function, whose variables give names
        self._code = None if code is None or is_library(code.co_filename) else code
        self._frame: FrameType | None = None

        def traced(*args: Any) -> Any:
            self._jvp = open_transforms()[-1]
            with self:
                result = f(*args)
            given = dict(zip(inspect.getargs(self._code).args, args)) if self._code else {}
            own = with_items(given | (dict(self._frame.f_locals) if self._frame else {}) | given)
            self._own = {k: self._graph_tensor(x) for k, x in own.items() if isinstance(x, Tensor)}
            self._ends = [self._graph_tensor(y) for y in leaves(result)]
            return result

        jvp(traced, primals, tangents)
        parents = {parent for op in self._ops for parent in op.parents if parent}
        nodes = {*parents, *self._ops, *(node for node, _ in self._seen.values())}
        numbers = {op: number for number, op in reversed([*enumerate(self._ops, 1)])}
        order = sorted(nodes, key=lambda node: -node.time)
        super().__init__(numbers, self._ends, Names(order, names, self._own), *choice)
        self._name_values("result", [])

    def forward(self, op: OpTraits, inputs: Sequence[Any]) -> Any:
        # Read the inputs first, because the op may write to them in place.
        given = [None if x is None else self._graph_tensor(x) for x in inputs]
        result = op(*inputs)
        parents = [None if x is None else x._node for x in given]
        if any(parent in self.tangents for parent in parents):
            arrays = [None if x is None else x._value for x in given]
            node, outputs = new_node(op, parents, arrays, map_outputs(raw_array, result))
            self._ops.append(node)
            for y, output in zip(as_tuple(result), outputs):
                self._record(y, output)
            frames = (frame for frame, _ in traceback.walk_stack(None))
            self._frame = self._frame or next((x for x in frames if x.f_code is self._code), None)
        return result

    def _arrays(self, x: Any) -> tuple[Any, Any]:
        """Return x's value and tangent, even if a transform inside f has wrapped them again."""
        wrappers = x._current()._wrappers() if isinstance(x, Tracer) else []
        return raw_array(x), next(
            (raw_array(y._tangent) for y in wrappers if self._jvp.traces(y)), None
        )

    def _record(self, x: Any, node: Node) -> None:
        value, tangent = arrays = self._arrays(x)
        self._seen[id(value), id(tangent)] = node, arrays
        if tangent is not None:
            self.tangents[node] = np.array(tangent)

    def _graph_tensor(self, x: Any) -> Tensor:
        """Return a tensor that has x's value, and x's node in the graph that we build."""
        value, tangent = self._arrays(x)
        key, node = (id(value), id(tangent)), x._node if isinstance(x, Parameter) else None
        if tangent is not None and key not in self._seen:
            self._record(x, Node(EAGER, None, (), (), None))
        return EAGER.wrap(Tensor, np.asarray(value), self._seen.get(key, [node])[0])
