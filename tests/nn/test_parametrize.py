import copy
import pickle

import pytest

import tinygrad_edu as tg
from tests.nn.conftest import assert_close, normal
from tinygrad_edu import nn
from tinygrad_edu.nn.utils import parametrize

pytestmark = pytest.mark.filterwarnings("ignore::FutureWarning")  # PyTorch's older weight_norm


def symmetric(nn):
    class Symmetric(nn.Module):
        def forward(self, x):
            return x.triu() + x.triu(1).T

        def right_inverse(self, weight):
            return weight.triu()

    return Symmetric()


def chained(nn):
    layer, register = nn.Linear(3, 3), nn.utils.parametrize.register_parametrization
    register(layer, "weight", symmetric(nn))
    register(layer, "weight", nn.Linear(3, 3))
    return register(layer, "bias", nn.Softplus())


def spellings(nn):
    return nn.utils.weight_norm, nn.utils.parametrizations.weight_norm


def test_chains_have_pytorchs_keys_values_and_gradients(compare):
    compare(chained, normal(2, 3))


@pytest.mark.parametrize("dim", [0, 1, -1, None])
@pytest.mark.parametrize("spelling", [0, 1])
def test_weight_norm_has_pytorchs_keys_values_and_gradients(compare, spelling, dim):
    compare(lambda nn: spellings(nn)[spelling](nn.Conv1d(2, 3, 2), dim=dim), normal(2, 2, 5))


@pytest.mark.parametrize("spelling", [0, 1])
def test_weight_norm_of_a_recurrent_layer_and_of_a_vector(compare, spelling):
    def build(nn):
        norm = spellings(nn)[spelling]
        return norm(norm(nn.GRU(2, 3), "weight_hh_l0"), "bias_ih_l0")

    compare(build, normal(4, 2, 2))


@pytest.mark.parametrize("spelling", [0, 1])
def test_weight_norm_comes_and_goes_without_changing_the_layer(spelling):
    layer, x = nn.Linear(3, 2), tg.randn(4, 3)
    before, twin = layer(x), copy.deepcopy(spellings(nn)[spelling](layer))
    assert tg.allclose(tg.program(layer)(x), before, atol=1e-6)
    (nn.utils.remove_weight_norm, parametrize.remove_parametrizations)[spelling](layer, "weight")
    assert type(layer) is nn.Linear and list(layer.state_dict()) == ["bias", "weight"]
    assert layer.weight.requires_grad and len(twin.state_dict()) == 3
    assert tg.allclose(layer(x), before, atol=1e-6) and tg.allclose(twin(x), before, atol=1e-6)


@pytest.mark.parametrize("leave", [True, False])
def test_assigning_and_removing_follow_pytorch(torch, leave):
    values, found = normal(3, 3), []
    for library in (tg, torch):
        tools, layer = library.nn.utils.parametrize, library.nn.Linear(3, 3).double()
        weight = layer.weight
        tools.register_parametrization(layer, "weight", symmetric(library.nn))
        layer.weight = library.tensor(values)
        seen = repr(layer), layer.weight
        tools.remove_parametrizations(layer, "weight", leave)
        assert layer.weight is weight and not tools.is_parametrized(layer)
        found.append((*seen, weight))
    assert found[0][0] == found[1][0]
    for ours, theirs in zip(found[0][1:], found[1][1:]):
        assert_close(ours, theirs)


def test_a_buffer_stays_a_buffer_and_a_cached_weight_is_computed_once():
    norm = parametrize.register_parametrization(nn.BatchNorm1d(2), "running_var", nn.Softplus())
    assert "parametrizations.running_var.original" in dict(norm.named_buffers())
    with parametrize.cached():
        assert norm.running_var is norm.running_var
    assert norm.running_var is not norm.running_var


def test_mistakes_are_named_and_change_nothing():
    layer = nn.Linear(3, 2)
    with pytest.raises(ValueError, match="unsafe=True"):
        parametrize.register_parametrization(layer, "weight", nn.Flatten(0))
    with pytest.raises(ValueError, match="no parameter or buffer 'wieght'"):
        parametrize.register_parametrization(layer, "wieght", nn.Tanh())
    with pytest.raises(ValueError, match="not parametrized"):
        parametrize.remove_parametrizations(layer, "weight")
    assert type(layer) is nn.Linear and layer.weight.shape == (2, 3)
    with pytest.raises(RuntimeError, match="needs right_inverse"):
        chained(nn).bias = tg.ones(3)
    with pytest.raises(ValueError, match="lazy layer"):
        nn.utils.weight_norm(nn.LazyLinear(2))


def test_a_transform_does_not_take_a_cached_weight_for_a_constant():
    layer, x = nn.utils.parametrizations.weight_norm(nn.Linear(2, 2)), tg.ones(2)
    weights, program = dict(layer.named_parameters()), tg.program(layer)
    gradient = tg.func.grad(lambda weights: tg.func.functional_call(layer, weights, x).sum())
    expected = gradient(weights)
    with parametrize.cached():
        layer(x), program(x), program(x)
        assert all(map(tg.equal, gradient(weights).values(), expected.values()))
    layer.weight = tg.eye(2)
    assert tg.allclose(program(x), x + layer.bias)


each_weight_norm = pytest.mark.parametrize(
    "weight_norm", [nn.utils.weight_norm, nn.utils.parametrizations.weight_norm]
)


@each_weight_norm
@pytest.mark.parametrize(
    "write",
    [
        lambda w: nn.init.constant_(w, 0.5),
        lambda w: nn.init.orthogonal_(w),
        lambda w: w.data.normal_(),
        lambda w: w.detach()[0].zero_(),
        tg.no_grad()(lambda w: w.mul_(2)),
        lambda w: setattr(w, "data", tg.ones(2, 3)),
    ],
)
def test_a_write_into_a_computed_weight_is_refused(weight_norm, write):
    with pytest.raises(RuntimeError, match="computed weight"):
        write(weight_norm(nn.Linear(3, 2)).weight)


@each_weight_norm
def test_an_assignment_to_a_computed_weight_takes_effect(weight_norm):
    layer, values = weight_norm(nn.Linear(3, 2)), tg.tensor([[1.0, 2, 3], [0, 0, 0]])
    layer.weight = values
    assert tg.allclose(layer.weight, values)


@each_weight_norm
def test_weight_norm_of_zeros_gives_zeros_that_can_be_trained(weight_norm):
    layer = nn.Linear(3, 2, bias=False)
    nn.init.zeros_(layer.weight)
    assert not weight_norm(layer).weight.any()
    layer(tg.ones(3)).sum().backward()
    tg.optim.SGD(layer.parameters(), 0.1).step()
    assert (layer.weight < 0).all()
    for parameter in layer.parameters():
        nn.init.zeros_(parameter)
    assert not layer.weight.any()


@each_weight_norm
def test_a_layer_with_a_computed_weight_can_be_pickled(weight_norm):
    layer = weight_norm(nn.Linear(3, 2))
    twin = pickle.loads(pickle.dumps(layer))
    assert isinstance(twin, nn.Linear) and list(twin.state_dict()) == list(layer.state_dict())
    assert tg.equal(twin.weight, layer.weight)
    twin(tg.ones(3)).sum().backward()
    assert all(w.grad is not None for w in twin.parameters())
    assert all(w.grad is None for w in layer.parameters())
