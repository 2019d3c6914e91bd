"""Utilities for training: data loading, checkpointing, timing and logging."""

from . import benchmark, checkpoint, data, tensorboard

__all__ = ["benchmark", "checkpoint", "data", "tensorboard"]
