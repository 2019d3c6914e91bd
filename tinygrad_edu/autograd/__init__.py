"""The engine. Read `graph.py`, then `backward.py`, then `__tinygrad_op__` in `tensor.py`."""

from .functional import grad

__all__ = ["grad"]
