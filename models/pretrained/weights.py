"""Loading published weights into our models, whose parameters have other names."""

import os
import re
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import numpy as np

import tinygrad_edu as tg
from tinygrad_edu import Tensor, nn

from .files import CONFIG, SHARDS, WEIGHTS, ModelFiles

Weights = dict[str, Tensor]


class Architecture(NamedTuple):
    """One of our models, and the functions that convert a published config and weights for it."""

    model: Callable[[Any], nn.Module]
    config: type
    our_config: Callable[..., Any]
    our_weights: Callable[[Weights], Weights]


def load_model(
    source: str | os.PathLike[str], architectures: Mapping[str, Architecture], **options: Any
) -> Any:
    """Load the model that the config's `model_type` names, in evaluation mode."""
    files = ModelFiles(source)
    with files.json(CONFIG) as config:
        if (kind := config.get("model_type")) not in architectures:
            known = " or ".join(map(repr, architectures))
            raise ValueError(f"its architecture is {kind!r}, but only {known} is supported here")
        found = architectures[config["model_type"]]
        model = nn.utils.skip_init(found.model, found.our_config(config, **options))
    _load_weights(model, files, found.our_weights)
    return model.eval()


def _load_weights(model: nn.Module, files: ModelFiles, ours: Callable[[Weights], Weights]) -> None:
    """Load the model's one file or its shards. `ours` converts the weights to our state dict."""
    listing, names = WEIGHTS, [WEIGHTS]
    if not files.has(WEIGHTS) and files.has(SHARDS):
        with files.json(SHARDS) as index:
            listing, names = SHARDS, sorted(set(index["weight_map"].values()))
            for name in names:
                if not re.fullmatch(r"[^/\\]+\.safetensors", name):
                    raise ValueError(
                        f"it lists {name!r}, which is not a safetensors file beside it"
                    )
    # To avoid two copies of the model in memory, each parameter first frees its own array, and
    # later takes the loaded array without copying it.
    for parameter in model.parameters():
        parameter.data = tg.zeros(()).expand(parameter.shape)
    with files.reading(listing):
        weights: Weights = {}
        for name in names:
            weights.update(tg.load(files.path(name)))
        weights = ours(weights)
        if "output.weight" not in model.state_dict():
            _merge_tied(weights)
        for name, parameter in model.named_parameters():
            if name in weights and weights[name].shape == parameter.shape:
                parameter.data = weights[name] = weights[name].float().contiguous()
        model.load_state_dict(weights)  # this raises an error that lists what does not fit


def renamed(weights: Mapping[str, Tensor], renames: Mapping[str, str]) -> Weights:
    """Return the same tensors under new names. The patterns are applied in order."""

    def rename(name: str) -> str:
        for pattern, replacement in renames.items():
            name = re.sub(pattern, replacement, name)
        return name

    return {rename(name): weight for name, weight in weights.items()}


def _merge_tied(weights: Weights) -> None:
    """Our output layer is tied to the embedding. A file stores it under either name, or both."""
    if (tied := weights.pop("output.weight", None)) is not None:
        embedding = weights.setdefault("embedding.weight", tied)
        if not np.array_equal(tied.numpy(), embedding.numpy()):
            raise ValueError("the output layer differs from the token embedding, which it shares")
