"""The training loop that all tasks use.

A step's batch and its dropout masks depend only on the seed and the step number. So a checkpoint
needs to store neither the random state nor the position in the data. With several workers, each
takes a shard of the same batch and draws its own dropout masks.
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
    """The hyperparameters of training with AdamW.

    The learning rate rises to `rate` for `warmup` steps, and then falls along a cosine to 0.

    With `muon`, the Muon optimizer updates the hidden layers' weight matrices. It learns more from
    each step, but its update is slower, so it saves time only with large batches.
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
    """The loss, learning rate and gradient norm of one training step."""

    step: int
    loss: float
    rate: float
    gradient_norm: float


class Trainer:
    """Trains a model on `loss_at(step)`, the loss of that step's batch.

    With `batch_at`, the loss is `loss_at(*batch_at(step))`. `compile=True` needs that form. A
    compiled function must get each batch as tensors, and it is traced again for each new shape.

    With several workers, each computes the loss of its own shard of the batch. The mean of their
    losses is minimized.

    Each step puts the whole model in training mode, clips the gradient, and stops at a NaN. It has
    a random generator of its own, seeded from the recipe, so your random numbers are not affected.
    """

    def __init__(
        self,
        model: nn.Module,
        loss_at: Callable[..., Tensor],
        recipe: Recipe,
        *,
        batch_at: Callable[[int], Sequence[Tensor]] | None = None,
        compile: bool = False,
    ) -> None:
        if compile and batch_at is None:
            raise ValueError("compile=True needs batch_at, which gives each step's tensors")
        self.model, self.loss_at, self.recipe, self.batch_at = model, loss_at, recipe, batch_at
        self.step = 0  # the number of steps taken so far
        workers.copy_first(model)
        self.parameters = list(model.parameters())
        self.optimizers = _optimizers(model, recipe)
        # A short run must still reach the peak learning rate.
        warmup = min(recipe.warmup, recipe.steps // 4)
        factor = optim.lr_scheduler.warmup_cosine(warmup, recipe.steps)
        self.schedules = [optim.lr_scheduler.LambdaLR(each, factor) for each in self.optimizers]
        self._backpropagate: Callable[..., Tensor] = functools.partial(_backpropagate, model)
        self._update: Callable[[], None] = functools.partial(_update, self.optimizers)
        if compile:
            # The two halves of a step are compiled separately. The workers' exchange and the check
            # for NaN run between them, and a new batch shape traces only the first half again.
            self._backpropagate = tg.compile(self._backpropagate)
            self._update = tg.compile(self._update)

    def take_step(self) -> Measurement:
        """Run the forward pass and the backward pass, and update the weights once."""
        self.model.train()
        # Each pair of a step and a worker gets a different seed.
        random_stream = self.step * workers.count() + workers.rank() + 1
        with tg.seeded((self.recipe.seed << 32) + random_stream):
            batch = self.batch_at(self.step) if self.batch_at else [self.step]
            loss = self._backpropagate(self.loss_at, *batch)  # the forward and backward passes
        if workers.count() > 1:
            distributed.average_gradients(self.parameters)
        mean_loss = workers.combined(loss.item(), distributed.ReduceOp.AVG)
        norm = nn.utils.clip_grad_norm_(self.parameters, self.recipe.max_gradient_norm).item()
        self.require_finite("loss", mean_loss)
        self.require_finite("gradient", norm)
        learning_rate = self.optimizers[0].param_groups[0]["lr"]
        self._update()
        for schedule in self.schedules:
            schedule.step()
        self.step += 1
        return Measurement(self.step, mean_loss, learning_rate, norm)

    def steps(self, label: str | None = None) -> Generator[Measurement, None, None]:
        """Take the remaining steps. With a label, a terminal shows a progress bar."""
        total = self.recipe.steps
        disable = None if label else True  # with None, tqdm shows the bar only on a terminal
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
        """Return everything that is needed to resume training from this step."""
        states = {name: part.state_dict() for name, part in self._stateful_parts().items()}
        return {"step": self.step, **states}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        """Resume from a `state_dict`.

        If the recipe has more steps now, the schedule is stretched.
        """
        for name, part in self._stateful_parts().items():
            part.load_state_dict(state[name])
        self.step = state["step"]
        for optimizer, schedule in zip(self.optimizers, self.schedules):
            for group, learning_rate in zip(optimizer.param_groups, schedule.get_lr()):
                group["lr"] = learning_rate  # the stored one is 0 at the end of a run

    def _stateful_parts(self) -> dict[str, Any]:
        optimizers = dict(zip(("optimizer", "muon"), self.optimizers))
        schedules = dict(zip(("schedule", "muon_schedule"), self.schedules))
        return {"model": self.model, **optimizers, **schedules}


def _backpropagate(
    model: nn.Module, loss_of: Callable[..., Tensor], *batch: Tensor | int
) -> Tensor:
    """Set each parameter's `.grad` to the gradient of the batch's loss, and return that loss."""
    model.zero_grad()
    loss = loss_of(*batch)
    loss.backward()
    return loss.detach()


def _update(optimizers: list[optim.Optimizer]) -> None:
    for optimizer in optimizers:
        optimizer.step()


def _optimizers(model: nn.Module, recipe: Recipe) -> list[optim.Optimizer]:
    """Return AdamW, followed by Muon if there are matrices for it to update."""
    embeddings = {module.weight for module in model.modules() if isinstance(module, nn.Embedding)}
    hidden, decaying, vectors = [], [], []
    for parameter in model.parameters():
        if parameter.ndim <= 1:  # biases and norm weights get no weight decay
            vectors.append(parameter)
        elif recipe.muon and parameter.ndim == 2 and parameter not in embeddings:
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
    """Return a function that gives the batch of a step, and the number of steps in an epoch.

    `shuffle` is called once per epoch. It splits all the data into batches, and must always return
    the same number of them.
    """

    @functools.lru_cache(maxsize=1)
    def batches(epoch: int) -> Sequence[Batch]:
        return shuffle(np.random.default_rng([seed, epoch]))

    count = len(batches(0))
    return lambda step: batches(step // count)[step % count], count


def tell(message: str) -> None:
    """Write to standard error, above any progress bar. Ignore a closed stream."""
    with contextlib.suppress(OSError):  # a closed pipe or terminal
        tqdm.write(message, file=sys.stderr)
