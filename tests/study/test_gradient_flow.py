"""`diagnose` follows the gradient along real paths, and along a time axis inside one tensor."""

import re

import numpy as np
import pytest

import tinygrad_edu as tg
from tinygrad_edu import nn, study
from tinygrad_edu.nn import functional as F


def shifted(x, by, fill):
    return tg.cat([tg.full_like(x[:, :by], fill), x[:, :-by]], 1)


def doubling(a, b):
    """h[t] = a[t] h[t - 1] + b[t] along axis 1, as are the scans below."""
    for by in (2**k for k in range((a.shape[1] - 1).bit_length())):
        a, b = a * shifted(a, by, 1), b + a * shifted(b, by, 0)
    return b


def with_cumsum(a, b):
    kept = a.double().log().cumsum(1).exp()
    return (kept * (b / kept).cumsum(1)).float()


def with_a_matrix(a, b):
    logs = a.log().transpose(1, 2).cumsum(-1)
    future = tg.ones(a.shape[1], a.shape[1]).triu(1).bool()
    decays = (logs[..., None] - logs[..., None, :]).masked_fill(future, -np.inf).exp()
    return (decays @ b.transpose(1, 2)[..., None])[..., 0].transpose(1, 2)


def in_a_loop(a, b):
    hs = [0]
    for t in range(a.shape[1]):
        hs.append(a[:, t] * hs[-1] + b[:, t])
    return tg.stack(hs[1:], 1)


def associative(a, b):
    return tg.associative_scan(lambda p, q: (p[0] * q[0], q[0] * p[1] + q[1]), (a, b), axis=1)[1]


SCANS = [doubling, with_cumsum, with_a_matrix, in_a_loop, associative]


class MinGRU(nn.Module):
    """All three axes have one length, so that no size gives the time axis away."""

    def __init__(self, scan, bias=0.0, gain=1.0):
        super().__init__()
        self.gate, self.candidate, self.head = (nn.Linear(32, 32) for _ in range(3))
        self.scan, self.gain = scan, gain
        nn.init.constant_(self.gate.bias, bias)

    def forward(self, x):
        z, self.proposed = self.gate(x).sigmoid(), self.candidate(x)
        self.proposed.retain_grad()
        return self.head(self.scan(self.gain * (1 - z), z * self.proposed))


def loss_at(model, t):
    return (model(tg.randn(32, 32, 32))[:, t] ** 2).mean()


@pytest.mark.parametrize("scan", SCANS)
def test_a_gradient_that_vanishes_or_explodes_along_a_time_axis_is_found(scan):
    model = MinGRU(scan, bias=1.0)
    report = study.diagnose(loss_at(model, -1))
    ((kind, text),) = report.faults
    assert kind == "vanishes" and re.search(
        r"at time step 3[01] back to \S+ at time step \d\.", text
    )
    assert "linear with candidate, 32 time steps" in report
    report = study.diagnose(loss_at(MinGRU(scan, bias=-3.0, gain=1.5), -1))
    assert "Each step enlarges it" in " ".join(report.split())


@pytest.mark.parametrize("scan", SCANS)
@pytest.mark.parametrize(("bias", "t"), [(-3.0, -1), (-3.0, 9), (1.0, slice(None))])
def test_a_long_memory_or_a_loss_at_every_step_is_healthy(scan, bias, t):
    report = study.diagnose(loss_at(MinGRU(scan, bias), t))
    assert report.faults == [] and "\n  time " in report


@pytest.mark.parametrize(("bias", "kinds"), [(1.0, ["vanishes"]), (-1.0, [])])
def test_a_scan_from_right_to_left_does_not_seem_to_explode(bias, kinds):
    model = MinGRU(lambda a, b: doubling(a.flip(1), b.flip(1)).flip(1), bias)
    assert [kind for kind, _ in study.diagnose(loss_at(model, 0)).faults] == kinds


@pytest.mark.parametrize("scan", SCANS)
def test_the_plot_by_time_has_the_gradient_of_each_position(scan):
    pytest.importorskip("matplotlib")
    model = MinGRU(scan)
    loss = loss_at(model, -1)
    figure = study.plot_activations(loss, by="time", layer="candidate")
    loss.backward()
    norms = np.linalg.norm(model.proposed.grad.numpy().astype(float), axis=(0, 2))
    np.testing.assert_allclose(figure.axes[-1].lines[0].get_ydata(), norms, 1e-4)


@pytest.mark.parametrize(
    "use",
    [
        lambda y: y.cumsum(-1),
        lambda y: y[:, 1:] - y[:, :-1],
        lambda y: y[::2] - y[1::2],
        lambda y: tg.stack([row.tanh() for row in y]),
    ],
    ids=["over the units", "differences", "pairs", "loop over the batch"],
)
def test_other_axes_are_not_taken_for_time(use):
    layer = nn.Linear(8, 8)
    assert "linear with weight, 8 time steps" not in study.diagnose(
        use(layer(tg.randn(8, 8, 8))).sum()
    )


@pytest.mark.parametrize("head", [nn.Identity, lambda: nn.Linear(16, 2)])
@pytest.mark.parametrize(
    "join",
    [
        lambda a, b, u: 1e-5 * a(u) + b(u),
        lambda a, b, u: b(u) + 1e-5 * a(u),
        lambda a, b, u: b(u) - F.dropout(a(u) / 1e5),
    ],
)
def test_parallel_branches_are_no_chain(join, head):
    a, b, head = nn.Linear(16, 16), nn.Linear(16, 16), head()
    report = " ".join(study.diagnose(head(join(a, b, tg.randn(8, 16))).sum()).split())
    assert "no fault" in report and not re.search("with [ab] back to .* with [ab]", report)


def test_a_small_factor_on_the_only_path_is_still_a_fault():
    a, b = nn.Linear(16, 16), nn.Linear(16, 16)
    loss = b(1e-6 * a(tg.randn(8, 16)) + tg.ones(16)).sum()
    assert [kind for kind, _ in study.diagnose(loss).faults] == ["vanishes"]


@pytest.mark.parametrize("factor", [1, 1e-5])
def test_a_fault_is_found_in_a_branch_that_does_not_run_first(factor):
    short = nn.Linear(16, 16)
    deep = nn.Sequential(*[part for _ in range(8) for part in (nn.Linear(16, 16), nn.Sigmoid())])
    u = tg.randn(8, 16)
    ((kind, text),) = study.diagnose((short(u) + factor * deep(u)).sum()).faults
    assert kind == "vanishes" and "at linear with deep.0." in text and "short" not in text


def test_a_second_loss_with_a_small_weight_is_no_fault():
    a, b, head, u = nn.Linear(16, 16), nn.Linear(16, 16), nn.Linear(16, 16), tg.randn(8, 16)
    second = head(a(u).tanh()).square().mean()
    assert study.diagnose(head(b(u).tanh()).square().mean() + 1e-6 * second).faults == []


def test_calls_of_one_layer_side_by_side_are_no_recurrence():
    layer = nn.Linear(16, 16)
    loss = sum(100.0**-k * layer(tg.randn(8, 16)).tanh().sum() for k in range(6))
    report = study.diagnose(loss)
    assert report.faults == [] and ", 6 runs" in report and "time step" not in report


def test_each_of_two_heads_may_give_confident_probabilities():
    first, second, u = nn.Linear(16, 16), nn.Linear(16, 16), tg.randn(8, 16)
    assert (
        study.diagnose(((40 * first(u)).sigmoid() + (40 * second(u)).sigmoid()).sum()).faults == []
    )


class LayerScale(nn.Module):
    def __init__(self, start):
        super().__init__()
        self.f = nn.Sequential(nn.LayerNorm(16), nn.Linear(16, 32), nn.GELU(), nn.Linear(32, 16))
        self.gamma = nn.Parameter(tg.full((16,), start))

    def forward(self, x):
        return x + F.dropout(self.gamma * self.f(x), 0.1)


@pytest.mark.parametrize("start", [1e-4, 1e-6, 0.0])
@pytest.mark.parametrize("stem", [nn.Identity, lambda: nn.Linear(16, 16)])
def test_layer_scale_is_no_fault(start, stem):
    model = nn.Sequential(stem(), *(LayerScale(start) for _ in range(3)), nn.Linear(16, 4))
    loss = F.cross_entropy(model(tg.randn(8, 16)), tg.randint(0, 4, (8,)))
    assert study.diagnose(loss).faults == []


def test_a_branch_that_a_constant_0_shuts_is_a_fault():
    layer, u = nn.Linear(16, 16), tg.randn(8, 16)
    assert [kind for kind, _ in study.diagnose((u + 0.0 * layer(u)).sum()).faults] == ["stopped"]
