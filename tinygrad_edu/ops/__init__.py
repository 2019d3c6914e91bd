"""The math, by subject. The ops that every model needs are in `core.py`.

Whatever a file here declares `@public` is a function of this package. `__init__.pyi` lists them.
"""

import importlib
import pkgutil

from ..engine.registry import FUNCTIONS

for _module in pkgutil.walk_packages(__path__, f"{__name__}."):
    importlib.import_module(_module.name)

globals().update(FUNCTIONS)
__all__ = sorted(FUNCTIONS)
