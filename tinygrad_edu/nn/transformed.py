"""What `checkpoint`, `program`, `vmap` and similar functions return when they get a module."""

import operator
from collections.abc import Callable, Iterator, Mapping
from typing import Any, Self, TypeVar

from ..engine.decorators import Function, wrapper_for
from ..engine.tensor import Tensor
from .module import IncompatibleKeys, Module

T = TypeVar("T")


class Transformed(Module):
    """A module that is called through a transform.

    It has no state of its own. Weights, names, attributes and hooks are those of the inner module,
    so a state dict has the same keys with and without the transform.
    """

    _wrapped: Module
    _call: Function
    _remake: Function
    _orig_mod = property(lambda self: self._wrapped)  # PyTorch's name for the inner module

    def __init__(self, module: Module, call: Function, remake: Function) -> None:
        vars(self).update(_wrapped=module, _call=call, _remake=remake)

    def forward(self, *args: Any, **kwargs: Any) -> Any:
        return self._call(*args, **kwargs)

    __call__ = forward  # the inner module runs the hooks

    def __getattr__(self, name: str) -> Any:
        # A program's `source` is found too, unless the module has an attribute with that name.
        is_transforms = hasattr(type(self._call), name) and not hasattr(self._wrapped, name)
        return getattr(self._call if is_transforms else self._wrapped, name)

    def __setattr__(self, name: str, value: Any) -> None:
        setattr(self._wrapped, name, value)

    def __delattr__(self, name: str) -> None:
        delattr(self._wrapped, name)

    def __getitem__(self, index: Any) -> Any:
        return self.__getattr__("__getitem__")(index)

    def __reduce__(self) -> tuple[Function, tuple[Function]]:
        """A deep copy applies the transform again, to a copy of the inner module."""
        return operator.call, (self._remake,)

    def __repr__(self) -> str:
        return f"Transformed({self._wrapped!r})"

    def _own(self, kind: type[T]) -> list[tuple[str, T]]:
        return self._wrapped._own(kind)

    def _unwrapped(self) -> Module:
        return self._wrapped._unwrapped()

    def _walk(self, path: str = "") -> Iterator[tuple[str, Module]]:
        return self._wrapped._walk(path)

    # The inner module's class may have its own version of each of the next methods.

    def train(self, mode: bool = True) -> Self:
        self._wrapped.train(mode)
        return self

    def apply(self, fn: Callable[[Any], Any]) -> Self:
        self._wrapped.apply(fn)
        return self

    def state_dict(self) -> dict[str, Tensor]:
        return self._wrapped.state_dict()

    def load_state_dict(
        self, state_dict: Mapping[str, Any], strict: bool = True
    ) -> IncompatibleKeys:
        return self._wrapped.load_state_dict(state_dict, strict)


# `Module` defines these on its class, so Python would find them there and not call `__getattr__`.
_SHARED = (
    "training",
    "_persistent",
    "_reserved_names",
    "_hooks",
    "_parameters",
    "_modules",
    "_buffers",
)


def _from_inner_module(name: str) -> property:
    return property(lambda self: getattr(self._wrapped, name))


for _name in _SHARED:
    setattr(Transformed, _name, _from_inner_module(_name))

wrapper_for.register(Module, Transformed)
