"""Logs for TensorBoard, which tensorboardX writes."""

from typing import Any, NoReturn, Self

from ..engine.tensor import Tensor
from ..extras import import_extra

__all__ = ["SummaryWriter"]


class SummaryWriter:
    """tensorboardX's writer, with `add_scalar`, `add_histogram` and the rest, for our tensors."""

    def __init__(self, log_dir: Any = None, *args: Any, **kwargs: Any) -> None:
        writer = import_extra("tensorboardX", "porting").SummaryWriter
        self._writer = writer(log_dir and str(log_dir), *args, **kwargs)
        self.log_dir = self._writer.logdir

    def add_graph(self, *args: Any, **kwargs: Any) -> NoReturn:
        """Raises, since only PyTorch's compiler can make that graph."""
        raise NotImplementedError("add_graph needs PyTorch's compiler: see tg.study for pictures")

    def __getattr__(self, name: str) -> Any:
        method = getattr(vars(self).get("_writer"), name)
        return lambda *args, **kwargs: method(*map(_plain, args), **_plain(kwargs))

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self._writer.close()


def _plain(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _plain(item) for key, item in value.items()}
    return value.numpy() if isinstance(value, Tensor) else value
