import pytest

import tinygrad_edu as tg
from tinygrad_edu import nn


@pytest.mark.parametrize("build", [lambda modules: nn.Sequential(*modules), nn.ModuleList])
def test_a_container_behaves_like_a_list(build):
    a, b, c = nn.ReLU(), nn.Tanh(), nn.Linear(1, 1)
    row = build([a, b]).append(a).extend([c])
    assert list(row) == [a, b, a, c] and len(row) == 4
    assert row[1] is b and row[-1] is c
    assert list(row[1:].append(b)) == [b, a, c, b] and type(row[1:]) is type(row)
    row[-3] = c
    assert list(row.state_dict()) == ["1.weight", "1.bias", "3.weight", "3.bias"]
    with pytest.raises(IndexError, match="4 is out of range for 4 modules"):
        row[4]
    with pytest.raises(TypeError, match="holds modules"):
        build([tg.relu])


def test_sequential_runs_a_repeated_module_each_time():
    double = nn.Linear(1, 1, bias=False)
    nn.init.constant_(double.weight, 2)
    assert nn.Sequential(double, double, double)(tg.ones(1)).tolist() == [8]


def test_sequential_takes_names():
    model = nn.Sequential({"first": nn.ReLU(), "second": nn.Linear(1, 1, bias=False)})
    assert model[1] is model.second and list(model[1:].state_dict()) == ["second.weight"]
    with pytest.raises(KeyError, match="unused name"):
        nn.Sequential({"forward": nn.ReLU()})
