"""How the values of a tensor are printed."""

import sys

import numpy as np

from .arrays import Array

# None leaves a setting to NumPy.
_DEFAULTS: dict[str, int | None] = {
    "precision": 4,
    "threshold": None,
    "edgeitems": None,
    "linewidth": None,
    "sci_mode": None,
}
_PROFILES = {
    "default": _DEFAULTS,
    "short": _DEFAULTS | {"precision": 2, "edgeitems": 2},
    "full": _DEFAULTS | {"threshold": sys.maxsize},
}
_options = dict(_DEFAULTS)


def set_printoptions(
    precision: int | None = None,
    threshold: float | None = None,
    edgeitems: int | None = None,
    linewidth: int | None = None,
    profile: str | None = None,
    sci_mode: bool | None = None,
) -> None:
    """Change how tensors are printed. NumPy's arrays are not affected.

    Args:
        precision: the most digits after the decimal point.
        threshold: a tensor with more elements than this is shortened with "...".
        edgeitems: how many elements a shortened axis shows at each end.
        linewidth: the characters in a line.
        profile: "default", "short" or "full". It first resets all the other settings.
        sci_mode: whether to write 1e-05 or 0.00001. As in PyTorch, a call without it goes back to
            choosing by the values.
    """
    if profile is not None and profile not in _PROFILES:
        raise ValueError(f"profile must be one of {list(_PROFILES)}, but got {profile!r}")
    if threshold is not None:
        threshold = int(min(threshold, sys.maxsize))  # it may be given as inf
    given = {
        "precision": precision,
        "threshold": threshold,
        "edgeitems": edgeitems,
        "linewidth": linewidth,
    }
    for name, value in given.items():
        if value is not None and not (isinstance(value, int | np.integer) and value >= 0):
            raise ValueError(f"{name} must be an integer from 0 on, but got {value!r}")
    _options.update(_PROFILES[profile] if profile else {}, sci_mode=sci_mode)
    _options.update({name: int(value) for name, value in given.items() if value is not None})


def format_values(array: Array) -> str:
    """The part of a tensor's `repr` that shows its values."""
    precision, sci_mode = _options["precision"], _options["sci_mode"]
    pattern = f"{{: .{precision}{'e' if sci_mode else 'f'}}}"
    return np.array2string(
        array,
        max_line_width=_options["linewidth"],
        precision=precision,
        separator=", ",
        prefix="tensor(",
        formatter=None if sci_mode is None else {"float_kind": pattern.format},
        threshold=_options["threshold"],
        edgeitems=_options["edgeitems"],
    )
