"""A user's op, Function or hook gives the right gradient, or an error that names the cause."""

import contextvars
import math

import numpy as np
import pytest

import tinygrad_edu as tg
from tinygrad_edu import nn
from tinygrad_edu.autograd import Function, grad
from tinygrad_edu.autograd.function import once_differentiable

from .helpers import T, assert_close

each = pytest.mark.parametrize
both_modes = each("create_graph", [False, True])


def op(forward, backward, **more):
    return type("Mine", (tg.Op,), {"forward": forward, "backward": backward, **more})()


def function(forward, backward, base=Function, **more):
    methods = {"forward": forward, "backward": backward, **more}
    return type("Mine", (base,), {name: staticmethod(f) for name, f in methods.items()}).apply


def second(f, at):
    x = T(at, tg.float64)
    return grad(grad(f(x), x, create_graph=True)[0], x)[0].item()


def doubled(x):
    x *= 2
    return x


@each("given", [T([1.0, 2.0]), np.array([1.0, 2.0])])
def test_forward_cannot_change_its_input(given):
    with pytest.raises(RuntimeError, match="Mine.forward writes"):
        op(lambda _, x: doubled(x), None)(given)
    assert given.tolist() == [1, 2]


@both_modes
@each("which", range(4))
def test_a_rule_cannot_change_what_it_is_given(which, create_graph):
    square = op(
        lambda _, x: tg.Saved(x * x, kept=np.ones(2, int)),
        lambda _, *given, kept: given[0] * doubled([*given, kept][which]),
    )
    x = T([1.0, 2.0])
    with pytest.raises(RuntimeError, match=r"Mine at .*derivatives.py:\d+: backward writes"):
        (square(x) + square(x)).sum().backward(create_graph=create_graph)
    assert x.tolist() == [1, 2]


def test_forward_runs_once_so_a_saved_draw_stays_the_same():
    def forward(_, x):
        calls.append(kept := np.random.default_rng(len(calls)).random(x.shape) < 0.5)
        return tg.Saved(x * x * kept, kept=kept)

    calls, x = [], tg.ones(50, requires_grad=True)
    y = op(forward, lambda _, g, out, x, kept: 2 * g * x * kept)(x)
    (first,) = grad(y.sum(), x, create_graph=True)
    assert first.equal(2 * y) and grad(first.sum(), x)[0].equal(2 * y) and len(calls) == 1


@each("wrap", [lambda x: x, float, lambda x: [x], lambda x: type("Box", (), {"slope": x})])
def test_a_saved_float_gives_a_first_derivative_and_refuses_a_second(wrap):
    def backward(_, g, out, x, kept):
        return g * np.ravel(getattr(kept, "slope", kept))[0]

    root = op(lambda _, x: tg.Saved(np.cbrt(x), kept=wrap(1 / (3 * np.cbrt(x) ** 2))), backward)
    x = T(8.0)
    assert_close(grad(root(x), x, create_graph=True)[0], 1 / 12)
    for twice in (lambda: second(root, 8.0), lambda: tg.grad(tg.grad(root))(8.0)):
        with pytest.raises(RuntimeError, match="Mine at .* Compute them in backward"):
            twice()


def test_a_reference_gives_the_second_derivative_only_if_it_agrees_with_the_rule():
    rounds = op(lambda _, x: np.round(x), lambda _, g, y, x: g, reference=lambda _, x: np.round(x))
    x = T([0.3, 1.4])
    (first,) = grad((rounds(x) * x).sum(), x, create_graph=True)
    assert_close(first, [0.3, 2.4])
    assert_close(tg.vmap(tg.grad(rounds))(x), [1, 1])
    with pytest.raises(RuntimeError, match="Mine at .* different gradients"):
        first.sum().backward()


@each(
    "keep",
    [
        lambda self, x: setattr(self, "x", x),
        lambda self, x: self.list.append(x),
        lambda self, x: setattr(self, "largest", float(x.max())),
        lambda self, x: np.copyto(self.buffer, x),
    ],
)
def test_forward_keeps_no_values_on_the_op(keep):
    mine = op(lambda self, x: (keep(self, x), x * x)[1], None)
    mine.list, mine.buffer = [], np.zeros(1)
    with pytest.raises(RuntimeError, match=r"Mine.forward (keeps .*Saved|writes)"):
        mine(T([3.0]))
    assert mine.buffer.flags.writeable


def test_backward_sees_the_settings_of_its_own_call():
    def forward(self, x):
        self.shape = x.shape
        return x.sum(0) * self.factor

    mine = op(forward, lambda self, g, out, x: np.broadcast_to(g * self.factor, self.shape))
    mine.factor, x = 2, tg.ones(2, 3, requires_grad=True)
    y = mine(mine(x))
    mine.factor = 100
    assert_close(grad(y, x)[0], np.full((2, 3), 4))


@each("use", [lambda m, x: m(tg.tensor(x)).detach().numpy(), lambda m, x: m.weight.numpy() @ x])
@each("quietly", [lambda f: f, tg.no_grad])
def test_a_weight_that_is_no_input(use, quietly):
    mine = op(quietly(lambda self, x: use(self.layer, x)), None)
    mine.layer = nn.Linear(2, 2)
    with pytest.raises(RuntimeError, match="Mine.forward .* Pass the weights as inputs"):
        mine(tg.ones(2))
    mine.layer.requires_grad_(False)
    assert mine(tg.ones(2)).shape == (2,)


def test_an_output_never_shares_its_inputs_memory():
    x = T([1.0, 2.0]) * 1
    op(lambda _, x: x[:1], None)(x).zero_()
    assert x.tolist() == [1, 2]


def test_forward_sees_the_callers_context_variables():
    factor = contextvars.ContextVar("factor", default=1)
    factor.set(5)
    assert op(lambda _, x: x * factor.get(), None)(tg.ones(1)).item() == 5


def test_an_op_of_a_recorded_pass_cites_the_users_line():
    x = T(1.0)
    assert grad(x.sin(), x, create_graph=True)[0].grad_fn.line.startswith(__file__)


@both_modes
def test_a_method_in_a_rule_has_numpys_meaning(create_graph):
    std = op(lambda _, x: x.std(), lambda _, g, out, x: g * (x - x.mean()) / (len(x) * x.std()))
    x = T([1.0, 2.0, 4.0])
    assert_close(grad(std(x), x, create_graph=create_graph)[0][0], -0.356348)


def saving(compute):
    return lambda ctx, *inputs: (ctx.save_for_backward(*inputs), compute(*inputs))[1]


@both_modes
def test_a_saved_input_still_requires_a_gradient(create_graph):
    def backward(ctx, g):
        x, w = ctx.saved_tensors
        return g * w if x.requires_grad else "needless", g * x if w.requires_grad else None

    w = T(2.0)
    y = function(saving(tg.mul), backward)(tg.tensor(3.0), w)
    assert grad(y, w, create_graph=create_graph)[0].item() == 3


@both_modes
def test_autograd_inside_backward(create_graph):
    def backward(ctx, g):
        (x,) = ctx.saved_tensors
        with tg.enable_grad():
            return grad(x**3, x, g, create_graph=create_graph)

    cube, x = function(saving(lambda x: x**3), backward), T(2.0)
    (first,) = grad(cube(x), x, create_graph=create_graph)
    assert first.item() == 12 and (not create_graph or grad(first, x)[0].item() == 12)


def test_an_input_kept_on_ctx():
    cube = function(lambda ctx, x: (setattr(ctx, "x", x), x**3)[1], lambda c, g: g * 3 * c.x**2)
    assert second(lambda x: cube(x) ** 2, 2.0) == 480


@each("keep", [tg.exp, lambda x: x.exp().item(), lambda x: tg.zeros_like(x).copy_(x.exp())])
def test_an_intermediate_kept_on_ctx(keep):
    def forward(ctx, x):
        ctx.e = keep(x)
        return 2 * x.exp()

    twice_exp = function(forward, lambda ctx, g: 2 * g * ctx.e)
    assert_close(tg.grad(twice_exp)(tg.tensor(1.0)), 2 * math.e)
    with pytest.raises(RuntimeError, match="Mine at .* no second derivative"):
        second(lambda x: twice_exp(x) ** 2, 1.0)


def test_no_gradient_is_not_zero():
    a, b = T(1.0), T(1.0)
    function(lambda ctx, a, b: a + b, lambda ctx, g: (g, None))(a, b * 2).backward()
    assert a.grad.item() == 1 and b.grad is None


def test_a_hook_that_does_nothing_changes_nothing():
    module, seen = type("Two", (nn.Module,), {"forward": lambda _, x: (2 * x, x.sqrt())})(), []
    module.register_full_backward_hook(lambda _, grad_input, grad_output: seen.extend(grad_output))
    x = T([0.0, 1.0])
    module(x)[0].sum().backward()
    assert x.grad.tolist() == [2, 2] and seen[1] is None


def test_the_rest_of_ctx_is_as_in_pytorch(torch):
    def run(lib):
        def forward(ctx, x, count):
            count += 1
            flag = x * 0
            ctx.mark_dirty(x.mul_(3))
            ctx.mark_non_differentiable(flag)
            ctx.set_materialize_grads(False)
            return x, flag, x + 1

        def backward(ctx, g, of_flag, of_unused):
            return g * (3 if of_unused is None else 0), None

        base = lib.autograd.Function
        scale = function(
            lambda x, factor=2.0: x * factor,
            lambda ctx, g: (g * ctx.factor, None),
            base,
            setup_context=lambda ctx, inputs, output: setattr(ctx, "factor", inputs[1]),
        )
        x, count = lib.ones(2, requires_grad=True), lib.zeros(())
        h = scale(x)
        same, flag, _ = function(forward, backward, base)(h, count)
        h.sum().backward()
        return same is h, flag.requires_grad, h.tolist(), x.grad.tolist(), count.item()

    assert run(tg) == run(torch)


def test_an_unmarked_write_to_an_input_is_refused():
    x = T([1.0])
    with pytest.raises(RuntimeError, match="Mine.forward changed its input 0.*mark_dirty"):
        function(lambda ctx, x: doubled(x), None)(x)
    assert x.item() == 1


def test_once_differentiable():
    rule = once_differentiable(lambda ctx, g: g * tg.tensor(2 * ctx.saved_tensors[0].numpy()))
    square, x = function(saving(tg.square), rule), T(3.0)
    (first,) = grad(square(x), x, create_graph=True)
    assert first.item() == 6
    with pytest.raises(RuntimeError, match="Mine at .* no second derivative"):
        first.backward()
