"""What all optimizers share: groups of parameters, the loop over them, and saving their state."""

import copy
import functools
import itertools
from collections import defaultdict
from collections.abc import Callable, Iterable
from typing import Any

import numpy as np

from ..engine.arrays import Array, Shape
from ..engine.dtypes import float32
from ..engine.interpreter import refuse_inside_transform
from ..engine.mode import enable_grad
from ..engine.tensor import Tensor
from ..engine.writes import array_to_read, array_to_write
from ..ops.creation import zeros
from ..renames import with_current_keys
from .traced import fixed_options, guarded, kept_between_steps, note_new, options_of

Group = dict[str, Any]  # "params", and the options that hold for them, such as "lr"
State = dict[str, Any]  # what an optimizer remembers about one parameter
Arrays = dict[str, Array]  # the arrays of such a state
Params = Iterable[Tensor] | Iterable[tuple[str, Tensor]] | Iterable[Group]
KERNEL_OPTIONS = {"foreach", "fused"}  # which choose among PyTorch's kernels; we have one


class Optimizer:
    """The base of the optimizers. To write your own, call `__init__` and override `step`.

    Args:
        params: tensors, (name, tensor) pairs, or groups such as `{"params": [w], "lr": 0.1}`.
        defaults: the options of every group that does not set its own.
    """

    def __init__(self, params: Params, defaults: dict[str, Any]) -> None:
        note_new(self)
        self.defaults = defaults
        self.param_groups: list[Group] = []
        self.state: defaultdict[Tensor, State] = defaultdict(dict)
        given = _as_list(params)
        if not given:
            raise ValueError("the optimizer got no parameters: pass model.parameters()")
        for group in given if isinstance(given[0], dict) else [{"params": given}]:
            self.add_param_group(group)

    def add_param_group(self, param_group: Group) -> None:
        """Optimize these parameters too, with options of their own."""
        if not isinstance(param_group, dict) or "params" not in param_group:
            raise TypeError("a parameter group must be a dict with the key 'params'")
        group = self.defaults | param_group
        params = [group["params"]] if isinstance(group["params"], Tensor) else group["params"]
        group["params"] = params = _as_list(params)
        if params and all(isinstance(pair, tuple) for pair in params):
            group["param_names"], group["params"] = map(list, zip(*params))

        seen = set(self._parameters())
        for param in group["params"]:
            if not isinstance(param, Tensor):
                raise TypeError(f"only tensors can be optimized, but got {type(param).__name__}")
            if not param.is_leaf:
                raise ValueError(
                    f"only a leaf can be optimized, but this tensor comes from {param.grad_fn}: "
                    "make it one with detach().requires_grad_()"
                )
            if param in seen:
                raise ValueError(
                    f"a parameter of shape {param.shape} is listed twice, so each step would "
                    "update it twice: list a tied weight once, as model.parameters() does"
                )
            seen.add(param)
        self._check_options(group)
        self.param_groups.append(group)

    def zero_grad(self, set_to_none: bool = True) -> None:
        """Clear the gradients. Otherwise the next backward pass would add to them."""
        with guarded(self._parameter_ids):
            for param in self._parameters():
                if set_to_none:
                    param.grad = None
                elif param.grad is not None:
                    param.grad = param.grad.detach().zero_()

    def step(self, closure: Callable[[], Any] | None = None) -> Any:
        """Update, in place, each parameter that has a gradient.

        A `closure` that computes the loss and its gradients runs first. Its result is returned.
        """
        refuse_inside_transform("an optimizer's step")
        with enable_grad():
            loss = None if closure is None else closure()
        # A run that diverges shows in its loss, as inf or NaN, so NumPy need not warn.
        with np.errstate(all="ignore"), guarded(self._layout):
            self._update_all()
        return loss

    def _update_all(self) -> None:
        for index, group in enumerate(self.param_groups):
            options = options_of(functools.partial(self._group, index))
            for param in group["params"]:
                if (grad := param.grad) is not None:
                    is_first = not self.state[param]
                    if is_first:
                        initial = self._initial_state(param, group)
                        self.state[param] |= kept_between_steps(self, initial)
                    tensors = self.state[param].items()
                    state = {
                        name: array_to_write(x) for name, x in tensors if isinstance(x, Tensor)
                    }
                    options["is_first_step"] = is_first
                    self._update(array_to_write(param), array_to_read(grad), state, options)

    def _group(self, index: int) -> Group:
        return self.param_groups[index]

    def _parameter_ids(self) -> object:
        return list(map(id, self._parameters()))

    def _layout(self) -> object:
        """All that a traced step depends on, besides the scheduled options and the values."""
        states = self.state.values()
        tensors = itertools.chain.from_iterable(map(dict.values, states))
        options = map(fixed_options, self.param_groups)
        return self._parameter_ids(), *map(len, states), *map(id, tensors), *options

    def state_dict(self) -> dict[str, Any]:
        """The options and the state, with each parameter as its position. No tensor is copied."""
        position = {param: index for index, param in enumerate(self._parameters())}
        return {
            "state": {i: dict(self.state[p]) for p, i in position.items() if self.state.get(p)},
            "param_groups": [
                group | {"params": [position[param] for param in group["params"]]}
                for group in self.param_groups
            ],
        }

    def load_state_dict(self, state_dict: dict[str, Any]) -> None:
        """Take on a copy of a `state_dict()`. If it does not fit, raise and change nothing.

        Parameters are matched by name if both optimizers were given names, and else by position.
        """
        if not isinstance(state_dict, dict) or not {"state", "param_groups"} <= state_dict.keys():
            raise ValueError("expected an optimizer's state_dict, with 'state' and 'param_groups'")
        saved = copy.deepcopy(state_dict)
        sizes = [len(group["params"]) for group in self.param_groups]
        if sizes != (saved_sizes := [len(group["params"]) for group in saved["param_groups"]]):
            raise ValueError(
                f"the saved groups hold {saved_sizes} parameters, but this optimizer's hold {sizes}"
            )
        groups, state = [], defaultdict[Tensor, State](dict)
        for ours, group in zip(self.param_groups, saved["param_groups"]):
            if missing := sorted(self.defaults.keys() - group.keys() - KERNEL_OPTIONS):
                raise ValueError(
                    f"the saved options lack {missing}: were they saved by {type(self).__name__}?"
                )
            self._check_options(group)
            for param, index in zip(ours["params"], self._saved_positions(ours, group)):
                if saved["state"].get(index):
                    state[param] = self._fitted(saved["state"][index], param, group, index)
            groups.append(
                group | {key: ours[key] for key in ("params", "param_names") if key in ours}
            )
        self.param_groups, self.state = groups, state

    def __repr__(self) -> str:
        lines = [f"  {group | {'params': len(group['params'])}}," for group in self.param_groups]
        return "\n".join([f"{type(self).__name__}(", *lines, ")"])

    def _parameters(self) -> Iterable[Tensor]:
        return itertools.chain.from_iterable(group["params"] for group in self.param_groups)

    def _saved_positions(self, ours: Group, saved: Group) -> list[int]:
        """Where in the saved state each parameter of our group is."""
        names, saved_names = ours.get("param_names"), saved.get("param_names")
        if not names or not saved_names or names == saved_names:
            return saved["params"]
        positions = with_current_keys(dict(zip(saved_names, saved["params"])), names)
        if unknown := [name for name in names if name not in positions]:
            raise ValueError(
                f"the saved group has no parameter named {unknown[0]!r}: group and name them as "
                "they were saved, or give them without names to match them by position"
            )
        if len(set(names)) < len(names):
            raise ValueError("a name is repeated, so list the parameters in their saved order")
        return [positions[name] for name in names]

    def _fitted(self, state: State, param: Tensor, group: Group, index: int) -> State:
        """A parameter's saved state, checked against its shape and cast to its dtype."""
        for name, shape in self._state_shapes(param.shape, group).items():
            found = state[name].shape if isinstance(state.get(name), Tensor) else "no tensor"
            if found != shape:
                raise ValueError(
                    f"parameter {index} needs a saved {name} of shape {shape}, but got {found}: "
                    "is this the same model, with its parameters in the same order?"
                )
        for name, value in state.items():
            if isinstance(value, Tensor) and value.is_floating_point() and name != "step":
                state[name] = value.to(param.dtype)
        return state

    # What each built-in optimizer fills in.

    def _update(self, weight: Array, grad: Array, state: Arrays, options: Group) -> None:
        """Change one parameter's array and its state in place, and leave its gradient alone.

        This is plain NumPy. While a step is traced, the arrays and the learning rate are tracers.
        """
        raise NotImplementedError(f"{type(self).__name__} must define step()")

    def _initial_state(self, param: Tensor, group: Group) -> dict[str, Tensor]:
        """The state of a parameter before its first step."""
        return {
            name: zeros(shape, dtype=float32 if name == "step" else param.dtype)
            for name, shape in self._state_shapes(param.shape, group).items()
        }

    def _state_shapes(self, shape: Shape, group: Group) -> dict[str, Shape]:
        """The tensors that are kept for a parameter of this shape."""
        return {}

    def _check_options(self, group: Group) -> None:
        """Raise if an option is out of its range."""


def options_among(arguments: dict[str, Any]) -> dict[str, Any]:
    """An optimizer's `defaults`, from the `locals()` at the start of its `__init__`."""
    others = "self", "params", "__class__"  # Python adds the last to a method that calls super()
    return {name: value for name, value in arguments.items() if name not in others}


def check_not_negative(group: Group, *names: str) -> None:
    """Raise unless each of these options is 0 or more."""
    for name in names:
        if not group[name] >= 0:  # NaN fails too
            raise ValueError(f"{name} must be 0 or more, but got {group[name]}")


def _as_list(params: Iterable[Any]) -> list[Any]:
    # A set will not do, because the saved state finds its parameters by their order.
    if isinstance(params, Tensor | set | dict) or not isinstance(params, Iterable):
        raise TypeError(
            "expected parameters in a fixed order, such as model.parameters() or a list, "
            f"but got a {type(params).__name__}"
        )
    return list(params)
