"""Lists and dicts whose contents count as parts of the module that owns them."""

from collections import OrderedDict
from collections.abc import Iterable, Iterator, MutableMapping
from typing import Any

from ...autograd.tensor import Tensor
from ..containers import _Container, _Row
from ..module import Module
from ..parameter import Parameter


def _as_parameter(value: Any) -> Parameter:
    return value if isinstance(value, Parameter) else Parameter(value)


class ParameterList(_Row):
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
    __eq__, __hash__ = object.__eq__, object.__hash__  # a module is equal to itself alone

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
    """A dict of parameters. As in PyTorch, those of a plain dict go in sorted by name."""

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
