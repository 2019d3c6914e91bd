"""PyTorch's way to write an op, `autograd.Function`, as an adapter over `Op`."""

from collections.abc import Sequence
from typing import Any, ClassVar

import numpy as np

from ...ops.arithmetic import clone
from ...ops.op import Op, Saved
from ..graph import GraphError
from ..mode import mode, no_grad
from ..rules import as_tuple
from ..tensor import Tensor, as_tensor


class Context:
    """The `ctx` that carries what `forward` wants `backward` to know. It takes any attribute."""

    requires_grad = False  # so that create_graph=True does not run forward again

    def __init__(self, needs_input_grad: tuple[bool, ...]) -> None:
        self.needs_input_grad = needs_input_grad
        self.saved_tensors: tuple[Any, ...] = ()
        self._kept: list[Any] = []

    def save_for_backward(self, *tensors: Tensor | None) -> None:
        """Keep tensors, which `backward` finds in `saved_tensors`."""
        self.saved_tensors = tensors


class Function:
    """An op written with Tensors: give it a static `forward` and `backward`, and call `apply`.

    `forward(ctx, *args)` returns one or more tensors, and `backward(ctx, *grads)` one gradient or
    None for each argument. As in PyTorch, a second derivative is right only if `backward` works
    from saved inputs and outputs: whatever else `forward` kept counts as a constant.
    """

    forward: ClassVar[Any]
    backward: ClassVar[Any]
    setup_context: ClassVar[Any] = None  # if given, it fills `ctx`, and `forward` gets none

    @classmethod
    def apply(cls, *args: Any) -> Any:
        """Run `forward`, and record the call."""
        return FunctionOp(cls, args)(*(x for x in args if isinstance(x, Tensor)))


class FunctionOp(Op):
    """A Function's tensor arguments are this op's inputs, and the others its settings."""

    promotes = "all"  # together with `unpromoted`: no input or output changes its dtype

    def __init__(self, function: type[Function], args: Sequence[Any]) -> None:
        self.function = function
        self.places = [i for i, x in enumerate(args) if isinstance(x, Tensor)]
        self.settings = [None if isinstance(x, Tensor) else x for x in args]
        self.needed = tuple(isinstance(x, Tensor) and x.requires_grad for x in args)
        self.unpromoted = tuple(range(len(args)))  # type: ignore[misc]

    @property
    def name(self) -> str:
        return self.function.__name__

    @no_grad()
    def forward(self, *arrays: Any) -> Saved:
        ctx, inputs = Context(self.needed), [as_tensor(x) for x in arrays]
        given = dict(zip(self.places, inputs))
        args = tuple(given.get(i, setting) for i, setting in enumerate(self.settings))
        if self.function.setup_context is None:
            result = self.function.forward(ctx, *args)
        else:
            result = self.function.forward(*args)
            self.function.setup_context(ctx, args, result)
        if not all(isinstance(y, Tensor) for y in as_tuple(result)):
            raise TypeError(f"{self.name}.forward must return Tensors, but returned {result!r}")

        # An input or output is kept as its position, since the node holds and guards it already.
        positions = {id(x): i for i, x in enumerate([*inputs, *as_tuple(result)])}
        for x in ctx.saved_tensors:
            ctx._kept.append(
                positions[id(x)] if id(x) in positions else x if x is None else clone(x)
            )
        ctx.saved_tensors = ()
        outputs = tuple(y._array for y in as_tuple(result))
        return Saved(outputs if isinstance(result, tuple) else outputs[0], ctx=ctx)

    def backward(self, grad: Any, out: Any, *inputs: Any, ctx: Context) -> Any:
        known = [*inputs, *as_tuple(out)]
        ctx.saved_tensors = tuple(as_tensor(known[x]) if type(x) is int else x for x in ctx._kept)
        try:  # it gets copies of the gradients, which it may change
            grads = as_tuple(
                self.function.backward(ctx, *(clone(as_tensor(g)) for g in as_tuple(grad)))
            )
        finally:
            ctx.saved_tensors = ()  # or the node would refer to itself
        count = len(self.settings)
        if len(grads) < count or any(g is not None for g in grads[count:]):
            raise GraphError(
                f"{self.name}.backward returned {len(grads)} gradients for {count} arguments: "
                "expected one each, with None for an argument that is no tensor"
            )
        found = [
            as_tensor(np.zeros(x.shape, x.dtype) if grads[i] is None else grads[i])
            for i, x in zip(self.places, inputs)
        ]
        return found if mode.recording else [g._array for g in found]


def Variable(data: Tensor, requires_grad: bool = False) -> Tensor:
    """What older programs wrap their tensors in: a new leaf on the same memory."""
    return data.detach().requires_grad_(requires_grad)
