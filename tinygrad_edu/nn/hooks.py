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
    """Call the module's `forward`. A hook may return a replacement for the last thing it got."""
    before, after, backward = (
        [hook.function for hook in module._hooks if hook.when == when]
        for when in ("before", "after", "backward")
    )
    for hook in before:
        args = as_tuple(_or(hook(module, args), args))
    grad_output: list[Any] = []

    def at_inputs(grad_input: Any) -> Any:
        for hook in backward if grad_output else ():
            grad_input = _or(hook(module, grad_input, tuple(grad_output)), grad_input)
        grad_output.clear()
        return grad_input

    def at_outputs(grads: Any) -> Any:
        grad_output[:] = grads
        if unreached is not None:
            at_inputs(unreached)
        return grads

    # If no input needs a gradient, the backward pass stops at the outputs, so the hooks run there.
    unreached = None if any(map(_is_recorded, args)) else (None,) * len(args)
    args = _watched(args, at_inputs) if backward else args
    output = module.forward(*args, **kwargs)
    for hook in after:
        output = _or(hook(module, args, output), output)
    if not backward:
        return output
    outputs = _watched(as_tuple(output), at_outputs)
    if not isinstance(output, tuple):
        return outputs[0]
    return getattr(output, "_make", tuple)(outputs)  # a named tuple keeps its type


class _Watch(LinearMap):
    """The identity function. Its backward passes the gradients through the function `see`."""

    promotes, _fills_unused = "none", False

    def __init__(self, see: Function, places: Sequence[int], count: int) -> None:
        self.see, self.places, self.count = see, places, count

    def forward(self, *inputs: Any) -> Any:
        return tuple(x.copy("K") for x in inputs)

    def batch(self, size: int, batched: Flags, *inputs: Any) -> Any:
        return dispatch(self, [as_batch(x, b, size) for x, b in zip(inputs, batched)])

    def backward(self, grads: Any, *unused: Any) -> Any:
        by_place = dict(zip(self.places, [g if g is None else wrapped(g, Tensor) for g in grads]))
        seen = self.see(tuple(map(by_place.get, range(self.count))))
        if not isinstance(seen, tuple | list) or len(seen) != self.count:
            raise TypeError(f"a backward hook must return None or a tuple of {self.count}")
        return [unwrapped(seen[i]) for i in self.places]


def _watched(values: tuple[Any, ...], see: Function) -> tuple[Any, ...]:
    places = [i for i, value in enumerate(values) if _is_recorded(value)]
    passed = _Watch(see, places, len(values))(*(values[i] for i in places)) if places else ()
    return tuple((dict(enumerate(values)) | dict(zip(places, passed))).values())


def _is_recorded(value: Any) -> bool:
    return isinstance(value, Tensor) and value._is_recorded


def _or(replacement: Any, original: Any) -> Any:
    return original if replacement is None else replacement
