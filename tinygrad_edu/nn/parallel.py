"""Data parallelism: each worker has the whole model, and a share of the batch."""

import contextlib
from collections.abc import Collection, Iterator
from typing import Any

from .. import distributed
from ..engine.graph import Node
from ..engine.hooks import backward_watchers
from ..ops.mode import mode
from .module import Module

__all__ = ["DistributedDataParallel"]


class DistributedDataParallel(Module):
    """Wraps a module, so that `backward` ends by averaging its gradients over the workers.

    All start from worker 0's weights and take the same steps, so their weights stay the same.
    Unused parameters are always found, whatever `find_unused_parameters` says.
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

    def forward(self, *args: Any, **kwargs: Any) -> Any:
        if self.broadcast_buffers and self._buffers_may_differ:  # as batch norm's statistics do
            for buffer in self.module.buffers():
                distributed.broadcast(buffer, 0)
        self._buffers_may_differ = mode.recording and self.require_backward_grad_sync
        if not self.require_backward_grad_sync:
            backward_watchers.pop(self, None)
        elif mode.recording:
            backward_watchers[self] = None
        return self.module(*args, **kwargs)

    @contextlib.contextmanager
    def no_sync(self) -> Iterator[None]:
        """The gradients of calls in this block only add up, until the next call's are averaged."""
        before, self.require_backward_grad_sync = self.require_backward_grad_sync, False
        try:
            yield
        finally:
            self.require_backward_grad_sync = before

    def _after_backward(self, reached: Collection[Node]) -> None:
        if any(parameter._node in reached for parameter in self.parameters()):
            distributed.average_gradients(self.parameters())
