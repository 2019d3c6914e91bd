"""Settings that change how ops run, such as grad mode. Each thread has its own."""

import contextvars
import functools
import inspect
import threading
from collections.abc import Callable, Generator
from typing import Any, TypeVar, cast, overload

import numpy as np

from .decorators import wrapper_for

__all__ = ["enable_grad", "inference_mode", "is_grad_enabled", "no_grad", "set_grad_enabled"]

Decorated = TypeVar("Decorated", bound=Callable[..., Any])


class _Mode(threading.local):
    recording = True  # grad mode: ops on tensors that require a gradient add nodes to the graph
    initialising = True  # `nn.init` draws random weights; only `skip_init` turns this off
    in_backward = False  # a backward function is being recorded, for a higher derivative
    interpreters: tuple[Any, ...] = ()  # the open transforms and observers, the innermost last
    tracer: Any = None  # the interpreter that is writing down a trace, for `program` or `compile`
    modules: tuple[Any, ...] = ()  # weak references to the running modules, the outermost first


mode = _Mode()

# NumPy keeps np.errstate in a context variable. Setting it is ten times as fast as np.errstate.
_quiet_context = contextvars.Context()
_quiet_context.run(np.seterr, all="ignore")
((numpy_errors, QUIET),) = _quiet_context.items()


class switch:
    """Change one field of `mode` for a `with` block, or for each call of a decorated function."""

    def __init__(self, name: str, value: object) -> None:
        self.name, self.value = name, value
        self.previous: list[object] = []

    def new_value(self, old: Any) -> object:
        """What the field is set to. A subclass may compute it from the old value."""
        return self.value

    def __enter__(self) -> None:
        self.previous.append(old := getattr(mode, self.name))
        setattr(mode, self.name, self.new_value(old))

    def __exit__(self, *exception: object) -> None:
        setattr(mode, self.name, self.previous.pop())

    def __call__(self, function: Decorated) -> Decorated:
        def call(*args: object, **kwargs: object) -> object:
            old = getattr(mode, self.name)
            setattr(mode, self.name, self.new_value(old))
            try:
                return function(*args, **kwargs)
            finally:
                setattr(mode, self.name, old)

        def iterate(*args: object, **kwargs: object) -> Generator[object, object, object]:
            # A generator's caller runs between the items, and must see its own mode.
            generator = function(*args, **kwargs)
            resume, sent = generator.send, None
            try:
                while True:
                    item = self(resume)(sent)
                    try:
                        resume, sent = generator.send, (yield item)
                    except BaseException as thrown:  # `close()` also arrives here
                        resume, sent = generator.throw, thrown
            except StopIteration as end:
                return end.value

        wrapper = iterate if inspect.isgeneratorfunction(function) else call
        remake = functools.partial(self, function)
        return cast(Decorated, wrapper_for(function, functools.wraps(function)(wrapper), remake))


class ImmediateSwitch(switch):
    """Takes effect at once. It is undone only if it is then used for a block or a function."""

    def __init__(self, name: str, value: object) -> None:
        super().__init__(name, value)
        super().__enter__()

    def __enter__(self) -> None:
        if not self.previous:  # otherwise the constructor has just done it
            super().__enter__()

    def __call__(self, function: Decorated) -> Decorated:
        if self.previous:
            self.__exit__()
        return super().__call__(function)


@overload
def no_grad() -> switch: ...
@overload
def no_grad(function: Decorated) -> Decorated: ...
def no_grad(function: Decorated | None = None) -> switch | Decorated:
    """Record nothing, in a `with no_grad():` block or a decorated function."""
    return switch("recording", False)(function) if function else switch("recording", False)


@overload
def enable_grad() -> switch: ...
@overload
def enable_grad(function: Decorated) -> Decorated: ...
def enable_grad(function: Decorated | None = None) -> switch | Decorated:
    """Record again inside `no_grad`."""
    return switch("recording", True)(function) if function else switch("recording", True)


def is_grad_enabled() -> bool:
    """Whether this thread is recording."""
    return mode.recording


def set_grad_enabled(mode: bool) -> switch:
    """Turn recording on or off: from now on, for a `with` block, or for a decorated function."""
    return ImmediateSwitch("recording", bool(mode))


@overload
def inference_mode(mode: bool = True) -> switch: ...
@overload
def inference_mode(mode: Decorated) -> Decorated: ...
def inference_mode(mode: bool | Decorated = True) -> switch | Decorated:
    """The same as `no_grad`. With `False`, the same as `enable_grad`."""
    return switch("recording", False)(mode) if callable(mode) else switch("recording", not mode)
