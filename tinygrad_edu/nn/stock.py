"""PyTorch's stock layers and losses, which `nn` hands out although they are defined in `porting/`.

They are built on top of `nn` and `models/`. So they are imported on first use, and not with `nn`.
"""

import importlib
import sys

_FILES = {
    "attention": "MultiheadAttention",
    "cells": "GRUCell LSTMCell RNNCell",
    "dot_product_attention": "scaled_dot_product_attention",
    "losses": """
        BCELoss BCEWithLogitsLoss CrossEntropyLoss HuberLoss KLDivLoss L1Loss MSELoss NLLLoss
        SmoothL1Loss binary_cross_entropy binary_cross_entropy_with_logits cross_entropy kl_div
        l1_loss mse_loss nll_loss smooth_l1_loss
    """,
    "recurrent": "GRU LSTM RNN",
    "transformer": """
        Transformer TransformerDecoder TransformerDecoderLayer TransformerEncoder
        TransformerEncoderLayer
    """,
}
_HOMES = {name: file for file, names in _FILES.items() for name in names.split()}


def import_stock(module_name: str, name: str) -> object:
    """The `__getattr__` of a module that lists some of these names in its `__all__`."""
    module = sys.modules[module_name]
    if name not in _HOMES or name not in module.__all__:
        raise AttributeError(f"module {module_name!r} has no attribute {name!r}")
    found = getattr(importlib.import_module(f"tinygrad_edu.porting.{_HOMES[name]}"), name)
    setattr(module, name, found)  # so that later uses find it at once
    return found
