"""Every registered op, compiled and in eager mode, on NaN, infinities and ties."""

import numpy as np
import pytest

import tinygrad_edu as tg
from tests.ops.strategies import STRATEGIES, examples_of
from tinygrad_edu.engine.op import REGISTRY
from tinygrad_edu.engine.trees import leaves, map_plain
from tinygrad_edu.nn import functional as F
from tinygrad_edu.testing import assert_close

from .cases import TIES
from .helpers import check

SPECIAL = {"ties": [0, 1, 1, -1, 2], "nan": [np.nan], "infinities": [np.inf, -np.inf]}


def with_special_values(x, kind, random):
    if not (isinstance(x, np.ndarray) and x.dtype.kind == "f"):
        return x
    is_special = random.random(x.shape) < (1 if kind == "ties" else 0.3)
    return np.where(is_special, random.choice(SPECIAL[kind], x.shape), x).astype(np.float32)


def weights_for(y):
    return tg.tensor(np.cos(np.arange(y.numel(), dtype=y.dtype)).reshape(y.shape))


def values_and_gradients(op):
    def both(*inputs):
        def f(*floats):
            given = dict(zip(places, floats))
            return [y.clone() for y in leaves(op(*(given.get(i, x) for i, x in enumerate(inputs))))]

        def loss(*floats):
            return sum((y * weights_for(y)).sum() for y in f(*floats) if y.dtype.kind == "f")

        places = [i for i, x in enumerate(inputs) if x is not None and x.dtype.kind == "f"]
        floats = [inputs[i] for i in places]
        return f(*floats), tg.grad(loss, tuple(range(len(floats))))(*floats)

    return both


@pytest.mark.parametrize("kind", SPECIAL)
@pytest.mark.parametrize("cls", STRATEGIES, ids=lambda cls: cls.__name__)
def test_an_op_with_a_gradient(cls, kind):
    random = np.random.default_rng(0)

    def size(example):
        return sum(np.size(x) for x in example[1])

    for op, inputs in sorted(examples_of(cls, 6), key=size)[-2:]:
        arrays = [with_special_values(x, kind, random) for x in inputs]
        tensors = [None if x is None else tg.tensor(x) for x in arrays]
        f = values_and_gradients(op)
        compiled = tg.compile(f, fullgraph=True, native=False)
        try:
            with tg.unfused():  # a fused op may multiply a masked NaN by 0, unlike its formula
                expected = f(*tensors)
        except (ValueError, RuntimeError, TypeError) as error:  # such as for a singular matrix
            with pytest.raises(type(error)):
                compiled(*tensors)
            continue
        found = compiled(*tensors)
        assert_close(found, map_plain(tg.as_tensor, expected), rtol=1e-3, atol=1e-5, equal_nan=True)
        assert compiled.why() == "it was the first call"


def without_gradients(x, ids):
    y = x.flip(0)
    return [
        *(x < y, x <= y, x == y, x != y, x > y, x >= y, x.isnan(), x.isinf(), x.isfinite()),
        *(x.isclose(y), x.logical_and(y), x.logical_or(y), x.logical_xor(y), x.logical_not()),
        *(ids & 1, ids | 1, ids ^ 1, ~ids, x.detach() * 1, F.one_hot(ids, 4), F.embedding(ids, x)),
        *(x.any(1), x.all(0)),
        *(x.argmax(1), x.argmin(0), x.argsort(1), x.cummax(1).indices, x.cummin(0).indices),
        tg.grad(lambda x: F.max_pool1d(x, 2, 1).sum() + x.max(1).values.sum())(x),
        tg.multinomial(tg.rand(2, 3), 1),
        tg.distributions.Normal(0, ids + 1.0).log_prob(x[0, 0]),  # it checks its arguments
    ]


def test_the_ops_without_a_gradient():
    arrays = TIES, np.array([0, 3, 3, 2])
    check(without_gradients, *arrays)
    trace, _ = tg.compile(without_gradients)._traced(*map(tg.tensor, arrays))
    tested = {type(call.op) for call in trace.calls} | set(STRATEGIES)
    # The tracer refuses a Search, and removes a Detach.
    assert {cls.__name__ for cls in REGISTRY if not (cls in tested or cls.__subclasses__())} == {
        "Search",
        "Detach",
    }
