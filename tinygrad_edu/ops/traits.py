"""What an op may say about itself, for the engine's rarer cases and for the tools."""

import re
from collections.abc import Sequence
from typing import Any, ClassVar

REGISTRY: list[Any] = []  # every built-in op's class, in the order of definition


class Traits:
    """What an op may declare beside `forward` and `backward`. Each has a default.

    Attributes:
        promotes: how dtypes meet before `forward`. By default only "floats" do, since integers
            and booleans may be indices or masks. With "all" every input is a number, with
            "to_float" integers also become float32, with "mixed" they change only beside a float,
            and with "none" all stay as they are.
        unpromoted: positions of inputs to leave alone in any case.
        reference: for a fused op, a method that computes the same from other ops. It runs
            inside `unfused()`, and second derivatives come from it and not from `backward`.
        tangent: a method `(tangent, out, *inputs)` that gives the output's tangent in forward mode,
            for a rule that cannot be transposed. With several inputs, `tangent` is a tuple.
        surrogate: whether the rule is on purpose not the derivative, as in a straight-through
            estimator. The checks then do not hold it to finite differences.
        linear_in: the positions of the inputs in each of which the op is linear.
        spelling: for a built-in whose `forward` is more than one expression, a method that gives
            the NumPy for `program`'s source, such as "{0}.reshape(2, 3)".
        hint: what `detect_anomaly` advises when this op gives a NaN or an infinity.
        passes_infinities: whether a mask's -∞ may come out of it, for `detect_anomaly`.
        symbol: how `explain` writes a call of an operator, such as "{} + {}".
    """

    promotes: ClassVar[str] = "floats"
    unpromoted: ClassVar[tuple[int, ...]] = ()
    reference: Any = None
    tangent: Any = None
    surrogate: Any = False
    linear_in: ClassVar[tuple[int, ...]] = ()
    hint: ClassVar[str] = ""
    passes_infinities: ClassVar[bool] = True
    symbol: ClassVar[str] = ""

    built_in: ClassVar[bool] = False  # ours run unguarded, since the tests hold them
    _fills_unused = True  # an output that nothing used gets a gradient of zeros, and not None
    _reads_floats = True  # whether `backward` reads the values of float inputs, or only shapes
    _has_opaque_rule: bool | None = None  # if it cannot be followed; by default, if it is fused

    def __init_subclass__(cls) -> None:
        cls.built_in = cls.__module__.startswith("tinygrad_edu.")
        if cls.__module__.startswith(f"{__package__}."):
            REGISTRY.append(cls)
        if not cls.built_in and cls.__new__ is object.__new__:
            cls.__new__ = staticmethod(_new_op)  # type: ignore[method-assign]

    def is_linear(self, varies: Sequence[bool]) -> bool:
        """Whether the op is linear in those of its inputs that vary, so that a rule may call it."""
        return sum(varies) == 1 and varies.index(True) in self.linear_in

    @property
    def name(self) -> str:
        """What messages call this op: `FastLayerNorm` is "layer_norm"; yours keeps its name."""
        name = type(self).__name__
        if not self.built_in:
            return name
        return re.sub(r"(?<=[a-z])(?=[A-Z])", "_", name.removeprefix("Fast")).lower()


def _new_op(cls: Any, *settings: Any, **named: Any) -> Any:
    has_tensor = any(getattr(setting, "requires_grad", False) for setting in settings)
    if has_tensor or (settings and cls.__init__ is object.__init__):
        raise TypeError(
            f"{cls.__name__}(...) makes the op from its settings, and a second call gives it its "
            f"inputs: write {cls.__name__}()(x) for {cls.__name__}(x)"
        )
    return object.__new__(cls)
