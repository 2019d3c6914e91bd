"""Every public name, found through `__all__`. The snapshot and the API page both come from here."""

import enum
import functools
import importlib
import inspect

from tinygrad_edu.engine.interpreter import Observer
from tinygrad_edu.porting.lacking import Absent

ROOTS = ["", ".study", ".testing", ".models", ".models.pretrained", ".models.speech"]
ROOTS += [".models.tasks", ".labs"]
# Their methods are listed once, and not again for each class that inherits them.
PUBLIC_BASES = {"Dataset", "Distribution", "LRScheduler", "Module", "Optimizer", "Tensor"}


def everything():
    """Pairs of a dotted name and the thing itself. A module comes before what it holds."""
    modules = [importlib.import_module(f"tinygrad_edu{root}") for root in ROOTS]
    return [pair for module in modules for pair in _walk(module.__name__, module)]


def _walk(name, thing):
    yield name, thing
    if inspect.ismodule(thing):
        members = [(member, getattr(thing, member)) for member in thing.__all__]
        if isinstance(thing, Absent):  # its functions are there for PyTorch's programs only
            members = [pair for pair in members if isinstance(pair[1], Absent | bool)]
        for member, found in sorted(members, key=lambda m: (inspect.ismodule(m[1]), m[0])):
            yield from _walk(f"{name}.{member}", found)
    elif inspect.isclass(thing) and not issubclass(thing, Observer):  # only the engine calls those
        ours = [base for base in thing.__mro__ if base.__module__.startswith("tinygrad_edu")]
        shared = next((base for base in ours[1:] if base.__name__ in PUBLIC_BASES), object)
        for member in sorted({member for base in ours for member in vars(base)}):
            found = inspect.getattr_static(thing, member)
            own = found is not inspect.getattr_static(shared, member, None)
            is_code = inspect.isroutine(found) or isinstance(found, property)
            if own and is_code and not member.startswith("_"):
                yield f"{name}.{member}", getattr(thing, member)


def is_ours(thing):
    """Whether it is our own code, and not a constant or one of NumPy's classes."""
    if inspect.ismodule(thing) or isinstance(thing, property | functools.partial):
        return True
    return callable(thing) and thing.__module__.startswith("tinygrad_edu")


def signature(thing):
    """The arguments' names, order and defaults, without the annotations, which may change."""
    if not callable(thing) or inspect.ismodule(thing) or not is_ours(thing):
        return ""
    if isinstance(thing, enum.EnumType) or (
        inspect.isclass(thing)
        and issubclass(thing, Exception | tuple)
        and "__new__" not in vars(thing)
    ):
        return ""  # its constructor is Python's own
    found = inspect.signature(thing)
    bare = [p.replace(annotation=p.empty, default=_plain(p)) for p in found.parameters.values()]
    return str(found.replace(parameters=bare, return_annotation=found.empty))


def _plain(parameter):
    """A function's repr holds its address, which differs from run to run."""
    default = parameter.default
    if isinstance(default, enum.Enum):  # its repr is not Python
        return default.name
    return default.__name__ if inspect.isfunction(default) else default
