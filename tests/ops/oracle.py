"""Evaluate one expression with us and with PyTorch, and compare values, dtypes and gradients."""

import warnings
from functools import partial

import numpy as np

import tinygrad_edu as tg

REFUSALS = (RuntimeError, ValueError, IndexError, TypeError)


def evaluate(library, expression, arrays):
    """The outputs, then each float input's gradient. In `expression`, `tg` is the library."""
    tensors = {
        name: library.tensor(x, requires_grad=x.dtype.kind == "f" and not name.endswith("_"))
        for name, x in arrays.items()  # a name that ends in _ is a constant
    }

    def assign(x, key, values):
        x = x.clone()
        x[key] = values
        return x

    names = {"tg": library, "F": library.nn.functional, "inf": np.inf, "s": np.s_, "assign": assign}
    result = eval(expression, names | tensors)
    outputs = list(result) if isinstance(result, tuple | list) else [result]
    found = {f"output {i}": y.detach().numpy().copy() for i, y in enumerate(outputs)}
    random = np.random.default_rng(0)
    for y, values in zip(outputs, found.values()):
        upstream = np.asarray(random.uniform(0.5, 2, values.shape), values.dtype)
        if y.requires_grad:
            y.backward(library.tensor(upstream), retain_graph=True)
    for name, x in tensors.items():
        if x.requires_grad:
            grad = library.zeros_like(x) if x.grad is None else x.grad
            found[f"gradient of {name}"] = grad.numpy()
    return found


def compare(torch, expression, arrays, gradients=True):
    """Assert that both agree, or that both refuse. Return whether there were values to compare."""
    given = f"{expression} with " + ", ".join(f"{x.dtype}{x.shape}" for x in arrays.values())
    try:
        with warnings.catch_warnings(action="ignore"):
            expected = evaluate(torch, expression, arrays)
    except REFUSALS as refusal:
        if any(x.dtype != np.float32 for x in arrays.values()):
            return False  # PyTorch lacks many mixes of dtypes, which we promote
        try:
            evaluate(tg, expression, arrays)
        except REFUSALS:
            return False
        raise AssertionError(f"only PyTorch refuses {given}") from refusal
    ours = evaluate(tg, expression, arrays)
    assert ours.keys() == expected.keys(), given
    exact = all(x.dtype != np.float32 for x in (*arrays.values(), *expected.values()))
    tolerance = 1e-10 if exact else 1e-5
    for name in filter(lambda name: gradients or name.startswith("output"), expected):
        floats = expected[name].dtype.kind == "f"
        close = partial(np.testing.assert_allclose, rtol=tolerance, atol=tolerance)
        check = close if floats else np.testing.assert_array_equal
        check(ours[name], expected[name], err_msg=f"{name} of {given}", strict=True)
    return True
