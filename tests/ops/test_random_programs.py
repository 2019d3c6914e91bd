"""Random graphs with shared nodes, views and writes agree with PyTorch to the second derivative."""

import re
import warnings
from collections import Counter

import numpy as np
import pytest
from hypothesis import HealthCheck, Phase, given, note, seed, settings
from hypothesis import strategies as st

import tinygrad_edu as tg
from tinygrad_edu.engine.errors import GraphError

pytestmark = pytest.mark.oracle

# In a line, {a} and {b} stand for any earlier values. Every value is 3 × 3, so all lines combine.
COMPUTE = """
    {a} + {b}; {a} - {b}[0]; {a} * {b}; {a} * {a}; {a} / (1 + {b} * {b}); {a} @ {b} / 3; -{a}
    {a}.tanh(); {a}.sigmoid(); {a}.sin(); {a}.relu(); {a}.abs(); ({a} / 4).exp(); {a}.clone()
    (1 + {a} ** 2).log(); (1 + {a} * {a}).sqrt(); {a}.sigmoid() ** {b}.tanh(); {a}.clamp(-0.7, 0.9)
    {a}.softmax(0); {a}.log_softmax(1); {a} - {b}.logsumexp(1, True); {a}.cumsum(1); {a}.flip(0)
    {a} * {b}.sum(0); {a} - {b}.mean(); {a} + {b}.var(1); {a} * {b}.tanh().prod(0); {a}.tril()
    {a} + {b}.amax(0); tg.maximum({a}, {b}); tg.where({a} > 0.1, {a}, {b}); {a}[[2, 0, 2]]
    tg.cat([{a}, {b}])[1::2]; tg.stack({a}.unbind(1)); {a}.gather(1, IDS); {a}.detach() * {b}
    tg.einsum('ij,kj,kk->ik', {a}, {b}, {a}) / 9; F.linear({a}, {b}, {a}[1]) / 3; F.gelu({a})
    F.layer_norm({a}, (3,), {b}[0], {b}[1], 0.1); {a} + F.cross_entropy({b}, IDS[0])
    F.scaled_dot_product_attention({a}, {b}, {a}, is_causal=True); F.softplus({a})
"""
VIEW = """
    {a}.T; {a}[:]; {a}.reshape(3, 3, 1)[..., 0]; {a}[None].squeeze(0); {a}.permute(1, 0)
    {a}[0].expand(3, 3); {a}.detach(); {a}; {a}.reshape(9).view(3, 3); {a}.unfold(0, 3, 1)[0]
"""
WRITE = """
    {a}[0] = {b}[1] * 2; {a}[:, 1:] = {b}[:, :2].clone(); {a}[1, 2] = 0.5; {a}[{b} > 0.1] = 0.25
    {a}[[2, 0]] = {b}[0].sin(); {a}[1] += {b}[2].cos(); {a}[:, 0] *= 2; {a}.add_({b} * 2)
    {a}.mul_({b}.tanh()); {a}.clamp_(-0.6, 0.8); {a}.masked_fill_(IDS == 0, 1.5); {a}.zero_()
    {a}.copy_({b} / 2); {a}[0][1] = {b}.sum(); {a}.T[0] = {b}[0] + 1; unrecorded({a})
    {a} += {b} * 1; {a} *= {b}.cos(); {a}.diagonal().mul_(2); {a}.reshape(-1)[2::3] = {b}[0] * 1
"""
INPUTS = 3  # two leaves and a constant


def lines(text):
    return st.sampled_from(
        [part.strip() for row in text.split("\n") for part in row.split(";") if part.strip()]
    )


@st.composite
def programs(draw):
    """Some lines of Python, and the values whose sum is the loss."""
    code, count = [], INPUTS
    for _ in range(draw(st.integers(2, 9))):
        kind = draw(st.sampled_from([COMPUTE, COMPUTE, VIEW, WRITE]))
        earlier = st.sampled_from([f"v{i}" for i in reversed(range(count))])
        first = earlier.filter(lambda name: name not in ("v0", "v1")) if kind is WRITE else earlier
        line = draw(lines(kind)).format(a=draw(first), b=draw(earlier))
        code.append(line if kind is WRITE else f"v{count} = {line}")
        count += kind is not WRITE
    return code, [f"v{i}" for i in range(count) if i == count - 1 or draw(st.booleans())]


def run(library, code, used):
    """Every value, the loss's gradient by both kinds of pass, and a Hessian-vector product."""

    def unrecorded(x):
        with library.no_grad():
            x[0] += 1

    def draw():
        return library.tensor(random.normal(size=(3, 3)))

    random = np.random.default_rng(0)
    values = {"v0": draw().requires_grad_(), "v1": draw().requires_grad_(), "v2": draw()}
    leaves = values["v0"], values["v1"]
    ids = library.tensor([[0, 2, 2], [1, 0, 1], [2, 1, 0]])
    names = {"tg": library, "F": library.nn.functional, "IDS": ids, "unrecorded": unrecorded}
    exec("\n".join(code), names, values)
    loss = sum((values[name].sin() * draw()).sum() for name in [*used, "v0", "v1"])
    plain = library.autograd.grad(loss, leaves, retain_graph=True)
    first = library.autograd.grad(loss, leaves, create_graph=True)
    second = library.autograd.grad(sum((g * draw()).sum() for g in first), leaves)
    derivatives = {"gradient": plain, "recorded gradient": first, "second derivative": second}
    values |= {f"{what} {i}": g for what, pair in derivatives.items() for i, g in enumerate(pair)}
    return {name: x.detach().numpy() for name, x in values.items()}


def test_random_programs(torch):
    seen = Counter()

    @seed(0)
    @settings(
        max_examples=1000,
        phases=[Phase.generate],
        database=None,
        deadline=None,
        suppress_health_check=list(HealthCheck),
    )
    @given(programs())
    def compare(program):
        note("\n".join(program[0]))
        try:
            ours = run(tg, *program)
        except GraphError:
            seen["we refuse"] += 1
            return
        try:
            with warnings.catch_warnings(action="ignore"):
                expected = run(torch, *program)
        except RuntimeError:
            seen["only PyTorch refuses"] += 1
            return
        for name, values in expected.items():
            tolerance = 1e-8 * abs(values).max(initial=1)
            np.testing.assert_allclose(ours[name], values, 0, tolerance, err_msg=name, strict=True)
        seen["agree"] += 1
        seen["agree, with a write"] += any(not re.match(r"v\d+ =", x) for x in program[0])

    compare()
    print(dict(seen))
    assert seen["agree, with a write"] > 150 and seen["we refuse"] < seen["agree"] / 5


@pytest.mark.parametrize(
    "wrap", [tg.program, tg.compile(fullgraph=True, native=False)], ids=["program", "compile"]
)
def test_a_replay_equals_the_eager_call(wrap):
    seen = Counter()

    @seed(0)
    @settings(max_examples=150, phases=[Phase.generate], database=None, deadline=None)
    @given(programs())
    def compare(program):
        code, used = program
        note("\n".join(code))
        values = ", ".join([*used, "v0", "v1"])
        body = [
            "v0, v1, v2 = v0 * 1, v1 * 1, v2 * 1",
            *code,
            f"return sum(v.sin().sum() for v in [{values}]), [v.clone() for v in [{values}]]",
        ]
        names = {"tg": tg, "F": tg.nn.functional, "unrecorded": lambda x: None}
        exec("\n    ".join(["def loss(v0, v1, v2, IDS):", *body]), names)
        eager = tg.func.grad_and_value(names["loss"], (0, 1), has_aux=True)
        replayed = wrap(eager)
        first, second = ([*tg.randn(3, 3, 3).double(), tg.randint(3, (3, 3))] for _ in range(2))
        try:
            replayed(*first)
        except GraphError as refusal:  # as of a shape that depends on values
            seen[str(refusal)] += 1
            return
        tg.testing.assert_close(replayed(*second), eager(*second), equal_nan=True)
        assert replayed.why() == "it was the first call"
        seen["agree"] += 1

    compare()
    print(dict(seen))
    assert seen["agree"] > 100
