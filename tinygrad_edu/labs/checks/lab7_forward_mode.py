"""The checks of lab 7."""

from ..examples import Check, on, scalars
from .shared import AT_ZERO, POWER_RULE

DUALS = "Dual({}, {})"
COUNTED = (
    "calls = []; {}(lambda x, y: calls.append(1) or x * y, [3.0, 2.0], [1.0, 2.0]); len(calls)"
)
ONE_CALL = "Call `f` only once, with a tangent in every input at the same time."
INNER_VALUE = "Call `tanh` again only on `x.value`, and use `math.tanh` when `x` is not a Dual."

CHECKS = {
    "7.1": [
        *[
            Check(scalars(DUALS, *codes), hint)
            for codes, hint in [
                (["a + b"], "The tangent of a sum is the sum of the tangents."),
                (
                    ["a * b", "2 * a"],
                    "The tangent of a product has two terms, one for each factor.",
                ),
                (["a ** 3", "a / b"], f"{POWER_RULE} Then multiply by the input's tangent."),
            ]
        ],
        Check(
            [on(f"a = Dual(0.0, 3.0); {code}") for code in ("a * a", "a ** 2", "a ** 1")], AT_ZERO
        ),
        Check(
            scalars(DUALS, "x = Dual(a, b); x + x, x * x, x ** 3"),
            "Both parts may be Duals themselves. Compute with Python's operators, and not with"
            " `math`, NumPy or `float()`.",
        ),
    ],
    "7.2": [
        Check(
            scalars(DUALS, "tanh(a), tanh(0.5)"),
            "The tangent is the derivative, 1 - tanh², times the input's tangent. For a float,"
            " return a float.",
            recursion=INNER_VALUE,
        ),
        Check(
            scalars(DUALS, "tanh(Dual(a, b))"),
            "The value may be a Dual too, so take its tanh with your own function.",
        ),
        Check(
            ["tanh(Dual(1000.0, 1.0)), tanh(-1000.0)"],
            "exp and cosh overflow here. Use `math.tanh`, and get the derivative from its value.",
        ),
    ],
    "7.3": [
        Check(
            [
                "jvp(lambda x: x * x, [3.0], [2.0])",
                "jvp(lambda x, y: x * y, [3.0, 2.0], [5.0, -1.0])",
            ],
            "Give each input its own entry of `direction` as its tangent, and return the tangent of"
            " the result.",
        ),
        Check(["jvp(lambda x: 5.0, [3.0], [1.0])"], "A constant's tangent is 0."),
        Check([on(COUNTED.format("jvp"))], ONE_CALL),
    ],
    "7.4": [
        Check(
            [
                f"second_derivative(lambda x: {f}, {x})"
                for f in ("x * x * x", "x ** 4", "1 / x", "tanh(x * x)", "2 * x", "(x + 1e9) ** 2")
                for x in (2.0, -0.5)
            ]
            + ["second_derivative(lambda x: 5.0, 2.0)", "second_derivative(lambda x: 1 / x, 1e-6)"],
            "Take the jvp of a function that itself takes the jvp of `f`, both in the direction 1."
            " A finite difference is not exact.",
        ),
    ],
    "7.5": [
        Check(
            [
                f"hvp(lambda x, y: {f}, [3.0, 2.0], {direction})"
                for f in ("x * y", "x * x * y", "x ** 3 / y - x")
                for direction in ([1.0, 0.0], [0.5, -2.0])
            ],
            "Put a Dual inside each Value, run backward, and read the tangent of each `.grad`.",
        ),
        Check(
            [f"hvp(lambda x, y: {f}, [3.0, 2.0], [0.5, -2.0])" for f in ("x + y", "x * x")],
            "A gradient may be a plain number, whose tangent is 0: see `as_dual`.",
        ),
        Check([on(COUNTED.format("hvp"))], ONE_CALL),
    ],
}
