"""What `explain` says."""

import io
import sys

import numpy as np
import pytest

import tinygrad_edu as tg
from tinygrad_edu import nn
from tinygrad_edu.study import explain


def leaf(value):
    return tg.tensor(value, requires_grad=True)


def says(text, *phrases):
    """Whether the phrases stand in the text in this order, whatever the spaces between words."""
    rest = " ".join(text.split())
    for phrase in phrases:
        _, found, rest = rest.partition(phrase)
        assert found, f"no {phrase!r} at its place in:\n{text}"
    return True


def test_it_goes_backward_with_line_formula_and_gradients(neuron):
    loss, names = neuron
    assert says(
        explain(loss, names=names),
        "Step 1: loss = tanh(v2) code conftest.py:11 return tg.tanh(w * x + b)",
        "formula loss = tanh v2, so ∂loss/∂v2 = 1 - loss². inputs",
        "v2 = 0.7 result loss = 0.6044 gradient ∂loss/∂loss = 1",
        "Step 2: v2 = v1 + b",
        "gradient ∂loss/∂v2 = 0.6347 from step 1",
        "Step 3: v1 = w * x",
        "to w: ∂loss/∂v1 × ∂v1/∂w = 0.6347 × 2 = 1.269",
        "Totals",
        "∂loss/∂w = 1.269",
        "∂loss/∂x = 0.3174",
        "∂loss/∂b = 0.6347",
    )


@pytest.mark.parametrize(
    ("compute", "rule"),
    [
        (lambda x, y, e: y / x, "loss = y / x, so ∂loss/∂y = 1 / x and ∂loss/∂x = -y / x². inputs"),
        (
            lambda x, y, e: x * 2,
            "loss = x y, so ∂loss/∂x = y and ∂loss/∂y = x. Here y stands for 2.",
        ),
        (lambda x, y, e: y * 2, "∂z/∂y = x. Here z stands for loss, x for y and y for 2."),
        (lambda x, y, e: x * x, "∂z/∂y = x. Here z stands for loss, x for x and y for x."),
        (lambda x, y, e: e.exp(), "y = eˣ, so ∂y/∂x = y. Here y stands for loss and x for e."),
    ],
)
def test_a_formula_is_written_with_the_tensors_names_where_that_is_clear(compute, rule):
    x, y, e = leaf(1.0), leaf(2.0), leaf(3.0)
    assert says(explain(compute(x, y, e)), rule)


def test_a_formula_speaks_only_of_what_the_call_has():
    q, attend = tg.randn(3, 2, requires_grad=True), nn.functional.scaled_dot_product_attention
    plain = explain(attend(q, q, q).sum())
    assert "mask" not in plain and "bias" not in plain and "softmax(S)" in plain
    masked = explain(attend(q, q, q, tg.zeros(3, 3), is_causal=True).sum())
    assert says(masked, "√d + ", "With a mask, S is -∞") and "`" not in masked


def test_contributions_add_up_where_a_value_is_used_again():
    x = leaf(2.0)
    h = x * x
    text = explain((h + h) * h)
    assert says(
        text,
        "∂loss/∂h = 16 h was used 3 times",
        "from step 1: 8 + from step 2: 4 + from step 2: 4",
        "to x: 16 × 2 = 32 to x: 16 × 2 = 32",
        "∂loss/∂x = 64 x was used twice",
    )
    assert "∂h/∂x" not in text  # which is 4, and not the 2 of either use


def test_broadcasting_is_shown_before_and_after_its_sum():
    b, table = leaf([[1.0], [2.0]]), tg.tensor([[1.0, 2.0, 3.0], [4.0, 5.0, 6.0]])
    assert says(
        explain((table * b).sum()),
        "to b: [[1, 2, 3], [4, 5, 6]]",
        "b was broadcast from shape (2, 1) to (2, 3), so the engine sums over axis 1:",
        "to b: [[ 6], [15]]",
    )


def test_small_tensors_show_four_digits_and_large_ones_shape_and_norm():
    small, large = leaf([1 / 3, 12345.678, -0.0]), leaf(np.full((5, 5), 2.0))
    text = explain(small.sum() + large.sum())
    assert "small = [0.3333, 1.235e+04, 0]" in text
    assert "large = (shape (5, 5), norm 10)" in text
    assert "∂loss/∂large = (shape (5, 5), norm 5)" in text


def test_numpys_print_options_change_nothing():
    x = leaf([[1 / 3, 2.0], [3.0, 4.0]])
    loss = x.sum()
    plain = explain(loss)
    with np.printoptions(threshold=1, precision=1, linewidth=5):
        assert explain(loss) == plain


def test_indexing_sends_its_gradient_to_the_places_read():
    x, big = leaf([1.0, 2.0, 3.0]), leaf(np.ones((5, 5)))
    text = explain(x[[2, 0, 2]].sum() + big[1, 2:4].sum())
    assert says(text, "to big: [1, 1] at [1, 2:4], and 0 elsewhere", "to x: [1, 0, 2]")


def test_odd_values_give_no_warning():
    x, empty, huge = leaf([0.0, -1.0]), leaf(np.ones((0, 3))), leaf(np.full(20, 1e200))
    text = explain(x.sqrt().sum() + empty.sum() + huge.sum())
    assert "∂loss/∂x = [inf, nan]" in text
    assert "empty = (shape (0, 3), norm 0)" in text
    assert "huge = (shape (20,), norm 4.472e+200)" in text


def test_a_leaf_alone_is_a_graph():
    x = leaf(3.0)
    assert says(explain(x), "Totals", "∂x/∂x = 1")


def test_a_name_given_beats_the_modules_which_beats_the_variables():
    model = nn.Sequential(nn.Linear(2, 2), nn.Linear(2, 1))
    bias, second = model[0].bias, model[1].weight
    text = explain(model(tg.ones(2)).sum() + bias[0], names={"W₂": second})
    assert says(text, "Totals", "∂0.weight", "∂0.bias", "∂W₂", "∂1.bias")


def test_several_models_are_told_apart():
    encoder, decoder = nn.Linear(2, 2), nn.Linear(2, 1)
    assert says(explain(decoder(encoder(tg.ones(2)))), "∂encoder.weight", "∂decoder.weight")


def test_tensors_in_lists_and_dicts_have_names_and_no_name_stands_twice():
    weights, v1 = {"U": leaf(2.0)}, leaf(3.0)
    h = [weights["U"] * v1]
    assert says(explain(h[0].exp().sin()), "h[0] = weights['U'] * v1", "v2 = exp(h[0])")


class Softsign(tg.Op):
    """y = x / (1 + |x|), so dy/dx = 1 / (1 + |x|)²."""

    def forward(self, x):
        return x / (1 + np.abs(x))

    def backward(self, grad, out, x):
        return grad / (1 + np.abs(x)) ** 2


class Polar(tg.Op):
    def forward(self, r, angle):
        cos, sin = np.cos(angle), np.sin(angle)
        return tg.Saved((r * cos, r * sin), cos=cos, sin=sin)

    def backward(self, grad, out, r, angle, cos, sin):
        return grad[0] * cos + grad[1] * sin, lambda: 1 / 0  # never needed here


def test_a_users_op_shows_its_docstring():
    a = leaf([1.0, -2.0])
    assert says(
        explain(Softsign()(a).sum()),
        "v1 = Softsign(a)",
        "∂y/∂x = 1 / (1 + |x|)². Here y stands for v1 and x for a.",
        "to a: [0.25, 0.1111]",
    )


def test_a_users_op_without_a_docstring_shows_its_code():
    r = leaf(2.0)
    across, up = Polar()(r, np.pi / 3)
    assert says(
        explain(across * 2),
        "across, up = Polar(r, 1.047)",
        "return grad[0] * cos + grad[1] * sin",
        "∂loss/∂up = 0, since nothing used it",
        "to r: 1",
    )


def test_a_function_in_pytorchs_style_shows_its_own_backward_function():
    class Scale(tg.autograd.Function):
        @staticmethod
        def forward(ctx, x, factor):
            ctx.factor = factor
            return x * factor

        @staticmethod
        def backward(ctx, grad):
            return grad * ctx.factor, None

    x = leaf(1.0)
    assert says(explain(Scale.apply(x, 7)), "= Scale(x) code", "grad * ctx.factor", "∂x = 7")
    Scale.__doc__ = "y = c x."
    assert says(explain(Scale.apply(x, 7)), "formula y = c x.")


def test_hooks_count_and_are_mentioned():
    x = leaf(3.0)
    h = x * 2
    h.register_hook(lambda grad: grad * 10)
    assert says(explain(h * 1), "Your hooks ran", "∂loss/∂h = 10", "after your hook", "∂x = 20")


def test_a_grad_that_is_not_zero_is_pointed_out():
    x = leaf(3.0)
    text = explain(x * x)
    assert "not zero" not in text
    (x * x).backward()
    assert says(explain(x * x), "∂loss/∂x = 6", "x.grad is not zero")


def test_an_array_changed_since_is_not_shown_as_if_it_were_the_input():
    x = leaf([1.0, 2.0])
    loss = x.sum()
    x.data.fill_(9.0)
    assert "x = (shape (2,), changed in place since)" in explain(loss)


def test_a_second_derivative_can_be_explained():
    x = leaf(2.0)
    (slope,) = tg.autograd.grad(x * x * x, x, create_graph=True)
    assert says(explain(slope), "Totals", "∂slope/∂x = 12")


def test_a_second_derivative_of_a_fused_op_can_be_explained():
    x = tg.randn(2, 1, requires_grad=True)
    (slope,) = tg.autograd.grad(nn.LSTM(1, 2)(x)[0].sum(), x, create_graph=True)
    text = explain(slope.sum())
    assert "detached" not in text
    slope.sum().backward()
    assert says(text, "Totals", "∂loss/∂x = ", *(f"{g.item():.4g}" for g in x.grad))


def test_a_notebook_gets_a_table_in_which_names_stay_text():
    x = leaf(1.0)
    table = explain(x * 2, names={'<img src="x">': x})._repr_html_()
    assert table.startswith("<table") and "<img" not in table
    assert "∂loss/∂&lt;img src=&quot;x&quot;&gt; = 2" in table


@pytest.mark.parametrize("encoding", ["ascii", "cp1252", "gbk"])
def test_it_prints_where_the_symbols_are_missing(encoding, monkeypatch):
    x = leaf([1.0, 2.0])
    monkeypatch.setattr(sys, "stdout", io.TextIOWrapper(io.BytesIO(), encoding))
    print(explain((x**2).sum()), flush=True)
    assert says(sys.stdout.buffer.getvalue().decode(encoding), "z = x^y", "dloss/dx = [2, 4]")


def test_contributions_from_steps_that_are_not_shown_are_not_promised():
    h = leaf(2.0).exp()
    text = explain(h * h, steps=range(2, 3))
    assert (
        says(text, "a sum of contributions, from steps that are not shown.") and "+ 2" not in text
    )


def test_forward_mode_goes_from_first_to_last_with_the_tangents():
    def f(x, y):
        h = x * y
        return np.sin(h) + x

    assert says(
        explain(f, (2.0, 3.0), (1.0, 10.0)),
        "Step 1: h = x * y code test_explanation.py:",
        "h = x * y formula h = x y, so ∂h/∂x = y and ∂h/∂y = x. inputs x = 2 y = 3 result h = 6",
        "tangents ∂x/∂ε = 1 ∂y/∂ε = 10 JVP ∂h/∂ε = 23",
        "Step 2: v1 = sin(h)",
        f"JVP ∂v1/∂ε = {23 * np.cos(6):.4g}",
        f"value result = {np.sin(6) + 2:.4g} tangent ∂result/∂ε = {23 * np.cos(6) + 1:.4g}",
    )


def test_forward_mode_shows_writes_constants_and_several_results():
    def f(p):
        h = p["r"] * 2
        h *= p["r"]
        across, up = Pair()(h)
        return up, across, h.detach(), h > 3

    class Pair(tg.Op):
        def forward(self, x):
            return 2 * x, 3 * x

        def backward(self, grad, out, x):
            return 2 * grad[0] + 3 * grad[1]

    assert says(
        explain(f, ({"r": tg.tensor([1.0, 2.0])},), ({"r": tg.ones(2)},)),
        "h = v1 * p['r']",
        "v1 = [2, 4] p['r'] = [1, 2] result h = [2, 8]",
        "JVP ∂across/∂ε = [8, 16] ∂up/∂ε = [12, 24]",
        "= greater(h, 3) code",
        "tangent ∂up/∂ε = [12, 24] ∂across/∂ε = [8, 16] result has no tangent",
    )


def test_forward_mode_over_a_gradient_gives_the_second_derivative():
    assert says(explain(tg.grad(lambda x: x**3), (2.0,), (1.0,)), "Result", "= 12", "/∂ε = 12")


def test_forward_mode_is_folded_chosen_and_shown_as_the_backward_pass_is():
    model = nn.Sequential(*[nn.Sequential(nn.Linear(9, 9), nn.Tanh()) for _ in range(3)])
    x, v = tg.randn(2, 9), tg.randn(2, 9)
    size = np.linalg.norm(tg.jvp(model, (x,), (v,))[1].tolist())
    end = f"∂result/∂ε = (shape (2, 9), norm {size:.4g})"
    folded = explain(model, (x,), (v,), limit=3)
    assert says(folded, "Folded", "Steps 1 to 2: v1 = model.0(", "0.0.weight", "Steps 5 to 6", end)
    chosen = explain(model, (x,), (v,), steps=range(2, 3), names={"<b>": model})
    assert says(chosen, "1 of 6 ops", "Step 2: v2 = tanh(v1)", end) and "Step 1" not in chosen
    assert "&lt;b&gt;.0.1" in chosen._repr_html_() and model[0][0].weight.grad is None


def test_a_function_and_its_tangents_go_together():
    with pytest.raises(TypeError, match="primals and tangents must be tuples"):
        explain(np.sin)
    with pytest.raises(TypeError, match="go with a function"):
        explain(leaf(1.0), (1.0,), (1.0,))
