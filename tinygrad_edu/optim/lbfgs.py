"""L-BFGS: a quasi-Newton method, which estimates the curvature from the last few updates."""

from collections.abc import Callable
from typing import Any

import numpy as np

from ..engine.arrays import Array
from ..engine.interpreter import refuse_inside_transform
from ..engine.mode import enable_grad, no_grad
from ..ops.creation import tensor
from .line_search import Point, strong_wolfe
from .optimizer import Group, Optimizer, Params, State, check_not_negative


class LBFGS(Optimizer):
    """Runs up to `max_iter` iterations in each `step(closure)`. The loss must be deterministic.

    A step ends early after `max_eval` evaluations of the loss, or when the gradient or the progress
    is within its tolerance. The step size is `lr`. With `line_search_fn="strong_wolfe"`, a line
    search starts from `lr` and looks for a better one.
    """

    def __init__(
        self,
        params: Params,
        lr: float = 1,
        max_iter: int = 20,
        max_eval: int | None = None,
        tolerance_grad: float = 1e-7,
        tolerance_change: float = 1e-9,
        history_size: int = 100,
        line_search_fn: str | None = None,
    ) -> None:
        defaults: Group = {"lr": lr, "max_iter": max_iter, "history_size": history_size}
        defaults |= {"tolerance_grad": tolerance_grad, "tolerance_change": tolerance_change}
        if line_search_fn is not None:  # a saved state without this option must still load
            defaults["line_search_fn"] = line_search_fn
        evaluations = max_iter * 5 // 4 if max_eval is None else max_eval
        super().__init__(params, defaults | {"max_eval": evaluations})

    @np.errstate(all="ignore")
    def step(self, closure: Callable[[], Any]) -> Any:  # type: ignore[override]
        """Take a step. `closure` must zero the gradients, call `backward` and return the loss."""
        refuse_inside_transform("an optimizer's step")
        (group,) = self.param_groups
        params, tolerance = group["params"], group["tolerance_change"]
        state, losses = self.state[params[0]], []

        def evaluate() -> tuple[float, Array]:
            with enable_grad():
                losses.append(closure())
            grads = [np.zeros_like(p.numpy()) if p.grad is None else p.grad.numpy() for p in params]
            with no_grad():
                return float(losses[-1]), np.concatenate(grads, axis=None)

        def move_by(step_size: float) -> None:
            state["move"] = tensor(direction) * step_size
            parts = (origin + state["move"]).split([p.numel() for p in params])
            for param, part in zip(params, parts):
                param.detach().copy_(part.reshape(param.shape))

        def evaluate_at(step_size: float) -> Point:
            move_by(step_size)
            loss, grad = evaluate()
            return Point(step_size, loss, float(grad @ direction), grad)

        loss, grad = evaluate()
        for iterations_left in reversed(range(group["max_iter"])):
            if abs(grad).max() <= group["tolerance_grad"]:
                break
            # The first iteration has no estimate of the curvature, so its step is kept short.
            step_size = float(group["lr"] * (1 if state else min(1, 1 / abs(grad).sum())))
            direction = _direction(grad, state, group["history_size"])
            state |= {"grad": tensor(grad), "move": tensor(direction) * step_size}
            start = Point(0, loss, float(grad @ direction), grad)
            if start.derivative > -tolerance:  # not a descent direction
                break
            origin = tensor(np.concatenate([p.numpy() for p in params], axis=None))
            if group.get("line_search_fn"):
                min_interval, tries = 1e-9 / abs(direction).max(), group["max_eval"] - len(losses)
                step_size, loss, _, grad = strong_wolfe(
                    evaluate_at, start, step_size, min_interval, tries
                )
            move_by(step_size)
            if iterations_left and not group.get("line_search_fn"):
                loss, grad = evaluate()
            moved, gained = abs(state["move"].numpy()).max(), abs(loss - start.loss)
            if len(losses) >= group["max_eval"] or moved <= tolerance or gained < tolerance:
                break
        return losses[0]

    def _check_options(self, group: Group) -> None:
        check_not_negative(group, *(name for name in self.defaults if name != "line_search_fn"))
        if (search := group.get("line_search_fn")) not in (None, "strong_wolfe"):
            raise ValueError(f"line_search_fn must be None or 'strong_wolfe', but got {search!r}")
        if min(group["max_iter"], group["history_size"]) < 1:
            raise ValueError("LBFGS: max_iter and history_size must be 1 or more")

    def _saved_positions(self, ours: Group, saved: Group) -> list[int]:
        if super()._saved_positions(ours, saved) != saved["params"]:
            raise ValueError(
                "LBFGS saves one vector for all parameters: list them in their saved order"
            )
        return saved["params"]

    def add_param_group(self, param_group: Group) -> None:
        """Add the only group. L-BFGS treats all parameters as one vector."""
        if self.param_groups:
            raise ValueError("LBFGS takes only one group of parameters")
        super().add_param_group(param_group)


def _direction(grad: Array, state: State, history_size: int) -> Array:
    """Return -H⁻¹ grad by the two-loop recursion.

    H estimates the Hessian. Each stored pair is an update s and the change y of the gradient, and
    ideally H s = y.
    """
    if state:
        s, y = state["move"], tensor(grad) - state["grad"]
        if s.numpy() @ y.numpy() > 1e-10:  # a descent direction needs positive curvature
            state["history"] = [*state.get("history", []), (s, y)][-history_size:]
    history = [(s.numpy(), y.numpy()) for s, y in state.get("history", [])]
    direction, alphas = -grad, []
    for s, y in reversed(history):
        alphas.append(s @ direction / (s @ y))
        direction -= alphas[-1] * y
    if history:  # scale the initial estimate of H by the latest curvature
        s, y = history[-1]
        direction *= s @ y / (y @ y)
    for (s, y), alpha in zip(history, reversed(alphas)):
        direction += (alpha - y @ direction / (s @ y)) * s
    return direction
