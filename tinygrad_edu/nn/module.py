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
    """The keys that the state dict lacks, and the keys that the module does not have."""

    missing_keys: list[str]
    unexpected_keys: list[str]


class Module:
    """The base class of layers and models.

    Set the parameters, buffers and submodules as attributes in `__init__`, and write `forward`.

    These "parts" are ordinary attributes, so reading one costs nothing extra. The methods that list
    them look through `vars(self)`, which keeps the order in which they were set.
    """

    training = True
    _persistent: Mapping[str, bool] = {}  # for each buffer, whether it is in the state dict
    # The names of parts that are None for now. They keep their position in the order of parts.
    _reserved_names: frozenset[str] = frozenset()
    _hooks: tuple[Hook, ...] = ()

    # PyTorch keeps the parts in these three dicts, and some programs use them directly.
    _parameters = property(lambda self: Parts(self, Parameter))
    _modules = property(lambda self: Parts(self, Module))
    _buffers = property(lambda self: Parts(self, Tensor))

    def __init__(self) -> None:
        self.training = True

    def forward(self, *args: Any, **kwargs: Any) -> Any:
        """Compute the module's output. Every subclass defines this method."""
        raise NotImplementedError(f"{type(self).__name__} has no forward method")

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        outer = mode.modules
        mode.modules = (*outer, weakref.ref(self))  # so a graph drawing can group ops by module
        try:
            if self._hooks:
                return forward_with_hooks(self, args, kwargs)
            return self.forward(*args, **kwargs)
        finally:
            mode.modules = outer

    def __setattr__(self, name: str, value: object) -> None:
        """Refuse an assignment that would silently remove a part from training or saving."""
        was_part = isinstance(vars(self).get(name), Parameter | Module)
        for kind in (
            (Parameter, Module, Tensor) if name in self._persistent else (Parameter, Module)
        ):
            if isinstance(vars(self).get(name), kind) and not isinstance(value, kind | None):
                raise TypeError(
                    f"{type(self).__name__}.{name} is a {kind.__name__}, so it must be set to "
                    f"a {kind.__name__} or None, but got {type(value).__name__}"
                )
        if was_part and value is None:
            self._reserved_names |= {name}
        elif isinstance(value, Parameter | Module) and not (
            was_part or name in self._reserved_names
        ):
            vars(self).pop(name, None)  # a new part goes to the end of the order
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

    def _unwrapped(self) -> Module:
        """Return this module without any transform, such as `checkpoint`, around it."""
        return self

    def _children(self) -> list[tuple[str, Module]]:
        """Return the attributes that are modules, with their names.

        `self.fast = program(self.block)` is only another way to call the block, so it is left out.
        """
        children = self._own(Module)
        listed = {id(self._unwrapped()), *(id(child) for _, child in children)}
        return [
            (n, m) for n, m in children if m._unwrapped() is m or id(m._unwrapped()) not in listed
        ]

    def _walk(self, path: str = "") -> Iterator[tuple[str, Module]]:
        """Yield this module and all its submodules. A shared one appears once for each path."""
        yield path, self
        for name, child in self._children():
            yield from child._walk(_join(path, name))

    def named_modules(self, *, prefix: str = "") -> Iterator[tuple[str, Module]]:
        """Yield this module and all its submodules, each once, with their dotted names."""
        return _unique(self._walk(prefix))

    def named_children(self) -> Iterator[tuple[str, Module]]:
        """Yield the direct submodules, each once, with their names."""
        return _unique(self._children())

    def named_parameters(
        self, prefix: str = "", recurse: bool = True
    ) -> Iterator[tuple[str, Parameter]]:
        """Yield each parameter with its dotted name.

        A tied weight appears once, by its first name.
        """
        owners = self._walk(prefix) if recurse else [(prefix, self)]
        return _unique((_join(path, n), p) for path, m in owners for n, p in m._own(Parameter))

    def named_buffers(self, prefix: str = "", recurse: bool = True) -> Iterator[tuple[str, Tensor]]:
        """Yield each buffer once, with its dotted name."""
        owners = self._walk(prefix) if recurse else [(prefix, self)]
        return _unique((_join(path, n), b) for path, m in owners for n, b in m._own_buffers())

    def modules(self) -> Iterator[Module]:
        """Yield this module and all its submodules, each once."""
        return (module for _, module in self.named_modules())

    def children(self) -> Iterator[Module]:
        """Yield the direct submodules, each once."""
        return (child for _, child in self.named_children())

    def parameters(self, recurse: bool = True) -> Iterator[Parameter]:
        """Yield each parameter once. Pass the result to an optimizer."""
        return (parameter for _, parameter in self.named_parameters(recurse=recurse))

    def buffers(self, recurse: bool = True) -> Iterator[Tensor]:
        """Yield each buffer once."""
        return (buffer for _, buffer in self.named_buffers(recurse=recurse))

    def train(self, mode: bool = True) -> Self:
        """Put this module and its submodules in training mode, which turns dropout on.

        This does not change whether gradients are recorded.
        """
        if not isinstance(mode, bool):
            raise ValueError(f"train: expected True or False, but got {type(mode).__name__}")
        self.training = mode
        for child in self.children():
            child.train(mode)
        return self

    def eval(self) -> Self:
        """Switch to evaluation mode, which turns dropout off. It is the same as `train(False)`."""
        return self.train(False)

    def zero_grad(self, set_to_none: bool = True) -> None:
        """Set the parameters' gradients to None, or to zeros if `set_to_none` is False."""
        for parameter in self.parameters():
            if set_to_none:
                parameter.grad = None
            elif parameter.grad is not None:
                parameter.grad = parameter.grad.detach().zero_()

    def to(self, device: Any = None, dtype: DTypeLike | None = None) -> Self:
        """Cast the float parameters, gradients and buffers. The tensors are changed in place."""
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
        """Cast the module to float32."""
        return self.to(float32)

    def double(self) -> Self:
        """Cast the module to float64."""
        return self.to(float64)

    def state_dict(self) -> dict[str, Tensor]:
        """Return the parameters and persistent buffers, by dotted name.

        A tied weight appears under each of its names. The tensors share the module's memory. For a
        snapshot, `copy.deepcopy` the result.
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

        If `strict` is False, missing and unexpected keys are returned and are not an error.
        """
        if not isinstance(state_dict, Mapping):
            raise TypeError(f"load_state_dict: expected a dict, not {type(state_dict).__name__}")
        own = self.state_dict()
        state_dict = with_current_keys(state_dict, own, dict(self._walk()))
        keys = IncompatibleKeys(
            [name for name in own if name not in state_dict],
            [name for name in state_dict if name not in own],
        )
        common = [name for name in own if name in state_dict]
        problems = [
            f"{what}: {names}" for what, names in keys._asdict().items() if strict and names
        ]
        problems += [
            f"{n} {problem}"
            for n in common
            if (problem := _why_not_loadable(state_dict[n], own[n]))
        ]
        if problems:
            heading = f"the state dict does not fit {type(self).__name__}, so nothing was loaded:"
            raise RuntimeError("\n  ".join([heading, *problems]))
        for name in common:
            if isinstance(value := state_dict[name], Uninitialized):
                continue
            if isinstance(lazy := own[name], Uninitialized):
                lazy.materialize(value.shape)
            own[name].detach().copy_(value.detach() if isinstance(value, Tensor) else value)
        return keys

    def apply(self, fn: Callable[[Any], Any]) -> Self:
        """Call `fn` on every submodule, and then on this module."""
        for child in self.children():
            child.apply(fn)
        fn(self)
        return self

    def requires_grad_(self, requires_grad: bool = True) -> Self:
        """Unfreeze all parameters, or freeze them if `requires_grad` is False."""
        for parameter in self.parameters():
            parameter.requires_grad = requires_grad
        return self

    def add_module(self, name: str, module: Any) -> None:
        """Set a module, or None, as an attribute."""
        self._add(name, module, Module, "Module")

    def register_parameter(self, name: str, param: Parameter | None) -> None:
        """Set a parameter, or None, as an attribute."""
        self._add(name, param, Parameter, "Parameter")

    def _add(self, name: str, value: object, kind: type, what: str) -> None:
        if not isinstance(value, kind | None):
            raise TypeError(f"{name!r} must be a {what} or None, but got {type(value).__name__}")
        if not name or "." in name or not isinstance(getattr(self, name, None), kind | None):
            raise KeyError(f"a {what} needs an unused name without dots, but got {name!r}")
        if value is None:
            self._reserved_names |= {name}
        setattr(self, name, value)

    def get_submodule(self, target: str) -> Any:
        """Return the submodule at a dotted path, such as "layers.0.attention"."""
        module: Any = self
        for name in target.split(".") if target else ():
            module = getattr(module, name, None)
            if not isinstance(module, Module):
                raise AttributeError(f"{type(self).__name__} has no module at {target!r}")
        return module

    def compile(self, *, fullgraph: bool = False, **options: Any) -> None:
        """From now on, run this module's `forward` through `tg.compile` with these options."""
        from ..compiler import compile  # most programs never need it, so it is imported late

        module = self._unwrapped()
        vars(module)["forward"] = compile(module.forward, fullgraph=fullgraph, **options)

    def cpu(self) -> Self:
        """Return this module, which is already on the CPU."""
        return self

    bfloat16, cuda, half = Tensor.bfloat16, Tensor.cuda, Tensor.half  # these raise an error

    def _show(self, *names: str) -> str:
        """Format the named attributes for `extra_repr`."""
        return ", ".join(f"{name}={getattr(self, name)!r}" for name in names)

    def register_forward_pre_hook(self, hook: Callable[..., Any]) -> Handle:
        """Call `hook(module, args)` before each `forward`."""
        return self._register(Hook("before", hook))

    def register_forward_hook(self, hook: Callable[..., Any]) -> Handle:
        """Call `hook(module, args, output)` after each `forward`."""
        return self._register(Hook("after", hook))

    def register_full_backward_hook(self, hook: Callable[..., Any]) -> Handle:
        """Call `hook(module, grad_input, grad_output)` in backward. It may replace `grad_input`.

        Both are tuples. They hold None for each value that needs no gradient.
        """
        return self._register(Hook("backward", hook))

    def _register(self, hook: Hook) -> Handle:
        def remove() -> None:
            self._hooks = tuple(other for other in self._hooks if other is not hook)

        self._hooks = (*self._hooks, hook)
        return Handle(remove)

    def extra_repr(self) -> str:
        """Return the settings that `repr` shows between the brackets."""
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


def _unique(named: Iterable[tuple[str, T]]) -> Iterator[tuple[str, T]]:
    first: dict[int, tuple[str, T]] = {}
    for name, value in named:
        first.setdefault(id(value), (name, value))
    return iter(first.values())


def _why_not_loadable(value: object, target: Tensor) -> str | None:
    """Return the reason why `value` cannot be copied into `target`, or None if it can."""
    if not isinstance(value, Tensor | np.ndarray) or value.dtype.kind not in "biuf":
        kind = f"{type(value).__module__}.{type(value).__name__}"
        return f"must be a Tensor or a NumPy array of numbers, but is a {kind}"
    if isinstance(target, Uninitialized):
        return None
    if value.shape != target.shape:
        return f"has shape {value.shape}, but the module's has {target.shape}"
    if not target._array.flags.writeable:
        return "is read-only in the module: clone() it there"
    return None
