"""`torch.func`: the transforms in PyTorch's form, which gives Tensors, and modules as functions."""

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
_finding_locks = threading.Lock()


def _tensors(tree: Tree) -> Tree:
    return map_tree(lambda x: as_tensor(x) if isinstance(x, np.ndarray | Tensor) else x, tree)


def _giving_tensors(function: Function) -> Function:
    return lambda *args, **kwargs: _tensors(function(*args, **kwargs))


@keeps_modules
def grad(func: Function, argnums: Argnums = 0, has_aux: bool = False) -> Function:
    """`tg.grad`."""
    return _giving_tensors(derivatives.grad(func, argnums, has_aux))


@keeps_modules
def grad_and_value(func: Function, argnums: Argnums = 0, has_aux: bool = False) -> Function:
    """`tg.value_and_grad`, with the gradient first."""
    both = derivatives.value_and_grad(func, argnums, has_aux)
    return lambda *args, **kwargs: _tensors(both(*args, **kwargs)[::-1])


def vjp(func: Function, *primals: Tree, has_aux: bool = False) -> tuple[Any, ...]:
    """`tg.vjp`."""
    value, pullback, *aux = derivatives.vjp(func, *primals, has_aux=has_aux)
    return _tensors((value, _giving_tensors(pullback), *aux))


def jvp(func: Function, primals: Tree, tangents: Tree, *, has_aux: bool = False) -> tuple[Any, ...]:
    """`tg.jvp`, which always gives Tensors."""
    given = derivatives.as_tuples(primals, tangents)
    return _tensors(ForwardCall(lambda x: func(*x), *given, has_aux).results())


@keeps_modules
def jacrev(func: Function, argnums: Argnums = 0, *, has_aux: bool = False) -> Function:
    """`tg.jacobian`."""
    return _giving_tensors(derivatives.jacobian(func, argnums, has_aux))


@keeps_modules
def jacfwd(
    func: Function, argnums: Argnums = 0, has_aux: bool = False, *, randomness: str = "error"
) -> Function:
    """`tg.jacfwd`."""

    def matrix(*args: Any, **kwargs: Any) -> Tree:
        given = derivatives.of_one_argument(func, argnums, args, kwargs)
        return derivatives.forward_jacobian(*given, has_aux, randomness)

    return _giving_tensors(matrix)


@keeps_modules
def hessian(func: Function, argnums: Argnums = 0) -> Function:
    """`tg.hessian`."""
    return _giving_tensors(derivatives.hessian(func, argnums))


def stack_module_state(models: Sequence[Module]) -> tuple[dict[str, Tensor], dict[str, Tensor]]:
    """The parameters and the buffers of like modules, each stacked along a new first axis."""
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
    """`module(*args, **kwargs)`, with the given tensors standing in for its own of those names.

    Gradients flow to the stand-ins. With `tie_weights`, one name of a tied weight stands for all
    of its names, and with `strict` every tensor needs a stand-in. A name of no tensor is an error.

    The module holds the stand-ins during the call, so threads that share a module take turns.
    """
    with _locked(module):
        stand_ins = _stand_ins(module, parameter_and_buffer_dicts, tie_weights, strict)
        try:
            for attributes, name, _, stand_in in stand_ins:
                attributes[name] = stand_in
            return module(*as_tuple(args), **kwargs or {})
        finally:
            for attributes, name, own, _ in stand_ins:
                attributes[name] = own


@contextlib.contextmanager
def _locked(module: Module) -> Iterator[None]:
    """Wait until no other thread has swapped the tensors of this module, or of one inside it."""
    with _finding_locks:  # all threads take the locks in the same order, which avoids a deadlock
        ids = sorted(map(id, module.modules()))
        locks = [_locks.setdefault(key, threading.RLock()) for key in ids]
    with contextlib.ExitStack() as stack:
        for lock in locks:
            stack.enter_context(lock)
        yield


def _stand_ins(
    module: Module, dicts: Weights | Sequence[Weights], tie_weights: bool, strict: bool
) -> list[tuple[dict[str, Any], str, Tensor, Tensor]]:
    """For each tensor to swap: its module's attributes, its name there, itself and its stand-in."""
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

    return [
        (attributes, attribute, own, _like(own, as_tensor(given[key(name)])))
        for name, (attributes, attribute, own) in places.items()
        if key(name) in given
    ]


def _like(own: Tensor, value: Tensor) -> Tensor:
    """`value`, as a Parameter if `own` is one, so that `parameters()` still lists it."""
    return value._current()._shallow_copy(Parameter) if isinstance(own, Parameter) else value
