"""Checks forward mode, `vmap`, their nestings, `program` and `compile` against plain calls."""

from collections.abc import Callable, Iterator, Sequence

import numpy as np

from ..engine.arrays import Array
from ..engine.tensor import Tensor, as_tensor
from ..transforms.batching import vmap
from ..transforms.derivatives import jvp, vjp
from ..transforms.tracing.program import program
from .close import array_of, largest, require_close
from .trial import Trial, far_from_zero

Function = Callable[..., Sequence[Tensor]]
CAUSE = "its base class or its tangent is wrong, or backward reads something that is not an input"
MOST_COMPILED = 2000  # elements. The kernels run as plain Python, which is slow.


def vjp_function(f: Function, upstream: Sequence[Array]) -> Function:
    """The function x ↦ Jᵀu."""
    return lambda *x: list(vjp(f, *map(as_tensor, x))[1](list(upstream)))


def jvp_function(f: Function, tangents: Sequence[Array]) -> Function:
    """The function x ↦ J v."""
    return lambda *x: jvp(f, tuple(map(as_tensor, x)), tangents)[1]


def _tangents(trial: Trial) -> list[Array]:
    random = np.random.default_rng(2)
    return [far_from_zero(random, x.shape) for x in trial.point.values()]


def check_forward_mode(trial: Trial) -> None:
    """Check that ⟨u, J v⟩ from forward mode equals ⟨Jᵀu, v⟩ from the backward pass."""
    v = _tangents(trial)
    found = jvp_function(trial.function, v)(*trial.point.values())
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
    """Check `vmap` against a loop, with all inputs batched and with each one alone."""
    for mapped in dict.fromkeys([tuple(trial.point), *zip(trial.point)]):
        dims = tuple(0 if name in mapped else None for name in trial.point)
        batch, examples = _batch(trial, dims)
        found = vmap(trial.function, dims)(*batch)
        _compare(trial, "vmap", found, _looped(trial.function, examples))


def check_program(trial: Trial) -> None:
    """Check replays on other values against eager calls, for f and for its gradient."""
    _check_replays(trial, "program", program)


def check_compile(trial: Trial) -> None:
    """Check the compiled kernels of f and of its gradient. They run as plain Python."""
    from ..compiler import compile  # `import torch` loads this file, and should stay quick

    size = sum(x.size for x in (*trial.point.values(), *trial.outputs))
    if size > MOST_COMPILED:
        raise RuntimeError(f"this check takes at most {MOST_COMPILED} elements")
    _check_replays(trial, "compile", lambda f: compile(f, fullgraph=True, native=False))


def _check_replays(trial: Trial, name: str, transform: Callable[[Function], Function]) -> None:
    def copies(*x: Tensor) -> list[Tensor]:  # An op that returns a view would prevent replays.
        return [y.clone() for y in trial.function(*x)]

    first = list(trial.point.values())
    for f in copies, vjp_function(copies, trial.upstream):
        traced = transform(f)
        traced(*(as_tensor(x.copy()) for x in first))  # This call makes the trace.
        for point in _other_points(first):
            inputs = [as_tensor(np.array(x, order="C")) for x in point]
            try:
                expected = list(map(array_of, f(*inputs)))
            except Exception:  # This point is outside the op's domain.
                continue
            _compare(trial, name, traced(*inputs), expected, "the eager call")


def _other_points(point: list[Array]) -> Iterator[list[Array]]:
    """One point that is near enough to be in the domain, and two with other masks and argmaxes."""
    yield [x * (1 - 1e-3) for x in point]
    yield [np.roll(x, 1) for x in point]
    yield [-x for x in point]


def check_nestings(trial: Trial) -> None:
    """Check that the order in which `vmap`, `jvp` and `vjp` are nested does not matter."""
    f, u, v = trial.function, trial.upstream, _tangents(trial)
    batch, examples = _batch(trial, (0,) * len(v))
    for name, mode, vector in ("vjp", vjp_function, u), ("jvp", jvp_function, v):
        expected = _looped(mode(f, vector), examples)
        _compare(trial, f"vmap of {name}", vmap(mode(f, vector))(*batch), expected)
        twice = [np.stack([part, part]) for part in vector]
        _compare(trial, f"{name} of vmap", mode(vmap(f), twice)(*batch), expected)
    x = trial.point.values()
    expected = [
        array_of(part) for part in vjp_function(vjp_function(f, u), v)(*x)
    ]  # The Hessian times v.
    _compare(trial, "jvp of vjp", jvp_function(vjp_function(f, u), v)(*x), expected, "vjp of vjp")
    _compare(trial, "vjp of jvp", vjp_function(jvp_function(f, v), u)(*x), expected, "vjp of vjp")


def _batch(trial: Trial, dims: Sequence[int | None]) -> tuple[list[Tensor], list[list[Tensor]]]:
    """Return a batch and its two examples. The second is near the first, to be in the domain."""
    first = list(trial.point.values())
    second = [x if dim is None else x * (1 - 1e-3) for x, dim in zip(first, dims)]
    batch = [a if dim is None else np.stack([a, b]) for a, b, dim in zip(first, second, dims)]
    return list(map(as_tensor, batch)), [list(map(as_tensor, x)) for x in (first, second)]


def _looped(f: Function, examples: list[list[Tensor]]) -> list[Array]:
    return [np.stack(list(map(array_of, parts))) for parts in zip(*(f(*x) for x in examples))]


def _compare(
    trial: Trial,
    what: str,
    found: Sequence[Tensor],
    expected: Sequence[Array],
    other: str = "a loop",
) -> None:
    if not all(np.isfinite(right).all() for right in expected):
        return  # Next to a NaN or ∞, one correct method may compute 0 · ∞ and another may not.
    bound = trial.tolerance.of(max(map(largest, expected)))
    for actual, right in zip(map(array_of, found), expected, strict=True):
        require_close(actual, right, bound, f"{what} disagrees with {other}", CAUSE)


MODES = {
    "forward mode": check_forward_mode,
    "vmap": check_vmap,
    "program": check_program,
    "compile": check_compile,
    "nestings": check_nestings,
}
