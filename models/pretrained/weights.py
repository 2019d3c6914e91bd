"""From the names that published weights have to those of our layers."""

import re
from collections.abc import Mapping

import numpy as np

from tinygrad_edu import Tensor


def renamed(weights: Mapping[str, Tensor], renames: Mapping[str, str]) -> dict[str, Tensor]:
    """The same tensors, with each pattern in their names replaced in turn."""

    def rename(name: str) -> str:
        for pattern, replacement in renames.items():
            name = re.sub(pattern, replacement, name)
        return name

    return {rename(name): weight for name, weight in weights.items()}


def drop_tied(weights: dict[str, Tensor], output: str) -> None:
    """Our output layer is the embedding itself. Some files hold a copy of it as well."""
    copy = weights.pop(output, None)
    if copy is not None and not np.array_equal(copy.numpy(), weights["embedding.weight"].numpy()):
        raise ValueError(f"{output} differs from the token embedding, which is not supported")
