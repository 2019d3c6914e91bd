"""A trace: a list of ops on typed values. It has no branches, no loops and no writes."""

from __future__ import annotations

import math
from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from ...engine.arrays import Array, Shape
from ...engine.copies import Cast, Clone, Detach
from ...engine.dtypes import DType
from ...engine.errors import GraphError
from ...engine.op import compute
from ...engine.traits import OpTraits, Saved
from ...engine.trees import Tree, map_plain
from ...ops.arithmetic import Mul, Pow
from ...ops.masking import Require
from ...ops.shape import Expand, Reshape

# To save work, a pass may keep a value in memory a little longer than eager mode does.
SMALL = 2**14  # Fewer bytes than this do not matter.
NEAR = 16  # Neither does a wait of this many calls.


@dataclass(eq=False, slots=True)
class Variable:
    """A value in a trace: an input, a constant, or an output of a call."""

    shape: Shape
    dtype: DType
    name: str = ""  # for an input, what the user calls it
    constant: Array | None = None

    @property
    def nbytes(self) -> int:
        return math.prod(self.shape) * self.dtype.itemsize


NUMBER = object()


@dataclass(eq=False, slots=True)
class Call:
    """`outputs = op(*inputs)`. After the op's own outputs come the numbers that it `Saved`."""

    op: OpTraits
    inputs: Sequence[Variable | None]
    outputs: Sequence[Variable]
    in_backward: bool = False  # whether the call is part of a backward pass
    structure: Tree = NUMBER  # what `forward` returned, with `NUMBER` in place of each number

    @property
    def has_effect(self) -> bool:
        """A random draw, a check or a user's op must run even if nothing uses its output."""
        return not self.op._is_pure or isinstance(self.op, Require)

    @property
    def other_parts(self) -> list[object]:
        """What the op returned or saved that is not a number."""
        return [part for part in numbers_in(self.structure)[1] if part is not NUMBER]

    def run(self, *arrays: Array | None) -> list[Array]:
        """Run the op's own `forward`, and return one array for each of `outputs`."""
        result = compute(self.op, arrays)
        if type(result) is np.ndarray and self.op._is_pure:
            return [result]
        return self.arrays_in(result)

    def arrays_in(self, result: Tree) -> list[Array]:
        """One array for each of `outputs`, from what `forward` returned."""
        if self.op._is_pure:  # the usual results are flat, and need no walk through a tree
            is_saved = type(result) is Saved
            parts = (result.output, *result.intermediates.values()) if is_saved else result
            if type(parts) is tuple and set(map(type, parts)) == {np.ndarray}:
                return list(parts)
        numbers, others = numbers_in(result)
        found = list(map(np.asarray, numbers))
        is_as_traced = self.op._is_pure or (
            [(y.shape, y.dtype) for y in found] == [(y.shape, y.dtype) for y in self.outputs]
            and list(map(_hashable, others)) == list(map(_hashable, self.other_parts))
        )
        if not is_as_traced:
            raise GraphError(
                f"{self.op.name} returned or saved other shapes or objects than when it was "
                "traced. Save only arrays and numbers, keep their shapes the same, and choose "
                "with where(mask, x, 0)."
            )
        return found


@dataclass(eq=False)
class Trace:
    """A function from `inputs` to `outputs`."""

    inputs: list[Variable] = field(default_factory=list)
    calls: list[Call] = field(default_factory=list)
    outputs: list[Variable] = field(default_factory=list)
    name: str = "f"
    # The outputs that are new values of inputs, as {position of the output: position of the input}.
    updates: dict[int, int] = field(default_factory=dict)


# A back end turns a trace into a function from one array for each input to one for each output.
# The inputs may have any strides. Each array that it returns is writable, and shares its memory
# with nothing else. It writes to no input, with one exception: it may store all the `updates` at
# once, when nothing can fail any more, and return those inputs themselves.
Executable = Callable[..., Sequence[Array]]
Backend = Callable[[Trace], Executable]


def is_number(x: object) -> bool:
    """Whether a part of an op's result becomes a variable of the trace."""
    return isinstance(x, np.ndarray | np.generic) or type(x) in (float, int, bool)


def map_parts(function: Callable[[Tree], Tree], result: Tree) -> Tree:
    """What `forward` returned, with the function applied to each output and each saved value."""
    if type(result) is not Saved:
        return map_plain(function, result)
    output, intermediates = map_plain(function, (result.output, result.intermediates))
    return Saved(output, **intermediates)


def numbers_in(result: Tree) -> tuple[list[Array | float], list[object]]:
    """Split what `forward` returned into its numbers and its other parts."""
    parts: list[Array | float] = []
    map_parts(parts.append, result)
    return [x for x in parts if is_number(x)], [x for x in parts if not is_number(x)]


def simplify(trace: Trace, keeps_copies: bool = False) -> Trace:
    """The same function, without calls that repeat another, change nothing, or are never used."""
    replaced: dict[Variable | None, Variable] = {}
    seen: dict[Hashable, Call] = {}
    last = last_uses(trace.calls, trace.outputs)
    calls = []

    def merge(new: Variable, old: Variable) -> None:
        replaced[new], last[old] = old, max(last.get(old, 0), last.get(new, 0))

    for position, call in enumerate(trace.calls):
        inputs = [replaced.get(x, x) for x in call.inputs]
        is_kept = keeps_copies and type(call.op) in (Clone, Mul, Pow)
        if not is_kept and (same := _unchanged_input(call, inputs)) is not None:
            merge(call.outputs[0], same)
            continue
        call = Call(call.op, inputs, call.outputs, call.in_backward, call.structure)
        if call.op._is_pure:  # common subexpression elimination
            key = op_key(call.op), *inputs
            earlier = seen.setdefault(key, call)
            if earlier is not call:
                if _is_cheap_to_keep(earlier, position, last):
                    for new, old in zip(call.outputs, earlier.outputs):
                        merge(new, old)
                    continue
                seen[key] = call
        calls.append(call)
    outputs = [replaced.get(y, y) for y in trace.outputs]
    return replace(trace, calls=needed_calls(calls, outputs), outputs=outputs)


def last_uses(calls: Sequence[Call], outputs: Sequence[Variable]) -> dict[Variable | None, int]:
    """The position of the last call that reads each value. Outputs are read after all calls."""
    last = {x: position for position, call in enumerate(calls) for x in call.inputs}
    last.update(dict.fromkeys(outputs, len(calls)))
    return last


def _is_cheap_to_keep(call: Call, position: int, last: dict[Variable | None, int]) -> bool:
    """Whether the call's results are small, or stay in memory until about `position` anyway.

    Other results are computed again. Keeping them would undo the work of `checkpoint`.
    """
    y = call.outputs[0]
    return y.nbytes < SMALL or last.get(y, 0) >= position - NEAR


def needed_calls(calls: Sequence[Call], outputs: Iterable[Variable]) -> list[Call]:
    """Dead code elimination: the calls that lead to the outputs, and those with an effect."""
    needed: set[Variable | None] = set(outputs)
    kept = []
    for call in reversed(calls):
        if not needed.isdisjoint(call.outputs) or call.has_effect:
            kept.append(call)
            needed.update(call.inputs)
    return kept[::-1]


def _unchanged_input(call: Call, inputs: Sequence[Variable | None]) -> Variable | None:
    """The input that the output equals, if any. A trace never writes, so it needs no copies."""
    op, x = call.op, None
    is_copy = type(op) in (Cast, Clone, Detach, Expand, Reshape)
    if is_copy or (type(op) in (Mul, Pow) and _is_one(inputs[1])):
        x = inputs[0]
    elif type(op) is Mul and _is_one(inputs[0]):
        x = inputs[1]
    y = call.outputs[0]
    return x if x is not None and x.shape == y.shape and x.dtype == y.dtype else None


def _is_one(x: Variable | None) -> bool:
    if x is None or x.constant is None:
        return False
    return bool((x.constant == 1).all()) if x.shape else x.constant.item() == 1


def op_key(op: OpTraits) -> tuple[object, ...]:
    """A key that is equal only for two ops that compute the same, while both ops exist."""
    settings = vars(op)
    key: tuple[object, ...] = (type(op),)
    return (*key, *settings, *map(_hashable, settings.values())) if settings else key


def _hashable(value: object) -> Hashable:
    """A key that is equal only for two settings that have the same effect."""
    if type(value) is int or value is None or value is ...:  # the usual parts of an index
        return value
    if isinstance(value, (tuple, list)):
        return tuple(map(_hashable, value))
    if isinstance(value, (int, float, str, slice, range, np.dtype, np.generic)):
        return repr(value)  # unlike ==, this tells 1 from 1.0, and 0.0 from -0.0
    return f"the object {id(value)}"
