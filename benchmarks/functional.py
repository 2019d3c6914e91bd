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
        if type(self.model).__name__ == "EncoderDecoder":  # label smoothing
            wanted = 0.9 * wanted + 0.1 * self.np.mean(rows, axis=1)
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
        hs = w["embedding.weight"][tokens.T]
        for layer in range(self.model.recurrent.num_layers):
            hs = self.recurrent_layer(w, hs, layer)
        return self.linear(w, "output", self.np.swapaxes(hs, 0, 1))

    def recurrent_layer(self, w: Weights, x: Any, layer: int) -> Any:
        np, sigmoid, layers = self.np, self.special.expit, self.model.recurrent

        def step(state: Any, a: Any) -> Any:
            h, c = state
            b = self.linear(w, "recurrent", h, f"_hh_l{layer}")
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

        inputs = self.linear(w, "recurrent", x, f"_ih_l{layer}")
        state = (np.zeros((x.shape[1], layers.hidden_size), "float32"),) * 2
        if self.lax:
            return self.lax.scan(step, state, inputs)[1]
        steps = []
        for t in range(inputs.shape[0]):
            state, h = step(state, inputs[t])
            steps.append(h)
        return np.stack(steps)

    def norm(self, w: Weights, name: str, x: Any) -> Any:
        x = x - self.np.mean(x, axis=-1, keepdims=True)
        variance = self.np.mean(x * x, axis=-1, keepdims=True)
        x = x / self.np.sqrt(variance + 1e-5) * w[f"{name}.weight"]
        return x + w[f"{name}.bias"] if f"{name}.bias" in w else x

    def split_heads(self, x: Any, heads: int) -> Any:
        return self.np.swapaxes(self.np.reshape(x, (*x.shape[:2], heads, -1)), 1, 2)

    def attention(self, q: Any, k: Any, v: Any, mask: Any) -> Any:
        np = self.np
        scores = q @ np.swapaxes(k, 2, 3) / q.shape[-1] ** 0.5 + mask
        exps = np.exp(scores - np.max(scores, axis=-1, keepdims=True))
        found = self.dropout(exps / np.sum(exps, axis=-1, keepdims=True)) @ v
        return np.reshape(np.swapaxes(found, 1, 2), (q.shape[0], q.shape[2], -1))

    def dropout(self, x: Any) -> Any:
        return x

    def block(self, w: Weights, index: int, x: Any, mask: Any, with_cache: Any = None) -> Any:
        np, name, block = self.np, f"blocks.{index}", self.model.blocks[index]
        qkv = self.linear(w, f"{name}.qkv", self.norm(w, f"{name}.norm1", x))
        q, k, v = (self.split_heads(part, block.heads) for part in np.split(qkv, 3, 2))
        if with_cache:
            k, v = with_cache(index, k, v)
        x = x + self.linear(w, f"{name}.out", self.attention(q, k, v, mask))
        h = self.linear(w, f"{name}.up", self.norm(w, f"{name}.norm2", x))
        if block.gelu == "tanh":
            bend = np.tanh(0.7978845608 * (h + 0.044715 * h * h * h))
        else:
            bend = self.special.erf(h / 2**0.5)
        return x + self.linear(w, f"{name}.down", h * (1 + bend) / 2)

    def gpt(self, w: Weights, tokens: Any) -> Any:
        x = w["embedding.weight"][tokens] + w["positions.weight"]
        for index in range(len(self.model.blocks)):
            x = self.block(w, index, x, _future(tokens.shape[1]))
        return self.linear(w, "embedding", self.norm(w, "norm", x))


def _future(length: int) -> Any:
    return numpy.triu(numpy.full((length, length), -1e9, "float32"), 1)


class JaxFunctions(Functions):
    """The models that need convolutions, random numbers or a compiled loop."""

    lax: Any
    key: Any = None  # for dropout

    def __init__(self, library: str, model: Any) -> None:
        super().__init__(library, model)
        self.jax = importlib.import_module("jax")

    def dropout(self, x: Any) -> Any:
        if not (self.model.training and "Encoder" in type(self.model).__name__):
            return x
        self.key, key = self.jax.random.split(self.key)
        return x * self.jax.random.bernoulli(key, 0.9, x.shape) / 0.9

    def convolution(self, w: Weights, index: int, x: Any) -> Any:
        """Channels come last, which is XLA's quickest layout on a CPU."""
        kernel, stride = w[f"layers.{index}.weight"], self.model.layers[index].stride
        layout = "NHWC", "OIHW", "NHWC"
        x = self.lax.conv_general_dilated(x, kernel, stride, [(1, 1)] * 2, dimension_numbers=layout)
        return x + w.get(f"layers.{index}.bias", 0)

    def cnn(self, w: Weights, x: Any) -> Any:
        x = x.transpose(0, 2, 3, 1)
        for index in 0, 3:
            x, window = self.jax.nn.relu(self.convolution(w, index, x)), (1, 2, 2, 1)
            x = self.lax.reduce_window(x, -numpy.inf, self.lax.max, window, window, "VALID")
        return self.linear(w, "layers.7", x.transpose(0, 3, 1, 2).reshape(len(x), -1))

    def normedcnn(self, w: Weights, x: Any) -> Any:
        x = x.transpose(0, 2, 3, 1)
        for index in range(0, 15, 3):
            x, name = self.convolution(w, index, x), f"layers.{index + 1}"
            mean, variance = (
                (x.mean((0, 1, 2)), x.var((0, 1, 2))) if self.model.training else (0, 1)
            )
            x = (x - mean) / self.np.sqrt(variance + 1e-5) * w[f"{name}.weight"] + w[f"{name}.bias"]
            x = self.jax.nn.relu(x)
        return self.linear(w, "layers.17", x.mean((1, 2)))

    def stock_attention(self, w: Weights, name: str, x: Any, memory: Any, mask: Any) -> Any:
        heads = self.model.get_submodule(name).num_heads
        parts = (self.np.split(w[f"{name}.in_proj_{kind}"], 3) for kind in ("weight", "bias"))
        q, k, v = (
            self.split_heads(source @ matrix.T + bias, heads)
            for source, matrix, bias in zip((x, memory, memory), *parts)
        )
        return self.dropout(self.linear(w, f"{name}.out_proj", self.attention(q, k, v, mask)))

    def feed_forward(self, w: Weights, name: str, x: Any) -> Any:
        hidden = self.dropout(self.jax.nn.relu(self.linear(w, f"{name}.linear1", x)))
        return self.dropout(self.linear(w, f"{name}.linear2", hidden))

    def stockencoder(self, w: Weights, tokens: Any) -> Any:
        x = w["embedding.weight"][tokens]
        for name in "encoder.layers.0", "encoder.layers.1":
            x = x + self.stock_attention(w, f"{name}.self_attn", x, x, 0)
            x = self.norm(w, f"{name}.norm1", x)
            x = self.norm(w, f"{name}.norm2", x + self.feed_forward(w, name, x))
        return self.linear(w, "output", x)

    def encoderdecoder(self, w: Weights, tokens: Any) -> Any:
        padding = self.model.padding.numpy()[:, None, None] * numpy.float32(-1e9)

        def stack(side: str, x: Any, mask: Any, memory: Any = None) -> Any:
            x = x * 16 + w["positions.weight"]
            for name in (f"stacks.{side}.layers.{index}" for index in range(3)):
                normed = self.norm(w, f"{name}.norm1", x)
                x = x + self.stock_attention(w, f"{name}.self_attn", normed, normed, mask)
                normed = self.norm(w, f"{name}.norm2", x)
                if memory is not None:
                    x += self.stock_attention(w, f"{name}.multihead_attn", normed, memory, padding)
                    normed = self.norm(w, f"{name}.norm3", x)
                x = x + self.feed_forward(w, name, normed)
            return self.norm(w, f"stacks.{side}.norm", x)

        memory = stack("encoder", w["source_embedding.weight"][self.model.source.numpy()], padding)
        x = stack("decoder", w["target_embedding.weight"][tokens], _future(tokens.shape[1]), memory)
        return self.linear(w, "target_embedding", x)

    def generation(self, w: Weights, tokens: Any) -> Any:
        """A compiled loop needs a cache of a fixed size."""
        length, width = w["positions.weight"].shape

        def step(state: Any, position: Any) -> Any:
            token, cache = state[0], list(state[1])

            def with_cache(index: int, *new: Any) -> Any:
                update = self.lax.dynamic_update_slice_in_dim
                cache[index] = [update(old, x, position, 2) for old, x in zip(cache[index], new)]
                return cache[index]

            x = w["embedding.weight"][token] + w["positions.weight"][position]
            for index in range(len(cache)):
                x = self.block(w, index, x, (self.np.arange(length) > position) * -1e9, with_cache)
            logits = self.linear(w, "embedding", self.norm(w, "norm", x))
            return (logits.argmax(-1), cache), logits.max()

        empty = self.split_heads(self.np.zeros((1, length, width)), self.model.blocks[0].heads)
        state = tokens[:1, :1], [[empty, empty] for _ in self.model.blocks]
        return self.lax.scan(step, state, self.np.arange(63))[1][-1]

    def chain(self, w: Weights) -> Any:
        x = self.np.ones(4)
        for _ in range(self.model.length // 4):
            x = self.np.tanh(x * w["weight"] + w["bias"]) * 1.1
        return x.sum()


def build_functional(library: str, workload: Workload) -> tuple[Any, Callable[[], float]]:
    """A function that takes one step of AdamW and returns the loss. JAX compiles all of it."""
    model, _ = build(workload)  # ours, for its weights, its batch and its mode
    peer = importlib.import_module(library)
    functions: Any = (JaxFunctions if library == "jax" else Functions)(library, model)

    def update(state: Any, t: float, is_training: bool, *batch: Any) -> Any:
        weights = {name: state[name][0] for name in state}
        if workload.model == "Generation":
            return functions.generation(weights, batch[0]), state, None
        if workload.model == "Chain":
            loss, grads = peer.value_and_grad(functions.chain)(weights)
            return loss, state, grads
        if library == "jax":
            functions.key = peer.random.key(functions.np.int32(t), impl="rbg")
        loss, grads = peer.value_and_grad(functions.loss)(weights, *batch)
        new = {}
        for name, (w, m, v) in state.items():
            g = grads[name].astype("float32", copy=False)
            m, v = 0.9 * m + 0.1 * g, 0.999 * v + 0.001 * g * g
            change = m / (1 - 0.9**t) / (functions.np.sqrt(v / (1 - 0.999**t)) + 1e-8)
            new[name] = w * (1 - 1e-6) - 1e-4 * change, m, v
        return loss, new, None

    run = peer.jit(update, static_argnums=2, donate_argnums=0) if library == "jax" else update
    array, t = functions.np.array, 0.0
    state = {
        name: tuple(array(w.detach().numpy() * n) for n in (1, 0, 0))
        for name, w in model.named_parameters()
    }
    batch = [array(getattr(model, name).numpy()) for name in "xy" if hasattr(model, name)]

    def step() -> float:
        nonlocal state, t
        t += 1
        loss, state, _ = run(state, t, model.training, *batch)
        return float(loss)

    return model, step
