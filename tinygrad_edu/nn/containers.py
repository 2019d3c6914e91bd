"""Lists and dicts that register their items as submodules or parameters."""

from collections import OrderedDict
from collections.abc import Iterable, Iterator, Mapping, MutableMapping
from itertools import groupby
from typing import Any, Self

from ..engine.tensor import Tensor
from .module import Module
from .parameter import Parameter


class _Container(Module):
    """Keeps a list of its items' names, so that `len` and indexing need no search."""

    _kind: type[Any] = Module  # the type of the items

    def __init__(self) -> None:
        super().__init__()
        self._names: list[str] = []

    def __setattr__(self, name: str, value: Any) -> None:
        is_new, was_item = name not in vars(self), isinstance(vars(self).get(name), self._kind)
        super().__setattr__(name, value)
        if is_new and isinstance(value, self._kind):
            self._names.append(name)
        elif was_item != isinstance(value, self._kind):
            self._list_names()

    def __delattr__(self, name: str) -> None:
        super().__delattr__(name)
        self._list_names()

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state, _names=list(state["_names"]))  # a copy needs its own list

    def _list_names(self) -> None:
        self._names = [name for name, _ in self._own(self._kind)]

    def __len__(self) -> int:
        return len(self._names)


class _List(_Container):
    def __iter__(self) -> Iterator[Any]:
        return iter([vars(self)[name] for name in self._names])

    def __setitem__(self, index: int, module: Module) -> None:
        self._put(self._name_at(index), module)

    def _name_at(self, index: int) -> str:
        if not -len(self) <= index < len(self):
            raise IndexError(f"index {index} is out of range for {len(self)} modules")
        return self._names[index]

    def _put(self, name: str, module: Module) -> None:
        if not isinstance(module, Module):
            raise TypeError(f"{type(self).__name__} holds modules, but got {module!r}")
        self.add_module(name, module)

    def append(self, module: Module) -> Self:
        """Add a module at the end."""
        number = len(self)
        while str(number) in vars(self):  # a slice of a Sequential keeps its old numbers
            number += 1
        self._put(str(number), module)
        return self

    def extend(self, modules: Iterable[Module]) -> Self:
        """Add modules at the end."""
        for module in list(modules):
            self.append(module)
        return self


class Sequential(_List):
    """Calls each module on the result of the one before. Give it modules, or one dict of them."""

    def __init__(self, *modules: Any) -> None:
        super().__init__()
        named = len(modules) == 1 and isinstance(modules[0], Mapping)
        for name, module in modules[0].items() if named else enumerate(modules):
            self._put(str(name), module)

    def __getitem__(self, index: int | slice) -> Any:
        if isinstance(index, slice):
            return Sequential(dict(self._own(Module)[index]))
        return getattr(self, self._name_at(index))

    def forward(self, input: Any) -> Any:
        for module in self:
            input = module(input)
        return input


class ModuleList(_List):
    """A list of submodules. `parameters()` would not find modules in a plain Python list."""

    def __init__(self, modules: Iterable[Module] | None = None) -> None:
        super().__init__()
        for number, module in enumerate(() if modules is None else modules):
            self._put(str(number), module)

    def __getitem__(self, index: int | slice) -> Any:
        if isinstance(index, slice):
            return ModuleList(list(self)[index])
        return getattr(self, self._name_at(index))

    def _child_reprs(self) -> list[str]:
        """Consecutive modules with the same repr are shown once, as "(0-5): 6 x Layer(...)"."""
        lines, start = [], 0
        for text, alike in groupby(map(repr, self)):
            count = len(list(alike))
            label = f"({start}-{start + count - 1}): {count} x" if count > 1 else f"({start}):"
            lines.append(f"{label} {text}")
            start += count
        return lines


def _as_parameter(value: Tensor) -> Parameter:
    return value if isinstance(value, Parameter) else Parameter(value)


class ParameterList(_List):
    """A list of parameters. A plain tensor becomes one."""

    _kind = Parameter

    def __init__(self, values: Iterable[Tensor] | None = None) -> None:
        super().__init__()
        for number, value in enumerate(() if values is None else values):
            self._put(str(number), value)

    def __getitem__(self, index: int | slice) -> Any:
        if isinstance(index, slice):
            return ParameterList(list(self)[index])
        return getattr(self, self._name_at(index))

    def _put(self, name: str, value: Any) -> None:
        self.register_parameter(name, _as_parameter(value))


class _Dict(_Container, MutableMapping[str, Any]):
    __eq__, __hash__ = object.__eq__, object.__hash__  # a module is equal only to itself

    def __getitem__(self, key: str) -> Any:
        if not isinstance(value := vars(self).get(key), self._kind):
            raise KeyError(key)
        return value

    def __delitem__(self, key: str) -> None:
        if key not in self:
            raise KeyError(key)
        delattr(self, key)

    def __iter__(self) -> Iterator[str]:
        return iter(self._names.copy())


class ModuleDict(_Dict):
    """A dict of modules, in the order in which they were added."""

    def __init__(self, modules: Any = None) -> None:
        super().__init__()
        self.update(modules or {})

    def __setitem__(self, key: str, module: Module) -> None:
        self.add_module(key, module)


class ParameterDict(_Dict):
    """A dict of parameters. As in PyTorch, the items of a plain dict are added in sorted order."""

    _kind = Parameter

    def __init__(self, parameters: Any = None) -> None:
        super().__init__()
        self.update(parameters or {})

    def __setitem__(self, key: str, value: Tensor) -> None:
        self.register_parameter(key, _as_parameter(value))

    def update(self, parameters: Any) -> None:  # type: ignore[override]
        """Add the parameters of a dict, or (name, parameter) pairs."""
        plain = isinstance(parameters, dict) and not isinstance(parameters, OrderedDict)
        super().update(sorted(parameters.items()) if plain else parameters)
