"""The base classes of the schedules in `lr_scheduler.py`."""

import copy
import math
from typing import Any

from .optimizer import Optimizer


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
        optional = {"_step_count", "threshold_mode", "eps"}  # which older states lack
        if missing := sorted(self.state_dict().keys() - state_dict.keys() - optional):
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

    def _restart(self) -> None:
        """Take step 0 again."""
        vars(self).pop("_last_lr", None)
        self.last_epoch, self._step_count = -1, 0
        self.step()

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


class RelativeLR(LRScheduler):
    """A schedule that changes the rates as they now are, so that several can share an optimizer."""

    def _alone(self, base_lr: float, step: int) -> float:
        """The rate at this step, if nothing else has changed it."""
        raise NotImplementedError

    def _next(self, lr: float, base_lr: float) -> float:
        """The rate at step `self.last_epoch`, from the rate at the step before."""
        raise NotImplementedError

    def get_lr(self) -> list[float]:
        """Each group's rate at step `self.last_epoch`, from its rate as it now is."""
        is_resuming = self.last_epoch > 0 and not hasattr(self, "_last_lr")
        rule = self._resumed if is_resuming else self._next
        return [rule(lr, base_lr) for lr, base_lr in self._rates_and_bases()]

    def _resumed(self, lr: float, base_lr: float) -> float:
        """A loaded optimizer has this step's rate already, unless it was saved before `step`."""
        is_behind = math.isclose(lr, self._alone(base_lr, self.last_epoch - 1))
        return self._alone(base_lr, self.last_epoch) if is_behind else lr

    def _rates_and_bases(self) -> list[tuple[float, float]]:
        # A group that was added later has no first rate here.
        rates = self._rates()
        return list(zip(rates, self.base_lrs + rates[len(self.base_lrs) :]))
