"""The tools see a checkpointed graph as they see the plain one."""

import pytest

import tinygrad_edu as tg
from tinygrad_edu import nn, study
from tinygrad_edu.testing import find_wrong_gradient


def loss_of(wrap):
    tg.manual_seed(0)
    rnn, head = nn.LSTM(3, 4), nn.Sequential(nn.Dropout(), nn.Linear(4, 2), nn.Tanh())
    loss = wrap(lambda x: wrap(head)(rnn(x)[0]).exp())(tg.randn(5, 2, 3)).sum()
    return loss, {"rnn": rnn, "head": head}


@pytest.mark.parametrize("tool", [study.explain, study.diagnose, study.draw, study.measure])
def test_a_tool_says_the_same_and_backward_still_works(tool):
    seen = []
    for wrap in tg.checkpoint, lambda f: f:
        loss, names = loss_of(wrap)
        text = str(tool(loss, names=names))
        loss.backward()
        seen.append((text, names["rnn"].weight_hh_l0.grad.tolist()))
        with pytest.raises(RuntimeError, match="freed by a backward pass"):
            tool(loss)
    assert seen[0] == seen[1]


def test_a_wrong_backward_function_is_found_among_forgotten_nodes():
    class Square(tg.Op):
        def forward(self, x):
            return x * x

        def backward(self, grad, out, x):
            return grad * x

    f = tg.checkpoint(lambda x: Square()(tg.checkpoint(lambda x: x.sin().exp())(x)).tanh())
    (guilty,) = find_wrong_gradient(f, [tg.tensor([0.1, -0.5])])
    assert guilty.startswith("Square at")
