"""Watching the backward pass."""

from .drawing import draw
from .explanation import explain
from .page import stepper
from .plots import plot_attention, plot_gradients_by_layer, plot_gradients_by_time, plot_losses

__all__ = [
    "draw",
    "explain",
    "plot_attention",
    "plot_gradients_by_layer",
    "plot_gradients_by_time",
    "plot_losses",
    "stepper",
]
