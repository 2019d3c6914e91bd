"""`check_op`: search for inputs on which an op goes wrong."""

import warnings
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor

import numpy as np

from ..engine.mode import enable_grad
from ..engine.op import REGISTRY, Op
from ..engine.tensor import Tensor
from ..extras import import_extra
from .checker import Checker, Example
from .close import array_of
from .hypothesis_search import search
from .long_axes import SMALL_EXAMPLES, check_long_axes
from .report import Report
from .seeded import Recipe, SeededDraw, shrink_recipe
from .strategies import Draw, any_floats
from .trial import DEFAULT, Tolerance, as_function, as_inputs, is_float


def check_op(
    op: Callable[..., object],
    inputs: object = None,
    *,
    expected: Callable[..., object] | None = None,
    order: int | None = None,
    rtol: float = DEFAULT.relative,
    atol: float = DEFAULT.absolute,
    examples: int = 60,
    shrink: bool = True,
) -> Report:
    """Test an op on drawn inputs. Return a `Report`, or raise an AssertionError that says why not.

    On each example it checks:

    - the values, if `expected` is given;
    - the gradient and the second derivative, by the inputs and by the weights;
    - the gradient at zeros, whole numbers and ties. Where both one-sided derivatives are finite it
      must be finite, and it must give the derivative along directions that keep the ties;
    - that nothing is NaN or ∞ in float32 if the true values fit there. Without `inputs`, it also
      tries ±150;
    - that `backward` gives the same on arrays and on Tensors, and the same a second time;
    - the number and shapes of the gradients, and that float32 inputs give float32 outputs;
    - that `forward` and `backward` change nothing that they are given;
    - a fused op's outputs and gradients against its `reference`, in float64 and float32.

    On every fourth example it compares forward mode with `backward`, `vmap` with a loop, `program`
    with the eager call, and their nestings with each other. It skips draws outside the op's domain
    and elements on a kink. With fewer than five usable examples it raises `Inconclusive`.

    Then it draws the largest examples again with each axis in turn 19, 67 and 131 long, and with
    two long axes in different inputs. These examples check the values, the gradient along random
    directions, forward mode and a `reference`, all in float64. At length 19 they also check the
    second derivative. If `forward` and `backward` drop the same chunk of an axis, only `expected`
    or a `reference` can show it.

    A module's weights and running statistics are left as they were.

    Args:
        op: an `Op` or its class, an `autograd.Function`, a module, or a function of Tensors.
        inputs: None draws one float array for each parameter. The arrays broadcast, have up to
            three axes, and hold values of either sign from 0.003 to 30. Otherwise give a
            function from a `Draw` to a list of inputs, or to `(op, inputs)` or `(op, inputs,
            expected)` if the op's settings are drawn too. A Hypothesis strategy, or a list of
            strategies and values, works too.
        expected: a function of arrays that gives what `forward` should.
        order: the highest derivative, which must be right. None checks two, but an op that has
            only a first derivative passes with a warning.
        rtol: how far a value or a derivative may be from the true one, relative to its size.
        atol: the absolute error that is allowed in addition.
        examples: how many small examples to draw. Some of them are then drawn again with each
            axis long in turn. They are the same in every run. Only the values of your own
            Hypothesis strategies depend on the version of Hypothesis.
        shrink: whether to look for the simplest failing example.
    """
    hypothesis = import_extra("hypothesis", "testing")
    if not callable(op):
        raise TypeError(f"check_op: expected an Op, its class or a function, but got {op!r}")
    if (order is not None and order < 1) or examples < 1:
        raise ValueError(f"check_op: order={order} and examples={examples} must be 1 or more")
    name = op.name if isinstance(op, Op) else getattr(op, "__name__", type(op).__name__)
    guessing = inputs is None and not getattr(op, "built_in", False)
    checker = Checker(name, order, Tolerance(rtol, atol), guessing)

    def draw_example(draw: Draw) -> Example:
        return _example(op, inputs, expected, draw)

    def explore() -> None:
        with enable_grad(), np.errstate(all="ignore"), warnings.catch_warnings(action="ignore"):
            is_fixed = inputs is not None and not callable(inputs)
            _search(checker, draw_example, examples, shrink, is_fixed)
            if checker.failure:
                raise checker.describe_failure(shrink)

    if not hypothesis.currently_in_test_context():
        explore()
        return checker.conclusion()
    with ThreadPoolExecutor(1) as thread:  # Hypothesis can run only one search in each thread.
        thread.submit(explore).result()
    hypothesis.assume(checker.report.measured)  # The outer test discards an unusable example.
    return checker.conclusion()


def _search(
    checker: Checker,
    draw_example: Callable[[Draw], Example],
    examples: int,
    shrink: bool,
    is_fixed: bool,
) -> None:
    """Check the small examples, and then the long ones. A failure is left in `checker.failure`."""
    hypothesis = import_extra("hypothesis", "testing")

    def seeded_example(draw: SeededDraw) -> Example | None:
        try:
            return draw_example(draw)._replace(long_size=draw.recipe.length)
        except hypothesis.errors.UnsatisfiedAssumption:  # The strategy called `assume`.
            return None

    def run(recipe: Recipe) -> SeededDraw | None:
        example = seeded_example(draw := SeededDraw(recipe))
        return draw if example and not checker.passes(example) else None

    failing, small = None, []
    seeded_example(first := SeededDraw(Recipe(0)))
    if first.used_hypothesis:  # Only Hypothesis can shrink the values of its own strategies.
        data = hypothesis.strategies.data()
        search(data, lambda d: checker.passes(draw_example(Draw(d.draw))), examples, shrink)
        if checker.failure:
            return
        small = [SeededDraw(Recipe(seed)) for seed in range(0 if is_fixed else SMALL_EXAMPLES)]
        small = [draw for draw in small if seeded_example(draw)]
    else:
        for seed in range(1 if is_fixed else examples):
            measured = checker.report.measured
            example = seeded_example(draw := SeededDraw(Recipe(seed)))
            if example and not checker.passes(example):
                failing = draw
                break
            if checker.report.measured > measured:
                small.append(draw)
    failing = failing or check_long_axes(checker, seeded_example, small, max(examples // 15, 1))
    if failing and shrink and not is_fixed:
        shrink_recipe(failing, run)


def _example(
    op: Callable[..., object], inputs: object, expected: Callable[..., object] | None, draw: Draw
) -> Example:
    from hypothesis.strategies import SearchStrategy  # It is an extra, so we import it late.

    if isinstance(inputs, SearchStrategy):
        drawn = draw(inputs)
    elif callable(inputs):
        drawn = inputs(draw)
    elif inputs is None and isinstance(op, type) and op in REGISTRY:
        drawn = op.example(draw)  # type: ignore[attr-defined]
    elif inputs is None:
        drawn = any_floats(as_function(op), draw)
    else:
        drawn = [draw(x) if isinstance(x, SearchStrategy) else x for x in as_inputs(inputs)]
    if isinstance(drawn, tuple) and len(drawn) in (2, 3) and callable(drawn[0]):
        op, drawn, expected = drawn[0], drawn[1], drawn[2] if len(drawn) == 3 else expected
    given = [array_of(x) if is_float(x) or isinstance(x, Tensor) else x for x in as_inputs(drawn)]
    return Example(as_function(op), given, expected)
