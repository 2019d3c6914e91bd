"""What all optimizers share."""

import copy

import pytest

import tinygrad_edu as tg
from tinygrad_edu import optim
from tinygrad_edu.engine.errors import GraphError


def weight(*shape, dtype=tg.float32):
    w = tg.ones(*shape, dtype=dtype, requires_grad=True)
    w.grad = tg.ones_like(w)
    return w


def stepped(optimizer):
    optimizer.step()
    return optimizer


def test_a_tied_weight_listed_twice_is_refused():
    w = weight(2)
    for params in ([w, w], [{"params": [w]}, {"params": w}], [("a", w), ("b", w)]):
        with pytest.raises(ValueError, match=r"shape \(2,\) is listed twice"):
            optim.SGD(params, lr=0.25)


def test_a_tied_weight_listed_once_gets_one_update_with_both_gradients():
    w = tg.tensor(1.0, requires_grad=True)
    (w * 2 + w * 4).backward()
    optim.SGD([w], lr=0.25).step()
    assert w.item() == -0.5


@pytest.mark.parametrize("kind", [optim.SGD, optim.Adam, optim.AdamW])
def test_a_step_between_forward_and_backward_raises(kind):
    w = weight(2)
    loss = (w * w).sum()
    kind([w]).step()
    with pytest.raises(GraphError, match="changed in place"):
        loss.backward()


def test_a_step_is_noticed_by_a_loss_that_reads_the_optimizers_state():
    w = weight(2)
    optimizer = stepped(optim.Adam([w]))
    loss = (weight(2) * optimizer.state[w]["exp_avg_sq"]).sum()
    optimizer.step()
    with pytest.raises(GraphError, match="changed in place"):
        loss.backward()


def test_zero_grad():
    w, unused = weight(2), tg.ones(1, requires_grad=True)
    optimizer, grad = optim.SGD([w, unused]), w.grad
    optimizer.zero_grad(set_to_none=False)
    assert w.grad.tolist() == grad.tolist() == [0, 0] and unused.grad is None
    optimizer.zero_grad()
    assert w.grad is None


def test_a_closure_is_recorded_even_under_no_grad():
    w = tg.tensor(3.0, requires_grad=True)

    def closure():
        loss = w * w
        loss.backward()
        return loss

    with tg.no_grad():
        loss = optim.SGD([w], lr=0.25).step(closure)
    assert (loss.item(), w.item()) == (9, 1.5)


def test_an_added_group_takes_the_defaults_that_it_does_not_set():
    a, b = weight(1), weight(1)
    optimizer = optim.SGD(iter([("a", a)]), lr=0.5, weight_decay=1)
    optimizer.add_param_group({"params": [("b", b)], "lr": 0.125})
    optimizer.step()
    assert (a.item(), b.item()) == (0, 0.75)
    assert [group["param_names"] for group in optimizer.param_groups] == [["a"], ["b"]]
    assert "'lr': 0.125" in repr(optimizer)


class SignSum(optim.Optimizer):
    """An optimizer as a PyTorch user writes one."""

    def __init__(self, params, lr):
        super().__init__(params, {"lr": lr})

    @tg.no_grad()
    def step(self):
        for group in self.param_groups:
            for p in group["params"]:
                state = self.state[p]
                if len(state) == 0:
                    state["count"], state["sum"] = 0, tg.zeros_like(p)
                state["count"] += 1
                state["sum"].add_(p.grad / p.grad.abs())
                p.add_(state["sum"], alpha=-group["lr"])


def test_a_subclass_steps_and_resumes(tmp_path):
    w = weight(2)
    tg.save(stepped(SignSum([w], lr=0.25)).state_dict(), tmp_path / "state")
    resumed = SignSum([w], lr=9)
    resumed.load_state_dict(tg.load(tmp_path / "state"))
    resumed.step()
    assert w.tolist() == [0.25, 0.25] and resumed.state[w]["count"] == 2


@pytest.mark.parametrize(
    ("make", "error", "words"),
    [
        (lambda w: optim.SGD([]), ValueError, "no parameters"),
        (lambda w: optim.SGD(w), TypeError, "got a Tensor"),
        (lambda w: optim.SGD({w}), TypeError, "fixed order"),
        (lambda w: optim.SGD(w.sum), TypeError, r"model.parameters\(\)"),
        (lambda w: optim.SGD([w.numpy()]), TypeError, "ndarray"),
        (lambda w: optim.SGD([w * 2]), ValueError, "only a leaf"),
        (lambda w: optim.SGD([{"lr": 1}]), TypeError, "'params'"),
        (lambda w: optim.SGD([w], lr=-1), ValueError, "lr must be 0 or more, but got -1"),
        (lambda w: optim.SGD([w], nesterov=True), ValueError, "nesterov needs"),
        (lambda w: optim.SGD([w], 1, 0.9, 0.1, nesterov=True), ValueError, "dampening=0.1"),
        (lambda w: optim.Adam([{"params": w, "eps": float("nan")}]), ValueError, "eps"),
        (lambda w: optim.Adam([w], betas=(0.9, 1)), ValueError, "betas"),
        (lambda w: optim.Adam([w], betas=0.9), ValueError, "betas"),
        (lambda w: optim.AdamW([w], differentiable=True), TypeError, "differentiable"),
        (lambda w: optim.Optimizer([w], {}).step(), NotImplementedError, "must define step"),
    ],
)
def test_bad_arguments_are_named(make, error, words):
    with pytest.raises(error, match=words):
        make(weight(2))


@pytest.mark.parametrize(
    ("make", "words"),
    [
        (lambda: {"weight": weight(2)}, "an optimizer's state_dict"),
        (lambda: optim.Adam([weight(2)]).state_dict(), r"\[1\] parameters.*\[2\]"),
        (lambda: optim.SGD([weight(2), weight(3)]).state_dict(), "betas.*saved by Adam"),
        (
            lambda: stepped(optim.Adam([weight(2), weight(1)], lr=5)).state_dict(),
            r"parameter 1 needs a saved exp_avg of shape \(3,\), but got \(1,\)",
        ),
    ],
)
def test_a_state_that_does_not_fit_changes_nothing(make, words):
    optimizer = stepped(stepped(optim.Adam([weight(2), weight(3)])))
    before = repr(optimizer.state_dict())
    with pytest.raises(ValueError, match=words):
        optimizer.load_state_dict(make())
    assert repr(optimizer.state_dict()) == before


@pytest.mark.parametrize("dtype", [tg.float32, tg.float64])
def test_a_loaded_state_is_a_copy_in_the_parameters_dtype(dtype):
    saved = stepped(optim.Adam([weight(2)])).state_dict()
    before, w = repr(saved), weight(2, dtype=dtype)
    optimizer = optim.Adam([w])
    optimizer.load_state_dict(saved)
    optimizer.step()
    assert repr(saved) == before
    assert [x.dtype for x in optimizer.state[w].values()] == [tg.float32, dtype, dtype]


def named(names, kind=optim.Adam):
    return kind([(name, weight(1)) for name in names])


def test_named_parameters_get_their_own_state_in_any_order():
    saved = named("abc")
    for slope, param in enumerate(saved.param_groups[0]["params"], 1):
        param.grad *= slope
    loaded = named("bca")
    loaded.load_state_dict(stepped(saved).state_dict())
    (group,) = loaded.param_groups
    moments = [loaded.state[param]["exp_avg"].item() for param in group["params"]]
    assert moments == pytest.approx([0.2, 0.3, 0.1]) and group["param_names"] == ["b", "c", "a"]


@pytest.mark.parametrize(
    ("saved", "ours", "kind", "words"),
    [
        ("ab", "ac", optim.Adam, "no parameter named 'c'"),
        ("aab", "aba", optim.Adam, "a name is repeated"),
        ("ab", "ba", optim.LBFGS, "one vector"),
    ],
)
def test_names_that_cannot_be_matched_are_refused(saved, ours, kind, words):
    named(saved, kind).load_state_dict(named(saved, kind).state_dict())
    with pytest.raises(ValueError, match=words):
        named(ours, kind).load_state_dict(named(saved, kind).state_dict())


def test_a_state_without_names_goes_by_position():
    loaded = named("ab")
    loaded.load_state_dict(stepped(optim.Adam([weight(1), weight(1)])).state_dict())
    assert len(loaded.state) == 2 and loaded.param_groups[0]["param_names"] == ["a", "b"]


def test_adamw_stays_adamw_when_it_loads_adams_state():
    w = weight(1)
    optimizer = optim.AdamW([w])
    optimizer.load_state_dict(optim.Adam([w], lr=0.25, weight_decay=1).state_dict())
    optimizer.step()
    assert w.item() == pytest.approx(0.5)


def test_a_deep_copy_goes_on_by_itself():
    w = weight(1)
    twin = stepped(copy.deepcopy(stepped(optim.SGD([w], lr=1, momentum=0.5))))
    assert (w.item(), twin.param_groups[0]["params"][0].item()) == (0, -1.5)
