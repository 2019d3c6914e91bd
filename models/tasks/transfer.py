"""Starting a model from the weights of another, whose vocabulary may be smaller."""

from collections.abc import Sequence

from tinygrad_edu import nn


def copy_weights(old: nn.Module, new: nn.Module, new_ids: Sequence[int] | None = None) -> None:
    """Give `new` the weights of `old`. The rows of added tokens keep their initial values.

    `new_ids` has each old token's id in the new vocabulary. By default the ids are unchanged.
    """
    weights = old.state_dict()
    for name, initial in new.state_dict().items():
        if initial.shape != weights[name].shape:  # an embedding or output layer, one row per token
            grown = initial.clone()
            grown[list(new_ids or range(len(weights[name])))] = weights[name]
            weights[name] = grown
    new.load_state_dict(weights)
