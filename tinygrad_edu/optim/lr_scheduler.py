"""Schedules, which change an optimizer's learning rates as training goes on."""

import bisect
import copy
import inspect
import itertools
import math
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from typing import Any

from ..engine.tensor import Tensor
from .optimizer import Optimizer
from .schedule import LRScheduler, RelativeLR

__all__ = [
    "CosineAnnealingLR",
    "ExponentialLR",
    "LRScheduler",
    "LambdaLR",
    "LinearLR",
    "MultiStepLR",
    "OneCycleLR",
    "ReduceLROnPlateau",
    "SequentialLR",
    "StepLR",
    "warmup_cosine",
]

Factor = Callable[[int], float]


_LRScheduler = LRScheduler  # the name that most subclasses in PyTorch programs derive from


class LambdaLR(LRScheduler):
    """lr = initial lr · lr_lambda(step), with one function for all groups or a list of one each."""

    def __init__(
        self, optimizer: Optimizer, lr_lambda: Factor | Sequence[Factor], last_epoch: int = -1
    ) -> None:
        count = len(optimizer.param_groups)
        self.lr_lambdas = [lr_lambda] * count if callable(lr_lambda) else list(lr_lambda)
        if len(self.lr_lambdas) != count:
            raise ValueError(f"got {len(self.lr_lambdas)} functions for {count} parameter groups")
        super().__init__(optimizer, last_epoch)

    def get_lr(self) -> list[float]:
        """Return each group's initial learning rate, times its function of the step."""
        return [lr * factor(self.last_epoch) for lr, factor in zip(self.base_lrs, self.lr_lambdas)]

    def state_dict(self) -> dict[str, Any]:
        """Return the state.

        Functions are left out, but a callable object's attributes are saved.
        """
        kept = [None if inspect.isroutine(f) else dict(vars(f)) for f in self.lr_lambdas]
        return super().state_dict() | {"lr_lambdas": kept}

    def load_state_dict(self, state_dict: dict[str, Any]) -> None:
        """Load a `state_dict()`, and keep the functions that this schedule was made with."""
        factors = self.lr_lambdas
        super().load_state_dict(state_dict)
        self.lr_lambdas = factors
        for factor, attributes in zip(factors, state_dict["lr_lambdas"]):
            if attributes:
                vars(factor).update(copy.deepcopy(attributes))


class ExponentialLR(RelativeLR):
    """Multiplies the learning rates by `gamma` at every step."""

    def __init__(self, optimizer: Optimizer, gamma: float, last_epoch: int = -1) -> None:
        self.gamma = gamma
        super().__init__(optimizer, last_epoch)

    def _decays(self, step: int) -> int:
        """How many times `gamma` has applied, up to and including this step."""
        return step

    def _closed_form(self, base_lr: float, step: int) -> float:
        return base_lr * self.gamma ** self._decays(step)

    def _next(self, lr: float, base_lr: float) -> float:
        before = self._decays(self.last_epoch - 1) if self.last_epoch else 0
        return lr * self.gamma ** (self._decays(self.last_epoch) - before)


class StepLR(ExponentialLR):
    """Multiplies the learning rates by `gamma` every `step_size` steps."""

    def __init__(
        self, optimizer: Optimizer, step_size: int, gamma: float = 0.1, last_epoch: int = -1
    ) -> None:
        if not step_size > 0:
            raise ValueError(f"step_size must be above 0, but got {step_size}")
        self.step_size = step_size
        super().__init__(optimizer, gamma, last_epoch)

    def _decays(self, step: int) -> int:
        return step // self.step_size


class MultiStepLR(ExponentialLR):
    """Multiplies the learning rates by `gamma` at each of the steps in `milestones`."""

    def __init__(
        self,
        optimizer: Optimizer,
        milestones: Iterable[int],
        gamma: float = 0.1,
        last_epoch: int = -1,
    ) -> None:
        self.milestones = dict(Counter(milestones))  # how often each is listed
        super().__init__(optimizer, gamma, last_epoch)

    def _decays(self, step: int) -> int:
        return sum(count for milestone, count in self.milestones.items() if 0 <= milestone <= step)


class CosineAnnealingLR(RelativeLR):
    """Lowers the learning rate to `eta_min` along half a cosine in `T_max` steps. Then it rises."""

    def __init__(
        self, optimizer: Optimizer, T_max: int, eta_min: float = 0.0, last_epoch: int = -1
    ) -> None:
        if not T_max > 0:
            raise ValueError(f"T_max must be above 0, but got {T_max}")
        self.T_max, self.eta_min = T_max, eta_min
        super().__init__(optimizer, last_epoch)

    def _factor(self, step: int) -> float:
        return (1 + math.cos(math.pi * step / self.T_max)) / 2

    def _closed_form(self, base_lr: float, step: int) -> float:
        return self.eta_min + (base_lr - self.eta_min) * self._factor(step)

    def _next(self, lr: float, base_lr: float) -> float:
        if self.last_epoch == 0:
            return lr
        before, now = self._factor(self.last_epoch - 1), self._factor(self.last_epoch)
        if before == 0:
            return lr + (base_lr - self.eta_min) * now
        return self.eta_min + (lr - self.eta_min) * now / before


class LinearLR(RelativeLR):
    """Multiplies the learning rates by a factor that changes linearly.

    The factor goes from `start_factor` to `end_factor` in `total_iters` steps.
    """

    def __init__(
        self,
        optimizer: Optimizer,
        start_factor: float = 1 / 3,
        end_factor: float = 1.0,
        total_iters: int = 5,
        last_epoch: int = -1,
    ) -> None:
        if not (0 < start_factor <= 1 and 0 <= end_factor <= 1):
            raise ValueError(f"expected factors in (0, 1] and [0, 1]: {start_factor}, {end_factor}")
        self.start_factor, self.end_factor, self.total_iters = start_factor, end_factor, total_iters
        super().__init__(optimizer, last_epoch)

    def _factor(self, step: int) -> float:
        progress = min(step, self.total_iters) / max(self.total_iters, 1)
        return self.start_factor + (self.end_factor - self.start_factor) * progress

    def _closed_form(self, base_lr: float, step: int) -> float:
        return base_lr * self._factor(step)

    def _next(self, lr: float, base_lr: float) -> float:
        if self.last_epoch > self.total_iters:
            return lr
        before = self._factor(self.last_epoch - 1) if self.last_epoch else 1
        return lr * self._factor(self.last_epoch) / before


class OneCycleLR(LRScheduler):
    """The one-cycle policy: the learning rate rises to `max_lr`, and then falls to almost 0.

    It starts at max_lr / div_factor, and rises for the fraction `pct_start` of the steps. It ends
    at its initial value divided by `final_div_factor`. With `three_phase`, it first falls back to
    its initial value as fast as it rose. The momentum, or Adam's first beta, moves the opposite
    way.
    """

    def __init__(
        self,
        optimizer: Optimizer,
        max_lr: float | Sequence[float],
        total_steps: int | None = None,
        epochs: int | None = None,
        steps_per_epoch: int | None = None,
        pct_start: float = 0.3,
        anneal_strategy: str = "cos",
        cycle_momentum: bool = True,
        base_momentum: float | Sequence[float] = 0.85,
        max_momentum: float | Sequence[float] = 0.95,
        div_factor: float = 25.0,
        final_div_factor: float = 1e4,
        three_phase: bool = False,
        last_epoch: int = -1,
    ) -> None:
        steps = (epochs or 0) * (steps_per_epoch or 0) if total_steps is None else total_steps
        if steps < 1 or not 0 <= pct_start <= 1 or anneal_strategy not in ("cos", "linear"):
            raise ValueError(
                "expected total_steps, or epochs and steps_per_epoch, a pct_start in [0, 1], and "
                f"'cos' or 'linear', but got {steps} steps, {pct_start} and {anneal_strategy!r}"
            )
        if cycle_momentum and not {"momentum", "betas"} & optimizer.defaults.keys():
            raise ValueError(f"{type(optimizer).__name__} has no momentum: cycle_momentum=False")
        self.total_steps, self.cycle_momentum = steps, cycle_momentum
        self._anneal_func_type, peak = anneal_strategy, pct_start * steps - 1
        # Where the phases start and end: the step, and the keys of the learning rate and the
        # momentum.
        self._corners = [(0.0, "initial_lr", "max_momentum"), (peak, "max_lr", "base_momentum")]
        self._corners += [(2 * peak, "initial_lr", "max_momentum")] if three_phase else []
        self._corners += [(steps - 1, "min_lr", "max_momentum")]
        given = {"max_lr": max_lr, "base_momentum": base_momentum, "max_momentum": max_momentum}
        for i, group in enumerate(optimizer.param_groups if last_epoch == -1 else ()):
            group |= {name: _for_each_group(optimizer, name, x)[i] for name, x in given.items()}
            group["initial_lr"] = group["max_lr"] / div_factor
            group["min_lr"] = group["initial_lr"] / final_div_factor
        super().__init__(optimizer, last_epoch)

    def get_lr(self) -> list[float]:
        """Interpolate the learning rates within the current phase, and set the momentum too."""
        if (step := self.last_epoch) > self.total_steps:
            raise ValueError(f"this is step {step}, but the cycle has only {self.total_steps}")
        phases = list(itertools.pairwise(self._corners))
        (start, *old), (end, *new) = next((p for p in phases if step <= p[1][0]), phases[-1])
        fraction = (step - start) / (end - start) if end != start else 1
        fraction = (
            (1 - math.cos(math.pi * fraction)) / 2 if self._anneal_func_type == "cos" else fraction
        )
        lrs = []
        for group in self.optimizer.param_groups:
            lr, momentum = (
                group[a] * (1 - fraction) + group[b] * fraction for a, b in zip(old, new)
            )
            lrs.append(lr)
            if self.cycle_momentum and "betas" in group:
                group["betas"] = (momentum, *group["betas"][1:])
            elif self.cycle_momentum:
                group["momentum"] = momentum
        return lrs

    def load_state_dict(self, state_dict: dict[str, Any]) -> None:
        """Load a `state_dict()`, and set the momentum for its step."""
        super().load_state_dict(state_dict)
        self.get_lr()


class SequentialLR(LRScheduler):
    """One schedule after another. At each of the `milestones` the next starts from its step 0."""

    def __init__(
        self,
        optimizer: Optimizer,
        schedulers: Sequence[LRScheduler],
        milestones: Sequence[int],
        last_epoch: int = -1,
    ) -> None:
        if len(milestones) != len(schedulers) - 1:
            raise ValueError(f"{len(schedulers)} schedules need one milestone fewer: {milestones}")
        if any(
            s.optimizer is not optimizer or isinstance(s, ReduceLROnPlateau) for s in schedulers
        ):
            raise ValueError("each schedule must be of this optimizer, and no ReduceLROnPlateau")
        self._schedulers, self._milestones = list(schedulers), list(milestones)
        super().__init__(optimizer)
        for _ in range(last_epoch + 1):
            self.step()

    def _current(self) -> LRScheduler:
        return self._schedulers[bisect.bisect(self._milestones, self.last_epoch)]

    def get_lr(self) -> list[float]:
        """Take a step of the active schedule."""
        schedule = self._current()
        if self.last_epoch in (0, *self._milestones):
            # A relative schedule multiplies the current learning rates, so reset those first.
            # PyTorch does this for every schedule that has a closed form.
            is_relative = isinstance(schedule, RelativeLR)
            if self.last_epoch == 0 or is_relative or hasattr(schedule, "_get_closed_form_lr"):
                self._set_learning_rates(schedule.base_lrs)
            schedule._restart()
        else:
            schedule.step()
        return self._learning_rates()

    def state_dict(self) -> dict[str, Any]:
        """Return this object's state, and the state of each schedule."""
        return super().state_dict() | {"_schedulers": [s.state_dict() for s in self._schedulers]}

    def load_state_dict(self, state_dict: dict[str, Any]) -> None:
        """Load the `state_dict()` of a sequence of the same schedules."""
        schedules = self._schedulers
        if len(states := state_dict.get("_schedulers", ())) != len(schedules):
            raise ValueError(f"expected the state of {len(schedules)} schedules, not {len(states)}")
        super().load_state_dict(state_dict)
        self._schedulers, lrs = schedules, self._learning_rates()
        # The current one comes last, in case it sets the momentum.
        for one, state in sorted(zip(schedules, states), key=lambda p: p[0] is self._current()):
            one.load_state_dict(state)
        self._set_learning_rates(lrs)


def _for_each_group(optimizer: Optimizer, name: str, given: Any) -> list[Any]:
    count = len(optimizer.param_groups)
    values = list(given) if isinstance(given, Sequence) else [given] * count
    if len(values) != count:
        raise ValueError(f"got {len(values)} {name} values for {count} parameter groups")
    return values


class ReduceLROnPlateau(LRScheduler):
    """Multiplies the learning rates by `factor` after more than `patience` steps of no progress.

    The metric improves when it is lower than the best so far, or higher with `mode="max"`, by a
    margin. The margin is `threshold` times the best value's magnitude, or just `threshold` with
    `threshold_mode="abs"`. `min_lr` is a lower bound for all groups, or a list with one for each. A
    reduction of at most `eps` is skipped.
    """

    def __init__(
        self,
        optimizer: Optimizer,
        mode: str = "min",
        factor: float = 0.1,
        patience: int = 10,
        threshold: float = 1e-4,
        threshold_mode: str = "rel",
        cooldown: int = 0,
        min_lr: float | Sequence[float] = 0,
        eps: float = 1e-8,
    ) -> None:
        if threshold_mode not in ("rel", "abs"):
            raise ValueError(f"threshold_mode must be 'rel' or 'abs', but got {threshold_mode!r}")
        if mode not in ("min", "max") or not factor < 1:
            raise ValueError(f"expected 'min' or 'max' and a factor below 1, not {mode}, {factor}")
        self.mode, self.factor, self.patience, self.threshold = mode, factor, patience, threshold
        self.cooldown, self.min_lrs = cooldown, _for_each_group(optimizer, "min_lr", min_lr)
        self.threshold_mode, self.eps = threshold_mode, eps
        self.best = math.inf if mode == "min" else -math.inf
        self.num_bad_epochs = self.cooldown_counter = 0
        # The base class's __init__ would set "initial_lr". Without that key, a later schedule
        # starts from the reduced learning rates.
        self.optimizer, self.last_epoch, self._step_count = optimizer, 0, 0
        self._last_lr = self._learning_rates()

    def step(self, metrics: Any) -> None:  # type: ignore[override]
        """Record the latest value of the metric, such as the validation loss."""
        metric = float(metrics.item() if isinstance(metrics, Tensor) else metrics)
        is_relative = self.threshold_mode == "rel" and math.isfinite(self.best)
        margin = self.threshold * abs(self.best) if is_relative else self.threshold
        improved = (
            metric > self.best + margin if self.mode == "max" else metric < self.best - margin
        )
        self.best = metric if improved else self.best
        self.num_bad_epochs = 0 if improved or self.cooldown_counter else self.num_bad_epochs + 1
        self.cooldown_counter = max(self.cooldown_counter - 1, 0)
        super().step()
        if self.num_bad_epochs > self.patience:
            self.num_bad_epochs, self.cooldown_counter = 0, self.cooldown

    def get_lr(self) -> list[float]:
        """Return the current learning rates, reduced if the patience has run out."""
        lrs = self._learning_rates()
        # A single `min_lr` also applies to groups that were added later.
        floors = self.min_lrs[:1] * len(lrs) if len(set(self.min_lrs)) == 1 else self.min_lrs
        factor = self.factor if self.num_bad_epochs > self.patience else 1
        lowered = [max(lr * factor, floor) for lr, floor in zip(lrs, floors)]
        return [low if lr - low > self.eps else lr for lr, low in zip(lrs, lowered)]


def warmup_cosine(warmup_steps: int, total_steps: int, final_factor: float = 0.0) -> Factor:
    """A function for `LambdaLR`: a straight line up to 1, then half a cosine down.

    Step 0 gets 1 / warmup_steps, so that it is not wasted on a learning rate of 0. The decay
    reaches `final_factor` at `total_steps`, warm-up included, and stays there.
    """
    if not (warmup_steps >= 0 and total_steps >= 0 and 0 <= final_factor <= 1):
        raise ValueError(
            "warmup_cosine: expected step counts of 0 or more and a final_factor in [0, 1], "
            f"but got {warmup_steps}, {total_steps} and {final_factor}"
        )

    def factor(step: int) -> float:
        if step < warmup_steps:
            return (step + 1) / warmup_steps
        if step >= total_steps:
            return final_factor
        progress = (step - warmup_steps) / (total_steps - warmup_steps)
        return final_factor + (1 - final_factor) * (1 + math.cos(math.pi * progress)) / 2

    return factor
