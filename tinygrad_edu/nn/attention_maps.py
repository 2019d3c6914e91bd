"""Collecting attention's weights from inside a model, to look at them."""

import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from types import FrameType
from typing import NamedTuple

import numpy as np

from ..engine.arrays import Array
from ..engine.copies import Cast, Clone
from ..engine.indexing import Index
from ..engine.interpreter import Observer, open_observers, raw_array, unobserved
from ..engine.locations import users_frame
from ..engine.mode import mode, no_grad
from ..engine.op import Operand
from ..engine.tensor import Tensor
from ..engine.traits import OpTraits
from ..ops.activations import Softmax
from .module import Module

# The result of these ops still holds the weights: moved, copied, masked, or after dropout.
_KEEP_WEIGHTS = ("reshape", "permute", "expand", "cat", "where", "mul", "div", "dropout")
_PRODUCTS = ("matmul", "matvec", "dot")


class AttentionMap(NamedTuple):
    """The weights of one call of attention."""

    module: Module | None  # the innermost module that was running
    weights: Tensor  # (batch, heads, queries, keys), detached, and before dropout


class _Found(NamedTuple):
    """An attention map, and how the recorder learned of it."""

    map: AttentionMap
    is_reported: bool  # by `report_attention`; otherwise it is the result of a softmax
    is_ours: bool  # whether the code that did so is this package's


@contextmanager
def record_attention() -> Iterator[list[AttentionMap]]:
    """`with record_attention() as maps:` lists (module, weights) for this thread's calls.

    It also finds attention that is written by hand: a softmax whose result is then used for a
    weighted sum of vectors, as in `scores.softmax(-1) @ values`.

    The weights are (batch, heads, queries, keys), before dropout. A softmax with three axes is read
    as (batch, queries, keys), and one with two as (queries, keys). If your weights come from no
    softmax, or have other axes, call `report_attention`.
    """
    with _Recorder() as recorder:
        yield recorder.maps


def report_attention(compute_weights: Callable[[], Tensor]) -> None:
    """Give an attention's weights to `record_attention`. Outside such a block, this does nothing.

    The function is called only inside one. It returns (batch, heads, queries, keys), or for
    grouped queries (batch, groups, heads in a group, queries, keys).
    """
    recorders = [x for x in open_observers() if isinstance(x, _Recorder)]
    if not recorders:
        return
    with no_grad(), unobserved():
        weights = compute_weights().detach()
        weights = weights.flatten(1, 2) if weights.ndim == 5 else weights
    found = _Found(AttentionMap(_running_module(), weights), True, _is_ours(sys._getframe(1)))
    for recorder in recorders:
        recorder.add(found)


class _Recorder(Observer):
    """Follows the result of each softmax, to see whether it is used as attention's weights."""

    def __init__(self) -> None:
        super().__init__()
        self.maps: list[AttentionMap] = []
        self._last: _Found | None = None
        # The keys are ids of arrays. We keep the arrays too, so that Python cannot reuse their ids.
        self._softmaxes: dict[int, tuple[Array, _Found]] = {}

    def forward(self, op: OpTraits, inputs: Sequence[Operand]) -> Operand:
        result = op(*inputs)
        if isinstance(op, Softmax) and len(op.dims) == 1:
            found = AttentionMap(_running_module(), _with_four_axes(result, op.dims[0]))
            self._follow(result, _Found(found, False, _is_ours(users_frame())))
            return result
        for x in inputs:
            if (known := self._softmaxes.get(id(raw_array(x)))) is None:
                continue
            weights, softmax = known
            # In (weights[..., None] * values).sum(1), each weight multiplies a whole vector.
            if op.name in _PRODUCTS or (op.name == "mul" and raw_array(result).size > weights.size):
                self._softmaxes = {k: v for k, v in self._softmaxes.items() if v[1] is not softmax}
                self.add(softmax)
            elif op.name in _KEEP_WEIGHTS or isinstance(op, Index | Cast | Clone):
                self._follow(result, softmax)
        return result

    def _follow(self, x: Operand, softmax: _Found) -> None:
        self._softmaxes[id(raw_array(x))] = raw_array(x), softmax

    def add(self, found: _Found) -> None:
        """List the map. One attention that is both reported and seen is listed only once."""
        last, self._last = self._last, found
        if last and last.is_reported != found.is_reported:
            reported, seen = (last, found) if last.is_reported else (found, last)
            a, b = (raw_array(each.map.weights).ravel() for each in (reported, seen))
            # Our layers never report a user's softmax, even if it gives the same numbers.
            may_be_same = (seen.is_ours or not reported.is_ours) and a.size == b.size
            if may_be_same and np.allclose(a, b, atol=1e-5, equal_nan=True):
                self.maps[-1:], self._last = [reported.map], None
                return
        self.maps.append(found.map)


def _with_four_axes(weights: Tensor, keys_axis: int) -> Tensor:
    """Copy the result of a softmax into the shape (batch, heads, queries, keys)."""
    with no_grad(), unobserved():
        weights = Tensor.movedim(weights.detach()._as_plain_tensor(), keys_axis, -1).clone()
        if weights.ndim < 3:
            return weights[(None,) * (4 - weights.ndim)]
        return weights[:, None] if weights.ndim == 3 else weights.flatten(1, -3)


def _running_module() -> Module | None:
    return mode.modules[-1]() if mode.modules else None


def _is_ours(frame: FrameType) -> bool:
    return str(frame.f_globals.get("__name__")).startswith("tinygrad_edu.")
