"""Weights that are computed from other parameters each time that they are read."""

import contextlib
from collections.abc import Iterator
from contextvars import ContextVar
from typing import Any

from ...engine.arrays import read_only
from ...engine.errors import GraphError, ShapeError
from ...engine.interpreter import open_transforms, raw_array, with_array
from ...engine.mode import no_grad
from ...engine.tensor import Tensor
from ..containers import ModuleDict, ModuleList
from ..module import Module
from ..parameter import Parameter

__all__ = ["cached", "is_parametrized", "register_parametrization", "remove_parametrizations"]

_cache: ContextVar[dict[object, Tensor] | None] = ContextVar("computed weights", default=None)


class ParametrizationList(ModuleList):
    """A chain of parametrizations and its inputs: `original`, or `original0`, `original1` ..."""

    def __init__(self, first: Any, original: Tensor) -> None:
        super().__init__([first])
        start = original.detach()
        with no_grad(), contextlib.suppress(NotImplementedError):
            start = first.right_inverse(start) if hasattr(first, "right_inverse") else start
        self.is_tensor = isinstance(start, Tensor)
        if self.is_tensor:
            self._originals = ["original"]
            original.data = start  # it stays the same object, which an optimizer may hold
            _register(self, "original", original)
            return
        self._originals = [f"original{i}" for i in range(len(start))]
        for name, part in zip(self._originals, start):
            _register(self, name, leaf_like(original, part))

    def forward(self) -> Tensor:
        first, *others = self
        weight = first(*(getattr(self, name) for name in self._originals))
        for module in others:
            weight = module(weight)
        return weight

    @no_grad()
    def right_inverse(self, value: Any) -> None:
        """Change the originals so that the chain gives `value`."""
        for module in reversed(self):
            if not hasattr(module, "right_inverse"):
                raise RuntimeError(
                    f"to be assigned to, {type(module).__name__} needs right_inverse"
                )
            value = module.right_inverse(value)
        for name, part in zip(self._originals, [value] if self.is_tensor else value, strict=True):
            getattr(self, name).data = part.to(getattr(self, name).dtype, copy=True)


def leaf_like(model: Tensor, values: Tensor) -> Tensor:
    """Copy the values into a parameter if `model` is a parameter, and otherwise into a buffer."""
    values = values.detach().clone()
    return Parameter(values, model.requires_grad) if isinstance(model, Parameter) else values


def _register(module: Module, name: str, tensor: Tensor) -> None:
    (module._parameters if isinstance(tensor, Parameter) else module._buffers)[name] = tensor


class _Unwritable(Tensor):
    def _replace_memory(self, values: object) -> None:
        raise GraphError(
            "this is a computed weight, so new data for it would be lost. Assign to the layer's "
            "attribute instead: layer.weight = values."
        )


def unwritable(weight: Tensor) -> Tensor:
    """A computed weight that refuses writes, since the next computation would undo them."""
    weight = weight._current()
    return with_array(weight, read_only(raw_array(weight)))._shallow_copy(_Unwritable)


class ComputedWeight:
    """An attribute that is computed when it is read, like a property that can be pickled."""

    def __init__(self, name: str) -> None:
        self.name = name

    def compute(self, module: Any) -> Tensor:
        """Compute the weight from the module's parametrizations."""
        chain, cache = module.parametrizations[self.name], _cache.get()
        key = chain, *open_transforms()  # each transform must see the weight being computed
        if cache is not None and key not in cache:
            cache[key] = unwritable(chain())
        return unwritable(chain()) if cache is None else cache[key]

    def __get__(self, module: Module | None, cls: type | None = None) -> Any:
        return self if module is None else self.compute(module)

    def __set__(self, module: Any, value: Tensor) -> None:
        module.parametrizations[self.name].right_inverse(value)


def set_computed(module: Module, name: str, computed: ComputedWeight | None) -> None:
    """Make an attribute computed, or a plain one again if `computed` is None.

    A descriptor must live on a class, so the module gets a new subclass.
    """
    module = module._unwrapped()
    plain, weights = getattr(module, "_computed", (type(module), {}))
    weights = {key: value for key, value in (weights | {name: computed}).items() if value}
    title = "Parametrized" * is_parametrized(module) + plain.__name__
    module.__class__ = _class_with(title, plain, weights) if weights else plain


def _class_with(title: str, plain: type, weights: dict[str, ComputedWeight]) -> type:
    def reduce(module: Module) -> tuple[Any, ...]:  # pickle cannot find this class by its name
        return _blank, (title, plain, weights), module.__getstate__()

    members = {"_computed": (plain, weights), "__module__": plain.__module__, "__reduce__": reduce}
    return type(title, (plain,), weights | members)


def _blank(title: str, plain: type, weights: dict[str, ComputedWeight]) -> Module:
    return object.__new__(_class_with(title, plain, weights))


def register_parametrization(
    module: Any, tensor_name: str, parametrization: Module, *, unsafe: bool = False
) -> Any:
    """From now on, `module.weight` is `parametrization(original)`, and training updates `original`.

    `original` starts as the weight, or as `parametrization.right_inverse(weight)` if there is such
    a method. Unless `unsafe`, the result must have the weight's shape and dtype.
    """
    is_parametrized_already = is_parametrized(module, tensor_name)
    if not (is_parametrized_already or tensor_name in {**module._parameters, **module._buffers}):
        raise ValueError(f"{type(module).__name__} has no parameter or buffer {tensor_name!r}")
    parametrization.train(module.training)
    weight = getattr(module, tensor_name)
    before = weight.detach()
    chain = None if is_parametrized_already else ParametrizationList(parametrization, weight)
    after = before if unsafe else parametrization(weight) if chain is None else chain()
    if (after.shape, after.dtype) != (before.shape, before.dtype):
        weight.data = before
        raise ShapeError(
            f"the parametrization turns {before.dtype} {before.shape} into {after.dtype} "
            f"{after.shape}: pass unsafe=True if that is meant"
        )
    if chain is None:
        module.parametrizations[tensor_name].append(parametrization)
        return module

    del (module._parameters if isinstance(weight, Parameter) else module._buffers)[tensor_name]
    if not is_parametrized(module):
        module.parametrizations = ModuleDict()
    module.parametrizations[tensor_name] = chain
    set_computed(module, tensor_name, ComputedWeight(tensor_name))
    return module


def is_parametrized(module: Module, tensor_name: str | None = None) -> bool:
    """Return whether the named tensor is parametrized. Without a name, whether any tensor is."""
    chains = getattr(module, "parametrizations", None)
    return isinstance(chains, ModuleDict) and (tensor_name is None or tensor_name in chains)


def remove_parametrizations(module: Any, tensor_name: str, leave_parametrized: bool = True) -> Any:
    """Make the weight a plain tensor again.

    It keeps its current values. If `leave_parametrized` is False, it gets those of `original`.
    """
    if not is_parametrized(module, tensor_name):
        raise ValueError(f"{type(module).__name__}.{tensor_name} is not parametrized")
    chain = module.parametrizations[tensor_name]
    if not (chain.is_tensor or leave_parametrized):
        raise ValueError(f"{tensor_name} has several originals: pass leave_parametrized=True")
    weight = chain.original if chain.is_tensor else leaf_like(chain.original0, chain())
    if chain.is_tensor and leave_parametrized:
        weight.data = chain().clone()
    del module.parametrizations[tensor_name]
    if not module.parametrizations:
        del module.parametrizations
    set_computed(module, tensor_name, None)
    _register(module, tensor_name, weight)
    return module


@contextlib.contextmanager
def cached() -> Iterator[None]:
    """In this block each weight is computed only once, which speeds up a recurrent loop."""
    token = _cache.set({} if _cache.get() is None else _cache.get())
    try:
        yield
    finally:
        _cache.reset(token)
