"""tinygrad-edu: reverse-mode autodiff on NumPy, written to be read.

Read `core.py` first. This file only gathers the public names.
"""

import importlib as _importlib
import typing as _typing
from math import e, inf, nan, pi

from numpy import dtype, iinfo

from . import allocator, autograd, numpy_api, ops
from . import functions as _functions
from . import lazy_names as _lazy_names
from .engine import dtypes as _dtypes
from .engine import mode as _mode
from .engine import registry as _registry
from .engine.arguments import device
from .engine.dtypes import *
from .engine.dtypes import bool_ as bool
from .engine.families import Broadcasting, Elementwise, LinearMap
from .engine.interpreter import Size
from .engine.mode import *
from .engine.op import Op, unfused
from .engine.printing import set_printoptions
from .engine.tensor import Tensor
from .engine.traits import IndexedGrad, Saved
from .engine.writes import with_out as _with_out
from .functions import *
from .ops.creation import from_numpy, full_like, ones_like, tensor, zeros_like
from .ops.creation import shared_tensor as as_tensor
from .ops.fused.declare import fused
from .ops.random import (
    Generator,
    get_rng_state,
    manual_seed,
    rand_like,
    randint_like,
    randn_like,
    seeded,
    set_rng_state,
)
from .ops.scans import associative_scan, scan
from .porting import devices as _devices
from .porting import graph as _graph
from .porting import imports as _imports
from .porting import types as _types
from .porting.devices import *
from .porting.imports import *
from .porting.lacking import LACKING as _LACKING
from .porting.types import *
from .transforms import derivatives as _derivatives
from .transforms.backward_pass import checkpoint
from .transforms.batching import vmap
from .transforms.derivatives import *
from .transforms.tracing.program import program

if _typing.TYPE_CHECKING:  # at run time `__getattr__` imports them on first use
    from . import distributed, distributions, func, linalg, nn, optim, utils
    from . import labs as labs
    from . import models as models
    from . import study as study
    from . import testing as testing
    from .compiler import compile
    from .nn.functional import scaled_dot_product_attention
    from .porting.layer_functions import *
    from .serialization import load, save
    from .study.anomaly import detect_anomaly
    from .study.profiler import profile

__version__ = "0.1.0"

allocator.keep_large_blocks()

float, double, int, long = float32, float64, int32, int64
empty, empty_like = zeros, zeros_like
is_floating_point, numel = Tensor.is_floating_point, Tensor.numel

__all__ = [
    "Broadcasting",
    "Elementwise",
    "Generator",
    "IndexedGrad",
    "LinearMap",
    "Op",
    "Saved",
    "Size",
    "Tensor",
    "as_tensor",
    "associative_scan",
    "autograd",
    "bool",
    "checkpoint",
    "detect_anomaly",
    "device",
    "distributed",
    "distributions",
    "double",
    "dtype",
    "e",
    "empty",
    "empty_like",
    "float",
    "from_numpy",
    "full_like",
    "func",
    "fused",
    "get_rng_state",
    "iinfo",
    "inf",
    "int",
    "is_floating_point",
    "linalg",
    "load",
    "long",
    "manual_seed",
    "nan",
    "nn",
    "numel",
    "ones_like",
    "optim",
    "pi",
    "profile",
    "program",
    "rand_like",
    "randint_like",
    "randn_like",
    "save",
    "scaled_dot_product_attention",
    "scan",
    "seeded",
    "set_printoptions",
    "set_rng_state",
    "tensor",
    "unfused",
    "utils",
    "vmap",
    "zeros_like",
]  # fmt: skip
_LAYER_FUNCTIONS = [
    "binary_cross_entropy_with_logits", "cross_entropy", "dropout", "embedding", "gelu",
    "layer_norm", "linear", "mse_loss", "nll_loss",
]  # fmt: skip
__all__ += ["compile", *_LAYER_FUNCTIONS]
__all__ += _functions.__all__
__all__ += _mode.__all__
__all__ += _dtypes.__all__
__all__ += _devices.__all__
__all__ += _imports.__all__
__all__ += _types.__all__
__all__ += _derivatives.__all__


def _find(name: str) -> object:
    """Import a name on first use, as in `tg.utils.data`, or explain why it does not exist."""
    if name in _LACKING:
        raise AttributeError(f"{name}: {_LACKING[name]}")
    if name.endswith("_") and name[:-1] in _registry.IN_PLACE:  # relu_(x) is x.relu_()
        return getattr(Tensor, name)
    if name in _LAYER_FUNCTIONS:
        functions = _importlib.import_module(f"{__name__}.porting.layer_functions")
        return globals().setdefault(name, _with_out(getattr(functions, name)))
    if name in _lazy_names.HOMES:
        return _lazy_names.import_lazily(__name__, name)
    if name in __all__ or name in ("labs", "models", "study", "testing"):
        return _importlib.import_module(f"{__name__}.{name}")
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


if not _typing.TYPE_CHECKING:  # if mypy saw a `__getattr__`, it would accept every misspelt name
    __getattr__ = _find
