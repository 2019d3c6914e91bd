"""assert_close decides as PyTorch's does, and names the element that differs."""

import numpy as np
import pytest

import tinygrad_edu as tg
from tinygrad_edu.testing import assert_close

from .helpers import failure


@pytest.mark.parametrize(
    ("actual", "expected", "options"),
    [
        (np.float32([1, 2]), np.float32([1, 2.000001]), {}),
        (np.float32([1, 2]), np.float32([1, 2.0001]), {}),
        (np.float64([1, 2]), np.float64([1, 2.000001]), {}),
        (np.float64([1, 2]), np.float64([1, 2.01]), {"rtol": 0.01, "atol": 0}),
        (np.float32([1]), np.float64([1]), {}),
        (np.float32([1]), np.float64([1 + 1e-6]), {"check_dtype": False}),
        (np.ones(2), np.ones((1, 2)), {}),
        (np.array([np.nan]), np.array([np.nan]), {}),
        (np.array([np.nan, np.inf]), np.array([np.nan, np.inf]), {"equal_nan": True}),
        (np.array([2**60]), np.array([2**60 + 1]), {}),
        ({"a": [1.0, None]}, {"a": (1.0, None)}, {}),
        ({"a": 1.0}, {"b": 1.0}, {}),
        ([1.0, 2.0], [1.0], {}),
    ],
)
def test_assert_close_judges_as_pytorchs_does(actual, expected, options):
    def passes(check):
        try:
            check(actual, expected, **options)
        except AssertionError:
            return False
        return True

    assert passes(assert_close) == passes(pytest.importorskip("torch").testing.assert_close)


def test_assert_close_names_the_place():
    actual = {"w": tg.tensor([1.0, 2.0, 9.0], requires_grad=True)}
    message = failure(actual, {"w": tg.tensor([1.0, 2.5, 3.0])}, check=assert_close)
    assert message.startswith("actual['w'] differs in 2 of 3 elements, most at (2,): 9.0 for 3.0")
