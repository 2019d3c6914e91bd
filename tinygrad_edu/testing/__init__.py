"""Gradient checks, for our ops and for yours."""

from .close import assert_close
from .gradients import gradcheck
from .guilty import find_wrong_gradient
from .report import Report
from .search import check_op
from .strategies import Draw
from .trial import Inconclusive

__all__ = [
    "Draw", "Inconclusive", "Report", "assert_close", "check_op", "find_wrong_gradient",
    "gradcheck",
]  # fmt: skip
