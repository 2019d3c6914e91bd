"""Data parallelism: each worker has the whole model, and computes on one part of the batch."""

import bisect
import contextlib
import weakref
from collections.abc import Collection, Iterator, Sequence
from typing import Any

from .. import distributed
from ..core import clock
from ..engine.backward import nodes_between
from ..engine.gradients import backward_watchers
from ..engine.graph import Node
from ..engine.mode import mode
from ..engine.tensor import Tensor
from ..engine.trees import map_plain
from .module import Module

__all__ = ["DistributedDataParallel"]

# For each wrapper, the times [start, end, start, end, ...] of its calls outside `no_sync`. They are
# not an attribute, because they would mean nothing to a copy of the wrapper in another process.
_synced_calls: weakref.WeakKeyDictionary[Module, list[int]] = weakref.WeakKeyDictionary()


class DistributedDataParallel(Module):
    """Wraps a module, so that `backward` ends by averaging its gradients over the workers.

    All workers start from worker 0's weights and make the same updates, so their weights stay
    equal. A backward pass averages the gradients if it goes through a call of this wrapper that
    was made outside `no_sync`. Any other pass, such as one through `self.module`, stays local.

    Unused parameters are always allowed, so `find_unused_parameters` has no effect.

    The average is a plain mean over the workers. If their shards differ in size, multiply each mean
    loss by the number of workers and by that worker's fraction of the batch.
    """

    def __init__(
        self,
        module: Module,
        device_ids: None = None,
        *,
        broadcast_buffers: bool = True,
        find_unused_parameters: bool = False,
    ) -> None:
        super().__init__()
        if device_ids:
            raise ValueError(f"a CPU has no device_ids: leave out {device_ids}")
        self.module, self.broadcast_buffers = module, broadcast_buffers
        self.require_backward_grad_sync = True
        self._buffers_may_differ = False
        for tensor in (*module.parameters(), *module.buffers()):
            distributed.broadcast(tensor, 0)
        backward_watchers[self] = None  # Several wrappers average in the order of their creation.

    def forward(self, *args: Any, **kwargs: Any) -> Any:
        if self.broadcast_buffers and self._buffers_may_differ:
            for buffer in self.module.buffers():  # An example is the running mean of a batch norm.
                distributed.broadcast(buffer, 0)
        is_synced = self._buffers_may_differ = mode.recording and self.require_backward_grad_sync
        if not is_synced:
            return self.module(*args, **kwargs)
        start = next(clock)
        output = map_plain(_with_new_node, self.module(*args, **kwargs))
        _synced_calls.setdefault(self, []).extend([start, next(clock)])
        backward_watchers[self] = None  # A copy of the wrapper has not run `__init__`.
        return output

    @contextlib.contextmanager
    def no_sync(self) -> Iterator[None]:
        """Calls in this block only accumulate their gradients. The next average includes them."""
        before, self.require_backward_grad_sync = self.require_backward_grad_sync, False
        try:
            yield
        finally:
            self.require_backward_grad_sync = before

    def _after_backward(self, outputs: Sequence[Tensor], reached: Collection[Node]) -> None:
        """Average the gradients, if the pass from `outputs` went through a synchronized call."""
        if not any(parameter._node in reached for parameter in self.parameters()):
            return
        times = _synced_calls.get(self, [])
        nodes = nodes_between(output._node for output in outputs if output._node)
        # A node was made during a call if an odd number of starts and ends came before it.
        if any(bisect.bisect(times, node.time) % 2 for node in nodes):
            distributed.average_gradients(self.parameters())


def _with_new_node(output: Any) -> Any:
    """A module may return a parameter as it is. The graph must still show that it was called."""
    is_parameter = isinstance(output, Tensor) and output.requires_grad and output.is_leaf
    return output.clone() if is_parameter else output
