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
    """Train to the end, with metrics and checkpoints in `out`. Ctrl-C saves a checkpoint.

    `validate` returns the validation loss. By default it is called after each tenth of the run. At
    the end the model has the last weights or, with `keep_best`, those with the lowest validation
    loss. A new run starts from the weights of the run folder `from_`, if one is given.

    `resume` continues from the last checkpoint. It needs the same recipe, except for `steps`, and
    the same `data`. `data` is any text that identifies your data, such as the data itself.

    If there is no run yet, `resume` starts one. It refuses another `keep_best`. An iterator or a
    random generator of your own is not saved. `overwrite` replaces a run, and `progress` shows a
    bar on standard error. After Ctrl-C has saved, `KeyboardInterrupt` is raised.

    `validate` runs in evaluation mode, without gradients, and with the same random numbers each
    time.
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
    """Load a run folder's weights into a model, and put it in evaluation mode."""
    Run.open(folder).load_weights(model)
