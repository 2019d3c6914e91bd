"""Elementwise functions."""

import math
from collections.abc import Iterable
from typing import Any

import numpy as np

from .. import ops
from ..engine.copies import Cast, cast, clone, not_a_view
from ..engine.dtypes import bool_, float64
from ..engine.op import Operand
from ..engine.registry import UFUNCS, Function
from ..ops.exponentials import Gamma
from .promotion import as_array, as_floats, promoted

LN2 = math.log(2)


def as_mask(x: Operand) -> Operand:
    """A boolean mask that is True where x is not 0."""
    return x if getattr(x, "dtype", None) == bool_ else np.not_equal(x, 0)


def _skipping_nan(choose: Function) -> Function:
    """Make `fmax` or `fmin`, which return the other operand where one is NaN."""

    def function(*operands: Operand) -> Operand:
        x, y = promoted(*operands)
        return choose(ops.where(x != x, y, x), ops.where(y != y, x, y))

    return function


def _logaddexp2(*operands: Operand) -> Operand:
    return ops.logaddexp(*(x * LN2 for x in promoted(*operands))) / LN2


def _clip(
    a: Operand,
    a_min: Operand = None,
    a_max: Operand = None,
    *,
    min: Operand = None,
    max: Operand = None,
) -> Operand:
    bounds = [min if a_min is None else a_min, max if a_max is None else a_max]
    a, *given = promoted(a, *(bound for bound in bounds if bound is not None))
    low, high = (None if bound is None else given.pop(0) for bound in bounds)
    return clone(a) if low is None and high is None else ops.clamp(a, low, high)


def _where(condition: Operand, x: Operand = None, y: Operand = None) -> Operand:
    if x is None and y is None:
        return np.nonzero(condition)
    return ops.where(as_mask(condition), *promoted(x, y))


def _select(
    condlist: Iterable[Operand], choicelist: Iterable[Operand], default: Operand = 0
) -> Operand:
    result, *choices = promoted(default, *choicelist)
    for condition, choice in reversed(list(zip(condlist, choices, strict=True))):
        result = ops.where(condition, choice, result)
    return result


def _nan_to_num(
    x: Operand,
    copy: bool = True,
    nan: float = 0.0,
    posinf: float | None = None,
    neginf: float | None = None,
) -> Operand:
    return ops.nan_to_num(x, nan, posinf, neginf) if copy else NotImplemented


def _copy(a: Operand, order: str = "K") -> Operand:
    if order == "F":
        return not_a_view(clone(a.T).T)
    return clone(a) if order == "C" else Cast(a.dtype)(a)


def _angle(z: Operand, deg: bool = False) -> Operand:
    return np.arctan2(0, z) * (180 / math.pi if deg else 1)


UFUNCS[np.exp2] = lambda x: 2.0**x
UFUNCS[np.fabs] = lambda x: abs(as_floats(x))
UFUNCS[np.conjugate] = clone
UFUNCS[np.fmax] = _skipping_nan(ops.maximum)
UFUNCS[np.fmin] = _skipping_nan(ops.minimum)
UFUNCS[np.logaddexp2] = _logaddexp2
UFUNCS[np.deg2rad] = UFUNCS[np.radians] = lambda x: x * (math.pi / 180)
UFUNCS[np.rad2deg] = UFUNCS[np.degrees] = lambda x: x * (180 / math.pi)

TABLE: dict[Any, Function] = {
    np.where: _where,
    np.select: _select,
    np.clip: _clip,
    **dict.fromkeys([np.round, np.around], lambda a, decimals=0: ops.round(a, decimals=decimals)),
    np.fix: lambda x: np.trunc(x),
    np.sinc: lambda x: ops.sinc(as_floats(x)),
    np.nan_to_num: _nan_to_num,
    np.real: lambda val: val,
    np.real_if_close: lambda a, tol=100: a,
    np.imag: lambda val: np.zeros_like(val),
    np.angle: _angle,
    np.copy: _copy,
    np.astype: lambda x, dtype, *, copy=True: Cast(dtype)(x) if copy else cast(x, dtype),
}


def _betaln(a: Operand, b: Operand) -> Operand:
    dtype = (a * 1.0 + b).dtype
    # The three terms can be large and nearly cancel, so we add them in float64.
    a, b = (cast(as_array(x), float64) for x in (a, b))
    return cast(ops.lgamma(a) + ops.lgamma(b) - ops.lgamma(a + b), dtype)


def _times_log(log: Function, lowest: float) -> Function:
    """Make x · log(y), which is 0 where x is 0, even if the logarithm is infinite there."""
    return lambda x, y: x * log(ops.where((x == 0) & ((y <= lowest) | (y == np.inf)), x + 1, y))


# The ufuncs of scipy.special, by name, so that we need not import it.
SPECIAL: dict[str, Function] = {
    "gamma": Gamma(),
    "gammaln": ops.lgamma,
    "psi": ops.digamma,
    "betaln": _betaln,
    "erf": ops.erf,
    "erfc": ops.erfc,
    "ndtr": lambda x: ops.erfc(x * -math.sqrt(0.5)) / 2,
    "expit": ops.sigmoid,
    "log_expit": lambda x: -ops.softplus(-x, threshold=math.inf),
    "logit": lambda x: ops.log(x / (1 - x)),
    "xlogy": _times_log(ops.log, 0),
    "xlog1py": _times_log(ops.log1p, -1),
}
