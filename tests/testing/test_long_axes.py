"""check_op finds the mistakes that only a long axis shows, and says which shapes it tried."""

import numpy as np
import pytest
from hypothesis import assume
from hypothesis import strategies as st

import tinygrad_edu as tg
from tinygrad_edu.testing import Inconclusive, check_op


class Square(tg.Op):
    """Its gradient is 0 from element `start` on, along one axis."""

    def __init__(self, start, axis):
        self.start, self.axis = start, axis

    def forward(self, x):
        return x * x

    def backward(self, grad, out, x):
        if x.ndim < -self.axis:
            return 2 * x * grad
        return 2 * x * grad * (np.indices(x.shape)[self.axis] < self.start)


def softmax(logits):
    weights = np.exp(logits - logits.max(-1, keepdims=True))
    return weights / weights.sum(-1, keepdims=True)


def attention(q, k, v, causal=False):
    is_visible = np.tri(q.shape[-2], k.shape[-2], dtype=bool) | (not causal)
    return softmax(np.where(is_visible, q @ k.mT, -np.inf)) @ v


class FlashAttention(tg.Op):
    """Attention over chunks of keys. The passes named in `drops` read only the first chunk."""

    def __init__(self, chunk, drops=(), causal=False):
        self.chunk, self.drops, self.causal = chunk, drops, causal

    def chunks(self, q, k, stage):
        is_visible = np.tri(q.shape[-2], k.shape[-2], dtype=bool) | (not self.causal)
        for start in range(0, 1 if stage in self.drops else k.shape[-2], self.chunk):
            at = (..., slice(start, start + self.chunk), slice(None))
            yield at, np.where(is_visible[:, at[1]], q @ k[at].mT, -np.inf)

    def forward(self, q, k, v):
        peak, total, out = -np.inf, 0, 0
        for at, logits in self.chunks(q, k, "forward"):
            new_peak = np.maximum(peak, logits.max(-1, keepdims=True))
            weights, decay = np.exp(logits - new_peak), np.exp(peak - new_peak)
            total = total * decay + weights.sum(-1, keepdims=True)
            out, peak = out * decay + weights @ v[at], new_peak
        return tg.Saved(out / total, log_total=peak + np.log(total))

    def backward(self, grad, out, q, k, v, log_total):
        q_grad, k_grad, v_grad = (
            np.zeros(out.shape[:-2] + x.shape[-2:], x.dtype) for x in (q, k, v)
        )
        for at, logits in self.chunks(q, k, "backward"):
            weights = np.exp(logits - log_total)
            logits_grad = weights * (grad @ v[at].mT - (grad * out).sum(-1, keepdims=True))
            q_grad += logits_grad @ k[at]
            k_grad[at], v_grad[at] = logits_grad.mT @ q, weights.mT @ grad
        return q_grad, k_grad, v_grad


def sequences(draw):
    batch, queries, keys, width = draw.shape(0, 1, 1), draw.size(1), draw.size(1), draw.size(1)
    return [draw.floats((*batch, length, width)) for length in (queries, keys, keys)]


def failure(*args, **options):
    with pytest.raises(AssertionError) as caught:
        check_op(*args, **options)
    assert not isinstance(caught.value, Inconclusive)
    return str(caught.value)


def test_a_gradient_that_is_wrong_from_the_fifth_element_on():
    message = failure(Square(4, -1))
    assert "the gradient is wrong for input 0, element (4,)" in message
    assert "The small examples passed" in message


@pytest.mark.parametrize("axis", [-1, -2, -3])
@pytest.mark.parametrize("start", [16, 64, 128])
def test_every_axis_is_made_long(start, axis):
    assert "the gradient is wrong" in failure(Square(start, axis), examples=15, shrink=False)


@pytest.mark.parametrize("chunk", [16, 64, 128])
@pytest.mark.parametrize("stage", ["forward", "backward"])
@pytest.mark.parametrize(
    ("inputs", "causal"), [(None, False), pytest.param(sequences, True, marks=pytest.mark.slow)]
)
def test_flash_attention_that_drops_chunks(chunk, stage, inputs, causal):
    message = failure(FlashAttention(chunk, [stage], causal), inputs, order=1, shrink=False)
    assert "the gradient is wrong" in message


@pytest.mark.parametrize("chunk", [16, 64, 128])
def test_chunks_that_both_passes_drop_show_in_the_values(chunk):
    op = FlashAttention(chunk, ["forward", "backward"])
    assert "forward is wrong" in failure(op, sequences, expected=attention, order=1, shrink=False)


@pytest.mark.parametrize("inputs", [None, sequences])
@pytest.mark.parametrize("causal", [False, True])
def test_a_right_flash_attention_passes(inputs, causal):
    op = FlashAttention(16, causal=causal)
    report = check_op(op, inputs, expected=lambda *x: attention(*x, causal), order=1)
    assert report.longest_axes()[1][-2:] == (131, 131) and "values" in report.checked


def test_a_recurrence_that_becomes_chaotic_is_no_false_alarm():
    def logistic_map(x):
        state = x[0]
        for _ in range(len(x)):
            state = 3.9 * state * (1 - state)
        return state

    report = check_op(logistic_map, lambda d: [d.between(0.1, 0.9, (d.size(1),))], examples=5)
    assert report.measured == 5 and report.longest_axes() == {0: (131,)}


def test_the_report_lists_the_shapes():
    report = check_op(tg.matmul, lambda draw: [draw.floats((draw.size(), 4)), draw.floats((4,))])
    assert {first for first, _ in report.shapes} == {(n, 4) for n in (1, 2, 3, 19, 67, 131)}
    assert "Shapes tried: 6, with axes up to (131, 4) in input 0, (4,) in input 1" in str(report)


@pytest.mark.parametrize(
    "inputs",
    [
        [np.array([1.5, 2.5, 3.5])],
        lambda draw: [draw.floats((draw.integer(1, 3),))],
        [st.lists(st.floats(1, 2), min_size=3, max_size=3).map(np.array)],
    ],
)
def test_a_users_own_sizes_are_kept_and_the_report_says_what_is_missing(inputs):
    report = check_op(Square(4, -1), inputs, examples=10)
    assert "Not checked: axes longer than 3, as inputs= gave none" in str(report)


def test_a_users_own_long_input_is_enough():
    x = np.linspace(1, 2, 200)
    assert "the gradient is wrong" in failure(Square(199, -1), [x])
    assert not check_op(Square(200, -1), [x], expected=np.square).unchecked


def test_a_strategy_that_also_uses_hypothesis_gets_long_axes():
    def inputs(draw):
        return [draw.floats((draw.size(1),)) * draw(st.floats(1, 2))]

    assert "the gradient is wrong" in failure(Square(128, -1), inputs, examples=8, shrink=False)


def test_a_strategy_may_reject_examples():
    def inputs(draw):
        assume((size := draw.size(1)) < 100)
        return [draw.floats((size,))]

    assert check_op(Square(100, -1), inputs, examples=8).longest_axes() == {0: (67,)}


def test_a_size_that_is_only_a_setting_stays_small():
    def inputs(draw):
        k = draw.size(1)
        return (lambda x: x.topk(k).values), [draw.floats((3,))]

    assert check_op(tg.topk, inputs, examples=8).measured == 8


def test_an_error_on_a_long_axis():
    def in_chunks(x):
        return x.reshape(-1, min(x.numel(), 16)).tanh()

    assert "it raised" in failure(in_chunks, lambda draw: [draw.floats((draw.size(1),))])
    # Without inputs=, the shapes are only a guess, and the op may refuse them.
    assert "axes longer than 3, as forward raised" in str(check_op(in_chunks, examples=15))


def test_a_huge_output_is_not_computed():
    def outer(x):
        return x.reshape(-1, 1) * x.reshape(1, -1)

    report = check_op(outer, lambda draw: [draw.floats((draw.size(1),) * 2)], examples=5, order=1)
    assert report.unchecked["axes longer than 19"] == "as the output would be too large"
