"""`core.py` runs alone, and it is the library's real engine."""

import shutil
import subprocess
import sys

import numpy as np
import pytest

import tinygrad_edu as tg
from tinygrad_edu import core
from tinygrad_edu.engine.op import REGISTRY
from tinygrad_edu.testing import assert_close

CORE_OPS = [cls for cls in core.Op.__subclasses__() if cls.__module__ == core.__name__]
MASK = np.triu(np.ones((3, 3), bool), 1)


def attention_loss(x, w):
    """It uses every op of the core, in a way that both kinds of Tensor understand."""
    q = (x @ w).tanh()
    weights = (q @ q.permute(1, 0) / 2).masked_fill(MASK, -np.inf).softmax(-1)
    out = (weights @ x).reshape(2, 6)
    return -(1 + out * out).log().sum() - (2 * w).sum() + (1 - 3 / (w * w + 1)).sum()


def arrays():
    random = np.random.default_rng(0)
    return random.normal(size=(3, 4)), random.normal(size=(4, 4))


def test_a_copy_of_the_file_trains_a_model_with_only_numpy(tmp_path):
    shutil.copy(core.__file__, tmp_path)
    program = (
        "import runpy, sys; runpy.run_path('core.py', run_name='__main__');"
        "assert 'tinygrad_edu' not in sys.modules"
    )
    out = subprocess.check_output([sys.executable, "-I", "-c", program], cwd=tmp_path, text=True)
    lines = out.splitlines()
    assert (lines[0], lines[-1]) == ("step   0: loss 3.039", "step 200: loss 0.005")


def test_its_gradients_agree_with_finite_differences():
    x, w = arrays()
    weight = core.Tensor(w, requires_grad=True)
    attention_loss(core.Tensor(x), weight).backward()
    expected = np.zeros_like(w)
    for index in np.ndindex(w.shape):
        step = np.zeros_like(w)
        step[index] = 1e-6
        ahead, behind = (
            attention_loss(core.Tensor(x), core.Tensor(v)) for v in (w + step, w - step)
        )
        expected[index] = (ahead.data - behind.data) / 2e-6
    assert_close(weight.grad, expected, rtol=1e-6, atol=1e-7)


def test_it_undoes_broadcasting_and_adds_to_grad():
    bias = core.Tensor([1.0, 2.0, 3.0], requires_grad=True)
    for _ in range(2):
        (np.ones((4, 3)) * bias).sum().backward()
    assert bias.grad.tolist() == [8, 8, 8]
    with pytest.raises(ValueError, match="single number"):
        (bias * 2).backward()


@pytest.mark.parametrize("op", CORE_OPS, ids=lambda op: op.__name__)
def test_the_library_has_no_second_definition_of_an_op(op):
    (ours,) = [cls for cls in REGISTRY if cls.__name__ == op.__name__]
    assert ours.forward is op.forward and ours.backward is op.backward


def test_the_library_executes_the_cores_functions():
    ran = set()

    def note(frame, event, argument):
        if event == "call" and frame.f_code.co_filename == core.__file__:
            ran.add(frame.f_code.co_qualname)

    x, w = (tg.tensor(array, requires_grad=True) for array in arrays())
    before = sys.getprofile()
    sys.setprofile(note)
    try:
        attention_loss(x, w + w[0]).backward()
    finally:
        sys.setprofile(before)
    ops = {f"{op.__name__}.{method}" for op in CORE_OPS for method in ("forward", "backward")}
    operators = {f"Tensor.__{name}__" for name in ("add", "sub", "mul", "rmul", "truediv", "neg")}
    graph = {"Op.__call__", "arrays_and_nodes", "Node.__init__", "Node.input_gradients"}
    backward = {"topological_order", "BackwardPass.run", "BackwardPass.accumulate"}
    assert ran >= ops | operators | graph | backward | {"Node.unbroadcast"}
    assert isinstance(x, core.Tensor)


def test_an_op_that_was_written_for_the_core_works_in_the_library():
    class Scale(core.Op):
        def __init__(self, factor):
            self.factor = factor

        def forward(self, x):
            return self.factor * x * x

        def backward(self, grad, out, x):
            return grad * 2 * self.factor * x

    assert tg.grad(tg.grad(Scale(3)))(1.0) == 6
