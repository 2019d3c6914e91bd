"""`compile` in each of the ways in which PyTorch's programs use it."""

import copy
import pickle
import subprocess
import sys

import pytest

import tinygrad_edu as tg
from tinygrad_edu import nn
from tinygrad_edu.porting.check import lacking_in

from .cases import X
from .helpers import assert_same


class Net(nn.Module):
    def __init__(self):
        super().__init__()
        self.source, self.dropout, self.block_size = nn.Linear(5, 2), nn.Dropout(1.0), 8

    def forward(self, x):
        return self.dropout(self.source(x).tanh())


def double(x):
    return x * 2


def assert_replays(compiled, f, program=None):
    for x in tg.tensor(X):
        assert_same(compiled(x), f(x))
    assert (program or compiled).why() == "it was the first call"


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"mode": "max-autotune", "dynamic": True, "fullgraph": True},
        {"backend": "inductor", "options": {"epilogue_fusion": True}},
    ],
)
def test_a_call_and_a_decorator_take_the_usual_keywords(options):
    assert_replays(tg.compile(model=double, native=False, **options), double)
    assert_replays(tg.compile(native=False, **options)(double), double)


def test_a_decorator_keeps_its_options():
    assert tg.compile(disable=True)(double) is double
    with pytest.raises(RuntimeError, match="item"):
        tg.compile(fullgraph=True)(lambda x: x.item())(tg.ones(1))


@pytest.mark.parametrize("options", [{"backend": double}, {"shapes_spec": 1}])
def test_other_keywords_raise(options):
    with pytest.raises(TypeError, match=next(iter(options))):
        tg.compile(double, **options)


def test_a_decorated_method_serves_each_object():
    class Decorated(Net):
        forward = tg.compile(Net.forward, fullgraph=True, native=False)

    first, second, x = Decorated().eval(), Decorated().eval(), tg.tensor(X)
    for model in [first, second] * 3:
        assert_same(model(x), Net.forward(model, x))


def test_a_compiled_module_acts_as_the_module():
    model, x = Net(), tg.tensor(X)
    compiled = tg.compile(model, fullgraph=True, native=False)
    assert compiled._orig_mod is model and compiled.source is model.source
    assert list(map(id, compiled.parameters())) == list(map(id, model.parameters()))
    compiled.block_size //= 2
    assert model.block_size == 4
    for training in True, False, True, False:
        assert compiled.train(training) is compiled and model.training == training
        assert_same(compiled(x), model(x))
    other = Net().eval()
    compiled.load_state_dict(other.state_dict())
    assert_same(compiled(x), other(x))
    Net().load_state_dict(compiled.state_dict())


@pytest.mark.parametrize("duplicate", [copy.deepcopy, lambda x: pickle.loads(pickle.dumps(x))])
def test_a_module_compiles_in_place_and_its_copy_has_its_own_weights(duplicate):
    model = Net().eval()
    assert model.compile(fullgraph=True, native=False) is None
    assert list(model.state_dict()) == ["source.weight", "source.bias"]
    assert_replays(model, lambda x: Net.forward(model, x), model.forward)
    twin = duplicate(model)
    twin.source.bias.data += 1
    assert_replays(twin, lambda x: Net.forward(twin, x), twin.forward)


def test_compiled_parts_inside_a_compiled_function():
    first, second = Net().eval(), tg.compile(nn.Linear(2, 2), native=False)
    first.compile(native=False)

    def f(x):
        return second(first(x))

    f(tg.tensor(X[0]))
    assert_replays(tg.compile(f, fullgraph=True, native=False), f)


SCRIPT = """
import sys, torch
assert not {"numba", "scipy", "tinygrad_edu.compiler"} & {*sys.modules}
sys.modules["numba"] = None

@torch.compile
def f(x):
    return x.exp()

print("exp(" in f.source(torch.ones(2)))
torch.compile(torch.nn.Linear(2, 2), mode="reduce-overhead")(torch.ones(2))
"""


def test_under_run_without_the_extra_one_line_says_what_to_install(tmp_path):
    (script := tmp_path / "train.py").write_text(SCRIPT)
    command = [sys.executable, "-m", "tinygrad_edu", "run", script]
    result = subprocess.run(command, capture_output=True, text=True)
    assert result.stdout == "True\n"
    assert 'pip install -e ".[compile]"' in result.stderr.splitlines()[-1]


def test_check_names_only_the_settings_of_pytorchs_compiler(tmp_path):
    (script := tmp_path / "train.py").write_text(SCRIPT + "torch._dynamo.reset()\n")
    (found,) = lacking_in(script)
    assert "torch._dynamo.reset: tinygrad-edu has a compiler with no such settings" in found
