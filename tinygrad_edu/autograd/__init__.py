"""PyTorch's names for what the engine and the transforms do."""

from ..engine.anomaly import detect_anomaly, set_detect_anomaly
from . import function, functional
from .function import Function, Variable
from .gradients import backward, grad

__all__ = [
    "Function", "Variable", "backward", "detect_anomaly", "function", "functional", "grad",
    "set_detect_anomaly",
]  # fmt: skip
