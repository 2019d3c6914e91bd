"""How many floating-point operations (FLOPs) an op needs, forward and backward.

The counts depend only on shapes. A multiply-add counts as two. Any other arithmetic counts as one
for each element, and so does an elementary function such as exp, or its derivative. A sum of n
numbers counts as n. Copies, comparisons, masks and integer arithmetic count as nothing.

A fused op has the count of its formula: see `formula_flops` in profiler.py.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ..engine.arrays import Shape
from ..engine.copies import Detach
from ..engine.families import Elementwise, LinearMap
from ..engine.indexing import Scatter
from ..engine.traits import OpTraits
from ..ops import activations, arithmetic, masking, products, reductions, shape, signals, windows
from ..ops.fused.attention import FastAttention
from ..ops.segments import SegmentExtreme, SegmentProduct


@dataclass(frozen=True)
class Flops:
    """A count of FLOPs, and the part of it that is in matrix products and convolutions."""

    total: int = 0
    matmul: int = 0

    def __add__(self, other: "Flops") -> "Flops":
        return Flops(self.total + other.total, self.matmul + other.matmul)

    def __mul__(self, times: int) -> "Flops":
        return Flops(self.total * times, self.matmul * times)


class Shapes(NamedTuple):
    """The shapes in one call of an op. An input that is None has the shape ()."""

    inputs: Sequence[Shape]
    output: Shape


def _outputs(call: Shapes) -> int:
    return math.prod(call.output)


def _inputs(call: Shapes) -> int:
    return math.prod(call.inputs[0])


def _multiply_adds(call: Shapes) -> int:
    return _outputs(call) * call.inputs[0][-1]


def _overlaps(call: Shapes) -> int:
    """The pairs of elements that a convolution of two signals multiplies."""
    shorter, longer = sorted(x[-1] for x in call.inputs)
    return math.prod(call.output[:-1]) * shorter * min(longer, call.output[-1])


class Rule(NamedTuple):
    """The FLOPs for each of `size` elements: forward, and backward for each input in turn."""

    size: Callable[[Shapes], int]
    forward: int
    backward: Sequence[int]  # the last number holds for any further inputs
    is_matmul: bool = False


_FREE = Rule(_outputs, 0, [0])
_PRODUCT = Rule(_multiply_adds, 2, [2], is_matmul=True)

# An op takes the rule of the first of its base classes that is here.
RULES: dict[type, Rule] = {
    Elementwise: Rule(_outputs, 1, [2]),  # backward takes the derivative, and multiplies by it
    LinearMap: _FREE,  # most of these only move numbers
    arithmetic.Add: Rule(_outputs, 1, [0]),
    arithmetic.Sub: Rule(_outputs, 1, [0, 1]),
    arithmetic.Neg: Rule(_outputs, 1, [1]),
    arithmetic.Mul: Rule(_outputs, 1, [1]),
    arithmetic.Div: Rule(_outputs, 1, [1, 2]),
    arithmetic.PiecewiseConstant: Rule(_outputs, 1, [0]),
    products.Matmul: _PRODUCT,
    products.Dot: _PRODUCT,
    products.Matvec: _PRODUCT,
    signals.Convolve: Rule(_overlaps, 2, [2], is_matmul=True),
    reductions.Sum: Rule(_inputs, 1, [0]),
    reductions.Cumsum: Rule(_inputs, 1, [1]),
    reductions.Cumprod: Rule(_inputs, 1, [3]),  # backward multiplies, adds up and divides
    reductions.Norm: Rule(_inputs, 2, [2]),  # square and add
    activations.Softmax: Rule(_inputs, 4, [4]),  # subtract the maximum, exp, add and divide
    activations.LogSoftmax: Rule(_inputs, 4, [4]),
    activations.Logsumexp: Rule(_inputs, 3, [5]),  # backward is a softmax and a product
    windows.Unfold: Rule(_outputs, 0, [1]),
    windows.Fold: Rule(_inputs, 1, [0]),
    Scatter: Rule(_inputs, 1, [0]),
    **dict.fromkeys([activations.Relu, masking.Maximum, masking.Minimum, Detach], _FREE),
    **dict.fromkeys([reductions.Amax, reductions.Magnitude, windows.MaxTap], _FREE),
    SegmentExtreme: _FREE,
    SegmentProduct: Rule(_inputs, 1, [2]),  # backward divides and multiplies
}


def rule_for(cls: type) -> Rule | None:
    """The rule for a class of built-in ops, if there is one."""
    bases = [base for base in cls.__mro__ if base in RULES]
    if bases[:2] == [Elementwise, LinearMap]:  # such as a cast, or `where`
        return _FREE
    return RULES[bases[0]] if bases else None


def count(op: OpTraits, call: Shapes, needed: Sequence[bool] | None) -> Flops | None:
    """The FLOPs of `forward`, or of the gradients that are `needed`. None if no rule applies."""
    if type(op) is FastAttention:
        return _attention(call, needed)
    if op.reference is not None or not getattr(op, "built_in", False):
        return None
    return _count(type(op), call, needed)


def _count(cls: type, call: Shapes, needed: Sequence[bool] | None) -> Flops | None:
    if (rule := rule_for(cls)) is None:
        return None
    positions = [i for i, is_needed in enumerate(needed or ()) if is_needed]
    backward = sum(rule.backward[min(i, len(rule.backward) - 1)] for i in positions)
    flops = rule.size(call) * (rule.forward if needed is None else backward)
    sums = sum(_unbroadcast(cls, call.inputs[i], call.output) for i in positions)
    return Flops(flops + sums, flops * rule.is_matmul)


def _unbroadcast(cls: type, input: Shape, output: Shape) -> int:
    """The additions that give a gradient the shape of an input that was broadcast."""
    if issubclass(cls, products.Matmul):
        size = math.prod(output[:-2] + input[-2:])
    elif issubclass(cls, Elementwise | shape.Expand):
        size = math.prod(output)
    else:
        return 0
    return size if size > math.prod(input) else 0


def _attention(call: Shapes, needed: Sequence[bool] | None) -> Flops:
    """Attention has a rule of its own, because its formula may need too much memory to run."""
    q, k, v, _, bias, dropout = call.inputs
    scores = (*np.broadcast_shapes(q[:-2], k[:-2]), q[-2], k[-2])
    wants_q, wants_k, wants_v, _, wants_bias, wants_dropout = needed or [False] * 6
    # Each step of the formula: its op, the shape of its second input, and if that gets a gradient.
    steps: list[tuple[type, Shape, bool]] = [
        (products.Matmul, (*k[:-2], k[-1], k[-2]), wants_k),
        (arithmetic.Div, (), False),
        *[(arithmetic.Add, bias, wants_bias)] * bool(bias),
        (activations.Softmax, (), False),
        *[(arithmetic.Mul, dropout, wants_dropout)] * bool(dropout),
        (products.Matmul, v, wants_v),
    ]
    total, x, wants_x = Flops(), q, wants_q
    for number, (cls, other, wants_other) in enumerate(steps, 1):
        step = Shapes([x, other], call.output if number == len(steps) else scores)
        total += _count(cls, step, needed and [wants_x, wants_other]) or Flops()
        x, wants_x = scores, wants_x or wants_other
    return total
