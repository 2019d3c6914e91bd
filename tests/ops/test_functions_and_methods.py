"""The tensor functions and methods give PyTorch's values, dtypes and gradients."""

import re
from inspect import signature

import numpy as np
import pytest

import tinygrad_edu as tg
from tinygrad_edu.engine.registry import FUNCTIONS, IN_PLACE, METHODS

from . import test_against_pytorch, test_rarer_functions
from .oracle import compare
from .test_against_pytorch import (
    FIXED,
    KINKS_AND_TIES,
    NAMED,
    ORDINARY,
    OTHER_DTYPES,
    PAIRS,
    expressions,
    floats,
    sample,
)

OF_ONE_TENSOR = expressions("""
    (x * 1).square(); x.reciprocal(); x.expm1(); x.abs().log2(); x.log10(); x.tan(); x.atan()
    x.sinh(); x.cosh(); (x / 9).asin(); (x / 9).acos(); (x / 9).atanh(); (x * 1).clip(-1, 1)
    x.clamp_min(0.5); x.clamp_max(0.5); x.floor(); x.ceil(); x.trunc(); x.round()
    x.round(decimals=1); x % 2; x % -0.75; x.fmod(2); x.remainder(1.5); x.detach() // 2
    x.detach().floor_divide(-0.75); x.div(2, rounding_mode='floor'); (x / 0).detach().nan_to_num()
    x.div(-2, rounding_mode='trunc'); x.nan_to_num(1, 2, 3); x.t(); x[None, None].mT
    x.narrow(0, 1, 2); x.narrow(-1, -2, 1); x.narrow(0, 0, 0); x[None].unflatten(0, (1, -1))
    x[..., None].unflatten(-1, (1, 1)); x[None].unfold(-1, 2, 1); x.repeat(2, 1, 3); x.repeat((2,))
    x.repeat(0, 1); x.tile((2,)); tg.tile(x, (2, 1, 1, 2)); x.repeat_interleave(2)
    x[None].repeat_interleave(3, dim=-1); x.roll(1); x[None].roll((1, -2), (0, -1))
    x.swapaxes(0, -1); x.broadcast_to((2, *x.shape)); tg.concat([x, x]); tg.hstack([x, x * 2])
    tg.concatenate((x, x), axis=-1); tg.vstack([x, x * 2]); x[None].diff(); x[None].diff(2)
    x.cumprod(0); x.cumprod(dim=-1); x.diag(); x.diag(1); x.diag(-2); x.diagonal(); x.trace()
    x.diagonal(1, -1, 0); x.sort(stable=True); x.sort(dim=0, descending=True, stable=True)
    x.argsort(stable=True); x.detach().unique(); x.detach().unique(True, True, True); x.nonzero()
    x.detach().unique(return_counts=True); x.nonzero(as_tuple=True); tg.where(x > 0)
    x.detach().median(0)[0] if x.numel() else x; x.median() if x.numel() else x
    x.count_nonzero(); x.count_nonzero(-1); x.masked_select(x > 0); tg.isin(x, tg.tensor([0, 1]))
    x.type(tg.float64); x.type(tg.FloatTensor); x.type_as(tg.ones(1).double()); x.abs().byte()
    x.cpu(); x.to('cpu', non_blocking=True); x.to(tg.ones(1).double()); x.view_as(x[None])
    x.reshape_as(x.flatten()); x.expand_as(tg.stack([x, x])); x.new_zeros(2, 3); x.new_ones((2,))
    x.new_full((2,), 1); x.new_tensor([1, 0]); x.new_zeros(2, dtype=tg.long); x.new_empty(0, 2)
    x.sum(axis=0, keepdims=True); x.mean(axis=-1); x.max(axis=0, keepdims=True); x.argmax(axis=0)
    x.std(axis=0); x.cumsum(axis=0); x.unsqueeze(axis=0); tg.stack([x, x], axis=-1)
    x.softmax(axis=0); x.any(axis=0); x.mean(dtype=tg.float64); F.softmax(x, -1, dtype=tg.float64)
    x.log_softmax(0, tg.float64); tg.linalg.norm(x); tg.linalg.norm(x, 1, -1, True)
    tg.linalg.vector_norm(x, 3); tg.linalg.norm(x, axis=0); tg.as_tensor(x, dtype=tg.float64)
    tg.tensor([x.ndimension(), x.nelement(), tg.numel(x), x.element_size(), x.is_cuda])
    tg.tensor([tg.is_tensor(x), tg.is_tensor(1), tg.is_floating_point(x)])
    tg.empty_like(x).zero_()
    (x * 1).abs_(); (x * 1).neg_(); (x * 1).sign_(); (x * 1).exp_(); (x * 1).log_(); (x * 1).sqrt_()
    (x * 1).relu_(); (x * 1).sigmoid_(); (x * 1).tanh_(); (x * 1).floor_(); (x * 1).round_()
    (x * 1).tril_(); (x * 1).triu_(1); (x * 1).clip_(0, 1); (x * 1).clamp_min_(0); (x * 1).t_()
    (x * 1).clamp_max_(0); (x * 1).unsqueeze_(0); (x * 1).squeeze_(); (x * 1).transpose_(0, -1)
    (x * 1).detach_() * x; x.detach().unsqueeze_(-1); x.unsqueeze_(0)
""")


@pytest.mark.parametrize("expression", OF_ONE_TENSOR)
def test_of_one_tensor(torch, expression):
    inputs = [*ORDINARY, *OTHER_DTYPES, KINKS_AND_TIES]
    compared = [compare(torch, expression, {"x": x}) for x in inputs]
    assert any(compared)


OF_TWO_TENSORS = expressions("""
    x % y; x.fmod(y); x.detach() // y.detach(); tg.div(x, y, rounding_mode='trunc'); 7 % y.detach()
    7 // y.detach(); x.logaddexp(y); x.lerp(y, 0.25); x.addcmul(x, y, value=2); x.isclose(y, 1, 1)
    x.addcdiv(x, y + 9, value=-0.5); x.dist(y); x.dist(y, 1); tg.tensor([x.equal(y), x.equal(x)])
    tg.tensor([x.allclose(y), tg.allclose(x, x + 1e-3, atol=1e-2)])
""")


@pytest.mark.parametrize("expression", OF_TWO_TENSORS)
def test_of_two_tensors(torch, expression):
    pairs = [(x, y) for x, y in PAIRS if bool not in (x.dtype, y.dtype) and y.all()]
    compared = [compare(torch, expression, {"x": x, "y": y}) for x, y in pairs]
    assert any(compared)


WITH_SETTINGS = expressions("""
    v.dot(u); v.outer(u); I.outer(I); a.mv(v); a.mm(m); b.bmm(b); tg.cdist(a, w); tg.cdist(b, w, 1)
    tg.cdist(a, a); m.unflatten(0, (1, 3)); q.unflatten(-1, (-1, 2)); k.unfold(2, 2, 2)
    a.repeat_interleave(I, 1); v.repeat_interleave(I); tg.meshgrid(v, m[0], indexing='ij')
    tg.meshgrid([v, m[0], n], indexing='xy'); tg.meshgrid(v, indexing='xy'); k.cumprod(2)
    tg.searchsorted(v.sort()[0], a); tg.searchsorted(I.sort()[0], I, right=True); I.bincount()
    tg.bincount(I, minlength=5); tg.bincount(I, v_); I[:0].bincount()
    I.bincount(I); a.masked_select(v > 0)
    L % 7; L // -7; L.div(-7, rounding_mode='trunc'); a.index_select(1, I); b.index_select(-2, I[0])
    a.index_add(0, I, a.T); w.index_add(1, I, w, alpha=2); tg.zeros_like(a).index_add_(0, I, a)
    a.scatter(1, I[:, None], c); a.scatter(0, I[None], 1.5); a.scatter(0, I[None], m[:1, :3])
    a.scatter(-1, I[:, None], value=2); tg.zeros(3, 4).scatter_(1, I[:, None], 1)
    M.scatter(1, I[:, None], True); a.scatter_add(1, J.clamp(min=0), a[:2]); v.scatter_add(0, I, u)
    (v * 1).scatter_add_(0, I, u); (m * 1).fill_diagonal_(2); (v * 1).lerp_(u, 0.5)
    v_.addcmul_(u_, u_, value=0.1); v_.addcdiv_(u_, u_.exp(), value=-2); I.__imod__(2)
    I.__ifloordiv__(2); v[I[0] :]; v[: I[0]]; a[I[0], I[1]]; a[range(3), I]; a.roll(1, 0)
    F.softmax(a); F.log_softmax(v); tg.linalg.norm(a, 'fro'); tg.linalg.norm(v, inf)
    tg.FloatTensor([1, 2]); tg.DoubleTensor([[1]]); tg.LongTensor(range(3)); tg.IntTensor([1.5])
    tg.FloatTensor(a.shape).zero_(); tg.FloatTensor(a.shape[1:]).zero_()
    tg.ByteTensor([1]); tg.BoolTensor([True]); tg.LongTensor(); tg.FloatTensor(2, 3).zero_()
    tg.tensor([isinstance(I, tg.LongTensor), isinstance(I, tg.FloatTensor)]); tg.empty(2, 0)
    tg.as_tensor([1.5]); tg.as_tensor(I.numpy(), dtype=tg.float32); tg.logspace(-1, 2, 4)
    tg.zeros(size=(2, 1)); tg.ones(size=[2], dtype=tg.int8); tg.ones(tg.Size([2]), dtype=tg.int16)
    tg.ones(2, dtype=tg.uint8); tg.ones(1, dtype=tg.get_default_dtype()); tg.tensor(tg.finfo().eps)
    tg.tensor([tg.pi, tg.e, tg.inf, tg.nan]); tg.tensor(tg.iinfo(tg.int32).max)
    tg.tensor([tg.finfo(v.dtype).min, tg.finfo(v.dtype).max, tg.finfo(v.dtype).tiny], dtype=v.dtype)
    tg.tensor(isinstance(v.dtype, tg.dtype)); tg.randperm(5).sort()[0]; tg.normal(v_, 0.0)
    tg.normal(2, 0, (2, 3)); tg.bernoulli(M.double()); v_.bernoulli_(1); I.random_(4, 5)
    tg.Tensor(a.shape).zero_(); tg.LongTensor(a.size()).zero_(); tg.Tensor((2, 3)); I.new([1.5])
    a.new(2, 1).zero_(); a.new_ones(size=(2,)); tg.tensor(a.shape.numel())
    tg.tensor([I[:1], I[1:2]]); tg.FloatTensor([[a_[:1, :1]]]); tg.tensor(range(I[:1]))
    m.median(1); q.median(-1, keepdim=True); n.median(0); v_.log().median(0)[0]; v_.log().median()
    a.scatter(0, I[None], m_); I.random_(1); tg.autograd.Variable(v) * v
    a.index_fill(1, I, 2); (a * 1).index_fill_(0, I[:1], v[0]); a_.histogram(4); v_.cumprod_(0)
    (v * 1).cumsum_(0); v_.log().nan_to_num_()
""")


@pytest.mark.parametrize("expression", WITH_SETTINGS)
def test_with_settings(torch, expression):
    for dtype in (np.float32, np.float64):
        arrays = FIXED | {n: sample(shape, dtype, ord(n)) for n, shape in NAMED.items()}
        used = re.findall(r"(?<![.\w])[a-zA-Z]_?\b", expression)
        assert compare(torch, expression, {n: arrays[n[0]] for n in used if n[0] in arrays})


def test_every_function_and_method_is_compared():
    lists = [
        getattr(test_against_pytorch, name)
        for name in ("OF_ONE_TENSOR", "OF_TWO_TENSORS", "WITH_SETTINGS")
    ]
    text = " ".join(sum(lists, OF_ONE_TENSOR + OF_TWO_TENSORS + WITH_SETTINGS))
    text += " ".join(test_rarer_functions.SMOOTH)
    names = {*FUNCTIONS, *METHODS, *(f"{name}_" for name in IN_PLACE)} - set(PLAIN)
    names -= {f"{name}_" for name in PLAIN}
    # Of these, test_random.py checks one's distribution, and test_in_place.py the others.
    elsewhere = {"multinomial", "add_", "sub_", "div_", "pow_", "clamp_", "masked_fill_"}
    elsewhere |= {"det", "slogdet", "inverse", "matrix_power", "tensordot"}  # in test_linalg.py
    # These make or convert a tensor, or refuse to. They have no values or gradients to compare.
    others = ("casting", "creation", "random", "lacking", "tinygrad_edu")
    elsewhere |= {name for name, method in METHODS.items() if method.__module__.endswith(others)}
    assert names - set(re.findall(r"\.(\w+)", text)) - elsewhere == set()
    for name in set(FUNCTIONS) & set(METHODS) - {"where"}:  # whose arguments come in another order
        assert getattr(tg.Tensor, name) is getattr(tg, name).__wrapped__  # by `with_out`


# A function that takes just one tensor, or two, needs no expression of its own.
PLAIN = {n: list(signature(f).parameters) for n, f in FUNCTIONS.items()}
PLAIN = {n: len(found) for n, found in PLAIN.items() if found in (["input"], ["input", "other"])}


@pytest.mark.parametrize("name", PLAIN)
def test_a_plain_function_agrees_if_pytorch_has_it(torch, name):
    if not hasattr(torch, name) or name == "equal":
        pytest.skip("PyTorch has no such function of tensors")
    inputs = dict(zip("xy"[: PLAIN[name]], np.random.default_rng(0).uniform(0.1, 0.9, (2, 3, 3))))
    if name.startswith("bitwise"):
        inputs = {key: (values * 100).astype(np.int64) for key, values in inputs.items()}
    gradients = name not in ("floor_divide", "digamma")  # PyTorch refuses, or has nine digits
    arguments = ", ".join(x if gradients else f"{x}.detach()" for x in inputs)
    assert compare(torch, f"tg.{name}({arguments})", inputs)


@pytest.mark.parametrize(
    ("expression", "message"),
    [
        ("I // 0", "by zero"),
        ("I % (I - 2)", "by zero"),
        ("a.div(2, rounding_mode='up')", "'floor', 'trunc' or None"),
        ("a.dot(a)", r"dot: expected 1 and 1 axes, but got \(3, 3\) and \(3, 3\)"),
        ("a[None].bmm(tg.stack([a, a]))", "batch sizes"),
        ("tg.cdist(a, a[:, :1])", "rows of one width"),
        ("a.diagonal(0, 1, -1)", "both axis 1"),
        ("a.unfold(0, 4, 1)", "do not fit the size 3"),
        ("a.repeat(1, -1)", "cannot be negative"),
        ("a.repeat_interleave(I[:2], 0)", "expected 1 or 3 counts"),
        ("a.roll(1, (0, 1))", "one shift for each dim"),
        ("tg.meshgrid(a, a)", "expected vectors"),
        ("tg.searchsorted(a, a[0])", "one for each row"),
        ("(I - 1).bincount()", "integers from 0 on"),
        ("a.masked_select(I)", "must be boolean"),
        ("a.index_select(0, I + 1)", "index_select: index 3 is out of range for size 3"),
        ("a.index_add(0, I, a[0])", r"a source of shape \(3, 3\)"),
        ("a.scatter(1, I[:, None] - 1, 1)", "scatter: index -1 is out of range"),
        ("a.scatter(1, I[:, None], a[:2])", "must cover"),
        ("a.scatter(1, I[:, None])", "either src or value"),
        ("a[None].fill_diagonal_(0)", "expected a matrix"),
        ("tg.where(a > 0, a)", "both cases"),
        ("tg.linalg.norm(a, 3)", "a matrix norm's ord"),
        ("tg.bernoulli(a + 2)", "between 0 and 1"),
        ("tg.normal(0, -1, (2,))", "cannot be negative"),
        ("a[I.byte()]", "could mean positions or"),
        ("a.sum(dim=0, axis=1)", "axis"),
        ("a[None].softmax()", "needs a dim"),
    ],
)
def test_bad_input_is_named(expression, message):
    with pytest.raises(Exception, match=message):
        eval(expression, {"tg": tg, "a": tg.ones(3, 3), "I": tg.tensor([2, 0, 2])})


@pytest.mark.parametrize(
    "expression", ["x.repeat(1)", "x.roll(0)", "x.cumprod(0)", "x.sort()[0]", "x.nan_to_num()"]
)
def test_a_copy_is_a_copy(expression):
    x = tg.ones(1)
    eval(expression, {"x": x}).zero_()
    assert x.item() == 1


def test_logarithms_of_powers_are_exact():
    assert tg.tensor(floats(1e3, 1e5)).log10().tolist() == [3, 5]
    assert (2.0 ** tg.arange(40)).log2().tolist() == list(range(40))
