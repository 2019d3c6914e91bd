"""`python -m benchmarks.transforms`: ours beside `torch.func`, and what the other modes cost."""

import tracemalloc
import warnings
from collections.abc import Callable
from functools import partial
from typing import Any

import torch

import tinygrad_edu as tg
from tinygrad_edu.allocator import keep_large_blocks

from .turns import print_row
from .workloads import floats, ids, weight

Call = Callable[[], Any]


def _seeded(lib: Any, model: Any) -> Any:
    state = {name: weight(name, tuple(w.shape)) for name, w in model.state_dict().items()}
    model.load_state_dict({name: lib.tensor(w) for name, w in state.items()})
    return model


def mlp_of(lib: Any, *sizes: int) -> Any:
    layers = [x for pair in zip(sizes, sizes[1:]) for x in (lib.nn.Linear(*pair), lib.nn.Tanh())]
    return _seeded(lib, lib.nn.Sequential(*layers[:-1]))


def _gpt(lib: Any, layers: int, width: int, wrap: Any = lambda block: block) -> Any:
    nn = lib.nn

    class GPT(nn.Module):  # type: ignore[name-defined,misc]
        def __init__(self) -> None:
            super().__init__()
            self.embedding, self.head = nn.Embedding(65, width), nn.Linear(width, 65)
            block = partial(nn.TransformerEncoderLayer, width, 4, 4 * width, 0.0, "gelu")
            self.blocks = nn.ModuleList(block(batch_first=True) for _ in range(layers))

        def forward(self, tokens: Any) -> Any:
            x = self.embedding(tokens)
            mask = nn.Transformer.generate_square_subsequent_mask(tokens.shape[-1])
            for block in self.blocks:
                x = wrap(block)(x, mask, is_causal=True)
            return self.head(x)

    return _seeded(lib, GPT())


def _per_example(lib: Any, model: Any, x: Any, y: Any) -> Call:
    weights = {name: w.detach() for name, w in model.named_parameters()}

    def loss(weights: Any, x: Any, y: Any) -> Any:
        logits = lib.func.functional_call(model, weights, (x[None],))
        return lib.nn.functional.cross_entropy(logits.flatten(0, -2), y.flatten())

    gradients, x, y = lib.vmap(lib.func.grad(loss), (None, 0, 0)), lib.tensor(x), lib.tensor(y)
    return lambda: next(iter(gradients(weights, x, y).values()))[:2]


def _matrix(lib: Any, transform: str, outputs: int) -> Call:
    model, x = mlp_of(lib, 200, 256, 256, outputs).requires_grad_(False), floats("x", 200)
    return partial(getattr(lib.func, transform)(model), lib.tensor(x))


BESIDE_TORCH_FUNC: dict[str, Callable[[Any], Call]] = {
    "per-example gradients: MLP 64-128-128-10, 512 examples": lambda lib: _per_example(
        lib, mlp_of(lib, 64, 128, 128, 10), floats("x", 512, 64), ids("y", 10, 512)
    ),
    "per-example gradients: GPT, 2 layers of 64, 32 texts of 32": lambda lib: _per_example(
        lib, _gpt(lib, 2, 64), ids("x", 65, 32, 32), ids("y", 65, 32, 32)
    ),
    "`jacrev`, 200×200, of an MLP": lambda lib: _matrix(lib, "jacrev", 200),
    "`jacfwd`, the same": lambda lib: _matrix(lib, "jacfwd", 200),
    "`hessian`, 200×200": lambda lib: _matrix(lib, "hessian", 1),
}


def _print_jvp(title: str, model: Any, x: Any) -> None:
    weights = {name: w.detach() for name, w in model.named_parameters()}

    def f(weights: Any) -> Any:
        return tg.func.functional_call(model, weights, (x,))

    print_row(title, [lambda: tg.func.jvp(f, (weights,), (weights,))[0], partial(f, weights)])


def _print_checkpointing() -> None:
    tokens = tg.tensor(ids("x", 65, 8, 128))

    def step(model: Any) -> Any:
        loss = tg.nn.functional.cross_entropy(model(tokens).flatten(0, 1), tokens.flatten())
        loss.backward()
        return loss

    def peak_of(model: Any) -> float:
        """Return a step's peak memory, its new gradients included."""
        tracemalloc.start()
        step(model)
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return peak / 1e6

    models = _gpt(tg, 12, 128, tg.checkpoint), _gpt(tg, 12, 128)
    print_row("checkpointing each block of a 12-layer GPT", [partial(step, m) for m in models])
    less, more = map(peak_of, models)
    print(f"\nCheckpointing cuts that step's peak from {more:.0f} to {less:.0f} MB.")


def main() -> None:
    """Print the tables, in Markdown."""
    keep_large_blocks()
    warnings.simplefilter("ignore")  # PyTorch warns when its vmap falls back to a loop
    print("| transform | our ms | `torch.func` ms | ratio |\n| --- | --- | --- | --- |")
    for title, build in BESIDE_TORCH_FUNC.items():
        print_row(title, [build(tg), build(torch)])
    print("\n| | ms with it | ms without | ratio |\n| --- | --- | --- | --- |")
    mlp, x = mlp_of(tg, 784, 512, 512, 10), tg.tensor(floats("x", 128, 784))
    _print_jvp("`jvp` by all weights: MLP 784-512-512-10", mlp, x)
    _print_jvp("the same: GPT, 4 layers of 128", _gpt(tg, 4, 128), tg.tensor(ids("x", 65, 12, 64)))
    _print_checkpointing()


if __name__ == "__main__":
    main()
