import warnings

import numpy as np
import pytest

import tinygrad_edu as tg
from tinygrad_edu import nn


def flattened(value):
    if isinstance(value, tuple | list):
        return [leaf for part in value for leaf in flattened(part)]
    return [] if value is None else [value]


def assert_close(ours, theirs):
    ours, theirs = ours.detach().numpy(), theirs.detach().numpy()
    np.testing.assert_allclose(ours, theirs, rtol=1e-8, atol=1e-9, strict=True)


def normal(*shape):
    return tg.randn(*shape, dtype=tg.float64).numpy()


def _converted(value, library, made):
    """Arrays as a library's tensors. One array gives one tensor, so `key is query` survives."""
    if isinstance(value, tuple):
        return tuple(_converted(part, library, made) for part in value)
    if not isinstance(value, np.ndarray):
        return value
    if id(value) not in made:
        made[id(value)] = library.tensor(value, requires_grad=value.dtype.kind == "f")
    return made[id(value)]


@pytest.fixture
def twins(torch):
    """`twins(build)` gives our module and PyTorch's, in float64 with the same random weights."""

    def twins(build):
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "enable_nested_tensor")
            ours, theirs = build(nn).double(), build(torch.nn).double()
        assert list(ours.state_dict()) == list(theirs.state_dict())
        assert list(dict(ours.named_parameters())) == list(dict(theirs.named_parameters()))
        for parameter in ours.parameters():
            nn.init.normal_(parameter, std=0.5)  # so that no bias is 0, and no two layers are alike
        theirs.load_state_dict({k: torch.tensor(v.numpy()) for k, v in ours.state_dict().items()})
        return ours, theirs

    return twins


@pytest.fixture
def compare(torch, twins):
    """Hold a module's outputs, and every gradient, to PyTorch's. `call` may adapt the call."""

    def compare(build, *args, call=lambda module, *a, **k: module(*a, **k), **kwargs):
        found, upstream = [], None
        for library, module in zip((tg, torch), twins(build)):
            made = {}
            given = {name: _converted(value, library, made) for name, value in kwargs.items()}
            outputs = flattened(call(module, *_converted(args, library, made), **given))
            upstream = upstream or [normal(*out.shape) for out in outputs]
            sum((out * library.tensor(g)).sum() for out, g in zip(outputs, upstream)).backward()
            leaves = [x for x in (*made.values(), *module.parameters()) if x.requires_grad]
            found.append(outputs + [leaf.grad for leaf in leaves])
        for ours, theirs in zip(*found, strict=True):
            assert_close(ours, theirs)

    return compare
