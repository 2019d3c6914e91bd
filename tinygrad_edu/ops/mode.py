"""Switches that change how ops run. Each thread has its own."""

import contextvars
import functools
import inspect
import threading
from collections.abc import Callable, Generator
from typing import Any, TypeVar, cast

import numpy as np

from .decorators import wrapper_for

Decorated = TypeVar("Decorated", bound=Callable[..., Any])


class _Mode(threading.local):
    recording = True  # ops on tensors that require a gradient add nodes to the graph
    initialising = True  # `nn.init` draws random weights, as it does except in `skip_init`
    in_rule = False  # a rule is being recorded, so a value must not escape as a Python number
    program: Any = None  # the level that is tracing one
    levels: tuple[Any, ...] = ()  # those that transforms have opened, the innermost last
    modules: tuple[Any, ...] = ()  # weak references to the modules now running, outermost first
    observers: tuple[Any, ...] = ()  # each `Observer` whose block is open, the innermost last


mode = _Mode()

# NumPy keeps np.errstate in a context variable. To set that costs a tenth of entering np.errstate.
_quiet_context = contextvars.Context()
_quiet_context.run(np.seterr, all="ignore")
((numpy_errors, QUIET),) = _quiet_context.items()


class switch:
    """Set one switch for a `with` block, or for each call of a decorated function.

    A `value` that is a function gives the new value from the old one.
    """

    def __init__(self, name: str, value: Any) -> None:
        self.name, self.value = name, value
        self.previous: list[Any] = []

    def __enter__(self) -> None:
        self.previous.append(old := getattr(mode, self.name))
        setattr(mode, self.name, self.value(old) if callable(self.value) else self.value)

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
        remake = functools.partial(switch(self.name, self.value), function)
        return cast(Decorated, wrapper_for(function, functools.wraps(function)(wrapper), remake))
