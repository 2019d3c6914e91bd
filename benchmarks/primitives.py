"""Losses written from primitives. One source serves every library: `lib` is ours, torch or JAX's.

Each takes a list of weights and one input. `ROWS` gives their shapes.
"""

import math
from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from .workloads import floats

Shape = tuple[int, ...]


def chain(lib: Any, w: Any, x: Any) -> Any:
    for _ in range(250):
        x = lib.tanh(x * w[0] + w[1]) * 1.1
    return x.sum()


def _network(lib: Any, w: Any, x: Any) -> Any:
    return lib.tanh(lib.tanh(x @ w[0] + w[1]) @ w[2] + w[3]) @ w[4] + w[5]


def mlp(lib: Any, w: Any, x: Any) -> Any:
    return ((_network(lib, w, x) - x[:, :1]) ** 2).mean()


def rnn(lib: Any, w: Any, x: Any) -> Any:
    h = lib.tanh(x[0] @ w[0] + w[2])
    for t in range(1, len(x)):
        h = lib.tanh(x[t] @ w[0] + h @ w[1] + w[2])
    return (h * h).mean()


def physics(lib: Any, w: Any, x: Any) -> Any:
    """How far the network is from solving u″ + u = 0."""
    u = partial(_network, lib, w)
    return ((lib.derivative(lib.derivative(u))(x) + u(x)) ** 2).mean()


def lstm(lib: Any, w: Any, x: Any) -> Any:
    h = c = lib.tanh(x[0] @ w[0])
    for t in range(1, len(x)):
        i, f, g, o = (x[t] @ w[k] + h @ w[4 + k] + w[8 + k] for k in range(4))
        c = lib.sigmoid(f) * c + lib.sigmoid(i) * lib.tanh(g)
        h = lib.sigmoid(o) * lib.tanh(c)
    return (h * h).mean()


def ode(lib: Any, w: Any, y: Any, dt: float = 0.05) -> Any:
    """Twenty Runge–Kutta steps of a neural ODE."""

    def slope(y: Any) -> Any:
        return lib.tanh(y @ w[0] + w[1]) @ w[2]

    for _ in range(20):
        k1 = slope(y)
        k2 = slope(y + dt / 2 * k1)
        k3 = slope(y + dt / 2 * k2)
        k4 = slope(y + dt * k3)
        y = y + dt / 6 * (k1 + 2 * k2 + 2 * k3 + k4)
    return (y * y).mean()


def n_body(lib: Any, w: Any, position: Any, dt: float = 0.01) -> Any:
    """One leapfrog step under gravity. The weights are the velocities and the masses."""
    velocity, mass = w[0], w[1] ** 2

    def acceleration(position: Any) -> Any:
        offsets = position[None] - position[:, None]
        squares = (offsets * offsets).sum(axis=-1, keepdims=True) + 0.01
        return (mass[:, None] * offsets / (squares * lib.sqrt(squares))).sum(axis=1)

    velocity = velocity + dt / 2 * acceleration(position)
    position = position + dt * velocity
    velocity = velocity + dt / 2 * acceleration(position)
    return (velocity * velocity).mean()


def _norm(lib: Any, x: Any, scale: Any) -> Any:
    x = x - x.mean(axis=-1, keepdims=True)
    return x / lib.sqrt((x * x).mean(axis=-1, keepdims=True) + 1e-5) * scale


def _shifted(lib: Any, x: Any) -> Any:
    return x - lib.stop_gradient(lib.amax(x, axis=-1, keepdims=True))


def _softmax(lib: Any, x: Any) -> Any:
    exps = lib.exp(_shifted(lib, x))
    return exps / exps.sum(axis=-1, keepdims=True)


def gpt(lib: Any, w: Any, x: Any, heads: int = 4) -> Any:
    """The input is (batch, length, vocabulary), and holds the targets' probabilities too."""
    batch, length, _ = x.shape
    positions = lib.arange(length)
    future = (positions > positions[:, None]) * -1e9

    def split_heads(h: Any) -> Any:
        return h.reshape(batch, length, heads, -1).swapaxes(1, 2)

    h = x @ w[0]
    for first in range(2, len(w), 8):
        scale1, wq, wk, wv, out, scale2, up, down = w[first : first + 8]
        normed = _norm(lib, h, 1 + scale1)
        q, k, v = (split_heads(normed @ matrix) for matrix in (wq, wk, wv))
        weights = _softmax(lib, q @ k.swapaxes(2, 3) / math.sqrt(q.shape[-1]) + future)
        h = h + (weights @ v).swapaxes(1, 2).reshape(h.shape) @ out
        u = _norm(lib, h, 1 + scale2) @ up
        h = h + (0.5 * u * (1 + lib.tanh(0.79788456 * (u + 0.044715 * u * u * u)))) @ down
    logits = _shifted(lib, h @ w[1])
    return (lib.log(lib.exp(logits).sum(axis=-1)) - (logits * _softmax(lib, x)).sum(axis=-1)).mean()


def sinkhorn(lib: Any, w: Any, x: Any) -> Any:
    """The cost of an optimal transport between two clouds of points, after 15 iterations."""
    cost = ((x[:, None] - w[0]) ** 2).sum(axis=-1)
    plan = lib.exp(-cost / 4)
    for _ in range(15):
        plan = plan / plan.sum(axis=1, keepdims=True)
        plan = plan / plan.sum(axis=0, keepdims=True)
    return (plan * cost).sum()


def heat(lib: Any, w: Any, u: Any) -> Any:
    """Ten steps of the heat equation on a grid, with a conductivity to learn."""
    conductivity = lib.sigmoid(w[0]) / 4
    for _ in range(10):
        inner, conductivity = u[1:-1, 1:-1], conductivity[1:-1, 1:-1]
        neighbours = u[:-2, 1:-1] + u[2:, 1:-1] + u[1:-1, :-2] + u[1:-1, 2:]
        u = inner + conductivity * (neighbours - 4 * inner)
    return (u * u).mean()


def mixer(lib: Any, w: Any, x: Any) -> Any:
    """An MLP-Mixer: MLPs across the patches and across the channels, in turn."""
    for first in range(0, len(w), 5):
        scale, a, b, c, d = w[first : first + 5]
        x = x + (lib.tanh(_norm(lib, x, 1 + scale).swapaxes(1, 2) @ a) @ b).swapaxes(1, 2)
        x = x + lib.tanh(_norm(lib, x, 1 + scale) @ c) @ d
    return (x.mean(axis=1) ** 2).mean()


def state_space(lib: Any, w: Any, x: Any) -> Any:
    """A selective state-space layer, as in Mamba, with its loop over time."""
    step, b, c = lib.sigmoid(x @ w[0]), x @ w[1], x @ w[2]
    h, outputs = 0, []
    for t in range(len(x)):
        decay = lib.exp(-step[t][..., None] * lib.exp(w[3]))
        h = decay * h + (step[t] * x[t])[..., None] * b[t][:, None]
        outputs.append((h * c[t][:, None]).sum(axis=-1))
    return (lib.stack(outputs) ** 2).mean()


def mixture(lib: Any, w: Any, x: Any) -> Any:
    """The negative log-likelihood of a mixture of Gaussians."""
    means, log_scales, logits = w
    z = (x[:, None] - means) * lib.exp(-log_scales)
    densities = lib.exp((-0.5 * z * z - log_scales).sum(axis=-1))
    return -lib.log((densities * _softmax(lib, logits)).sum(axis=-1)).mean()


class Row(NamedTuple):
    title: str
    loss: Callable[..., Any]
    weights: list[Shape]
    input: Shape
    group: str = "small"  # the rows of a group share a geometric mean

    def arrays(self) -> tuple[list[np.ndarray], np.ndarray]:
        scales = [math.sqrt(shape[-2]) if len(shape) > 1 else 5 for shape in self.weights]
        weights = [floats(f"w{i}", *shape) / scales[i] for i, shape in enumerate(self.weights)]
        return weights, floats("x", *self.input)


def _gpt_row(batch: int, length: int, width: int, layers: int = 4) -> Row:
    block = [(width,), *[(width, width)] * 4, (width,), (width, 4 * width), (4 * width, width)]
    title = f"GPT, {layers} layers of {width}, {batch} texts of {length}"
    return Row(title, gpt, [(65, width), (width, 65), *block * layers], (batch, length, 65), "GPT")


_LAYERS: list[Shape] = [(16,), (16, 16), (16,), (16, 1), (1,)]
_GATES: list[Shape] = [*[(32, 64)] * 4, *[(64, 64)] * 4, *[(64,)] * 4]
_MIXER: list[Shape] = [(96,), (49, 60), (60, 49), (96, 200), (200, 96)]
_STATES: list[Shape] = [(48, 48), (48, 12), (48, 12), (48, 12)]
_GAUSSIANS: list[Shape] = [(12, 5), (12, 5), (12,)]
ROWS = {
    "chain": Row("a chain of 1,000 tiny ops", chain, [(4,), (4,)], (4,)),
    "mlp": Row("MLP 2-16-16-1, batch 32", mlp, [(2, 16), *_LAYERS], (32, 2)),
    "rnn": Row("an RNN cell of 32, 50 steps", rnn, [(8, 32), (32, 32), (32,)], (50, 8, 8)),
    "physics": Row("a physics-informed loss, 64 points", physics, [(1, 16), *_LAYERS], (64, 1)),
    "lstm": Row("an LSTM of 64, 32 steps", lstm, _GATES, (32, 16, 32)),
    "ode": Row("a neural ODE, 20 Runge–Kutta steps", ode, [(4, 32), (32,), (32, 4)], (16, 4)),
    "n-body": Row("an n-body step, 64 bodies", n_body, [(64, 3), (64,)], (64, 3)),
    "gpt-tiny": _gpt_row(32, 16, 64),
    "gpt": _gpt_row(12, 64, 128),
    # These were written after the compiler had been tuned to the rows above.
    "sinkhorn": Row("Sinkhorn, 200 by 150 points", sinkhorn, [(150, 2)], (200, 2), "later"),
    "heat": Row("the heat equation on 200×200", heat, [(200, 200)], (200, 200), "later"),
    "mixer": Row("an MLP-Mixer, 3 layers of 96", mixer, _MIXER * 3, (20, 49, 96), "later"),
    "state-space": Row("a state-space layer, 40 steps", state_space, _STATES, (40, 6, 48), "later"),
    "mixture": Row("a mixture of 12 Gaussians", mixture, _GAUSSIANS, (3000, 5), "later"),
}
