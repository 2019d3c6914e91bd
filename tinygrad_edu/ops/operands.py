"""The types of an op's inputs, for editors and mypy."""

from typing import TypeVar

import numpy as np

from ..engine.arrays import Array
from ..engine.tensor import Tensor

# An input that may also be an array or a number, such as `other` in `input + other`.
TensorLike = Tensor | Array | np.floating | np.integer | float

# For a function that a `backward` may call: a tensor gives a tensor, and an array gives an array.
TensorOrArray = TypeVar("TensorOrArray", Tensor, Array)
