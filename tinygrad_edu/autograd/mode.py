"""Switches that change how ops run. Each thread has its own."""

import functools
import inspect
import threading
from collections.abc import Callable, Generator
from typing import Any, TypeVar, cast, overload

Decorated = TypeVar("Decorated", bound=Callable[..., Any])


class _Mode(threading.local):
    recording = True  # ops on tensors that require a gradient add nodes to the graph
    unfused = False  # fused ops run their `reference`
    initialising = True  # `nn.init` draws random weights, as it does except in `skip_init`
    in_rule = False  # a rule is being recorded, so a value must not escape as a Python number
    modules: tuple[Any, ...] = ()  # weak references to the modules now running, outermost first
    observers: tuple[Any, ...] = ()  # each `Observer` whose block is open, the innermost last


mode = _Mode()


class switch:
    """Set one switch for a `with` block, or for each call of a decorated function."""

    def __init__(self, name: str, value: Any) -> None:
        self.name, self.value = name, value
        self.previous: list[Any] = []

    def __enter__(self) -> None:
        self.previous.append(getattr(mode, self.name))
        setattr(mode, self.name, self.value)

    def __exit__(self, *exception: object) -> None:
        setattr(mode, self.name, self.previous.pop())

    def __call__(self, function: Decorated) -> Decorated:
        def call(*args: Any, **kwargs: Any) -> Any:
            with switch(self.name, self.value):
                return function(*args, **kwargs)

        def iterate(*args: Any, **kwargs: Any) -> Generator[Any, Any, Any]:
            # A generator's caller runs between the items, and must see its own mode.
            generator = function(*args, **kwargs)
            resume, sent = generator.send, None
            try:
                while True:
                    item = self(resume)(sent)
                    try:
                        resume, sent = generator.send, (yield item)
                    except BaseException as thrown:  # by close(), too
                        resume, sent = generator.throw, thrown
            except StopIteration as end:
                return end.value

        wrapper = iterate if inspect.isgeneratorfunction(function) else call
        return cast(Decorated, functools.wraps(function)(wrapper))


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
    return switch("unfused", True)
