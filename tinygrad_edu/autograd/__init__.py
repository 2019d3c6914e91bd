"""The engine. Read `graph.py`, then `backward.py`, then `__tinygrad_op__` in `tensor.py`."""

from . import functional
from .anomaly import detect_anomaly
from .functional import grad
from .more.custom_function import Function, Variable
from .more.modes import set_detect_anomaly

__all__ = ["Function", "Variable", "detect_anomaly", "functional", "grad", "set_detect_anomaly"]
