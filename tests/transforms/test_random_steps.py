"""Random functions with writes, views and backward passes, checked against eager mode."""

import numpy as np
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

import tinygrad_edu as tg
from tinygrad_edu.engine.errors import GraphError
from tinygrad_edu.testing import assert_close


class falling_back(tg.program):
    """A program with the settings of `compile`."""

    falls_back = replays_first_call = True


def compiled(f):
    return tg.compile(f, native=False)


SETUP = """
from time import time
w, v = tg.randn(2, 2, requires_grad=True), tg.randn(2, 2, requires_grad=True)
buffer, other, x, y = (tg.randn(2, 2) for _ in range(4))
row, result = other[0], None
optimizer = tg.optim.SGD([w, v], 0.1, momentum=0.5)
"""
STATE = "w", "v", "buffer", "other", "row", "x", "y"

LINES = [
    "a = (a * w).tanh()",
    "b = (b @ v).sin()",
    "a = a + b",
    "b = a * buffer",
    "b = b + row",
    "a = a * other",
    "a = a + tg.rand(2, 2)",
    "a, b = b, a",
    "a = a.T",
    "b = a[:]",
    "a = buffer",
    "b = buffer.T",
    "a = a.detach()",
    "a = a.clone()",
    "a = w",
    "b = w.data",
    "b = tg.ones(2, 2)",
    "a.mul_(0.5)",
    "b[0] = a[1].detach()",
    "b[1] = a[0]",
    "buffer.add_(a.detach())",
    "buffer[0] += 1",
    "buffer.copy_(a)",
    "buffer.data = b.detach() * 2",
    "buffer.data = a.data",
    "row.mul_(0.5)",
    "w.data.mul_(0.9)",
    "w.data = w.data * 0.9",
    "with tg.no_grad(): v[0] = b[1]",
    "(a * w).sum().backward()",
    "(b * v + a).sum().backward(retain_graph=True)",
    "b = tg.autograd.grad((a * w * w).sum(), w, create_graph=True)[0]",
    "b = tg.func.grad(lambda z: (z * z * v).sum())(a)",
    "b = tg.vmap(lambda z: z * row)(a)",
    "optimizer.step()",
    "optimizer.zero_grad()",
    "optimizer.zero_grad(set_to_none=False)",
    "b = b if w.grad is None else w.grad",
    "w.grad = a.detach() * 2",
    "v.grad = w.grad",
    "v.requires_grad_(False)",
    "v.requires_grad_(True)",
    "a = a.detach().requires_grad_()",
    "b.data = a.data * 2",
    "buffer.data.add_(a)",
    "buffer.grad = b.detach()",
    "b = a.exp()",
    "b = (a * w).sin(); b.data = b.data.sign()",
    "b = a.T.reshape(4).view(2, 2)",
    "a.sum().backward()",
    "a.retain_grad()",
    "b.register_hook(lambda grad: grad * 3)",
    "with tg.no_grad(): b = a.reshape(4).reshape(2, 2) * v",
    "b = b * a.sum().item()",
    "b = b + 0 * time()",
    "b = tg.vmap(lambda z: z * buffer + 0 * time())(a)",
    "b.register_hook(lambda grad: grad * buffer + 0 * time())",
    "b = b + a[a > 0].sum()",
    "b = tg.vmap(lambda z: z * buffer.sum().item())(a)",
    "b = tg.func.grad(lambda z: (z * z).sum() * (1 if z.sum() > 0 else 2))(a)",
]
CHANGES = [
    "pass",
    "x = tg.randn(2, 2)",
    "x = tg.randn(2, 2, requires_grad=True)",
    "x = w * 2",
    "x = buffer",
    "x = buffer.T",
    "y = x",
    "y = x.detach()",
    "x = result[0].detach()",
    "x = result[1]",
    "buffer.mul_(0.5)",
    "buffer.data = tg.randn(2, 2)",
    "buffer.data = other",
    "buffer.detach_()",
    "other.add_(1)",
    "result[0].detach().mul_(0.5)",
    "result[1].detach().add_(1)",
    "result[0].sum().backward()",
    "(result[0] * result[1]).sum().backward()",
    "result[0].retain_grad(); (result[0] + result[1]).sum().backward()",
    "y = tg.autograd.grad((result[0] * result[1]).sum(), result[0], create_graph=True)[0]",
    "tg.autograd.grad(result[1].sum(), w, create_graph=True)[0].square().sum().backward()",
    "w.grad = None",
    "w.grad = buffer",
    "v.requires_grad_(not v.requires_grad)",
    "w.register_hook(lambda grad: grad * 2)",
    "optimizer.step()",
    "optimizer.zero_grad()",
]


def history(wrap, lines, changes):
    """The state after each call and after each change. It ends with the first error, if any."""
    tg.manual_seed(0)
    names = {"tg": tg, "__name__": "example"}
    body = "".join(f"    {line}\n" for line in lines)
    exec(f"{SETUP}\ndef f(a, b):\n{body}    return a, b", names)
    names["f"] = wrap(names["f"])
    for change in changes:
        for code in "result = f(x, y)", change:
            try:
                exec(code, names)
            except (GraphError, ValueError) as error:
                yield error
                return
            tensors = [*(names[name] for name in STATE), *names["result"]]
            state = [[x, x.grad] for x in tensors]
            yield [[described(x) for x in pair] for pair in state], tg.rand(1).item()


def described(x):
    return None if x is None else (np.array(x.tolist(), np.float32), x.requires_grad)


def check(wrap, lines, changes):
    plain = list(history(lambda f: f, lines, changes))
    for expected, found in zip(plain, history(wrap, lines, changes)):
        if isinstance(expected, Exception):
            return
        if isinstance(found, Exception):
            if wrap is tg.program and str(found).startswith("program: "):
                return
            raise found
        assert_close(found, expected, rtol=1e-4, atol=1e-4, equal_nan=True)


@pytest.mark.parametrize("wrap", [tg.program, compiled])
@pytest.mark.filterwarnings("ignore:compile. f runs in eager mode")
@settings(max_examples=100, derandomize=True, deadline=None)
@given(
    lines=st.lists(st.sampled_from(LINES), min_size=1, max_size=7),
    changes=st.lists(st.sampled_from(CHANGES), min_size=4, max_size=6),
)
@example(
    lines=["a = w", "b = buffer.T"], changes=["buffer.mul_(0.5)", "result[1].detach().add_(1)"] * 2
)
@example(lines=["a.mul_(0.5)", "buffer[0] += 1"], changes=["x = buffer.T", "pass"])
@example(lines=["buffer.data.add_(a)"], changes=["x = w * 2", "pass", "pass"])
@example(lines=["buffer.data = a.data"], changes=["pass", "x = tg.randn(2, 2)", "pass"])
@example(
    lines=["a.mul_(0.5)", "a = a.detach().requires_grad_()"],
    changes=["result[0].detach().mul_(0.5)"],
)
@example(
    lines=["b.register_hook(lambda grad: grad * 3)"],
    changes=["y = w", *["result[1].sum().backward()"] * 3],
)
@example(
    lines=["b = tg.autograd.grad((a * w * w).sum(), w, create_graph=True)[0]"],
    changes=["x = tg.randn(2, 2, requires_grad=True)", "x = result[1]", "pass"],
)
@example(
    lines=["with tg.no_grad(): v[0] = b[1]", "b = tg.func.grad(lambda z: (z * z * v).sum())(a)"],
    changes=["result[1].sum().backward()"] * 2,
)
@example(lines=["buffer.copy_(a * w)", "buffer.data = b * 2"], changes=["pass"])
@example(lines=["a.reshape(4).add_(1)"], changes=["x = buffer.T", "pass"])
def test_each_call_does_what_the_function_does(wrap, lines, changes):
    check(wrap, lines, changes)
