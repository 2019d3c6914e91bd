"""What the guards know about code and objects. Whatever is not known here prevents a replay."""

import collections
import contextvars
import functools
import gc
import re
import sys
import threading
import types
import weakref
from collections.abc import Callable, Iterable
from typing import Any

import numpy as np

# Trusted Python is not watched: it reads only its arguments, or state that the tracer checks.
_TRUSTED = re.compile(
    r"(tinygrad_edu(\.(core|engine|ops|functions|numpy_api|transforms|lazy_names)\b.*)?"
    r"|(numpy|abc|contextlib|functools|importlib|typing|typing_extensions|weakref|_weakrefset)"
    r"(\..*)?|namedtuple_\w+)"
)
# The result of a C function from one of these modules depends only on its arguments...
_PURE_MODULES = {
    "builtins", "math", "cmath", "numpy", "itertools", "operator", "functools", "collections",
    "abc", "bisect", "heapq", "contextvars", "weakref", "types", "typing", "re", "sre", "struct",
}  # fmt: skip
_PURE_NAMES = {"default_rng", "allocate_lock", "lock", "RLock", "_local"}
# ...unless it has one of these names. These also apply to trusted Python.
_IMPURE_NAMES = {
    "print", "input", "open", "breakpoint", "eval", "exec", "__import__", "globals", "vars", "dir",
    "getattr", "hasattr", "setattr", "delattr", "attrgetter", "methodcaller", "copy_context",
    "load", "loadtxt", "genfromtxt", "fromfile", "fromregex", "memmap", "save", "savetxt", "savez",
    "savez_compressed", "seterr", "set_printoptions", "datetime64",
    "manual_seed", "get_rng_state", "set_rng_state", "set_default_dtype",
}  # fmt: skip
# With these, code gets from a harmless object to a file, or to state that no name leads to.
IMPURE_ATTRIBUTES = {"tofile", "dump", "__globals__", "__closure__", "__subclasses__", "f_globals"}

# Equal objects of these types cannot be told apart.
VALUES = type(None), bool, int, float, complex, str, bytes, range, np.number, np.bool_, np.dtype
# Objects of these types have no state that matters, apart from their attributes.
_STATELESS = (
    *VALUES, types.EllipsisType, types.NotImplementedType, types.CodeType, types.ModuleType,
    types.FunctionType, types.MemberDescriptorType, types.GetSetDescriptorType, types.UnionType,
    types.GenericAlias, types.SimpleNamespace, re.Pattern, threading.local,
    type(threading.Lock()), type(threading.RLock()),
)  # fmt: skip

# `Any`, because each function takes the type that it is listed under.
Lister = Callable[[Any], Iterable[object]]
_CACHE = type(functools.cache(len))
_UNSET = object()
# How to list all that a container holds. These containers never change...
FROZEN: dict[type, Lister] = {
    tuple: tuple.__iter__,
    frozenset: frozenset.__iter__,
    slice: gc.get_referents,
    types.MappingProxyType: gc.get_referents,
    types.MethodType: lambda method: (method.__self__, method.__func__),
    staticmethod: lambda method: (method.__func__,),
    classmethod: lambda method: (method.__func__,),
    property: lambda attribute: (attribute.fget, attribute.fset, attribute.fdel),
    functools.partial: lambda call: (call.func, call.args, call.keywords),
    **dict.fromkeys(map(type, ({}.keys(), {}.values(), {}.items())), gc.get_referents),
}
# ...and these may.
MUTABLE: dict[type, Lister] = {
    list: list.__iter__,
    set: set.__iter__,
    bytearray: bytearray.__iter__,
    collections.deque: collections.deque.__iter__,
    dict: lambda d: (*dict.values(d), *dict.keys(d)),
    collections.OrderedDict: lambda d: (*collections.OrderedDict.values(d), *d.keys()),
    collections.defaultdict: lambda d: (*dict.values(d), *dict.keys(d), d.default_factory),
    weakref.ref: lambda reference: (weakref.ref.__call__(reference),),
    contextvars.ContextVar: lambda variable: (contextvars.copy_context().get(variable, _UNSET),),
    _CACHE: lambda cache: sorted(gc.get_referents(cache), key=id),  # a hit changes the order
}


def module_of(function: types.FunctionType) -> str:
    """Where a function's code is. `functools.wraps` may have changed its `__module__`."""
    return str(function.__globals__.get("__name__"))


@functools.cache
def is_trusted(module: str | None) -> bool:
    """Whether the Python in this module runs without being watched."""
    return bool(_TRUSTED.fullmatch(str(module)))


@functools.cache
def is_ours(module: str | None) -> bool:
    """Whether this module is part of tinygrad_edu."""
    return str(module).partition(".")[0] == "tinygrad_edu"


@functools.cache
def is_standard(module: str | None) -> bool:
    """Whether this module is part of Python. A user's file may have the same name as one."""
    if str(module).partition(".")[0] not in sys.stdlib_module_names:
        return False
    file = getattr(sys.modules.get(str(module)), "__file__", None)
    return file is None or file.startswith(functools.__file__.removesuffix("functools.py"))


def is_library(module: str | None) -> bool:
    """Whether this module is not the user's."""
    return is_ours(module) or is_trusted(module) or is_standard(module)


def is_written_in_c(cls: type) -> bool:
    """Whether the objects of this class may have state that is in no attribute."""
    immutable_class = 1 << 8  # Py_TPFLAGS_IMMUTABLETYPE
    has_c_constructor = getattr(vars(cls).get("__new__"), "__self__", None) is cls
    return has_c_constructor or bool(cls.__flags__ & immutable_class)


def _c_base(cls: type) -> type:
    """The nearest base class that is written in C. For most classes it is `object`."""
    return next(b for b in cls.__mro__ if is_written_in_c(b) and b.__module__ != "typing")


c_base: Callable[[type], type] = functools.lru_cache(maxsize=1024)(_c_base)


def is_stateless(cls: type) -> bool:
    """Whether the objects of this C class hold nothing that can change, except attributes."""
    internal = cls.__name__ in ("_tuplegetter", "_lru_list_elem", "_abc_data")
    return cls is object or internal or issubclass(cls, _STATELESS)


def is_pure(function: object) -> bool:
    """Whether a C function, a C class or a trusted function is known to use only its arguments."""
    name = getattr(function, "__name__", type(function).__name__)
    home = getattr(function, "__objclass__", function)  # a method's class
    module = getattr(home, "__module__", None) or type(function).__module__
    if isinstance(function, types.FunctionType):
        module = module_of(function)
    if name in _IMPURE_NAMES:
        return False
    if module.startswith("numpy.random") and name not in _PURE_NAMES:
        return isinstance(function, type)  # a new generator with no seed is caught as it gets one
    package = module.partition(".")[0].lstrip("_")
    return name in _PURE_NAMES or package in _PURE_MODULES or is_trusted(module)
