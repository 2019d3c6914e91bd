"""The checks and hints for each step.

A step's checks add one difficulty at a time, so the first check that fails points to the mistake.
"""

from .examples import (
    LONG,
    Check,
    broadcasts,
    graphs,
    node,
    numbers,
    on,
    scalars,
    seeded,
    shapes,
    tested,
)

SMALL = shapes(0, 1, 2)
AXES = [
    (s, axis) for s in shapes(1, 2) + shapes(3, sides=(2, 3)) for axis in range(-len(s), len(s))
]
PAIRS = [((), ()), ((), (2,)), ((2,), (2,)), ((2, 2), (2, 2)), ((2, 1), (3,))]
PRODUCTS = [((m, k), (k, n)) for m, k, n in shapes(3)]
BATCHES = [((2,), (2,)), ((2,), ()), ((), (3,)), ((2, 1), (3,))]
KEYS = ["0", "-1", "1:", ":, 1", "::-1", "1, 0", "..., None", "[1, 0]", "x.data > 0"]
IDS = [[[2]], [[2, 2]], [[1, 0, 1], [2, 2, 0]]]

# Pieces of examples, in which "; " starts a new line.
VALUES, DUALS = "Value({})", "Dual({}, {})"
LISTED = "order = topological_order(root); "
UNDO = "unbroadcast(np.array({}), {})"
BACK = "backward({}); x.grad"
DIAMOND = f"y = {node('x,', 'grad * 2,')}; z = {node('y, x', 'grad * 3, grad')}; "
LINEAR = "f = Linear(2, 3, rng); f(x)"
ADAM, STEP = "optimizer = Adam([w], 0.1); ", "w.grad += [2, -0.5]; optimizer.step(); "
TRAIN = "train(lambda: (w * w).sum(), SGD([w], 0.1), {}), w.data"
WORD = "rnn = TinyRNN()\nword_loss(rnn, {!r}, {!r})"
NAMES = "model = NameModel(2, rng); "
SURE = NAMES + "model.recur.weight.data *= 4; model.output.weight.data *= 1e6  # no doubt left; "
ODDS = NAMES + "model.output.weight.data[:] = 0; model.output.bias.data[:] = -99; "
ODDS += "model.output.bias.data[1:3] = np.log([7, 3])  # 70% a and 30% b; "
HEADS = "layer = MultiHeadAttention(4, {}, rng); layer({})"
DECODER = "block = DecoderBlock(4, 2, rng); block(x, memory)"
MODEL = "model = Transformer(4, 4, 4, 2, rng); "
TRANSLATOR = MODEL + "model.output.bias.data[0] = -99  # never START; "
SOURCE, TARGET = "np.array([[2, 3], [1, 2]])", "np.array([[0, 2, 3, 1], [0, 3, 3, 1]])"

ALL_ONES = "A plain sum sends the op a gradient of all ones. Weigh each output differently."
UNEQUAL = "This fault shows only where that input is broadcast. Draw unequal shapes, many times."
THROUGH_TIME = "The gradient does not flow back through time. Keep h as the Tensor that it is."
PRODUCT_RULE = "The slope of a product for one factor is the other factor."
POWER_RULE = "The exponent comes down as a factor, and the power drops by one."
FAN_OUT = "A node that is used twice gets two shares. Look for `=` where they must add up."
OVERFLOW = "exp overflows, or a whole row underflows to 0. Shift each row by its own largest score."

CHECKS = {
    "1.1": [
        Check(
            scalars(VALUES, "a + b"), "Return a Value.", "A sum passes `grad` on to both inputs."
        ),
        Check(scalars(VALUES, "a * b", "a * a", "2 * a + b"), "Return a Value.", PRODUCT_RULE),
    ],
    "1.2": [
        Check(
            scalars(VALUES, "a ** 3", "a ** 2", "a ** -1", "(a * a) ** 0.5"),
            "Return a Value that holds the power.",
            POWER_RULE,
        ),
    ],
    "1.3": [
        Check(
            scalars(VALUES, "a - b", "a - 5", "5 - a", "a - a"),
            "To subtract is to add -1 times the second argument.",
        ),
        Check(
            scalars(VALUES, "a / b", "a / 4", "4 / a", "a / a"),
            "To divide is to multiply by a power of the second argument.",
        ),
    ],
    "1.4": [
        Check(
            ["a = Value(3.0)\ntopological_order(a)", "a = Value(3.0)\ntopological_order(a**2)"],
            "The list starts with the leaves, and ends with the root itself.",
        ),
        Check(
            graphs(LISTED + "len(order)", 1, 2, 3),
            "List each node once, however many paths lead to it. Keep track of those you have met.",
        ),
        Check(
            graphs(LISTED + "[set(n.inputs) <= set(order[:i]) for i, n in enumerate(order)]", 2, 3),
            "The order is wrong: a node comes before one of its inputs. List a node when you have"
            " finished with its inputs, not when you first meet it.",
        ),
        Check(
            ["root = sum([Value(1.0)] * 1500)\nlen(topological_order(root))"],
            "This graph is too deep for recursion. Keep a stack of your own, in a loop.",
            budget=LONG,
        ),
    ],
    "1.5": [
        Check(scalars(VALUES, "backward(a); a.grad"), "The root's own gradient is 1."),
        Check(
            scalars(VALUES, "backward(a * b); a.grad, b.grad", "backward((a * b) ** 2); a.grad"),
            "Go from the root to the leaves, and give each rule its own node's gradient.",
        ),
        Check(graphs("backward(root); a.grad", 1), FAN_OUT),
        Check(
            graphs("backward(root); a.grad", 2, 3),
            "The order is wrong: a rule ran before its node had all its shares, or ran twice.",
        ),
    ],
    "2.1": [
        Check(
            [UNDO.format(numbers(s), s) for s in SMALL],
            "With no broadcasting nothing changes, not even an axis of length 1: see `keepdims`.",
        ),
        Check(
            [UNDO.format(numbers(s), s[n:]) for s in shapes(1, 2, 3) for n in range(1, len(s) + 1)],
            "A sum is missing: over each axis that broadcasting put in front.",
        ),
        Check(
            [UNDO.format(numbers(large), small) for small, large in broadcasts(1, 2, 3)],
            "A sum is missing: over each axis that was stretched from 1. It keeps that length.",
        ),
    ],
    "2.2": [
        Check(
            [on(BACK.format(node("x,", "grad * 3,")), x=())],
            "Start the root's gradient at 1, and go from the root to the leaves.",
        ),
        Check(
            [on(BACK.format(node("x,", f"np.ones({b}),")), x=a) for a, b in broadcasts(1, 2)],
            "A sum over a broadcast axis is missing: bring each share to its input's shape.",
        ),
        Check([on(BACK.format(node("x, x", "grad, grad * 3")), x=())], FAN_OUT),
        Check(
            [on("x.grad += 5; " + BACK.format(node("x,", "grad,")), x=())],
            "Add to what `.grad` already holds. Do not clear it here.",
        ),
        Check(
            [on(DIAMOND + BACK.format(node(top, "grad, grad")), x=()) for top in ("y, z", "z, y")],
            "The order is wrong, or two nodes share one array as their `.grad`.",
        ),
    ],
    "2.3": [
        Check(
            [on(code, a=a, b=b) for a, b in PAIRS for code in codes],
            "Return a Tensor that holds what NumPy computes.",
            gradient,
        )
        for codes, gradient in [
            (["a + b", "b + a"], "A sum passes `grad` on to both inputs."),
            (["a * b", "b * a"], PRODUCT_RULE),
            (["a ** 3 + b ** -1"], POWER_RULE),
            (["exp(a) + b"], "exp is its own slope: that is its output, not its input."),
            (["log(a * a) + b"], "The slope of log is 1 over its input."),
        ]
    ]
    + [
        Check(
            [on(code, a=(2,), b=(2,)) for code in ("a - b", "2 - a", "a / b", "2 / a")],
            "Lab 1's subtract and divide must use +, * and ** alone, to work on tensors too.",
        )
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
            ("mean", "Divide by the number of entries in each sum. Mind that axis 0 is not None."),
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
            "An entry that is picked twice needs both shares. `=`, and even `+=`, keep only one.",
        ),
    ],
    "3.1": [
        Check(
            [on("a @ b", a=a, b=b) for a, b in PRODUCTS],
            "This is NumPy's `@`, not `*`.",
            "Each share needs the other input transposed, and on the side where that input stood.",
        ),
        Check(
            [on("a @ b", a=m + a, b=n + b) for a, b in PRODUCTS[::3] for m, n in BATCHES],
            "NumPy's `@` handles a batch, and `np.dot` does not.",
            "In a batch, transpose the last two axes alone. `.T` reverses them all.",
        ),
    ],
    "3.2": [
        Check(
            [on("tanh(x)", x=s) for s in SMALL] + ["x = Tensor([-1000, 1000])\ntanh(x)"],
            "Use NumPy's tanh. One that is built of exp overflows.",
            "The slope of tanh comes from the square of its output, not of its input.",
        ),
        Check(
            [on("relu(x)", x=s) for s in SMALL],
            "Compare each entry with 0: `np.maximum`, not `np.max`.",
            "relu passes the gradient where its input is positive, and none elsewhere.",
        ),
    ],
    "3.3": [
        Check(
            [on("softmax(x)", x=s) for s in shapes(1, 2, 3)],
            "Each row along the last axis must add up to 1. Mind `axis` and `keepdims`.",
            "Each output depends on every score of its row, through the sum below the line.",
        ),
        Check(
            [f"x = Tensor({x})\nsoftmax(x)" for x in ([1000, 999], [[1000, 999], [-1000, -999]])],
            OVERFLOW,
            OVERFLOW,
        ),
    ],
    "3.4": [
        Check(
            [
                on(f"masked_softmax(x, np.array({allowed}))", x=s)
                for s in ((2, 2), (3, 2, 2))
                for allowed in ([True, True], [True, False], [[False, True], [True, True]])
            ]
            + ["x = Tensor([1, 2, 1000])\nmasked_softmax(x, np.array([True, True, False]))"],
            "Apply the mask before the softmax, not after it, and where `allowed` is False. Those"
            " scores must weigh nothing, and a score of 0 still has the weight exp(0).",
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
            ["x = Tensor([[1000, 0], [-1000, -999]])\ncross_entropy(x, np.array([1, 0]))"],
            "A probability rounded to 0, or exp overflowed. Take the log of the sum alone, after"
            " the same shift as in softmax.",
        ),
    ],
    "3.6": [
        Check(
            [
                f"x = np.array({numbers(s)})\nmeasured_gradient(lambda x: {f}, x{nudge}), x"
                for f, nudge in [("(x**2).sum()", ""), ("x.sum() ** 3", ", nudge=0.5")]
                for s in SMALL
            ],
            "Nudge one entry at a time, both ways, on a copy. The two points are two nudges apart.",
        ),
    ],
    "3.7": [
        tested(
            "np.exp(x) * y",
            "grad * np.exp(x) * y, grad * np.exp(x)",
            "This op is right. A measured slope is inexact, also near 0: allow for that.",
            expected="the test passes",
        ),
        tested("x * y", "grad * x, grad * y", "Run the test, and assert that the gradients agree."),
        tested("x * y", "grad * x, grad * x", "Test the gradients of both inputs."),
        tested("x * y", "grad * y, grad * y", "Test the gradients of both inputs."),
        tested(
            "x * y", "grad * y * 1.01, grad * x", "The tolerance is too loose for a fault of 1%."
        ),
        tested("x * y", "grad * abs(y), grad * x", "This fault shows only for negative numbers."),
        tested("x * y", "y + 0 * grad, x + 0 * grad", ALL_ONES),
        tested("x * y", "grad * y * x.size / grad.size, grad * x", UNEQUAL),
        tested("x * y", "grad * y, grad * x * y.size / grad.size", UNEQUAL),
        tested("x * y", "y * np.full(grad.shape, grad.mean()), grad * x", ALL_ONES),
    ],
    "4.1": [
        Check(
            [on(f"model = Module(); {code}; sorted(parameters(model), key=str)", a=(), b=())],
            hint,
        )
        for code, hint in [
            ("model.a, model.b, model.name = a, b, 'ab'", "List the attributes that are Tensors."),
            ("model.part = Module(); model.part.a = a", "Look inside a module's modules too."),
            ("model.parts = [Module(), [b]]; model.parts[0].a = a", "Look inside lists too."),
            (
                "model.part = Module(); model.a = model.part.a = a",
                "A shared Tensor is listed twice, so it would take two steps for each one.",
            ),
        ]
    ],
    "4.2": [
        Check(
            [*seeded(LINEAR, x=(1, 2)), *seeded(LINEAR, x=(2, 3, 2))],
            "Multiply `x` by the weight, on its right, and add the bias.",
        ),
        Check(
            seeded(*[f"f = MLP({[2, *[4] * n, 3]}, rng); f(x)" for n in range(3)], x=(3, 2)),
            "A relu follows every layer but the last.",
        ),
    ],
    "4.3": [
        Check(
            [on("w.grad += 2; SGD([v, w], 0.1).step(); v.data, w.data", v=(), w=(2,))],
            "Subtract rate times the gradient from each weight's own `.data`.",
        ),
        Check(
            [on("w.grad += 2; SGD([v, w], 0.1).zero_grad(); v.grad, w.grad", v=(), w=(2,))],
            "Each `.grad` becomes an array of zeros, in its weight's shape.",
        ),
    ],
    "4.4": [
        Check(
            [on(ADAM + STEP + "w.data", w=(2,))],
            "The first step moves each entry by `rate`. Check both corrections, with t = 1, and"
            " the square root.",
        ),
        Check(
            [on(ADAM + STEP * n + "w.data", w=(2,)) for n in (2, 3)],
            "Keep m, v and t from step to step. Keep m and v as they were before the correction.",
        ),
        Check(
            [on(f"optimizer = Adam([v, w], 0.1); {STEP}v.data, w.data", v=(), w=(2,))],
            "t counts steps, not weights. Each weight has its own m and v. Add 1e-8 to the root.",
        ),
    ],
    "4.5": [
        Check([on(TRAIN.format(1), w=(2,))], "Get a loss, run backward, step, and keep its float."),
        Check(
            [on(TRAIN.format(n), w=(2,)) for n in (2, 3)],
            "Gradients add up from step to step, unless you clear them.",
        ),
        Check(
            seeded(
                "f = MLP([2, 8, 2], rng); x = Tensor([[0, 0], [0, 1], [1, 0], [1, 1]]); "
                "loss = lambda: cross_entropy(f(x), np.array([0, 1, 1, 0])); "
                "train(loss, Adam(parameters(f), 0.05), 40)[-1]"
            ),
            "This MLP should learn exclusive or. Call `next_loss` afresh in each step.",
            tolerance=1e-3,
            budget=LONG,
        ),
    ],
    "5.1": [
        Check(
            [WORD.format(word, target) for word in "ab" for target in "ab"],
            "Check U x, the tanh, and that the scores are one row of two.",
        ),
        Check(
            [WORD.format("ab", "bb"), WORD.format("abba", "bbaa")],
            "Carry h from letter to letter, as W h, and take the sum of the losses.",
            THROUGH_TIME,
        ),
    ],
    "5.2": [
        Check(
            seeded(NAMES + "model('c', h)[1]", NAMES + "model('c', h)[0]", h=(1, 2)),
            "Return the scores and then the new h. The scores come from the new h, after its tanh.",
        ),
    ],
    "5.3": [
        Check(
            seeded(NAMES + "name_loss(model, 'a')", NAMES + "name_loss(model, 'eve')"),
            "Each letter predicts the next, with a dot at both ends. Carry h along, and divide by"
            " the number of predictions, which is one more than the letters.",
            THROUGH_TIME,
        ),
    ],
    "5.4": [
        Check(
            seeded(SURE + "make_up_name(model, rng, limit=1)", seeds=3),
            "Start from the dot and a state of zeros, and write at most `limit` letters. The"
            " scores have the shape (1, 27), but `rng.choice` needs a flat array.",
        ),
        Check(
            seeded(SURE + "make_up_name(model, rng, limit=6)", seeds=40),
            "Feed each drawn letter and the new h back in. Stop at the dot, and leave it out.",
        ),
        Check(
            seeded(ODDS + "np.mean([make_up_name(model, rng, 1) == 'a' for _ in range(400)])"),
            "Draw from the softmax of the scores. The likeliest letter must not always win.",
            tolerance=0.12,
            budget=LONG,
        ),
    ],
    "6.1": [
        Check(
            [on("attention(q, k, v)", q=(m, 1), k=(n, 1), v=(n, 2)) for m, n in shapes(2)],
            "Each query's weights are a softmax over the keys, and they multiply the values.",
        ),
        Check(
            [
                on("attention(q, k, v)", q=(*b, 1, 2), k=(*b, 3, 2), v=(*b, 3, 1))
                for b in shapes(0, 1, 2)
            ],
            "Divide the scores by the root of d, the width of a query, before the softmax. Count"
            " axes from the end, since a batch may come first.",
        ),
        Check(
            [on("attention(q, k, v, causal=True)", q=s, k=s, v=s) for s in ((2, 1), (2, 3, 2))],
            "Query i sees the keys up to i, itself included. Mask before softmax, not after it.",
        ),
    ],
    "6.2": [
        Check(
            [on(f"split_heads(x, {n})", x=(b, t, n * d)) for b, t, n, d in shapes(4, sides=(1, 2))]
            + [on("merge_heads(x)", x=s) for s in [*shapes(4, sides=(1, 2)), (1, 2, 3, 4)]]
            + [on("split_heads(x, 2)", x=(1, 4, 6))],
            "A reshape alone mixes up places and heads. It takes a reshape and a swap of two axes,"
            " and to merge, the same two backwards.",
        ),
    ],
    "6.3": [
        Check(seeded(HEADS.format(heads, call), x=(2, 2, 4), context=(2, 3, 4)), hint)
        for heads, call, hint in [
            (1, "x, x", "Use each of the four layers once: query, key and value, and then output."),
            (2, "x, x", "Split the queries, keys and values into heads before they attend."),
            (2, "x, context", "The keys and the values both come from `context`."),
            (2, "x, x, causal=True", "Pass `causal` on."),
        ]
    ],
    "6.4": [
        Check(
            [on("norm = LayerNorm(3); norm(x)", x=(*s, 3)) for s in SMALL],
            "Take each row's mean and variance, with `keepdims`. The 1e-5 goes under the root.",
            "The mean and the variance depend on x too. Compute them from the Tensor, not `.data`.",
        ),
        Check(
            [on("f = LayerNorm(3); f.gain, f.bias = g, b; f(x)", x=(3,), g=(3,), b=(3,))],
            "Multiply by the gain, and add the bias last.",
        ),
    ],
    "6.5": [
        Check(
            seeded(*[f"f = Embedding(3, 2, rng, 4); f(np.array({ids}))" for ids in IDS]),
            "Pick the rows of `tokens` by id, and those of `positions` by place along axis 1.",
        ),
    ],
    "6.6": [
        Check(
            seeded("block = EncoderBlock(4, 2, rng); block(x)", x=(1, 2, 4)),
            "Add each part's output to its input, and then take the norm. There is no mask.",
        ),
        Check(
            seeded(DECODER, x=(1, 1, 4), memory=(1, 2, 4)),
            "There are three parts, each with its sum and its norm. `recall` sees all the memory.",
        ),
        Check(
            seeded(DECODER, x=(1, 2, 4), memory=(1, 3, 4)),
            "The decoder must not see words that come later: it attends to itself causally.",
        ),
    ],
    "6.7": [
        Check(
            seeded(f"{MODEL}model({SOURCE}, {TARGET})"),
            "Each side has its own embedding, and each block takes the last one's output. Every"
            " decoder block gets the encoder's final output. Return scores, with no softmax.",
        ),
    ],
    "6.8": [
        Check(
            seeded(f"{MODEL}translation_loss(model, {SOURCE}, {TARGET})"),
            "The decoder reads the target without its last token, and is scored on the target"
            " without its first. Make a row of each prediction.",
        ),
    ],
    "6.9": [
        Check(
            seeded(TRANSLATOR + "translate(model, [2, 3], limit=1)", seeds=8),
            "Return at most `limit` tokens, with neither START nor END.",
        ),
        Check(
            seeded(TRANSLATOR + "translate(model, [2, 3], limit=4)", seeds=12),
            "Give the model all that is written, and take its scores at the last place.",
        ),
    ],
    "7.1": [
        Check(scalars(DUALS, *[f"y = {code}; y.value, y.tangent" for code in codes]), hint)
        for codes, hint in [
            (["a + b"], "The tangent of a sum is the sum of the tangents."),
            (["a * b", "2 * a"], "A product's tangent has two terms, one for each moving factor."),
            (["a ** 3", "a / b"], f"{POWER_RULE} Then multiply by the input's tangent."),
        ]
    ],
    "7.2": [
        Check(
            scalars(DUALS, "y = tanh(a); y.value, y.tangent, tanh(0.5)"),
            "The tangent is the slope, 1 - tanh², times the input's tangent. A float has none.",
        ),
        Check(
            scalars(DUALS, "y = tanh(Dual(a, b)); y.value.tangent, y.tangent.tangent"),
            "The value may be a Dual too, so take its tanh with your own function.",
        ),
    ],
    "7.3": [
        Check(
            [
                "jvp(lambda x: x * x, [3.0], [2.0])",
                "jvp(lambda x, y: x * y, [3.0, 2.0], [5.0, -1.0])",
            ],
            "Give each input its own entry of `direction` as its tangent, and return the result's.",
        ),
        Check(["jvp(lambda x: 5.0, [3.0], [1.0])"], "A constant's tangent is 0."),
    ],
    "7.4": [
        Check(
            [
                f"second_derivative(lambda x: {f}, {x})"
                for f in ("x * x * x", "x ** 4", "1 / x", "tanh(x * x)", "2 * x", "(x + 1e9) ** 2")
                for x in (2.0, -0.5)
            ],
            "Take the jvp of a function that itself takes the jvp of `f`, both in the direction 1.",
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
    ],
}
