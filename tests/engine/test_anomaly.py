import contextlib
from math import inf, nan

import numpy as np
import pytest

import tinygrad_edu as tg
from tests.engine.helpers import T
from tinygrad_edu import nn
from tinygrad_edu.models.extended_transformer import Transformer, TransformerConfig
from tinygrad_edu.models.recurrent_translator import RecurrentTranslator, RecurrentTranslatorConfig
from tinygrad_edu.models.tasks.seq2seq import teacher_forced_loss
from tinygrad_edu.nn import functional as F

MASK = tg.tensor([[False, True, False], [True, True, True], [False, False, True]])
TARGET = tg.tensor([0, -100, 1])


def complaint(run):
    with pytest.raises(FloatingPointError) as caught, tg.detect_anomaly():
        run()
    return str(caught.value)


def spoiled_by_a_hook():
    picked = T([1.0, 2.0])[1]
    picked.register_hook(lambda grad: tg.tensor(nan))
    picked.backward()


def masked(x):
    return x.masked_fill(MASK, -inf)


TRAPS = {
    "exp": (lambda: T([1.0, 100.0]).exp(), "100 at that element", "Subtract the maximum"),
    "div": (lambda: 1 / tg.zeros(2), "input 1: 0 at that element", "divisor"),
    "div inside var": (lambda: tg.ones(1).var(), "input 1: 0", "variance of one value"),
    "sqrt": (lambda: T(0.0).sqrt().backward(), "gradient of inf", "derivative at 0"),
    "log2": (lambda: np.log2(T([1.0, 0.0])), "0 at that element", "x > 0"),
    "arccos": (lambda: np.arccos(T(1.0)).backward(), "gradient of -inf", "clamp"),
    "arcsin": (lambda: np.arcsin(T([0.0, 1.5])), "1.5 at that element", "between -1 and 1"),
    "matvec of inf": (lambda: tg.ones(2, 2) @ T([1.0, inf]), "1 of them inf", "data"),
    "pow": (lambda: T([-8.0, 1.0]) ** 0.5, "-8 at that element", "negative base"),
    "log beside a mask": (lambda: T([inf, 0.0]).log(), "gave -inf at [1]", "x > 0"),
    "mul of a mask by 0": (lambda: MASK * -inf, "gave nan at [0, 0]", "masked_fill"),
    "mul after a mask": (
        lambda: (masked(tg.ones(3, 3)) * T(2.0)).softmax(1)[0, 0].backward(),
        "5 of them -inf",
        "last step before softmax",
    ),
    "matmul": (lambda: tg.full((2, 2), 1e30) @ tg.full((2, 2), 1e30), "1e+30", "smaller"),
    "linear of NaN": (
        lambda: nn.Sequential(nn.Linear(2, 2))(tg.tensor([[1.0, nan]])),
        "inside Sequential.0 (Linear), call 1",
        "came in from outside",
    ),
    "linear of inf": (lambda: nn.Linear(2, 2)(tg.tensor([[1.0, inf]])), "1 of them inf", "data"),
    "cross_entropy": (
        lambda: F.cross_entropy(masked(tg.ones(3, 3)), TARGET, label_smoothing=0.1),
        "gave inf",
        "label smoothing",
    ),
    "neg of a masked target": (
        lambda: (-T([0.0, -inf]).log_softmax(0)[1]).backward(),
        "a gradient reaches it",
        "class masked",
    ),
    "index": (spoiled_by_a_hook, "gradient: nan", "outside"),
    "sqrt in a transform": (lambda: tg.hessian(np.sqrt)(0.0), "gradient of inf", "derivative at 0"),
}


@pytest.mark.parametrize("trap", TRAPS)
def test_a_trap_gets_its_op_its_values_and_its_cure(trap):
    run, values, cure = TRAPS[trap]
    message = complaint(run)
    assert message.startswith(f"{trap.split()[0]} at {__file__}:")
    assert values in message and cure in message


def test_a_users_op_with_two_outputs():
    class Roots(tg.Op):
        def forward(self, x):
            return np.sqrt(x), -np.sqrt(x)

        def backward(self, grad, out, x):
            return (grad[0] - grad[1]) / (2 * out[0])

    ahead = complaint(lambda: Roots()(T([4.0, -9.0])))
    assert (
        ahead.startswith("Roots at ")
        and "gave nan at [1]" in ahead
        and "-9 at that element" in ahead
    )
    back = complaint(lambda: Roots()(T([4.0, 0.0]))[1].sum().backward())
    assert "gradient of -inf at [1]" in back and "incoming gradient 1: 1 at that element" in back


HARMLESS = {
    "masked_fill": lambda x: masked(x).T.softmax(0) * x,
    "additive mask": lambda x: (x / 2 + tg.full((3, 3), -inf).triu(1)).softmax(1) * x,
    "log_softmax": lambda x: F.nll_loss(masked(x).log_softmax(1), TARGET),
    "ignored target": lambda x: F.cross_entropy(masked(x), TARGET),
    "class weights": lambda x: F.cross_entropy(masked(x), TARGET, tg.ones(3)),
    "soft targets": lambda x: F.cross_entropy(masked(x), (~MASK).float()),
    "logsumexp": lambda x: masked(x).logsumexp(1)[::2],
    "maximum": lambda x: masked(x).amax(0) ** 2 + x.masked_fill(MASK, inf).amin(0),
    "attention": lambda x: F.scaled_dot_product_attention(x, x, x, ~MASK, is_causal=True),
    "zero norm": lambda x: (x * ~MASK).norm(dim=1) + (x * ~MASK).std(1),
    "zero exponent": lambda x: (x * ~MASK) ** tg.arange(3.0),
    "masked data": lambda x: tg.where(MASK, x, tg.tensor(np.where(MASK.numpy(), nan, 1))) ** 2,
    "the cure": lambda x: tg.where(x > 0, tg.where(x > 0, x, 1).log(), 0),
}


@pytest.mark.parametrize("mode", [contextlib.nullcontext, tg.unfused])
@pytest.mark.parametrize("name", HARMLESS)
def test_masks_are_no_anomaly_at_first_or_second_order(name, mode):
    x = tg.randn(3, 3).numpy()

    def f(x):
        return HARMLESS[name](x).sum()

    def derivatives():
        with mode():
            return tg.grad(f)(x), tg.hvp(f, (x,), (x,))

    with tg.detect_anomaly():
        watched = derivatives()
    assert np.isfinite(watched).all() and np.array_equal(watched, derivatives())


@pytest.mark.parametrize("mode", [contextlib.nullcontext, tg.unfused])
@pytest.mark.parametrize("kind", ["transformer", "lstm"])
def test_a_padded_translator_runs_silently_until_a_weight_is_spoiled(kind, mode):
    model = (
        Transformer(TransformerConfig(9, 9, 8, 2, 2, 16))
        if kind == "transformer"
        else RecurrentTranslator(RecurrentTranslatorConfig(9, 9, 8, 1, 2))
    )
    batch = [([4, 5, 6, 7], [8]), ([5], [4, 6, 7])]
    with mode(), tg.detect_anomaly():
        teacher_forced_loss(model, batch, 0.1).backward()
    assert all(np.isfinite(weight.grad.numpy()).all() for weight in model.parameters())
    name = (
        "encoder.layers.0.self_attention.output" if kind == "transformer" else "attention.out_proj"
    )
    model.get_submodule(name).bias.data[0] = nan
    with mode():
        message = complaint(lambda: teacher_forced_loss(model, batch))
    assert f"{name} (Linear), call 1" in message and f"{name}.bias): " in message


class Deep(nn.Module):
    def __init__(self):
        super().__init__()
        self.cells = nn.ModuleList(nn.RNNCell(2, 2) for _ in range(2))

    def forward(self, xs):
        low = high = None
        for x in xs:
            low = self.cells[0](x, low)
            high = self.cells[1](low, high)
        return high


def test_it_names_the_module_the_weight_and_the_call_forward_and_backward():
    model, xs = Deep(), tg.randn(9, 2)
    xs[6, 0] = nan
    message = complaint(lambda: model(xs))
    assert message.startswith("index") and "optimizer" not in message
    steps = list(xs)
    message = complaint(lambda: model(steps))
    assert "inside Deep.cells.0 (RNNCell), call 7" in message
    assert "input 1 (cells.0.weight_ih): " in message

    def spoil_the_fourth_call_of_the_second_pass():
        model(steps[:5]).sum().backward()
        outputs = []
        model.cells[1].register_forward_hook(lambda module, args, out: outputs.append(out))
        loss = model(steps[:5]).sum()
        outputs[3].register_hook(lambda grad: tg.tensor([nan, nan]))
        loss.backward()

    assert "Deep.cells.1 (RNNCell), call 4" in complaint(spoil_the_fourth_call_of_the_second_pass)


@pytest.mark.parametrize("steps", [False, True])
def test_the_learning_rate_is_blamed_only_after_a_step(steps):
    layer = nn.Linear(2, 2)

    def run():
        layer(tg.ones(2)).sum().backward()
        if steps:
            tg.optim.SGD(layer.parameters(), 1e30).step()
        layer(tg.full((2,), 1e30))
        tg.full((2, 2), 1e30) @ tg.full((2, 2), 1e30)

    assert ("learning rate" in complaint(run)) == steps


def test_it_works_beside_a_profile_and_under_no_grad_and_ends_with_its_block():
    with tg.profile() as profile, tg.no_grad():
        assert complaint(lambda: T(0.0).log()).startswith(f"log at {__file__}")
    assert profile.ops["log"].calls == 1
    assert tg.zeros(()).log().item() == -inf
