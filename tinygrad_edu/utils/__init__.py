"""Tools around training."""

from . import benchmark, checkpoint, data, tensorboard

__all__ = ["benchmark", "checkpoint", "data", "tensorboard"]
