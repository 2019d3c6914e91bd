"""The engine. Read `graph.py`, then `backward.py`, then `record` in `tensor.py`."""

from .functional import grad

__all__ = ["grad"]
