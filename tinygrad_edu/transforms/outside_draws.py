"""Detects random numbers that a function draws from NumPy or from `random` inside `vmap`.

`vmap` calls the function once, so all examples would get the same draw. No op is involved in such
a draw. So we compare the state of each generator before and after the call.
"""

import contextlib
import ctypes
import functools
import pickle
import random
import sys
from collections.abc import Iterable, Iterator
from itertools import islice
from types import BuiltinMethodType, CodeType, FunctionType, MethodType, ModuleType, SimpleNamespace

import numpy as np

from ..engine.interpreter import Tracer

_MAX_OBJECTS = 10_000  # the search for generators stops after this many objects
_LIBRARIES = {"tinygrad_edu", "numpy", "scipy", *sys.stdlib_module_names}
_HOLD_NO_GENERATOR = int, float, str, type(None), np.ndarray, Tracer


@functools.cache  # NumPy imports `np.random` on first use, and that is slow
def _global_generators() -> list[object]:
    """A function such as `np.random.rand` is a method of its module's global generator."""
    return [getattr(f, "__self__", None) for f in (random.random, np.random.rand)]


class DrawDetector:
    """Watches the two global generators, and the generators that the given objects refer to."""

    def __init__(self, *roots: object) -> None:
        self.generators = _global_generators() + _find_generators(roots)
        self.states = self._read_states()

    def _read_states(self) -> list[object]:
        return list(map(_state, self.generators))

    def has_drawn(self) -> bool:
        """Whether the state of a generator has changed."""
        return self._read_states() != self.states

    def check(self) -> None:
        """Raise if the state of a generator has changed."""
        if self.has_drawn():
            raise RuntimeError(
                "vmap: the function drew from NumPy's or Python's random numbers, so all examples "
                "got the same draw. For each to get its own, use tg.rand or tg.randn with "
                "randomness='different', or pass the draws as an argument. To share one draw, "
                "pass randomness='same'."
            )

    @contextlib.contextmanager
    def draws_allowed(self) -> Iterator[None]:
        """A block for code that handles each example separately, and so may draw."""
        self.check()
        yield
        self.states = self._read_states()


def _state(generator: object) -> object:
    """A value that changes whenever the generator gives a number.

    The two older kinds of generator make normal numbers in pairs, and keep the second for the next
    call. That number is part of their state.
    """
    if isinstance(generator, random.Random):
        return _memory(generator).raw, getattr(generator, "gauss_next", None)
    if isinstance(generator, np.random.RandomState):
        return _memory(generator).raw, _state(generator._bit_generator)
    if isinstance(generator, np.random.MT19937):
        return _memory(generator).raw
    if isinstance(generator, np.random.Generator):
        return _state(generator.bit_generator)
    assert isinstance(generator, np.random.BitGenerator)
    return pickle.dumps(generator.state)  # as bytes, because == cannot compare the arrays in it


@functools.lru_cache(maxsize=16)  # the cache also keeps each generator, and so its memory, alive
def _memory(generator: object) -> ctypes.Array[ctypes.c_char]:
    """A view of the memory in which a generator, which is written in C, keeps its fields.

    The global generators keep 624 integers there. Their own methods take longer to list those than
    a whole call of `vmap` takes. In CPython, an object's id is its address.
    """
    c_classes = random.Random.__mro__[1], np.random.RandomState, np.random.MT19937
    c_class = next(cls for cls in c_classes if isinstance(generator, cls))
    header = object.__basicsize__  # it holds the reference count, which is not part of the state
    return (ctypes.c_char * (c_class.__basicsize__ - header)).from_address(id(generator) + header)


def _find_generators(roots: Iterable[object]) -> list[object]:
    """A breadth-first search through the objects that the roots refer to."""
    generators: list[object] = []
    queue, seen = list(roots), set()
    for x in queue:  # the queue grows during the loop
        if id(x) in seen or isinstance(x, _HOLD_NO_GENERATOR):
            continue
        seen.add(id(x))
        if isinstance(x, (np.random.Generator, np.random.RandomState, random.Random)):
            generators.append(x)
        elif len(queue) < _MAX_OBJECTS:
            queue += _references(x)
    return generators


def _references(x: object) -> Iterable[object]:
    """The objects that code can reach from x in one step."""
    if isinstance(x, FunctionType):
        return _variables(x)
    if isinstance(x, (dict, list, tuple)):
        return islice(x.values() if isinstance(x, dict) else x, _MAX_OBJECTS)
    if isinstance(x, MethodType):
        return x.__func__, x.__self__
    if isinstance(x, BuiltinMethodType):
        return (x.__self__,)
    if isinstance(x, functools.partial):
        return x.func, x.args, x.keywords
    if isinstance(x, type):
        return () if _is_library(x.__module__) else (*vars(x).values(), *x.__bases__)
    # Of a library's objects we enter only our modules and ops, which may hold the user's code.
    is_container = type(x) is SimpleNamespace or any(
        hasattr(type(x), method) for method in ("forward", "named_parameters")
    )
    if is_container or not _is_library(type(x).__module__):
        return *getattr(x, "__dict__", {}).values(), type(x)
    return ()


def _variables(f: FunctionType) -> list[object]:
    """The values of a function's defaults, and of the outer and global variables that it names."""
    values: list[object] = [*(f.__defaults__ or ()), *(f.__kwdefaults__ or {}).values()]
    for cell in f.__closure__ or ():
        with contextlib.suppress(ValueError):  # the variable has no value yet
            values.append(cell.cell_contents)
    if _is_library(f.__globals__.get("__name__")):
        return values
    names, namespaces = _names_in(f.__code__), [f.__globals__]
    for namespace in namespaces:  # an imported file adds its own, for code such as `config.rng`
        for name in names:
            value = namespace.get(name)
            if not isinstance(value, ModuleType):
                values.append(value)
            elif not (_is_library(value.__name__) or any(vars(value) is n for n in namespaces)):
                namespaces.append(vars(value))
    return values


@functools.cache
def _is_library(module_name: str | None) -> bool:
    return str(module_name).partition(".")[0] in _LIBRARIES


@functools.lru_cache(maxsize=1024)
def _names_in(code: CodeType) -> list[str]:
    """The global names and attribute names in some code, and in the functions defined in it."""
    inner = [name for x in code.co_consts if type(x) is CodeType for name in _names_in(x)]
    return [*code.co_names, *inner]
