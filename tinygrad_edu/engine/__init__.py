"""What the library's `Tensor` adds to the one in `core.py`. Read that file first.

Each feature has its own place:

    dtypes                    dtypes.py, promotion.py
    transforms and observers  interpreter.py, op.py, families.py
    indexing                  keys.py, indexing.py
    in-place writes, views    history.py, sharing.py, views.py, writes.py
    hooks and `.grad`         gradients.py
    higher derivatives        higher_order.py
    checks on users' ops      user_ops.py

`graph.py`, `backward.py` and `tensor.py` hold the subclasses of the core that join them together.
"""

from . import user_ops

__all__ = ["user_ops"]
