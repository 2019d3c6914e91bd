import threading

import numpy as np
import pytest

import tinygrad_edu as tg
from tinygrad_edu import nn
from tinygrad_edu.func import functional_call


def test_second_order_meta_learning_equals_pytorchs(torch):
    def meta_gradients(library):
        nn, random = library.nn, np.random.default_rng(0)
        model = nn.Sequential(nn.Conv1d(2, 3, 2), nn.Tanh(), nn.Flatten(), nn.Linear(9, 1)).double()
        for parameter in model.parameters():
            parameter.data = library.tensor(random.normal(size=parameter.shape) / 2)
        x, fast = library.tensor(random.normal(size=(5, 2, 4))), dict(model.named_parameters())
        for _ in range(3):
            loss = (library.func.functional_call(model, fast, x) ** 2).mean()
            grads = library.autograd.grad(loss, list(fast.values()), create_graph=True)
            fast = {name: w - 0.05 * grad for (name, w), grad in zip(fast.items(), grads)}
        loss.backward()
        return [parameter.grad.numpy() for parameter in model.parameters()]

    for ours, theirs in zip(meta_gradients(tg), meta_gradients(torch), strict=True):
        np.testing.assert_allclose(ours, theirs, rtol=1e-9)


def tied():
    model = nn.Sequential(nn.Linear(1, 1, False), nn.Linear(1, 1, False))
    model[1].weight = nn.init.ones_(model[0].weight)
    return model


def test_a_tied_weight_is_replaced_everywhere_unless_told_otherwise():
    w = tg.tensor([[3.0]], requires_grad=True)
    out = functional_call(tied(), {"0.weight": w}, tg.ones(1), strict=True)
    out.backward()
    assert (out.item(), w.grad.item()) == (9, 6)
    assert functional_call(tied(), {"0.weight": w}, (tg.ones(1),), tie_weights=False).item() == 3


def test_a_buffers_stand_in_gets_the_update():
    layer, mean = nn.BatchNorm1d(1, momentum=1), tg.zeros(1)
    functional_call(layer, [{}, {"running_mean": mean}], kwargs={"input": tg.ones(2, 1)})
    assert (mean.item(), layer.running_mean.item()) == (1, 0)


W = tg.ones(1, 1)


@pytest.mark.parametrize(
    "given, strict, error, message",
    [
        ({"0.weight": tg.ones(2, 2)}, False, ValueError, "linear"),
        ({"weight": W}, False, KeyError, "no tensor 'weight'"),
        ({"0.weight": W, "1.weight": W * 2}, False, ValueError, "two tensors"),
        ({}, True, RuntimeError, "no tensors for"),
    ],
)
def test_after_an_error_the_module_is_as_it_was(given, strict, error, message):
    model = tied()
    own = model[0].weight
    with pytest.raises(error, match=message):
        functional_call(model, given, tg.ones(1), strict=strict)
    assert model[0].weight is model[1].weight is own


def test_two_threads_each_get_their_own_weights_and_leave_the_modules():
    model, results = nn.Sequential(nn.Linear(1, 1, False)), {}
    own, entered, first_is_done = model[0].weight, threading.Semaphore(0), threading.Event()

    def pause(module, args):
        entered.release()
        if threading.current_thread() is first:
            second.start()
            entered.acquire()
            entered.acquire(timeout=0.2)  # the second thread gets here now only if nothing stops it
        else:
            first_is_done.wait(5)

    def run(module, name, value):
        results[value] = functional_call(module, {name: tg.full((1, 1), value)}, tg.ones(1)).item()
        first_is_done.set()

    model[0].register_forward_pre_hook(pause)
    first = threading.Thread(target=run, args=(model, "0.weight", 2.0))
    second = threading.Thread(target=run, args=(model[0], "weight", 3.0))
    first.start(), first.join(), second.join()
    assert results == {2.0: 2.0, 3.0: 3.0}
    assert model[0].weight is own
