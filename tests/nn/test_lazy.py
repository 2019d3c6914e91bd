import copy

import pytest

import tinygrad_edu as tg
from tests.nn.conftest import assert_close, normal
from tinygrad_edu import nn

LAYERS = [
    ("Linear", (3,), (2, 5, 4)),
    ("Conv1d", (6, 3, 2, 1, 1, 2), (2, 4, 7)),
    ("Conv2d", (3, 2), (4, 5, 5)),
    ("ConvTranspose1d", (6, 3, 2, 1, 1, 2), (4, 7)),
    ("ConvTranspose2d", (3, 2), (2, 4, 5, 5)),
    ("BatchNorm1d", (), (3, 4)),
    ("BatchNorm1d", (1e-3, 0.2, False), (3, 4, 2)),
    ("BatchNorm2d", (), (3, 4, 2, 2)),
    ("InstanceNorm2d", (), (3, 4, 2, 2)),
]


def network():
    return nn.Sequential(nn.LazyLinear(3), nn.LazyBatchNorm1d(), nn.LazyLinear(1, bias=False))


def same_state(one, other):
    pairs = zip(one.state_dict().values(), other.state_dict().values(), strict=True)
    return all(tg.equal(a, b) for a, b in pairs)


@pytest.mark.parametrize("name, args, shape", LAYERS)
def test_a_lazy_layer_becomes_what_pytorchs_does(torch, name, args, shape):
    ours, theirs = (getattr(lib, f"Lazy{name}")(*args).double() for lib in (nn, torch.nn))
    assert list(ours.state_dict()) == list(theirs.state_dict())
    assert repr(ours).split(",")[0] == repr(theirs).split(",")[0]
    x = normal(*shape)
    ours(tg.tensor(x)), theirs(torch.tensor(x))
    assert type(ours) is getattr(nn, name)
    assert repr(ours).split(",")[0] == repr(theirs).split(",")[0]
    weights = {k: torch.tensor(v.numpy()) for k, v in ours.named_parameters()}
    theirs.load_state_dict(weights, strict=False)
    for key, value in theirs.state_dict().items():
        assert_close(ours.state_dict()[key], value)
    assert_close(ours.eval()(tg.tensor(x)), theirs.eval()(torch.tensor(x)))


def test_every_layer_that_is_lazy_in_pytorch_is_lazy_here(torch):
    expected = {f"Lazy{name}" for name in nn.__all__ if hasattr(torch.nn, f"Lazy{name}")}
    assert {name for name in nn.__all__ if name.startswith("Lazy")} == expected


def test_an_optimizer_made_before_the_first_call_trains_as_with_plain_layers():
    def plain():
        return nn.Sequential(nn.Linear(4, 3), nn.BatchNorm1d(3), nn.Linear(3, 1, bias=False))

    x, models = tg.randn(5, 4), []
    for build in (network, plain):
        tg.manual_seed(1)
        models.append(model := build())
        optimizer = tg.optim.Adam(model.parameters(), 0.1)
        with tg.no_grad():
            model(x)
        for _ in range(2):
            optimizer.zero_grad()
            model(x).square().sum().backward()
            optimizer.step()
    assert same_state(*models) and repr(models[0]) == repr(models[1])


def test_a_state_dict_loads_before_the_first_call_and_is_kept():
    trained, fresh, x = network(), network(), tg.randn(5, 4)
    fresh.load_state_dict(trained.state_dict())
    expected = trained(x), trained.eval()(x)
    with pytest.raises(RuntimeError, match="nothing was loaded"):
        fresh.load_state_dict({"0.weight": trained[0].weight})
    assert fresh[0].has_uninitialized_params()
    with pytest.raises(ValueError, match="lazy layer"):
        trained.load_state_dict(fresh.state_dict())
    fresh.load_state_dict(trained.state_dict())
    with pytest.raises(ValueError, match=r"needs a weight of shape \(3, 7\)"):
        fresh(tg.randn(5, 7))
    assert tg.equal(fresh.eval()(x), expected[1]) and fresh[0].in_features == 4


def test_a_tied_or_assigned_weight_is_kept_and_the_bias_is_drawn():
    tied, assigned = nn.LazyLinear(3), nn.LazyLinear(3)
    tied.weight, assigned.weight.data = nn.Parameter(tg.ones(3, 4)), tg.ones(3, 4)
    for layer in (tied, assigned):
        layer(tg.ones(4))
        assert layer.weight.eq(1).all() and layer.bias.ne(0).all()


def test_copies_casts_and_freezing_carry_over_to_the_first_call():
    model = network().to("cpu", tg.float64)
    model[0].requires_grad_(False)
    model.apply(lambda m: m.reset_parameters() if m is not model else None)
    model[0].weight.data.normal_(0, 0.01)
    twin = copy.deepcopy(model)
    twin(tg.randn(5, 4).double())
    assert repr(model[0].weight) == "<UninitializedParameter>"
    assert [p.requires_grad for p in twin.parameters()] == [False, False, True, True, True]
    assert twin[0].weight.dtype == twin[1].running_var.dtype == tg.float64


@pytest.mark.parametrize(
    "use",
    [
        lambda m: m.weight.shape,
        lambda m: m.weight * 2,
        lambda m: m.weight.numel(),
        lambda m: m.weight.numpy(),
        lambda m: nn.init.xavier_uniform_(m.weight),
        lambda m: nn.init.zeros_(m.bias),
        lambda m: m.forward(tg.ones(2)),
    ],
)
def test_a_weight_without_a_shape_says_what_to_do(use):
    with pytest.raises(ValueError, match="first call the model once"):
        use(nn.LazyLinear(2))


@pytest.mark.parametrize(
    "transform",
    [tg.vmap, lambda f: tg.grad(lambda x: f(x).sum()), tg.jacfwd],
)
def test_the_first_call_may_be_under_a_transform(transform):
    lazy, x = nn.LazyLinear(3), tg.randn(5, 4)
    function = transform(lazy)
    first = function(x)
    assert tg.allclose(first, transform(copy.deepcopy(lazy))(x))
    nn.init.normal_(lazy.weight)
    assert tg.allclose(function(x), transform(copy.deepcopy(lazy))(x))
    lazy(x).sum().backward()
    assert tg.allclose(lazy.weight.grad[0], x.sum(0))


def test_a_program_asks_for_the_first_call_and_then_works():
    lazy, x = nn.LazyLinear(3), tg.randn(5, 4)
    with pytest.raises(RuntimeError, match="lazy layer"):
        tg.program(lazy)(x)
    assert tg.allclose(lazy(x), tg.program(lazy)(x))


def test_an_input_with_the_wrong_axes_leaves_the_layer_lazy():
    layer = nn.LazyConv2d(4, 1)
    for shape in ((3, 2), (1, 3, 2, 2, 2)):
        with pytest.raises(ValueError, match="too few or too many axes"):
            layer(tg.ones(shape))
    assert layer(tg.ones(3, 2, 2)).shape == (4, 2, 2)


def test_a_subclass_initialises_in_its_own_way():
    class Ones(nn.LazyLinear):
        def __init__(self):
            super().__init__(1, bias=False)
            self.extra = nn.Parameter(tg.ones(1))

        def reset_parameters(self):
            self.weight.data.fill_(1)

    assert Ones()(tg.ones(3)).item() == 3


def test_a_subclass_whose_forward_would_be_lost_is_refused():
    with pytest.raises(TypeError, match="Doubled would lose its forward"):

        class Doubled(nn.LazyLinear):
            def forward(self, x):
                return 2 * super().forward(x)
