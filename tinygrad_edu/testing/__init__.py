"""Gradient checks, for our ops and for yours."""

from .gradients import gradcheck
from .guilty import find_wrong_gradient
from .search import Report, check_op
from .strategies import Draw
from .trial import Inconclusive

__all__ = ["Draw", "Inconclusive", "Report", "check_op", "find_wrong_gradient", "gradcheck"]
