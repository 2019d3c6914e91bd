"""Tools that work on a model's parameters, and on batches of sequences."""

from . import parametrizations, parametrize, rnn
from .clip_grad import clip_grad_norm_, clip_grad_value_
from .parameters import parameters_to_vector, skip_init, vector_to_parameters
from .parametrizations import older_weight_norm as weight_norm
from .parametrizations import remove_weight_norm

__all__ = [
    "clip_grad_norm_",
    "clip_grad_value_",
    "parameters_to_vector",
    "parametrizations",
    "parametrize",
    "remove_weight_norm",
    "rnn",
    "skip_init",
    "vector_to_parameters",
    "weight_norm",
]
