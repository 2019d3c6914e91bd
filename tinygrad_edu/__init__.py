"""tinygrad-edu: reverse-mode autodiff on NumPy, written to be read.

An op is a few lines of plain NumPy. A Tensor is an array that remembers which op made it.
"""

import importlib as _importlib
from typing import TYPE_CHECKING as _TYPE_CHECKING
from typing import Any as _Any

from . import allocator, autograd, ops
from .autograd.anomaly import detect_anomaly
from .autograd.creation import (
    arange,
    eye,
    from_numpy,
    full,
    full_like,
    linspace,
    ones,
    ones_like,
    rand,
    rand_like,
    randint,
    randint_like,
    randn,
    randn_like,
    tensor,
    zeros,
    zeros_like,
)
from .autograd.mode import enable_grad, is_grad_enabled, no_grad, unfused
from .autograd.more import devices as _devices
from .autograd.more import functions as _functions
from .autograd.more import modes as _modes
from .autograd.more.devices import *  # noqa: F403
from .autograd.more.functions import *  # noqa: F403
from .autograd.more.lacking import LACKING as _LACKING
from .autograd.more.modes import *  # noqa: F403
from .autograd.profiler import profile
from .autograd.tensor import Tensor
from .autograd.transforms import grad, hessian, hvp, jacobian, jvp, value_and_grad, vjp
from .ops import *  # noqa: F403
from .ops.device import device
from .ops.dtypes import bool_ as bool
from .ops.dtypes import float32, float64, int32, int64
from .ops.more import *  # noqa: F403
from .ops.op import IndexedGrad, Op, Saved
from .ops.random import Generator, manual_seed, seeded
from .serialization import load, save

if _TYPE_CHECKING:  # at run time `__getattr__` imports them on first use
    from . import backends, distributions, func, linalg, nn, optim, utils

__version__ = "0.1.0"

allocator.keep_large_blocks()

float, double, int, long = float32, float64, int32, int64

__all__ = [
    "Generator",
    "IndexedGrad",
    "Op",
    "Saved",
    "Tensor",
    "arange",
    "autograd",
    "backends",
    "bool",
    "detect_anomaly",
    "device",
    "distributions",
    "double",
    "enable_grad",
    "eye",
    "float",
    "float32",
    "float64",
    "from_numpy",
    "full",
    "full_like",
    "func",
    "grad",
    "hessian",
    "hvp",
    "int",
    "int32",
    "int64",
    "is_grad_enabled",
    "jacobian",
    "jvp",
    "linalg",
    "linspace",
    "load",
    "long",
    "manual_seed",
    "nn",
    "no_grad",
    "ones",
    "ones_like",
    "optim",
    "profile",
    "rand",
    "rand_like",
    "randint",
    "randint_like",
    "randn",
    "randn_like",
    "save",
    "seeded",
    "tensor",
    "unfused",
    "utils",
    "value_and_grad",
    "vjp",
    "zeros",
    "zeros_like",
]
__all__ += ops.__all__
__all__ += ops.more.__all__
__all__ += _devices.__all__
__all__ += _functions.__all__
__all__ += _modes.__all__


def __getattr__(name: str) -> _Any:
    """Explain a name that we lack, or import a submodule on first use, as in `tg.utils.data`."""
    if name in _LACKING:
        raise AttributeError(f"{name}: {_LACKING[name]}")
    if name in __all__ or name in ("models", "study", "testing"):
        return _importlib.import_module(f"{__name__}.{name}")
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
