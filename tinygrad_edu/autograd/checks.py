"""`testing.gradcheck`, with PyTorch's arguments."""

from collections.abc import Callable
from typing import Any


class GradcheckError(RuntimeError):
    """A derivative is wrong, or could not be checked."""


def gradcheck(
    func: Callable[..., Any],
    inputs: Any,
    *,
    eps: float = 1e-6,
    atol: float = 1e-5,
    rtol: float = 1e-3,
    raise_exception: bool = True,
    check_forward_ad: bool = False,
    fast_mode: bool = False,
) -> bool:
    """Check the inputs' gradients against finite differences.

    Only inputs that require a gradient are checked. The step size is chosen automatically, so
    `eps` has no effect.
    """
    return _check(func, inputs, 1, (rtol, atol), raise_exception, fast_mode, check_forward_ad)


def gradgradcheck(
    func: Callable[..., Any],
    inputs: Any,
    *,
    eps: float = 1e-6,
    atol: float = 1e-5,
    rtol: float = 1e-3,
    raise_exception: bool = True,
    fast_mode: bool = False,
) -> bool:
    """Like `gradcheck`, but it checks the second derivatives too."""
    return _check(func, inputs, 2, (rtol, atol), raise_exception, fast_mode, False)


def _check(
    func: Callable[..., Any],
    inputs: Any,
    order: int,
    tolerances: tuple[float, float],
    raises: bool,
    is_fast: bool,
    forward_mode: bool,
) -> bool:
    # We import these here, so that `import tinygrad_edu` need not load them.
    from ..testing.gradients import check_at
    from ..testing.trial import Tolerance

    inputs = list(inputs) if isinstance(inputs, list | tuple) else [inputs]
    if not any(needs_grad := [getattr(x, "requires_grad", False) for x in inputs]):
        raise ValueError("gradcheck: no input requires a gradient")
    try:
        check_at(func, inputs, order, Tolerance(*tolerances), needs_grad, not is_fast, forward_mode)
    except AssertionError as failure:
        if raises:
            raise GradcheckError(str(failure)) from failure.__cause__
        return False
    return True
