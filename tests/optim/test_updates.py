"""The update rules, held to PyTorch's."""

import numpy as np
import pytest

import tinygrad_edu as tg
from tinygrad_edu import optim
from tinygrad_edu.ops.fused.kernels import BLOCK

SHAPES = [(), (5,), (3, 4), (0, 2), (BLOCK // 100 + 7, 100)]  # the last takes two blocks
CASES = [
    ("SGD", {}),
    ("SGD", {"lr": 0.1, "weight_decay": 0.1, "maximize": True}),
    ("SGD", {"lr": 0.1, "momentum": 0.9}),
    ("SGD", {"lr": 0.1, "momentum": 0.8, "dampening": 0.3, "weight_decay": 0.05}),
    ("SGD", {"lr": 0.1, "momentum": 0.9, "nesterov": True, "weight_decay": 0.05}),
    ("Adam", {}),
    ("Adam", {"lr": 0.1, "betas": (0.5, 0.7), "eps": 0.1, "weight_decay": 0.2}),
    ("Adam", {"lr": 0.1, "betas": (0.0, 0.0), "foreach": False}),
    ("Adam", {"lr": 0.1, "betas": (0.9, 0.6), "amsgrad": True}),
    ("Adam", {"lr": 0.1, "weight_decay": 0.2, "maximize": True}),
    ("Adam", {"lr": 0.1, "weight_decay": 0.2, "decoupled_weight_decay": True}),
    ("RMSprop", {}),
    ("RMSprop", {"alpha": 0.8, "eps": 0.1, "weight_decay": 0.2, "momentum": 0.7}),
    ("RMSprop", {"alpha": 0.9, "centered": True, "momentum": 0.5, "maximize": True}),
    ("Adagrad", {}),
    ("Adagrad", {"lr_decay": 0.1, "weight_decay": 0.2, "initial_accumulator_value": 0.5}),
    ("Adadelta", {}),
    ("Adadelta", {"rho": 0.7, "eps": 0.01, "weight_decay": 0.2, "maximize": True}),
    ("AdamW", {}),
    ("AdamW", {"lr": 0.1, "betas": (0.9, 0.6), "weight_decay": 0.3, "amsgrad": True}),
]
each_case = pytest.mark.parametrize(("name", "options"), CASES, ids=str)


class Run:
    """An optimizer of either library, with two groups and gradients that depend on the step."""

    def __init__(self, library, name, options, dtype="float64", weights=None):
        self.library, self.dtype = library, dtype
        weights = weights or self.draw(seed=1000)
        self.params = [library.tensor(weight, requires_grad=True) for weight in weights]
        groups = [{"params": self.params[:2], "lr": 0.03}, {"params": self.params[2:]}]
        self.optimizer = getattr(library.optim, name)(groups, **options)

    def draw(self, seed):
        random = np.random.default_rng(seed)
        return [np.asarray(random.standard_normal(shape), self.dtype) for shape in SHAPES]

    def advance(self, steps):
        for step in steps:
            for param, grad in zip(self.params, self.draw(step)):
                param.grad = self.library.tensor(grad)
            if step % 3 == 0:
                self.params[1].grad = None  # so its own count of steps falls behind
            self.optimizer.step()
        return [param.detach().numpy().copy() for param in self.params]


def assert_close(ours, theirs, tolerance=1e-10):
    for our, their in zip(ours, theirs, strict=True):
        np.testing.assert_allclose(our, their, rtol=tolerance, atol=tolerance, strict=True)


def converted(state_dict, library):
    state = {
        index: {name: library.tensor(value.numpy()) for name, value in entry.items()}
        for index, entry in state_dict["state"].items()
    }
    return state_dict | {"state": state}


@each_case
def test_follows_pytorch_for_20_steps(torch, name, options):
    ours, theirs = Run(tg, name, options), Run(torch, name, options)
    for step in range(20):
        assert_close(ours.advance([step]), theirs.advance([step]))

    our, their = ours.optimizer.state_dict(), theirs.optimizer.state_dict()
    assert our["state"].keys() == their["state"].keys()
    for index, state in our["state"].items():
        assert list(state) == list(their["state"][index])
        assert_close(*([x.numpy() for x in s.values()] for s in (state, their["state"][index])))
    for our_group, their_group in zip(our["param_groups"], their["param_groups"], strict=True):
        assert our_group.items() <= their_group.items()
        kernels = {"capturable", "differentiable", "foreach", "fused"}
        assert their_group.keys() - our_group.keys() <= kernels


@pytest.mark.parametrize(("name", "options"), [CASES[4], CASES[5], CASES[12], CASES[-1]], ids=str)
def test_follows_pytorch_in_float32(torch, name, options):
    ours, theirs = (Run(library, name, options, "float32") for library in (tg, torch))
    assert_close(ours.advance(range(40)), theirs.advance(range(40)), 2e-5)


@each_case
def test_resumes_from_a_file_bit_for_bit(name, options, tmp_path):
    first = Run(tg, name, options, "float32")
    second = Run(tg, name, {}, "float32", weights=first.advance(range(10)))
    tg.save(first.optimizer.state_dict(), tmp_path / "state")
    second.optimizer.load_state_dict(tg.load(tmp_path / "state"))
    assert_close(second.advance(range(10, 20)), first.advance(range(10, 20)), 0)


@each_case
def test_state_moves_to_pytorch_and_back(torch, name, options, tmp_path):
    ours = Run(tg, name, options)
    theirs = Run(torch, name, {}, weights=ours.advance(range(7)))
    tg.save(ours.optimizer.state_dict(), tmp_path / "state")
    theirs.optimizer.load_state_dict(converted(tg.load(tmp_path / "state"), torch))
    ours = Run(tg, name, {}, weights=theirs.advance(range(7, 14)))
    ours.optimizer.load_state_dict(converted(theirs.optimizer.state_dict(), tg))
    assert_close(ours.advance(range(14, 20)), Run(torch, name, options).advance(range(20)))


@each_case
def test_writes_through_a_strided_view_and_leaves_the_gradient_alone(name, options):
    memory, grad = tg.randn(6, 4).numpy(), tg.randn(3, 4).T
    before, grad_before = memory.copy(), grad.tolist()
    strided = tg.from_numpy(memory[::2].T).requires_grad_()
    dense = tg.tensor(memory[::2].T, requires_grad=True)
    optimizer = getattr(optim, name)([strided, dense], **options)
    strided.grad = dense.grad = grad
    for _ in range(3):
        optimizer.step()
    assert memory[::2].T.tolist() == dense.tolist() != before[::2].T.tolist()
    assert memory[1::2].tolist() == before[1::2].tolist()
    assert grad.tolist() == grad_before


@pytest.mark.parametrize("name", ["SGD", "Adam", "AdamW", "RMSprop", "Adagrad", "Adadelta"])
def test_numpy_options_do_not_widen_the_arithmetic(name):
    plain = {"lr": 0.1, "weight_decay": 0.3}
    wide = {key: np.float64(value) for key, value in plain.items()}
    assert_close(*(Run(tg, name, o, "float32").advance(range(3)) for o in (plain, wide)), 0)


def test_adams_first_step_is_the_rate_whatever_the_gradients_size():
    w = tg.zeros(3, requires_grad=True)
    w.grad = tg.tensor([1e-3, -1e3, 0.0])
    optim.Adam([w], lr=0.5).step()
    assert w.tolist() == pytest.approx([-0.5, 0.5, 0], abs=1e-4)


def test_moments_that_get_no_more_gradient_reach_zero():
    w = tg.zeros(2, requires_grad=True)
    optimizer = optim.Adam([w], betas=(0.9, 0.9))
    w.grad = tg.tensor([1.0, 1e-10])
    for _ in range(1100):
        optimizer.step()
        w.grad[0] = 0
    state = optimizer.state[w]
    assert state["exp_avg"].tolist() == pytest.approx([0, 1e-10], rel=1e-4, abs=0)
    assert state["exp_avg_sq"].tolist() == pytest.approx([0, 1e-20], rel=1e-4, abs=0)


def test_an_infinite_gradient_gives_nan_and_no_numpy_warning():
    w = tg.zeros(2, requires_grad=True)
    w.grad = tg.tensor([np.inf, 1e30])
    optim.Adam([w]).step()
    np.testing.assert_array_equal(w.numpy(), [np.nan, 0])
