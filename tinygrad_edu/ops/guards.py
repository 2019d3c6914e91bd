"""Running a user's `forward` so that the usual slips give an error, and not a wrong gradient."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from .errors import GraphError, ReadOnlyError
from .levels import Followed, clock, read_only
from .mode import mode, switch
from .observer import Observer
from .results import map_outputs
from .subclasses import refuse_masked
from .trees import leaves

if TYPE_CHECKING:
    from .op import Op


def guarded_forward(op: Op, inputs: Sequence[Any]) -> Any:
    """`forward` may change neither its inputs nor the op, and its outputs own their memory."""
    settings = leaves(vars(op))
    arrays = [x for x in (*inputs, *settings) if isinstance(x, np.ndarray)]
    locked = [x for x in settings if isinstance(x, np.ndarray) and x.flags.writeable]
    watch = (_NoHiddenWeights(op),) if mode.recording or mode.levels else ()
    try:
        for setting in locked:
            setting.flags.writeable = False
        with switch("observers", watch), switch("levels", ()):
            result = op.forward(*map(read_only, inputs))
    except ValueError as error:
        if "read-only" in str(error):
            raise ReadOnlyError(f"{op.name}.forward") from error
        raise
    finally:
        for setting in sorted(locked, key=lambda x: x.base is not None):  # a view after its base
            setting.flags.writeable = True
    _check_nothing_kept(op, set(map(id, settings)))

    def own(output: Any) -> Any:
        if not isinstance(output, np.ndarray | Followed):
            return output
        refuse_masked(output)
        array = np.asarray(output)
        shared = not array.flags.writeable or any(np.may_share_memory(array, x) for x in arrays)
        arrays.append(array)
        return array.copy("K") if shared else array

    return map_outputs(own, result)


def _check_nothing_kept(op: Op, known: set[int]) -> None:
    for name, value in vars(op).items():
        for x in leaves(value):
            if id(x) not in known and isinstance(x, np.ndarray | np.floating | float | Followed):
                raise GraphError(
                    f"{op.name}.forward keeps a value in self.{name}, which the next call would "
                    "replace. Use backward's own arguments, or return Saved(out, name=value)."
                )


class _NoHiddenWeights(Observer):
    """A tensor that `forward` reads from a setting or a closure would get no gradient."""

    def __init__(self, op: Op) -> None:
        self.op, self.start = op, next(clock)

    def forward(self, op: Op, inputs: Sequence[Any]) -> Any:
        for x in inputs:
            self.read(x)
        return op(*inputs)

    def read(self, x: Any) -> None:
        if (
            isinstance(x, Followed)
            and x._born < self.start
            and (x.requires_grad or not x._is_concrete)
        ):
            raise GraphError(
                f"{self.op.name}.forward uses a tensor of shape {x.shape} that is none of its "
                "inputs, which would cut it off the graph. Pass the weights as inputs, or "
                "detach() what is to count as a constant."
            )
