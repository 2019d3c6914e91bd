"""More of PyTorch's functions, for ported programs. Nothing here is needed to follow the engine.

All but the two ops in `rounding.py` are composed from other ops, and so need no gradient rule.
"""

from . import elementwise, matrices, rounding, selection, shape
from .elementwise import *  # noqa: F403
from .matrices import *  # noqa: F403
from .rounding import *  # noqa: F403
from .selection import *  # noqa: F403
from .shape import *  # noqa: F403

__all__ = []
__all__ += elementwise.__all__
__all__ += matrices.__all__
__all__ += rounding.__all__
__all__ += selection.__all__
__all__ += shape.__all__
