"""Turn a function into a layer."""

import inspect
from collections.abc import Callable
from typing import Any, ClassVar

from .module import Module

_GIVEN_AT_EACH_CALL = ("input", "target", "x1", "x2", "training", "dtype")


class Wrapper(Module):
    """`class ELU(Wrapper, of=elu)` keeps elu's settings as attributes, and calls it with them."""

    _function: ClassVar[Callable[..., Any]]
    __signature__: ClassVar[inspect.Signature]  # the settings, where `help` finds them too

    def __init_subclass__(cls, of: Callable[..., Any] | None = None) -> None:
        if of is not None:
            arguments = inspect.signature(of).parameters.values()
            settings = [one for one in arguments if one.name not in _GIVEN_AT_EACH_CALL]
            cls._function, cls.__signature__ = of, inspect.Signature(settings)

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__()
        try:
            given = self.__signature__.bind(*args, **kwargs)
        except TypeError as error:
            names = ", ".join(self.__signature__.parameters)
            raise TypeError(f"{type(self).__name__}({names}): {error}") from None
        given.apply_defaults()
        for name, value in given.arguments.items():
            if name.endswith("weight"):  # a loss's weights are saved and cast with the module
                self.register_buffer(name, value)
            else:
                setattr(self, name, value)

    def forward(self, input: Any) -> Any:
        return self._with_settings(input)

    def _with_settings(self, *inputs: Any, **named: Any) -> Any:
        settings = {name: getattr(self, name) for name in self.__signature__.parameters}
        return type(self)._function(*inputs, **named, **settings)

    def extra_repr(self) -> str:
        names = self.__signature__.parameters
        return self._show(*(name for name in names if name != "inplace" or vars(self)[name]))
