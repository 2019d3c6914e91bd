"""The one training loop.

A step's batch and its dropout masks depend only on the seed and the step's number. So that
number is all the random state and data position that a checkpoint needs. Several workers divide
the same batch, and each draws masks of its own.
"""

import contextlib
import functools
import math
import sys
from collections.abc import Callable, Generator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, TypeVar

import numpy as np
from tqdm import tqdm

import tinygrad_edu as tg
from tinygrad_edu import Tensor, distributed, nn, optim

from . import workers

Batch = TypeVar("Batch")


@dataclass(frozen=True)
class Recipe:
    """AdamW, with a rate that rises for `warmup` steps and then falls along a cosine to 0.

    With `muon`, Muon updates the hidden matrices. It learns more from each step, but its own work
    on a step pays only for large batches.
    """

    steps: int
    rate: float
    warmup: int = 100
    weight_decay: float = 0.1
    seed: int = 0
    betas: tuple[float, float] = (0.9, 0.99)
    max_gradient_norm: float = 1.0
    muon: bool = False


class Measurement(NamedTuple):
    """What a step saw."""

    step: int
    loss: float
    rate: float
    gradient_norm: float


class Trainer:
    """Trains a model on `loss_at(step)`, the loss of that step's batch.

    In a process group each worker gives the loss of its own share, and their mean is what counts.
    """

    def __init__(self, model: nn.Module, loss_at: Callable[[int], Tensor], recipe: Recipe) -> None:
        self.model, self.loss_at, self.recipe = model, loss_at, recipe
        self.step = 0  # how many are done
        workers.copy_first(model)
        self.parameters = list(model.parameters())
        self.optimizers = _optimizers(model, recipe)
        warmup = min(recipe.warmup, recipe.steps // 4)  # a short run must still reach its rate
        factor = optim.lr_scheduler.warmup_cosine(warmup, recipe.steps)
        self.schedules = [optim.lr_scheduler.LambdaLR(each, factor) for each in self.optimizers]

    def take_step(self) -> Measurement:
        """Forward, backward, and one update of the weights."""
        self.model.train()
        self.model.zero_grad()
        stream = self.step * workers.count() + workers.rank() + 1
        with tg.seeded((self.recipe.seed << 32) + stream):
            loss = self.loss_at(self.step)
            loss.backward()
        if workers.count() > 1:
            distributed.average_gradients(self.parameters)
        mean_loss = workers.combined(loss.item(), distributed.ReduceOp.AVG)
        norm = nn.utils.clip_grad_norm_(self.parameters, self.recipe.max_gradient_norm).item()
        self.require_finite("loss", mean_loss)
        self.require_finite("gradient", norm)
        rate = self.optimizers[0].param_groups[0]["lr"]
        for optimizer, schedule in zip(self.optimizers, self.schedules):
            optimizer.step()
            schedule.step()
        self.step += 1
        return Measurement(self.step, mean_loss, rate, norm)

    def steps(self, label: str | None = None) -> Generator[Measurement, None, None]:
        """Take the remaining steps. With a label, a terminal shows a progress bar."""
        total, disable = self.recipe.steps, None if label else True
        with tqdm(desc=label, total=total, initial=self.step, leave=False, disable=disable) as bar:
            while self.step < total:
                measurement = self.take_step()
                bar.set_postfix_str(f"loss {measurement.loss:.3f}", refresh=False)
                bar.update()
                yield measurement

    def train(self, label: str | None = None) -> list[Measurement]:
        """Take all the remaining steps, and leave the model in evaluation mode."""
        measurements = list(self.steps(label))
        self.model.eval()
        return measurements

    def require_finite(self, what: str, value: float) -> None:
        """Stop before a NaN reaches the weights or a checkpoint."""
        if not math.isfinite(value):
            raise FloatingPointError(
                f"the {what} became {'NaN' if math.isnan(value) else 'infinite'} after "
                f"{self.step} steps: train with a learning rate below {self.recipe.rate:g}"
            )

    def state_dict(self) -> dict[str, Any]:
        """All that it takes to go on from here."""
        states = {name: part.state_dict() for name, part in self._parts().items()}
        return {"step": self.step, **states}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        """Go on from a `state_dict`. If the recipe has more steps now, the rate follows it."""
        for name, part in self._parts().items():
            part.load_state_dict(state[name])
        self.step = state["step"]
        for optimizer, schedule in zip(self.optimizers, self.schedules):
            for group, rate in zip(optimizer.param_groups, schedule.get_lr()):
                group["lr"] = rate  # the stored rate is 0 at the end of a run

    def _parts(self) -> dict[str, Any]:
        optimizers = dict(zip(("optimizer", "muon"), self.optimizers))
        schedules = dict(zip(("schedule", "muon_schedule"), self.schedules))
        return {"model": self.model, **optimizers, **schedules}


def _optimizers(model: nn.Module, recipe: Recipe) -> list[optim.Optimizer]:
    """AdamW, and then Muon if it has any work."""
    tables = {module.weight for module in model.modules() if isinstance(module, nn.Embedding)}
    hidden, decaying, vectors = [], [], []
    for parameter in model.parameters():
        if parameter.ndim <= 1:  # biases and norms' scales do not decay
            vectors.append(parameter)
        elif recipe.muon and parameter.ndim == 2 and parameter not in tables:
            hidden.append(parameter)
        else:
            decaying.append(parameter)
    groups: list[dict[str, Any]] = [{"params": decaying}, {"params": vectors, "weight_decay": 0.0}]
    adamw = optim.AdamW(groups, recipe.rate, recipe.betas, weight_decay=recipe.weight_decay)
    if not hidden:
        return [adamw]
    muon = optim.Muon(hidden, recipe.rate, recipe.weight_decay, adjust_lr_fn="match_rms_adamw")
    return [adamw, muon]


def in_epochs(
    shuffle: Callable[[np.random.Generator], Sequence[Batch]], seed: int
) -> tuple[Callable[[int], Batch], int]:
    """A function from a step to its batch, and the number of steps in an epoch.

    `shuffle` deals all the data into batches, always equally many, and is called once an epoch.
    """

    @functools.lru_cache(maxsize=1)
    def batches(epoch: int) -> Sequence[Batch]:
        return shuffle(np.random.default_rng([seed, epoch]))

    count = len(batches(0))
    return lambda step: batches(step // count)[step % count], count


def tell(message: str) -> None:
    """Write to standard error, above any progress bar. Work goes on if nobody is reading."""
    with contextlib.suppress(OSError):  # a closed pipe or terminal
        tqdm.write(message, file=sys.stderr)
