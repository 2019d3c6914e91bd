"""Matrix products, diagonals, and general tensor products such as `einsum`."""

import math
import re
from collections import Counter
from collections.abc import Sequence
from typing import Any

import numpy as np

from .. import core
from ..core import Gradient
from ..engine.arguments import axis, listed_axes
from ..engine.arrays import Array
from ..engine.copies import not_a_view, view_of
from ..engine.errors import ShapeError
from ..engine.families import Flags, Matrix, product_rule
from ..engine.indexing import index, scattered
from ..engine.op import Op, Operand
from ..engine.registry import public
from ..engine.tensor import Tensor
from ..engine.traits import IndexedGrad
from . import reductions
from .arithmetic import Mul
from .reductions import sum
from .shape import (
    Reshape,
    cat,
    expand,
    flatten,
    movedim,
    permute,
    reshape,
    squeeze,
    stack,
    unsqueeze,
)
from .slicing import unbind

# The operator @


class Matmul(core.Matmul, Matrix):
    symbol, passes_infinities, linear_in = "{} @ {}", False, (0, 1)

    def batch(self, size: int, batched: Flags, *inputs: Operand) -> Operand:
        a, b = inputs
        if b.ndim == 2 and not batched[1]:
            return matmul(a, b)  # the whole batch is multiplied as one tall matrix
        if a.ndim == 2 and not batched[0] and b.ndim == 3 and b.shape[2] == 1:
            return matmul(b[..., 0], a.T)[..., None]
        if a.shape[-1] == 1:  # NumPy does not give outer products to BLAS
            if a.shape[-2] * b.shape[-1] < 1024:
                return Mul().batch(size, batched, a, b)
            # A column of zeros times a row of zeros adds nothing, and makes NumPy use BLAS.
            a = cat([a, np.zeros(a.shape, a.dtype)], -1)
            b = cat([b, np.zeros(b.shape, b.dtype)], -2)
        return super().batch(size, batched, a, b)


class Matvec(Op):
    """y = A x, so A's gradient is the outer product grad xᵀ, and x's is Aᵀ grad."""

    promotes, symbol, passes_infinities = "all", "{} @ {}", False
    linear_in, tangent = (0, 1), product_rule

    def forward(self, a: Array, x: Array) -> Array:
        return a @ x

    def backward(self, grad: Array, out: Array, a: Array, x: Array) -> Sequence[Gradient]:
        return lambda: grad[:, None] * x, lambda: a.T @ grad

    def batch(self, size: int, batched: Flags, a: Operand, x: Operand) -> Operand:
        return matmul(a, x[..., None])[..., 0] if batched[0] else matmul(x, a.T)


class Dot(Op):
    """z = Σ xᵢ yᵢ, so dz/dx = y and dz/dy = x."""

    promotes, symbol, passes_infinities = "all", "{} @ {}", False
    linear_in, tangent = (0, 1), product_rule

    def forward(self, x: Array, y: Array) -> Array:
        return x @ y

    def backward(self, grad: Array, out: Array, x: Array, y: Array) -> Sequence[Gradient]:
        return lambda: grad * y, lambda: grad * x

    def batch(self, size: int, batched: Flags, x: Operand, y: Operand) -> Operand:
        if all(batched):
            return matmul(x[:, None], y[..., None])[:, 0, 0]
        return matmul(x, y) if batched[0] else matmul(y, x)


@public(operator="matmul", numpy=np.matmul)
def matmul(input: Tensor | Array, other: Tensor | Array) -> Tensor:
    """input @ other. Leading axes are a batch, and they broadcast.

    A vector counts as a row on the left, and as a column on the right.
    """
    _check_matmul(getattr(input, "shape", ()), getattr(other, "shape", ()))  # a number has none
    if other.ndim == 1 and input.ndim <= 2:  # this records one op, and the next case records three
        return (Matvec() if input.ndim == 2 else Dot())(input, other)
    if other.ndim == 1:
        return not_a_view(squeeze(matmul(input, unsqueeze(other, 1)), -1))
    if input.ndim == 1:
        return not_a_view(squeeze(Matmul()(unsqueeze(input, 0), other), -2))
    if input.ndim > 2 and other.ndim == 2:  # one tall product is faster than a batch of short ones
        return Reshape((*input.shape[:-1], other.shape[1]))(Matmul()(flatten(input, 0, -2), other))
    if input.ndim > 2 and input.shape[-1] == 1:  # outer products have nothing to add up
        return Mul()(input, other)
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


# Products with a fixed number of axes


def _expect(name: str, ndims: tuple[int, ...], *operands: Operand) -> None:
    if tuple(x.ndim for x in operands) != ndims:
        shapes = " and ".join(str(x.shape) for x in operands)
        raise ShapeError(f"{name}: expected {' and '.join(map(str, ndims))} axes, but got {shapes}")


@public()
def dot(input: Tensor | Array, tensor: Tensor | Array) -> Tensor:
    """The inner product of two vectors."""
    _expect("dot", (1, 1), input, tensor)
    return matmul(input, tensor)


@public()
def outer(input: Tensor | Array, vec2: Tensor | Array) -> Tensor:
    """The matrix of all products of two vectors' elements."""
    _expect("outer", (1, 1), input, vec2)
    return input[:, None] * vec2


@public()
def mv(input: Tensor, vec: Tensor | Array) -> Tensor:
    """A matrix times a vector."""
    _expect("mv", (2, 1), input, vec)
    return matmul(input, vec)


@public()
def mm(input: Tensor, mat2: Tensor | Array) -> Tensor:
    """A matrix times a matrix."""
    _expect("mm", (2, 2), input, mat2)
    return matmul(input, mat2)


@public()
def bmm(input: Tensor, mat2: Tensor | Array) -> Tensor:
    """(batch, n, k) @ (batch, k, m). Unlike `matmul`, it does not broadcast."""
    _expect("bmm", (3, 3), input, mat2)
    if len(input) != len(mat2):
        raise ShapeError(f"bmm: the batch sizes of {input.shape} and {mat2.shape} differ")
    return matmul(input, mat2)


# Diagonals


@public()
def diagonal(input: Tensor, offset: int = 0, dim1: int = 0, dim2: int = 1) -> Tensor:
    """The diagonal of two axes, which becomes the last axis."""
    dim1, dim2 = axis(dim1, input.ndim), axis(dim2, input.ndim)
    if dim1 == dim2:
        raise ShapeError(f"diagonal: dim1 and dim2 are both axis {dim1} of {input.shape}")
    rows, columns = input.shape[dim1] + min(offset, 0), input.shape[dim2] - max(offset, 0)
    steps = np.arange(min(rows, columns))
    key = ..., steps - min(offset, 0), steps + max(offset, 0)
    return view_of(input, lambda x: index(movedim(x, (dim1, dim2), (-2, -1)), key))


_diagonal = diagonal  # in `diag`, an argument hides the function's name


@public()
def diag(input: Tensor, diagonal: int = 0) -> Tensor:
    """A copy of a matrix's diagonal, or the matrix that has a given vector as its diagonal."""
    if input.ndim not in (1, 2):
        raise ShapeError(f"diag: expected a vector or a matrix, but got shape {input.shape}")
    if input.ndim == 2:
        return not_a_view(_diagonal(input, diagonal))
    return diag_embed(input, diagonal)


@public()
def trace(input: Tensor) -> Tensor:
    """The sum of a matrix's diagonal."""
    _expect("trace", (2,), input)
    return sum(diag(input))


# General tensor products. They are composed from the ops above, so they need no `backward`.


Labels = list[str]


@public(method=False)
def einsum(equation: str, *operands: Any) -> Tensor:
    """Multiply, and sum over the labels that the result lacks: "bij,bjk->bik" is a batched @."""
    if len(operands) == 1 and isinstance(operands[0], list | tuple):
        operands = tuple(operands[0])
    terms, result = _parse(equation, [operand.shape for operand in operands])
    x, labels = _diagonals(operands[0], terms[0])
    for i in range(1, len(operands)):
        needed = set(result).union(*terms[i + 1 :])
        x, labels = _contract(x, labels, *_diagonals(operands[i], terms[i]), needed)
    x, labels = _sum_all_but(set(result), x, labels)
    return permute(x, [labels.index(label) for label in result])


def _parse(equation: str, shapes: list[tuple[int, ...]]) -> tuple[list[Labels], Labels]:
    """A label for each axis of each operand and of the result. Axes in "..." get numbers."""

    def refuse(problem: str) -> ShapeError:
        return ShapeError(f"einsum: {equation!r} on shapes {shapes}: {problem}")

    def labels_of(term: str, hidden: int) -> Labels:
        if not re.fullmatch(r"[a-zA-Z]*(\.\.\.)?[a-zA-Z]*", term):
            raise refuse(f"{term!r} may hold only letters and one '...'")
        before, dots, after = term.partition("...")
        return [*before, *(str(n) for n in range(hidden if dots else 0, 0, -1)), *after]

    left, arrow, right = equation.replace(" ", "").partition("->")
    written = left.split(",")
    if len(written) != len(shapes):
        raise refuse(f"it names {len(written)} operands")
    hidden = [len(shape) - len(term.replace("...", "")) for term, shape in zip(written, shapes)]
    terms = [labels_of(term, count) for term, count in zip(written, hidden)]
    sizes: dict[str, int] = {}
    for term, shape in zip(terms, shapes):
        if len(term) != len(shape):
            raise refuse(f"{len(term)} labels for the {len(shape)} axes of {shape}")
        for label, size in zip(term, shape):
            if size != shape[term.index(label)] or (
                size != 1 and sizes.setdefault(label, size) != size
            ):
                raise refuse(f"the sizes of {label if label.isalpha() else '...'!r} differ")
    if not arrow:  # the result has the letters that appear once, in alphabetical order
        once = (c for c, count in Counter(left).items() if count == 1 and c.isalpha())
        right = "..." + "".join(sorted(once))
    result = labels_of(right, max(hidden))
    if len(set(result)) < len(result) or not set(result) <= set().union(*terms):
        raise refuse("each label of the result must come once, and from an operand")
    return terms, result


def _diagonals(x: Operand, labels: Labels) -> tuple[Operand, Labels]:
    """Where a label repeats, as in "ii", keep the elements whose indices agree."""
    sizes = dict(zip(labels, x.shape))
    if len(sizes) == len(labels):
        return x, labels
    grid = dict(zip(sizes, np.indices(list(sizes.values()), sparse=True)))
    return index(x, tuple(grid[label] for label in labels)), list(sizes)


def _sum_all_but(needed: set[str], x: Operand, labels: Labels) -> tuple[Operand, Labels]:
    dims = [dim for dim, label in enumerate(labels) if label not in needed]
    return reductions.sum(x, dims) if dims else x, [label for label in labels if label in needed]


def _contract(
    x: Operand, x_labels: Labels, y: Operand, y_labels: Labels, needed: set[str]
) -> tuple[Operand, Labels]:
    """Multiply two operands as (batch, rows, inner) @ (batch, inner, columns)."""
    x, x_labels = _sum_all_but(needed | set(y_labels), x, x_labels)
    y, y_labels = _sum_all_but(needed | set(x_labels), y, y_labels)
    batch = [label for label in x_labels if label in y_labels and label in needed]
    inner = [label for label in x_labels if label not in needed]
    rows = [label for label in x_labels if label not in y_labels]
    columns = [label for label in y_labels if label not in x_labels]
    sizes = dict(zip(x_labels, x.shape))
    sizes |= {label: n for label, n in zip(y_labels, y.shape) if sizes.get(label, 1) == 1}

    def grouped(z: Operand, labels: Labels, *groups: Labels) -> Operand:
        z = expand(z, [sizes[label] for label in labels])
        z = permute(z, [labels.index(label) for group in groups for label in group])
        return reshape(z, [math.prod(sizes[label] for label in group) for group in groups])

    left = grouped(x, x_labels, batch, rows, inner)
    multiply = Matmul() if left.shape[-1] != 1 else Mul()  # an outer product adds nothing up
    product = multiply(left, grouped(y, y_labels, batch, inner, columns))
    labels = batch + rows + columns
    return reshape(product, [sizes[label] for label in labels]), labels


@public(method=False)
def tensordot(a: Tensor, b: Tensor | Array, dims: Any = 2) -> Tensor:
    """Multiply, and sum over a's last `dims` axes and b's first, or over two lists of axes."""
    if isinstance(dims, list | tuple) or np.ndim(dims):
        pair = [np.ravel(side).tolist() for side in dims]
    else:
        pair = [list(range(-int(dims), 0)), list(range(int(dims)))]
    left, right = (listed_axes(side, x.ndim) for side, x in zip(pair, (a, b), strict=True))
    if [a.shape[dim] for dim in left] != [b.shape[dim] for dim in right]:
        raise ShapeError(f"tensordot: the axes {left} of {a.shape} and {right} of {b.shape} differ")
    a_labels = [f"a{dim}" for dim in range(a.ndim)]
    shared = {theirs: a_labels[ours] for ours, theirs in zip(left, right)}
    b_labels = [shared.get(dim, f"b{dim}") for dim in range(b.ndim)]
    return not_a_view(_contract(a, a_labels, b, b_labels, set(a_labels) ^ set(b_labels))[0])


@public()
def kron(input: Tensor, other: Tensor | Array) -> Tensor:
    """The Kronecker product: each element x of `input` is replaced by the block x · other."""
    ndim = max(input.ndim, other.ndim)
    outer, inner = ((1,) * (ndim - x.ndim) + tuple(x.shape) for x in (input, other))
    blocks = reshape(input, [n for size in outer for n in (size, 1)])
    blocks = blocks * reshape(other, [n for size in inner for n in (1, size)])
    return not_a_view(reshape(blocks, [m * n for m, n in zip(outer, inner)]))


@public()
def cross(input: Tensor, other: Tensor | Array, dim: int | None = None) -> Tensor:
    """The cross product of the vectors along `dim`. By default that is the first axis of size 3."""
    if dim is None:
        dim = input.shape.index(3) if 3 in input.shape else -1
    shape = np.broadcast_shapes(input.shape, other.shape)
    dim = axis(dim, len(shape))
    if any(x.shape[::-1][len(shape) - dim - 1 :][:1] != (3,) for x in (input, other)):
        raise ShapeError(
            f"cross: expected size 3 along dim {dim}, but got {input.shape} and {other.shape}"
        )
    (a, b, c), (x, y, z) = (unbind(expand(v, shape), dim) for v in (input, other))
    return stack([b * z - c * y, c * x - a * z, a * y - b * x], dim)


@public()
def diag_embed(input: Tensor, offset: int = 0, dim1: int = -2, dim2: int = -1) -> Tensor:
    """Matrices with the last axis of `input` as their diagonal. `diagonal` undoes this."""
    dim1, dim2 = axis(dim1, input.ndim + 1), axis(dim2, input.ndim + 1)
    if dim1 == dim2:
        raise ShapeError(
            f"diag_embed: expected a vector or a batch of them, and two different dims, but got "
            f"shape {input.shape} and axis {dim1} twice"
        )
    *batch, length = input.shape
    steps, side = np.arange(length), length + abs(offset)
    key = ..., steps - min(offset, 0), steps + max(offset, 0)
    matrices = scattered((*batch, side, side), [IndexedGrad(key, input)])
    return not_a_view(movedim(matrices, (-2, -1), (dim1, dim2)))
