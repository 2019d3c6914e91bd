"""PyTorch's names for what the engine and the transforms do."""

from ..engine.anomaly import detect_anomaly, set_detect_anomaly
from ..transforms.passes import backward, grad
from . import function, functional
from .checks import gradcheck, gradgradcheck
from .function import Function, Variable

__all__ = [
    "Function", "Variable", "backward", "detect_anomaly", "function", "functional", "grad",
    "gradcheck", "gradgradcheck", "set_detect_anomaly",
]  # fmt: skip
