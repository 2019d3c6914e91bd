"""Gradient checks, for our ops and for yours."""

from .close import assert_close
from .failing_ops import find_wrong_gradient
from .gradients import gradcheck
from .report import Report
from .search import check_op
from .strategies import Draw
from .trial import Inconclusive

__all__ = [
    "Draw", "Inconclusive", "Report", "assert_close", "check_op", "find_wrong_gradient",
    "gradcheck",
]  # fmt: skip
