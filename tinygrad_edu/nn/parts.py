"""A dict view of a module's parameters, buffers or submodules."""

from collections.abc import Iterator, MutableMapping
from typing import Any

from ..engine.tensor import Tensor
from .parameter import Parameter


class Parts(MutableMapping[str, Any]):
    """Reads and writes the module's attributes. If `kind` is Tensor, it selects the buffers."""

    def __init__(self, module: Any, kind: type) -> None:
        self.module, self.kind = module, kind

    def _holds(self, name: str, value: Any) -> bool:
        is_buffer = name in self.module._persistent
        return is_buffer if self.kind is Tensor else isinstance(value, self.kind)

    def copy(self) -> dict[str, Any]:
        """Return the current items as a plain dict."""
        return {name: x for name, x in vars(self.module).items() if self._holds(name, x)}

    def __getitem__(self, name: str) -> Any:
        if not self._holds(name, value := vars(self.module)[name]):
            raise KeyError(name)
        return value

    def __setitem__(self, name: str, value: Any) -> None:
        if self.kind is Tensor:
            self.module._persistent = {name: True, **self.module._persistent}
        elif self.kind is Parameter and type(value) is Tensor:
            # The tensor stays in its graph, which meta-learning needs.
            value = value._current()._shallow_copy(Parameter)
        setattr(self.module, name, value)

    def __delitem__(self, name: str) -> None:
        if name not in self:
            raise KeyError(name)
        delattr(self.module, name)
        self.module._persistent = {n: v for n, v in self.module._persistent.items() if n != name}

    def __iter__(self) -> Iterator[str]:
        return iter(self.copy())

    def __len__(self) -> int:
        return len(self.copy())

    def __repr__(self) -> str:
        return repr(self.copy())
