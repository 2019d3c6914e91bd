"""Turning recording, and fused ops, on and off."""

from collections.abc import Callable
from typing import Any, overload

from ..ops.mode import Decorated, mode, switch
from ..ops.observer import UNFUSED

__all__ = [
    "enable_grad", "inference_mode", "is_grad_enabled", "no_grad", "set_grad_enabled", "unfused",
]  # fmt: skip


@overload
def no_grad() -> switch: ...
@overload
def no_grad(function: Decorated) -> Decorated: ...
def no_grad(function: Callable[..., Any] | None = None) -> Any:
    """Record nothing, in a `with no_grad():` block or a decorated function."""
    return switch("recording", False)(function) if function else switch("recording", False)


@overload
def enable_grad() -> switch: ...
@overload
def enable_grad(function: Decorated) -> Decorated: ...
def enable_grad(function: Callable[..., Any] | None = None) -> Any:
    """Record again inside `no_grad`."""
    return switch("recording", True)(function) if function else switch("recording", True)


def is_grad_enabled() -> bool:
    """Whether this thread is recording."""
    return mode.recording


def unfused() -> switch:
    """In a `with unfused():` block, each fused op runs as its textbook formula in primitives."""
    return switch("observers", lambda observers: (UNFUSED, *observers))


class Setting(switch):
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
    return Setting("recording", bool(mode))


def inference_mode(mode: bool | Callable[..., Any] = True) -> Any:
    """The same as `no_grad`. With `False`, the same as `enable_grad`."""
    return switch("recording", False)(mode) if callable(mode) else switch("recording", not mode)
