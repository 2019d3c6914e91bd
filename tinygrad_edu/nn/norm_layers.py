"""The functions of `norms.py` as layers."""

from collections.abc import Sequence
from typing import Any

from numpy.typing import DTypeLike

from ..engine.creation import ones, tensor, zeros
from ..engine.tensor import Tensor
from ..ops.axes import integers
from ..ops.errors import ShapeError
from . import init
from .module import Module
from .norms import batch_norm, cosine_similarity, group_norm, instance_norm, rms_norm
from .parameter import blank
from .wrapper import Wrapper


class _Affine(Module):
    """A norm's learned scale and shift, each of which may be None."""

    def __init__(self, shape: Sequence[int], weight: bool, bias: bool, **options: Any) -> None:
        super().__init__()
        self.weight = blank(*shape, **options) if weight else None
        self.bias = blank(*shape, **options) if weight and bias else None
        _Affine.reset_parameters(self)

    def reset_parameters(self) -> None:
        """Start with a scale of 1 and a shift of 0."""
        for parameter, value in ((self.weight, 1), (self.bias, 0)):
            if parameter is not None:
                init.constant_(parameter, value)


class RMSNorm(_Affine):
    """`F.rms_norm`, with a learned scale."""

    def __init__(
        self,
        normalized_shape: int | Sequence[int],
        eps: float | None = None,
        elementwise_affine: bool = True,
        device: str | None = None,
        dtype: DTypeLike | None = None,
    ) -> None:
        shape = integers([normalized_shape])
        super().__init__(shape, elementwise_affine, False, device=device, dtype=dtype)
        self.normalized_shape, self.eps, self.elementwise_affine = shape, eps, elementwise_affine

    def forward(self, x: Tensor) -> Tensor:
        return rms_norm(x, self.normalized_shape, self.weight, self.eps)

    def extra_repr(self) -> str:
        return f"{self.normalized_shape}, {self._show('eps', 'elementwise_affine')}"


class GroupNorm(_Affine):
    """`F.group_norm`, with a learned scale and shift for each channel."""

    def __init__(
        self,
        num_groups: int,
        num_channels: int,
        eps: float = 1e-5,
        affine: bool = True,
        device: str | None = None,
        dtype: DTypeLike | None = None,
    ) -> None:
        super().__init__([num_channels], affine, True, device=device, dtype=dtype)
        self.num_groups, self.num_channels = num_groups, num_channels
        self.eps, self.affine = eps, affine

    def forward(self, input: Tensor) -> Tensor:
        return group_norm(input, self.num_groups, self.weight, self.bias, self.eps)

    def extra_repr(self) -> str:
        return f"{self.num_groups}, {self.num_channels}, {self._show('eps', 'affine')}"


class InstanceNorm2d(_Affine):
    """`F.instance_norm` on (batch, channels, height, width), or on one image."""

    def __init__(self, num_features: int, eps: float = 1e-5, *, affine: bool = False) -> None:
        super().__init__([num_features], affine, True, device=None, dtype=None)
        self.num_features, self.eps, self.affine = num_features, eps, affine

    def forward(self, input: Tensor) -> Tensor:
        if input.ndim not in (3, 4):
            raise ShapeError(f"InstanceNorm2d: expected 3 or 4 axes, but got shape {input.shape}")
        batch = input if input.ndim == 4 else input.unsqueeze(0)
        out = instance_norm(batch, weight=self.weight, bias=self.bias, eps=self.eps)
        return out if input.ndim == 4 else out.squeeze(0)

    def extra_repr(self) -> str:
        return f"{self.num_features}, {self._show('eps', 'affine')}"


class _BatchNorm(_Affine):
    _ndims: tuple[int, ...]
    running_mean: Any
    running_var: Any
    num_batches_tracked: Any

    def __init__(
        self,
        num_features: int,
        eps: float = 1e-5,
        momentum: float | None = 0.1,
        affine: bool = True,
        track_running_stats: bool = True,
        device: str | None = None,
        dtype: DTypeLike | None = None,
    ) -> None:
        """With `momentum=None`, the running statistics are plain averages over all batches."""
        super().__init__([num_features], affine, True, device=device, dtype=dtype)
        self.num_features, self.eps, self.momentum = num_features, eps, momentum
        self.affine, self.track_running_stats = affine, track_running_stats
        for name, start in self._starts(dtype).items():
            self.register_buffer(name, start if track_running_stats else None)

    def _starts(self, dtype: DTypeLike | None = None) -> dict[str, Tensor]:
        mean, variance = (make(self.num_features, dtype=dtype) for make in (zeros, ones))
        return {"running_mean": mean, "running_var": variance, "num_batches_tracked": tensor(0)}

    def reset_running_stats(self) -> None:
        """Forget the batches seen so far."""
        for name, start in self._starts().items() if self.track_running_stats else ():
            getattr(self, name).copy_(start)

    def reset_parameters(self) -> None:
        """Start afresh, with the running statistics too."""
        super().reset_parameters()
        self.reset_running_stats()

    def forward(self, input: Tensor) -> Tensor:
        if input.ndim not in self._ndims:
            raise ShapeError(
                f"{type(self).__name__}: expected (batch, channels, ...) with "
                f"{' or '.join(map(str, self._ndims))} axes, but got shape {input.shape}"
            )
        tracks = self.training and self.track_running_stats
        share = self.momentum or 0.0
        if tracks and self.momentum is None:
            share = 1 / (int(self.num_batches_tracked) + 1)
        own = self.training or self.running_mean is None  # whether the batch's statistics serve
        mean, var = (None, None) if own and not tracks else (self.running_mean, self.running_var)
        out = batch_norm(input, mean, var, self.weight, self.bias, own, share, self.eps)
        if tracks:
            self.num_batches_tracked += 1
        return out

    def extra_repr(self) -> str:
        settings = self._show("eps", "momentum", "affine", "track_running_stats")
        return f"{self.num_features}, {settings}"


class BatchNorm1d(_BatchNorm):
    """`F.batch_norm` on (batch, channels) or (batch, channels, length)."""

    _ndims = (2, 3)


class BatchNorm2d(_BatchNorm):
    """`F.batch_norm` on (batch, channels, height, width)."""

    _ndims = (4,)


class CosineSimilarity(Wrapper, of=cosine_similarity):
    """`F.cosine_similarity` as a layer."""
