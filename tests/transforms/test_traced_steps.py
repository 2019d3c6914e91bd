"""Traces that write, that are differentiated afterwards, or that hold a whole training step."""

import copy
import gc
import weakref

import numpy as np
import pytest

import tinygrad_edu as tg
import tinygrad_edu.nn.functional as F
from tinygrad_edu import nn, optim
from tinygrad_edu.testing import assert_close

from .test_program import replays

X = tg.tensor([0.5, -1.0, 2.0])

OPTIMIZERS = {
    "SGD": lambda p: optim.SGD(p, 0.1),
    "momentum": lambda p: optim.SGD(p, 0.1, momentum=0.9, nesterov=True, weight_decay=0.1),
    "dampening": lambda p: optim.SGD(p, 0.1, momentum=0.9, dampening=0.5),
    "Adam": lambda p: optim.Adam(p, 0.01, weight_decay=0.1, amsgrad=True),
    "AdamW": lambda p: optim.AdamW(p, 0.01),
    "Muon": lambda p: optim.Muon([x for x in p if x.ndim == 2], 0.01),
    "RMSprop": lambda p: optim.RMSprop(p, 0.01, momentum=0.5, centered=True),
    "Adagrad": lambda p: optim.Adagrad(p, 0.1, lr_decay=0.1),
}


def network():
    tg.manual_seed(0)
    layers = nn.Linear(4, 8, bias=False), nn.BatchNorm1d(8), nn.Tanh(), nn.Dropout(0.3)
    return nn.Sequential(*layers, nn.Linear(8, 3)).double()


def batch(seed, classes=3):
    with tg.seeded(seed):
        return tg.randn(6, 4, dtype=tg.float64), tg.randint(classes, (6,))


def step_of(model, optimizer):
    def step(x, y):
        model.zero_grad()
        loss = F.cross_entropy(model(x), y)
        loss.backward()
        norm = nn.utils.clip_grad_norm_(model.parameters(), 0.5)
        optimizer.step()
        return loss, norm

    return step


def everything(model, optimizer):
    grads = [p.grad for p in model.parameters()]
    return copy.deepcopy([model.state_dict(), optimizer.state_dict()["state"], grads])


@pytest.mark.parametrize("name", OPTIMIZERS)
def test_a_whole_step_equals_eager_mode_and_is_traced_once(name):
    histories = []
    for wrap in (lambda f: f), tg.program:
        model = network()
        optimizer = OPTIMIZERS[name](model.parameters())
        cycles = name in ("momentum", "AdamW")
        schedule = optim.lr_scheduler.OneCycleLR(optimizer, 0.1, 20, cycle_momentum=cycles)
        step, history = wrap(step_of(model, optimizer)), []
        for i in range(6):
            history.append([[x.detach() for x in step(*batch(i))], everything(model, optimizer)])
            schedule.step()
        histories.append([history, tg.rand(1)])
    assert_close(*histories)
    assert replays(step, *batch(9))
    assert ("first call" if name != "dampening" else "after its first") in step.why()


@pytest.mark.parametrize("calls_before", [0, 3])
def test_a_step_that_raises_leaves_everything_as_it_was(calls_before):
    model = network()
    optimizer = optim.Adam(model.parameters())
    train = step_of(model, optimizer)
    train(*batch(0))
    step = tg.program(lambda x, y, later: (train(x, y), F.one_hot(later, 3)))
    for i in range(calls_before):
        step(*batch(i), tg.tensor([1]))
    before = everything(model, optimizer)
    with pytest.raises((IndexError, ValueError)):
        step(*batch(7), tg.tensor([5]))
    assert_close(everything(model, optimizer), before, rtol=0, atol=0)


@pytest.mark.parametrize(
    "change",
    [
        lambda model, optimizer: model.eval(),
        lambda model, optimizer: model[0].requires_grad_(False),
        lambda model, optimizer: optimizer.param_groups[0].update(weight_decay=0.5),
        lambda model, optimizer: optimizer.param_groups[0]["params"].pop(),
        lambda model, optimizer: optimizer.load_state_dict(optimizer.state_dict()),
        lambda model, optimizer: optimizer.state.clear(),
        lambda model, optimizer: model.load_state_dict(network().state_dict()),
        lambda model, optimizer: setattr(model[0].weight, "data", model[0].weight.data * 2),
        lambda model, optimizer: model[0].weight.register_hook(lambda grad: -grad),
    ],
)
def test_a_whole_step_follows_a_change(change):
    found = []
    for wrap in (lambda f: f), tg.program:
        model = network()
        optimizer = optim.AdamW(model.parameters(), 0.01)
        step = wrap(step_of(model, optimizer))
        for i in range(6):
            step(*batch(i))
            if i == 2:
                change(model, optimizer)
        found.append(everything(model, optimizer))
    assert_close(*found)


def by_data(w):
    w.data -= 0.1 * w.grad
    w.grad = None


def by_no_grad(w):
    with tg.no_grad():
        w -= 0.1 * w.grad
        w.grad.zero_()


def by_new_data(w):
    w.data = w.data - 0.1 * w.grad


def by_one_element(w):
    with tg.no_grad():
        w[1:] *= 0.5


@pytest.mark.parametrize("update", [by_data, by_no_grad, by_new_data, by_one_element])
def test_an_update_that_is_written_by_hand(update):
    found = []
    for wrap in (lambda f: f), tg.program:
        w = X.clone().requires_grad_()
        alias = w.detach()

        def train(x, w=w):
            (w * x).tanh().sum().backward()
            update(w)
            return w.detach() * 1

        step = wrap(train)
        found.append(
            [[step(X + i) for i in range(5)], w.detach().clone(), copy.copy(w.grad), alias]
        )
        found[-1] = copy.deepcopy(found[-1])
    assert_close(*found)
    assert replays(step, X)


def test_writes_to_arguments_and_to_views_of_them():
    def f(x, buffer):
        before = buffer * 1
        buffer[0] += x.sum()
        x *= 2
        return before

    p = tg.program(f)
    for make in np.ones, tg.ones, lambda shape: tg.ones(4, *shape)[1]:
        ours, theirs = ([make((3,)), make((2, 3))] for _ in range(2))
        for _ in range(3):
            assert_close([p(*ours), ours], [f(*theirs), theirs])


def test_a_write_to_memory_that_two_inputs_share_is_never_replayed():
    p = tg.program(lambda a, b: a.add_(1) + b)
    p(tg.ones(3), tg.ones(3)), p(tg.ones(3), tg.ones(3))
    x = tg.ones(3)
    assert_close(p(x, x), tg.full((3,), 4.0))
    with pytest.raises(RuntimeError, match="shares its memory"):
        p(x, x[:])
    assert_close(x, tg.full((3,), 2.0))


def test_an_older_graph_notices_a_replays_write():
    w = X.clone().requires_grad_()
    p = tg.program(lambda: w.data.mul_(2).sum())
    p(), p()
    loss = (w * w).sum()
    p()
    with pytest.raises(RuntimeError, match="changed in place"):
        loss.backward()


def test_a_result_is_differentiated_through_one_node():
    found = []
    for wrap in (lambda f: f), tg.program:
        model, first, history = network(), nn.Linear(4, 4).double(), []
        loss_of = wrap(lambda x, y, model=model: F.cross_entropy(model(x), y))
        for i in range(4):
            x, y = batch(i)
            loss = loss_of(first(x), y)
            (loss * 2).backward()
            grads = [p.grad for p in (*first.parameters(), *model.parameters())]
            history.append(copy.deepcopy([loss.detach(), grads, model.state_dict()]))
        found.append(history)
    assert_close(*found)
    assert loss.grad_fn.name == "program"


def test_an_unused_output_sends_no_gradient():
    a, b = X.clone().requires_grad_(), tg.zeros(3, requires_grad=True)
    p = tg.program(lambda: (a * a, a + b.sqrt(), a.detach()))
    for _ in range(3):
        a.grad = None
        first, _, constant = p()
        first.sum().backward()
        assert_close(a.grad, 2 * X)
        assert b.grad is None and not constant.requires_grad


@pytest.mark.parametrize(
    "f",
    [
        lambda x: (F.dropout(x, 0.5) * x.detach() * x).tanh(),
        lambda x: F.layer_norm(x.exp(), (3,)) * X,
        lambda x: tg.grad(lambda v: v.sin().sum())(x) * x,
        lambda x: tg.autograd.grad(x.sin().sum(), x, create_graph=True)[0] ** 2,
    ],
)
def test_first_and_second_derivatives_of_a_result(f):
    def derivatives(f, seed):
        x = (X.double() + seed).requires_grad_()
        with tg.seeded(seed):
            y = f(x).sum()
        (plain,) = tg.autograd.grad(y, x, retain_graph=True)
        (first,) = tg.autograd.grad(y, x, create_graph=True)
        return plain, first.detach(), tg.autograd.grad((first * X).sum(), x)[0]

    p = tg.program(f)
    for seed in range(3):
        assert_close(derivatives(p, seed), derivatives(f, seed))
    assert replays(p, X.double().requires_grad_())


def test_a_users_op_runs_once_for_each_pass():
    counts, scale = {"forward": 0, "backward": 0}, [1.0]

    class Reverse(tg.Op):
        def forward(self, x):
            counts["forward"] += 1
            return x * 1

        def backward(self, grad, out, x):
            counts["backward"] += 1
            return -scale[0] * grad

    p = tg.program(lambda x: Reverse()(x * x).sum())
    for i in range(1, 4):
        y = p(x := X.clone().requires_grad_())
        scale[0] = float(i)
        y.backward()
        assert_close(x.grad, -2 * i * X)
        assert counts == {"forward": i, "backward": i}


def test_a_tensor_that_the_function_keeps_stays_in_the_graph():
    class WithPenalty(nn.Linear):
        def forward(self, x):
            self.penalty = self.weight.square().sum()
            return super().forward(x)

    model = WithPenalty(3, 1)
    p = tg.program(model)
    for _ in range(5):
        model.zero_grad()
        (p(X).sum() + model.penalty).backward()
        assert_close(model.weight.grad, X + 2 * model.weight.detach())


def test_an_input_that_starts_to_require_a_gradient_inside():
    w = X.clone().requires_grad_()

    def slope(x):
        x.requires_grad_()
        return tg.autograd.grad((w * x).sin().sum(), x, create_graph=True)[0].square().sum()

    p = tg.program(slope)
    for i in range(3):
        ours, theirs = X + i, X + i
        assert_close(*(tg.autograd.grad(f(x), [w, x]) for f, x in [(p, ours), (slope, theirs)]))
    assert replays(p, X + 9)


def test_a_weight_that_changes_before_the_backward_pass_raises():
    layer = nn.Linear(3, 3)
    p = tg.program(layer)
    for _ in range(3):
        y = p(X.clone().requires_grad_()).sum()
        layer.weight.data.mul_(2)
        with pytest.raises(RuntimeError, match="changed in place"):
            y.backward()


def test_a_step_cannot_differentiate_a_graph_from_outside():
    w = X.clone().requires_grad_()
    p = tg.program(lambda h: h.sum().backward())
    p(w), p(w), p(w)
    with pytest.raises(RuntimeError, match="graph that was made outside"):
        p(w * 2)
    assert_close(w.grad, tg.full((3,), 3.0))


def test_a_result_that_leads_to_another_gets_its_gradient():
    w = tg.tensor([1.0, 2.0, 3.0], requires_grad=True)

    def f(x):
        features = x * w
        return features.square().sum(), features

    p = tg.program(f)
    for _ in range(3):
        score, features = p(X)
        assert_close(tg.autograd.grad(score, features, retain_graph=True)[0], 2 * X * w.detach())
        features.register_hook(lambda grad: -grad)
        assert_close(tg.autograd.grad(score + features.sum(), w)[0], -(2 * X * w.detach() + 1) * X)
    assert replays(p, X)


def test_a_result_that_is_computed_after_the_backward_pass():
    w = tg.ones(3, requires_grad=True)

    @tg.program
    def step(x):
        w.grad = None
        (loss := (x * w).sum()).backward()
        return loss * 2

    for _ in range(3):
        assert step(X).item() == 3
        assert_close(w.grad, X)
    assert replays(step, X)


def test_one_tensor_as_two_arguments_gets_both_gradients():
    p = tg.program(lambda a, b: (2 * a + 3 * b).sum().backward())
    for _ in range(3):
        p(tg.ones(1, requires_grad=True), tg.ones(1, requires_grad=True))
    p(x := tg.ones(1, requires_grad=True), x)
    assert x.grad.item() == 5


def test_a_learning_rate_that_is_a_tensor_may_change_inside():
    w, lr = tg.zeros(1, requires_grad=True), tg.tensor(1.0)
    optimizer = optim.SGD([w], lr)

    @tg.program
    def step():
        optimizer.zero_grad()
        w.sum().backward()
        lr.mul_(0.5)
        optimizer.step()

    step(), step()
    assert replays(step) and w.item() == -0.875


def test_an_error_that_the_function_catches_is_not_replayed():
    @tg.program
    def lookup(i):
        try:
            return X[i]
        except IndexError:
            return tg.zeros(1)

    assert [lookup(tg.tensor([i])).item() for i in (7, 2)] == [0, 2]


def test_a_refusal_that_the_function_catches_is_still_raised():
    @tg.program
    def f(x):
        try:
            return x * x.sum().item()
        except RuntimeError:
            return x

    with pytest.raises(RuntimeError, match="Choose with where"):
        f(X)


def test_a_program_keeps_no_batch_alive():
    model = network()
    for f in step_of(model, optim.Adam(model.parameters())), lambda x, y: model(x):
        p, batches = tg.program(f), []
        for i in range(3):
            x, y = batch(i)
            batches.append(weakref.ref(x._value))
            p(x, y)
        del x, y
        gc.collect()
        assert [reference() for reference in batches] == [None] * 3


@pytest.mark.parametrize("decay", [1.0, 0.5])
def test_an_optimizer_that_the_function_makes_starts_afresh(decay):
    def fit(x):
        w = tg.zeros(3, requires_grad=True)
        optimizer = optim.Adam([w], 0.1)
        for _ in range(3):
            optimizer.zero_grad()
            (w - x).square().sum().backward()
            optimizer.step()
            optimizer.param_groups[0]["lr"] *= decay
        return w.detach()

    p = tg.program(fit)
    for scale in 1, -2, 0.1:
        assert_close(p(X * scale), fit(X * scale))


def test_a_function_that_leaves_grad_mode_off():
    @tg.program
    def stop_recording():
        tg.set_grad_enabled(False)

    for _ in range(3):
        with tg.enable_grad():
            stop_recording()
            assert not tg.is_grad_enabled()


def test_the_text_of_a_tensor_is_never_replayed():
    p = tg.program(lambda x: str(x * 2))
    for scale in 1, 2, 3:
        assert p(X * scale) == str(X * scale * 2)
