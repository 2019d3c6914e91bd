"""`torch.func`: transforms that always return Tensors, and a way to call a module as a function."""

import contextlib
import threading
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any
from weakref import WeakValueDictionary

import numpy as np

from .engine.decorators import keeps_modules
from .engine.tensor import Tensor, as_tensor
from .engine.traits import as_tuple
from .engine.trees import Tree, map_tree
from .nn.module import Module, _join
from .nn.parameter import Parameter
from .ops.shape import stack
from .transforms import derivatives
from .transforms.batching import vmap
from .transforms.calls import ForwardCall
from .transforms.derivatives import Argnums

__all__ = [
    "functional_call", "grad", "grad_and_value", "hessian", "jacfwd", "jacrev", "jvp",
    "stack_module_state", "vjp", "vmap",
]  # fmt: skip

Function = Callable[..., Any]
Weights = Mapping[str, Any]

_locks: "WeakValueDictionary[int, threading.RLock]" = WeakValueDictionary()  # by a module's id
_lock_table_lock = threading.Lock()


def _tensors(tree: Tree) -> Tree:
    return map_tree(lambda x: as_tensor(x) if isinstance(x, np.ndarray | Tensor) else x, tree)


def _returning_tensors(function: Function) -> Function:
    return lambda *args, **kwargs: _tensors(function(*args, **kwargs))


@keeps_modules
def grad(func: Function, argnums: Argnums = 0, has_aux: bool = False) -> Function:
    """Like `tg.grad`, but it returns Tensors."""
    return _returning_tensors(derivatives.grad(func, argnums, has_aux))


@keeps_modules
def grad_and_value(func: Function, argnums: Argnums = 0, has_aux: bool = False) -> Function:
    """Like `tg.value_and_grad`, but it returns Tensors, and the gradient comes first."""
    both = derivatives.value_and_grad(func, argnums, has_aux)
    return lambda *args, **kwargs: _tensors(both(*args, **kwargs)[::-1])


def vjp(func: Function, *primals: Tree, has_aux: bool = False) -> tuple[Any, ...]:
    """Like `tg.vjp`, but it returns Tensors."""
    value, pullback, *aux = derivatives.vjp(func, *primals, has_aux=has_aux)
    return _tensors((value, _returning_tensors(pullback), *aux))


def jvp(func: Function, primals: Tree, tangents: Tree, *, has_aux: bool = False) -> tuple[Any, ...]:
    """Like `tg.jvp`, but it returns Tensors."""
    given = derivatives.as_tuples(primals, tangents)
    return _tensors(ForwardCall(lambda x: func(*x), *given, has_aux).results())


@keeps_modules
def jacrev(func: Function, argnums: Argnums = 0, *, has_aux: bool = False) -> Function:
    """Like `tg.jacobian`, but it returns Tensors."""
    return _returning_tensors(derivatives.jacobian(func, argnums, has_aux))


@keeps_modules
def jacfwd(
    func: Function, argnums: Argnums = 0, has_aux: bool = False, *, randomness: str = "error"
) -> Function:
    """Like `tg.jacfwd`, but it returns Tensors."""

    def matrix(*args: Any, **kwargs: Any) -> Tree:
        given = derivatives.of_one_argument(func, argnums, args, kwargs)
        return derivatives.forward_jacobian(*given, has_aux, randomness)

    return _returning_tensors(matrix)


@keeps_modules
def hessian(func: Function, argnums: Argnums = 0) -> Function:
    """Like `tg.hessian`, but it returns Tensors."""
    return _returning_tensors(derivatives.hessian(func, argnums))


def stack_module_state(models: Sequence[Module]) -> tuple[dict[str, Tensor], dict[str, Tensor]]:
    """Stack the parameters, and the buffers, of modules of one class along a new first axis."""
    if len({(type(model), model.training) for model in models}) != 1:
        raise ValueError("stack_module_state: expected modules of one class, in one mode")

    def stacked(*tensors: Tensor) -> Tensor:
        return stack(tensors).detach().requires_grad_(tensors[0].requires_grad)

    states = ((dict(m.named_parameters()), dict(m.named_buffers())) for m in models)
    return map_tree(stacked, *states)


def functional_call(
    module: Module,
    parameter_and_buffer_dicts: Weights | Sequence[Weights],
    args: Any = (),
    kwargs: Mapping[str, Any] | None = None,
    *,
    tie_weights: bool = True,
    strict: bool = False,
) -> Any:
    """Call `module(*args, **kwargs)`, with the given tensors in place of those of the same names.

    Gradients flow to the given tensors. With `tie_weights`, a tied weight is replaced under all of
    its names. With `strict`, every tensor must be replaced. An unknown name is an error.

    The module holds the given tensors during the call, so threads that share a module take turns.
    """
    with _locked(module):
        replacements = _replacements(module, parameter_and_buffer_dicts, tie_weights, strict)
        try:
            for attributes, name, _, replacement in replacements:
                attributes[name] = replacement
            return module(*as_tuple(args), **kwargs or {})
        finally:
            for attributes, name, original, _ in replacements:
                attributes[name] = original


@contextlib.contextmanager
def _locked(module: Module) -> Iterator[None]:
    """Wait until no other thread has swapped the tensors of this module, or of one inside it."""
    with _lock_table_lock:  # all threads take the locks in the same order, which avoids a deadlock
        ids = sorted(map(id, module.modules()))
        locks = [_locks.setdefault(key, threading.RLock()) for key in ids]
    with contextlib.ExitStack() as stack:
        for lock in locks:
            stack.enter_context(lock)
        yield


def _replacements(
    module: Module, dicts: Weights | Sequence[Weights], tie_weights: bool, strict: bool
) -> list[tuple[dict[str, Any], str, Tensor, Tensor]]:
    """List (the attributes of a module, a name, the original, its replacement) for each swap."""
    pairs = [p for one in ([dicts] if isinstance(dicts, Mapping) else dicts) for p in one.items()]
    locations = {  # by dotted name: the attributes of its module, its name there, and the tensor
        _join(path, name): (vars(owner), name, original)
        for path, owner in module._walk()
        for name, original in owner._own(Tensor)
    }

    def key(name: str) -> Any:
        return locations[name][2] if tie_weights else name  # a tensor is a key by its identity

    given: dict[Any, Any] = {}
    for name, value in pairs:
        if name not in locations:
            raise KeyError(f"functional_call: {type(module).__name__} has no tensor {name!r}")
        if given.setdefault(key(name), value) is not value:
            raise ValueError(f"functional_call: got two tensors for {name!r}, or one tied to it")
    names = {**module.state_dict(), **dict(module.named_buffers())} if strict else {}
    if missing := [name for name in names if key(name) not in given]:
        raise RuntimeError(f"functional_call: strict=True, but got no tensors for {missing}")

    return [
        (attributes, attribute, original, _same_class_as(original, as_tensor(given[key(name)])))
        for name, (attributes, attribute, original) in locations.items()
        if key(name) in given
    ]


def _same_class_as(original: Tensor, value: Tensor) -> Tensor:
    """`value`, as a Parameter if `original` is one, so that `parameters()` still lists it."""
    return value._current()._shallow_copy(Parameter) if isinstance(original, Parameter) else value
