"""The math, by subject. It knows NumPy and nothing of Tensor.

Whatever a file here declares `@public` is a function of this package. `__init__.pyi` lists them.
"""

import importlib
import pkgutil

from .registry import FUNCTIONS

for _module in pkgutil.walk_packages(__path__, f"{__name__}."):
    importlib.import_module(_module.name)

globals().update(FUNCTIONS)
__all__ = sorted(FUNCTIONS)
