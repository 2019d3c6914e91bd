"""`@fused`: declare a fast op on the plain function that it speeds up."""

import functools
import inspect
from collections.abc import Callable
from typing import Any, ParamSpec, TypeVar

import numpy as np

from ...engine.arguments import plain_number
from ...engine.interpreter import Tracer, as_array_tensor, raw_array
from ...engine.op import Op
from ...engine.promotion import promote
from ...engine.tensor import as_tensor
from ...engine.traits import map_outputs

Arguments = ParamSpec("Arguments")
Result = TypeVar("Result")


def fused(fast: type[Op]) -> Callable[[Callable[Arguments, Result]], Callable[Arguments, Result]]:
    """Speed up the decorated function with the op `fast`, which must compute the same values.

    The function's positional parameters are the op's inputs. Its keyword-only parameters are the
    op's settings, and the op keeps each of them in an attribute of the same name.

    A call runs `fast(**settings)(*inputs)`. The function itself runs inside `unfused()`, for
    higher derivatives, and where a transform cannot use a built-in op. To call the function
    directly, use `inspect.unwrap(function)`.
    """
    if not (isinstance(fast, type) and issubclass(fast, Op)):
        raise TypeError(f"fused: expected a subclass of Op, as in @fused(MyOp), but got {fast!r}")

    def declare(formula: Callable[Arguments, Result]) -> Callable[Arguments, Result]:
        signature = inspect.signature(formula)
        names = [p.name for p in signature.parameters.values() if p.kind is p.KEYWORD_ONLY]
        input_count, setting_count = len(signature.parameters) - len(names), len(names)
        _set_reference(fast, formula, names)

        @functools.wraps(formula)
        def call(*inputs: Any, **settings: Any) -> Any:
            if len(inputs) != input_count or len(settings) != setting_count:
                arguments = signature.bind(*inputs, **settings)  # slow, so only when needed
                arguments.apply_defaults()
                inputs, settings = arguments.args, arguments.kwargs
            for name in settings:
                if isinstance(settings[name], Tracer):  # a setting can get no gradient
                    settings[name] = plain_number(settings[name], f"{formula.__name__}: {name}")
            return fast(**settings)(*inputs)

        return call

    return declare


def _set_reference(fast: type[Op], formula: Callable[..., Any], settings: list[str]) -> None:
    """Make the formula the op's `reference`, which is the method that the engine calls."""
    name = f"{formula.__module__}.{formula.__qualname__}"
    earlier = vars(fast).get("reference")
    # A notebook may run the same declaration twice.
    if earlier is not None and f"{earlier.__module__}.{earlier.__qualname__}" != name:
        raise TypeError(
            f"fused: {fast.__name__} already has the formula {earlier.__qualname__}, and an op "
            f"has only one. Remove that one, or declare {formula.__name__} with a subclass."
        )

    @functools.wraps(formula)
    def reference(op: Op, *inputs: Any) -> Any:
        if missing := [setting for setting in settings if not hasattr(op, setting)]:
            raise TypeError(
                f"fused: {op.name} must keep each setting of {formula.__name__} under its name: "
                f"write self.{missing[0]} = {missing[0]} in __init__"
            )
        # The engine passes arrays, or tensors that behave as arrays. The formula gets Tensors.
        tensors = [
            as_tensor(x) if isinstance(x, Tracer | np.ndarray) else x for x in promote(op, inputs)
        ]
        result = formula(*tensors, **{setting: getattr(op, setting) for setting in settings})
        if any(isinstance(x, Tracer) for x in inputs):
            return map_outputs(as_array_tensor, result)
        return map_outputs(raw_array, result)

    fast.reference = reference
