import numpy as np
import pytest

import tinygrad_edu as tg
from tinygrad_edu import optim

SHAPES = [(3, 7), (7, 3), (4, 4), (1, 5)]


def weights_after(steps, library, options, dtype):
    random = np.random.default_rng(0)

    def draw():
        return [library.tensor(random.standard_normal(shape).astype(dtype)) for shape in SHAPES]

    params = [x.requires_grad_() for x in draw()]
    optimizer = library.optim.Muon(params, **options)
    for _ in range(steps):
        for param, grad in zip(params, draw()):
            param.grad = grad
        optimizer.step()
    return [param.detach().numpy() for param in params]


@pytest.mark.parametrize(("dtype", "tolerance"), [("float64", 1e-10), ("float32", 1e-4)])
@pytest.mark.parametrize(
    "options",
    [
        {},
        {"lr": 0.1, "momentum": 0.6, "nesterov": False, "weight_decay": 0.0},
        {"lr": 0.1, "adjust_lr_fn": "match_rms_adamw"},
        {"lr": 0.1, "ns_coefficients": (1.5, -0.5, 0.0), "ns_steps": 3, "eps": 10.0},
    ],
    ids=str,
)
def test_follows_pytorch_without_its_rounding_to_bfloat16(
    torch, monkeypatch, options, dtype, tolerance
):
    monkeypatch.setattr(torch.Tensor, "bfloat16", torch.Tensor.clone)
    for ours, theirs in zip(*(weights_after(20, lib, options, dtype) for lib in (tg, torch))):
        np.testing.assert_allclose(ours, theirs, atol=tolerance, strict=True)


def test_a_weak_direction_gets_about_as_long_a_step_as_a_strong_one():
    w = tg.zeros(3, 3, requires_grad=True)
    w.grad = tg.diag(tg.tensor([100.0, -1.0, 0.0]))
    optim.Muon([w], lr=1).step()
    np.testing.assert_allclose(w.numpy(), np.diag([-1, 1, 0]), rtol=0.35)


def test_a_zero_gradient_only_decays():
    w = tg.ones(2, 3, requires_grad=True)
    w.grad = tg.zeros(2, 3)
    optim.Muon([w], lr=0.5, weight_decay=1).step()
    assert w.tolist() == [[0.5] * 3] * 2


def test_what_it_cannot_update_is_refused():
    with pytest.raises(ValueError, match=r"only matrices, but got shape \(3,\)"):
        optim.Muon([tg.zeros(3, requires_grad=True)])
    with pytest.raises(ValueError, match="adjust_lr_fn must be"):
        optim.Muon([tg.zeros(3, 3, requires_grad=True)], adjust_lr_fn="adam")
