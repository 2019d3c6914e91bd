"""Follows the tokens through a forward pass, to find the axes on which each value has them.

The size of an axis is no evidence: a sentence of four tokens may meet four heads.
"""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from ..engine.arrays import Array
from ..engine.families import Broadcasting, Reduction
from ..engine.graph import Node
from ..engine.indexing import Index
from ..engine.keys import filled


class Token(NamedTuple):
    """A token's place in its sentence, and its text."""

    position: int
    text: str


# The tokens along each axis that has some. The key None holds the one token that a whole value
# belongs to, such as the hidden state of one time step.
Axes = dict[int | None, tuple[Token, ...]]

_MOVES = ("reshape", "permute", "expand", "flip")


def input_axes(array: Array, labels: Sequence[object]) -> Axes:
    """Put the labels on the last axis of that length. The last axis of floats comes last of all."""
    axes = list(range(array.ndim))[::-1]
    axes = axes[1:] + axes[:1] if array.dtype.kind == "f" else axes
    axis = next((axis for axis in axes if array.shape[axis] == len(labels)), None)
    if axis is None:
        raise ValueError(
            f"got {len(labels)} tokens for an input of shape {array.shape}, which has no axis of "
            "that length: give one label for each position"
        )
    return {axis: tuple(Token(i, str(label)) for i, label in enumerate(labels))}


def follow_tokens(ops: Sequence[Node], given: Mapping[Node | int, Axes]) -> dict[Node | int, Axes]:
    """Return the token axes of the given inputs and of each op's result."""
    found = dict(given)
    for node in (node for node in ops if isinstance(node.output, np.ndarray)):
        inputs = [found.get(parent or id(x), {}) for parent, x in zip(node.parents, node.inputs)]
        if any(inputs):
            single = [axes[None] for axes in inputs if None in axes]
            axes = _result_axes(node, inputs)
            found[node] = axes or ({None: max(single)} if single else {})
    return found


def result_axis(node: Node, position: int, axis: int) -> int | None:
    """Return the axis of the op's result that an input's axis becomes, if there is one."""
    name = node.op.name if node.op.built_in else ""
    if isinstance(node.op, Index) or name in _MOVES:
        tokens = tuple(Token(i, "") for i in range(node.inputs[0].shape[axis]))
        return next(iter(_moved(node, axis, tokens)), None)
    return _kept_axis(node, name, position, axis)


def _result_axes(node: Node, inputs: list[Axes]) -> Axes:
    op, shape = node.op, node.output.shape
    name = op.name if op.built_in else ""
    if name == "cat" and all(None in axes for axes in inputs) and shape[op.dim] == len(inputs):
        return {op.dim % len(shape): tuple(axes[None][0] for axes in inputs)}  # stacked time steps
    result: Axes = {}
    for position, (axes, x) in reversed([*enumerate(zip(inputs, node.inputs))]):
        for axis, tokens in axes.items():
            if axis is None:
                continue
            if isinstance(op, Index) and position:  # an embedding: weight[ids]
                is_lookup = len(inputs) == 2 and shape == x.shape + node.inputs[0].shape[1:]
                result |= {axis: tokens} if is_lookup else {}
            elif isinstance(op, Index) or name in _MOVES:
                result |= _moved(node, axis, tokens)
            elif (new := _kept_axis(node, name, position, axis)) is not None:
                result |= {new: tokens} if shape[new] == len(tokens) else {}
    return result


def _kept_axis(node: Node, name: str, position: int, axis: int) -> int | None:
    """Return the result's axis that corresponds to an input's axis, if the op keeps that axis."""
    x, out = node.inputs[position], node.output
    aligned = axis + out.ndim - x.ndim  # broadcasting counts from the last axis
    if name == "matmul":
        is_summed = axis == x.ndim - 1 - position
        return None if is_summed or min(each.ndim for each in node.inputs) < 2 else aligned
    if name == "linear":
        return axis if position == 0 and axis < x.ndim - 1 else None
    if isinstance(node.op, Reduction):
        if axis in node.op.dims:
            return None
        return axis if out.ndim == x.ndim else axis - sum(dim < axis for dim in node.op.dims)
    if name == "cat":
        return axis
    keeps_shape = position == 0 and x.shape == out.shape and name != ""
    is_convolution = name == "convolution" and position == 0 and axis > 1
    return aligned if isinstance(node.op, Broadcasting) or keeps_shape or is_convolution else None


def _moved(node: Node, axis: int, tokens: tuple[Token, ...]) -> Axes:
    """Move the tokens' positions as the op moves its input, and see where they arrive."""
    shape = node.inputs[0].shape
    along = np.arange(len(tokens)).reshape([-1 if i == axis else 1 for i in range(len(shape))])
    positions = np.broadcast_to(along, shape)
    if isinstance(node.op, Index):
        moved = np.asarray(positions[filled(node.op.key, node.inputs[1:])])
    else:
        moved = node.op.forward(positions)
    if not moved.size:
        return {}
    varying = [i for i in range(moved.ndim) if np.diff(moved, axis=i).any()]
    if not varying:
        return {None: (tokens[moved.flat[0]],)}
    line = np.moveaxis(moved, varying[0], 0).reshape(moved.shape[varying[0]], -1)[:, 0].tolist()
    is_one_axis = len(varying) == 1 and len(set(line)) == len(line)
    return {varying[0]: tuple(tokens[i] for i in line)} if is_one_axis else {}
