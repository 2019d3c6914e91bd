"""The gradient of a loss from `primitives.py`, in the quickest form that each library offers."""

import importlib
from collections.abc import Callable
from functools import partial
from types import SimpleNamespace
from typing import Any

import numpy as np

from .primitives import Row, physics
from .workloads import COMPILED, JAX, PROGRAM, PYTORCH, TORCH_COMPILE

_FUNCTIONS = "amax arange exp log sigmoid sqrt stack tanh"


def _library(grad: Callable[..., Any], *modules: Any) -> SimpleNamespace:
    """The functions that the losses use, from the first of the modules that has each."""
    lib = SimpleNamespace(stop_gradient=lambda x: x.detach())
    lib.derivative = lambda f: grad(lambda x: f(x).sum())  # of an elementwise function
    for name in _FUNCTIONS.split():
        setattr(lib, name, next(getattr(x, name) for x in modules if hasattr(x, name)))
    return lib


def build_gradient(library: str, row: Row) -> Callable[[], Any]:
    """A function that computes every weight's gradient, and returns the first."""
    weights, x = row.arrays()
    if library == JAX:
        return _by_jax(row, weights, x)
    if library == PYTORCH:
        return _by_autograd(row, weights, x)
    module: Any = importlib.import_module("torch" if library == TORCH_COMPILE else "tinygrad_edu")
    gradient = module.func.grad(partial(row.loss, _library(module.func.grad, module)))
    if library in (COMPILED, TORCH_COMPILE):
        gradient = module.compile(gradient, fullgraph=True)
    elif library == PROGRAM:
        gradient = module.program(gradient)
    given = [module.tensor(w) for w in weights], module.tensor(x)
    return lambda: gradient(*given)[0]


def _by_jax(row: Row, weights: list[np.ndarray], x: np.ndarray) -> Callable[[], Any]:
    jax: Any = importlib.import_module("jax")
    lib = _library(jax.grad, jax.numpy, jax.nn)
    lib.stop_gradient = jax.lax.stop_gradient
    gradient, given = jax.jit(jax.grad(partial(row.loss, lib))), jax.device_put((weights, x))
    return lambda: gradient(*given)[0].block_until_ready()


def _by_autograd(row: Row, weights: list[np.ndarray], x: np.ndarray) -> Callable[[], Any]:
    """In eager mode, `torch.autograd` takes less time than `torch.func`."""
    torch: Any = importlib.import_module("torch")
    lib = _library(lambda f: lambda x: torch.autograd.grad(f(x), x, create_graph=True)[0], torch)
    w = [torch.tensor(part, requires_grad=True) for part in weights]
    given = torch.tensor(x, requires_grad=row.loss is physics)
    return lambda: torch.autograd.grad(row.loss(lib, w, given), w)[0]
