"""`einsum` and its kin need no rule: they are diagonals, sums, permutations and matrix products."""

import math
import re
from collections import Counter
from typing import Any

import numpy as np

from . import reductions
from .axes import listed_axes
from .copies import unlinked
from .errors import ShapeError
from .indexing import index
from .linalg import Matmul
from .op import Operand
from .registry import public
from .shape import expand, permute, reshape

Labels = list[str]


@public(method=False)
def einsum(equation: str, *operands: Operand) -> Operand:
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
    """A label for each axis of each operand and of the result. Those under "..." get numbers."""

    def refuse(problem: str) -> ShapeError:
        return ShapeError(f"einsum: {equation!r} on shapes {shapes}: {problem}")

    def spell_out(term: str, hidden: int) -> Labels:
        if not re.fullmatch(r"[a-zA-Z]*(\.\.\.)?[a-zA-Z]*", term):
            raise refuse(f"{term!r} may hold only letters and one '...'")
        before, dots, after = term.partition("...")
        return [*before, *(str(n) for n in range(hidden if dots else 0, 0, -1)), *after]

    left, arrow, right = equation.replace(" ", "").partition("->")
    written = left.split(",")
    if len(written) != len(shapes):
        raise refuse(f"it names {len(written)} operands")
    hidden = [len(shape) - len(term.replace("...", "")) for term, shape in zip(written, shapes)]
    terms = [spell_out(term, count) for term, count in zip(written, hidden)]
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
    result = spell_out(right, max(hidden))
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
    product = Matmul()(left, grouped(y, y_labels, batch, inner, columns))
    labels = batch + rows + columns
    return reshape(product, [sizes[label] for label in labels]), labels


@public(method=False)
def tensordot(a: Operand, b: Operand, dims: Any = 2) -> Operand:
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
    return unlinked(_contract(a, a_labels, b, b_labels, set(a_labels) ^ set(b_labels))[0])


@public()
def kron(input: Operand, other: Operand) -> Operand:
    """The Kronecker product: a block for each element of `input`, which is it times `other`."""
    ndim = max(input.ndim, other.ndim)
    outer, inner = ((1,) * (ndim - x.ndim) + tuple(x.shape) for x in (input, other))
    blocks = reshape(input, [n for size in outer for n in (size, 1)])
    blocks = blocks * reshape(other, [n for size in inner for n in (1, size)])
    return unlinked(reshape(blocks, [m * n for m, n in zip(outer, inner)]))
