"""A tensor given in place of a number gets its gradient, or the call raises a clear error.

The arguments are found from the signatures, so a new function is tested too. If it needs an
argument that `EXAMPLES` lacks, the test fails until an example is added.
"""

import contextlib
import inspect
import re

import numpy as np
import pytest

import tinygrad_edu as tg
from tests.public_names import everything, is_ours
from tinygrad_edu import distributions, nn

# These parts of the package have no output that a gradient could flow back from.
NOT_RECORDED = r"\.(optim|init|utils\.(data|tensorboard|benchmark|clip_grad)|study|testing|models"
NOT_RECORDED += r"|labs|autograd|distributed)|allclose|set_printoptions"
# As in PyTorch, `normal` only draws. `Normal.rsample` is the draw that has a gradient.
NOT_RECORDED += r"|edu\.normal$"
# The order of a matrix norm is one of a few choices, so it has no derivative.
NOT_RECORDED += r"|matrix_norm"
# These give booleans or positions, or take a count.
NOT_RECORDED += r"|isin$|searchsorted|repeat_interleave"


def values(*shape, shift=0):
    """Distinct float64 values of both signs, which avoid the kinks at round numbers."""
    return tg.tensor(1.7 * np.sin(np.arange(1.0, np.prod(shape) + 1) * 1.3 + shift).reshape(shape))


# Required arguments by name. A function is called anew each time, so in-place ops do no harm.
EXAMPLES = {
    **dict.fromkeys(["self", "input", "x", "x1", "A", "query", "logits"], lambda: values(2, 4, 4)),
    **dict.fromkeys(["other", "x2", "tensor1", "key", "target"], lambda: values(2, 4, 4, shift=1)),
    **dict.fromkeys(
        ["tensor2", "source", "src", "tgt", "memory"], lambda: values(2, 4, 4, shift=2)
    ),
    **dict.fromkeys(["num_features", "num_channels", "normalized_shape", "steps"], 4),
    **dict.fromkeys(["input_size", "hidden_size", "embed_dim", "d_model"], 4),
    **dict.fromkeys(["num_groups", "num_heads", "nhead"], 2),
    **dict.fromkeys(["value", "fill_value", "min", "max", "loc", "scale"], 0.4),
    **dict.fromkeys(["running_mean", "running_var"], lambda: values(4).abs()),
    "end": 2.7,
    "train": True,
    "dim": 0,
    "size": (2, 3),
    "pad": (1, 2),
    "index": lambda: tg.tensor([1, 0]),
    "mask": lambda: values(2, 4, 4, shift=1) > 0,
    "sequences": lambda: [values(3), values(1)],
    "sequence": lambda: nn.utils.rnn.pack_sequence([values(3), values(1)]),
}
# Arguments that particular functions or layers need, so that all their numbers have an effect.
SPECIAL = {
    r"clamp|clip": {"min": -0.4, "max": 0.4},
    r"lerp": {"end": lambda: values(4), "weight": 0.4},
    r"\.(pow|pow_)$": {"input": lambda: values(4).abs(), "exponent": 0.4},
    r"\.(add|sub|mul|div|fmod|remainder)_?$": {"other": 0.4},
    r"\.where": {"condition": EXAMPLES["mask"], "other": 0.4, "input": EXAMPLES["input"]},
    r"scatter_?$": {"index": lambda: tg.tensor([[[1]]]), "value": 0.4},
    r"fill_diagonal_": {"self": lambda: values(3, 3)},
    r"nan_to_num": {"input": lambda: tg.tensor(np.array([np.nan, np.inf, -np.inf, 1]))},
    r"nan_to_num_?$": {"posinf": 0.4, "neginf": -0.4},
    r"arange": {"start": 0.4, "end": 2.65},
    r"attention$|Attention": {"value": EXAMPLES["tensor2"]},
    r"[cC]ross_?[eE]ntropy": {"target": lambda: tg.tensor([[0, 1, 2, 3], [3, 3, 1, 0]])},
    r"batch_norm": {"training": True},
    r"Norm2d|[dD]ropout2d": {"input": lambda: values(2, 4, 2, 2)},
    r"linalg\.norm": {"dim": 1},
    r"nn\.(RNN|GRU|LSTM)$": {"num_layers": 2},
    r"nn\.Transformer": {"dim_feedforward": 4},
    r"nn\.Transformer$": {"d_model": 4, "nhead": 2},
    r"\.Transformer$": {"num_encoder_layers": 1, "num_decoder_layers": 1},
    r"dropout$": {"p": 0.3},
    r"(lin|log)space": {"start": 0.4},
    r"MultivariateNormal": {"loc": lambda: values(1), "scale_tril": lambda: values(1, 1)},
    r"interpolate|Upsample": {"scale_factor": 1.3, "mode": "linear"},
    r"Bernoulli": {"probs": 0.4},
}


def special_arguments(name):
    """The arguments of all the patterns in `SPECIAL` that match the name."""
    found = [arguments for pattern, arguments in SPECIAL.items() if re.search(pattern, name)]
    return {key: value for arguments in found for key, value in arguments.items()}


def examples_for(name, function):
    """An example for each required parameter of the function, and for each special one."""
    special = special_arguments(name)
    return {
        key: special[key] if key in special else EXAMPLES.get(key, inspect.Parameter.empty)
        for key, p in inspect.signature(function).parameters.items()
        if key in special
        or (p.default is p.empty and p.kind not in (p.VAR_POSITIONAL, p.VAR_KEYWORD))
    }


def number_parameters():
    """Each public function or class, with each of its parameters that can be a float."""
    seen = set()
    for name, thing in everything():
        if re.search(r"distributions\.\w+\.", name):  # `loss_of` calls these methods
            continue
        if not callable(thing) or not is_ours(thing) or re.search(NOT_RECORDED, name):
            continue
        if thing in seen or (inspect.isclass(thing) and issubclass(thing, Exception | tuple)):
            continue
        seen.add(thing)
        examples = examples_for(name, thing)
        for key, p in inspect.signature(thing).parameters.items():
            annotation = re.sub(r"\[.*\]", "", str(p.annotation))
            is_float = re.search(r"\bfloat\b", annotation) or isinstance(p.default, float)
            is_receiver = ".Tensor." in name and key == "input"  # a method's own tensor
            if (is_float or isinstance(examples.get(key), float)) and not is_receiver:
                yield pytest.param(name, thing, key, id=f"{name.partition('.')[2]}-{key}")


def call(name, function, **given):
    declared = function.forward if isinstance(function, nn.Module) else function
    examples = examples_for(name, declared)
    missing = [key for key, value in examples.items() if value is inspect.Parameter.empty]
    if set(missing) - set(given):
        pytest.fail(f"add examples of {missing} for {name}")
    arguments = {key: x() if callable(x) else x for key, x in examples.items()} | given
    if "scatter" in name and "src" in given:
        arguments.pop("value", None)  # it takes only one of the two
    bound = inspect.signature(declared).bind(**arguments)
    return function(*bound.args, **bound.kwargs)


def loss_of(name, function, key):
    """A scalar function of the one argument. It runs a layer, and evaluates a distribution."""

    def loss(number):
        tg.manual_seed(0)
        out = call(name, function, **{key: number})
        if isinstance(out, nn.Module):
            out = call(name, out)
        if isinstance(out, distributions.Distribution):
            out = out.log_prob(tg.ones(()))
        out = (out[0] if isinstance(out, tuple) else out) * 1.0
        return (out * values(*out.shape)).sum()

    return loss


def by_backward(loss, number):
    leaf = tg.tensor(number, requires_grad=True)
    out = loss(leaf)
    if out.requires_grad:
        out.backward()
    return 0.0 if leaf.grad is None else leaf.grad


DERIVATIVES = {
    "backward": by_backward,
    "grad": lambda loss, number: tg.grad(loss)(tg.tensor(number)),
    "jvp": lambda loss, number: tg.jvp(loss, (tg.tensor(number),), (tg.tensor(1.0),))[1],
}


@contextlib.contextmanager
def or_a_clear_error():
    try:
        yield
    except (TypeError, RuntimeError) as error:
        if not re.search("must be a plain number|vmap: this value differs", str(error)):
            raise


def check(loss, numbers):
    """Compare tensors with Python floats, at each of the numbers that the function accepts."""
    step, tried = 1e-7, 0
    for number in numbers:
        try:
            below, here, above = (loss(number + shift).item() for shift in (-step, 0, step))
        except (ValueError, ZeroDivisionError):
            continue
        if not max(abs(above - here), abs(here - below)) < 1e-3:  # a jump, or a NaN
            continue
        tried += 1
        assert loss(tg.tensor(number)).item() == pytest.approx(here)
        with or_a_clear_error():
            batch = tg.vmap(loss, randomness="same")(tg.tensor([number, number + step]))
            assert batch.tolist() == pytest.approx([here, above])
        left, right = (here - below) / step, (above - here) / step
        if left == pytest.approx(right, rel=1e-3, abs=1e-5):  # there is no kink or jump here
            for mode, derivative in DERIVATIVES.items():
                with or_a_clear_error():
                    found = float(derivative(loss, number))
                    assert found == pytest.approx(right, rel=1e-3, abs=1e-5), (mode, number)
    assert tried, "the function accepts none of the numbers: add its arguments to SPECIAL"


@pytest.fixture(autouse=True)
def float64():
    tg.set_default_dtype(tg.float64)
    yield
    tg.set_default_dtype(tg.float32)


@pytest.mark.parametrize(("name", "function", "key"), list(number_parameters()))
def test_every_number_argument(name, function, key):
    # Code often takes a shortcut at 0, 1 or 2, and a shortcut can lose the gradient.
    check(loss_of(name, function, key), [0.3, 0.0, 1.0, 2.0])


NUMPY_CALLS = {
    "full_like": lambda x, t: np.full_like(x, t),
    "linspace": lambda x, t: np.linspace(t, x.sum(), 3),
    "clip": lambda x, t: np.clip(x, t, None),
    "norm": lambda x, t: np.linalg.norm(x, t + 1),
    "var": lambda x, t: np.var(x, ddof=t),
    "std": lambda x, t: np.std(x, ddof=t),
    "pad": lambda x, t: np.pad(x, 1, constant_values=t),
    "nan_to_num": lambda x, t: np.nan_to_num(x * np.nan, nan=t),
    "diff": lambda x, t: np.diff(x, prepend=t),
}


@pytest.mark.parametrize("name", NUMPY_CALLS)
def test_number_arguments_of_numpy_functions(name):
    check(lambda t: NUMPY_CALLS[name](values(5), t).sum(), [0.3, 0.0, 1.0, 2.0])


@pytest.mark.parametrize(
    ("function", "key", "number"),
    [
        (tg.add, "alpha", 1.0),
        (tg.sub, "alpha", 1.0),
        (tg.index_add, "alpha", 1.0),
        (tg.norm, "p", 1.0),
        (tg.norm, "p", 2.0),
        (tg.scaled_dot_product_attention, "scale", 1.0),
    ],
)
@pytest.mark.parametrize("mode", DERIVATIVES)
def test_these_arguments_can_be_learned(function, key, number, mode):
    loss = loss_of(function.__name__, function, key)
    expected = (loss(number + 1e-6) - loss(number - 1e-6)).item() / 2e-6
    assert float(DERIVATIVES[mode](loss, number)) == pytest.approx(expected, rel=1e-5)


def test_a_refused_tensor_is_accepted_when_nothing_is_recorded():
    t = tg.tensor(3.0, requires_grad=True)
    with pytest.raises(TypeError, match="fill_value must be a plain number"):
        tg.full_like(tg.zeros(2), t)
    with tg.no_grad():
        assert tg.full_like(tg.zeros(2), t).tolist() == [3, 3]
