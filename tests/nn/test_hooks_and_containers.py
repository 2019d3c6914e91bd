"""Hooks, containers and the other conveniences of a module."""

import copy
from collections import OrderedDict

import pytest

import tinygrad_edu as tg
from tinygrad_edu import nn

from .conftest import normal


def mlp(nn):
    return nn.Sequential(nn.Linear(3, 4), nn.Tanh(), nn.Linear(4, 2))


def test_forward_hooks_see_and_replace(compare):
    def call(model, x):
        seen = []
        model[0].register_forward_pre_hook(lambda module, args: args[0] * 2)
        model[1].register_forward_hook(lambda module, args, out: out + args[0])
        model[1].register_forward_hook(lambda module, args, out: seen.extend([*args, out]))
        removed = model.register_forward_hook(lambda module, args, out: -out)
        first = model(x)
        removed.remove()
        removed.remove()
        return first, model(x), seen

    compare(mlp, normal(5, 3), call=call)


@pytest.mark.filterwarnings("ignore:Full backward hook is firing")
@pytest.mark.parametrize("create_graph", [False, True])
def test_backward_hooks_see_and_replace(compare, create_graph):
    def call(model, x):
        library, seen = tg if isinstance(x, tg.Tensor) else pytest.importorskip("torch"), []
        model[1].register_full_backward_hook(lambda module, ins, outs: (ins[0].relu(),))
        for layer in model:
            layer.register_full_backward_hook(lambda module, ins, outs: seen.extend(ins + outs))
        out, weights = model(x) ** 2 + model(x.detach()), [x, *model.parameters()]
        grads = library.autograd.grad(out.sum(), weights, None, True, create_graph)
        assert sum(grad is None for grad in seen) == 1
        return out, grads, [grad.detach() for grad in seen if grad is not None]

    compare(mlp, normal(5, 3), call=call)


def test_a_backward_hook_takes_several_inputs_and_outputs():
    class Both(nn.Module):
        def forward(self, x, times, y):
            return x * times + y, "text", y * 2

    model, seen = Both(), []
    model.register_full_backward_hook(lambda module, *grads: seen.extend(grads))
    x, y = (tg.ones(1, dtype=dtype, requires_grad=True) for dtype in (tg.float32, tg.float64))
    total, text, doubled = model(x, 3, y)
    (total + doubled * 5).backward()
    assert [[g and g.item() for g in grads] for grads in seen] == [[3, None, 11], [1, None, 5]]
    assert (text, x.grad.dtype) == ("text", tg.float32)

    model.register_full_backward_hook(lambda module, ins, outs: ins[0])
    with pytest.raises(TypeError, match="a tuple of 3"):
        model(x, 3, y)[0].backward()


def test_hooks_belong_to_one_module():
    layer, other, calls = nn.Tanh(), nn.Tanh(), []
    twin = copy.deepcopy(layer)
    layer.register_forward_hook(lambda module, args, out: calls.append(module))
    for module in (layer, other, twin):
        module(tg.ones(1))
    assert calls == [layer]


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
