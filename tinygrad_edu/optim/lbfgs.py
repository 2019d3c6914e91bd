"""L-BFGS: Newton's method, with the curvature guessed from the last few steps."""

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
    """Up to `max_iter` moves in each `step(closure)`, for a loss that is the same at each call.

    A step ends early after `max_eval` losses, or once the gradient or the progress is within its
    tolerance. Moves have the rate `lr`, from which `line_search_fn="strong_wolfe"` seeks a better.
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
        """`closure` zeroes the gradients, computes the loss and them, and returns the loss."""
        refuse_inside_transform("an optimizer's step")
        (group,) = self.param_groups
        params, tolerance = group["params"], group["tolerance_change"]
        state, losses = self.state[params[0]], []

        def measure() -> tuple[float, Array]:
            with enable_grad():
                losses.append(closure())
            grads = [np.zeros_like(p.numpy()) if p.grad is None else p.grad.numpy() for p in params]
            with no_grad():
                return float(losses[-1]), np.concatenate(grads, axis=None)

        def go(rate: float) -> None:
            state["move"] = tensor(direction) * rate
            parts = (origin + state["move"]).split([p.numel() for p in params])
            for param, part in zip(params, parts):
                param.detach().copy_(part.reshape(param.shape))

        def at(rate: float) -> Point:
            go(rate)
            loss, grad = measure()
            return Point(rate, loss, float(grad @ direction), grad)

        loss, grad = measure()
        for moves_left in reversed(range(group["max_iter"])):
            if abs(grad).max() <= group["tolerance_grad"]:
                break
            # The very first move knows no curvature, so it is kept short.
            rate = float(group["lr"] * (1 if state else min(1, 1 / abs(grad).sum())))
            direction = _direction(grad, state, group["history_size"])
            state |= {"grad": tensor(grad), "move": tensor(direction) * rate}
            start = Point(0, loss, float(grad @ direction), grad)
            if start.slope > -tolerance:  # not downhill
                break
            origin = tensor(np.concatenate([p.numpy() for p in params], axis=None))
            if group.get("line_search_fn"):
                finest, tries = 1e-9 / abs(direction).max(), group["max_eval"] - len(losses)
                rate, loss, _, grad = strong_wolfe(at, start, rate, finest, tries)
            go(rate)
            if moves_left and not group.get("line_search_fn"):
                loss, grad = measure()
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
        """Only once: all parameters move together, as one vector."""
        if self.param_groups:
            raise ValueError("LBFGS takes only one group of parameters")
        super().add_param_group(param_group)


def _direction(grad: Array, state: State, history_size: int) -> Array:
    """-H⁻¹ grad, for a Hessian H that maps each remembered move s to its change of gradient y."""
    if state:
        s, y = state["move"], tensor(grad) - state["grad"]
        if s.numpy() @ y.numpy() > 1e-10:  # only an upward curve keeps the direction downhill
            state["history"] = [*state.get("history", []), (s, y)][-history_size:]
    history = [(s.numpy(), y.numpy()) for s, y in state.get("history", [])]
    direction, shares = -grad, []
    for s, y in reversed(history):
        shares.append(s @ direction / (s @ y))
        direction -= shares[-1] * y
    if history:  # what the history does not explain curves as the last move did
        s, y = history[-1]
        direction *= s @ y / (y @ y)
    for (s, y), share in zip(history, reversed(shares)):
        direction += (share - y @ direction / (s @ y)) * s
    return direction
