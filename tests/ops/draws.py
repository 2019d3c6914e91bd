"""What the strategies draw from, and the loop that runs a check on their examples."""

import numpy as np
from hypothesis import HealthCheck, Phase, given, settings
from hypothesis import strategies as st

SIZES = st.sampled_from([2, 3, 1, 2, 3, 1, 2, 3, 0])  # an empty axis now and then


class Draw:
    """Hypothesis chooses shapes and settings, and a seed for the values.

    Values that it chose itself would often be equal or 0: kinks, where finite differences fail.
    """

    def __init__(self, draw):
        self.draw = draw
        self.random = np.random.default_rng(draw(st.integers(0, 255)))

    def pick(self, *choices):
        return choices[self.integer(0, len(choices) - 1)]

    def integer(self, low, high):
        return self.draw(st.integers(low, high))

    def flag(self):
        return self.draw(st.booleans())

    def size(self, least=0):
        return max(self.draw(SIZES), least)

    def shape(self, min_rank=0, max_rank=3, least=0):
        ranks = [rank for rank in (2, 1, 3, 0) if min_rank <= rank <= max_rank]
        return tuple(self.size(least) for _ in range(self.pick(*ranks)))

    def narrowed(self, shape):
        """A shape that broadcasts to `shape`."""
        kept = shape[self.pick(0, *range(len(shape) + 1)) :]
        return tuple(self.pick(size, size, 1) for size in kept)

    def dim(self, x):
        """An axis of x, counted from either end."""
        return self.integer(-max(x.ndim, 1), max(x.ndim, 1) - 1)

    def dims(self, x):
        return tuple(dim for dim in range(x.ndim) if not self.flag())

    def order(self, count):
        return tuple(self.draw(st.permutations(range(count))))

    def floats(self, shape=None):
        """Of either sign, and in either memory order."""
        shape = self.shape() if shape is None else shape
        values = self.random.uniform(0.1, 2, shape) * self.random.choice([-1, 1], shape)
        return np.array(values, order=self.random.choice(["C", "F"]))

    def positive(self, shape=None):
        return np.asarray(abs(self.floats(shape)))

    def mask(self, shape):
        return np.asarray(self.random.random(shape) < 0.6)

    def ids(self, shape, size, low=0):
        return np.asarray(self.random.integers(low, size, shape))

    def broadcasting(self, count):
        shape = self.shape()
        return [self.floats(self.narrowed(shape)) for _ in range(count)]

    def key(self, shape):
        """A NumPy index of any kind. Index arrays may name a place twice."""
        key, picks = [], self.shape(1, 2)
        for size in shape[: self.pick(len(shape), 1)]:
            kind = self.pick("array", "slice", "integer", "mask") if size else "slice"
            if kind == "slice":
                key += [self.draw(st.slices(size)), *self.pick([], [None])]
            elif kind == "integer":
                key.append(self.integer(-size, size - 1))
            elif kind == "array":
                key.append(self.ids(picks, size, -size))
            elif not any(isinstance(item, np.ndarray) for item in key):
                return (*key, self.mask(shape[sum(item is not None for item in key) :][:2]), ...)
            else:
                key.append(slice(None))
        return (*key, ...)


def for_examples(strategy, check, count, shrink=True):
    """Call `check(f, inputs)` on what `strategy(Draw)` returns: the same examples every run."""

    @settings(
        max_examples=count,
        derandomize=True,
        database=None,
        deadline=None,
        suppress_health_check=[HealthCheck.too_slow],
        phases=[Phase.generate, Phase.shrink] if shrink else [Phase.generate],
        report_multiple_bugs=False,
    )
    @given(st.composite(lambda draw: strategy(Draw(draw)))())
    def run(example):
        check(*example)

    run()
