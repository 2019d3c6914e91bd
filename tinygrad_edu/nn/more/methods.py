"""The methods of a `Module` that are mere conveniences."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, Any, Self

from ...autograd.more.lacking import refusal
from ..parameter import Parameter
from .hooks import Hooks


class Conveniences(Hooks):
    """A base of `Module`, and no class to use alone."""

    if TYPE_CHECKING:
        _places: frozenset[str]

        def children(self) -> Iterator[Any]: ...
        def parameters(self) -> Iterator[Parameter]: ...

    def apply(self, fn: Callable[[Any], Any]) -> Self:
        """Call `fn` on every module below this one, and then on this one."""
        for child in self.children():
            child.apply(fn)
        fn(self)
        return self

    def requires_grad_(self, requires_grad: bool = True) -> Self:
        """Thaw all parameters, or with False freeze them."""
        for parameter in self.parameters():
            parameter.requires_grad = requires_grad
        return self

    def add_module(self, name: str, module: Any) -> None:
        """Set a module, or None, as an attribute."""
        self._add(name, module, Conveniences, "Module")

    def register_parameter(self, name: str, param: Parameter | None) -> None:
        """Set a parameter, or None, as an attribute."""
        self._add(name, param, Parameter, "Parameter")

    def _add(self, name: str, value: Any, kind: type, what: str) -> None:
        if not isinstance(value, kind | None):
            raise TypeError(f"{name!r} must be a {what} or None, but got {type(value).__name__}")
        if not name or "." in name or not isinstance(getattr(self, name, None), kind | None):
            raise KeyError(f"a {what} needs an unused name without dots, but got {name!r}")
        if value is None:
            self._places |= {name}
        setattr(self, name, value)

    def get_submodule(self, target: str) -> Any:
        """The module at a dotted path, such as "layers.0.attention"."""
        module: Any = self
        for name in target.split(".") if target else ():
            module = getattr(module, name, None)
            if not isinstance(module, Conveniences):
                raise AttributeError(f"{type(self).__name__} has no module at {target!r}")
        return module

    def cpu(self) -> Self:
        """This module, which is on the CPU already."""
        return self

    bfloat16, cuda, half = map(refusal, ("bfloat16", "cuda", "half"))

    def _show(self, *names: str) -> str:
        """Some attributes, for an `extra_repr`."""
        return ", ".join(f"{name}={getattr(self, name)!r}" for name in names)
