"""The training steps that people write, as programs, checked against eager mode."""

import copy
from concurrent.futures import ThreadPoolExecutor

import pytest

import tinygrad_edu as tg
import tinygrad_edu.nn.functional as F
from tinygrad_edu import nn, optim
from tinygrad_edu.engine.mode import mode
from tinygrad_edu.models import GPT, GPTConfig
from tinygrad_edu.testing import assert_close

from .test_random_steps import falling_back


def mlp(*sizes):
    return nn.Sequential(nn.Linear(*sizes[:2]), nn.Tanh(), nn.Linear(*sizes[1:]))


# Each of these returns a module with all its state, and a function from a batch to a loss.


def gradient_penalty():
    model = nn.ModuleList([mlp(4, 5, 4), mlp(4, 5, 1)])

    def loss(x):
        fake, share = model[0](tg.randn(6, 4)).detach(), tg.rand(6, 1)
        mixed = (share * x + (1 - share) * fake).requires_grad_()
        (grad,) = tg.autograd.grad(model[1](mixed).sum(), mixed, create_graph=True)
        return (model[1](fake) - model[1](x)).mean() + (grad.norm(dim=1) - 1).square().mean()

    return model, loss


def frozen_discriminator():
    model = nn.ModuleList([mlp(4, 5, 4), mlp(4, 5, 1)])

    def loss(x):
        model[1].requires_grad_(False)
        score = model[1](model[0](x)).mean()
        model[1].requires_grad_(True)
        return score

    return model, loss


def vae():
    model = nn.ModuleList([mlp(4, 5, 4), mlp(2, 5, 4)])

    def loss(x):
        mean, log_variance = model[0](x).chunk(2, 1)
        z = mean + tg.randn_like(mean) * (log_variance / 2).exp()
        return F.mse_loss(model[1](z), x) + (mean**2 + log_variance.exp() - log_variance).mean()

    return model, loss


def pinn():
    model = mlp(4, 5, 1)

    def loss(x):
        u = model(x.requires_grad_())
        (first,) = tg.autograd.grad(u, x, tg.ones_like(u), create_graph=True)
        (second,) = tg.autograd.grad(first[:, 0].sum(), x, create_graph=True)
        return (first[:, 1] - second[:, 0]).square().mean()

    return model, loss


def carried_state():
    model = nn.GRU(4, 3)
    model.register_buffer("hidden", tg.zeros(1, 3))

    def loss(x):
        out, hidden = model(x, model.hidden.clone())
        model.hidden.copy_(hidden.detach())
        return out.square().mean()

    return model, loss


def rebound_state():
    model = nn.GRU(4, 3)
    model.register_buffer("hidden", tg.zeros(1, 3))

    def loss(x):
        out, model.hidden = model(x, model.hidden.detach())
        return out.square().mean()

    return model, loss


def moving_average():
    student = mlp(4, 5, 4)
    model = nn.ModuleList([student, copy.deepcopy(student).requires_grad_(False)])

    def loss(x):
        with tg.no_grad():
            for new, average in zip(student.parameters(), model[1].parameters()):
                average.lerp_(new, 0.1)
        return F.mse_loss(student(x), model[1](x) + 1)

    return model, loss


def tied_weights():
    model = mlp(4, 4, 4)
    model[2].weight = model[0].weight
    return model, lambda x: F.mse_loss(model(x), x)


def normalized_weights():
    model = nn.Sequential(nn.utils.parametrizations.weight_norm(nn.Linear(4, 5)), nn.Linear(5, 4))
    return model, lambda x: F.mse_loss(model(x), x)


def checkpointed():
    model = nn.Sequential(mlp(4, 5, 4), nn.Dropout(0.3), nn.BatchNorm1d(4))
    return model, lambda x: F.mse_loss(tg.utils.checkpoint.checkpoint(model, x), x)


def transformer():
    model = nn.Transformer(4, 2, 1, 1, 8, dropout=0.2)
    return model, lambda x: F.mse_loss(model(x, x[:3]), x[3:])


def gpt():
    model = GPT(GPTConfig(4, 6, 8, 1, 2, dropout=0.2))
    return model, lambda x: F.cross_entropy(model(x.argmax(1)[None])[0], x.argmin(1))


def looking(look):
    """A model that cannot be traced past `look`, which comes after a write and a draw."""

    def build():
        model = nn.Sequential(nn.Linear(4, 4, bias=False), nn.BatchNorm1d(4), nn.Dropout(0.3))
        return model, lambda x: look(model(x)).square().mean() + model(x).std()

    return build


def lazy():
    model = nn.Sequential(nn.BatchNorm1d(4), nn.LazyLinear(4))
    return model, lambda x: F.mse_loss(model(x), x)


class Scale(tg.autograd.Function):
    """An op whose methods look at values."""

    @staticmethod
    def forward(ctx, x):
        ctx.factor = x.max().item()
        return x * ctx.factor

    @staticmethod
    def backward(ctx, grad):
        return grad * ctx.factor if grad.sum() > 0 else grad


def with_hook(h):
    h.register_hook(lambda grad: grad / grad.norm().item())
    return h


TRACEABLE = [
    *(gradient_penalty, frozen_discriminator, vae, pinn, carried_state, rebound_state),
    *(moving_average, tied_weights, normalized_weights, checkpointed, transformer, gpt),
]
UNTRACEABLE = {
    "item": looking(lambda h: h * h.max().item()),
    "branch": looking(lambda h: h if h[0, 0] > 0 else h.exp()),
    "mask": looking(lambda h: h[h > 0]),
    "grad": looking(tg.func.grad(lambda h: (h**3).sum() * h.detach().max().item())),
    "vmap": looking(lambda h: tg.vmap(lambda row: row * h.max().item())(h)),
    "jvp": looking(lambda h: tg.jvp(lambda z: z * z * h.max().item(), (h,), (h,))[1]),
    "users op": looking(Scale.apply),
    "hook": looking(with_hook),
    "lazy": lazy,
}


def whole_step(wrap, model, loss_of):
    optimizer = optim.Adam(model.parameters(), 0.01, eps=1e-3)

    def step(x):
        optimizer.zero_grad()
        (loss := loss_of(x)).backward()
        optimizer.step()
        return loss

    return wrap(step), [optimizer]


def only_the_loss(wrap, model, loss_of):
    return whole_step(lambda f: f, model, wrap(loss_of))


def accumulated(wrap, model, loss_of):
    """Two batches for each step of two optimizers."""
    first, *rest = model.parameters()
    optimizers = [optim.SGD([first], 0.01, momentum=0.9), optim.RMSprop(rest, eps=1e-2)]
    accumulate = wrap(lambda x: loss_of(x).backward())
    update = wrap(lambda: [(each.step(), each.zero_grad()) for each in optimizers])
    return lambda x: (accumulate(x), accumulate(x.detach() * 2), update()), optimizers


def lbfgs(wrap, model, loss_of):
    optimizer = optim.LBFGS(model.parameters(), 0.1, max_iter=2)

    def step(x):
        def closure():
            optimizer.zero_grad()
            (loss := loss_of(x)).backward()
            return loss

        return optimizer.step(closure)

    return wrap(step), []


def history(wrap, build, train):
    tg.manual_seed(0)
    model, loss_of = build()
    step, optimizers = train(wrap, model, loss_of)
    for _ in range(4):
        result = step(x := tg.randn(6, 4))
        grads = [p.grad for p in (x, *model.parameters())]
        state = [each.state_dict()["state"] for each in optimizers]
        result = result.item() if isinstance(result, tg.Tensor) else result
        yield result, copy.deepcopy([model.state_dict(), grads, state]), tg.rand(1)


def check(wrap, build, train):
    found, expected = (list(history(each, build, train)) for each in (wrap, lambda f: f))
    assert_close(found, expected, rtol=1e-4, atol=1e-5)


@pytest.mark.parametrize("train", [whole_step, only_the_loss, accumulated])
@pytest.mark.parametrize("build", TRACEABLE)
def test_training_equals_eager_mode(build, train):
    check(tg.program, build, train)


@pytest.mark.parametrize("train", [whole_step, only_the_loss, lbfgs])
@pytest.mark.parametrize("name", [*UNTRACEABLE, "vae", "pinn"])
def test_falling_back_in_the_middle_of_a_step(name, train):
    check(falling_back, {"vae": vae, "pinn": pinn, **UNTRACEABLE}[name], train)


@pytest.mark.parametrize("wrap", [tg.program, falling_back])
def test_decoding_with_a_cache(wrap):
    model, tokens = GPT(GPTConfig(4, 6, 8, 1, 2)).eval(), tg.randint(4, (1, 6))
    p = wrap(model)
    with tg.no_grad():
        for cache in nn.KVCache(), nn.KVCache():
            assert_close(
                tg.cat([p(token, cache) for token in tokens.split(1, 1)], 1), model(tokens)
            )


def test_threads_share_a_program():
    model = mlp(4, 5, 1)
    p, batches = tg.program(model), [tg.randn(1 + i % 3, 4) for i in range(60)]

    def gradients(f):
        return lambda x: tg.autograd.grad(f(x).sum(), list(model.parameters()))

    with ThreadPoolExecutor(4) as pool:
        assert_close(list(pool.map(gradients(p), batches)), list(map(gradients(model), batches)))


@pytest.mark.parametrize("use", ["reads a buffer", "writes a buffer", "reads a local"])
def test_falling_back_inside_a_users_op(use):
    def run(wrap):
        w, buffer = tg.ones(3, requires_grad=True), tg.ones(3)

        def f(x):
            buffer.add_(1)
            local = x + 1

            class Times(tg.autograd.Function):
                @staticmethod
                def forward(ctx, z):
                    if use == "writes a buffer":
                        buffer.mul_(2)
                    return z * (local if use == "reads a local" else buffer)

                @staticmethod
                def backward(ctx, grad):
                    return grad * 2

            (y := Times.apply(x * w) * buffer).sum().backward()
            return y

        p = wrap(f)
        return [p(tg.full((3,), float(i))).detach() for i in range(4)], w.grad, buffer

    assert_close(run(falling_back), run(lambda f: f))
    assert not mode.interpreters
