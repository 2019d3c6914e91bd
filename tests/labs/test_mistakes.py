"""Typical mistakes are caught at their step with their hint, and other right ways are accepted."""

import textwrap

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tinygrad_edu.labs import check
from tinygrad_edu.labs.autograder import grade
from tinygrad_edu.labs.examples import verdict
from tinygrad_edu.labs.handout import STEPS
from tinygrad_edu.labs.solution import lab3_softmax

SEARCH = STEPS["1.4"].code.partition("\n")[2]
RECURSIVE = """
    order, met = [], set()
    def visit(node):
        if node not in met:
            met.add(node)
            for source in node.inputs:
                visit(source)
            order.append(node)
    visit(root)
    return order"""
BREADTH_FIRST = """
    order = [root]
    for node in order:
        order += [source for source in dict.fromkeys(node.inputs) if source not in order]
    return order[::-1]"""
BY_COUNTING = """
    uses, todo = {root: 0}, [root]
    for node in todo:
        for source in node.inputs:
            todo += [source] * (source not in uses)
            uses[source] = uses.get(source, 0) + 1
    order = [root]
    for node in order:
        for source in node.inputs:
            uses[source] -= 1
            order += [source] * (uses[source] == 0)
    return order[::-1]"""
EACH_PATH = """
    def visit(node):
        for source, share in zip(node.inputs, node.rule(node.grad)):
            source.grad += share
            visit(source)
    visit(root)"""
MASKED = "softmax(logits + np.where(allowed, 0, -np.inf))"
SHIFT = " - logits.data.max(-1, keepdims=True)"
CAUSAL = "np.tri(q.shape[-2], k.shape[-2], dtype=bool)"

# The step, a piece of its code, what is written instead, and a piece of the expected hint.
MISTAKES = [
    ("1.1", "(grad, grad)", "(1, 1)", "multiplies that by `grad`"),
    ("1.1", "grad * b.data, grad * a.data", "grad * a.data, grad * b.data", "the other factor"),
    ("1.1", "grad * b.data, grad * a.data", "grad * b, grad * a", "plain numbers or arrays"),
    ("1.1", ", (a, b), lambda grad: (grad, grad)", "", "No gradient arrives"),
    ("1.2", "(exponent - 1),)", "(exponent - 1))", "A tuple of one"),
    ("1.2", "(exponent - 1)", "exponent", "drops by one"),
    ("1.2", "grad * exponent", "exponent", "multiplies that by `grad`"),
    ("1.3", "a + b * -1.0", "b + a * -1.0", "the second argument"),
    ("1.3", "a * b**-1.0", "(a * b) ** -1.0", "a power of the second"),
    ("1.4", "return order", "return order[::-1]", "ends with the root"),
    ("1.4", SEARCH, RECURSIVE.replace("met.add(node)", "pass"), "each node once"),
    ("1.4", SEARCH, BREADTH_FIRST, "The order is wrong"),
    ("1.4", SEARCH, RECURSIVE, "too deep for recursion"),
    ("1.5", "root.grad = 1.0", "pass", "own gradient is 1"),
    ("1.5", "+= contribution", "= contribution", "`=` where they must add up"),
    ("1.5", "reversed(topological_order(root))", "topological_order(root)", "root to the leaves"),
    ("1.5", STEPS["1.5"].code.partition("1.0")[2], EACH_PATH, "The order is wrong"),
    ("2.1", "np.sum(grad, added)", "np.mean(grad, added)", "put in front"),
    ("2.1", ".sum(stretched, keepdims=True)", "", "stretched from 1"),
    (
        "2.2",
        "+= unbroadcast(contribution, parent.shape)",
        "= parent.grad + contribution",
        "broadcast axis",
    ),
    ("2.2", "+= unbroadcast", "= unbroadcast", "`=` where they must add up"),
    ("2.3", "grad * out", "grad * x.data", "its output, not its input"),
    ("2.3", "grad / x.data", "grad / np.log(x.data)", "1 over its input"),
    ("2.4", "np.expand_dims(grad, axis)", "grad", "summed axis back"),
    ("2.4", " and not keepdims", "", "summed axis back"),
    ("2.4", "np.broadcast_to(grad, x.shape)", "grad", "an entry for each"),
    ("2.4", "if axis is None else x.shape[axis]", "", "number of entries in each sum"),
    ("2.4", "if axis is None", "if not axis", "axis 0 is not None"),
    ("2.5", "grad.reshape(x.shape)", "grad.reshape(shape)", "an entry for each"),
    ("2.5", "grad.swapaxes(first, second)", "grad.reshape(x.shape)", "the same swap"),
    ("2.6", "np.add.at(contribution, key, grad)", "contribution[key] += grad", "picked twice"),
    ("2.6", "np.zeros(x.shape)", "np.ones(x.shape)", "Start from zeros"),
    ("3.1", "grad @ b.data.swapaxes(-1, -2)", "grad @ b.data", "transposed"),
    ("3.1", "b.data.swapaxes(-1, -2)", "b.data.T", "last two axes alone"),
    ("3.1", "a.data @ b.data", "np.dot(a.data, b.data)", "`np.dot` does not"),
    ("3.2", "1 - out**2", "1 - x.data**2", "its output, not of its input"),
    ("3.2", "np.tanh(x.data)", "(np.exp(2 * x.data) - 1) / (np.exp(2 * x.data) + 1)", "overflows"),
    ("3.2", "(x.data > 0)", "(grad > 0)", "its input is positive"),
    ("3.3", SHIFT, "", "exp overflows"),
    ("3.3", SHIFT, " - logits.data.max()", "its own largest logit"),
    ("3.3", "weights.sum(-1, keepdims=True)", "weights.sum(-1)", "`keepdims`"),
    ("3.3", "/ weights.sum", "/ weights.data.sum", "every logit of its row"),
    ("3.4", MASKED, "softmax(logits) * allowed", "before the softmax"),
    ("3.4", MASKED, "softmax(logits * allowed)", "a logit of 0 still"),
    ("3.4", "0, -np.inf", "-np.inf, 0", "where `allowed` is False"),
    ("3.5", "logits.data.max", "logits.max", "not a NumPy array"),
    ("3.5", ".mean()", ".sum()", "not the sum"),
    ("3.5", "np.arange(len(targets)), targets", ":, targets", "each row's own target"),
    (
        "3.5",
        "log(exp(shifted).sum(-1)) - picked",
        "-log(exp(picked) / exp(shifted).sum(-1))",
        "to 0",
    ),
    ("3.6", "(2 * step_size)", "step_size", "twice the step size"),
    ("3.7", "    test()", "    pass", "Run the test"),
    ("3.7", "for_a, rtol=1e-4, atol=1e-4", "for_a, rtol=1e-14", "This op is right"),
    ("3.7", "b.grad, for_b", "a.grad, for_a", "both inputs"),
    ("3.7", "(op(a, b) * weights)", "op(a, b)", "all ones"),
    ("3.7", "max_dims=3", "max_dims=0", "unequal shapes"),
    ("4.1", "isinstance(thing, list)", "thing is None", "attributes that are Tensors"),
    ("4.1", "list(dict.fromkeys(found))", "found", "listed twice"),
    ("4.2", "x @ self.weight", "x.data @ self.weight", "No gradient arrives"),
    ("4.2", " + self.bias", "", "add the bias"),
    ("4.2", "self.layers[-1](x)", "relu(self.layers[-1](x))", "but the last"),
    ("4.3", "weight.data -=", "weight.data +=", "Subtract"),
    ("4.3", "weight.data -=", "weight -=", "own `.data`"),
    ("4.3", "np.zeros(weight.shape)", "None", "array of zeros"),
    ("4.4", " / (1 - 0.9**self.t)", "", "both bias corrections"),
    ("4.4", "self.t += 1", "self.t = 1", "from step to step"),
    ("4.4", "mean = self.m[i] /", "mean = self.m[i] = self.m[i] /", "before the correction"),
    ("4.4", " + 1e-8", "", "Add 1e-8"),
    ("4.5", "optimizer.zero_grad()", "pass", "unless you clear them"),
    ("5.1", "rnn.W @ h", "rnn.W.swapaxes(0, 1) @ h", "as W h"),
    ("5.1", "rnn.W @ h", "rnn.W @ Tensor(h.data)", "back through time"),
    ("5.1", "loss = loss + ", "loss = ", "sum of the losses"),
    ("5.2", "self.output(h), h", "h, self.output(h)", "logits and then"),
    ("5.3", "(len(name) + 1)", "len(name)", "one more than the letters"),
    ("5.3", 'name + "."', '"." + name', "predicts the next"),
    ("5.4", ".data[0]", ".data", "a flat array"),
    ("5.4", "logits, h =", "logits, _ =", "new hidden state back in"),
    ("5.4", "rng.choice(len(LETTERS), p=softmax(logits).data[0])", "logits.data.argmax()", "Draw"),
    ("6.1", "k.swapaxes(-1, -2)", "k.T", "`swapaxes` for `.T`"),
    ("6.1", " / q.shape[-1] ** 0.5", "", "root of d"),
    ("6.1", "q.shape[-1] ** 0.5", "q.shape[-1]", "root of d"),
    ("6.1", f"masked_softmax(logits, {CAUSAL})", f"(softmax(logits) * {CAUSAL})", "not after it"),
    ("6.1", "dtype=bool)", "dtype=bool).T", "sees the keys up to i"),
    ("6.2", "length, heads, width // heads).swapaxes(1, 2)", "heads, length, -1)", "reshape alone"),
    ("6.2", "x.swapaxes(1, 2).reshape", "x.reshape", "reshape alone"),
    ("6.3", "self.key(context)", "self.key(x)", "both come from `context`"),
    ("6.3", "v, causal)", "v)", "Pass `causal` on"),
    ("6.4", "x - x.mean", "x - x.data.mean", "depend on x too"),
    ("6.4", "(variance + 1e-5) ** 0.5", "(variance**0.5 + 1e-5)", "under the root"),
    ("6.4", "(variance + 1e-5) ** 0.5", "np.sqrt(variance + 1e-5)", "`** 0.5` for a root"),
    ("6.5", "[: ids.shape[1]]", "[ids]", "by position"),
    ("6.6", "x + self.mlp(x)", "self.mlp(x)", "Add each sublayer's output"),
    ("6.6", "self.recall_norm(x +", "self.attend_norm(x +", "the wrong layer"),
    ("6.6", ", causal=True", "", "words that come later"),
    ("6.7", "x = self.target_embedding", "x = self.source_embedding", "its own embedding"),
    ("6.8", "target[:, 1:]", "target[:, :-1]", "without its first"),
    ("6.9", "prefix[1:]", "prefix", "neither START nor END"),
    ("6.9", "data[0, -1]", "data[0, 0]", "at the last position"),
    ("7.1", "a.tangent * b.value + a.value * b.tangent", "a.tangent * b.tangent", "two terms"),
    ("7.1", " * a.tangent)", ")", "the input's tangent"),
    ("7.2", "out = tanh(", "out = math.tanh(", "your own function"),
    ("7.3", "Dual(x, tangent)", "Dual(x, 1.0)", "entry of `direction`"),
    ("7.3", "as_dual(f(*inputs))", "f(*inputs)", "constant's tangent"),
    ("7.4", "jvp(derivative, [x], [1.0])", "derivative(x)", "itself takes the jvp"),
    ("7.5", ".grad).tangent", ".grad).value", "tangent of each"),
    ("7.5", "as_dual(x.grad)", "x.grad", "may be a plain number"),
    # These are right for ordinary inputs, and wrong for some that the instructions allow.
    ("1.1", "grad * b.data,", "grad * (a.data * b.data) / a.data,", "where an input is 0"),
    ("1.2", "a.data ** (exponent - 1)", "a.data**exponent / a.data", "where an input is 0"),
    ("2.3", "x.data ** (exponent - 1)", "x.data**exponent / x.data", "where an input is 0"),
    ("7.1", "a.value ** (exponent - 1)", "a.value**exponent / a.value", "where an input is 0"),
    ("2.3", "np.log(x.data)", "np.log(x.data + 1e-12)", "no small constant"),
    ("2.3", "np.exp(x.data)", "np.exp(x.data.clip(-500, 500))", "do not clip"),
    ("3.2", "(1 - out**2)", "4 * np.exp(2 * x.data) / (np.exp(2 * x.data) + 1) ** 2", "overflows"),
    ("3.2", "np.tanh(x.data)", "np.tan(x.data)", "the tanh of each entry"),
    ("3.2", "(x.data > 0)", "np.maximum(x.data, 0) / x.data", "At 0"),
    ("3.3", "data.max(", "data.mean(", "mean is not enough"),
    ("3.3", "data.max(", "data.min(", "its own largest logit"),
    ("3.5", "data.max(", "data.mean(", "its own largest logit"),
    *[("3.4", "-np.inf", finite, "such as 1e9") for finite in ("-1e4", "-1e9", "-1e30")],
    ("3.4", MASKED, "softmax(logits * allowed - 1e9 * ~allowed)", "such as 1e9"),
    ("3.6", "step[index] =", "step.ravel()[0] =", "one entry at a time"),
    ("3.7", "for_b, rtol=1e-4", "for_b, rtol=0.05", "too loose"),
    ("4.1", "dict.fromkeys(found)", "{str(t): t for t in found}.values()", "equal data"),
    ("4.3", "in self.weights:", "in self.weights[-1:]:", "each weight's own"),
    ("4.3", "self.rate * weight", "0.1 * weight", "the learning rate"),
    ("4.4", "(np.sqrt(square) + 1e-8)", "np.sqrt(square + 1e-8)", "not go under the root"),
    ("4.4", "(np.sqrt(square) + 1e-8)", "np.sqrt(square + 1e-16)", "not go under the root"),
    ("4.4", "1e-8", "1e-7", "Add 1e-8"),
    ("5.4", "softmax(logits)", "softmax(logits * 2)", "as they are"),
    ("5.4", "rng.choice", "np.random.default_rng(len(name) + rng.integers(2)).choice", "Draw"),
    ("6.1", f"masked_softmax(logits, {CAUSAL})", f"softmax(logits - 1e9 * ~{CAUSAL})", "-1e9"),
    ("6.1", "k.shape[-2], dtype", "dtype", "a column for each key"),
    *[
        ("6.1", "q.shape[-1] **", f"{wrong} **", "not the width of the values")
        for wrong in ("v.shape[-1]", "k.shape[-2]", "q.shape[-2]")
    ],
    ("6.4", "1e-5", "1e-6", "1e-5"),
    ("6.9", "if best == END:", "if best == END and len(prefix) > 1:", "END"),
    ("7.2", "math.tanh(x)", "math.sinh(x) / math.cosh(x)", "overflow"),
    # These give the right numbers, but ignore a sentence that a later step relies on.
    ("1.1", "Value(a.data + b.data", "Value(float(a.data + b.data)", "Python's operators"),
    ("1.1", "(grad, grad)", "(setattr(a, 'grad', a.grad + grad) or 0, grad)", "Only return"),
    ("1.2", "a.data**exponent,", "__import__('math').pow(a.data, exponent),", "Python's operators"),
    ("1.3", "a + b * -1.0", "a + Value(-1.0) * b", "not `Value` or `.data`"),
    ("1.4", "    return order", "    root.data\n    return order", "Look only at `.inputs`"),
    ("1.4", SEARCH, "\n    __import__('sys').setrecursionlimit(9999)" + RECURSIVE, "too deep"),
    ("1.5", "node.rule(node.grad)", "node.rule(node.grad) and node.rule(node.grad)", "once"),
    ("1.5", "+= contribution", "+= float(contribution)", "Python's operators"),
    ("2.3", "grad * out", "np.multiply(grad, out, out=np.asarray(grad))", "Only return"),
    ("4.5", "loss.data.item()", "loss.data", "as floats"),
    ("4.5", "loss = next_loss()", "loss = next_loss() and next_loss()", "only once"),
    ("4.5", "optimizer.zero_grad()", "losses and optimizer.zero_grad()", "an old gradient"),
    ("7.3", "    return as_dual", "    f(*inputs)\n    return as_dual", "only once"),
    ("7.5", "    backward(", "    f(*inputs)\n    backward(", "only once"),
    # These call themselves without end.
    ("1.1", "a.data + b.data", "a + b", "numbers inside instead: `a.data`"),
    ("1.1", "a.data * b.data", "a * b", "numbers inside instead: `a.data`"),
    ("1.3", "a + b * -1.0", "a - b", "`a - b` calls `subtract`"),
    ("2.4", "x.data.sum(", "x.sum(", "numbers inside instead: `a.data`"),
]

OTHER_WAYS = [
    (
        "1.1",
        "(a, b), lambda grad: (grad * b.data, grad * a.data)",
        "(b, a), lambda g: [g * a.data, g * b.data]",
    ),
    ("1.4", SEARCH, BY_COUNTING),
    ("2.4", "np.broadcast_to(grad, x.shape)", "grad * np.ones_like(x.data)"),
    ("3.4", MASKED, "softmax(logits * allowed + np.where(allowed, 0, -np.inf))"),
    ("3.3", SHIFT, " - logits.data.max(-1, keepdims=True) - 1"),
    ("3.2", "(x.data > 0)", "(x.data >= 0)"),
    ("1.3", "a + b * -1.0", "a + (-b)"),
    ("4.1", "list(dict.fromkeys(found))", "list(set(found))"),
    ("4.3", "weight.data -=", "weight.data = weight.data -"),
    ("5.1", "rnn.W @ h", "rnn.W @ h + rnn.W @ np.zeros((3, 1))"),
    ("5.3", "Tensor(np.zeros((1, model.width)))", "np.zeros((1, model.width))"),
    (
        "5.4",
        "rng.choice(len(LETTERS), p=softmax(logits).data[0])",
        "(logits.data + rng.gumbel(size=27)).argmax()",
    ),
    (
        "6.1",
        "q @ k.swapaxes(-1, -2) / q.shape[-1] ** 0.5",
        "(k @ (q * q.shape[-1] ** -0.5).swapaxes(-2, -1)).swapaxes(-2, -1)",
    ),
]


@pytest.mark.parametrize("step, old, new, hint", MISTAKES, ids=[mistake[0] for mistake in MISTAKES])
def test_a_mistake_is_caught_at_its_step_with_its_hint(solved, step, old, new, hint):
    report = check(solved(step, old, new), [STEPS[step].lab])
    assert report.steps[report.score :][:1] == [step], report
    assert hint in " ".join(report.failure.partition("Hint: ")[2].split()), report.failure


@pytest.mark.parametrize("step, old, new", OTHER_WAYS, ids=[way[0] for way in OTHER_WAYS])
def test_another_right_way_is_accepted(solved, step, old, new):
    steps = [n for n in STEPS if n[0] == step[0] and n != "3.7"]  # a long search, on other ops
    assert grade(solved(step, old, new), steps).failure == ""


def test_a_mistake_in_a_lab_that_is_left_out_is_blamed_on_its_own_step(solved):
    marks = check(solved("3.4", "-np.inf", "-1e9"), [6])
    assert marks.score == 0 and "Your step 6.1 is right" in marks.failure
    assert "3.4 Masking" in marks.failure and "such as 1e9" in " ".join(marks.failure.split())
    assert check(solved("3.4", "-np.inf", "-1e9"), [4]).failure == ""


def test_a_learners_test_gets_three_different_searches_and_the_same_three_every_time():
    searches = []

    def search(unlucky):
        searches.append([])
        settings(max_examples=5)(given(st.integers())(lambda n: searches[-1].append(n)))()
        assert len(searches) <= unlucky

    assert verdict(search, 3) == "the test passes"
    assert verdict(search, 5) == "the test fails"
    assert searches[:3] == searches[3:]
    assert len(set(map(tuple, searches))) == 3


def test_a_planted_fault_can_be_pasted_into_the_lab(solved):
    report = check(solved("3.7", "    test()", "    pass"), [3]).failure
    example = textwrap.dedent(report.partition("\n")[2].partition("\n\n")[0])
    ops = []
    exec(example, vars(lab3_softmax) | {"check_gradient": ops.append})
    assert [op.__name__ for op in ops] == ["op"]
