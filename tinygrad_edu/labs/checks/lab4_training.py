"""The checks of lab 4."""

from ..examples import LONG, Check, on, seeded

MODEL = "a, b = Tensor(2), Tensor(3); model = Module(); "
LINEAR = "f = Linear(2, 3, rng); f(x)"
BOTH = "v.grad += 3; w.grad += 2; "
ADAM, STEP = "optimizer = Adam([w], 0.1); ", "w.grad += [2, -0.5]; optimizer.step(); "
TRAIN = "train(lambda: (w * w).sum(), SGD([w], 0.1), {}), w.data"
SMALLER = "Each recursive call must get a part of `thing`, and not `thing` itself."

CHECKS = {
    "4.1": [
        *[
            Check(
                [on(f"{MODEL}{code}; sorted(parameters(model), key=str)")],
                hint,
                recursion=SMALLER,
            )
            for code, hint in [
                (
                    "model.a, model.b, model.name = a, b, 'ab'",
                    "List the attributes that are Tensors.",
                ),
                ("model.part = Module(); model.part.a = a", "Look inside a module's modules too."),
                ("model.parts = [Module(), [[b]]]; model.parts[0].a = a", "Look inside lists too."),
                (
                    "model.part = Module(); model.a = model.part.a = a",
                    "A shared Tensor is listed twice, so the optimizer would update it twice.",
                ),
                (
                    "model.a, model.b = Tensor(0), Tensor(0)",
                    "Two Tensors with equal data are still two parameters.",
                ),
            ]
        ],
        Check(
            [on(f"parameters({thing})", a=(2,)) for thing in ("a", "[a, a]", "None", "a.data")],
            "`thing` need not be a Module. Always return a list, which may be empty.",
        ),
    ],
    "4.2": [
        Check(
            [*seeded(LINEAR, x=(1, 2)), *seeded(LINEAR, x=(2, 3, 2))],
            "Multiply `x` by the weight, with the weight on the right, and add the bias.",
        ),
        Check(
            seeded(*[f"f = MLP({[2, *[4] * n, 3]}, rng); f(x)" for n in range(3)], x=(3, 2)),
            "A relu follows every layer but the last.",
        ),
    ],
    "4.3": [
        Check(
            [on(f"{BOTH}SGD([v, w], {r}).step(); v.data, w.data", v=(), w=(2,)) for r in (0.1, 2)],
            "Subtract the learning rate times the gradient from each weight's own `.data`.",
        ),
        Check(
            [on(BOTH + "SGD([v, w], 0.1).zero_grad(); v.grad, w.grad", v=(), w=(2,))],
            "Each `.grad` becomes an array of zeros, in its weight's shape.",
        ),
    ],
    "4.4": [
        Check(
            [
                on(ADAM + STEP + "w.data", w=(2,)),
                on(f"{ADAM}optimizer.rate = 2; {STEP}w.data", w=(2,)),
            ],
            "The first step moves each entry by the learning rate. Check both bias corrections,"
            " with t = 1, and the square root.",
        ),
        Check(
            [on(ADAM + STEP * n + "w.data", w=(2,)) for n in (2, 3)],
            "Keep m, v and t from step to step, and store m and v as they were before the"
            " correction. Check the constants 0.9 and 0.999 too.",
        ),
        Check(
            [
                on(f"{ADAM}w.grad += [{g}, -{g}]; optimizer.step(); w.data", w=(2,))
                for g in (0, 1e-8)
            ],
            "Add 1e-8 to the square root of the corrected v. It does not go under the root.",
        ),
        Check(
            [
                on(f"optimizer = Adam([v, w], 0.1); {code}v.data, w.data", v=(), w=(2,))
                for code in (BOTH + STEP, STEP + BOTH + STEP)
            ],
            "t counts steps, not weights. Each weight has its own m and v, and is updated in every"
            " step.",
        ),
    ],
    "4.5": [
        Check(
            [on(TRAIN.format(1), w=(2,))],
            "Compute a loss, run the backward pass, take a step, and keep the loss as a float.",
        ),
        Check(
            [on(TRAIN.format(n), w=(2,)) for n in (2, 3, 0)],
            "Call `next_loss` in each step. Gradients add up over the steps unless you clear them.",
        ),
        Check(
            [on("w.grad += 5; " + TRAIN.format(1), w=(2,))],
            "The weights may still hold an old gradient. Clear it before the backward pass.",
        ),
        Check(
            [
                on(
                    "calls = []; train(lambda: calls.append(1) or w, SGD([w], 0.1), 2); len(calls)",
                    w=(),
                )
            ],
            "Call `next_loss` only once in each step, because each call may use a new batch.",
        ),
        Check(
            [on("isinstance(train(lambda: w * w, SGD([w], 0.1), 1)[0], float)", w=())],
            "Return the losses as floats: `loss.data.item()` gives one.",
        ),
        Check(
            seeded(
                "f = MLP([2, 8, 2], rng); x = Tensor([[0, 0], [0, 1], [1, 0], [1, 1]]); "
                "loss = lambda: cross_entropy(f(x), np.array([0, 1, 1, 0])); "
                "train(loss, Adam(parameters(f), 0.05), 40)[-1]"
            ),
            "This MLP should learn exclusive or. Let the given optimizer take each step.",
            tolerance=1e-3,
            budget=LONG,
        ),
    ],
}
