"""Finds the gates and the states of our recurrent cells in a recorded forward pass."""

from collections import defaultdict
from itertools import groupby

import numpy as np

from ..engine.arrays import Array
from ..engine.graph import Node
from ..nn import Module
from .recording import Recording

# The variables of `lstm_cell` and `gru_cell`. Each is the input or the result of its activation.
_GATES = {
    "f": "forget gate f",
    "i": "input gate i",
    "g": "candidate g",
    "o": "output gate o",
    "r": "reset gate r",
    "z": "update gate z",
    "n": "candidate n",
}
HIDDEN, CELL = "hidden state h", "cell state c"

States = dict[str, Array]  # each gate and state of one layer, as (time, width)


def cell_states(recording: Recording) -> dict[Module | None, States]:
    """Return the gates and the states of each recurrent layer, for the batch's first sequence."""

    def name(node: Node | None) -> str:
        return recording.variables[node].name if node in recording.variables else ""

    layers: dict[Module | None, dict[str, list[Array]]] = defaultdict(lambda: defaultdict(list))
    for is_cell, group in groupby(recording.ops, lambda op: op.code.co_name.endswith("_cell")):
        if not is_cell:
            continue
        ops = list(group)  # one time step of one layer
        layer = layers[ops[0].modules[-1]()]
        for op in ops:
            gate = _GATES.get(name(op)) or _GATES.get(name(op.parents[0]))
            if gate and op.name in ("sigmoid", "tanh"):
                layer[gate].append(op.output[0])
            elif name(op) == "c":
                layer[CELL].append(op.output[0])
        layer[HIDDEN].append(ops[-1].output[0])
    return {
        module: {title: np.stack(steps) for title, steps in layer.items()}
        for module, layer in layers.items()
    }
