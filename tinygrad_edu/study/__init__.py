"""Watching the backward pass."""

from .plots import plot_attention, plot_gradients_by_layer, plot_gradients_by_time, plot_losses

__all__ = ["plot_attention", "plot_gradients_by_layer", "plot_gradients_by_time", "plot_losses"]
