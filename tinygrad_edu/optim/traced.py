"""What lets `program` and `compile` trace an optimizer's step. In eager mode it does little.

The options that a schedule changes become inputs of the trace, so that new values need no new
trace. The optimizer guards everything else about itself.
"""

import contextlib
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from ..engine.dtypes import float64, keep_python_float
from ..engine.interpreter import Tracer
from ..engine.mode import mode
from ..engine.tensor import Tensor

Options = dict[str, Any]
_NOT_FIXED = {"lr", "betas", "momentum", "params", "param_names", "initial_lr"}


def guarded(layout: Callable[[], object]) -> contextlib.AbstractContextManager[None]:
    """A block of optimizer code. Its trace is valid for as long as `layout()` stays the same."""
    return _guarded(layout) if mode.tracer else contextlib.nullcontext()


@contextlib.contextmanager
def _guarded(layout: Callable[[], object]) -> Iterator[None]:
    tracer = mode.tracer
    with tracer.watcher.paused():
        yield
        tracer.assume(layout, "a parameter, an option or the state of the optimizer")


def fixed_options(group: Options) -> object:
    """The options that a trace holds as constants. A momentum of 0 takes another branch."""
    fixed = [[*x] if type(x) is list else x for name, x in group.items() if name not in _NOT_FIXED]
    return fixed, not group.get("momentum")


def options_of(group: Callable[[], Options]) -> Options:
    """A group's options as Python floats, because a NumPy float64 would widen the arithmetic."""
    options = {
        name: float(x) if isinstance(x, np.floating | Tensor) and name != "lr" else x
        for name, x in group().items()
    }
    if "lr" in options:
        options["lr"] = _scheduled(lambda: group()["lr"], "lr")
    if "betas" in options:
        beta1 = _scheduled(lambda: group()["betas"][0], "beta1")
        options["betas"] = beta1, _scheduled(lambda: group()["betas"][1], "beta2")
    if options.get("momentum"):
        options["momentum"] = _scheduled(lambda: group()["momentum"], "momentum")
    return options


def _scheduled(read: Callable[[], float | Tensor], name: str) -> Any:
    if not mode.tracer:
        return float(read())
    if isinstance(value := read(), Tensor):  # the traced function may have written to it
        mode.tracer.assume(lambda: id(read()), name)
        return as_float(value.detach().reshape(()))
    return mode.tracer.number(lambda: float(read()), name)


def as_float(x: Any) -> Any:
    """A 0-d array as a Python float, or a tracer as one that behaves as a Python float."""
    return keep_python_float(x._cast(float64)) if isinstance(x, Tracer) else float(x)


def note_new(optimizer: object) -> None:
    """An optimizer that a traced function makes starts afresh at each call."""
    if mode.tracer:
        mode.tracer.new_objects.append(optimizer)


def kept_between_steps(optimizer: object, state: dict[str, Tensor]) -> dict[str, Tensor]:
    """Tell the tracer that these new tensors are inputs, and not constants."""
    if mode.tracer and optimizer not in mode.tracer.new_objects:
        for tensor in state.values():
            mode.tracer.as_outside(tensor)
    return state


def only_this_once() -> None:
    """Tell the tracer that the next step takes another branch."""
    if mode.tracer:
        mode.tracer.assume(object, "the optimizer's step after its first")
