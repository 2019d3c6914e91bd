"""Tools that show the backward pass, and that find out why a model does not learn."""

from .drawing import draw
from .explanation import diagnose, explain
from .layers import measure
from .page import stepper
from .plots import (
    Updates,
    plot_activations,
    plot_attention,
    plot_gradients_by_layer,
    plot_gradients_by_time,
    plot_losses,
    plot_memory,
    plot_updates,
)

__all__ = [
    "Updates",
    "diagnose",
    "draw",
    "explain",
    "measure",
    "plot_activations",
    "plot_attention",
    "plot_gradients_by_layer",
    "plot_gradients_by_time",
    "plot_losses",
    "plot_memory",
    "plot_updates",
    "stepper",
]
