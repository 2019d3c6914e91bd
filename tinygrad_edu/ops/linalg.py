"""Products of matrices."""

from typing import Any

import numpy as np

from .copies import unlinked
from .dtypes import Array
from .errors import ShapeError
from .families import Flags, Matrix, product_rule
from .op import Op, Operand
from .registry import public
from .shape import Reshape, flatten, squeeze, unsqueeze


class Matmul(Matrix):
    """C = A B, so A's gradient is grad Bᵀ and B's is Aᵀ grad. Leading axes are a batch."""

    symbol, passes_infinities, linear_in = "{} @ {}", False, (0, 1)

    def spelling(self, a: Array, b: Array) -> str:
        return "{0} * {1}" if a.shape[-1] == 1 else "{0} @ {1}"

    def forward(self, a: Array, b: Array) -> Array:
        # An outer product has nothing to add up, and BLAS would take a batch of them one by one.
        return a * b if a.shape[-1] == 1 else a @ b

    def backward(self, grad: Array, out: Array, a: Array, b: Array) -> Any:
        return lambda: grad @ np.swapaxes(b, -1, -2), lambda: np.swapaxes(a, -1, -2) @ grad

    def batch(self, size: int, batched: Flags, *inputs: Operand) -> Operand:
        a, b = inputs
        if b.ndim == 2 and not batched[1]:
            return matmul(a, b)  # one tall product
        if a.ndim == 2 and not batched[0] and b.ndim == 3 and b.shape[2] == 1:
            return matmul(b[..., 0], a.T)[..., None]
        return super().batch(size, batched, a, b)


class Matvec(Op):
    """y = A x, so A's gradient is the outer product grad xᵀ, and x's is Aᵀ grad."""

    promotes, symbol, passes_infinities = "all", "{} @ {}", False
    linear_in, tangent = (0, 1), product_rule

    def forward(self, a: Array, x: Array) -> Array:
        return a @ x

    def backward(self, grad: Array, out: Array, a: Array, x: Array) -> Any:
        return lambda: grad[:, None] * x, lambda: a.T @ grad

    def batch(self, size: int, batched: Flags, a: Operand, x: Operand) -> Operand:
        return matmul(a, x[..., None])[..., 0] if batched[0] else matmul(x, a.T)


class Dot(Op):
    """z = Σ xᵢ yᵢ, so dz/dx = y and dz/dy = x."""

    promotes, symbol, passes_infinities = "all", "{} @ {}", False
    linear_in, tangent = (0, 1), product_rule

    def forward(self, x: Array, y: Array) -> Array:
        return x @ y

    def backward(self, grad: Array, out: Array, x: Array, y: Array) -> Any:
        return lambda: grad * y, lambda: grad * x

    def batch(self, size: int, batched: Flags, x: Operand, y: Operand) -> Operand:
        if all(batched):
            return matmul(x[:, None], y[..., None])[:, 0, 0]
        return matmul(x, y) if batched[0] else matmul(y, x)


@public(numpy=np.matmul)
def matmul(input: Operand, other: Operand) -> Operand:
    """input @ other. A vector is a row on the left and a column on the right; batches broadcast."""
    _check_matmul(getattr(input, "shape", ()), getattr(other, "shape", ()))  # a number has none
    if other.ndim == 1 and input.ndim <= 2:  # one step to study, where the next case makes three
        return (Matvec() if input.ndim == 2 else Dot())(input, other)
    if other.ndim == 1:
        return unlinked(squeeze(matmul(input, unsqueeze(other, 1)), -1))
    if input.ndim == 1:
        return unlinked(squeeze(Matmul()(unsqueeze(input, 0), other), -2))
    if input.ndim > 2 and other.ndim == 2:  # one tall product is faster than a batch of short ones
        return Reshape((*input.shape[:-1], other.shape[1]))(Matmul()(flatten(input, 0, -2), other))
    return Matmul()(input, other)


def _check_matmul(left: tuple[int, ...], right: tuple[int, ...]) -> None:
    if not left or not right:
        problem = "both need at least one axis; multiply by a number with *"
    elif left[-1] != (inner := right[-2:][0]):
        problem = f"the inner sizes {left[-1]} and {inner} differ"
    elif any(a != b and 1 not in (a, b) for a, b in zip(left[-3::-1], right[-3::-1])):
        problem = f"the batch shapes {left[:-2]} and {right[:-2]} do not broadcast"
    else:
        return
    raise ShapeError(f"matmul: {left} @ {right}: {problem}")
