"""The signature of a call: all that a trace depends on in the arguments, besides their values."""

import contextlib
import inspect
from collections.abc import Hashable
from typing import Any

import numpy as np

from ...engine.arrays import refuse_subclass
from ...engine.graph import EAGER
from ...engine.interpreter import Tracer
from ...engine.tensor import Tensor
from ...engine.trees import Tree, map_plain

ARRAYS = Tensor, np.ndarray, np.generic
Signature = tuple[Any, ...]  # a class, and then what else matters in a value of that class


def signature_of(x: Any, tensors: list[Tensor]) -> Signature:
    """All that a trace depends on in an argument. Its tensors and arrays go into the list."""
    cls = type(x)
    if isinstance(x, Tensor):
        if x._interpreter is not EAGER or x._view is not None:
            x._current()
        tensors.append(x)
        return cls, x._value.shape, x._value.dtype, x._node is None, x._value.strides
    if cls is tuple or cls is list or hasattr(cls, "_make"):
        return cls, *[signature_of(item, tensors) for item in x]
    if cls is dict:
        keys = [key if type(key) is str else _key_signature(key) for key in x]
        return cls, tuple(keys), *[signature_of(item, tensors) for item in x.values()]
    if isinstance(x, np.ndarray | np.generic):
        refuse_subclass(x)
        tensors.append(EAGER.wrap(Tracer._numpy_class, np.asarray(x)))
        return np.ndarray, x.shape, x.dtype, True, x.strides
    if cls in (int, float, str, bool, slice):
        return cls, repr(x)  # unlike ==, this tells 0.0 from -0.0
    return object, id(x)


def _key_signature(key: Hashable) -> Hashable:
    return (object, id(key), key) if isinstance(key, Tensor) else (repr(key), key)


def containers(signature: Any) -> Hashable:
    """A signature without what it says of the tensors."""
    if signature[0] is np.ndarray or issubclass(signature[0], Tensor):
        return None
    if signature[0] is dict:
        return signature[1], *map(containers, signature[2:])
    is_sequence = issubclass(signature[0], tuple | list)
    return tuple(map(containers, signature[1:])) if is_sequence else signature


def first_difference(old: Any, new: Any) -> str:
    """Describe how two signatures differ, as "… to …"."""

    def described(signature: Any) -> str:
        cls, *rest = signature
        if cls is np.ndarray or issubclass(cls, Tensor):
            return f"{rest[1]} of shape {rest[0]}" + ("" if rest[2] else " with requires_grad")
        if cls in (int, float, str, bool, slice):
            return str(rest[0])
        return f"a dict with the keys {rest[0]}" if cls is dict else f"one {cls.__name__}"

    start = 2 if old[0] is dict else 1
    is_container = issubclass(old[0], tuple | list | dict)
    if is_container and len(old) == len(new) and old[:start] == new[:start]:
        return next(first_difference(a, b) for a, b in zip(old[start:], new[start:]) if a != b)
    before, after = described(old), described(new)
    if before == after:
        after = "another" if old[0] is object else "one with another class or memory layout"
    return f"{before} to {after}"


def other_leaves(arguments: Tree) -> list[object]:
    """The leaves that are neither tensors nor arrays."""
    found: list[object] = []
    map_plain(found.append, arguments)
    return [x for x in found if not isinstance(x, ARRAYS)]


def named_leaves(f: Any, args: Any, kwargs: dict[str, Any]) -> list[tuple[str, object]]:
    """Each leaf of the arguments, with its path from the name of its parameter."""
    names = []
    with contextlib.suppress(TypeError, ValueError):  # a NumPy function may have no signature
        parameters = inspect.signature(getattr(f, "forward", f)).parameters.values()
        names = [p.name for p in parameters if p.kind < p.VAR_POSITIONAL]

    def paths(path: str, x: Any) -> list[tuple[str, object]]:
        if type(x) not in (dict, list, tuple) and not hasattr(type(x), "_make"):
            return [(path, x)]
        items = x.items() if isinstance(x, dict) else enumerate(x)
        return [pair for key, item in items for pair in paths(f"{path}.{key}", item)]

    named = [*zip(names + ["x"] * len(args), args), *kwargs.items()]
    return [pair for name, x in named for pair in paths(name, x)]
