"""What must hold for any op on any inputs. Each check takes `(op, inputs)`."""

import numpy as np

import tinygrad_edu as tg
from tinygrad_edu.ops.op import compute
from tinygrad_edu.testing import gradcheck


def is_float(x):
    return isinstance(x, np.ndarray) and x.dtype.kind == "f"


def as_tuple(value):
    return value if isinstance(value, tuple) and not isinstance(value, tg.IndexedGrad) else (value,)


def in_dtype(inputs, dtype):
    return [x.astype(dtype) if is_float(x) else x for x in inputs]


def upstream_for(output):
    return np.asarray(np.random.default_rng(0).normal(size=output.shape), output.dtype)


def outputs_and_gradients(f, inputs):
    """The arrays that a forward and a backward pass give."""
    tensors = [x if x is None else tg.tensor(x, requires_grad=is_float(x)) for x in inputs]
    outputs = as_tuple(f(*tensors))
    leaves = [x for x in tensors if x is not None and x.requires_grad]
    floats = [y for y in outputs if y.dtype.kind == "f"]
    grads = tg.autograd.grad(floats, leaves, [upstream_for(y) for y in floats])
    assert [(g.shape, g.dtype) for g in grads] == [(x.shape, x.dtype) for x in leaves]
    return [y.numpy() for y in outputs], [g.numpy() for g in grads]


def matches_finite_differences(f, inputs):
    """Return whether there was a slope to measure. If all is empty, the gradients must be 0."""
    outputs, grads = outputs_and_gradients(f, inputs)
    if any(g.size for g in grads) and any(np.isfinite(y).any() for y in outputs):
        return gradcheck(f, inputs)
    assert not any(g.any() for g in grads)
    return False


def run_rule(op, inputs, output, saved):
    """Call `backward` directly, as the engine would hide a widened gradient by casting it."""
    grads = tuple(map(upstream_for, as_tuple(output)))
    for grad in grads:
        grad.flags.writeable = False
    grad = grads if isinstance(output, tuple) else grads[0]
    returned = as_tuple(op.backward(grad, output, *inputs, **saved))
    wanted = [g() if callable(g) else g for g, x in zip(returned, inputs) if is_float(x)]
    return [np.array(g.values if isinstance(g, tg.IndexedGrad) else g) for g in wanted]


@np.errstate(all="ignore")
def widening_stages(op, inputs):
    """Return the stages that widen float32. A write to an array that the op is given raises."""
    inputs = in_dtype(inputs, np.float32)
    for x in inputs:
        if x is not None:
            x.flags.writeable = False
    inputs, output, saved = compute(op, inputs)
    for array in (*as_tuple(output), *saved.values()):
        array.flags.writeable = False
    first, second = (run_rule(op, inputs, output, saved) for _ in range(2))
    np.testing.assert_equal(first, second)
    raw = op.forward(*inputs)
    raw = as_tuple(raw.output if isinstance(raw, tg.Saved) else raw)
    stages = {"forward": raw, "saved": saved.values(), "backward": first}
    return {name for name, arrays in stages.items() if any(a.dtype == np.float64 for a in arrays)}


def equals_reference(op, inputs, tolerance=1e-10):
    fused = outputs_and_gradients(op, inputs)
    with tg.unfused():
        textbook = outputs_and_gradients(op, in_dtype(inputs, np.float64))
    for ours, expected in zip(sum(fused, []), sum(textbook, []), strict=True):
        assert ours.shape == expected.shape
        bound = tolerance * np.abs(expected).max(initial=1)
        np.testing.assert_allclose(ours, expected, rtol=0, atol=bound, equal_nan=False)
