"""Small things that stopped public teaching programs. Each case runs on both libraries."""

import warnings

import numpy as np
import pytest

import tinygrad_edu as tg

X = np.random.default_rng(0).uniform(0.1, 0.9, (3, 4))
IDS = np.array([2, 0, 2])


def plain(value):
    if isinstance(value, tuple | list):
        return [leaf for part in value for leaf in plain(part)]
    return [value.detach().numpy() if hasattr(value, "detach") else np.asarray(value)]


@pytest.fixture
def agree(torch):
    def agree(case):
        with warnings.catch_warnings(action="ignore"):  # PyTorch deprecates some of them
            theirs = plain(case(torch, torch.tensor(X)))
        for one, other in zip(plain(case(tg, tg.tensor(X))), theirs, strict=True):
            assert (one.shape, one.dtype) == (other.shape, other.dtype)
            is_float = one.dtype.kind == "f"
            assert np.allclose(one, other, equal_nan=True) if is_float else (one == other).all()

    return agree


def with_gradient(function, x):
    out = function(x.requires_grad_())
    out.square().sum().backward()
    return out, x.grad


CASES = {
    "index_fill": lambda t, x: with_gradient(lambda x: x.index_fill(1, t.tensor([-1, 0]), 7), x),
    "index_fill_": lambda t, x: (x.index_fill_(0, t.tensor(IDS), x[1, 1].clone()), x),
    "histogram": lambda t, x: t.histogram(x.float().requires_grad_(), density=True),
    "histogram on edges": lambda t, x: t.arange(11.0).histogram(5, range=(2, 7)),
    "histogram of bins": lambda t, x: t.histogram(x, x[0].sort().values, weight=x, density=True),
    "histogram of one value": lambda t, x: [t.histogram(x[0, :n], 3) for n in (0, 1)],
    "embedding": lambda t, x: with_gradient(lambda x: t.embedding(x, t.tensor(IDS), 0), x),
    "dropout": lambda t, x: (t.dropout(x, 1.0, True), t.dropout(x, 0.5, train=False)),
    "bce": lambda t, x: t.binary_cross_entropy_with_logits(x, x / 2),
    "bce in full": lambda t, x: t.binary_cross_entropy_with_logits(x, x / 2, x, x[0], 2),
    "dtype": lambda t, x: [f(x, 1, dtype=t.float32) for f in (t.cumsum, t.cumprod, t.prod)],
    "split": lambda t, x: t.split(x, split_size_or_sections=[1, 3], dim=1),
    "isin": lambda t, x: t.isin(x, x[0], invert=True),
    "type": lambda t, x: [y.type() for y in (x, x.float(), x.long(), x > 0)],
    "copies": lambda t, x: (x.to(x.dtype, copy=True).zero_(), x.numpy(force=True)),
    "out": lambda t, x: (t.add(x, 1, out=x[:]) is x, t.matmul(x, x.T, out=(y := x.new(0))) is y, y),
    "out of a view": lambda t, x: (t.exp(x[0], out=x[1]), x),
    "out of several": lambda t, x: t.max(x, 1, out=(x.new(3), t.zeros(3).long())).indices,
    "out of a sum": lambda t, x: t.sum(t.tensor([1e8, 1]), 0, out=x[0, 0]) - 1e8,
    "out of a maker": lambda t, x: (t.zeros(2, out=t.tensor([1, 2])), t.arange(4, out=x[0]), x),
}


@pytest.mark.parametrize("name", CASES)
def test_a_name_means_what_it_does_in_pytorch(agree, name):
    agree(CASES[name])


def test_mistakes_are_named():
    x = tg.ones(2)
    with pytest.raises(TypeError, match="out must be a Tensor"):
        tg.exp(x, out=np.ones(2))
    with pytest.raises(TypeError, match="cannot take a float32"):
        tg.exp(x, out=x.long())
    with pytest.raises(TypeError, match="the form in F"):
        tg.binary_cross_entropy_with_logits(x, x, reduction="sum")
    with pytest.raises(TypeError, match="reduction= by name"):
        tg.nn.MSELoss("sum")
    with pytest.raises(ValueError, match="finite range"):
        tg.histogram(x / 0)
    with pytest.raises(ValueError, match="ascending order"):
        tg.histogram(x, tg.tensor([2.0, 0, 1]))
    with pytest.raises(TypeError, match="each of the 2 results"):
        tg.max(x, 0, out=x)
    with pytest.raises(TypeError, match="float32 or float64"):
        tg.set_default_dtype(tg.int64)


def test_out_keeps_the_gradient():
    x, y = tg.ones(2, requires_grad=True), tg.empty(0)
    tg.mul(x, 3, out=y)
    y.sum().backward()
    assert x.grad.tolist() == [3, 3]


def test_our_methods_have_the_in_place_forms_that_pytorchs_have(torch, agree):
    def in_place(library):
        return {n for n in dir(tg.Tensor) if n[0] != "_" and hasattr(library.Tensor, f"{n}_")}

    assert in_place(tg) == in_place(torch)
    agree(lambda t, x: (t.sin_(x).cumsum_(1).swapaxes_(0, 1).clone(), x.gt_(1), x))


@pytest.mark.parametrize("old", [(False, None), (None, False), (True, True), (False, False)])
@pytest.mark.parametrize(
    "name", ["L1", "MSE", "SmoothL1", "BCE", "BCEWithLogits", "KLDiv", "NLL", "CrossEntropy"]
)
def test_size_average_and_reduce_override_reduction(agree, name, old):
    def case(t, x):
        layer = getattr(t.nn, f"{name}Loss")(size_average=old[0], reduce=old[1], reduction="sum")
        return layer(x, t.tensor(IDS) if name in ("NLL", "CrossEntropy") else x**2), layer.reduction

    agree(case)


def test_the_functions_take_the_older_arguments_in_pytorchs_places(agree):
    def case(t, x):
        F = t.nn.functional
        pairs = [f(x, x**2, False) for f in (F.l1_loss, F.mse_loss, F.smooth_l1_loss, F.kl_div)]
        binary = F.binary_cross_entropy, F.binary_cross_entropy_with_logits
        classes = [f(x, t.tensor(IDS), None, None, 0, False) for f in (F.nll_loss, F.cross_entropy)]
        return pairs, classes, [f(x, x**2, None, False) for f in binary]

    agree(case)


def test_the_default_dtype_reaches_all_that_makes_floats(agree):
    def case(t, x):
        t.set_default_dtype(t.float64)
        try:
            n, layer = t.arange(1, 3), t.nn.BatchNorm1d(2)
            made = t.tensor(0.1), t.Tensor([0.1]), t.full((1,), 0.1), t.ones(1), t.arange(0, 1, 0.1)
            drawn = t.randn(1), t.normal(0, 1, (1,)), t.distributions.Normal(0, 1).sample()
            return (
                (*made, t.linspace(0, 1, 3), n / 3, n * 0.1, n.exp(), x.float() * 0.1),
                (layer.weight, layer.running_var, t.finfo().bits, [y * 0 for y in drawn]),
                (t.get_default_dtype() == t.float64, made[0].item() == 0.1, repr(t.ones(1))),
            )
        finally:
            t.set_default_dtype(t.float32)

    agree(case)


def test_a_program_follows_the_default_dtype(request):
    thirds = tg.program(lambda n: n / 3)
    thirds(tg.tensor(1)), thirds(tg.tensor(1))
    request.addfinalizer(lambda: tg.set_default_dtype(tg.float32))
    tg.set_default_dtype(tg.float64)
    assert thirds(tg.tensor(1)).item() == 1 / 3


def test_next_functions_walks_the_graph_as_in_pytorch(agree):
    def case(t, x):
        def walk(node):
            if hasattr(node, "variable"):
                return [type(node).__name__, node.variable is x, len(node.next_functions)]
            return "None" if node is None else [(walk(f), i) for f, i in node.next_functions]

        _, second = t.linalg.slogdet(x.requires_grad_() @ x.detach().T)
        square = (x * x).grad_fn.next_functions
        graphs = 2 * x.sin() + 1, x.detach() * x, second
        return [walk(y.grad_fn) for y in graphs], square[0][0] is square[1][0]

    agree(case)


def test_the_dicts_of_a_modules_parts_read_and_write(agree):
    def case(t, x):
        model, norm = t.nn.Sequential(), t.nn.BatchNorm1d(4).double()
        model._modules["norm"], model._modules["act"] = norm, t.nn.Tanh()
        scale = x[0].clone().requires_grad_()
        norm._parameters["weight"], norm._buffers["extra"] = scale * 2, x
        model(x).square().sum().backward()
        del norm._parameters["bias"], norm._buffers["running_var"]
        names = [*model._modules, *norm._parameters, *norm._buffers, *model.state_dict()]
        return names, scale.grad, model._modules.get("norm") is norm, hasattr(norm, "bias")

    agree(case)
