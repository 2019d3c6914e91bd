"""Solutions to the exercises in docs/course/, in their order, and checks of the course's prose."""

import math
import re
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pytest

import tinygrad_edu as tg
from tests.engine.helpers import T
from tinygrad_edu.models import WorkedRNN
from tinygrad_edu.testing import gradcheck

COURSE = Path(__file__).parents[1] / "docs" / "course"
U, W, V = (weight.numpy() for weight in WorkedRNN().parameters())


def assert_rejected(f, inputs, **options):
    with pytest.raises(AssertionError, match="wrong|first.order"):
        gradcheck(f, inputs, **options)


def row_sums(x):
    return np.sum(x, axis=-1, keepdims=True)


def row_means(x):
    return np.mean(x, axis=-1, keepdims=True)


def softmax(x):
    return np.exp(x) / row_sums(np.exp(x))


def sigmoid(x):
    return (1 + np.tanh(x / 2)) / 2  # 1 / (1 + exp(-x)), with nothing that can overflow


def test_1_1_a_backward_that_forgets_grad_is_right_only_while_grad_is_1():
    class Cube(tg.Op):
        def forward(self, x):
            return x**3

        def backward(self, grad, out, x):
            return 3 * x**2

    assert_rejected(Cube(), [2.0])
    assert tg.grad(Cube())(2.0) == 12
    assert tg.grad(lambda x: 5 * Cube()(x))(2.0) == 12  # it should be 60


def test_1_2_hypot():
    class Hypot(tg.Op):
        def forward(self, x, y):
            return np.sqrt(x * x + y * y)

        def backward(self, grad, out, x, y):
            return grad * x / out, grad * y / out

    assert gradcheck(Hypot(), [3.0, 4.0])


def test_1_3_three_paths():
    class Chirp(tg.Op):
        def forward(self, x):
            return x * np.sin(x * x)

        def backward(self, grad, out, x):
            through_one_factor = x * np.cos(x * x) * x
            return grad * (np.sin(x * x) + through_one_factor + through_one_factor)

    assert gradcheck(Chirp(), [0.7])


def test_2_1_centring_is_its_own_backward():
    class Centre(tg.Op):
        def forward(self, x):
            return x - row_means(x)

        def backward(self, grad, out, x):
            return grad - row_means(grad)

    assert gradcheck(Centre(), [tg.randn(2, 3)])


def test_2_2_gram():
    class Gram(tg.Op):
        def forward(self, x):
            return x @ x.T

        def backward(self, grad, out, x):
            return grad @ x + grad.T @ x

    assert gradcheck(Gram(), [tg.randn(2, 3)])


def test_2_3_log_softmax():
    class LogSoftmax(tg.Op):
        def forward(self, x):
            return x - np.log(row_sums(np.exp(x)))

        def backward(self, grad, out, x):
            return grad - np.exp(out) * row_sums(grad)

    assert gradcheck(LogSoftmax(), [tg.randn(2, 3)])


def test_3_1_a_row_that_is_looked_up_twice_gets_both_gradients():
    class Lookup(tg.Op):
        def forward(self, table):
            return table[[2, 0, 2]]

        def backward(self, grad, out, table):
            result = np.zeros_like(table)
            np.add.at(result, [2, 0, 2], grad)  # `result[[2, 0, 2]] += grad` would add only once
            return result

    assert gradcheck(Lookup(), [tg.randn(4, 3)], order=1)


def descend(optimizer_class, lr, scale=1):
    """Return w after ten steps on the loss scale · w²."""
    w = tg.tensor(1.0, requires_grad=True)
    optimizer = optimizer_class([w], lr=lr)
    for _ in range(10):
        optimizer.zero_grad()
        (scale * w**2).backward()
        optimizer.step()
    return w.item()


@pytest.mark.parametrize("lr", [0.1, 0.5, 0.9, 1.0, 1.1])
def test_3_2_each_step_multiplies_w_by_1_minus_2_lr_so_lr_must_be_below_1(lr):
    w = descend(tg.optim.SGD, lr)
    assert w == pytest.approx((1 - 2 * lr) ** 10, rel=1e-4)
    assert (abs(w) < 1) == (lr < 1)


def test_3_3_scaling_the_loss_makes_sgd_diverge_and_does_not_change_adam():
    assert abs(descend(tg.optim.SGD, 0.01)) < 1 < abs(descend(tg.optim.SGD, 0.01, scale=1000))
    assert descend(tg.optim.Adam, 0.01, scale=1000) == pytest.approx(descend(tg.optim.Adam, 0.01))


def test_4_1_one_step():
    class Step(tg.Op):
        def forward(self, U, W, x, h):
            return np.tanh(U @ x + W @ h)

        def backward(self, grad, out, U, W, x, h):
            dz = grad * (1 - out**2)
            return np.outer(dz, x), np.outer(dz, h), U.T @ dz, W.T @ dz

    assert gradcheck(Step(), [U, W, np.array([1.0, 0.0]), np.array([0.46, 0.54, 0.6])])


def test_4_2_the_whole_word_and_without_later_only_v_is_right():
    xs, ys = np.eye(2)[[0, 1, 1, 0]], np.eye(2)[[1, 1, 0, 0]]

    @dataclass
    class Word(tg.Op):
        later: bool = True

        def forward(self, U, W, V):
            hs = np.zeros((5, 3))  # hs[-1] stays 0, the state before the word
            for t in range(4):
                hs[t] = np.tanh(U @ xs[t] + W @ hs[t - 1])
            os = softmax(hs[:4] @ V.T)
            return tg.Saved(-np.sum(ys * np.log(os)), hs=hs, os=os)

        def backward(self, grad, out, U, W, V, hs, os):
            dU, dW, dV, dz = 0, 0, 0, np.zeros(3)
            for t in reversed(range(4)):
                da = grad * (os[t] - ys[t])
                dz = (V.T @ da + self.later * W.T @ dz) * (1 - hs[t] ** 2)
                dV += np.outer(da, hs[t])
                dU += np.outer(dz, xs[t])
                dW += np.outer(dz, hs[t - 1])
            return dU, dW, dV

    assert gradcheck(Word(), [U, W, V], order=1)
    cut = Word(later=False)
    assert gradcheck(lambda V: cut(U, W, V), [V], order=1)
    assert_rejected(lambda U: cut(U, W, V), [U], order=1)
    assert_rejected(lambda W: cut(U, W, V), [W], order=1)


def test_4_3_the_cells_own_gradient_is_only_the_gate():
    class Cell(tg.Op):
        def forward(self, c, f, i, g):
            return sigmoid(f) * c + sigmoid(i) * np.tanh(g)

        def backward(self, grad, out, c, f, i, g):
            f, i, g = sigmoid(f), sigmoid(i), np.tanh(g)
            return grad * f, grad * c * f * (1 - f), grad * g * i * (1 - i), grad * i * (1 - g * g)

    assert gradcheck(Cell(), [tg.randn(3) for _ in range(4)])


def scores(q, k):
    return q @ k.T / math.sqrt(k.shape[-1])


def test_5_1_attention():
    class Attend(tg.Op):
        def forward(self, q, k, v):
            return softmax(scores(q, k)) @ v

        def backward(self, grad, out, q, k, v):
            weights, d_weights = softmax(scores(q, k)), grad @ v.T
            d_scores = weights * (d_weights - row_sums(d_weights * weights))
            d_product = d_scores / math.sqrt(k.shape[-1])
            return d_product @ k, d_product.T @ q, weights.T @ grad

    assert gradcheck(Attend(), [tg.randn(2, 4), tg.randn(3, 4), tg.randn(3, 5)])


def test_5_2_a_mask_after_softmax_leaks_through_the_denominator():
    x, allowed = tg.randn(3, 4), tg.ones(3, 3).tril().bool()

    def before(x):
        return tg.where(allowed, scores(x, x), -math.inf).softmax(-1) @ x

    def after(x):
        return (scores(x, x).softmax(-1) * allowed) @ x

    assert gradcheck(before, [x]) and gradcheck(after, [x])
    assert not tg.jacobian(before)(x)[0, :, -1].any()
    assert tg.jacobian(after)(x)[0, :, -1].all()


def test_5_3_a_bias_on_the_keys_raises_all_of_a_querys_scores_alike():
    class ShiftKeys(tg.Op):
        def forward(self, k, bias):
            return k + bias

        def backward(self, grad, out, k, bias):
            return grad, 0 * grad

    q, v, inputs = tg.randn(2, 4), tg.randn(3, 5), [tg.randn(3, 4), tg.randn(4)]
    assert_rejected(ShiftKeys(), inputs)
    assert gradcheck(lambda k, b: scores(q, ShiftKeys()(k, b)).softmax(-1) @ v, inputs)


def test_6_1_math_cos_makes_a_plain_number_which_has_no_graph():
    @dataclass
    class Sin(tg.Op):
        cos: object

        def forward(self, x):
            return np.sin(x)

        def backward(self, grad, out, x):
            return grad * self.cos(x)

    assert gradcheck(Sin(math.cos), [0.5], order=1)
    assert_rejected(Sin(math.cos), [0.5], order=2)
    assert gradcheck(Sin(np.cos), [0.5], order=3)


def test_6_2_a_backward_from_dual_numbers():
    @dataclass
    class Dual:
        value: object
        tangent: object

        def __mul__(self, other):
            tangent = self.tangent * other.value + self.value * other.tangent
            return Dual(self.value * other.value, tangent)

        def tanh(self):
            y = np.tanh(self.value)
            return Dual(y, self.tangent * (1 - y * y))

    class ByDual(tg.Op):
        def forward(self, x):
            return x * np.tanh(x * x)

        def backward(self, grad, out, x):
            x = Dual(x, 1.0)
            return grad * (x * (x * x).tanh()).tangent

    assert gradcheck(ByDual(), [0.7])


def test_6_3_the_second_derivative_of_a_gradient_penalty_uses_tanhs_third():
    def penalty(w):
        return np.sum(tg.grad(lambda x: np.tanh(w @ x))(np.array([1.0, 2.0])) ** 2)

    assert gradcheck(penalty, [np.array([0.3, -0.4])])


def test_7_1_the_engine_sums_the_gains_gradient_over_the_batch():
    def rms(x):
        return np.sqrt(row_means(x * x) + 1e-6)

    class RMSNorm(tg.Op):
        def forward(self, x, w):
            return w * x / rms(x)

        def backward(self, grad, out, x, w):
            normal, scaled = x / rms(x), grad * w
            return (scaled - normal * row_means(scaled * normal)) / rms(x), grad * normal

    assert gradcheck(RMSNorm(), [tg.randn(2, 3), tg.randn(3)])


def test_7_2_silu():
    class SiLU(tg.Op):
        def reference(self, x):
            return x * tg.sigmoid(x)

        def forward(self, x):
            gate = sigmoid(x)
            return tg.Saved(x * gate, gate=gate)

        def backward(self, grad, out, x, gate):
            result = 1 - gate  # the derivative is σ + y (1 - σ)
            result *= out
            result += gate
            result *= grad
            return result

    assert gradcheck(SiLU(), [np.array([-1000.0, 1000.0])])
    assert gradcheck(SiLU(), [tg.randn(3)])


def test_7_3_softplus():
    with pytest.raises(FloatingPointError, match="exp overflows"), tg.detect_anomaly():
        np.log(1 + np.exp(T(1000.0)))

    class Softplus(tg.Op):
        def forward(self, x):
            return np.logaddexp(0, x)

        def backward(self, grad, out, x):
            return grad * np.exp(x - out)

    assert gradcheck(Softplus(), [np.array([-1.0, 0.0, 1000.0])])


def test_9_1_a_slice_becomes_strides():
    source = tg.compile(lambda x: x[:, ::2] + 1).source(tg.ones(3, 5))
    assert "x0[i * stride0 + j * stride1]" in source and source.count("def kernel") == 1


def test_9_2_a_columns_sum_needs_every_row_first():
    by_column, by_row = (tg.compile(lambda x, dim=dim: x / x.sum(dim, True)) for dim in (0, 1))
    assert [f.source(tg.ones(3, 5)).count("def kernel") for f in (by_column, by_row)] == [2, 1]


def test_the_backward_step_by_hand_has_the_engines_numbers():
    *_, before, last = WorkedRNN().steps("abba", "bbaa")
    da, dh = (grad.numpy() for grad in tg.autograd.grad(last.loss, [last.a, last.h]))
    dz = dh * (1 - last.h.numpy() ** 2)
    section = (COURSE / "4-rnn.md").read_text("utf-8").split("## One backward")[1].split("##")[0]
    results = re.findall(r"{bmatrix}([^{]*)\\end{bmatrix}\$\$", section)
    expected = [da, dh, dz, np.outer(dz, before.h.numpy()).ravel(), W.T @ dz]
    for result, values in zip(results, expected, strict=True):
        numbers = [float(number) for number in re.findall(r"-?[\d.]+", result)]
        assert numbers == pytest.approx(values, abs=5e-5)


def test_each_term_of_the_glossary_is_in_the_chapter_that_it_links():
    rows = (COURSE / "glossary.md").read_text("utf-8").split("| --- |\n")[1].splitlines()
    for row in rows:
        term, chapter = re.fullmatch(r"\| (.+) \| .*\]\((.+\.md)\)\) \|", row).groups()
        assert term.lower() in " ".join((COURSE / chapter).read_text("utf-8").lower().split())
