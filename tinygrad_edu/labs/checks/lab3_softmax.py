"""The checks of lab 3."""

from ..examples import Check, numbers, on, shapes, tested

SMALL = shapes(0, 1, 2)
PRODUCTS = [((m, k), (k, n)) for m, k, n in shapes(3)]
BATCHES = [((2,), (2,)), ((2,), ()), ((), (3,)), ((2, 1), (3,))]
LARGE_LOGITS = [[1000, 999], [[1000, 999], [-1000, -999]], [1000, -1000, -1000]]

TANH_OVERFLOW = (
    "The formula is right for small inputs, but exp overflows for large ones. Use `np.tanh` for the"
    " value, and compute the derivative from that value."
)
OVERFLOW = (
    "exp overflows, or a whole row underflows to 0. Subtract from each row its own largest logit."
    " The row's mean is not enough, because a logit can be far above it."
)
FINITE_MASK = (
    "A masked logit can be larger than any number that you choose, such as 1e9. Mask with"
    " `-np.inf`, before the softmax looks for the largest logit."
)
ALL_ONES = "A plain sum sends the op a gradient of all ones. Give each output a different weight."
UNEQUAL = "This fault shows only where that input is broadcast. Draw unequal shapes, many times."
TOO_LOOSE = "The tolerance is too loose for a fault of 1%."
NEGATIVE = "This fault shows only for negative numbers."

CHECKS = {
    "3.1": [
        Check(
            [on("a @ b", a=a, b=b) for a, b in PRODUCTS],
            "The matrix product is NumPy's `@`, not `*`.",
            "Each contribution needs the other input transposed, on the side where that input"
            " stood.",
        ),
        Check(
            [on("a @ b", a=m + a, b=n + b) for a, b in PRODUCTS[::3] for m, n in BATCHES],
            "NumPy's `@` handles a batch, and `np.dot` does not.",
            "In a batch, transpose the last two axes alone. `.T` reverses them all.",
        ),
    ],
    "3.2": [
        Check(
            [on("tanh(x)", x=s) for s in SMALL],
            "Return a Tensor that holds the tanh of each entry.",
            "The derivative of tanh comes from the square of its output, not of its input.",
        ),
        Check([on("x = Tensor([-1000, 0, 1000]); tanh(x)")], TANH_OVERFLOW, TANH_OVERFLOW),
        Check(
            [on("relu(x)", x=s) for s in SMALL] + [on("x = Tensor([-1000, 1e-9, 1000]); relu(x)")],
            "Compare each entry with 0. That is `np.maximum`, not `np.max`.",
            "relu passes the gradient on where its input is positive, and gives 0 elsewhere.",
        ),
        Check(
            [on("x = Tensor([0]); backward(relu(x).sum()); relu(x).data, 0 <= x.grad[0] <= 1")],
            "At 0, the value is 0, and the derivative may be 0 or 1. Do not divide by the input.",
        ),
    ],
    "3.3": [
        Check(
            [on("softmax(x)", x=s) for s in shapes(1, 2, 3)],
            "Each row along the last axis must add up to 1. Check `axis` and `keepdims`.",
            "Each output depends on every logit of its row, through the sum in the denominator.",
        ),
        Check([on(f"x = Tensor({x}); softmax(x)") for x in LARGE_LOGITS], OVERFLOW, OVERFLOW),
    ],
    "3.4": [
        Check(
            [
                on(f"masked_softmax(x, np.array({allowed}))", x=s)
                for s in ((2, 2), (3, 2, 2))
                for allowed in ([True, True], [True, False], [[False, True], [True, True]])
            ],
            "Apply the mask before the softmax, not after it, and where `allowed` is False. Those"
            " logits must get no weight, and a logit of 0 still has the weight exp(0).",
        ),
        Check(
            [
                on(f"x = Tensor({x}); masked_softmax(x, np.array([True, True, False]))")
                for x in ([1, 2, 1000], [1, 2, 1e300], [-1e300, -2e300, 0])
            ],
            FINITE_MASK,
            FINITE_MASK,
        ),
    ],
    "3.5": [
        Check(
            [on(f"cross_entropy(x, np.array([{n - 1}]))", x=(1, n)) for n in (2, 3)],
            "The loss is one positive number: minus the log of the target's probability.",
        ),
        Check(
            [on(f"cross_entropy(x, np.array({[1, 0, 1][:m]}))", x=(m, 3)) for m in (2, 3)],
            "Pick each row's own target, and take the mean over the rows, not the sum.",
        ),
        Check(
            [
                on("x = Tensor([[1000, 0], [-1000, -999]]); cross_entropy(x, np.array([1, 0]))"),
                on("x = Tensor([[1000, -1000, -1000]]); cross_entropy(x, np.array([1]))"),
            ],
            "A probability was rounded to 0, or exp overflowed. Subtract from each row its own"
            " largest logit, and take the log only of the sum of the exponentials.",
        ),
    ],
    "3.6": [
        Check(
            [
                f"x = np.array({numbers(s)})\nmeasured_gradient(lambda x: {f}, x{step_size}), x"
                for f, step_size in [("(x**2).sum()", ""), ("x.sum() ** 3", ", 0.5")]
                for s in SMALL
            ],
            "Move one entry at a time, up and down, in a copy of `x`. The distance between the two"
            " points is twice the step size.",
        ),
        Check(
            [f"x = np.array({numbers((2, 3))}).T\nmeasured_gradient(lambda x: (x**2).sum(), x), x"],
            "`ravel` and `reshape` copy a transposed array. Index it with `np.ndindex(x.shape)`.",
        ),
    ],
    "3.7": [
        tested(
            "np.exp(x) * y",
            "grad * np.exp(x) * y, grad * np.exp(x)",
            "This op is right. A finite difference is inexact, so allow a relative error, and an"
            " absolute error for gradients near 0.",
            expected="the test passes",
        ),
        tested("x * y", "grad * x, grad * y", "Run the test, and assert that the gradients agree."),
        tested("x * y", "grad * x, grad * x", "Test the gradients of both inputs."),
        tested("x * y", "grad * y, grad * y", "Test the gradients of both inputs."),
        tested("x * y", "grad * y * 1.01, grad * x", TOO_LOOSE),
        tested("x * y", "grad * y, grad * x * 0.99", TOO_LOOSE),
        tested("x * y", "grad * abs(y), grad * x", NEGATIVE),
        tested("x * y", "grad * y, grad * abs(x)", NEGATIVE),
        tested("x * y", "y + 0 * grad, x + 0 * grad", ALL_ONES),
        tested("x * y", "grad * y * x.size / grad.size, grad * x", UNEQUAL),
        tested("x * y", "grad * y, grad * x * y.size / grad.size", UNEQUAL),
        tested("x * y", "y * np.full(grad.shape, grad.mean()), grad * x", ALL_ONES),
    ],
}
