"""The outside state that a function can reach, noted just before the function can touch it.

It starts from the function and its arguments. It follows all items of a container, but only those
attributes that some line which ran has named. So a data set that no line names costs nothing.
"""

import gc
import inspect
import operator
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping
from functools import partial
from types import (
    CellType,
    CodeType,
    FunctionType,
    MemberDescriptorType,
    MethodType,
    ModuleType,
    SimpleNamespace,
)
from typing import Any

import numpy as np

from ...engine.arrays import Array
from ...engine.mode import mode
from ...engine.tensor import Tensor
from ..outside_draws import DrawDetector
from . import checks, trust
from .checks import MISSING, TENSOR_FIELDS, Guard, Guards

MAX_ITEMS = 20_000  # in all containers together
MAX_BYTES = 1 << 20  # in all arrays together

# Python calls these methods without naming them, as in `a + b` or `len(a)`.
_SPECIAL_METHODS = {
    *(name for name in (*dir(np.ndarray), *dir(float), *dir(list)) if name.startswith("__")),
    "__call__", "__getattr__", "__enter__", "__exit__", "__next__", "__missing__", "__get__",
    "__set__", "__delete__", "__instancecheck__", "__subclasscheck__",
} - {"__doc__", "__class__", "__module__"}  # fmt: skip


class Unguardable(Exception):
    """The function uses something that may change without a sign. The message gives the cure."""


class Snapshot:
    """Collects guards while a function runs."""

    def __init__(self) -> None:
        self.paths: dict[int, str] = {}  # of the objects that were reached, by id
        self.known_code: set[int] = set()  # the ids of functions' code, reached or made inside
        self.optional: set[str] = set()  # the attributes that code has asked for and may not find
        self.arrays: list[tuple[str, Array]] = []  # the NumPy arrays that were reached, with paths
        self._tensor_memory: list[Array] = []  # of the tensors from outside that ops have used
        self._classes: dict[type, tuple[dict[str, object], list[str]]] = {}
        self._objects: list[object] = []  # keeps them alive, so that no id is used twice
        self._guards: dict[object, Guard] = {}
        self._tensors: dict[Tensor, str] = {}
        self._used: set[str | int] = set(_SPECIAL_METHODS)  # names, and the ids of code that ran
        self._waiting: dict[str | int, list[Callable[[], None]]] = defaultdict(list)
        self._owners: dict[int, tuple[object, list[str]]] = {}  # with their first attribute names
        self._opened: dict[int, bool] = {}
        self._numpy_draws: DrawDetector | None = None
        self._items = self._bytes = 0

    def use(self, keys: Iterable[str | int]) -> None:
        """These attributes, or the code objects with these ids, are about to be used."""
        for key in keys:
            self._used.add(key)
            for action in self._waiting.pop(key, ()):
                action()

    def _when_used(self, key: str | int, action: Callable[[], None]) -> None:
        if key in self._used:
            action()
        else:
            self._waiting[key].append(action)

    def _guard(
        self, read: Callable[[Any, Any], object], owner: object, key: object, path: str
    ) -> object:
        """Guard what `read(owner, key)` gives now, unless it is guarded already. Return it."""
        place = read, id(owner), key if isinstance(key, str) else None
        if place not in self._guards:
            guard = Guard(read, owner, key, None, path)
            self._guards[place] = Guard(read, owner, key, guard.current(), path)
        return self._guards[place].expected

    def variable(self, scope: dict[str, object], name: str) -> object:
        """Guard a global variable, and return its value."""
        value = self._guard(operator.getitem if name in scope else _get, scope, name, name)
        self.reach(value, name)
        return value

    def whole_scope(self, scope: dict[str, object]) -> None:
        """Guard all global variables of a module."""
        list_items = trust.MUTABLE[dict]
        self._guard(checks.has_items, scope, (list_items, tuple(list_items(scope))), "globals()")
        for name in [name for name in scope if name.isidentifier() and not name.startswith("__")]:
            self.reach(scope[name], name)

    def reach(self, x: object, path: str) -> None:
        """Guard an object that the function can get hold of."""
        cls = type(x)
        if (
            id(x) in self.paths
            or cls in trust.VALUES
            or x is mode
            or x is MISSING
            or cls is inspect.Signature
        ):
            return
        self.paths[id(x)] = path
        self._objects.append(x)
        base = trust.c_base(cls)
        if issubclass(cls, type):
            self._reach_class(x, path)  # type: ignore[arg-type]
            return
        if isinstance(x, Tensor):
            self._tensors[x] = path
            for hook in x._leaf and x._leaf.hooks or ():
                self.reach(hook, f"a hook of {path}")
        elif x is np.random.random:
            # Any `np.random.name` leads here, because it names "random". So see if it is called.
            self._numpy_draws = DrawDetector()
            return
        elif isinstance(x, FunctionType):
            self._reach_function(x, path)
        elif isinstance(x, np.ndarray) and not x.dtype.hasobject:
            self._reach_array(x, path)
        elif base in trust.FROZEN or base in trust.MUTABLE:
            if (
                callable(x)
                and base in trust.MUTABLE
                and trust.is_trusted(getattr(x, "__module__", None))
            ):
                return  # a cache in trusted code
            self._reach_items(x, base, path)
        elif not trust.is_stateless(base):
            self._reach_c_object(x, path)
            return
        if cls is not base:
            if not isinstance(x, Tensor):
                self._guard(getattr, x, "__class__", f"type({path})")
            self.reach(cls, cls.__name__)
        self._reach_attributes(x, path)

    def _reach_class(self, cls: type, path: str) -> None:
        if trust.is_written_in_c(cls) or trust.is_trusted(cls.__module__):
            _require_pure(cls, path)
            return
        for other in (*cls.__bases__, type(cls)):
            self.reach(other, other.__name__)
        self._reach_attributes(cls, path)

    def _reach_function(self, function: FunctionType, path: str) -> None:
        code, module = function.__code__, trust.module_of(function)

        def reach_cell(name: str, cell: CellType) -> None:
            self.reach(self._guard(checks.in_cell, cell, None, name), name)

        def reach_insides() -> None:
            fields = ["__defaults__", "__kwdefaults__", "__code__"]
            for name in fields:
                if not trust.is_library(module) or getattr(function, name) and name != "__code__":
                    where = f"{function.__qualname__}.{name}"
                    self.reach(self._guard(getattr, function, name, where), where)
            for name, cell in zip(code.co_freevars, function.__closure__ or ()):
                self._when_used(name, partial(reach_cell, name, cell))

        if trust.is_trusted(module):  # it may wrap a function of the user's, as `grad(loss)` does
            _require_pure(function, path)
            if not str(module).startswith("numpy"):
                for name, cell in zip(code.co_freevars, function.__closure__ or ()):
                    self.reach(checks.in_cell(cell, None), name)
        else:
            self.known_code.add(id(code))
            self._when_used(id(code), reach_insides)

    def enter(self, code: CodeType, module: str | None) -> None:
        """This code is about to run. The functions that it defines are not outside state."""
        if id(code) not in self.known_code and not trust.is_library(module):
            raise Unguardable(
                f"`{code.co_qualname}` is called by a route that cannot be checked: "
                "call it by its name, or define it inside the function"
            )
        if module == "threading" and code.co_qualname.startswith("Condition."):
            raise Unguardable("the function waits for another thread or wakes one: do that outside")
        self._objects.append(code)
        self.known_code.update(id(inner) for inner in code.co_consts if type(inner) is CodeType)
        self.use([id(code)])

    def _reach_array(self, array: Array, path: str) -> None:
        self._bytes += array.nbytes
        if self._bytes > MAX_BYTES:
            raise _too_large(path)
        self._guard(checks.has_bytes, array, checks.array_contents(array), path)
        self.arrays.append((path, array))
        if problem := checks.array_behind(self._tensor_memory, [(path, array)]):
            raise Unguardable(problem)

    def reach_memory(self, values: Array) -> None:
        """The function uses a tensor with these values. None of its arrays may overlap them."""
        self._tensor_memory.append(values)
        if problem := checks.array_behind([values], self.arrays):
            raise Unguardable(problem)

    def _reach_items(self, container: object, base: type, path: str) -> None:
        items = tuple((trust.FROZEN.get(base) or trust.MUTABLE[base])(container))
        self._items += len(items)
        if self._items > MAX_ITEMS:
            raise _too_large(path)
        if base in trust.MUTABLE:
            self._guard(checks.has_items, container, (trust.MUTABLE[base], items), path)
        keys = list(dict.keys(container)) if isinstance(container, dict) else []
        for index, item in enumerate(items):
            if type(item) in trust.VALUES:
                continue
            if isinstance(container, MethodType):
                self.reach(item, path.rpartition(".")[0] or "self")
            else:
                key = keys[index] if index < len(keys) else index
                self.reach(item, f"{path}[{key if type(key) in trust.VALUES else '...'!r}]")

    def _reach_c_object(self, x: object, path: str) -> None:
        if not callable(x):
            if type(x).__module__ == "typing":  # part of an annotation
                return
            raise Unguardable(
                f"`{path}` is a {type(x).__name__}, which can change without a sign: {_CURE}"
            )
        owner = getattr(x, "__self__", None)
        if owner is None or isinstance(owner, ModuleType):
            _require_pure(x, path)
        else:  # a method, such as `seen.append`
            self.reach(owner, f"{path}.__self__")

    def _reach_attributes(self, x: object, path: str) -> None:
        """Prepare to guard each attribute as soon as a line names it."""
        cls, names = type(x), checks.own_names(x)
        self._owners[id(x)] = x, names
        for name in (*names, *self._class_attributes(cls)[1]):
            key: str | int = name
            method = vars(x).get(name) if isinstance(x, type) and name in _SPECIAL_METHODS else None
            if type(method) is FunctionType and not trust.is_trusted(trust.module_of(method)):
                key = id(method.__code__)  # no line names it, so it is guarded only if it runs
                self.known_code.add(key)
            self._when_used(key, partial(self._attribute, x, name))
        # The methods of a trusted base class are not watched, and may read any attribute.
        own_class = x if isinstance(x, type) else cls
        modules = {base.__module__ for base in own_class.__mro__} - {"abc", "typing"}
        trusted = [] if issubclass(own_class, Tensor) else list(filter(trust.is_trusted, modules))
        if trusted or isinstance(x, SimpleNamespace):  # its `==` and `repr` are written in C
            self.open(x, deep=not any(map(trust.is_ours, trusted)))

    def _class_attributes(self, cls: type) -> tuple[dict[str, object], list[str]]:
        """All attributes of a class, and the names of its objects' slots and default values."""
        if cls not in self._classes:
            attributes = {k: v for base in reversed(cls.__mro__) for k, v in vars(base).items()}
            if issubclass(cls, Tensor):
                attributes = {k: v for k, v in attributes.items() if k not in TENSOR_FIELDS}
            defaults = [
                name
                for name, value in attributes.items()
                if not (name.startswith("__") or issubclass(cls, type))
                and (type(value) is MemberDescriptorType or not hasattr(type(value), "__get__"))
            ]
            self._classes[cls] = attributes, defaults
        return self._classes[cls]

    def _attribute(self, x: object, name: str, deep: bool = True) -> None:
        path = f"{self.paths[id(x)]}.{name}"
        attributes, defaults = self._class_attributes(type(x))
        is_plain = name in defaults or name not in attributes
        if isinstance(x, type) or type(attributes.get("__getattribute__")) is FunctionType:
            is_plain = type(attributes.get(name)) is MemberDescriptorType and not isinstance(
                x, type
            )
        value = self._guard(getattr if is_plain else checks.stored, x, name, path)
        if deep or callable(value) or isinstance(value, Tensor):
            self.reach(value, path)

    def follow(self, x: object) -> None:
        """Guard an object's own attributes, with all that they hold."""
        for name in checks.own_names(x) if id(x) in self._owners else ():
            if not isinstance(x, type | ModuleType):
                self._attribute(x, name)

    def open(self, x: object, deep: bool) -> None:
        """Guard all attributes of an object. Unless `deep`, follow only tensors and callables."""
        if id(x) not in self._owners or self._opened.get(id(x)) in (True, deep):
            return
        self._opened[id(x)] = deep
        for name in checks.own_names(x) + (self._class_attributes(type(x))[1] if deep else []):
            if not (isinstance(x, type | ModuleType) and name.startswith("__")):
                self._attribute(x, name, deep)
        if deep:  # `getattr` also finds the attributes of the class
            for cls in (x if isinstance(x, type) else type(x)).__mro__:
                self.open(cls, deep)

    def parts(self, x: object, names: set[str]) -> list[object]:
        """The items of an object, and those of its attributes that have these names."""
        base = trust.c_base(type(x))
        list_items = trust.FROZEN.get(base) or trust.MUTABLE.get(base)
        if list_items is None and not (trust.is_stateless(base) or isinstance(x, type)):
            list_items = gc.get_referents  # such as an iterator that was made inside
        own = self._class_attributes(x)[0] if isinstance(x, type) else getattr(x, "__dict__", {})
        defaults = names.intersection(self._class_attributes(type(x))[1])
        attributes = [*map(own.get, names), *(getattr(x, name, None) for name in defaults)]
        return [*(list_items(x) if list_items else ()), *attributes]

    def guards(self, problem: str | None) -> Guards:
        """Finish. The state must still be as it was before the function touched it."""
        self._waiting.clear()
        if problem is None and self._numpy_draws and self._numpy_draws.has_drawn():
            problem = f"the function draws from `np.random`: {_CURE}"
        if problem is not None:
            return Guards([], self._tensors, problem)
        used = {name for name in self._used if isinstance(name, str)}
        guarded = {guard.key for guard in self._guards.values() if guard.read is checks.stored}
        absences, new_attributes = [], []
        for x, names in self._owners.values():
            path = self.paths[id(x)]
            if isinstance(x, ModuleType) and trust.is_library(x.__name__):
                for name in (used & vars(x).keys()).difference(names):  # it was imported lazily
                    self._guard(getattr, x, name, f"{path}.{name}")
            elif id(x) in self._opened and hasattr(x, "__dict__"):
                absences.append(Guard(checks.has_names, x, names, True, path))
            elif hasattr(x, "__dict__"):
                added = set(checks.own_names(x)).difference(
                    names, self._class_attributes(type(x))[1]
                )
                if added & used:
                    new_attributes.append(Guard(checks.lacks, x, added & used, True, path))
                if absent := self._names_to_stay_absent(x, used, guarded) - {*names}:
                    absences.append(Guard(checks.lacks, x, absent, True, path))
        guards = [*self._guards.values(), *absences]
        if broken := checks.first_broken(guards + new_attributes):
            problem = (
                f"{broken.describe()} while the function ran, and a replay would not repeat that: "
                "return the value and store it outside the function, or write it into a Tensor"
            )
        return Guards([] if problem else guards, self._tensors, problem)

    def _names_to_stay_absent(self, x: object, used: set[str], guarded: set[object]) -> set[str]:
        """The names that would change what the code found, if they became attributes of x."""
        attributes, defaults = self._class_attributes(x if isinstance(x, type) else type(x))
        if isinstance(x, type):
            inherited = {name for name in attributes if name in guarded}
            return inherited | self.optional if trust.is_library(x.__module__) else used
        if isinstance(x, ModuleType) or "__getattr__" in attributes and not isinstance(x, Tensor):
            return used.difference(defaults)
        if isinstance(x, FunctionType) and trust.is_library(x.__module__):
            return set()
        methods = (used & attributes.keys()) - _SPECIAL_METHODS
        optional = self.optional - TENSOR_FIELDS if isinstance(x, Tensor) else self.optional
        return (methods | optional).difference(defaults, ["__class__", "__dict__"])


_CURE = (
    "use it outside the function and pass the result in as a Tensor (for random numbers, "
    "tg.rand and tg.randn work inside)"
)


def _require_pure(function: object, path: str) -> None:
    if not trust.is_pure(function):
        raise Unguardable(f"`{path}` may read or change something outside the function: {_CURE}")


def _too_large(path: str) -> Unguardable:
    return Unguardable(
        f"`{path}` is too large to check before each call: make it a Tensor, or pass in only the "
        "part that is needed"
    )


def _get(scope: Mapping[str, object], name: str) -> object:
    return scope.get(name, MISSING)
