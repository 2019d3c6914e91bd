"""`Module`: an object whose attributes are parameters, buffers and other modules."""

from __future__ import annotations

import textwrap
import weakref
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any, NamedTuple, Self, TypeVar

import numpy as np
from numpy.typing import DTypeLike

from ..engine.dtypes import float32, float64, supported
from ..engine.gradients import Handle
from ..engine.mode import mode
from ..engine.tensor import Tensor
from ..ops.casting import requested_dtype
from ..renames import with_current_keys
from .hooks import Hook, forward_with_hooks
from .parameter import Parameter, Uninitialized
from .parts import Parts

T = TypeVar("T")


class IncompatibleKeys(NamedTuple):
    """What `load_state_dict` did not find, and what it had no place for."""

    missing_keys: list[str]
    unexpected_keys: list[str]


class Module:
    """A layer or a model: set its parts as attributes in `__init__`, and write `forward`.

    The parts are ordinary attributes, so reading one costs nothing extra. The methods that list
    them look through `vars(self)`, which keeps the order in which they were set.
    """

    training = True
    _persistent: Mapping[str, bool] = {}  # by name, whether the buffer goes in the state dict
    _places: frozenset[str] = frozenset()  # of parts that are None for now, and keep their turn
    _hooks: tuple[Hook, ...] = ()

    # PyTorch keeps the parts in these three dicts, which programs reach into.
    _parameters = property(lambda self: Parts(self, Parameter))
    _modules = property(lambda self: Parts(self, Module))
    _buffers = property(lambda self: Parts(self, Tensor))

    def __init__(self) -> None:
        self.training = True

    def forward(self, *args: Any, **kwargs: Any) -> Any:
        """What calling the module computes."""
        raise NotImplementedError(f"{type(self).__name__} has no forward method")

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        outer = mode.modules
        mode.modules = (*outer, weakref.ref(self))  # so that a picture can group ops by module
        try:
            if self._hooks:
                return forward_with_hooks(self, args, kwargs)
            return self.forward(*args, **kwargs)
        finally:
            mode.modules = outer

    def __setattr__(self, name: str, value: Any) -> None:
        """Refuse a replacement that would silently drop a part out of training or saving."""
        was_part = isinstance(vars(self).get(name), Parameter | Module)
        for kind in (
            (Parameter, Module, Tensor) if name in self._persistent else (Parameter, Module)
        ):
            if isinstance(vars(self).get(name), kind) and not isinstance(value, kind | None):
                raise TypeError(
                    f"{type(self).__name__}.{name} is a {kind.__name__}, so it takes another or "
                    f"None, but got {type(value).__name__}"
                )
        if was_part and value is None:
            self._places |= {name}
        elif isinstance(value, Parameter | Module) and not (was_part or name in self._places):
            vars(self).pop(name, None)  # parts are in the order in which they became parts
        super().__setattr__(name, value)

    def register_buffer(self, name: str, tensor: Tensor | None, persistent: bool = True) -> None:
        """Add a tensor that is not learned. If `persistent`, it is saved with the parameters."""
        if not isinstance(tensor, Tensor | None):
            raise TypeError(
                f"buffer {name!r} must be a Tensor or None, not {type(tensor).__name__}"
            )
        if not name or "." in name or (hasattr(self, name) and name not in self._persistent):
            raise KeyError(f"a buffer needs an unused name without dots, but got {name!r}")
        self._persistent = {**self._persistent, name: persistent}
        setattr(self, name, tensor)

    def _own(self, kind: type[T]) -> list[tuple[str, T]]:
        return [(name, value) for name, value in vars(self).items() if isinstance(value, kind)]

    def _own_buffers(self) -> list[tuple[str, Tensor]]:
        return [(name, tensor) for name, tensor in self._own(Tensor) if name in self._persistent]

    def _bare(self) -> Module:
        """This module without any transform, such as `checkpoint`, around it."""
        return self

    def _children(self) -> list[tuple[str, Module]]:
        """The modules among the attributes.

        `self.fast = program(self.block)` is only another way to call the block, so it is left out.
        """
        children = self._own(Module)
        listed = {id(self._bare()), *(id(child) for _, child in children)}
        return [(n, m) for n, m in children if m._bare() is m or id(m._bare()) not in listed]

    def _walk(self, path: str = "") -> Iterator[tuple[str, Module]]:
        """This module and all below it, by dotted path. A shared one comes once for each path."""
        yield path, self
        for name, child in self._children():
            yield from child._walk(_join(path, name))

    def named_modules(self, *, prefix: str = "") -> Iterator[tuple[str, Module]]:
        """This module and all below it, each once, with their dotted names."""
        return _once(self._walk(prefix))

    def named_children(self) -> Iterator[tuple[str, Module]]:
        """The modules that are attributes of this one, each once, with their names."""
        return _once(self._children())

    def named_parameters(
        self, prefix: str = "", recurse: bool = True
    ) -> Iterator[tuple[str, Parameter]]:
        """Each parameter with its dotted name. A tied weight comes once, by its first name."""
        owners = self._walk(prefix) if recurse else [(prefix, self)]
        return _once((_join(path, n), p) for path, m in owners for n, p in m._own(Parameter))

    def named_buffers(self, prefix: str = "", recurse: bool = True) -> Iterator[tuple[str, Tensor]]:
        """Each buffer once, with its dotted name."""
        owners = self._walk(prefix) if recurse else [(prefix, self)]
        return _once((_join(path, n), b) for path, m in owners for n, b in m._own_buffers())

    def modules(self) -> Iterator[Module]:
        """`named_modules`, without the names."""
        return (module for _, module in self.named_modules())

    def children(self) -> Iterator[Module]:
        """`named_children`, without the names."""
        return (child for _, child in self.named_children())

    def parameters(self, recurse: bool = True) -> Iterator[Parameter]:
        """`named_parameters`, without the names: what an optimizer takes."""
        return (parameter for _, parameter in self.named_parameters(recurse=recurse))

    def buffers(self, recurse: bool = True) -> Iterator[Tensor]:
        """`named_buffers`, without the names."""
        return (buffer for _, buffer in self.named_buffers(recurse=recurse))

    def train(self, mode: bool = True) -> Self:
        """Set `training` here and below, which turns dropout on. It does not affect recording."""
        if not isinstance(mode, bool):
            raise ValueError(f"train: expected True or False, but got {type(mode).__name__}")
        self.training = mode
        for child in self.children():
            child.train(mode)
        return self

    def eval(self) -> Self:
        """`train(False)`."""
        return self.train(False)

    def zero_grad(self, set_to_none: bool = True) -> None:
        """Forget the parameters' gradients, or else fill them with zeros."""
        for parameter in self.parameters():
            if parameter.grad is not None:
                parameter.grad = None if set_to_none else parameter.grad.detach().zero_()

    def to(self, device: Any = None, dtype: DTypeLike | None = None) -> Self:
        """Cast the float parameters, gradients and buffers. Each stays the object it was."""
        if (dtype := requested_dtype(device, dtype)) is None:
            return self
        if supported(dtype).kind != "f":
            raise TypeError(f"a module can be float32 or float64, but got {np.dtype(dtype)}")
        for tensor in (*self.parameters(), *self.buffers()):
            for part in (tensor, tensor.grad):
                if part is not None and part.is_floating_point():
                    part.data = part.data.to(dtype=dtype)
        return self

    def float(self) -> Self:
        """`to(float32)`."""
        return self.to(float32)

    def double(self) -> Self:
        """`to(float64)`."""
        return self.to(float64)

    def state_dict(self) -> dict[str, Tensor]:
        """Parameters and persistent buffers by dotted name: a tied weight under each of its names.

        The tensors share the module's memory. For a snapshot, `copy.deepcopy` the result.
        """
        return {
            _join(path, name): tensor.detach()
            for path, module in self._walk()
            for name, tensor in (*module._own(Parameter), *module._own_buffers())
            if module._persistent.get(name, True)
        }

    def load_state_dict(
        self, state_dict: Mapping[str, Any], strict: bool = True
    ) -> IncompatibleKeys:
        """Copy tensors or arrays in by name. If any does not fit, raise and change nothing.

        Without `strict`, names that only one side has are returned instead of refused.
        """
        if not isinstance(state_dict, Mapping):
            raise TypeError(f"load_state_dict: expected a dict, not {type(state_dict).__name__}")
        own = self.state_dict()
        state_dict = with_current_keys(state_dict, own, dict(self._walk()))
        keys = IncompatibleKeys(
            [name for name in own if name not in state_dict],
            [name for name in state_dict if name not in own],
        )
        shared = [name for name in own if name in state_dict]
        faults = [f"{what}: {names}" for what, names in keys._asdict().items() if strict and names]
        faults += [f"{n} {fault}" for n in shared if (fault := _misfit(state_dict[n], own[n]))]
        if faults:
            heading = f"the state dict does not fit {type(self).__name__}, so nothing was loaded:"
            raise RuntimeError("\n  ".join([heading, *faults]))
        for name in shared:
            if isinstance(value := state_dict[name], Uninitialized):
                continue
            if isinstance(lazy := own[name], Uninitialized):
                lazy.materialize(value.shape)
            own[name].detach().copy_(value.detach() if isinstance(value, Tensor) else value)
        return keys

    def apply(self, fn: Callable[[Any], Any]) -> Self:
        """Call `fn` on every module below this one, and then on this one."""
        for child in self.children():
            child.apply(fn)
        fn(self)
        return self

    def requires_grad_(self, requires_grad: bool = True) -> Self:
        """Thaw all parameters, or with False freeze them."""
        for parameter in self.parameters():
            parameter.requires_grad = requires_grad
        return self

    def add_module(self, name: str, module: Any) -> None:
        """Set a module, or None, as an attribute."""
        self._add(name, module, Module, "Module")

    def register_parameter(self, name: str, param: Parameter | None) -> None:
        """Set a parameter, or None, as an attribute."""
        self._add(name, param, Parameter, "Parameter")

    def _add(self, name: str, value: Any, kind: type, what: str) -> None:
        if not isinstance(value, kind | None):
            raise TypeError(f"{name!r} must be a {what} or None, but got {type(value).__name__}")
        if not name or "." in name or not isinstance(getattr(self, name, None), kind | None):
            raise KeyError(f"a {what} needs an unused name without dots, but got {name!r}")
        if value is None:
            self._places |= {name}
        setattr(self, name, value)

    def get_submodule(self, target: str) -> Any:
        """The module at a dotted path, such as "layers.0.attention"."""
        module: Any = self
        for name in target.split(".") if target else ():
            module = getattr(module, name, None)
            if not isinstance(module, Module):
                raise AttributeError(f"{type(self).__name__} has no module at {target!r}")
        return module

    def cpu(self) -> Self:
        """This module, which is on the CPU already."""
        return self

    bfloat16, cuda, half = Tensor.bfloat16, Tensor.cuda, Tensor.half  # which raise

    def _show(self, *names: str) -> str:
        """Some attributes, for an `extra_repr`."""
        return ", ".join(f"{name}={getattr(self, name)!r}" for name in names)

    def register_forward_pre_hook(self, hook: Callable[..., Any]) -> Handle:
        """Call `hook(module, args)` before each `forward`."""
        return self._register(Hook("before", hook))

    def register_forward_hook(self, hook: Callable[..., Any]) -> Handle:
        """Call `hook(module, args, output)` after each `forward`."""
        return self._register(Hook("after", hook))

    def register_full_backward_hook(self, hook: Callable[..., Any]) -> Handle:
        """Call `hook(module, grad_input, grad_output)` in backward. It may replace `grad_input`.

        They are tuples, with None for what needs no gradient.
        """
        return self._register(Hook("backward", hook))

    def _register(self, hook: Hook) -> Handle:
        def remove() -> None:
            self._hooks = tuple(other for other in self._hooks if other is not hook)

        self._hooks = (*self._hooks, hook)
        return Handle(remove)

    def extra_repr(self) -> str:
        """The settings that `repr` shows between the brackets."""
        return ""

    def _child_reprs(self) -> list[str]:
        return [f"({name}): {child!r}" for name, child in self._children()]

    def __repr__(self) -> str:
        settings, children = self.extra_repr().splitlines(), self._child_reprs()
        inside = "\n".join(settings + children)
        if children or len(settings) > 1:
            inside = f"\n{textwrap.indent(inside, '  ')}\n"
        return f"{type(self).__name__}({inside})"


def _join(path: str, name: str) -> str:
    return f"{path}.{name}" if path else name


def _once(named: Iterable[tuple[str, T]]) -> Iterator[tuple[str, T]]:
    first: dict[int, tuple[str, T]] = {}
    for name, value in named:
        first.setdefault(id(value), (name, value))
    return iter(first.values())


def _misfit(value: Any, place: Tensor) -> str | None:
    """Why `value` cannot be copied to `place`, if it cannot."""
    if not isinstance(value, Tensor | np.ndarray) or value.dtype.kind not in "biuf":
        kind = f"{type(value).__module__}.{type(value).__name__}"
        return f"must be a Tensor or a NumPy array of numbers, but is a {kind}"
    if isinstance(place, Uninitialized):
        return None
    if value.shape != place.shape:
        return f"has shape {value.shape}, but the module's has {place.shape}"
    if not place._array.flags.writeable:
        return "is read-only in the module: clone() it there"
    return None
