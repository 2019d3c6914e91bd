"""Random stacks of transforms over random programs, and PyTorch's other names, beside PyTorch."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import tinygrad_edu as tg
from tinygrad_edu.testing import assert_close

torch = pytest.importorskip("torch")
pytestmark = pytest.mark.filterwarnings("ignore:.*torch.jit.script", "ignore:.*performance drop")


def written(lib, a, b):
    c = a * 1
    c[0] += b[1]
    return c


LINES = [  # each takes and gives 2×2 matrices
    lambda lib, a, b: a * b,
    lambda lib, a, b: a - b[0],
    lambda lib, a, b: (a @ b.T).tanh(),
    lambda lib, a, b: a / (1 + b * b),
    lambda lib, a, b: a.softmax(0) + b.logsumexp(1),
    lambda lib, a, b: lib.where(a > b, a.sin(), b),
    lambda lib, a, b: a.gather(1, b.argsort(1)),
    lambda lib, a, b: a[b[0].argsort()].cumsum(1),
    lambda lib, a, b: lib.cat([a, b.cos()])[1:3],
    lambda lib, a, b: a * b.max(1).values + b.mean(),
    lambda lib, a, b: lib.nn.functional.gelu(lib.nn.functional.linear(a, b, a[0])),
    lambda lib, a, b: b * lib.nn.functional.cross_entropy(a, b.argmax(1)),
    lambda lib, a, b: lib.einsum("ij,kj->ki", a, b.sigmoid()),
    lambda lib, a, b: (a @ a.T + lib.eye(2, dtype=a.dtype)).inverse() @ b,
    lambda lib, a, b: a * b.detach(),
    written,
]


def folded(y):
    """Any result as a 2×2 matrix, in which every element counts in its own way."""
    rows = y.reshape(-1, 2, 2)
    return sum(row / (i + 1) for i, row in enumerate(rows))


TRANSFORMS = {
    "grad": lambda lib, f: lib.func.grad(lambda x: f(x).sin().sum()),
    "vjp": lambda lib, f: lambda x: lib.func.vjp(f, x)[1](x.cos())[0],
    "jvp": lambda lib, f: lambda x: lib.func.jvp(f, (x,), (x.cos(),))[1],
    "jacrev": lambda lib, f: lambda x: folded(lib.func.jacrev(f)(x)),
    "jacfwd": lambda lib, f: lambda x: folded(lib.func.jacfwd(f)(x)),
    "vmap": lambda lib, f: lambda x: folded(lib.func.vmap(f, 2, 1)(lib.stack([x, x.cos()], 2))),
    "vmap over a closure": lambda lib, f: lib.func.vmap(lambda row: f(row * row[:, None] + row)[0]),
    "checkpoint": lambda lib, f: tg.checkpoint(f) if lib is tg else f,
}
line = st.tuples(st.sampled_from(LINES), st.integers(0, 9), st.integers(0, 9))


@settings(max_examples=150, deadline=None, derandomize=True, database=None)
@given(st.lists(line, min_size=1, max_size=4), st.lists(st.sampled_from([*TRANSFORMS]), max_size=3))
def test_random_stacks(lines, stack):
    def result(lib):
        def f(x):
            values = [x, x.T.exp() / 3]
            for step, i, j in lines:
                values.append(step(lib, values[-1 - i % len(values)], values[j % len(values)]))
            return values[-1] + values[-2] * x

        for name in stack:
            f = TRANSFORMS[name](lib, f)
        x = lib.tensor(np.array([[0.31, -0.83], [1.17, 0.59]]))
        if lib is tg:
            replayed = tg.program(f)
            for _ in range(2):  # both trace
                replayed(x.T.contiguous() * -0.7)
            assert_close(replayed(x), f(x))
        return f(x).detach().numpy()

    assert_close(result(tg), result(torch), rtol=1e-8, atol=1e-8)


def both(lib, a, b):
    return (a * b).sin(), a.sum() * b


def scalar(a, b):
    return (a * a * b).sum()


def filled(lib, a, b):
    a, b = a.requires_grad_(), b.requires_grad_()
    lib.autograd.backward(both(lib, a, b), [a.detach(), b.detach()], inputs=[b], retain_graph=True)
    scalar(a, b).backward(inputs=a)
    return a.grad, b.grad


def ensemble(lib, a, b):
    models = [lib.nn.Linear(2, 1).double() for _ in range(2)]
    for model, row in zip(models, (a, b)):
        model.load_state_dict({"weight": row[None], "bias": row[:1]})
    weights, _ = lib.func.stack_module_state(models)
    return lib.vmap(lambda w: lib.func.functional_call(models[0], w, (a,)))(weights)


@pytest.mark.parametrize(
    "call",
    [
        lambda lib, a, b: lib.func.grad_and_value(scalar, (0, 1))(a, b),
        lambda lib, a, b: lib.func.grad(lambda a: (a.prod(), a * 2), has_aux=True)(a),
        lambda lib, a, b: lib.func.hessian(scalar, (0, 1))(a, b),
        lambda lib, a, b: lib.func.jacfwd(both, (1, 2))(lib, a, b),
        lambda lib, a, b: lib.autograd.functional.vjp(lambda *x: both(lib, *x), (a, b), (b, a)),
        lambda lib, a, b: lib.autograd.functional.jvp(lambda *x: both(lib, *x), (a, b), (b, a)),
        lambda lib, a, b: lib.autograd.functional.hvp(scalar, (a, b), (b, a)),
        lambda lib, a, b: lib.autograd.functional.vhp(lambda a: scalar(a, b), a, b),
        lambda lib, a, b: lib.autograd.grad(
            a.requires_grad_().sin(), a, lib.stack([b, b * b]), is_grads_batched=True
        ),
        filled,
        ensemble,
    ],
)
def test_pytorchs_spellings(call):
    def arrays(tree):
        return [*map(arrays, tree)] if isinstance(tree, tuple | list) else tree.detach().numpy()

    def result(lib):
        return arrays(call(lib, *(lib.tensor(np.array(x)) for x in ([0.5, -1.0], [2.0, 0.3]))))

    assert_close(result(tg), result(torch))
