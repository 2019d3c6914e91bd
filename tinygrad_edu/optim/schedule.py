"""The base classes of the schedules in `lr_scheduler.py`."""

import copy
import math
from typing import Any

from .optimizer import Optimizer


class LRScheduler:
    """The base of the schedules, which define `get_lr`. Call `step` after the optimizer's.

    The constructor calls `step` once, which sets the learning rates for step 0. To resume a run,
    load the state of both the optimizer and the schedule. Despite its name, `last_epoch` counts
    steps.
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
        self._last_lr = self._learning_rates()

    def get_lr(self) -> list[float]:
        """Return each group's learning rate at step `self.last_epoch`."""
        raise NotImplementedError(f"{type(self).__name__} must define get_lr()")

    def step(self, epoch: None = None) -> None:
        """Set the learning rates for the next step. Subclasses may pass on `epoch=None`."""
        if epoch is not None:
            raise TypeError(f"a schedule counts its own steps: call step(), not step({epoch})")
        self.last_epoch += 1
        self._step_count += 1
        self._set_learning_rates(self.get_lr())

    def get_last_lr(self) -> list[float]:
        """Return the learning rates that were set last, one for each group."""
        return list(self._last_lr)

    def state_dict(self) -> dict[str, Any]:
        """Return every attribute but the optimizer, and the optimizer's current learning rates."""
        state = {name: value for name, value in vars(self).items() if name != "optimizer"}
        return state | {"_last_lr": self._learning_rates()}

    def load_state_dict(self, state_dict: dict[str, Any]) -> None:
        """Load a `state_dict()`. Restore its learning rates, unless something else has set them."""
        optional = {"_step_count", "threshold_mode", "eps"}  # older states lack these
        if missing := sorted(self.state_dict().keys() - state_dict.keys() - optional):
            raise ValueError(f"this is not the state of a {type(self).__name__}: no {missing}")
        lrs = self._learning_rates()
        saved = state_dict.get("_last_lr", lrs)
        if len(saved) != len(lrs):
            raise ValueError(
                f"the saved schedule is for {len(saved)} groups, but this one is for {len(lrs)}"
            )
        # These are still the learning rates of step 0. The constructor may have written them over
        # the ones that the optimizer had loaded.
        if lrs == self._last_lr:
            self._set_learning_rates(saved)
        vars(self).update(copy.deepcopy(state_dict))

    def _restart(self) -> None:
        """Take step 0 again."""
        vars(self).pop("_last_lr", None)
        self.last_epoch, self._step_count = -1, 0
        self.step()

    def _learning_rates(self) -> list[float]:
        return [group["lr"] for group in self.optimizer.param_groups]

    def _set_learning_rates(self, lrs: list[float]) -> None:
        groups = self.optimizer.param_groups
        if len(lrs) != len(groups):
            raise ValueError(
                f"the optimizer has {len(groups)} groups, but this {type(self).__name__} has rates "
                f"for {len(lrs)}: make a new one after add_param_group"
            )
        for group, lr in zip(groups, lrs):
            group["lr"] = lr
        self._last_lr = self._learning_rates()


class RelativeLR(LRScheduler):
    """A schedule that scales the current learning rates, so several can share an optimizer."""

    def _closed_form(self, base_lr: float, step: int) -> float:
        """Return the learning rate at this step, if nothing else has changed it."""
        raise NotImplementedError

    def _next(self, lr: float, base_lr: float) -> float:
        """Compute the learning rate at step `self.last_epoch` from the previous one."""
        raise NotImplementedError

    def get_lr(self) -> list[float]:
        """Compute each group's learning rate at step `self.last_epoch` from its current one."""
        is_resuming = self.last_epoch > 0 and not hasattr(self, "_last_lr")
        update = self._resumed if is_resuming else self._next
        return [update(lr, base_lr) for lr, base_lr in self._current_and_base_lrs()]

    def _resumed(self, lr: float, base_lr: float) -> float:
        """A loaded optimizer has this step's value already, unless it was saved before `step`."""
        is_behind = math.isclose(lr, self._closed_form(base_lr, self.last_epoch - 1))
        return self._closed_form(base_lr, self.last_epoch) if is_behind else lr

    def _current_and_base_lrs(self) -> list[tuple[float, float]]:
        # A group that was added later has no initial learning rate here.
        lrs = self._learning_rates()
        return list(zip(lrs, self.base_lrs + lrs[len(self.base_lrs) :]))
