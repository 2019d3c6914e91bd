"""Typical mistakes are caught at their step with their hint, and other right ways are accepted."""

import textwrap

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tinygrad_edu.labs import check
from tinygrad_edu.labs.autograder import grade
from tinygrad_edu.labs.examples import verdict
from tinygrad_edu.labs.handout import STEPS, save_step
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
DRAW = "rng.choice(len(logits), p=softmax(Tensor(logits / temperature)).data)"
POSITION = "caches[0].keys.shape[1]"
READ_NEW = "logits = next_logits(model, written[-1], caches)"
WITHOUT_CACHE = "logits = model(np.array([prompt + written]), False).data[0, -1]"
LIVE_ONLY = "    needed.update(instruction.args)"
USED_AT_ALL = "{program.output, *[arg for each in program.instructions for arg in each.args]}"
STORED = "[instruction.name for instruction in kernel if instruction.name in needed]"
NOT_USED_INSIDE = "in needed - {arg for each in kernel for arg in each.args}]"
WITH_LAST = "[each.name for each in kernel if each.name in needed or each is kernel[-1]]"
COMMENT = "# for v0[i], v1[i] = tanh(w @ x)"
STORE = 'lines += [f"    {name}[i] = {name}_i" for name in stored]'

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
    ("8.1", "ids[:cut],", "ids,", "If they overlap"),
    ("8.1", "ids[:cut],", "ids[: cut + 1],", "If they overlap"),
    ("8.1", "len(ids) - int(", "int(", "`fraction` gives its size"),
    ("8.1", "int(len(ids) * fraction)", "round(len(ids) * fraction)", "rounded down"),
    (
        "8.1",
        "    return",
        "    ids = np.random.default_rng(0).permutation(ids)\n    return",
        "shuffle",
    ),
    ("8.1", "len(ids) - int(", "-int(", "may be empty"),
    ("8.2", "np.arange(length)", "np.arange(length - 1)", "shape (size, length)"),
    ("8.2", "ids[indices], ids[indices + 1]", "indices, indices + 1", "not their indices"),
    ("8.2", "ids[indices + 1]", "ids[indices]", "one place later"),
    ("8.2", "ids[indices + 1]", "ids[indices] + 1", "one place later"),
    ("8.2", "size=(size, 1))", "size=(1, 1)).repeat(size, 0)", "separate start"),
    ("8.2", "- length,", "- length - 1,", "the last token of `ids`"),
    ("8.2", "- length,", "- length + 1,", "the last token of `ids`"),
    ("8.2", "rng.integers", "np.random.default_rng().integers", "one seed gives one"),
    ("8.2", "rng.integers", "np.random.default_rng(0).integers", "a new batch"),
    ("8.3", "not training", "False", "In evaluation"),
    ("8.3", "return x\n", "return x * (1 - self.p)\n", "scales none"),
    ("8.3", " / (1 - self.p)", "", "divided by 1 - p"),
    ("8.3", "(1 - self.p)", "self.p", "divided by 1 - p"),
    ("8.3", ">= self.p", "< self.p", "not that it is kept"),
    ("8.3", "random(x.shape)", "random(x.shape[-1])", "for each entry"),
    ("8.3", "random(x.shape)", "random()", "for each entry"),
    ("8.3", "self.rng.random", "np.random.default_rng(0).random", "anew in each call"),
    ("8.3", "self.rng.random", "np.random.default_rng().random", "one seed gives one"),
    ("8.3", "x * kept / (1 - self.p)", "Tensor(x.data * kept / (1 - self.p))", "not `x.data`"),
    ("8.4", "x + self.dropout(self.mlp", "self.dropout(self.mlp", "residual connection, and"),
    ("8.4", ", causal=True", "", "attention is causal"),
    ("8.4", "self.dropout(self.mlp(x), training)", "self.mlp(x)", "both sublayers"),
    (
        "8.4",
        "x + self.dropout(self.mlp(x),",
        "self.dropout(x + self.mlp(x),",
        "before the residual",
    ),
    ("8.4", "self.mlp(x), training", "self.mlp(x), True", "Pass `training` on to it"),
    ("8.4", "block(x, training)", "block(x, False)", "on to every block"),
    ("8.4", "self.output(x)", "softmax(self.output(x))", "no softmax"),
    ("8.5", "targets.reshape", "inputs.reshape", "all of the targets"),
    ("8.5", "model(inputs, training)", "model(inputs, True)", "Pass `training` on"),
    ("8.5", ".data.item()", "", "as a float"),
    ("8.5", "ids[indices + 1]", "ids[indices]", "one place later"),
    ("8.5", "(len(ids) - 1) // length", "1", "mean over all rows"),
    *[
        ("8.5", "(len(ids) - 1) // length", wrong, "keep the last whole row")
        for wrong in ("len(ids) // length - 1", "max(1, len(ids) // length - 1)")
    ],
    ("8.5", "(len(ids) - 1) //", "len(ids) //", "last token has no target"),
    ("8.5", "training=False", "training=True", "Dropout must be off"),
    ("8.6", "Tensor(logits / temperature)", "logits / temperature", "takes a Tensor"),
    ("8.6", "p=softmax", "softmax", "as `p=`"),
    ("8.6", DRAW, "logits.argmax()", "do not take the argmax"),
    ("8.6", " / temperature", "", "Divide the logits"),
    ("8.6", " / temperature", " * temperature", "Divide the logits"),
    ("8.6", "logits / temperature", "np.divide(logits, temperature, out=logits)", "Do not change"),
    (
        "8.6",
        DRAW,
        "rng.choice(len(logits), p=(e := np.exp(logits / temperature)) / e.sum())",
        "overflows",
    ),
    ("8.6", "temperature == 0", "False", "a case of its own"),
    ("8.6", "rng.choice", "np.random.default_rng(0).choice", "Draw from"),
    ("8.7", "[cache.keys, layer.key(x).data]", "[layer.key(x).data]", "at the end of axis 1"),
    ("8.7", "layer.value(x)", "layer.key(x)", "`layer.value(x)`"),
    (
        "8.7",
        "layer.output(merge_heads(attention(q, k, v)))",
        "merge_heads(attention(q, k, v))",
        "`layer.output`",
    ),
    ("8.7", "attention(q, k, v)", "attention(q, k, v, causal=True)", "only the first key"),
    ("8.7", "layer.query(x)", "layer.key(x)", "The query is `layer.query(x)`"),
    ("8.7", "layer.query(x)", "x", "The query is `layer.query(x)`"),
    ("8.7", "x + block.mlp(x)", "block.mlp(x)", "as in step 8.4"),
    ("8.7", "block.mlp_norm", "block.attend_norm", "its own layer norm"),
    ("8.7", ".data[0, 0]", ".data[0]", "flat NumPy array"),
    ("8.7", "x, cache))", "x, KVCache(model.width)))", "its own cache"),
    ("8.7", "x, cache))", "x, caches[0]))", "its own cache"),
    *[
        ("8.7", POSITION, wrong, "this token's position")
        for wrong in ("0", POSITION + " + 1", POSITION + " - 1", "len(caches[0].keys)")
    ],
    ("8.7", "block.mlp(x)", "block.dropout(block.mlp(x), True)", "Dropout must be off"),
    ("8.8", "return written", "return prompt + written", "without the prompt"),
    (
        "8.8",
        "[KVCache(model.width) for _ in model.blocks]",
        "[KVCache(model.width)] * 2",
        "one cache twice",
    ),
    ("8.8", "in prompt:", "in prompt[-1:]:", "every token of the prompt"),
    ("8.8", "in prompt:", "in prompt + prompt[-1:]:", "need not read it again"),
    (
        "8.8",
        f"logits, temperature, rng))\n        {READ_NEW}",
        "next_logits(model, (prompt + written)[-1], caches), temperature, rng))",
        "need not read it again",
    ),
    ("8.8", "in prompt:", "in prompt[::-1]:", "exactly once, in order"),
    ("8.8", "temperature, rng))", "temperature, np.random.default_rng()))", "`rng`"),
    ("8.8", READ_NEW, "pass", "each new token"),
    ("8.8", READ_NEW, WITHOUT_CACHE, "more than once"),
    ("8.8", "    return", "    prompt += written\n    return", "do not change `prompt`"),
    ("8.8", "sample(logits, temperature, rng)", "logits.argmax()", "with `sample`"),
    (
        "8.8",
        "sample(logits, temperature, rng)",
        "sample(logits, 1, rng)",
        "the temperature to `sample`",
    ),
    ("9.1", "arg.name if isinstance(arg, Tracer) else arg", "arg", "the names of the tracers"),
    ("9.1", "arg.name if isinstance(arg, Tracer) else arg", "arg.name", "has no name"),
    ("9.1", "else arg", "else str(arg)", "the number itself"),
    ("9.1", "{len(instructions)}", "{len(instructions) + 1}", "named 'v0'"),
    ("9.1", ".name, instructions)", ".name, list(instructions))", "not a copy"),
    ("9.1", "Tracer(name, instructions)", "Tracer(name, [])", "share one list"),
    ("9.1", "result.name", "instructions[-1].name", "need not be the last"),
    ("9.1", "name in inputs", "name in sorted(inputs)", "order of `inputs`"),
    ("9.1", "Program(inputs,", "Program(sorted(inputs),", "order that they were given"),
    ("9.1", "Program(inputs,", "Program(['w', 'x', 'y'],", "all the names in `inputs`"),
    ("9.2", "program.inputs", "sorted(program.inputs)", "in their order"),
    ("9.2", "reversed(program.instructions)", "program.instructions", "from the last instruction"),
    ("9.2", "instruction.args)", "instruction.args[:1])", "all the arguments"),
    ("9.2", "live[::-1]", "live", "old order"),
    ("9.2", "live[::-1]", "sorted(live)", "old order"),
    ("9.2", LIVE_ONLY, LIVE_ONLY.strip(), "only dead code uses"),
    ("9.2", "{program.output}", USED_AT_ALL, "only dead code uses"),
    ("9.2", "{program.output}", "{program.instructions[-1].name}", "need not be the last"),
    ("9.2", "program.inputs", "[x for x in program.inputs if x in needed]", "all the inputs"),
    ("9.2", "    return", "    program.instructions[:] = live[::-1]\n    return", "do not change"),
    ("9.3", "if kernels and", "if False and", "share one kernel"),
    ("9.3", " and instruction.op in ELEMENTWISE", "", "matmul is alone"),
    ("9.3", " and kernels[-1][-1].op in ELEMENTWISE", "", "matmul is alone"),
    ("9.3", "return kernels", "return kernels or [[]]", "may be empty"),
    ("9.4", "program.output, ", "", "output must be stored"),
    ("9.4", " if other not in kernel", "", "only inside its kernel"),
    ("9.4", "in other.args", "in other.args[:1]", "outside the kernel uses"),
    ("9.4", "in needed]", NOT_USED_INSIDE, "also be needed outside"),
    ("9.4", STORED, "[kernel[-1].name]", "also be needed outside"),
    ("9.4", STORED, f"sorted({STORED})", "in the order of"),
    ("9.4", STORED, WITH_LAST, "last result need not be"),
    ("9.4", "in needed]", "in str(needed)]", "whole names"),
    ("9.5", '"\\n".join(lines)', "lines", "not a list of lines"),
    ("9.5", "np.empty({length})", "[0.0] * {length}", "in a NumPy array"),
    *[
        ("9.5", "np.empty({length})", f"np.{like}({{kernel[0].args[0]}})", "array of floats")
        for like in ("empty_like", "zeros_like")
    ],
    ("9.5", "arg in local", "arg in local or len(arg) > 2", "any other name is an array"),
    ("9.5", "{arg}[i]", "{arg}", "read entry i"),
    ("9.5", STORE, STORE.replace("{name}_i", "0"), "store entry i"),
    ("9.5", "return str(arg)", 'return f"{arg}[i]"', "without `[i]`"),
    ("9.5", "return str(arg)", 'return f"{arg:.3f}"', "all its digits"),
    ("9.5", "arg in local", "False", "a result of this kernel is a number"),
    ("9.5", "arg in local", "arg.startswith('v')", "any other name is an array"),
    ("9.5", "{kernel[0].args[0]}", "x", "first argument"),
    ("9.5", STORE, STORE.replace("stored]", "stored[-1:]]"), "every name in `stored`"),
    ("9.5", "for name in stored]", "for name in local]", "only for the names in `stored`"),
    ("9.5", ".join(lines)", ".join(lines + lines)", "one `for` loop"),
    ("9.6", ".splitlines()", ".split('no line')", "Indent every line"),
    ("9.6", "op in ELEMENTWISE", "True", "gets no loop"),
    ("9.6", "op in ELEMENTWISE", "len(kernel) > 1", "single elementwise op is also a loop"),
    ("9.6", '"\\n    ".join(', "(", "not a list of lines"),
    ("9.6", "join(inputs)", "join(sorted(inputs))", "order that they were given"),
    ("9.6", "{', '.join(inputs)}", "w, x, y", "the names in `inputs`"),
    ("9.6", "stored_names(kernel, program)", "[kernel[-1].name]", "from `stored_names`"),
    ("9.6", "{program.output}", "{program.instructions[-1].name}", "`program.output`"),
    ("9.6", "remove_dead_code(trace(f, inputs))", "trace(f, inputs)", "Remove the dead code"),
    ("9.6", "fuse(program.instructions)", "[[i] for i in program.instructions]", "share one loop"),
    ("9.6", "stored_names(kernel, program)", "[i.name for i in kernel]", "Store only what"),
    ("9.6", "(kernel, program)", "(kernel, trace(f, inputs))", "without its dead code"),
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
    ("8.2", "rng.integers(len(ids) - length,", "len(ids) - 1 - rng.integers(length, len(ids),"),
    ("8.3", ">= self.p", "< 1 - self.p"),
    ("8.4", "self.mlp(x), training", "self.mlp(x), training=training"),
    ("8.6", DRAW, "(logits / temperature + rng.gumbel(size=len(logits))).argmax()"),
    ("8.8", READ_NEW, f"if len(written) < count: {READ_NEW}"),
    ("9.5", "np.empty({length})", "np.zeros_like({kernel[0].args[0]}, dtype=float)"),
    ("9.5", ".join(lines)", f".join([{COMMENT!r}, *lines])"),
    ("9.6", "body = []", f"body = [{COMMENT!r}]"),
    ("9.5", "{FORMULAS[op].format(*map(entry, args))}", "np.{op}({', '.join(map(entry, args))})"),
]


@pytest.mark.parametrize(
    "step, old, new, hint",
    [  # "make test" has time for every third one
        pytest.param(*mistake, id=mistake[0], marks=[pytest.mark.slow] * (index % 3 > 0))
        for index, mistake in enumerate(MISTAKES)
    ],
)
def test_a_mistake_is_caught_at_its_step_with_its_hint(solved, step, old, new, hint):
    report = grade(solved(step, old, new), [step])
    assert hint in " ".join(report.failure.partition("Hint: ")[2].split()), report


def test_a_report_shows_instructions_as_the_lab_writes_them(solved):
    report = grade(solved("9.2", "program.inputs", "[]"), ["9.2"]).failure
    assert "got       Program([], [Instruction('v1', 'multiply', ('x', 2))], 'v1')" in report


@pytest.mark.slow
def test_no_step_is_blamed_for_a_later_one(tmp_path):
    """Each step passes while all the later ones are still gaps."""
    for number, step in STEPS.items():
        save_step(tmp_path, number, step.code)
        assert grade(tmp_path, [number]).failure == "", number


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
