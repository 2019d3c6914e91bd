"""Random chains of views, writes, reductions and products, compiled and in eager mode."""

import random

import numpy as np
import pytest

import tinygrad_edu as tg
from tinygrad_edu.compiler import fuse, library, loops, primitives, python_backend, recompute

from .helpers import check, floats, with_gradients


def written(x, key, values):
    y = x.clone()
    y[key] = values
    return y


def random_step(rng, x, y):
    """A function of two tensors that have the shapes of x and y."""
    dim, other_dim = rng.randrange(x.ndim), rng.randrange(x.ndim)
    size, order = x.shape[dim], rng.sample(range(x.ndim), x.ndim)
    part = slice(rng.randrange(size), None, rng.choice([1, 2]))
    key, first = (*[slice(None)] * dim, part), (*[slice(None)] * dim, slice(1))
    ids = (*key[:-1], np.array([rng.randrange(-size, size) for _ in range(rng.randint(1, 3))]))
    steps = [
        lambda x, y: (x * 0.7 + 0.3).tanh(),
        lambda x, y: x * x - 0.5,
        lambda x, y: tg.where(x > 0.123, x, x * 0.1),
        lambda x, y: x.permute(order),
        lambda x, y: x.flip(dim),
        lambda x, y: x[key],
        lambda x, y: x[ids],
        lambda x, y: x.reshape(-1, size),
        lambda x, y: x.unsqueeze(dim) if x.ndim < 4 else x.flatten(1),
        lambda x, y: x.sum((dim, other_dim) if dim != other_dim else dim, keepdim=True),
        lambda x, y: x - x.mean(dim, keepdim=True) * 0.5,
        lambda x, y: x.softmax(dim),
        lambda x, y: x.cumsum(dim),
        lambda x, y: x * y.mean(),
        lambda x, y: x[first].expand(x.shape),
        lambda x, y: tg.cat([x, x[key].sin()], dim),
        lambda x, y: written(x, key, x[first] * 2),
        lambda x, y: written(x, ids, x[first]),
    ]
    if x.ndim > 1:
        steps += [lambda x, y: (x @ x.mT).tanh(), lambda x, y: (x.mT @ x + x.mT @ x.sin()).tanh()]
    if all(a == b or 1 in (a, b) for a, b in zip(x.shape[::-1], y.shape[::-1])):
        steps += [lambda x, y: x + y, lambda x, y: (x * y).sin()] * 6
    return rng.choice(steps)


@pytest.mark.parametrize("seed", range(40))
def test_values_and_gradients(seed, monkeypatch):
    rng = random.Random(seed)
    if seed % 2:  # small limits make a small program take the paths of a large one
        for module, name in (loops, "SHARED_LOOP"), (library, "SHARED_PRODUCT"), (recompute, "FAR"):
            monkeypatch.setattr(module, name, 2)
        monkeypatch.setattr(primitives, "MANY_ELEMENTS", 0)
        monkeypatch.setattr(fuse, "MOST_NODES", 30)
        monkeypatch.setattr(tg.compile, "backend", lambda _, trace: python_backend(trace, 2))
    arrays = [floats(*shape, dtype=np.float64) for shape in [(2, 3, 4), (3, 4), (3, 1)]]
    values, steps = list(map(tg.tensor, arrays)), []
    while len(steps) < 14:
        i, j = rng.randrange(len(values) - 3, len(values)), rng.randrange(len(values))
        step = random_step(rng, values[i], values[j])
        if (y := step(values[i], values[j])).numel() <= 100:
            values.append(y)
            steps.append((step, i, j))

    def f(*inputs):
        values = list(inputs)
        for step, i, j in steps:
            values.append(step(values[i], values[j]))
        return values[-1] + sum(x.mean() for x in values[-6:] + list(inputs))

    check(with_gradients(f), *arrays, tolerance=1e-9)
