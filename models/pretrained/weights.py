"""From published weights, under their names, to the parameters of our layers."""

import re
from collections.abc import Callable, Mapping

import numpy as np

import tinygrad_edu as tg
from tinygrad_edu import Tensor, nn

from .files import SHARDS, WEIGHTS, ModelFiles

Weights = dict[str, Tensor]


def load_weights(model: nn.Module, files: ModelFiles, ours: Callable[[Weights], Weights]) -> None:
    """Fill the model from its one file or its shards. `ours` makes a state dict of them."""
    listing, names = WEIGHTS, [WEIGHTS]
    if not files.has(WEIGHTS) and files.has(SHARDS):
        with files.json(SHARDS) as index:
            listing, names = SHARDS, sorted(set(index["weight_map"].values()))
            for name in names:
                if not re.fullmatch(r"[^/\\]+\.safetensors", name):
                    raise ValueError(f"it lists {name!r}, which is no safetensors file beside it")
    # So that the model is never held twice, each parameter lets go of its blank memory, and then
    # takes over that of its weight.
    for parameter in model.parameters():
        parameter.data = tg.zeros(()).expand(parameter.shape)
    with files.reading(listing):
        weights: Weights = {}
        for name in names:
            weights.update(tg.load(files.path(name)))
        weights = ours(weights)
        for name, parameter in model.named_parameters():
            if name in weights and weights[name].shape == parameter.shape:
                parameter.data = weights[name] = weights[name].float().contiguous()
        model.load_state_dict(weights)  # which names all that does not fit


def renamed(weights: Mapping[str, Tensor], renames: Mapping[str, str]) -> Weights:
    """The same tensors, with each pattern in their names replaced in turn."""

    def rename(name: str) -> str:
        for pattern, replacement in renames.items():
            name = re.sub(pattern, replacement, name)
        return name

    return {rename(name): weight for name, weight in weights.items()}


def merge_tied(weights: Weights, output: str) -> None:
    """Our output layer is the embedding itself. A file holds it under either name, or both."""
    if (tied := weights.pop(output, None)) is not None:
        embedding = weights.setdefault("embedding.weight", tied)
        if not np.array_equal(tied.numpy(), embedding.numpy()):
            raise ValueError(f"{output} differs from the token embedding, which is not supported")
