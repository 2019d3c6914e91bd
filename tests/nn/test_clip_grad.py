import math

import numpy as np
import pytest

import tinygrad_edu as tg
from tinygrad_edu.nn.utils import clip_grad_norm_

from .conftest import assert_close, normal


def with_grad(values, library=tg):
    parameter = library.tensor(values, requires_grad=True)
    parameter.grad = library.tensor(values)
    return parameter


@pytest.mark.parametrize("norm_type", [2, 1, 3.5, math.inf, "inf"])
@pytest.mark.parametrize("max_norm", [0.5, 100])
def test_clipping_equals_pytorchs(torch, max_norm, norm_type):
    grads = normal(3, 4), normal(5), normal()
    ours, theirs = ([with_grad(grad, library) for grad in grads] for library in (tg, torch))
    total = clip_grad_norm_(iter([*ours, tg.ones(1, requires_grad=True)]), max_norm, norm_type)
    assert_close(total, torch.nn.utils.clip_grad_norm_(theirs, max_norm, norm_type))
    for a, b in zip(ours, theirs):
        assert_close(a.grad, b.grad)


@pytest.mark.parametrize("given", [lambda p: p, lambda p: [p, p]])
def test_one_tensor_is_clipped_once(given):
    parameter = with_grad([3.0, 4.0])
    total = clip_grad_norm_(given(parameter), 1)
    assert total.item() == 5 and total.dtype == tg.float32
    assert parameter.grad.tolist() == pytest.approx([0.6, 0.8])


def test_no_gradients_have_norm_zero():
    assert clip_grad_norm_([tg.ones(2, requires_grad=True)], 1).item() == 0


def test_clipping_is_a_write_only_when_it_scales():
    parameter = with_grad([3.0, 4.0])
    loss = (parameter * parameter.grad).sum()
    clip_grad_norm_(parameter, 10)
    tg.autograd.grad(loss, parameter, retain_graph=True)
    clip_grad_norm_(parameter, 1)
    with pytest.raises(RuntimeError, match="changed in place"):
        tg.autograd.grad(loss, parameter)


@pytest.mark.parametrize("bad", [math.nan, math.inf])
def test_a_norm_that_is_not_finite(bad):
    parameter = with_grad([1.0, bad])
    with pytest.raises(RuntimeError, match=f"norm is {bad}"):
        clip_grad_norm_(parameter, 1, error_if_nonfinite=True)
    assert parameter.grad[0].item() == 1
    np.testing.assert_equal(clip_grad_norm_(parameter, 1).item(), bad)


def test_a_negative_limit_is_refused():
    with pytest.raises(ValueError, match="max_norm ≥ 0"):
        clip_grad_norm_(with_grad([1.0]), -1)
