"""Hooks: functions that see, and may replace, what goes into and out of a module."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from ..engine.families import Flags, LinearMap, as_batch
from ..engine.graph import unwrapped, wrapped
from ..engine.op import dispatch
from ..engine.tensor import Tensor
from ..engine.traits import as_tuple

Function = Callable[..., Any]


class Hook(NamedTuple):
    """A function to call "before" or "after" `forward`, or in "backward"."""

    when: str
    function: Function


def forward_with_hooks(module: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    """Call the module's `forward`. A hook may return new inputs, outputs or input gradients."""
    before, after, backward = (
        [hook.function for hook in module._hooks if hook.when == when]
        for when in ("before", "after", "backward")
    )
    for hook in before:
        args = as_tuple(_unless_none(hook(module, args), args))
    grad_output: list[Any] = []

    def at_inputs(grad_input: Any) -> Any:
        for hook in backward if grad_output else ():
            grad_input = _unless_none(hook(module, grad_input, tuple(grad_output)), grad_input)
        grad_output.clear()
        return grad_input

    def at_outputs(grads: Any) -> Any:
        grad_output[:] = grads
        if unreached is not None:
            at_inputs(unreached)
        return grads

    # If no input needs a gradient, the backward pass stops at the outputs, so the hooks run there.
    unreached = None if any(map(_is_recorded, args)) else (None,) * len(args)
    args = _with_gradient_hook(args, at_inputs) if backward else args
    output = module.forward(*args, **kwargs)
    for hook in after:
        output = _unless_none(hook(module, args, output), output)
    if not backward:
        return output
    outputs = _with_gradient_hook(as_tuple(output), at_outputs)
    if not isinstance(output, tuple):
        return outputs[0]
    return getattr(output, "_make", tuple)(outputs)  # a named tuple keeps its type


class _GradientHook(LinearMap):
    """The identity function. Its backward passes the gradients through `callback`."""

    promotes, _fills_unused = "none", False

    def __init__(self, callback: Function, positions: Sequence[int], count: int) -> None:
        self.callback, self.positions, self.count = callback, positions, count

    def forward(self, *inputs: Any) -> Any:
        return tuple(x.copy("K") for x in inputs)

    def batch(self, size: int, batched: Flags, *inputs: Any) -> Any:
        return dispatch(self, [as_batch(x, b, size) for x, b in zip(inputs, batched)])

    def backward(self, grads: Any, *unused: Any) -> Any:
        by_position = dict(
            zip(self.positions, [g if g is None else wrapped(g, Tensor) for g in grads])
        )
        results = self.callback(tuple(map(by_position.get, range(self.count))))
        if not isinstance(results, tuple | list) or len(results) != self.count:
            raise TypeError(f"a backward hook must return None or a tuple of {self.count}")
        return [unwrapped(results[i]) for i in self.positions]


def _with_gradient_hook(values: tuple[Any, ...], callback: Function) -> tuple[Any, ...]:
    positions = [i for i, value in enumerate(values) if _is_recorded(value)]
    passed = (
        _GradientHook(callback, positions, len(values))(*(values[i] for i in positions))
        if positions
        else ()
    )
    return tuple((dict(enumerate(values)) | dict(zip(positions, passed))).values())


def _is_recorded(value: object) -> bool:
    return isinstance(value, Tensor) and value._is_recorded


def _unless_none(replacement: Any, original: Any) -> Any:
    return original if replacement is None else replacement
