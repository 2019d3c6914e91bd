"""`find_wrong_gradient`: when a whole model's gradient is wrong, find the failing op."""

import warnings
from collections.abc import Callable

import numpy as np

from ..engine.dtypes import float32, float64, new_array
from ..engine.graph import Node
from ..engine.mode import enable_grad
from ..engine.op import REGISTRY
from ..engine.recompute import recompute
from ..engine.tensor import Tensor, as_tensor
from .close import array_of
from .gradients import FirstOrderOnly, compare_to_order
from .properties import check_float32
from .trial import (
    DEFAULT,
    Inconclusive,
    Tolerance,
    Trial,
    as_inputs,
    float_outputs,
    is_float,
    nodes_behind,
)


@np.errstate(all="ignore")
def find_wrong_gradient(
    f: Callable[..., object],
    inputs: object = (),
    *,
    order: int | None = None,
    rtol: float = DEFAULT.relative,
    atol: float = DEFAULT.absolute,
) -> list[str]:
    """Run `f(*inputs)` once, then check each op's `backward` alone, on the values that it got.

    `f` may be a model, or a function that uses one: parameters need not be among the inputs, and
    no `.grad` is touched. The list has an entry for each failing op, which names it, the line
    where it first went wrong, and how. An op that could never be checked gets a warning.
    `order`, `rtol` and `atol` are as in `check_op`. A surrogate gradient is skipped. Your own ops
    are checked to the second order, and for NaN in float32.

    It changes all elements of an input at once, in a random direction, and halves that set only if
    the finite difference disagrees. So a correct op costs a few forward passes, whatever its size.
    It stops after 64 comparisons for each input. If many elements lie on a kink, it therefore sees
    only a sample of the others.
    """
    if order is not None and order < 1:
        raise ValueError(f"find_wrong_gradient: order must be 1 or more, but got {order}")
    with enable_grad():
        nodes = nodes_behind(float_outputs(f(*map(_leaf, as_inputs(inputs)))))
    if not nodes:
        raise Inconclusive(
            "find_wrong_gradient: f recorded no op: return a Tensor that requires a gradient"
        )
    failing: dict[str, str] = {}
    unmeasured: dict[str, str] = {}
    measured = {"cast"}  # A cast involves float32, which is too coarse for finite differences.
    for node in nodes:
        if node.output is None:
            recompute(node)  # A checkpoint freed the values. This raises if f called backward().
        kind, where = node.name, f"{node.name} at {node.line}"
        if kind in failing or node.op.surrogate:
            continue
        try:
            _check_node(node, order, Tolerance(rtol, atol))
            measured.add(kind)
        except Inconclusive as reason:
            unmeasured.setdefault(kind, f"{where} could not be checked: {reason}")
        except AssertionError as failure:
            failing[kind] = f"{where}: {failure}"
        except Exception as error:
            failing[kind] = f"{where}: it raised {error!r}"
    for kind, message in unmeasured.items():
        if kind not in measured and kind not in failing:
            warnings.warn(message, stacklevel=3)
    return list(failing.values())


def _leaf(x: object) -> object:
    if not is_float(x):
        return as_tensor(new_array(x)) if isinstance(x, np.ndarray) else x
    values = new_array(x.numpy() if isinstance(x, Tensor) else x)
    return as_tensor(values).requires_grad_()


@enable_grad
def _check_node(node: Node, order: int | None, tolerance: Tolerance) -> None:
    given = node.values()[1]
    inputs = [array_of(x).astype(float64) if is_float(x) else x for x in given]
    trial = Trial.of(node.op, inputs, tolerance, among=node.parents)
    is_users = type(node.op) not in REGISTRY  # Our tests check built-in ops to order 2.
    try:
        measured = compare_to_order(trial, order or 1 + is_users)
    except FirstOrderOnly:
        if order:
            raise
        measured = compare_to_order(trial, 1)
    if is_users and any(is_float(x) and x.dtype == float32 for x in given):
        check_float32(trial)
    if not measured:
        raise Inconclusive("its values were empty, not finite, or all at kinks")
