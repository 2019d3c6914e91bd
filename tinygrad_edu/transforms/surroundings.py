"""What a function reads besides its arguments. A program holds only while all of that stays."""

import functools
import pickle
import random
import sys
from collections import deque
from collections.abc import Iterable
from itertools import chain
from operator import attrgetter, is_, itemgetter
from types import BuiltinMethodType, CodeType, FunctionType, MethodType, ModuleType, SimpleNamespace
from typing import Any

import numpy as np

from ..engine.tensor import Tensor

_contents = attrgetter("cell_contents")


class Surroundings:
    """The variables, attributes and items that can be reached from some functions and objects.

    A tensor's values are no part of this, since a program reads them afresh. Nor is the inside of
    another library's objects.
    """

    def __init__(self, roots: Iterable[tuple[str, Any]], copies_arrays: bool = True) -> None:
        self.copies_arrays = copies_arrays
        self.views: list[Iterable[Any]] = []  # live, so they show what is there now
        self.cells: list[Any] = []
        self.globals: list[tuple[dict[str, Any], Any]] = []
        self.arrays: list[tuple[Any, bytes]] = []
        self.streams: list[Any] = []
        self.names: dict[Tensor, str] = {}
        self.modules = {"__main__"}  # those of the functions met, whose classes are the user's
        waiting, seen = deque(roots), {}
        while waiting:
            path, x = waiting.popleft()
            if id(x) not in seen:
                seen[id(x)] = x
                waiting += self._enter(path, x)
        self.values = self._values()

    def _enter(self, path: str, x: Any) -> Iterable[tuple[str, Any]]:
        """Watch x, and return what it leads to, with the paths by which the user knows them."""
        if isinstance(x, Tensor):
            self.names[x] = path
        elif isinstance(x, np.ndarray):
            self.arrays += [(x, x.tobytes())] if self.copies_arrays else []
        elif _is_stream(x):
            self.streams.append(x)
        elif isinstance(x, BuiltinMethodType) and _is_stream(x.__self__):  # such as rng.random
            self.streams.append(x.__self__)
        elif isinstance(x, FunctionType):
            return self._function(x)
        elif isinstance(x, MethodType):
            return [("", x.__func__), (path, x.__self__)]
        elif isinstance(x, functools.partial):
            return [("", x.func), ("", x.args), ("", x.keywords)]
        elif isinstance(x, dict | list | tuple):
            self.views.append(x.values() if isinstance(x, dict) else x)
            items = x.items() if isinstance(x, dict) else enumerate(x)
            return [(f"{path}.{key}", item) for key, item in items if type(item) not in _PLAIN]
        elif hasattr(x, "__dict__") and not isinstance(x, type | ModuleType) and self._is_known(x):
            classes = [cls for cls in type(x).__mro__ if cls.__module__ in self.modules]
            methods = [("", f) for cls in classes for f in vars(cls).values() if callable(f)]
            return [(path, vars(x)), *([] if hasattr(x, "built_in") else methods)]
        return ()

    def _is_known(self, x: Any) -> bool:
        if hasattr(x, "named_parameters") and not type(x).__module__.startswith("tinygrad_edu."):
            self.modules.add(type(x).__module__)
        is_ours = any(hasattr(x, sign) for sign in ("named_parameters", "built_in", "log_prob"))
        return is_ours or type(x) is SimpleNamespace or type(x).__module__ in self.modules

    def _function(self, f: FunctionType) -> list[tuple[str, Any]]:
        cells = zip(f.__code__.co_freevars, f.__closure__ or ())
        filled = {name: cell for name, cell in cells if "empty" not in repr(cell)}
        self.cells += filled.values()
        module, reached = f.__globals__.get("__name__", ""), [("", f.__defaults__)]
        if module.startswith("tinygrad_edu."):
            return [("", _contents(cell)) for cell in filled.values()]
        self.modules.add(module)
        names, scopes = _names_in(f.__code__), [f.__globals__]
        for scope in scopes:  # which grows by the user's modules that f names, as in config.rate
            found = {name: scope[name] for name in names if name in scope}
            if found:
                self.globals.append((scope, itemgetter(*found, *found)))  # always a tuple
            for name, value in found.items():
                if isinstance(value, ModuleType) and _is_users(vars(value)):
                    scopes += [] if any(vars(value) is x for x in scopes) else [vars(value)]
                elif not _is_librarys(value, f):
                    reached.append((name, value))
        return reached + [(name, _contents(cell)) for name, cell in filled.items()]

    def _values(self) -> list[Any]:
        named = [get(scope) for scope, get in self.globals]
        return [*chain(*self.views, *named), *map(_contents, self.cells)]

    def are_unchanged(self) -> bool:
        """Whether every name still means the same object, and every plain array is as it was."""
        now = self._values()
        if len(now) != len(self.values) or not all(map(is_, now, self.values)):
            return False
        return all(array.tobytes() == before for array, before in self.arrays)

    def random_states(self) -> list[Any]:
        """Where the random streams stand that are not ours, in a form that is quick to compare."""
        return [_state(x) for x in (random, np.random, *self.streams)]


def _is_stream(x: Any) -> bool:
    return isinstance(x, np.random.Generator | np.random.RandomState) or type(x) is random.Random


def _state(stream: Any) -> Any:
    if hasattr(stream, "getstate"):  # Python's
        return stream.getstate()
    is_generator = isinstance(stream, np.random.Generator)
    state = stream.bit_generator.state if is_generator else stream.get_state(legacy=False)
    return pickle.dumps(state)  # as bytes, because == cannot compare the arrays in it


_PLAIN = int, float, bool, str, type(None)


def _is_users(scope: dict[str, Any]) -> bool:
    """Whether a module is neither installed, nor Python's own, nor ours."""
    file, package = scope.get("__file__"), scope.get("__name__", "").partition(".")[0]
    if package == "tinygrad_edu" or package in sys.stdlib_module_names:
        return False
    return package == "__main__" or (file is not None and "-packages" not in file)


def _is_librarys(x: Any, caller: FunctionType) -> bool:
    """Whether x is a library's function that wraps nothing, and so is taken to stay as it is."""
    if not isinstance(x, FunctionType) or x.__closure__ or x.__globals__ is caller.__globals__:
        return False
    return not _is_users(x.__globals__)


def _names_in(code: CodeType) -> list[str]:
    inner = (_names_in(x) for x in code.co_consts if isinstance(x, CodeType))
    return list(dict.fromkeys(chain(code.co_names, *inner)))
