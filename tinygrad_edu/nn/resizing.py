"""Layers that change a shape. An image is resized one axis at a time, by picking rows of it."""

import math
from collections.abc import Sequence
from typing import TypeVar

import numpy as np

from .. import ops
from ..engine.arguments import plain_number
from ..engine.arrays import Array
from ..engine.copies import not_a_view
from ..engine.errors import ShapeError
from ..engine.tensor import Tensor
from ..ops.shape import unflatten
from .module import Module
from .spatial import each_axis
from .wrapper import Wrapper

Input = TypeVar("Input")


def interpolate(
    input: Tensor,
    size: int | Sequence[int] | None = None,
    scale_factor: float | Sequence[float] | None = None,
    mode: str = "nearest",
    align_corners: bool | None = None,
    recompute_scale_factor: bool | None = None,
) -> Tensor:
    """Resize (batch, channels, ...) to `size`, or by `scale_factor`.

    `mode` is "nearest", or "linear" for one axis and "bilinear" for two. The outer edges of the
    corner pixels stay in place, or with `align_corners` their centres. `recompute_scale_factor`
    takes the scale from the rounded size.
    """
    count = input.ndim - 2
    if count < 1 or {"nearest": count, "linear": 1, "bilinear": 2}.get(mode) != count:
        raise ShapeError(
            f"interpolate: got mode={mode!r} for shape {input.shape}: expected 'nearest' or "
            "'linear' for (batch, channels, length), or 'nearest' or 'bilinear' for images"
        )
    if (size is None) == (scale_factor is None):
        raise ValueError("interpolate: give either size or scale_factor")
    if mode == "nearest" and align_corners is not None:
        raise ValueError("interpolate: align_corners is for 'linear' and 'bilinear' only")
    sizes, factors = each_axis("size", size, count), each_axis("scale_factor", scale_factor, count)
    for dim, length, factor in zip(range(2, input.ndim), sizes, factors):
        old, factor = input.shape[dim], plain_number(factor, "interpolate: scale_factor")
        new = math.floor(old * (factor or 0)) if length is None else int(length)
        if min(old, new) < 1:
            raise ShapeError(f"interpolate: cannot resize an axis of {old} elements to {new}")
        step = 1 / factor if factor and new != old and not recompute_scale_factor else old / new
        rows = ops.movedim(input, dim, 0)
        if mode == "nearest":  # float32 rounds a near tie in the same way as PyTorch
            places = np.arange(new, dtype=np.float32) * np.float32(step)
            rows = rows[np.minimum(places.astype(int), old - 1)]
        else:
            places = np.clip((np.arange(new) + 0.5) * step - 0.5, 0, old - 1)
            rows = _interpolate_rows(
                rows, np.linspace(0, old - 1, new) if align_corners else places
            )
        input = not_a_view(ops.movedim(rows, 0, dim))
    return input


def _interpolate_rows(rows: Tensor, places: Array) -> Tensor:
    """The rows at fractional positions. Each is a weighted mean of its two neighbours."""
    fraction = (places % 1).reshape(-1, *[1] * (rows.ndim - 1)).astype(rows.dtype)
    below, above = np.floor(places).astype(int), np.ceil(places).astype(int)
    return rows[below] * (1 - fraction) + rows[above] * fraction


def _flatten(input: Tensor, start_dim: int = 1, end_dim: int = -1) -> Tensor:
    return ops.flatten(input, start_dim, end_dim)


def _unflatten(input: Tensor, dim: int, unflattened_size: Sequence[int]) -> Tensor:
    return unflatten(input, dim, unflattened_size)


class Flatten(Wrapper, of=_flatten):
    """Merges the axes from `start_dim` to `end_dim`: by default, all but the batch's."""


class Unflatten(Wrapper, of=_unflatten):
    """Splits the axis `dim` into axes of the sizes `unflattened_size`."""


class Identity(Module):
    """Returns its input. It takes any arguments, so that it can replace any layer."""

    def __init__(self, *args: object, **kwargs: object) -> None:
        super().__init__()

    def forward(self, input: Input) -> Input:
        return input


class Upsample(Wrapper, of=interpolate):
    """`F.interpolate` as a layer."""
