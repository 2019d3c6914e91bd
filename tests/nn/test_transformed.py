"""A module inside `checkpoint`, `program` or another transform is still a module."""

import copy
import pickle

import pytest

import tinygrad_edu as tg
from tinygrad_edu import nn

from .conftest import assert_close

X = tg.tensor([[1.0, 2.0], [0.5, -1.0], [3.0, 0.0]])
TRANSFORMS = {
    "checkpoint": tg.checkpoint,
    "program": tg.program,
    "vmap": lambda module: tg.vmap(func=module, in_dims=0),
    "jacobian": tg.jacobian,
    "jacfwd": tg.jacfwd,
    "func.jacrev": tg.func.jacrev,
    "func.hessian": tg.func.hessian,
    "no_grad": tg.no_grad(),
    "nested": lambda module: tg.program(tg.checkpoint(module)),
}
each_transform = pytest.mark.parametrize("transform", TRANSFORMS.values(), ids=TRANSFORMS)


def owner_of(block):
    model = nn.Module()
    model.block = block
    return model


def block():
    layers = nn.Sequential(nn.Linear(2, 2), nn.Tanh())
    layers.register_buffer("count", tg.zeros(()))
    return layers


@each_transform
def test_the_owner_saves_loads_and_lists_the_weights_under_the_bare_keys(transform):
    inner, bare = block(), owner_of(block())
    model = owner_of(transform(inner))
    assert list(model.state_dict()) == ["block.count", "block.0.weight", "block.0.bias"]
    assert dict(model.named_modules()).keys() == dict(bare.named_modules()).keys()
    assert list(map(id, model.parameters())) == list(map(id, inner.parameters()))
    assert [name for name, _ in model.block.named_buffers()] == ["count"]
    model.load_state_dict(bare.state_dict())
    assert_close(model.block(X), transform(bare.block)(X))
    model.eval().double()
    assert not (inner[1].training or model.block.training)
    assert inner[0].weight.dtype == tg.float64


@each_transform
@pytest.mark.parametrize("clone", [copy.deepcopy, lambda x: pickle.loads(pickle.dumps(x))])
def test_a_copy_has_the_transform_and_weights_of_its_own(transform, clone):
    model = owner_of(transform(block()))
    before = [model.block(X) for _ in range(3)][-1]
    twin = clone(model)
    assert_close(twin.block(X), before)
    nn.init.zeros_(twin.block[0].weight)
    assert not tg.allclose(twin.block(X), before)
    assert_close(model.block(X), before)


def test_gradients_of_a_checkpointed_copy_go_to_the_copy():
    inner = block()
    model = nn.Sequential(tg.checkpoint(inner))
    twin = copy.deepcopy(model)
    twin(X).sum().backward()
    assert inner[0].weight.grad is None
    inner(X).sum().backward()
    assert_close(twin[0][0].weight.grad, inner[0].weight.grad)


def test_attributes_hooks_and_stand_ins_reach_the_inner_module():
    inner, calls = nn.Linear(2, 2), []
    wrapped = tg.checkpoint(inner)
    assert wrapped.eval() is wrapped.to("cpu") is wrapped.apply(calls.append) is wrapped
    assert calls == [inner] and wrapped.in_features == 2
    wrapped.bias = nn.Parameter(tg.ones(2))
    handle = wrapped.register_forward_hook(lambda module, args, out: out * 2)
    assert_close(tg.func.functional_call(wrapped, {"weight": tg.eye(2)}, X), (X + 1) * 2)
    handle.remove()
    assert_close(wrapped(X), X @ inner.weight.T + 1)


def test_a_program_of_a_module_still_shows_its_source():
    assert "tanh" in tg.program(block()).source(X)


def test_a_second_way_to_call_a_module_adds_no_keys():
    model = owner_of(nn.Linear(2, 2))
    model.fast, model.whole = tg.program(model.block), tg.program(model)
    assert list(model.eval().state_dict()) == ["block.weight", "block.bias"]
    twin = copy.deepcopy(model)
    assert twin.fast.weight is twin.block.weight is not model.block.weight
