"""`gradcheck`: check the gradients of a function against finite differences."""

from collections.abc import Callable, Sequence

import numpy as np

from ..engine.errors import GraphError
from ..engine.higher_order import NoSecondDerivative
from ..engine.mode import enable_grad
from ..transforms.backward_pass import grad
from .close import element, largest, require_close
from .finite_differences import compare_elements
from .likely_causes import disagreement, likely_cause
from .transform_checks import check_forward_mode
from .trial import DEFAULT, Inconclusive, Tolerance, Trial, as_function, as_inputs, leaves


class FirstOrderOnly(AssertionError):
    """The gradient is right, but `backward` cannot be recorded for a second derivative."""


def gradcheck(
    f: Callable[..., object],
    inputs: object,
    *,
    order: int = 2,
    rtol: float = DEFAULT.relative,
    atol: float = DEFAULT.absolute,
) -> bool:
    """Check the gradients of `f(*inputs)`. Return True, or raise an AssertionError that says where.

    Args:
        f: returns a Tensor or several. It must be smooth at `inputs`, and not random. A module's
            parameters are checked too, and so are the weights that a function closes over.
        inputs: one input, or a list or tuple of them. Each float Tensor, array or number is
            checked, on a float64 copy. Integers, booleans and the rest reach `f` as they are.
        order: 2 checks first and second derivatives; use 1 if there is no second derivative.
        rtol: how far a derivative may be from the finite difference, relative to its size.
        atol: the absolute error that is allowed in addition.
    """
    if order < 1:
        raise ValueError(f"gradcheck: order must be 1 or more, but got {order}")
    check_at(f, as_inputs(inputs), order, Tolerance(rtol, atol))
    return True


@enable_grad
@np.errstate(all="ignore")
def check_at(
    f: Callable[..., object],
    inputs: Sequence[object],
    order: int,
    tolerance: Tolerance,
    among: list[bool] | None = None,
    one_by_one: bool = True,
    forward_mode: bool = False,
) -> None:
    """Run `gradcheck`, with the further options that `autograd.gradcheck` needs."""
    try:
        trial = Trial.of(as_function(f), inputs, tolerance, among)
        _require_something_to_check(trial)
        if not compare_to_order(trial, order, one_by_one) and not one_by_one:
            raise Inconclusive("an input has no derivative to check: it is empty, or all at kinks")
        if forward_mode:
            check_forward_mode(trial)
    except AssertionError as failure:
        raise type(failure)(f"gradcheck: {failure}") from failure.__cause__


def _require_something_to_check(trial: Trial) -> None:
    inputs = leaves(trial.point)
    totals = [output.sum() for output in trial.function(*inputs) if output.requires_grad]
    if surrogates := [node.name for node in trial.nodes() if node.op.surrogate]:
        problem = f"{surrogates[0]} declares its gradient a surrogate: use find_wrong_gradient"
    elif not any(np.isfinite(x).any() for x in trial.point.values()):
        problem = "no input holds a finite float: write 2.0 for 2"
    elif any(np.isnan(y).any() for y in trial.outputs):
        problem = "f gives NaN at these inputs: choose some inside its domain"
    elif not any(np.isfinite(y).any() for y in trial.outputs):
        problem = "no output holds a finite float: return one or more Tensors"
    elif not totals or all(g is None for g in grad(totals, inputs, allow_unused=True)):
        problem = "no gradient reaches the inputs: f ignores them, or leaves the graph on the way"
    else:
        return
    raise Inconclusive(problem)


def compare_to_order(trial: Trial, order: int, one_by_one: bool = False) -> bool:
    """Raise if a derivative is wrong. Return whether each order could be checked.

    With `one_by_one`, each element is checked alone, and one that cannot be checked is an error.
    Otherwise elements are checked together, and those at a kink are skipped.
    """
    again = trial.values(trial.point)
    if not all(np.array_equal(a, b, equal_nan=True) for a, b in zip(trial.outputs, again)):
        raise Inconclusive(
            "it gave two results for the same inputs: make what is random an input, "
            "or call manual_seed inside"
        )
    measured = _compare(trial, one_by_one)
    try:
        while trial.order < order:
            _compare_recorded(trial)
            trial = trial.next_order()
            measured &= _compare(trial, one_by_one)
    except NoSecondDerivative as error:
        raise FirstOrderOnly(
            f"the gradient is right but first-order only, which order=1 allows: {error}"
        ) from error
    return measured


def _compare(trial: Trial, one_by_one: bool) -> bool:
    what = "the gradient" if trial.order == 1 else f"the derivative of order {trial.order}"
    gradients, confirmed = trial.gradients(), set()
    for name, x in trial.point.items():
        for comparison in compare_elements(trial, name, gradients[name], one_by_one):
            if comparison.verdict == "right":
                confirmed.add(name)
                continue
            at = element(comparison.places[0], x.shape)
            where = f"{name}, element {at} = {x[at]:.8g}"
            if comparison.verdict == "wrong":
                cause = likely_cause(trial, name, gradients, comparison)
                numbers = disagreement(trial, name, gradients[name], comparison)
                raise AssertionError(
                    f"{what} is wrong for {where}: {numbers}."
                    + (cause and f"\nLikely cause: {cause}.")
                )
            if one_by_one and name not in trial.weights:
                raise Inconclusive(
                    f"{what} cannot be measured at {where}: there f has a kink, is not finite, "
                    "or is so large that rounding hides its derivative. Move the input."
                )
    has_output = any(u.any() for u in trial.upstream)
    return has_output and confirmed == {n for n, x in trial.point.items() if x.size} != set()


def _compare_recorded(trial: Trial) -> None:
    """Higher orders differentiate the recorded pass, so it must equal the plain one."""
    try:
        recorded = trial.gradients(record=True)
    except NoSecondDerivative:
        raise
    except GraphError as error:  # The engine refused what `backward` returned.
        raise AssertionError(f"with create_graph=True, {error}") from None
    for name, checked in trial.gradients().items():
        what = f"with create_graph=True the gradient of {name} is wrong"
        cause = "backward does one thing for an array and another for a Tensor"
        bound = trial.tolerance.of(largest(checked)) / 10
        require_close(recorded[name], checked, bound, what, cause)
