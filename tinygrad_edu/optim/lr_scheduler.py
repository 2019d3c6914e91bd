"""Schedules, which change an optimizer's learning rates as training goes on."""

import copy
import inspect
import math
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from typing import Any

from .optimizer import Optimizer

__all__ = [
    "CosineAnnealingLR",
    "ExponentialLR",
    "LRScheduler",
    "LambdaLR",
    "MultiStepLR",
    "ReduceLROnPlateau",
    "StepLR",
    "warmup_cosine",
]

Factor = Callable[[int], float]


class LRScheduler:
    """The base of the schedules, which define `get_lr`. Call `step` after the optimizer's.

    Making one takes a first `step`, which sets the rates for step 0. To resume a run, load the
    state of both the optimizer and the schedule. `last_epoch` counts steps, whatever its name says.
    """

    def __init__(self, optimizer: Optimizer, last_epoch: int = -1) -> None:
        if not isinstance(optimizer, Optimizer):
            raise TypeError(f"a schedule needs an Optimizer, but got {type(optimizer).__name__}")
        for group in optimizer.param_groups:
            if last_epoch != -1 and "initial_lr" not in group:
                raise KeyError(
                    f"last_epoch={last_epoch} resumes a schedule, but the optimizer has no "
                    "'initial_lr': load its state_dict first"
                )
            group.setdefault("initial_lr", group["lr"])
        self.optimizer, self.last_epoch = optimizer, last_epoch
        self.base_lrs: list[float] = [group["initial_lr"] for group in optimizer.param_groups]
        self._step_count = 0  # as in PyTorch, whose subclasses read it
        self.step()
        self._last_lr = self._rates()

    def get_lr(self) -> list[float]:
        """Each group's rate at step `self.last_epoch`."""
        raise NotImplementedError(f"{type(self).__name__} must define get_lr()")

    def step(self, epoch: None = None) -> None:
        """Set the rates for the optimizer's next step. Subclasses may pass on `epoch=None`."""
        if epoch is not None:
            raise TypeError(f"a schedule counts its own steps: call step(), not step({epoch})")
        self.last_epoch += 1
        self._step_count += 1
        self._set_rates(self.get_lr())

    def get_last_lr(self) -> list[float]:
        """The rates that were set last, one for each group."""
        return list(self._last_lr)

    def state_dict(self) -> dict[str, Any]:
        """Every attribute but the optimizer, and its rates as they now are, whoever set them."""
        state = {name: value for name, value in vars(self).items() if name != "optimizer"}
        return state | {"_last_lr": self._rates()}

    def load_state_dict(self, state_dict: dict[str, Any]) -> None:
        """Take on a copy of a `state_dict()`, and its rates unless others were set meanwhile."""
        if missing := sorted(self.state_dict().keys() - state_dict.keys() - {"_step_count"}):
            raise ValueError(f"this is not the state of a {type(self).__name__}: no {missing}")
        rates = self._rates()
        saved = state_dict.get("_last_lr", rates)
        if len(saved) != len(rates):
            raise ValueError(
                f"the saved schedule is for {len(saved)} groups, but this one is for {len(rates)}"
            )
        if rates == self._last_lr:  # still those of step 0, which may have replaced loaded ones
            self._set_rates(saved)
        vars(self).update(copy.deepcopy(state_dict))

    def _rates(self) -> list[float]:
        return [group["lr"] for group in self.optimizer.param_groups]

    def _set_rates(self, rates: list[float]) -> None:
        groups = self.optimizer.param_groups
        if len(rates) != len(groups):
            raise ValueError(
                f"the optimizer has {len(groups)} groups, but this {type(self).__name__} has rates "
                f"for {len(rates)}: make a new one after add_param_group"
            )
        for group, lr in zip(groups, rates):
            group["lr"] = lr
        self._last_lr = self._rates()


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
        """Each group's first rate, times its function of the step."""
        return [lr * factor(self.last_epoch) for lr, factor in zip(self.base_lrs, self.lr_lambdas)]

    def state_dict(self) -> dict[str, Any]:
        """Functions are code and are left out. Of a callable object, the attributes are kept."""
        kept = [None if inspect.isroutine(f) else dict(vars(f)) for f in self.lr_lambdas]
        return super().state_dict() | {"lr_lambdas": kept}

    def load_state_dict(self, state_dict: dict[str, Any]) -> None:
        """Take on a `state_dict()`, and keep the functions that this schedule was made with."""
        factors = self.lr_lambdas
        super().load_state_dict(state_dict)
        self.lr_lambdas = factors
        for factor, attributes in zip(factors, state_dict["lr_lambdas"]):
            if attributes:
                vars(factor).update(copy.deepcopy(attributes))


class ExponentialLR(LRScheduler):
    """Multiplies the rates by `gamma` at every step."""

    def __init__(self, optimizer: Optimizer, gamma: float, last_epoch: int = -1) -> None:
        self.gamma = gamma
        super().__init__(optimizer, last_epoch)

    def _decays(self) -> int:
        """How many times `gamma` applies at this step."""
        return int(hasattr(self, "_last_lr"))  # not while the schedule is being made

    def get_lr(self) -> list[float]:
        """From the rates as they now are, so that several schedules can share an optimizer."""
        return [lr * self.gamma ** self._decays() for lr in self._rates()]


class StepLR(ExponentialLR):
    """Multiplies the rates by `gamma` once in `step_size` steps."""

    def __init__(
        self, optimizer: Optimizer, step_size: int, gamma: float = 0.1, last_epoch: int = -1
    ) -> None:
        if not step_size > 0:
            raise ValueError(f"step_size must be above 0, but got {step_size}")
        self.step_size = step_size
        super().__init__(optimizer, gamma, last_epoch)

    def _decays(self) -> int:
        return int(self.last_epoch > 0 and self.last_epoch % self.step_size == 0)


class MultiStepLR(ExponentialLR):
    """Multiplies the rates by `gamma` at each of the steps in `milestones`."""

    def __init__(
        self,
        optimizer: Optimizer,
        milestones: Iterable[int],
        gamma: float = 0.1,
        last_epoch: int = -1,
    ) -> None:
        self.milestones = dict(Counter(milestones))  # how often each is listed
        super().__init__(optimizer, gamma, last_epoch)

    def _decays(self) -> int:
        return self.milestones.get(self.last_epoch, 0)


class CosineAnnealingLR(LRScheduler):
    """Half a cosine down to `eta_min` in `T_max` steps, and then up again."""

    def __init__(
        self, optimizer: Optimizer, T_max: int, eta_min: float = 0.0, last_epoch: int = -1
    ) -> None:
        if not T_max > 0:
            raise ValueError(f"T_max must be above 0, but got {T_max}")
        self.T_max, self.eta_min = T_max, eta_min
        super().__init__(optimizer, last_epoch)

    def get_lr(self) -> list[float]:
        """From the rates as they now are, so that several schedules can share an optimizer."""
        rates, floor = self._rates(), self.eta_min
        if not hasattr(self, "_last_lr"):  # the schedule is being made
            return rates
        steps = self.last_epoch - 1, self.last_epoch
        before, now = ((1 + math.cos(math.pi * step / self.T_max)) / 2 for step in steps)
        if before == 0:
            return [lr + (base - floor) * now for lr, base in zip(rates, self.base_lrs)]
        return [floor + (lr - floor) * now / before for lr in rates]


class ReduceLROnPlateau(LRScheduler):
    """Multiplies the rates by `factor` when a score has not improved for over `patience` steps.

    To improve, it must beat the best so far by the share `threshold`, downwards or with
    `mode="max"` upwards. `min_lr` is one floor for all groups, or a list of one each.
    """

    def __init__(
        self,
        optimizer: Optimizer,
        mode: str = "min",
        factor: float = 0.1,
        patience: int = 10,
        threshold: float = 1e-4,
        *,
        cooldown: int = 0,
        min_lr: float | Sequence[float] = 0,
    ) -> None:
        if mode not in ("min", "max") or not factor < 1:
            raise ValueError(f"expected 'min' or 'max' and a factor below 1, not {mode}, {factor}")
        self.mode, self.factor, self.patience, self.threshold = mode, factor, patience, threshold
        count, self.cooldown = len(optimizer.param_groups), cooldown
        self.min_lrs = list(min_lr) if isinstance(min_lr, Sequence) else [min_lr] * count
        if len(self.min_lrs) != count:
            raise ValueError(f"got {len(self.min_lrs)} min_lr values for {count} parameter groups")
        self.best = math.inf if mode == "min" else -math.inf
        self.num_bad_epochs = self.cooldown_counter = 0
        # Not the base's __init__: with no "initial_lr", a later schedule starts from the cut rates.
        self.optimizer, self.last_epoch, self._step_count = optimizer, 0, 0
        self._last_lr = self._rates()

    def step(self, metrics: Any) -> None:  # type: ignore[override]
        """Take note of the latest score, such as the validation loss."""
        score, sign = float(metrics), 1 if self.mode == "max" else -1
        improved = sign * score > sign * self.best * (1 + sign * self.threshold)
        self.best = score if improved else self.best
        self.num_bad_epochs = 0 if improved or self.cooldown_counter else self.num_bad_epochs + 1
        self.cooldown_counter = max(self.cooldown_counter - 1, 0)
        super().step()
        if self.num_bad_epochs > self.patience:
            self.num_bad_epochs, self.cooldown_counter = 0, self.cooldown

    def get_lr(self) -> list[float]:
        """As in PyTorch, a cut of 1e-8 or less is not made."""
        rates = self._rates()
        # One floor for all holds for groups that were added later, too.
        floors = self.min_lrs[:1] * len(rates) if len(set(self.min_lrs)) == 1 else self.min_lrs
        factor = self.factor if self.num_bad_epochs > self.patience else 1
        lowered = [max(lr * factor, floor) for lr, floor in zip(rates, floors)]
        return [low if lr - low > 1e-8 else lr for lr, low in zip(rates, lowered)]


def warmup_cosine(warmup_steps: int, total_steps: int, final_factor: float = 0.0) -> Factor:
    """A function for `LambdaLR`: a straight line up to 1, then half a cosine down.

    Step 0 gets 1 / warmup_steps, so that it is not wasted on a rate of 0. The decay reaches
    `final_factor` at `total_steps`, warm-up included, and stays there.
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
