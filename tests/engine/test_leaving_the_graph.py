"""A call that cuts a value off the graph warns, unless the user plainly asked for that."""

import math
import warnings

import numpy as np
import pytest

import tinygrad_edu as tg

from .helpers import T

WARNS = {
    "float": lambda library, x: float(x),
    "math": lambda library, x: math.sin(x),
    "element": lambda library, x: np.zeros(2).__setitem__(0, x),
    "tensor": lambda library, x: library.tensor(x),
    "new_tensor": lambda library, x: x.new_tensor(x),
}
SILENT = {
    "item": lambda library, x: x.item(),
    "tolist": lambda library, x: x.tolist(),
    "int": lambda library, x: int(x),
    "bool": lambda library, x: bool(x),
    "format": lambda library, x: f"{x:.2f}",
    "detached": lambda library, x: float(x.detach()),
    "no_grad": lambda library, x: library.no_grad()(lambda: float(x))(),
}


def warnings_of(function, *args):
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        function(*args)
    return caught


@pytest.mark.parametrize("name", WARNS)
def test_it_warns_at_the_users_line_if_a_gradient_is_lost(name):
    (warning,) = warnings_of(WARNS[name], tg, T(1.0))
    assert (warning.category, warning.filename) == (UserWarning, __file__)
    assert not warnings_of(WARNS[name], tg, tg.tensor(1.0))
    assert not warnings_of(tg.no_grad(WARNS[name]), tg, T(1.0))


@pytest.mark.parametrize("name", WARNS | SILENT)
def test_the_same_calls_warn_in_pytorch(name, request):
    torch = pytest.importorskip("torch", minversion="2.13")
    torch.set_warn_always(True)
    request.addfinalizer(lambda: torch.set_warn_always(False))
    for library in tg, torch:
        x = library.tensor(1.0, requires_grad=True)
        assert len(warnings_of((WARNS | SILENT)[name], library, x)) == (name in WARNS)


def test_a_loss_can_go_to_an_optimizer_or_a_schedule():
    w = T(1.0)
    optimizer = tg.optim.LBFGS([w])

    def closure():
        optimizer.zero_grad()
        (loss := w * w).backward()
        return loss

    assert not warnings_of(optimizer.step, closure)
    assert not warnings_of(tg.optim.lr_scheduler.ReduceLROnPlateau(optimizer).step, closure())
