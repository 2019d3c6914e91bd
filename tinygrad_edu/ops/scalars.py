"""Arguments that are usually Python numbers, but for which a user may give a tensor.

Such a tensor must get its gradient, or the call must fail. It may not silently become a constant.
"""

from typing import TypeVar

from .levels import Followed
from .mode import mode

Number = TypeVar("Number", bound=float | None)


def plain_number(value: Number, argument: str) -> Number:
    """The Python number for an argument that has no gradient. `argument` names it in the error."""
    if not isinstance(value, Followed):
        return value
    if (value.requires_grad and mode.recording) or (mode.levels and not value._is_concrete):
        raise TypeError(
            f"{argument} must be a plain number, but got a tensor that is being differentiated "
            "or transformed. No gradient can reach it through this argument: write the formula "
            "with tensor operations, or pass tensor.item() if it is a constant."
        )
    return value.item()


def is_plain(value: object, number: float) -> bool:
    """Whether `value` is that number and not a tensor, so that a shortcut loses no gradient."""
    return not isinstance(value, Followed) and value == number
