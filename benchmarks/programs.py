"""`python -m benchmarks.programs`: gradients of tiny models, by `program` and by its peers."""

from collections.abc import Callable
from functools import partial
from typing import Any

import jax
import numpy as np
import torch

import tinygrad_edu as tg

from .transforms import mlp_of
from .turns import print_row
from .workloads import floats

# Each loss takes the library's `tanh`, and its way to differentiate an elementwise function.
Function = Callable[..., Any]


def chain(tanh: Function, derivative: Function, w: Any, x: Any) -> Any:
    for _ in range(250):
        x = tanh(x * w[0] + w[1]) * 1.1
    return x.sum()


def _network(tanh: Function, w: Any, x: Any) -> Any:
    return tanh(tanh(x @ w[0] + w[1]) @ w[2] + w[3]) @ w[4] + w[5]


def mlp(tanh: Function, derivative: Function, w: Any, x: Any) -> Any:
    return ((_network(tanh, w, x) - x[:, :1]) ** 2).mean()


def rnn(tanh: Function, derivative: Function, w: Any, x: Any) -> Any:
    h = tanh(x[0] @ w[0] + w[2])
    for t in range(1, 50):
        h = tanh(x[t] @ w[0] + h @ w[1] + w[2])
    return (h * h).mean()


def physics(tanh: Function, derivative: Function, w: Any, x: Any) -> Any:
    """How far the network is from solving u″ + u = 0."""
    u = partial(_network, tanh, w)
    return ((derivative(derivative(u))(x) + u(x)) ** 2).mean()


_LAYERS = [(16,), (16, 16), (16,), (16, 1), (1,)]
ROWS = {  # the loss, and the shapes of its weights and of its input
    "a chain of 1,000 tiny ops": (chain, [(4,), (4,)], (4,)),
    "MLP 2-16-16-1, batch 32": (mlp, [(2, 16), *_LAYERS], (32, 2)),
    "a hand-written RNN cell of 32, 50 steps": (rnn, [(8, 32), (32, 32), (32,)], (50, 8, 8)),
    "a physics-informed loss, 64 points": (physics, [(1, 16), *_LAYERS], (64, 1)),
}


def _by_transforms(lib: Any, compiled: Function, numpy: Any, loss: Function, w: Any, x: Any) -> Any:
    def derivative(f: Function) -> Function:
        return lib.grad(lambda x: f(x).sum())

    gradient = compiled(lib.grad(partial(loss, numpy.tanh, derivative)))
    w, x = [numpy.asarray(part) for part in w], numpy.asarray(x)
    if lib is jax:
        return lambda: gradient(w, x)[0].block_until_ready()
    return lambda: gradient(w, x)[0]


def _by_pytorch(loss: Function, w: Any, x: Any) -> Any:
    def derivative(f: Function) -> Function:
        return lambda x: torch.autograd.grad(f(x).sum(), x, create_graph=True)[0]

    w = [torch.tensor(part, requires_grad=True) for part in w]
    x = torch.tensor(x, requires_grad=loss is physics)
    return lambda: torch.autograd.grad(loss(torch.tanh, derivative, w, x), w)[0]


def _print_stock_layers() -> None:
    """The MLP again, from `nn.Linear`."""
    ours, theirs = (mlp_of(lib, 2, 16, 16, 1) for lib in (tg, torch))
    x = floats("x", 32, 2)

    def loss(weights: Any, x: Any) -> Any:
        return tg.nn.functional.mse_loss(tg.func.functional_call(ours, weights, x), x[:, :1])

    def by_pytorch(x: Any) -> Any:
        loss = torch.nn.functional.mse_loss(theirs(x), x[:, :1])
        return torch.autograd.grad(loss, parameters)[0]

    gradient, parameters = tg.program(tg.grad(loss)), list(theirs.parameters())
    given = dict(ours.named_parameters()), tg.tensor(x)
    calls = [lambda: gradient(*given)["0.weight"], partial(by_pytorch, torch.tensor(x))]
    print_row("the same MLP, from stock layers", calls, columns=3)


def main() -> None:
    """Print the table, in Markdown."""
    print("| gradient of | `program` ms | PyTorch ms | JAX `jit` ms | ratio to PyTorch |")
    print("| --- | --- | --- | --- | --- |")
    for title, (loss, shapes, x_shape) in ROWS.items():
        w = [floats(f"w{i}", *shape) / 5 for i, shape in enumerate(shapes)]
        given = loss, w, floats("x", *x_shape)
        ours, theirs = _by_transforms(tg, tg.program, np, *given), _by_pytorch(*given)
        print_row(title, [ours, theirs, _by_transforms(jax, jax.jit, jax.numpy, *given)])
    _print_stock_layers()


if __name__ == "__main__":
    main()
