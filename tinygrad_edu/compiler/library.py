"""The two kernels that are written by hand: matrix products, and the check of indices."""

from .graph import Node, View
from .loops import Address, Argument, Kernel, Launch, shares

SHARED_PRODUCT = 1 << 19  # the multiplications from which threads share a product

# `gemm` is the matrix product of BLAS: c = a @ b, or c += a @ b. Each matrix is given by an array,
# the index of its first element, and the strides to the next row and to the next column.
_MATMUL = """\
    for batch in range(start, stop):
        i, j = batch // inner, batch % inner
        gemm(m, n, k, add,
             a, i * a_outer + j * a_inner, a_down, a_right,
             b, i * b_outer + j * b_inner, b_down, b_right,
             c, i * c_outer + j * c_inner, c_down, c_right)"""

_CHECK = """\
    for i in range(count):
        if not low <= ids[i] < high:
            return 1
        out[i] = ids[i] + high if ids[i] < 0 else ids[i]
    return 0"""


def _integers(*names: str) -> list[tuple[str, str]]:
    return [(name, "int64") for name in names]


def write_matmul(node: Node, threads: int) -> Launch:
    """The threads share the batch. If there is none, they share the rows or the columns."""
    assert node.target is not None
    a, b, c = *node.args, View(node, node.target.shape, node.target.strides)
    if c.strides[-1] != 1:  # BLAS writes rows, so we compute cᵀ = bᵀ aᵀ
        a, b, c = (x.permute((0, 1, 3, 2)) for x in (b, a, c))
    (outer, inner, m, n), k = c.shape, a.shape[-1]
    count = outer * inner
    if c.size * k < SHARED_PRODUCT:
        threads = 1

    pieces = [(0, count, a, b, c)]
    if count >= threads:
        pieces = [(start, stop, a, b, c) for start, stop in shares(count, threads)]
    elif m >= 32 * threads and (2 * m >= n or m >= 256):
        parts = [slice(*ends) for ends in shares(m, threads)]
        pieces = [(0, count, a.slice(2, rows), b, c.slice(2, rows)) for rows in parts]
    else:
        parts = [slice(*ends) for ends in shares(n, threads, step=16)]
        pieces = [(0, count, a, b.slice(3, columns), c.slice(3, columns)) for columns in parts]

    parameters = _integers("start", "stop", "inner", "m", "n", "k", "add")
    for name in "abc":
        strides = _integers(*(f"{name}_{axis}" for axis in ("outer", "inner", "down", "right")))
        parameters += [(name, f"{node.dtype}[]"), *strides]
    launch = Launch(Kernel(tuple(parameters), _MATMUL), [], [node], c.size * k // 2)
    for start, stop, *matrices in pieces:
        add = int(node.base is not None)
        arguments: list[Argument] = [start, stop, inner, *matrices[2].shape[2:], k, add]
        for part, whole in zip(matrices, (a, b, c)):
            arguments += [Address(part.node, part.offset), *whole.strides]
        launch.parts.append(arguments)
    return launch


def write_check(node: Node) -> Launch:
    """A kernel that returns 1 stops the program."""
    parameters = *_integers("count", "low", "high"), ("ids", "int64[]"), ("out", "int64[]")
    ids = Address(node.args[0].node, node.args[0].offset)
    return Launch(
        Kernel(parameters, _CHECK), [[node.size, *node.bounds, ids, Address(node)]], [node]
    )
