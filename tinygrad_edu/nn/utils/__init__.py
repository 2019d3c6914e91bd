"""Tools that work on a model's parameters, and on batches of sequences."""

from . import rnn
from .clip_grad import clip_grad_norm_, clip_grad_value_
from .parameters import parameters_to_vector, skip_init, vector_to_parameters

__all__ = [
    "clip_grad_norm_",
    "clip_grad_value_",
    "parameters_to_vector",
    "rnn",
    "skip_init",
    "vector_to_parameters",
]
