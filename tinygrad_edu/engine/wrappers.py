"""Between bare arrays and tensors."""

from typing import Any

import numpy as np

from ..ops.copies import cast, clone
from ..ops.dtypes import DType
from ..ops.levels import Followed, bare
from ..ops.mode import mode
from ..ops.sharing import owner
from ..ops.subclasses import refuse_masked
from .graph import EAGER, Gradient


def lowered(x: Any) -> Any:
    """x, to hand down or to keep: its bare array if nothing follows it.

    Otherwise it stays a tensor, in a new wrapper that later writes to x leave as it is.
    """
    if not isinstance(x, Followed):
        return x
    is_plain = x._level is EAGER and not (x._node and mode.recording)
    return x._value if is_plain and not (mode.program and not x._is_concrete) else x._twin()


def kind_of(x: Any) -> type[Followed]:
    """The kind of tensor that stands for x."""
    return x._kind if isinstance(x, Followed) else Followed._array_kind


def raised(x: Any, kind: type[Followed]) -> Any:
    """The opposite: an array or a tensor, as a tensor of the class `kind`."""
    return x._twin(kind) if isinstance(x, Followed) else EAGER.wrap(kind, np.asarray(x))


def owned(grad: Gradient, dtype: DType) -> Gradient:
    """A copy in that dtype. A rule may have shared its result, or broadcast it."""
    refuse_masked(grad)
    return (
        clone(cast(grad, dtype)) if isinstance(grad, Followed) else np.array(grad, dtype, order="C")
    )


def unshared(x: Any, taken: set[int]) -> Any:
    """x itself if it is writable and its memory is not among those `taken`, or else a copy."""
    if id(owner(bare(x))) in taken or not bare(x).flags.writeable:
        x = owned(x, x.dtype)
    taken.add(id(owner(bare(x))))
    return x
