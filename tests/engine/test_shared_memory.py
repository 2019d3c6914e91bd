"""A write through a NumPy array never makes a gradient wrong."""

import numpy as np
import pytest

import tinygrad_edu as tg
from tinygrad_edu import nn

from .helpers import T, assert_close


def through_numpy(array):
    x = tg.tensor(array)
    return x, x.detach().numpy()


SHARE = {
    "from_numpy": lambda array: (tg.from_numpy(array), array),
    "as_tensor": lambda array: (tg.as_tensor(array), array),
    "a slice": lambda array: (tg.from_numpy(array)[:], array[:]),
    "numpy": through_numpy,
    "bare": lambda array: (array, array),
}
USE = {
    "mul": lambda x, w: w * x,
    "mixed dtypes": lambda x, w: w[0, 0].double() * x,
    "fused": lambda x, w: nn.functional.linear(x, w),
    "in place": lambda x, w: (w * 1).mul_(x),
    "checkpoint": tg.checkpoint(lambda x, w: tg.cat([x, w]).prod().exp()),
    "vmap": lambda x, w: tg.vmap(lambda row: w @ row)(x),
    "vmap of mul": lambda x, w: tg.vmap(lambda row: w * row)(x),
    "grad": lambda x, w: tg.grad(lambda v: (v * v * x).sum())(w),
}


@pytest.mark.parametrize("use", USE)
@pytest.mark.parametrize("share", SHARE)
def test_shared_before_the_op_gives_the_right_gradient(share, use):
    values, w = np.array([[1, 2], [3, 4]], "f"), T([[0.1, 0.2], [0.3, 0.4]])
    (expected,) = tg.autograd.grad(USE[use](tg.tensor(values), w).sum(), w)
    x, array = SHARE[share](values)
    y = USE[use](x, w)
    array[0] = 5
    y.sum().backward()
    assert_close(w.grad, expected)
    assert x[0].tolist() == [5, 5]


def test_shared_indices_and_shared_weights():
    ids, values = np.array([0, 0]), np.array([1.0, 2.0])
    w = tg.from_numpy(values).requires_grad_()
    y = w[tg.from_numpy(ids)] + w.square()
    ids[:], values[:] = 1, 9
    y.sum().backward()
    assert w.grad.tolist() == [4, 4]


@pytest.mark.parametrize("written", ["x", "w", "y"])
@pytest.mark.parametrize("hand_out", [lambda t: t.detach().numpy(), lambda t: t.data[:1].numpy()])
def test_shared_after_the_op_raises_only_after_a_write(hand_out, written):
    x, w = tg.ones(2), T([0.0, 0.0])
    y = (x * w * w).exp()
    target = {"x": x, "w": w, "y": y}[written]
    hand_out(target)[0] = 5
    with pytest.raises(RuntimeError, match="changed in place"):
        y.sum().backward()


def test_a_write_between_two_passes_and_after_a_recorded_write():
    w = T([1.0, 2.0])
    h = w * 1
    y, array = h.square().sum(), h.detach().numpy()
    h[0] = 7
    array[1] = 9
    y.backward(retain_graph=True)
    array[0] = 3
    y.backward()
    assert w.grad.tolist() == [4, 8]


def test_to_look_is_harmless_and_asarray_cannot_write():
    x, w = tg.ones(2), T([1.0, 2.0])
    y = (x * w).square()
    assert x.numpy().sum() + y.detach().numpy().sum() == 7
    with pytest.raises(ValueError, match="read-only"):
        np.asarray(x)[0] = 5
    y.sum().backward()
    assert w.grad.tolist() == [2, 4]


@pytest.mark.parametrize("rows", [slice(0, 4), tg.arange(4)])
def test_a_batch_does_not_copy_its_data_set(rows, meter):
    array, w = np.ones((10_000, 100), "f"), tg.ones(100, requires_grad=True)
    data = tg.from_numpy(array)
    with meter() as allocated:
        (data[rows] @ w).sum().backward()
        data[rows].numpy()
    assert allocated.bytes < array.nbytes / 20


def test_a_weight_is_not_copied_once_its_array_is_gone(meter):
    w = nn.Parameter(tg.from_numpy(np.ones((1000, 1000), "f")))
    for _ in range(2):
        with meter() as allocated:
            tg.ones(1000) @ w
        assert allocated.bytes < w.detach().numpy().nbytes / 20
