"""Building, walking and freezing a tree of modules."""

from collections import OrderedDict

import pytest

import tinygrad_edu as tg
from tinygrad_edu import nn


def mlp(nn):
    return nn.Sequential(nn.Linear(3, 4), nn.Tanh(), nn.Linear(4, 2))


def test_apply_goes_from_the_leaves_up():
    model, seen = nn.Sequential(mlp(nn), nn.ReLU()), []
    assert model.apply(seen.append) is model
    assert seen == [*model[0], model[0], model[1], model]
    assert model.get_submodule("0.2") is model[0][2]


def test_freezing_and_thawing():
    model = mlp(nn).requires_grad_(False)
    model[2].requires_grad_()
    model(tg.ones(3)).sum().backward()
    assert [p.grad is not None for p in model.parameters()] == [False, False, True, True]


def test_containers_have_pytorchs_keys_and_order(torch):
    def described(library):
        nn, one = library.nn, library.ones(1)
        model = nn.ModuleDict({"z": nn.Linear(1, 1), "a": nn.ParameterList([one, one * 2])})
        model["sorted"] = nn.ParameterDict({"b": one, "a": nn.Parameter(one * 3)})
        model.update([("kept", nn.ParameterDict(OrderedDict(b=one, a=one)))])
        model["a"].append(one * 4).extend([one * 5])
        model["a"][0] = one * 6
        model["kept"]["c"] = one
        model.pop("z")
        model.register_parameter("own", nn.Parameter(one))
        return [
            [(name, p.item(), p.requires_grad) for name, p in model.named_parameters()],
            [list(model.keys()), len(model), "a" in model, "z" in model, "training" in model],
            [model["a"][-1].item(), len(model["a"][1:]), model["sorted"].a.item()],
            [(name, p.item()) for name, p in model["kept"].items()],
        ]

    assert described(tg) == described(torch)


@pytest.mark.parametrize(
    "act, error, message",
    [
        (lambda: nn.ModuleDict({"a": 3}), TypeError, "must be a Module"),
        (lambda: nn.ModuleDict({"a.b": nn.ReLU()}), KeyError, "without dots"),
        (lambda: nn.ModuleDict({"keys": nn.ReLU()}), KeyError, "unused name"),
        (lambda: nn.ModuleDict()["training"], KeyError, "training"),
        (lambda: nn.ParameterList([tg.ones(1)])[1], IndexError, "out of range"),
        (lambda: nn.ReLU().register_parameter("w", tg.ones(1)), TypeError, "must be a Parameter"),
        (lambda: mlp(nn).get_submodule("0.weight"), AttributeError, "no module at '0.weight'"),
        (lambda: nn.ReLU().cuda(), NotImplementedError, "CPU only"),
        (lambda: nn.ReLU().half(), NotImplementedError, "no half precision: use float32"),
    ],
)
def test_mistakes_are_named(act, error, message):
    with pytest.raises(error, match=message):
        act()
