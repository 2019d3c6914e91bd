"""Functions that must compile completely, with their arguments."""

import numpy as np

import tinygrad_edu as tg
from tinygrad_edu.nn import functional as F

from .helpers import floats

X, Y, IDS = floats(3, 4, 5), floats(3, 4, 5, seed=2), np.array([[2, 0], [-1, 2]])
TIES = np.array([[1, 1, 0], [np.nan, 2, 2], [-np.inf, -np.inf, -np.inf], [np.inf, 1, -0.0]], "f")


def fill(x):
    out = tg.zeros(4, 4, 5)
    for t in range(3):
        out[t + 1] = (out[t] * x[t] + 1).tanh()
    return out


def shift(x):
    y = x * 2
    y[1:] = y[:-1].clone()
    return y + x


def overwrite(x, ids):
    y = x.exp()
    before = y.sum(0)
    y = y.clone()
    y[ids] = x[:2, None] * 3
    return y * before


def lstm(x, w, u):
    h = c = tg.zeros(4, 2)
    states = []
    for x_t in x:
        i, f, g, o = (x_t @ w.T + h @ u.T).chunk(4, 1)
        c = f.sigmoid() * c + i.sigmoid() * g.tanh()
        h = o.sigmoid() * c.tanh()
        states.append(h)
    return tg.stack(states)


def attention(x, w):
    q, k, v = (part.reshape(3, 4, 2, 2).transpose(1, 2) for part in (x @ w).chunk(3, -1))
    return F.scaled_dot_product_attention(q, k, v, is_causal=True).transpose(1, 2).flatten(2)


def long_chain(x):
    for _ in range(40):
        x = (x * 0.9 + 0.1).tanh() * 1.1
    return x


CASES = {
    "broadcasting": (lambda x, y: (x * y[0, :, :1] - y[0, 0]).sigmoid() / 3, X, Y),
    "transposed": (lambda x, y: (x.mT * 2).exp() + y.mT.flip(0), X, Y),
    "powers": (lambda x: x**2 + x.abs() ** -1.5 + x**3 + 2**x + x.abs() ** 0.5, X),
    "masks": (lambda x, y: tg.where((x > y) & ~(x > 1), x, y).relu().clamp(max=0.5), X, Y),
    "casts": (lambda x: ((x * 3).int() * 100).to(tg.int8) * x.double(), X),
    "scalars": (lambda x, s: (x * s.exp()).sum() * s, X, floats()),
    "ties": (lambda x: x.amax(1) + x.amin(0)[:1], TIES[[0, 3]]),
    "nan": (lambda x: x.amax(1), TIES),
    "masked softmax": (lambda x: x.softmax(1) + x.logsumexp(1, True).exp(), TIES[[0, 2]]),
    "huge norm": (lambda x: F.layer_norm(x * 1e30, (5,)) + (x * 1e30).norm() / 1e30, X),
    "float64 norm": (lambda x: (x * 1e200).norm(dim=1) / 1e200, X.astype(float)),
    "slices": (lambda x: (x * 2)[1:, ::2, None, 1:4] + x.exp()[:2, :2, None, :3], X),
    "same row": (lambda x: (y := x.exp())[..., 1:] * y[..., :-1] + y[..., 2:3], X),
    "cat": (lambda x, y: tg.cat([x * 2, y, x[:, :1]], 1).tanh(), X, Y),
    "index": (lambda x, ids: x[ids] * x[:, ids, 1].sum() + x[ids, :, ids].mean(), X, IDS),
    "embedding": (lambda w, ids: F.embedding(ids.abs(), w), X[0], IDS),
    "gather": (lambda x, ids: x.gather(1, ids.abs()), X[0], IDS),
    "loss": (lambda x, ids: F.cross_entropy(x, ids, label_smoothing=0.1), X[0], np.arange(4)),
    "fill": (fill, X),
    "shift": (shift, X),
    "overwrite": (overwrite, X, IDS),
    "products": (lambda x, y: (x @ y.mT + x[0] @ y[1].T).mT @ x[..., ::2], X, Y),
    "vectors": (lambda x, v: (x @ v) * (v @ v) + (v @ x[0].T), X, floats(5)),
    "five axes": (lambda x, y: x[:, None, None] @ y.mT[None, :, None], X, Y),
    "einsum": (lambda x, y: tg.einsum("abc,dbc->dab", x, y), X.astype(float), Y.astype(float)),
    "lstm": (lstm, X, floats(8, 5), floats(8, 2)),
    "attention": (attention, X, floats(5, 12)),
    "gelu": (lambda x: F.gelu(x) + F.gelu(x, approximate="tanh"), X),
    "argmax": (lambda x: x.nan_to_num(0, 9, -9).sum(1) * (x.argmax(1) + 3 * x.argmin(1)), TIES),
    "max pool": (lambda x: F.max_pool2d(x[None].round(), 3, 2, 1), X),
    "average pool": (
        lambda x: F.avg_pool2d(x[:, None], 2, 1) + F.avg_pool2d(x[:, None], 4).sum(),
        X,
    ),
    "convolution": (lambda x, w: F.conv2d(x[None], w, None, (1, 2), 1), X, floats(2, 3, 3, 2)),
    "all pairs": (lambda x: ((x[:2, None] - x).square().sum(-1) + 1).rsqrt(), floats(16, 3)),
    "a long axis first": (lambda x: (x[:, None] - x[:2]).square().sum(-1), floats(17, 3)),
    "sum of a broadcast": (lambda x: x[:, :, :1].expand(-1, -1, 3).sum(0), X),
    "long chain": (long_chain, X[0, 0]),
}
for dims in (0,), (1,), (2,), (0, 1), (0, 2), (1, 2), (0, 1, 2):
    CASES[f"reduce {dims}"] = lambda x, d=dims: x.sum(d) * x.amax(d) + (x > 1).any(d), X
