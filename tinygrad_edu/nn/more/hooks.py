"""Hooks: functions that see, and may replace, what goes into and out of a module."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from ...autograd.rules import as_tuple
from ...autograd.tensor import Handle, Tensor, as_tensor
from ...ops.op import Op

Function = Callable[..., Any]


class _Hook(NamedTuple):
    when: str
    function: Function


class Hooks:
    """A module's hooks. Each may return None, or a replacement for the last thing it was given."""

    _hooks: tuple[_Hook, ...] = ()
    forward: Function

    def register_forward_pre_hook(self, hook: Function) -> Handle:
        """Call `hook(module, args)` before each `forward`."""
        return self._register(_Hook("before", hook))

    def register_forward_hook(self, hook: Function) -> Handle:
        """Call `hook(module, args, output)` after each `forward`."""
        return self._register(_Hook("after", hook))

    def register_full_backward_hook(self, hook: Function) -> Handle:
        """Call `hook(module, grad_input, grad_output)` in backward. It may replace `grad_input`.

        They are tuples, with None for what needs no gradient.
        """
        return self._register(_Hook("backward", hook))

    def _register(self, hook: _Hook) -> Handle:
        def remove() -> None:
            self._hooks = tuple(other for other in self._hooks if other is not hook)

        self._hooks = (*self._hooks, hook)
        return Handle(remove)

    def _forward_with_hooks(self, *args: Any, **kwargs: Any) -> Any:
        before, after, backward = (
            [hook.function for hook in self._hooks if hook.when == when]
            for when in ("before", "after", "backward")
        )
        for hook in before:
            args = as_tuple(_or(hook(self, args), args))
        grad_output: list[Any] = []

        def at_inputs(grad_input: Any) -> Any:
            for hook in backward if grad_output else ():
                grad_input = _or(hook(self, grad_input, tuple(grad_output)), grad_input)
            grad_output.clear()
            return grad_input

        def at_outputs(grads: Any) -> Any:
            grad_output[:] = grads
            if unreached is not None:
                at_inputs(unreached)
            return grads

        # If no input needs a gradient, the pass never gets to them, and the hooks run at once.
        unreached = None if any(map(_is_recorded, args)) else (None,) * len(args)
        args = _watched(args, at_inputs) if backward else args
        output = self.forward(*args, **kwargs)
        for hook in after:
            output = _or(hook(self, args, output), output)
        if not backward:
            return output
        outputs = _watched(as_tuple(output), at_outputs)
        if not isinstance(output, tuple):
            return outputs[0]
        return getattr(output, "_make", tuple)(outputs)  # a named tuple keeps its type


class _Watch(Op):
    """Passes its inputs on as they are, and their gradients through `see`."""

    promotes = "all"

    def __init__(self, see: Function, places: Sequence[int], count: int) -> None:
        self.see, self.places, self.count = see, places, count
        self.unpromoted = tuple(range(len(places)))  # type: ignore[misc]

    def forward(self, *inputs: Any) -> Any:
        return inputs

    def backward(self, grads: Any, *unused: Any) -> Any:
        by_place = dict(zip(self.places, map(as_tensor, grads)))
        seen = self.see(tuple(map(by_place.get, range(self.count))))
        if not isinstance(seen, tuple | list) or len(seen) != self.count:
            raise TypeError(f"a backward hook must return None or a tuple of {self.count}")
        return [seen[i] if isinstance(grads[0], Tensor) else seen[i].numpy() for i in self.places]


def _watched(values: tuple[Any, ...], see: Function) -> tuple[Any, ...]:
    places = [i for i, value in enumerate(values) if _is_recorded(value)]
    passed = _Watch(see, places, len(values))(*(values[i] for i in places)) if places else ()
    return tuple((dict(enumerate(values)) | dict(zip(places, passed))).values())


def _is_recorded(value: Any) -> bool:
    return isinstance(value, Tensor) and value._is_recorded


def _or(replacement: Any, original: Any) -> Any:
    return original if replacement is None else replacement
