import numpy as np

import tinygrad_edu as tg

from .cases import X
from .helpers import check, with_gradients

CALLS = []


class Swish(tg.Op):
    def __init__(self, beta):
        self.beta = beta

    def forward(self, x):
        gate = 1 / (1 + np.exp(-self.beta * x))
        return tg.Saved(x * gate, gate=gate)

    def backward(self, grad, out, x, gate):
        return grad * (gate + self.beta * out * (1 - gate))


class Counted(tg.Op):
    def forward(self, x):
        CALLS.append(x)
        return x * 2


class Branching(tg.Op):
    def forward(self, x):
        return x if x.sum() > 0 else -x


class Aliasing(tg.Op):
    def forward(self, x):
        y = x * 2
        first = y[0]
        first += 1
        return y


class Noisy(tg.Op):
    def __init__(self):
        self.random = True

    def forward(self, x):
        return x + np.random.random() * self.random


def test_a_random_draw_is_not_frozen():
    compiled, x = tg.compile(lambda x: Noisy()(x), native=False), tg.zeros(())
    assert len({compiled(x).item() for _ in range(4)}) == 4


def test_plain_numpy_is_compiled():
    assert "not compiled" not in check(with_gradients(lambda x: Swish(1.5)(x)), X)


def test_an_op_with_an_effect_runs_at_each_call_and_may_keep_its_input():
    compiled = tg.compile(lambda x: Counted()(x + 1).exp() + 1, native=False)
    CALLS.clear()
    for value in range(3):
        compiled(tg.full((2,), float(value)))
    assert [x.tolist() for x in CALLS] == [[1, 1], [2, 2], [3, 3]]


def test_a_branch_or_a_write_to_a_view_runs_as_it_is():
    assert check(lambda x: Aliasing()(Branching()(x)), X).count("not compiled") == 2
