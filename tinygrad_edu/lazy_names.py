"""Public names that are imported on first use.

PyTorch has a name such as `nn.LSTM` in `nn`. Our `LSTM` imports `nn`, so `nn` cannot import it in
turn. Instead, the `__getattr__` of `nn` looks the name up here, and imports it when it is needed.
"""

import importlib
import sys

_NAMES = {
    "compiler": "compile",
    "porting.attention": "MultiheadAttention",
    "porting.cells": "GRUCell LSTMCell RNNCell",
    "porting.dot_product_attention": "scaled_dot_product_attention",
    "porting.graph": "Variable",
    "porting.losses": """
        BCELoss BCEWithLogitsLoss CrossEntropyLoss HuberLoss KLDivLoss L1Loss MSELoss NLLLoss
        SmoothL1Loss binary_cross_entropy binary_cross_entropy_with_logits cross_entropy kl_div
        l1_loss mse_loss nll_loss smooth_l1_loss
    """,
    "porting.recurrent": "GRU LSTM RNN",
    "porting.transformer": """
        Transformer TransformerDecoder TransformerDecoderLayer TransformerEncoder
        TransformerEncoderLayer
    """,
    "serialization": "load save",
    "study.anomaly": "detect_anomaly set_detect_anomaly",
    "study.profiler": "profile",
}
HOMES = {name: home for home, names in _NAMES.items() for name in names.split()}


def import_lazily(module_name: str, name: str) -> object:
    """The `__getattr__` of a module that lists some of these names in its `__all__`."""
    module = sys.modules[module_name]
    if name not in HOMES or name not in module.__all__:
        raise AttributeError(f"module {module_name!r} has no attribute {name!r}")
    found = getattr(importlib.import_module(f"tinygrad_edu.{HOMES[name]}"), name)
    setattr(module, name, found)  # so that later uses find it at once
    return found
