"""The checks cover a module's weights, and leave the module as it was."""

import tinygrad_edu as tg
from tinygrad_edu import nn
from tinygrad_edu.testing import check_op, gradcheck

from .helpers import failure


class Scale(tg.Op):
    def forward(self, x, w):
        return x * w

    def backward(self, grad, out, x, w):
        return grad * w, -grad * x


class Scaling(nn.Module):
    def __init__(self, scale):
        super().__init__()
        self.weight, self.scale = nn.Parameter(tg.tensor(0.7)), scale

    def forward(self, x):
        return self.scale(x, self.weight)


def test_weights_are_checked_and_left_as_they_were():
    module, x = Scaling(Scale()), tg.tensor([1.0, 2.0])
    array, node = module.weight._value, module.weight._node
    for message in failure(module), failure(module, [x], check=gradcheck):
        assert "wrong for the parameter weight" in message and "sign is flipped" in message
    assert "weight 0 of shape ()" in failure(lambda x: module(x), [x], check=gradcheck)
    assert "no gradient arrives" in failure(Scaling(lambda x, w: x * w.detach()))
    assert module.weight._value is array and module.weight._node is node
    assert module.weight.grad is None


def test_right_modules_pass():
    assert gradcheck(nn.Embedding(4, 2), [tg.tensor([1, 1, 3])])
    model = nn.Sequential(nn.Linear(3, 2), nn.Tanh(), nn.LayerNorm(2))
    report = check_op(model, lambda draw: [draw.floats((2, 3))], examples=5)
    assert {"weights", "vmap", "forward mode", "nestings"} <= report.checked


def test_a_modules_running_statistics_are_left_as_they_were():
    norm = nn.BatchNorm1d(2)
    assert gradcheck(norm, [tg.randn(3, 2)], order=1)
    assert norm.running_mean.tolist() == [0, 0] and norm.num_batches_tracked.item() == 0
