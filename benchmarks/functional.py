"""The same models as pure functions of their weights, for JAX and HIPS autograd."""

import importlib
from collections.abc import Callable
from typing import Any

import numpy

from .models import build
from .workloads import Workload

Weights = dict[str, Any]


class Functions:
    """The models' losses, written with one library's version of NumPy."""

    def __init__(self, library: str, model: Any) -> None:
        self.np = importlib.import_module(f"{library}.numpy")
        self.special = importlib.import_module(f"{library}.scipy.special")
        self.lax = importlib.import_module("jax.lax") if library == "jax" else None
        self.model = model

    def loss(self, w: Weights, x: Any, y: Any) -> Any:
        logits = getattr(self, type(self.model).__name__.lower())(w, x)
        rows = self.np.reshape(logits, (y.size, -1))
        wanted = rows[numpy.arange(y.size), y.ravel()]
        return self.np.mean(self.special.logsumexp(rows, axis=1) - wanted)

    def linear(self, w: Weights, name: str, x: Any, suffix: str = "") -> Any:
        matrix, np = w[f"{name}.weight{suffix}"], self.np
        out = np.reshape(np.reshape(x, (-1, x.shape[-1])) @ matrix.T, (*x.shape[:-1], -1))
        return out + w[f"{name}.bias{suffix}"] if f"{name}.bias{suffix}" in w else out

    def mlp(self, w: Weights, x: Any) -> Any:
        for name in ("layers.0", "layers.2"):
            x = self.np.maximum(self.linear(w, name, x), 0)
        return self.linear(w, "layers.4", x)

    def recurrent(self, w: Weights, tokens: Any) -> Any:
        np, sigmoid, layers = self.np, self.special.expit, self.model.recurrent

        def step(state: Any, a: Any) -> Any:
            h, c = state
            b = self.linear(w, "recurrent", h, "_hh_l0")
            if type(layers).__name__ == "LSTM":
                i, f, g, o = np.split(a + b, 4, 1)
                c = sigmoid(f) * c + sigmoid(i) * np.tanh(g)
                h = sigmoid(o) * np.tanh(c)
            elif type(layers).__name__ == "GRU":
                (a_r, a_z, a_n), (b_r, b_z, b_n) = np.split(a, 3, 1), np.split(b, 3, 1)
                n = np.tanh(a_n + sigmoid(a_r + b_r) * b_n)
                h = n + sigmoid(a_z + b_z) * (h - n)
            else:
                h = np.tanh(a + b)
            return (h, c), h

        inputs = self.linear(w, "recurrent", w["embedding.weight"][tokens.T], "_ih_l0")
        state = (np.zeros((len(tokens), layers.hidden_size), "float32"),) * 2
        if self.lax:
            hs = self.lax.scan(step, state, inputs)[1]
        else:
            steps = []
            for t in range(inputs.shape[0]):
                state, h = step(state, inputs[t])
                steps.append(h)
            hs = np.stack(steps)
        return self.linear(w, "output", np.swapaxes(hs, 0, 1))

    def norm(self, w: Weights, name: str, x: Any) -> Any:
        x = x - self.np.mean(x, axis=-1, keepdims=True)
        variance = self.np.mean(x * x, axis=-1, keepdims=True)
        return x / self.np.sqrt(variance + 1e-5) * w[f"{name}.weight"]

    def gpt(self, w: Weights, tokens: Any) -> Any:
        np, (batch, length) = self.np, tokens.shape
        future = numpy.triu(numpy.full((length, length), -1e9, "float32"), 1)
        x = w["embedding.weight"][tokens] + w["positions.weight"]
        for index, block in enumerate(self.model.blocks):
            name, shape = f"blocks.{index}", (batch, length, block.heads, -1)
            qkv = self.linear(w, f"{name}.qkv", self.norm(w, f"{name}.norm1", x))
            q, k, v = (np.swapaxes(np.reshape(part, shape), 1, 2) for part in np.split(qkv, 3, 2))
            scores = q @ np.swapaxes(k, 2, 3) / q.shape[-1] ** 0.5 + future
            exps = np.exp(scores - np.max(scores, axis=-1, keepdims=True))
            found = exps / np.sum(exps, axis=-1, keepdims=True) @ v
            x = x + self.linear(w, f"{name}.out", np.reshape(np.swapaxes(found, 1, 2), x.shape))
            h = self.linear(w, f"{name}.up", self.norm(w, f"{name}.norm2", x))
            if block.gelu == "tanh":
                bend = np.tanh(0.7978845608 * (h + 0.044715 * h * h * h))
            else:
                bend = self.special.erf(h / 2**0.5)
            x = x + self.linear(w, f"{name}.down", h * (1 + bend) / 2)
        return self.linear(w, "embedding", self.norm(w, "norm", x))


def build_functional(library: str, workload: Workload) -> Callable[[], float]:
    """A function that takes one step of AdamW and returns the loss. JAX compiles all of it."""
    model, _ = build(workload)  # ours, for its weights and its batch
    functions, peer = Functions(library, model), importlib.import_module(library)

    def update(state: Any, t: float, x: Any, y: Any) -> Any:
        loss, grads = peer.value_and_grad(functions.loss)({k: state[k][0] for k in state}, x, y)
        new = {}
        for name, (w, m, v) in state.items():
            g = grads[name].astype("float32", copy=False)
            m, v = 0.9 * m + 0.1 * g, 0.999 * v + 0.001 * g * g
            change = m / (1 - 0.9**t) / (functions.np.sqrt(v / (1 - 0.999**t)) + 1e-8)
            new[name] = w * (1 - 1e-6) - 1e-4 * change, m, v
        return loss, new

    run = peer.jit(update, donate_argnums=0) if library == "jax" else update
    array = functions.np.array
    state = {
        k: tuple(array(w.numpy() * n) for n in (1, 0, 0)) for k, w in model.state_dict().items()
    }
    x, y, t = array(model.x.numpy()), array(model.y.numpy()), 0.0

    def step() -> float:
        nonlocal state, t
        t += 1
        loss, state = run(state, t, x, y)
        return float(loss)

    return step
