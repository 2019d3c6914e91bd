"""The two kernels that are written by hand: matrix products, and the check of indices."""

from .graph import Node, View
from .loops import Address, Argument, Kernel, Launch, split_range

SHARED_PRODUCT = 1 << 19  # threads share a product that has at least this many multiplications

# BLAS first copies its operands into a layout of its own. For a thin product, that takes as long as
# the arithmetic. Some BLAS kernels skip the copy for small matrices, so we cut it into such tiles.
# A product is (m, k) @ (k, n), and a tile is given as its (m, n, k).
THIN, TILE = 144, (48, 64, 256)
VERY_THIN, TILE_IF_TRANSPOSED = 32, (32, 32, 512)  # as for the gradient of a convolution's weight

# `gemm` is the matrix product of BLAS: c = a @ b, or c += a @ b. Each matrix is given by an array,
# the index of its first element, and the strides to the next row and to the next column.
_MATMUL = """\
    for batch in range(start, stop):
        a0 = batch // inner * a_outer + batch % inner * a_inner
        b0 = batch // inner * b_outer + batch % inner * b_inner
        c0 = batch // inner * c_outer + batch % inner * c_inner
        for j in range(0, n, tile_n):
            for i in range(0, m, tile_m):
                for l in range(0, k, tile_k):
                    gemm(minimum(m - i, tile_m), minimum(n - j, tile_n), minimum(k - l, tile_k),
                         where(l > 0, 1, add),
                         a, a0 + i * a_down + l * a_right, a_down, a_right,
                         b, b0 + l * b_down + j * b_right, b_down, b_right,
                         c, c0 + i * c_down + j * c_right, c_down, c_right)"""

_CHECK = """\
    for i in range(count):
        if not low <= ids[i] < high:
            return 1
        out[i] = ids[i] + high if ids[i] < 0 else ids[i]
    return 0"""


def _integers(*names: str) -> list[tuple[str, str]]:
    return [(name, "int64") for name in names]


def write_matmul(node: Node, threads: int, in_tiles: bool) -> Launch:
    """The threads share the batch. If it is too small, they share the rows or the columns."""
    assert node.target is not None
    a, b, c = *node.args, View(node, node.target.shape, node.target.strides)
    if c.strides[-1] != 1:  # BLAS writes rows, so we compute cᵀ = bᵀ aᵀ
        a, b, c = (x.permute((0, 1, 3, 2)) for x in (b, a, c))
    (outer, inner, m, n), k = c.shape, a.shape[-1]
    count = outer * inner  # the batch has two axes
    if c.size * k < SHARED_PRODUCT:
        threads = 1

    tile = m, n, k
    if in_tiles and b.strides[-1] == 1 and min(m, n, k) <= THIN:
        tile = TILE
    elif in_tiles and a.strides[-1] == 1 and min(m, n) <= VERY_THIN and k >= VERY_THIN:
        tile = TILE_IF_TRANSPOSED

    # Split the longer side of c, because each thread's BLAS copies the whole of the other operand.
    # Tiles are not copied. There the rows are better, if each thread gets 16 or more of them.
    prefers_rows = in_tiles and m >= 16 * threads and tile is not TILE_IF_TRANSPOSED
    if count >= threads:
        pieces = [(start, stop, a, b, c) for start, stop in split_range(count, threads)]
    elif m >= n or prefers_rows:
        parts = [slice(*ends) for ends in split_range(m, threads)]
        pieces = [(0, count, a.slice(2, rows), b, c.slice(2, rows)) for rows in parts]
    else:
        parts = [slice(*ends) for ends in split_range(n, threads, step=16)]
        pieces = [(0, count, a, b.slice(3, columns), c.slice(3, columns)) for columns in parts]

    parameters = _integers(
        "start", "stop", "inner", "m", "n", "k", "tile_m", "tile_n", "tile_k", "add"
    )
    for name in "abc":
        strides = _integers(*(f"{name}_{axis}" for axis in ("outer", "inner", "down", "right")))
        parameters += [(name, f"{node.dtype}[]"), *strides]
    launch = Launch(Kernel(tuple(parameters), _MATMUL), [], [node], c.size * k // 2)
    for start, stop, *matrices in pieces:
        add = int(node.base is not None)
        arguments: list[Argument] = [start, stop, inner, *matrices[2].shape[2:], k, *tile, add]
        for part, whole in zip(matrices, (a, b, c)):
            arguments += [Address(part.node, part.offset), *whole.strides]
        launch.parts.append(arguments)
    return launch


def write_check(node: Node) -> Launch:
    """The kernel of a CHECK. It returns 1 for a bad index, and that stops the program."""
    parameters = *_integers("count", "low", "high"), ("ids", "int64[]"), ("out", "int64[]")
    ids = Address(node.args[0].node, node.args[0].offset)
    return Launch(
        Kernel(parameters, _CHECK), [[node.size, *node.bounds, ids, Address(node)]], [node]
    )
