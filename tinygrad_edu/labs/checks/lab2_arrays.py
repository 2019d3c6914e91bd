"""The checks of lab 2."""

from ..examples import LONG, Check, broadcasts, node, numbers, on, shapes
from .shared import AT_ZERO, FAN_OUT, POWER_RULE, PRODUCT_RULE, SUM_RULE, TOO_DEEP

SMALL = shapes(0, 1, 2)
AXES = [
    (s, axis) for s in shapes(1, 2) + shapes(3, sides=(2, 3)) for axis in range(-len(s), len(s))
]
PAIRS = [((), ()), ((), (2,)), ((2,), (2,)), ((2, 2), (2, 2)), ((2, 1), (3,))]
KEYS = ["0", "-1", "1:", ":, 1", "::-1", "1, 0", "..., None", "[1, 0]", "x.data > 0"]
UNDO = "unbroadcast(np.array({}), {})"
BACK = "backward({}); x.grad"
DIAMOND = f"y = {node('x,', 'grad * 2,')}; z = {node('y, x', 'grad * 3, grad')}; "
CHAIN = f"y = x; for _ in range(1500):;     y = {node('y,', 'grad,')}; "
EXACT = "Compute the exact function and derivative. Add no small constant, and do not clip."

CHECKS = {
    "2.1": [
        Check(
            [UNDO.format(numbers(s), s) for s in SMALL],
            "With no broadcasting nothing changes, not even an axis of length 1: see `keepdims`.",
        ),
        Check(
            [UNDO.format(numbers(s), s[n:]) for s in shapes(1, 2, 3) for n in range(1, len(s) + 1)],
            "Sum over each axis that broadcasting put in front.",
        ),
        Check(
            [UNDO.format(numbers(large), small) for small, large in broadcasts(1, 2, 3)],
            "Sum over each axis that was stretched from 1, and keep it with the length 1.",
        ),
    ],
    "2.2": [
        Check(
            [on(BACK.format(node("x,", "grad * 3,")), x=())],
            "Start the root's gradient at 1, and go from the root to the leaves.",
        ),
        Check(
            [on(BACK.format(node("x,", f"np.ones({b}),")), x=a) for a, b in broadcasts(1, 2)],
            "A sum over a broadcast axis is missing. Unbroadcast each contribution to the shape of"
            " its input.",
        ),
        Check([on(BACK.format(node("x, x", "grad, grad * 3")), x=())], FAN_OUT),
        Check(
            [on("x.grad += 5; " + BACK.format(node("x,", "grad,")), x=())],
            "Add to what `.grad` already holds. Do not clear it here.",
        ),
        Check(
            [on(DIAMOND + BACK.format(node(top, "grad, grad")), x=()) for top in ("y, z", "z, y")],
            "The order is wrong, or two nodes use the same array as their `.grad`.",
        ),
        Check(
            [on(f"{DIAMOND}backward({node('y, z', 'grad, grad')}); y.grad, z.grad", x=())],
            "Every node keeps its own gradient in `.grad`, and not only the leaves.",
        ),
        Check([on(CHAIN + BACK.format("y"), x=())], TOO_DEEP, recursion=TOO_DEEP, budget=LONG),
    ],
    "2.3": [
        *[
            Check(
                [on(code, a=a, b=b) for a, b in PAIRS for code in codes],
                "Return a Tensor that holds what NumPy computes.",
                gradient,
            )
            for codes, gradient in [
                (["a + b", "b + a"], SUM_RULE),
                (["a * b", "b * a"], PRODUCT_RULE),
                (["a ** 3 + b ** -1", "(a * a) ** 0.5"], POWER_RULE),
                (["exp(a) + b"], "The derivative of exp is its output, not its input."),
                (["log(a * a) + b"], "The derivative of log is 1 over its input."),
            ]
        ],
        Check(
            [on(f"x = Tensor([0, 2]); {code}") for code in ("x * x", "x ** 2", "x ** 1")],
            AT_ZERO,
            AT_ZERO,
        ),
        Check(
            [on("x = Tensor([1e-30]); log(x)"), on("x = Tensor([-600, 600]); log(exp(x))")],
            EXACT,
            EXACT,
        ),
        Check(
            [on(code, a=(2,), b=(2,)) for code in ("a - b", "2 - a", "a / b", "2 / a")],
            "Lab 1's subtract and divide must use only +, * and **, to work on tensors too.",
        ),
    ],
    "2.4": [
        Check(
            [on(f"x.{op}(keepdims={keep})", x=s) for s in SMALL for keep in (False, True)]
            + [on(f"x.{op}({n}, keepdims={k})", x=s) for s, n in AXES for k in (True, False)],
            hint,
            "Put the summed axis back where it was, unless it was kept, and then broadcast.",
        )
        for op, hint in [
            ("sum", "Pass both `axis` and `keepdims` on to NumPy."),
            ("mean", "Divide by the number of entries in each sum. Note that axis 0 is not None."),
        ]
    ],
    "2.5": [
        Check(
            [on(f"x.reshape{new}", x=s) for s in shapes(2, 3) for new in ((-1,), s[::-1])],
            "Return a Tensor of the new shape.",
            "Reshape the gradient to the input's shape.",
        ),
        Check(
            [on(f"x.swapaxes(0, {axis})", x=s) for s, axis in AXES if 1 not in s]
            + [on("x.swapaxes(-1, -2)", x=s) for s in shapes(3)],
            "Swap just those two axes.",
            "A swap is undone by the same swap. A reshape would leave entries in wrong places.",
        ),
    ],
    "2.6": [
        Check(
            [on(f"x[{key}]", x=s) for s in shapes(2, sides=(2, 3)) for key in KEYS],
            "Let NumPy do the indexing.",
            "Start from zeros of the input's shape, and put the gradient where the key points.",
        ),
        Check(
            [on("x[[0, 0]]", x=(2,)), on("x[[1, 1], [0, 0]] + x[np.array([[1], [1]])]", x=(2, 2))],
            "Let NumPy do the indexing.",
            "An entry that is picked twice needs both contributions. `=`, and even `+=`, keep only"
            " one of them.",
        ),
    ],
}
