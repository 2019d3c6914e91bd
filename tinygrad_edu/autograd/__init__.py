"""`torch.autograd`: the engine and the transforms, under PyTorch's names."""

from functools import partial
from typing import TYPE_CHECKING

from ..lazy_names import import_lazily
from ..transforms.backward_pass import backward, grad
from . import function, functional
from .checks import gradcheck, gradgradcheck
from .function import Function

if TYPE_CHECKING:
    from ..porting.graph import Variable
    from ..study.anomaly import detect_anomaly, set_detect_anomaly
else:
    __getattr__ = partial(import_lazily, __name__)

__all__ = [
    "Function", "Variable", "backward", "detect_anomaly", "function", "functional", "grad",
    "gradcheck", "gradgradcheck", "set_detect_anomaly",
]  # fmt: skip
