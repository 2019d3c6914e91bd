"""PyTorch's stock layers, which `nn` hands out although they are built on top of `models/`.

The models import `nn`. So these names are imported on first use, and not together with `nn`.
"""

import importlib
import sys

_HOMES = {
    "MultiheadAttention": "attention",
    "Transformer": "transformer",
    "TransformerDecoder": "transformer",
    "TransformerDecoderLayer": "transformer",
    "TransformerEncoder": "transformer",
    "TransformerEncoderLayer": "transformer",
    "scaled_dot_product_attention": "dot_product_attention",
}


def import_stock(module_name: str, name: str) -> object:
    """The `__getattr__` of a module that lists some of these names in its `__all__`."""
    module = sys.modules[module_name]
    if name not in _HOMES or name not in module.__all__:
        raise AttributeError(f"module {module_name!r} has no attribute {name!r}")
    found = getattr(importlib.import_module(f"tinygrad_edu.porting.{_HOMES[name]}"), name)
    setattr(module, name, found)  # so that later uses find it at once
    return found
