"""Gradient checks, for our ops and for yours."""

from .gradients import gradcheck

__all__ = ["gradcheck"]
