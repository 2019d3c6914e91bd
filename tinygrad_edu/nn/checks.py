"""Checks of the simple layers' arguments. They stand here to keep `layers.py` short."""

from collections.abc import Sequence

from ..engine.arguments import integers
from ..engine.arrays import Shape
from ..engine.errors import ShapeError
from ..engine.tensor import Tensor
from ..ops.gathering import CheckedIds


def linear_shapes(input: Tensor, weight: Tensor, bias: Tensor | None) -> None:
    """Raise unless the shapes are (..., in), (out, in) and (out,)."""
    shape = tuple(weight.shape)
    if len(shape) != 2 or tuple(input.shape)[-1:] != shape[1:]:
        raise ShapeError(
            f"linear: an input of shape {input.shape} and a weight of shape {weight.shape}: "
            "expected (..., in_features) and (out_features, in_features)"
        )
    if bias is not None and bias.shape != shape[:1]:
        raise ShapeError(f"linear: expected a bias of shape {weight.shape[:1]}, not {bias.shape}")


def embedding_table(weight: Tensor) -> None:
    """Raise unless the weight is a matrix."""
    if weight.ndim != 2:
        raise ShapeError(f"embedding: weight must be (ids, width), but got {weight.shape}")


def embedding_ids(input: Tensor, weight: Tensor) -> Tensor:
    """Return the ids as int64. Raise unless each is the number of a row of the weight."""
    embedding_table(weight)
    return CheckedIds("embedding: id", len(weight))(input)


def padding_row(padding_idx: int | None, row_count: int) -> int | None:
    """Return `padding_idx` counted from the first row. Raise if there is no such row."""
    if padding_idx is not None and not -row_count <= padding_idx < row_count:
        raise IndexError(f"padding_idx {padding_idx} is out of range for {row_count} rows")
    return None if padding_idx is None else padding_idx % row_count


def layer_norm_shape(
    input: Tensor, normalized_shape: int | Sequence[int], weight: Tensor | None, bias: Tensor | None
) -> Shape:
    """Return `normalized_shape` as a tuple. Raise unless the input and the parameters fit it."""
    shape = integers([normalized_shape])
    if not shape or input.shape[-len(shape) :] != shape:
        raise ShapeError(f"layer_norm: the input's shape {input.shape} must end with {shape}")
    for name, given in (("weight", weight), ("bias", bias)):
        if given is not None and given.shape != shape:
            raise ShapeError(f"layer_norm: expected a {name} of shape {shape}, not {given.shape}")
    return shape


def gelu_form(approximate: str) -> str:
    """Return `approximate`. Raise unless it names one of GELU's two forms."""
    if approximate not in ("none", "tanh"):
        raise ValueError(f"gelu: approximate must be 'none' or 'tanh', but got {approximate!r}")
    return approximate
