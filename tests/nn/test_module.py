import copy

import numpy as np
import pytest

import tinygrad_edu as tg
from tinygrad_edu import nn


def tied_model(nn=nn, library=tg):
    model = nn.Module()
    model.embed = nn.Embedding(5, 3)
    model.register_buffer("count", library.tensor([7]))
    model.register_buffer("table", library.ones(2), persistent=False)
    model.register_buffer("absent", None)
    model.scale = nn.Parameter(library.ones(1))
    model.body = nn.Sequential(nn.Linear(3, 3), nn.Tanh())
    model.again = model.body
    model.head = nn.Linear(3, 5, bias=False)
    model.head.weight = model.embed.weight
    model.plain = library.zeros(1)
    return model


def values(model):
    return {name: tensor.tolist() for name, tensor in model.state_dict().items()}


@pytest.mark.parametrize(
    "listing",
    [
        lambda m: m.named_parameters(),
        lambda m: m.named_parameters("top"),
        lambda m: m.named_parameters(recurse=False),
        lambda m: m.named_buffers(),
        lambda m: m.named_children(),
        lambda m: m.named_modules(),
        lambda m: m.named_modules(prefix="top"),
        lambda m: m.state_dict().items(),
    ],
)
def test_names_and_their_order_are_pytorchs(torch, listing):
    ours, theirs = listing(tied_model()), listing(tied_model(torch.nn, torch))
    assert [name for name, _ in ours] == [name for name, _ in theirs]


def test_a_tied_weight_is_listed_once_and_saved_under_both_names():
    model = tied_model()
    assert sum(p is model.head.weight for p in model.parameters()) == 1
    assert {"embed.weight", "head.weight"} <= set(model.state_dict())
    assert [len(list(x)) for x in (model.buffers(), model.children(), model.modules())] == [2, 3, 6]


def test_a_deep_copy_keeps_ties_and_shares_nothing():
    model = tied_model()
    twin = copy.deepcopy(model)
    assert values(twin) == values(model)
    assert twin.head.weight is twin.embed.weight and twin.again is twin.body
    assert type(twin.scale) is nn.Parameter
    assert not np.shares_memory(twin.scale.numpy(), model.scale.numpy())
    twin.scale.sum().backward()
    assert twin.scale.grad.tolist() == [1] and model.scale.grad is None


def test_a_parameter_is_a_leaf_on_the_memory_of_its_data():
    data = tg.ones(2, requires_grad=True) * 2
    parameter = nn.Parameter(data)
    assert parameter.is_leaf and parameter.requires_grad
    assert np.shares_memory(parameter.numpy(), data.numpy())
    assert type(parameter * 2) is tg.Tensor
    assert not nn.Parameter(tg.arange(2), requires_grad=False).requires_grad
    assert repr(parameter) == "Parameter containing:\ntensor([2., 2.], requires_grad=True)"
    with pytest.raises(TypeError, match="expected a Tensor, but got list"):
        nn.Parameter([1.0])


@pytest.mark.parametrize("name, value", [("scale", tg.ones(1)), ("body", len), ("count", 3)])
def test_a_part_cannot_be_replaced_by_another_kind_of_thing(name, value):
    model = tied_model()
    with pytest.raises(TypeError, match=f"Module.{name} is a"):
        setattr(model, name, value)


def test_parts_can_be_updated_replaced_and_removed():
    model = tied_model()
    with tg.no_grad():
        model.scale -= 3
    model.count = model.count + 1
    model.embed = model.again = model.head = None
    del model.body
    assert values(model) == {"scale": [-2], "count": [8]}


def test_bad_buffers_are_refused():
    model = tied_model()
    for name in ("", "a.b", "scale", "forward"):
        with pytest.raises(KeyError, match="unused name"):
            model.register_buffer(name, tg.ones(1))
    with pytest.raises(TypeError, match="Tensor or None, not ndarray"):
        model.register_buffer("new", np.ones(1))


def test_train_and_eval_reach_every_module():
    model = tied_model()
    assert not any(module.training for module in model.eval().modules())
    assert all(module.training for module in model.train().modules())
    with pytest.raises(ValueError, match="True or False"):
        model.train([1, 2])


def test_zero_grad():
    layer = nn.Linear(2, 1)
    layer(tg.ones(2)).backward()
    layer.zero_grad(set_to_none=False)
    assert layer.weight.grad.tolist() == [[0, 0]]
    layer.zero_grad()
    assert layer.weight.grad is None


def test_casting_keeps_the_objects_and_leaves_integers():
    model = tied_model()
    scale = model.scale
    scale.sum().backward()
    assert model.double().to("cpu") is model and model.scale is scale
    assert scale.dtype == scale.grad.dtype == model.table.dtype == tg.float64
    assert model.count.dtype == tg.int64
    scale.sum().backward()
    assert model.float().scale.grad.dtype == tg.float32 and scale.grad.tolist() == [2]
    with pytest.raises(TypeError, match="int64"):
        model.to(tg.int64)
    with pytest.raises(ValueError, match="CPU only"):
        model.to("cuda")


def test_loading_copies_the_values_and_keeps_dtypes_and_ties():
    source, model = tied_model().double(), tied_model()
    assert values(model) != values(source)
    state = source.state_dict() | {"count": np.array([7]), "scale": source.scale}
    assert model.load_state_dict(state) == ([], [])
    assert values(model) == values(source)
    assert model.head.weight is model.embed.weight and model.scale.dtype == tg.float32
    assert not np.shares_memory(model.count.numpy(), state["count"])


@pytest.mark.parametrize(
    "spoil, message",
    [
        (lambda state: state.pop("head.weight"), r"missing_keys: \['head.weight'\]"),
        (lambda state: state.update(extra=tg.ones(1)), r"unexpected_keys: \['extra'\]"),
        (lambda state: state.update({"head.weight": tg.ones(3)}), r"shape \(3,\), .* \(5, 3\)"),
        (lambda state: state.update({"head.weight": [1]}), "head.weight must be a Tensor"),
        (lambda state: state.update(count=np.array(["7"])), "count must be a Tensor"),
    ],
)
def test_a_state_dict_that_does_not_fit_changes_nothing(spoil, message):
    model, state = tied_model(), tied_model().state_dict()
    before = values(model)
    spoil(state)
    with pytest.raises(RuntimeError, match=message):
        model.load_state_dict(state)
    assert values(model) == before


def test_a_read_only_buffer_is_found_before_anything_is_loaded():
    model = tied_model()
    model.count = tg.tensor([7]).expand(2)
    before = values(model)
    with pytest.raises(RuntimeError, match="count is read-only"):
        model.load_state_dict({"scale": tg.zeros(1), "count": tg.ones(2)}, strict=False)
    assert values(model) == before


def test_loading_without_strict_reports_names_but_still_checks_shapes():
    layer = nn.Linear(1, 1)
    keys = layer.load_state_dict({"bias": tg.tensor([4.0]), "extra": None}, strict=False)
    assert (keys.missing_keys, keys.unexpected_keys) == (["weight"], ["extra"])
    assert layer.bias.tolist() == [4]
    with pytest.raises(RuntimeError, match="bias has shape"):
        layer.load_state_dict({"bias": tg.ones(2)}, strict=False)


def test_loading_between_forward_and_backward_is_noticed():
    layer = nn.Linear(2, 1)
    loss = layer(tg.ones(2, requires_grad=True))
    layer.load_state_dict(nn.Linear(2, 1).state_dict())
    with pytest.raises(RuntimeError, match="changed in place"):
        loss.backward()


def test_repr_is_pytorchs(torch):
    def build(nn):
        return nn.Sequential(
            nn.Embedding(5, 3),
            nn.ModuleList([nn.ReLU(), *(nn.Sequential(nn.Linear(3, 3)) for _ in range(3))]),
            nn.LayerNorm(3, bias=False),
            nn.LSTM(2, 3, 2, False, True, 0.1, True),
            nn.RNNCell(2, 3, False, "relu"),
            nn.Sequential(nn.GELU(), nn.Softplus(), nn.Softmax(1), nn.MSELoss(), nn.Sequential()),
        )

    assert repr(build(nn)) == repr(build(torch.nn))


def test_a_module_without_forward_says_so():
    with pytest.raises(NotImplementedError, match="ModuleList has no forward"):
        nn.ModuleList()(1)
