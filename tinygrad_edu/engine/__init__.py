"""Reverse mode. `graph.py` holds the node and the backward pass, and `tensor.py` the Tensor.

The other files handle the rarer cases. Those imported here add their methods to Tensor.
"""

from . import conversion, copying, creation, freeing, hooks, numpy_bridge, sampling, views, writes

from . import arrays  # isort: skip  # last, since it adapts every method

__all__ = [
    "arrays", "conversion", "copying", "creation", "freeing", "hooks", "numpy_bridge", "sampling",
    "views", "writes",
]  # fmt: skip
