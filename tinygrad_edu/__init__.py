"""tinygrad-edu: reverse-mode autodiff on NumPy, written to be read.

An op is a few lines of plain NumPy. Everything else is a short interpreter of ops.
"""

import importlib as _importlib
from math import e, inf, nan, pi
from typing import TYPE_CHECKING as _TYPE_CHECKING
from typing import Any as _Any

from numpy import dtype, iinfo

from . import allocator, autograd, ops
from .engine.anomaly import detect_anomaly
from .engine.conversion import is_floating_point, numel
from .engine.creation import (
    arange,
    eye,
    from_numpy,
    full,
    full_like,
    linspace,
    logspace,
    ones,
    ones_like,
    tensor,
    zeros,
    zeros_like,
)  # fmt: skip
from .engine.creation import shared_tensor as as_tensor
from .engine.modes import (
    enable_grad,
    inference_mode,
    is_grad_enabled,
    no_grad,
    set_grad_enabled,
    unfused,
)  # fmt: skip
from .engine.profiler import profile
from .engine.sampling import (
    bernoulli,
    get_rng_state,
    normal,
    rand,
    rand_like,
    randint,
    randint_like,
    randn,
    randn_like,
    randperm,
    set_rng_state,
)  # fmt: skip
from .engine.tensor import Size, Tensor
from .engine.writes import with_out as _with_out
from .ops import *  # noqa: F403
from .ops.device import device
from .ops.dtypes import bool_ as bool
from .ops.dtypes import (
    float32,
    float64,
    get_default_dtype,
    int8,
    int16,
    int32,
    int64,
    set_default_dtype,
    uint8,
)
from .ops.families import Broadcasting, Elementwise, LinearMap
from .ops.op import Op
from .ops.random import Generator, manual_seed, seeded
from .ops.results import IndexedGrad, Saved
from .porting.devices import (
    GradScaler,
    accelerator,
    amp,
    autocast,
    backends,
    cuda,
    get_default_device,
    get_num_threads,
    mps,
    set_default_device,
    set_num_threads,
    use_deterministic_algorithms,
    xpu,
)  # fmt: skip
from .porting.imports import bfloat16, float16, half, jit, multiprocessing, onnx, stand_in_for_torch
from .porting.lacking import LACKING as _LACKING
from .porting.types import (
    BoolTensor,
    ByteTensor,
    DoubleTensor,
    FloatTensor,
    IntTensor,
    LongTensor,
    finfo,
    is_tensor,
)  # fmt: skip
from .transforms.batch import vmap
from .transforms.checkpointing import checkpoint
from .transforms.derivatives import grad, hessian, hvp, jacfwd, jacobian, jvp, value_and_grad, vjp
from .transforms.program import program

if _TYPE_CHECKING:  # at run time `__getattr__` imports them on first use
    from . import distributed, distributions, func, linalg, nn, optim, utils
    from .serialization import load, save

__version__ = "0.1.0"

allocator.keep_large_blocks()

float, double, int, long = float32, float64, int32, int64
_MAKERS = "arange eye full linspace logspace normal ones rand randint randn randperm zeros"
for _name in (*ops.__all__, "bernoulli", *_MAKERS.split()):  # methods and `ops` have no `out=`
    globals()[_name] = _with_out(globals()[_name], sets_dtype=_name in _MAKERS.split())
empty, empty_like = zeros, zeros_like

__all__ = [
    "BoolTensor",
    "Broadcasting",
    "ByteTensor",
    "DoubleTensor",
    "Elementwise",
    "FloatTensor",
    "Generator",
    "GradScaler",
    "IndexedGrad",
    "IntTensor",
    "LinearMap",
    "LongTensor",
    "Op",
    "Saved",
    "Size",
    "Tensor",
    "accelerator",
    "amp",
    "arange",
    "as_tensor",
    "autocast",
    "autograd",
    "backends",
    "bernoulli",
    "bfloat16",
    "bool",
    "checkpoint",
    "cuda",
    "detect_anomaly",
    "device",
    "distributed",
    "distributions",
    "double",
    "dtype",
    "e",
    "empty",
    "empty_like",
    "enable_grad",
    "eye",
    "finfo",
    "float",
    "float16",
    "float32",
    "float64",
    "from_numpy",
    "full",
    "full_like",
    "func",
    "get_default_device",
    "get_default_dtype",
    "get_num_threads",
    "get_rng_state",
    "grad",
    "half",
    "hessian",
    "hvp",
    "iinfo",
    "inf",
    "inference_mode",
    "int",
    "int8",
    "int16",
    "int32",
    "int64",
    "is_floating_point",
    "is_grad_enabled",
    "is_tensor",
    "jacfwd",
    "jacobian",
    "jit",
    "jvp",
    "linalg",
    "linspace",
    "load",
    "logspace",
    "long",
    "manual_seed",
    "mps",
    "multiprocessing",
    "nan",
    "nn",
    "no_grad",
    "normal",
    "numel",
    "ones",
    "ones_like",
    "onnx",
    "optim",
    "pi",
    "profile",
    "program",
    "rand",
    "rand_like",
    "randint",
    "randint_like",
    "randn",
    "randn_like",
    "randperm",
    "save",
    "seeded",
    "set_default_device",
    "set_default_dtype",
    "set_grad_enabled",
    "set_num_threads",
    "set_rng_state",
    "stand_in_for_torch",
    "tensor",
    "uint8",
    "unfused",
    "use_deterministic_algorithms",
    "utils",
    "value_and_grad",
    "vjp",
    "vmap",
    "xpu",
    "zeros",
    "zeros_like",
]  # fmt: skip
__all__ += ops.__all__


def __getattr__(name: str) -> _Any:
    """Explain a name that we lack, or import a submodule on first use, as in `tg.utils.data`."""
    if name in _LACKING:
        raise AttributeError(f"{name}: {_LACKING[name]}")
    if name.endswith("_") and name[:-1] in ops.registry.IN_PLACE:  # relu_(x) is x.relu_()
        return getattr(Tensor, name)
    if name in ("load", "save"):
        return getattr(_importlib.import_module(f"{__name__}.serialization"), name)
    if name in __all__ or name in ("labs", "models", "study", "testing"):
        return _importlib.import_module(f"{__name__}.{name}")
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
