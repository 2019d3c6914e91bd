"""`vmap` refuses a draw from NumPy or Python, since all examples would share it."""

import random

import numpy as np
import pytest

import tinygrad_edu as tg

RNG, LEGACY, PYTHONS = np.random.default_rng(0), np.random.RandomState(0), random.Random(0)
uniform = np.random.default_rng(1).uniform


class Noisy(tg.nn.Module):
    def __init__(self):
        super().__init__()
        self.rng = np.random.default_rng(0)

    def forward(self, v):
        return v + self.rng.random()


DRAWS = [
    lambda v: v + np.random.rand(),
    lambda v: v + np.random.randn(),
    lambda v: v + random.random(),
    lambda v: v + RNG.normal(),
    lambda v: v + LEGACY.rand(),
    lambda v: v + PYTHONS.random(),
    lambda v: v + uniform(),
    tg.grad(lambda v: v * RNG.random()),
    Noisy(),
]


@pytest.mark.parametrize("f", DRAWS)
def test_a_draw_raises_unless_it_is_to_be_shared(f):
    for randomness in "different", "error":
        with pytest.raises(RuntimeError, match="all examples got the same draw"):
            tg.vmap(f, randomness=randomness)(tg.zeros(3))
    assert len(set(tg.vmap(f, randomness="same")(tg.zeros(3)).tolist())) == 1


def test_a_generator_as_an_argument():
    with pytest.raises(RuntimeError, match="same draw"):
        tg.vmap(lambda v, rng: v + rng.random(), (0, None))(tg.zeros(3), np.random.default_rng(0))


def test_our_generators_and_a_users_op_draw_for_each_example():
    class Jitter(tg.Op):
        def forward(self, x):
            return x + np.random.rand()

    generator = tg.Generator()
    for f in Jitter(), lambda v: v + tg.rand((), generator=generator):
        assert len(set(tg.vmap(f, randomness="different")(tg.zeros(3)).tolist())) == 3
    with pytest.raises(RuntimeError, match="same draw"):
        tg.vmap(lambda v: Jitter()(v + np.random.rand()), randomness="different")(tg.zeros(3))


@pytest.mark.parametrize(
    "draw",
    [np.random.randn, random.gauss, LEGACY.randn, PYTHONS.gauss, np.random.rand, random.random]
    + [
        np.random.Generator(bits(0)).random
        for bits in (np.random.MT19937, np.random.Philox, np.random.SFC64)
    ],
)
def test_every_draw_is_seen(draw):
    """That includes the second normal number of a pair, and a draw that refills the 624 words."""
    for _ in range(320):
        with pytest.raises(RuntimeError, match="same draw"):
            tg.vmap(lambda v: v + draw())(tg.zeros(3))


def test_the_search_ends_in_a_long_or_circular_structure():
    chain = []
    for _ in range(50_000):
        chain = [chain]
    circle = {"rng": np.random.default_rng(0), "chain": chain}
    circle["self"] = circle
    assert tg.vmap(lambda v: v + len(circle))(tg.zeros(2)).tolist() == [3, 3]
    with pytest.raises(RuntimeError, match="same draw"):
        tg.vmap(lambda v: v + circle["rng"].random())(tg.zeros(2))
    while chain:  # Pyodide's stack would overflow if it freed all the lists at once
        chain = chain.pop()
