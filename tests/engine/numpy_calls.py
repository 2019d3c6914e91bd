"""Calls of NumPy's functions, as the text of their arguments.

x is (2, 3, 4), m is x[0] and v is m[0]. s is (2, 3, 3) and positive definite, but not symmetric.
ids are four positions that depend on v's values.
"""

import numpy as np
from scipy import special

from tinygrad_edu.engine.registry import UFUNCS
from tinygrad_edu.numpy_api.elementwise import SPECIAL

REDUCE = ["x", "x, 1", "x, axis=-1, keepdims=True", "x, keepdims=True", "x[0, 0, 0]"]
REDUCE_MANY = [*REDUCE, "x, (0, 2)", "x, ()"]
# For each function, arguments to call it with. x is (2, 3, 4), m is x[0] and v is m[0].
CALLS = {
    **dict.fromkeys([np.sum, np.mean, np.prod, np.max, np.amax, np.min, np.amin], REDUCE_MANY),
    **dict.fromkeys([np.argmax, np.argmin], REDUCE),
    **dict.fromkeys([np.any, np.all], ["x", "x > 1, 1", "x > 1, (0, 2), keepdims=True"]),
    **dict.fromkeys([np.var, np.std], [*REDUCE_MANY, "x, 1, ddof=1"]),
    **dict.fromkeys([np.tril, np.triu], ["m", "x, 1", "m, k=-1"]),
    **dict.fromkeys([np.zeros_like, np.ones_like, np.empty_like], ["x", "x, dtype=int"]),
    np.full_like: ["x, 2.5", "x, 2.5, int"],
    np.linalg.norm: ["x", "v, 1", "v, np.inf", "m, 'fro'", "x, 3, 1, True", "x, axis=(0, 2)"],
    np.cumsum: ["x", "x, 1", "x, axis=-1", "v[0]"],
    np.trace: ["m", "x, 1"],
    np.dot: ["v, v", "m, v", "v, m.T", "x, m.T", "m.T, x", "2, x", "v[0], v", "[1, 2, 3], m"],
    np.outer: ["v, m", "v, [1, 2]"],
    np.einsum: ["'ijk,jk->ki', x, m", "'...k,k', x, v", "'ii', m[:, :3]", "'i,i', v, np.ones(4)"],
    np.where: ["x > 1, x, v", "x > 1, 0, x", "[1, 0, 0, 2], m, -1.0", "v, v, 0"],
    np.clip: ["x, 0.8, 1.2", "x, None, 1", "x, v + 0.001, 1.4", "np.ones(4), v, None"],
    np.round: ["x", "x, 1", "x * 100, -1", "(x > 1) * 15, -1"],
    np.diag: ["v", "v, -1", "m", "m, k=1"],
    np.copy: ["x"],
    np.astype: ["x, np.float64", "x, int"],
    np.reshape: ["x, (4, -1)", "x.T, -1"],
    np.ravel: ["x.T", "v[0]"],
    np.squeeze: ["x[:1, :1]", "x[:1, :1], 1"],
    np.expand_dims: ["x, -1", "x, (0, 2)"],
    np.transpose: ["x", "x, (1, -1, 0)"],
    np.swapaxes: ["x, 0, -1"],
    np.moveaxis: ["x, 0, -1", "x, [0, 1], [2, 0]"],
    np.broadcast_to: ["v, (2, 4)", "v[0], 3"],
    np.flip: ["x", "x, 1", "x, (0, -1)", "x, ()"],
    np.concatenate: ["[x, x]", "(m, np.ones((3, 1))), -1", "[x, v], None", "[v, [1]]", "x"],
    np.stack: ["[m, x[1]]", "[v, np.ones(4)], axis=-1"],
    np.split: ["x, 2", "x, [1, 3, 9], -1", "v, [3, 1]"],
    np.take: ["x, [5, 5, 0]", "x, [[2], [0]], axis=1", "v, 1", "v, [9], mode='wrap'"],
    np.take_along_axis: ["x, np.argsort(x), -1", "m, indices=(m > 1) * 1, axis=0"],
    np.repeat: ["x, 2", "x, [2, 0, 1], axis=1"],
    np.tile: ["v, 2", "m, (2, 1, 2)"],
    np.roll: ["x, 1", "x, (1, -1), (1, 2)"],
    np.convolve: [
        "v, m[1, :3]", "v[:2], m[1], 'same'", "m.ravel(), v, 'same'", "m.ravel(), v, 'valid'",
        "v[:3], m.ravel(), mode='valid'", "v, m[1], 'valid'", "v, [1, 2]", "v[0], v",
    ],
    np.interp: [
        "x, [0.5, 1, 1.3], v[:3]", "m, np.sort(v), x[1, 0], -1, v[0]", "v[0], [0, 2], [1, 5]",
        "[0.7, 1], np.sort(v), m[1]", "v, [1], m[1, :1], right=3",
    ],
    np.diagonal: ["m", "x, 1, axis1=1, axis2=2"],
}  # fmt: skip
BITWISE = np.bitwise_and, np.bitwise_or, np.bitwise_xor, np.invert
for ufunc in [*UFUNCS, *(getattr(special, name) for name in SPECIAL)]:
    if ufunc in BITWISE:
        CALLS[ufunc] = [", ".join(["x > 1", "v < 1"][: ufunc.nin])]
    elif ufunc in (np.arcsin, np.arccos, np.arctanh):
        CALLS[ufunc] = ["x - 1", "v[0] - 1"]
    elif ufunc is np.arccosh:
        CALLS[ufunc] = ["x + 1"]
    elif ufunc is special.logit:
        CALLS[ufunc] = ["x / 2"]
    elif ufunc is np.matmul:
        CALLS[ufunc] = ["x, m.T", "np.ones(3), x"]
    else:
        CALLS[ufunc] = ["x", "v[0]"] if ufunc.nin == 1 else ["x, v", "1.1, m", "v[0], np.ones(2)"]

MORE = {
    np.sum: ["x, 0, np.float64", "x, where=x > 1", "x, 1, initial=2", "x > 1, out=None"],
    np.min: ["x, np.int64(1)"],
    np.prod: ["x, 1, where=v > 1, initial=2", "ids, dtype=float"],
    np.max: ["x, 1, where=x < 1, initial=0.5", "x[:0], 0, initial=1"],
    np.mean: ["x, 0, np.float64", "x, 2, where=[True, False, True, True]", "ids"],
    np.var: ["x, where=x > 1, ddof=1", "ids"],
    np.std: ["x, 2, where=[True, False, True, True]"],
    np.ptp: REDUCE,
    np.average: ["x", "x, 2, v", "m, weights=m * m", "[1, 2, 3, 4], weights=v, keepdims=True"],
    np.median: [*REDUCE, "ids"],
    np.cumsum: ["ids, dtype=float"],
    np.cumprod: ["m", "x, 1"],
    np.diff: ["x", "x, 2, 1", "x, 0", "v, 5", "m, prepend=0, append=m[:, :2]", "v > 1"],
    np.gradient: [
        "x", "v[:2]", "ids", "m, 0.5, v[0]", "x, 2.0, axis=(0, -1)", "m, axis=0, edge_order=2",
        "v, [0, 1, 1.5, 4]",
    ],
    np.select: ["[x > 1.2, x > 0.8], [x, v]", "[v > 1], [2], default=v"],
    np.around: ["x, 1"],
    np.fix: ["x * 3 - 3"],
    np.sinc: ["x", "(x - 1) / 4", "x * 0", "ids"],
    np.nan_to_num: ["x", "x + [0, np.inf, np.nan, -np.inf], nan=1, posinf=2, neginf=3"],
    **dict.fromkeys([np.real, np.imag, np.real_if_close], ["x", "ids"]),
    np.angle: ["x - 1", "x - 1, deg=True"],
    **dict.fromkeys([np.fmax, np.fmin], ["x, [1, np.nan, 1, 1]", "np.nan, v"]),
    **dict.fromkeys([special.gamma, special.gammaln, special.psi], ["x - 3", "x * 9", "ids + 1"]),
    **dict.fromkeys([special.xlogy, special.xlog1py], ["0, v * 0 - 1", "ids, v", "v * 0, v"]),
    special.betaln: ["ids + 1, 2"],
    np.copy: ["x, 'F'", "x.T, order='C'"],
    np.astype: ["x, x.dtype, copy=False"],
    np.trace: ["x, -1, 2, 1"],
    np.vdot: ["m, x[1]"],
    np.inner: ["v, v", "x, m", "2, m"],
    np.tensordot: ["x, m", "m, m.T, 1", "v, m, 0", "2, v, 0", "x, x, ([2, 0], [-1, 0])"],
    np.einsum: ["m, [0, 27], v, [27]", "x, [..., 1], m, [0, 1], [0, ...]", "',i', 2.0, v"],
    np.kron: ["m, m.T", "v, x", "2, v", "np.eye(2), v"],
    np.cross: ["m.T, v[:3]", "x, m, 1, 0, 0", "m, [1, 2, 3], axis=0"],
    **dict.fromkeys([np.add.outer, np.subtract.outer, np.multiply.outer], ["v, m", "[1, 2], v"]),
    np.linalg.solve: ["s, m", "s[0], x", "s, v[:3]", "s[0], [1, 2, 3]", "np.eye(3), m"],
    **dict.fromkeys([np.linalg.inv, np.linalg.det, np.linalg.slogdet], ["s", "-s[0]"]),
    np.linalg.pinv: [
        "x", "m.T", "x, 0.3", "x, [0.3, 0]", "s, hermitian=True", "m[:, :1] * v, rtol=1e-5",
        "np.diag(ids + 1)",
    ],
    np.linalg.cholesky: ["s", "s[0], upper=True"],
    **dict.fromkeys([np.linalg.eigh, np.linalg.eigvalsh], ["s", "s[0], 'U'"]),
    np.linalg.svd: ["x", "m.T", "s", "x[..., :1], False", "x[:, :2], compute_uv=False"],
    np.linalg.svdvals: ["x"],
    np.linalg.qr: ["x", "m.T", "m.T, 'complete'", "s, 'r'"],
    np.linalg.matrix_power: [f"s, {n}" for n in (0, 1, 2, 5, -3)],
    np.linalg.norm: [
        *(f"m, {order}" for order in (1, -1, 2, -2, "np.inf", "-np.inf", "'nuc'")),
        "x, 1, (2, 0), True", "x, 'nuc', (0, 1)",
    ],
    np.linalg.vector_norm: ["x", "x, axis=(0, 1), ord=1, keepdims=True"],
    np.linalg.matrix_norm: ["x", "x, ord=2, keepdims=True"],
    np.reshape: ["x, (4, -1), order='F'", "x, np.array([6, 4])", "v[:1], ()"],
    np.ravel: ["x", "x, 'F'", "x.T, 'F'"],
    **dict.fromkeys([np.atleast_1d, np.atleast_2d, np.atleast_3d], ["v[0]", "v", "m, x"]),
    np.rollaxis: ["x, 2", "x, 0, -1"],
    np.broadcast_arrays: ["x, v"],
    **dict.fromkeys([np.flipud, np.fliplr, np.matrix_transpose], ["x"]),
    np.rot90: ["m", "x, 2", "x, -1, (2, 0)", "m, 4"],
    np.concatenate: ["[v, ids], dtype=float"],
    np.stack: ["[v[0], 1.0]"],
    np.append: ["m, 1.0", "[1, 2], v", "m, x[1], 1"],
    **dict.fromkeys(
        [np.vstack, np.hstack, np.dstack, np.column_stack],
        ["[v, np.ones(4)]", "(m, x[1])", "[v[0], 2]", "x"],
    ),
    np.array_split: ["v, 3", "x, [1], axis=1"],
    **dict.fromkeys([np.vsplit, np.hsplit, np.dsplit], ["x, [1]", "x[:, :2], 2"]),
    np.take: ["v, ids", "x, ids - 2, -1, mode='clip'", "m, ids[0], 1", "v, []"],
    np.take_along_axis: ["v, ids, 0", "np.arange(4.0), ids, None", "m, ids[None], 1"],
    np.choose: ["ids, [v, 1.0, m, 2 * v]", "[0, 1, 1, 0], x[:, 0]"],
    np.compress: ["[True, False, True], x, 1"],
    np.delete: ["x, [0, 2], 1", "m, 3"],
    np.pad: [
        "m, 1", "m, ((1, 2), (0, 1)), constant_values=((1, 2), (3, 4))", "v, (0, 2), 'edge'",
        "x, 1, 'constant', constant_values=v[0]", "m, 5, mode='reflect'", "m, 2, 'wrap'",
    ],
    np.tril: ["v"],
    np.sort: ["x", "x, 0", "m, None", "v, kind='stable'"],
    np.partition: ["x, 1", "x, [3, 11], None"],
    np.linspace: ["v[0], 2", "0, v, 3, axis=1", "v[0], v[1], 4, False, True", "v, m, 1", "v, 1, 0"],
    np.meshgrid: ["v, m[:, 0]", "v, v[:2], indexing='ij', sparse=True"],
}  # fmt: skip
for function, calls in MORE.items():
    CALLS[function] = CALLS.get(function, []) + calls

# Those whose answers are no tensors, unless vmap or its like is there.
QUESTIONS = {
    **dict.fromkeys([np.isclose, np.allclose], ["x, v", "v, 1, atol=0.3"]),
    np.array_equal: ["v, v", "v, m", "v, x[1, 0]", "v * np.nan, v * np.nan, equal_nan=True"],
    np.array_equiv: ["v, v[None]", "v, m"],
    **dict.fromkeys([np.isposinf, np.isneginf, np.isreal, np.iscomplex], ["(v - 1) * np.inf"]),
    np.argsort: ["x", "x, 0", "m, None", "x > 1, stable=True"],
    np.argpartition: ["x, 1", "m, 4, None"],
    np.searchsorted: [
        "np.sort(v), m", "[0.5, 1], v", "np.sort(v), v, 'right'", "v, 1.0, sorter=np.argsort(v)",
        "[1, np.nan], v * [1, 1, np.nan, 1]", "[1, np.nan], v * [1, 1, np.nan, 1], 'right'",
    ],
    np.count_nonzero: ["x > 1", "x > 1, 1, keepdims=True"],
}  # fmt: skip


def results(function, arguments, x):
    """What the call gives, always as a list."""
    s = x[..., :3] / 4 + np.diag([2, 4, 6]).astype(x.dtype)
    names = {"np": np, "f": function, "x": x, "m": x[0], "v": x[0, 0], "s": s}
    names["ids"] = np.sum(x[0, 0][:, None] > x[0, 0], -1)
    result = eval(f"f({arguments})", names)
    return list(result) if isinstance(result, list | tuple) else [result]
