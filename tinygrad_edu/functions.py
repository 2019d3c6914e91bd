"""The functions `tinygrad_edu.name(...)`: those of `ops`, with PyTorch's `out=` argument added.

`make generated` lists them in `functions.pyi`, so that editors and mypy see them too.
"""

import importlib

from .engine.registry import FUNCTIONS, public
from .engine.tensor import Tensor
from .engine.writes import with_out
from .ops import creation, random

_CREATION = "arange", "eye", "full", "linspace", "logspace", "ones", "zeros"
_RANDOM = "normal", "rand", "randint", "randn", "randperm"
# These compute their result in the dtype of `out`.
_TYPED_BY_OUT = *_CREATION, *_RANDOM, "cumprod", "cumsum", "mean", "prod", "sum"

_functions = {
    **FUNCTIONS,
    **{name: getattr(creation, name) for name in _CREATION},
    **{name: getattr(random, name) for name in _RANDOM},
}
for _name, _function in _functions.items():
    globals()[_name] = with_out(_function, sets_dtype=_name in _TYPED_BY_OUT)

__all__ = sorted(_functions)


@public("gelu", function=False)  # the formula is in `nn`, which is imported on first use
def _gelu(input: Tensor, approximate: str = "none") -> Tensor:
    """x Φ(x), a smooth ReLU. `approximate="tanh"` is the form that GPT-2 uses."""
    return importlib.import_module("tinygrad_edu.nn.functional").gelu(input, approximate)
