"""A run folder for any model that a `Trainer` can train."""

import dataclasses
import json
from collections.abc import Callable
from typing import SupportsFloat

from tinygrad_edu import nn

from .checkpointing import train_in_run
from .run_writer import RunWriter
from .runs import OWN_MODEL, Run
from .text import PathName
from .training import Trainer


def train_in_folder(
    trainer: Trainer,
    out: PathName,
    *,
    validate: Callable[[], SupportsFloat] | None = None,
    validate_every: int | None = None,
    keep_best: bool = False,
    data: str = "",
    from_: PathName | None = None,
    resume: bool = False,
    overwrite: bool = False,
    progress: bool = False,
) -> None:
    """Train to the end, with metrics and checkpoints in `out`. Ctrl-C saves, and `resume` goes on.

    `validate` gives the dev loss, by default at each tenth of the run. The model ends up with the
    last weights, or with `keep_best` those of the lowest dev loss. To resume takes the same recipe,
    and the same `data`: any text that tells your data from other data, such as the data itself.
    Only the recipe's `steps` may change. A new run starts from the weights of the run `from_`.
    """
    total = trainer.recipe.steps
    every = max(total // 10, 1) if validate_every is None else validate_every
    if min(total, every) < 1:
        raise ValueError(f"steps and validate_every must be 1 or more, but are {total} and {every}")
    if validate is None and (keep_best or validate_every):
        raise ValueError("keep_best and validate_every need a function to validate with")
    recipe = json.loads(json.dumps(dataclasses.asdict(trainer.recipe), default=float))  # as stored
    with RunWriter.for_training(out, OWN_MODEL, resume, overwrite) as run:
        if trainer.step and not run.resumed:
            raise ValueError(f"this Trainer is at step {trainer.step}: a new run needs a new one")
        run.changes(recipe)
        if origin := run.origin(from_):
            origin.load_weights(trainer.model)
        run.prepare(recipe, {"data": data})
        train_in_run(run, trainer, validate, every, keep_best=keep_best, progress=progress)


def load_weights(model: nn.Module, folder: PathName) -> None:
    """Give a model the weights in a run folder, and put it in evaluation mode."""
    Run.open(folder).load_weights(model)
