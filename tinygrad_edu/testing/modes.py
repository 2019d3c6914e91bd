"""Forward mode, `vmap`, `program` and their nestings, held to the backward pass and to a loop."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from ..engine.tensor import as_tensor
from ..ops.dtypes import Array
from ..transforms.derivatives import jvp, vjp
from ..transforms.mapping import vmap
from ..transforms.program import program
from .close import array_of, largest, require_close
from .trial import Trial, far_from_zero

Function = Callable[..., Sequence[Any]]
CAUSE = "its family or its tangent is wrong, or its rule reads something that is no input"


def pulled(f: Function, upstream: Sequence[Array]) -> Function:
    """The function x ↦ Jᵀu."""
    return lambda *x: list(vjp(f, *map(as_tensor, x))[1](list(upstream)))


def pushed(f: Function, tangents: Sequence[Array]) -> Function:
    """The function x ↦ J v."""
    return lambda *x: jvp(f, tuple(map(as_tensor, x)), tangents)[1]


def _tangents(trial: Trial) -> list[Array]:
    random = np.random.default_rng(2)
    return [far_from_zero(random, x.shape) for x in trial.point.values()]


def check_forward_mode(trial: Trial) -> None:
    """⟨u, J v⟩ = ⟨Jᵀu, v⟩."""
    v = _tangents(trial)
    found = pushed(trial.function, v)(*trial.point.values())
    forward = [(u * array_of(t))[u != 0] for u, t in zip(trial.upstream, found)]
    reverse = [(g * t).ravel() for g, t in zip(trial.gradients().values(), v)]
    left, right = np.concatenate(forward), np.concatenate(reverse)
    bound = trial.tolerance.of(abs(left).sum() + abs(right).sum())
    if np.isfinite(right).all() and not abs(left.sum() - right.sum()) <= bound:
        raise AssertionError(
            f"forward mode disagrees with backward: ⟨u, J v⟩ is {left.sum():.6g}, but ⟨Jᵀu, v⟩ is "
            f"{right.sum():.6g}.\nLikely cause: {CAUSE}."
        )


def check_vmap(trial: Trial) -> None:
    """A batch gives what its examples do, also where only one input has several."""
    for mapped in dict.fromkeys([tuple(trial.point), *zip(trial.point)]):
        dims = tuple(0 if name in mapped else None for name in trial.point)
        batch, examples = _batch(trial, dims)
        found = vmap(trial.function, dims)(*batch)
        _compare(trial, "vmap", found, _looped(trial.function, examples))


def check_program(trial: Trial) -> None:
    """A replay on other values gives what the eager call does, and so does the gradient's."""
    _, (first, second) = _batch(trial, (0,) * len(trial.point))
    for f in trial.function, pulled(trial.function, trial.upstream):
        replayed = program(f)
        replayed(*first), replayed(*first)  # both trace
        expected = list(map(array_of, f(*second)))
        _compare(trial, "program", replayed(*second), expected, "the eager call")


def check_nestings(trial: Trial) -> None:
    """`vmap` commutes with both modes, and they with each other."""
    f, u, v = trial.function, trial.upstream, _tangents(trial)
    batch, examples = _batch(trial, (0,) * len(v))
    for name, mode, vector in ("vjp", pulled, u), ("jvp", pushed, v):
        expected = _looped(mode(f, vector), examples)
        _compare(trial, f"vmap of {name}", vmap(mode(f, vector))(*batch), expected)
        twice = [np.stack([part, part]) for part in vector]
        _compare(trial, f"{name} of vmap", mode(vmap(f), twice)(*batch), expected)
    x = trial.point.values()
    expected = [array_of(part) for part in pulled(pulled(f, u), v)(*x)]  # H v
    _compare(trial, "jvp of vjp", pushed(pulled(f, u), v)(*x), expected, "vjp of vjp")
    _compare(trial, "vjp of jvp", pulled(pushed(f, v), u)(*x), expected, "vjp of vjp")


def _batch(trial: Trial, dims: Sequence[int | None]) -> tuple[list[Any], list[Any]]:
    """Two examples. The second lies near the first, so that it is in the domain too."""
    first = list(trial.point.values())
    second = [x if dim is None else x * (1 - 1e-3) for x, dim in zip(first, dims)]
    batch = [a if dim is None else np.stack([a, b]) for a, b, dim in zip(first, second, dims)]
    return list(map(as_tensor, batch)), [list(map(as_tensor, x)) for x in (first, second)]


def _looped(f: Function, examples: Any) -> list[Array]:
    return [np.stack(list(map(array_of, parts))) for parts in zip(*(f(*x) for x in examples))]


def _compare(
    trial: Trial, what: str, found: Sequence[Any], expected: Sequence[Array], other: str = "a loop"
) -> None:
    if not all(np.isfinite(right).all() for right in expected):
        return  # beside a NaN or ∞, one right way may give 0 · ∞ where another does not
    bound = trial.tolerance.of(max(map(largest, expected)))
    for ours, right in zip(map(array_of, found), expected, strict=True):
        require_close(ours, right, bound, f"{what} disagrees with {other}", CAUSE)


MODES = {
    "forward mode": check_forward_mode,
    "vmap": check_vmap,
    "program": check_program,
    "nestings": check_nestings,
}
