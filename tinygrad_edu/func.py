"""A module as a function of its parameters, as meta-learning needs."""

from collections.abc import Mapping, Sequence
from typing import Any

from .engine.tensor import Tensor, as_tensor
from .nn.module import Module, _join
from .nn.parameter import Parameter
from .ops.results import as_tuple

__all__ = ["functional_call"]


def functional_call(
    module: Module,
    parameter_and_buffer_dicts: Mapping[str, Any] | Sequence[Mapping[str, Any]],
    args: Any = (),
    kwargs: Mapping[str, Any] | None = None,
    *,
    tie_weights: bool = True,
    strict: bool = False,
) -> Any:
    """`module(*args, **kwargs)`, with the given tensors standing in for its own of those names.

    Gradients flow to the stand-ins. With `tie_weights`, one name of a tied weight stands for all
    of its names, and with `strict` every tensor needs a stand-in. A name of no tensor is an error.
    """
    dicts = parameter_and_buffer_dicts
    pairs = [p for one in ([dicts] if isinstance(dicts, Mapping) else dicts) for p in one.items()]
    places = {  # by dotted name: the attributes of its module, its name there, and the tensor
        _join(path, name): (vars(owner), name, own)
        for path, owner in module._walk()
        for name, own in owner._own(Tensor)
    }

    def key(name: str) -> Any:
        return places[name][2] if tie_weights else name  # a tensor is a key by its identity

    given: dict[Any, Any] = {}
    for name, value in pairs:
        if name not in places:
            raise KeyError(f"functional_call: {type(module).__name__} has no tensor {name!r}")
        if given.setdefault(key(name), value) is not value:
            raise ValueError(f"functional_call: got two tensors for {name!r}, or one tied to it")
    names = {**module.state_dict(), **dict(module.named_buffers())} if strict else {}
    if missing := [name for name in names if key(name) not in given]:
        raise RuntimeError(f"functional_call: strict=True, but got no tensors for {missing}")

    swapped = {name: place for name, place in places.items() if key(name) in given}
    try:
        for name, (attributes, attribute, own) in swapped.items():
            value = as_tensor(given[key(name)])
            attributes[attribute] = _as_parameter(value) if isinstance(own, Parameter) else value
        return module(*as_tuple(args), **kwargs or {})
    finally:
        for attributes, attribute, own in swapped.values():
            attributes[attribute] = own


def _as_parameter(value: Tensor) -> Parameter:
    """The same array at the same place in the graph, of the class that `parameters()` lists."""
    return value._current()._twin(Parameter)
