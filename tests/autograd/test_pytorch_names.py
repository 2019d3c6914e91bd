"""Devices, grad modes, random streams, `autograd.Function` and `autograd.functional`."""

import gc
import re
import weakref

import numpy as np
import pytest

import tinygrad_edu as tg
from tinygrad_edu.backends import cudnn
from tinygrad_edu.testing import gradcheck


def test_the_usual_choice_of_a_device_ends_at_the_cpu():
    kinds = tg.cuda, tg.backends.mps, tg.mps, tg.accelerator
    assert not any(kind.is_available() or kind.device_count() for kind in kinds)
    tg.cuda.manual_seed_all(0)
    assert not cudnn.benchmark
    device = tg.device("cpu")
    x = tg.ones(2, device=device).to(device)
    assert (x.device, x.device.type, f"{device}") == (device, "cpu", "cpu")


@pytest.mark.parametrize(
    ("expression", "reason"),
    [
        *((e, "CPU only") for e in ("tg.device('cuda')", "x.to('mps')", "tg.Generator('cuda')")),
        *((e, "CPU only") for e in ("x.cuda()", "tg.cuda.Stream", "x.new_ones(1, device=0)")),
        ("x.half()", "no half precision"),
        ("x.bfloat16()", "no half precision"),
        ("x.to_sparse()", "no sparse tensors"),
        ("tg.tensor([1j])", "but got complex128"),
    ],
)
def test_what_we_lack_says_so_in_one_line(expression, reason):
    with pytest.raises(Exception, match=re.escape(reason)) as caught:
        eval(expression, {"tg": tg, "x": tg.ones(1)})
    assert "\n" not in str(caught.value)


def test_grad_modes_switch_as_in_pytorch(torch):
    def states(lib):
        now = lib.is_grad_enabled
        decorators = lib.inference_mode, lib.inference_mode(), lib.set_grad_enabled(False)
        yield now()
        yield from (decorate(lambda: now())() for decorate in decorators)
        for block in (lib.inference_mode, lib.set_grad_enabled):
            for flag in (True, False):
                with lib.no_grad(), block(flag):
                    yield now()
                yield now()
        lib.set_grad_enabled(False)
        yield now()
        lib.set_grad_enabled(True)
        yield now()

    assert list(states(tg)) == list(states(torch))


def test_anomaly_detection_can_be_left_on():
    x = tg.tensor(-1.0)
    tg.use_deterministic_algorithms(True)
    try:
        with tg.profile():
            tg.autograd.set_detect_anomaly(True)
        with tg.autograd.set_detect_anomaly(False):
            assert x.log().isnan()
        with pytest.raises(FloatingPointError, match="log"):
            x.log()
    finally:
        tg.autograd.set_detect_anomaly(False)
    assert x.log().isnan()


def test_load_takes_pytorchs_arguments(tmp_path):
    tg.save(tg.ones(2), tmp_path / "x.pt")
    assert tg.load(tmp_path / "x.pt", tg.device("cpu"), weights_only=False).tolist() == [1, 1]
    with pytest.raises(ValueError, match="CPU only"):
        tg.load(tmp_path / "x.pt", map_location="cuda")


DRAWS = {  # each with its mean and standard deviation
    "tg.rand(size=(n,), generator=g)": (0.5, 12**-0.5),
    "tg.randn(n, generator=g)": (0, 1),
    "tg.randint(2, (n,), generator=g)": (0.5, 0.5),
    "tg.randperm(n, generator=g)[: n // 2] / n": (0.5, 12**-0.5),
    "tg.normal(2, 0.5, (n,), generator=g)": (2, 0.5),
    "tg.normal(tg.ones(n), tg.ones(1) / 2, generator=g)": (1, 0.5),
    "tg.bernoulli(tg.full((n,), 0.2), generator=g)": (0.2, 0.4),
    "tg.multinomial(tg.tensor([1.0, 4.0]), n, True, generator=g)": (0.8, 0.4),
    "tg.empty(n).normal_(1, 0.5, generator=g)": (1, 0.5),
    "tg.empty(n).uniform_(generator=g)": (0.5, 12**-0.5),
    "tg.empty(n).random_(1, 3, generator=g)": (1.5, 0.5),
}


@pytest.mark.parametrize("expression", DRAWS)
def test_a_generator_is_a_stream_of_its_own(expression):
    def draw(g):
        return eval(expression, {"tg": tg, "n": 10_000, "g": g}).float()

    first, again, other = (draw(tg.Generator().manual_seed(seed)) for seed in (1, 1, 2))
    assert first.equal(again) and not first.equal(other)
    assert (first.mean().item(), first.std().item()) == pytest.approx(DRAWS[expression], abs=0.03)
    assert draw(None).equal(draw(tg.Generator().manual_seed(0)))  # the shared one has not moved


def test_as_tensor_shares_what_it_can():
    array, x = np.zeros(2), tg.ones(2, requires_grad=True)
    assert tg.as_tensor(array).numpy() is array
    assert tg.as_tensor(x) is x


def functions(lib):
    class Cube(lib.autograd.Function):
        @staticmethod
        def forward(ctx, x):
            ctx.save_for_backward(x)
            return x**3

        @staticmethod
        def backward(ctx, grad):
            return 3 * ctx.saved_tensors[0] ** 2 * grad

    class Exp(lib.autograd.Function):
        @staticmethod
        def forward(x):
            return lib.from_numpy(np.exp(x.detach().numpy()))

        @staticmethod
        def setup_context(ctx, inputs, output):
            ctx.save_for_backward(output)

        @staticmethod
        def backward(ctx, grad):
            return grad * ctx.saved_tensors[0]

    class Reverse(lib.autograd.Function):
        @staticmethod
        def forward(ctx, scale, x):
            ctx.scale = scale
            return x.view_as(x)

        @staticmethod
        def backward(ctx, grad):
            return None, grad.neg() * ctx.scale

    class Several(lib.autograd.Function):
        @staticmethod
        def forward(ctx, x, y, absent):
            mask = (x > 0).to(x.dtype)
            ctx.save_for_backward(mask, absent)
            return x * mask, y.double() * 2, x.argmax()

        @staticmethod
        def backward(ctx, first, second, _):
            mask, absent = ctx.saved_tensors
            return first * mask, second * 2 if ctx.needs_input_grad[1] else None, absent

    return {cls.__name__: cls.apply for cls in (Cube, Exp, Reverse, Several)}


@pytest.mark.parametrize(
    "expression",
    [
        "Cube(x)",
        "Exp(x)",
        "Cube(Exp(x))",
        "Reverse(0.5, x)",
        "Several(x, x.float(), None)[1]",
        "Several(x, x.detach(), None)[0]",
    ],
)
def test_a_function_gives_pytorchs_first_and_second_derivatives(torch, expression):
    def run(lib):
        x = lib.tensor([0.5, -1.0], dtype=lib.float64, requires_grad=True)
        y = eval(expression, functions(lib) | {"x": x})
        (plain,) = lib.autograd.grad((y * y).sum(), x, retain_graph=True)
        (first,) = lib.autograd.grad((y * y).sum(), x, create_graph=True, only_inputs=True)
        (second,) = lib.autograd.grad(first.sum(), x)
        return lib.stack([y, plain, first, second]).detach().numpy()

    np.testing.assert_allclose(run(tg), run(torch), strict=True)


def test_gradcheck_passes_a_right_function_and_catches_a_wrong_one():
    ours, x = functions(tg), np.array([0.5, -1.0])
    gradcheck(ours["Cube"], [x])
    with pytest.raises(AssertionError, match="the gradient is wrong"):
        gradcheck(lambda x: ours["Reverse"](1.0, x), [x])


def test_forward_runs_once_and_what_it_saved_is_freed():
    masks = []

    class Drop(tg.autograd.Function):
        @staticmethod
        def forward(ctx, x):
            ctx.mask = tg.rand_like(x).round()
            masks.append(weakref.ref(ctx.mask))
            ctx.save_for_backward(x)
            return x * ctx.mask

        @staticmethod
        def backward(ctx, grad):
            return grad.mul_(ctx.mask)

    gc.disable()
    try:
        x = tg.ones(50, requires_grad=True)
        y = Drop.apply(x)
        assert tg.autograd.grad(y.sum(), x, create_graph=True)[0].equal(y)
        y.sum().backward()
        assert x.grad.equal(y)
        assert [mask() for mask in masks] == [None]
    finally:
        gc.enable()


@pytest.mark.parametrize("create_graph", [False, True])
def test_a_saved_input_that_changed_is_refused(create_graph):
    x = tg.ones(1, requires_grad=True)
    y = functions(tg)["Cube"](x)
    x.data += 1
    with pytest.raises(RuntimeError, match="Cube at .*test_pytorch_names.py.* changed in place"):
        y.backward(create_graph=create_graph)


def test_a_function_that_returns_the_wrong_things_is_named():
    class Forgetful(tg.autograd.Function):
        forward = staticmethod(lambda ctx, x, result: result or x * 2)
        backward = staticmethod(lambda ctx, grad: grad)

    x = tg.ones(1, requires_grad=True)
    with pytest.raises(TypeError, match="Forgetful.forward must return Tensors"):
        Forgetful.apply(x, "text")
    with pytest.raises(RuntimeError, match="Forgetful.backward returned 1 gradients for 2 arg"):
        Forgetful.apply(x, None).backward()


@pytest.mark.parametrize(
    "expression",
    [
        "[jacobian(lambda x: x.outer(x * w), x)]",
        "jacobian(lambda x, w: x.sin() * w, (x, w), vectorize=True)",
        "jacobian(lambda x: (x.exp(), x.sum()), x)",
        "jacobian(lambda x, w: (x * w, x.prod()), (x, w))[1]",
        "[hessian(lambda x: (x**3).prod(), x)]",
        "hessian(lambda x, w: (x * w).prod(), (x, w))[0]",
        "grad(jacobian(lambda x: (x * w).tanh(), x, create_graph=True).sum(), w)",
        "grad(hessian(lambda w: w.pow(4).sum(), w, create_graph=True).sum(), w)",
    ],
)
def test_jacobian_and_hessian(torch, expression):
    def run(lib):
        x, w = lib.tensor([0.5, -1.0]), lib.tensor([2.0, 0.25], requires_grad=True)
        names = vars(lib.autograd.functional) | {"grad": lib.autograd.grad, "x": x, "w": w}
        return eval(expression, names)

    for ours, theirs in zip(run(tg), run(torch), strict=True):
        assert not ours.requires_grad
        np.testing.assert_allclose(ours.numpy(), theirs.numpy(), 1e-5, strict=True)
