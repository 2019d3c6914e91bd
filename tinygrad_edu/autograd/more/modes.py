"""PyTorch's further ways to set a mode."""

from collections.abc import Callable
from typing import Any

from ..anomaly import detect_anomaly
from ..mode import Decorated, switch
from ..mode import mode as current

__all__ = ["inference_mode", "set_grad_enabled", "use_deterministic_algorithms"]


class _Setting(switch):
    """A switch that is set at once, and put back only if it is used for a block or a function."""

    def __init__(self, name: str, value: Any) -> None:
        super().__init__(name, value)
        super().__enter__()

    def __enter__(self) -> None:
        if not self.previous:  # else the constructor has just done it
            super().__enter__()

    def __call__(self, function: Decorated) -> Decorated:
        self.__exit__()
        return super().__call__(function)


def set_grad_enabled(mode: bool) -> switch:
    """Turn recording on or off: from now on, for a `with` block, or for a decorated function."""
    return _Setting("recording", bool(mode))


def set_detect_anomaly(mode: bool) -> switch:
    """Turn `detect_anomaly` on or off: from now on, or for a `with` block."""
    others = [x for x in current.observers if not isinstance(x, detect_anomaly)]
    return _Setting("observers", (detect_anomaly(), *others) if mode else tuple(others))


def inference_mode(mode: bool | Callable[..., Any] = True) -> Any:
    """The same as `no_grad`. With `False`, the same as `enable_grad`."""
    return switch("recording", False)(mode) if callable(mode) else switch("recording", not mode)


def use_deterministic_algorithms(mode: bool, *, warn_only: bool = False) -> None:
    """Nothing to do, since one seed always gives one result."""
