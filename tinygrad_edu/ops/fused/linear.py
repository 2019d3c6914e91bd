"""The affine map that most of a model's time goes to."""

from typing import Any

from ..dtypes import Array
from ..errors import ShapeError
from ..op import Op, Operand
from ..registry import public
from .kernels import along_leading_axes, as_rows, column_sums


class Linear(Op):
    """y = x Wᵀ + b, so x's gradient is grad W, W's is gradᵀ x, and b's is Σ grad."""

    promotes, passes_infinities = "to_float", False
    _has_opaque_rule = False

    def reference(self, x: Operand, weight: Operand, bias: Operand) -> Operand:
        return x @ weight.T if bias is None else x @ weight.T + bias

    def forward(self, x: Array, weight: Array, bias: Array | None) -> Array:
        rows = as_rows(x)  # one tall product is faster than one for each batch row
        # For a few rows, as in a beam, BLAS is up to twice as fast with the weight on the left.
        out = (weight @ rows.T).T.copy() if 1 < len(rows) <= 32 else rows @ weight.T
        if bias is not None:
            out += bias
        return out.reshape(*x.shape[:-1], len(weight))

    def backward(self, grad: Array, out: Array, x: Array, weight: Array, bias: Any) -> Any:
        rows = as_rows(grad)
        return (
            lambda: (rows @ weight).reshape(x.shape),
            lambda: rows.T @ as_rows(x),
            lambda: column_sums(rows),
        )

    def tangent(self, tangents: Any, out: Array, x: Array, weight: Array, bias: Any) -> Array:
        x_t, weight_t, bias_t = tangents
        if weight_t is None:
            return bias_t if x_t is None else self(x_t, weight, bias_t)
        from_weights = self(x, weight_t, bias_t)
        return from_weights if x_t is None else from_weights + self(x_t, weight, None)

    batch = along_leading_axes


@public(method=False)
def linear(input: Operand, weight: Operand, bias: Operand = None) -> Operand:
    """input (..., in) @ weight (out, in)ᵀ + bias (out,)."""
    shape = tuple(weight.shape)
    if len(shape) != 2 or tuple(input.shape)[-1:] != shape[1:]:
        raise ShapeError(
            f"linear: an input of shape {input.shape} and a weight of shape {weight.shape}: "
            "expected (..., in_features) and (out_features, in_features)"
        )
    if bias is not None and bias.shape != shape[:1]:
        raise ShapeError(f"linear: expected a bias of shape {weight.shape[:1]}, not {bias.shape}")
    return Linear()(input, weight, bias)
