"""Forward and backward hooks on modules."""

import copy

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
