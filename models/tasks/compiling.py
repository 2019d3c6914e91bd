"""Whether a job uses `tg.compile`.

Compiling takes some seconds, so only a long job gains. The choice depends on sizes and never on the
clock, because compiled code rounds differently: the same command must give the same result.
"""

import importlib.util
import warnings

from tinygrad_edu import nn

from . import workers
from .run_writer import RunWriter

# Each shape of batch is traced once. It takes about this much training to win that time back.
STEPS_PER_SHAPE = 40
WORK_PER_SHAPE = 7e10  # weights × tokens
KERNELS = 3  # to compile the kernels and the optimizer takes as long as to trace this many shapes
# A larger model spends its time in matrix products, and compiling would only cost memory.
MOST_WEIGHTS = 30_000_000
TOKENS_TO_GENERATE = 4000  # each saves at most a millisecond or two


def is_installed() -> bool:
    """Return whether the extra `compile` is installed."""
    return all(map(importlib.util.find_spec, ("numba", "scipy", "threadpoolctl")))


def training_gains(model: nn.Module, steps: int, tokens_per_step: int, shapes: int) -> bool:
    """Return whether a training is long enough to gain from compiling."""
    weights = _weights(model)
    shapes_repaid = min(steps / STEPS_PER_SHAPE, weights * tokens_per_step * steps / WORK_PER_SHAPE)
    return weights <= MOST_WEIGHTS and shapes_repaid >= KERNELS + shapes


def generation_gains(model: nn.Module, tokens: int) -> bool:
    """Return whether generating this many tokens gains from compiling."""
    return _weights(model) <= MOST_WEIGHTS and tokens >= TOKENS_TO_GENERATE


def _weights(model: nn.Module) -> int:
    return sum(parameter.numel() for parameter in model.parameters())


def choose(run: RunWriter, allowed: bool, gains: bool) -> bool:
    """Return whether to compile the training. A new run stores the choice, and keeps it."""
    possible = allowed and is_installed()
    if not run.resumed:
        run.description["compiled"] = workers.from_first(possible and gains)
    if run.is_compiled and not possible:
        why = "the extra 'compile' is not installed" if allowed else "of --no-compile"
        warnings.warn(
            f"{run.folder} is a compiled run, but goes on in eager mode because {why}. That is "
            "slower, and its weights will differ by rounding from those of a compiled run",
            stacklevel=4,
        )
    return run.is_compiled and possible
