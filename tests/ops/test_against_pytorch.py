"""Every public function and method gives PyTorch's values, dtypes and gradients."""

import re
from itertools import product

import numpy as np
import pytest

from .oracle import compare


def sample(shape, dtype=np.float32, seed=0):
    values = np.random.default_rng(seed).normal(size=shape) * 2
    return np.asarray(values > 0 if dtype is bool else values).astype(dtype)


def floats(*values):
    return np.array(values, np.float32)


def expressions(text):
    return [part.strip() for part in re.split(r"[;\n]", text) if part.strip()]


SHAPES = [(), (0,), (1,), (5,), (3, 3), (3, 1), (0, 3), (2, 0, 3), (2, 3, 4)]
ORDINARY = [sample(shape) for shape in SHAPES]
OTHER_DTYPES = [sample((2, 3, 4), dtype) for dtype in (np.float64, np.int64, np.int32, bool)]
KINKS_AND_TIES = floats([0, 0, 0], [1, -1, 1], [-1, 0, -1], [2, 0.5, 2])
HUGE = floats([-1e4, 0, 1e4], [-100, 30, 100], [-1e15, 1e-15, 3e15])

OF_ONE_TENSOR = expressions("""
    -x; +x; abs(x); x.neg(); x.abs(); (x * 1).sign(); x.exp(); x.log(); x.log1p()
    x.sqrt(); x.rsqrt(); x.sin(); x.cos(); x.erf(); x.tanh(); x.sigmoid(); x.relu(); F.silu(x)
    F.gelu(x); F.gelu(x, approximate='tanh'); F.softplus(x); F.softplus(x, 2, 1); F.softplus(x, -1)
    x + 2; 2.5 + x; x - 2; 2 - x; x * 0.5; 3 * x; x * True; x / 2; 2 / x; x / 0
    x ** 2; x ** 3; x ** 0; x ** 1; x ** 0.5; x ** -1.0; 0.5 ** x; x.pow(2.0)
    x.clamp(-1, 1); x.clamp(min=0); x.clamp(max=0.5); x.clamp(1, -1); x.clamp(1, 1)
    x > 0; x <= 0.5; x == 1; 1 != x; ~x; x.logical_not(); x.isnan(); x.isinf(); x.isfinite()
    x.float(); x.double(); x.bool(); x.to(tg.float64); x.clone(); x.contiguous()
    x.clamp(-9, 9)[x == x].long(); x.clamp(-9, 9)[x == x].int()
    x.sum(); x.sum(0); x.sum((0, -1), keepdim=True); x.sum(()); x.sum(dtype=tg.float64)
    x.mean(); x.mean(-1, True); x.mean((0, 1)); x.prod(); x.prod(0); x.prod(-1, keepdim=True)
    x.max(); x.max(0); x.max(-1, keepdim=True); x.min(); x.min(dim=-1)
    x.amax(); x.amax((0, -1)); x.amin(-1, True); x.argmax(); x.argmax(-1, True); x.argmin(0)
    x.argmax(keepdim=True); x.any(); x.any(0); x.all(); x.all(-1, keepdim=True); x.any(())
    x.var(); x.var(0); x.var(False); x.var(-1, False, True); x.var((0, 1), correction=2)
    x.std(); x.std(-1); x.std(0, correction=0, keepdim=True)
    x.norm(); x.norm(dim=-1); x.norm(1, 0, True); x.norm(3, -1); x.norm(0.5, -1); x.norm(0)
    x.norm(inf, -1); x.norm(-inf); x.norm('fro', (0, 1))
    x.logsumexp(-1); x.logsumexp((0, 1), True); x.cumsum(0); x.cumsum(-1)
    x.softmax(-1); F.softmax(x, dim=0); x.log_softmax(-1); F.log_softmax(x, dim=0)
    x.reshape(-1); x.reshape(3, -1); x.reshape(()); x.view(-1, 1); tg.reshape(x, (1, -1))
    x.flatten(); x.flatten(1); x.flatten(0, -2); x.squeeze(); x.squeeze(-1); x.squeeze((0, 1))
    x.squeeze(()); x.unsqueeze(0); x.unsqueeze(-1); x.unsqueeze(2); x.T; x.transpose(0, -1)
    x.permute(2, 0, 1); x.permute(()); tg.permute(x, (-1, 0)); x.movedim(0, -1)
    x.movedim((0, 1), (-1, 0)); x.movedim((), ())
    x.expand(2, *x.shape); x.expand(3, 4); x.expand(2, 3, 0); x[None].expand(-1, -1)
    x.flip(0); x.flip((0, -1)); x.flip(()); x.tril(); x.tril(-1); x.triu(); x.triu(2)
    x.split(2); x.split([1, 2], -1); x.split(0); x.chunk(2); x.chunk(4, -1); x.unbind(-1)
    tg.flip(x, dims=[0]); x.reshape(shape=(-1,)); x.permute(dims=(1, 0)); x.flip(0, 1)
    tg.cat([x, x * 2]); tg.cat((x, x), -1); tg.cat([tg.zeros(0), x], -1); tg.stack([x, x], -1)
    F.pad(x, (1, 2)); F.pad(x, (0, 1, 2, 0), value=1.5); F.pad(x, (-1, 2)); F.pad(x, ())
    x[0]; x[-1, 1:]; x[..., ::2]; x[None, ..., None]; x[()]; x[5:]; x[True]; x[[0, 0, -1]]; x[[]]
    x[x > 0]; x[:, [2, 0]]; x[[0, 1], :, [1, 1]]; x[0, :, [1, 2]]; x[[[0], [1]], [0, 2]]
    x[tg.tensor(1)]; x[..., tg.tensor([True, False, True])]; x[1, None, [0, 0]]; list(x)
    assign(x, 0, 2.5); assign(x, x > 0, 0); assign(x, s[..., 1:], x[..., :-1])
    assign(x, [1, 0], x[:2]); assign(x, s[0, :, [1, 2]], x[1, :, :2]); assign(x, 0, x[None, 1])
    x.masked_fill(x > 0, 2.5); x.masked_fill(tg.tensor(True), 1); tg.where(x > 0, x, 0.0)
    tg.where(x > 0, 1.0, 0); x.where(x > 0, -x); F.dropout(x, 0); F.dropout(x, 0.5, False)
    F.dropout(x * 1.0, 1); F.layer_norm(x, x.shape[-1:]); F.layer_norm(x, x.shape[-2:], eps=0.1)
    x.topk(1).values.sum(); x.topk(0); x.gather(-1, tg.zeros_like(x).long())
""")


@pytest.mark.parametrize("expression", OF_ONE_TENSOR)
def test_of_one_tensor(torch, expression):
    inputs = [*ORDINARY, *OTHER_DTYPES, KINKS_AND_TIES]
    inputs += [HUGE] * ("norm(3" not in expression)  # where PyTorch's cubes overflow
    assert sum(compare(torch, expression, {"x": x}) for x in inputs)


# Values only: a gradient here is NaN or 0 by the accident of how a formula is written.
@pytest.mark.parametrize("special", [-np.inf, np.inf, np.nan])
def test_of_one_tensor_that_is_not_finite(torch, special):
    x = floats([special, 1, 2], [0.5, 0, -1], [3, special, 1])
    differ = {"inf": "softmax|gelu", "nan": r"sign|norm\(0\)"}.get(str(special))
    for expression in OF_ONE_TENSOR:
        if not (differ and re.search(differ, expression)):
            compare(torch, expression, {"x": x}, gradients=False)


OF_TWO_TENSORS = expressions("""
    x + y; x - y; x * y; x / y; abs(x) ** y; x.mul(y)
    x.div(y); tg.maximum(x, y); x.minimum(y); tg.max(x, y); x.min(y); x.clamp(min=y)
    x.clamp(max=y); x.clamp(y - 1, y + 1); x.clamp(y + 1, y - 1)
    x.eq(y); x.ne(y); x.lt(y); x.le(y); x.gt(y); x.ge(y); x < y; x >= y; x & y; x | y; x ^ y
    x.logical_and(y); x.logical_or(y); x.logical_xor(y); tg.where(x > y, x, y)
    tg.cat([x, y]); tg.stack([x, y]); x.masked_fill(y > 0, 1.5); x.masked_fill(x > 0, y.sum())
""")
DTYPES = (np.float32, np.float64, np.int64, np.int32, bool)
PAIRS = [
    *(
        (sample(left), sample(right, seed=1))
        for left, right in [((), ()), ((3,), ()), ((2, 1), (3,)), ((0, 1), (1, 3)), ((2,), (3,))]
    ),
    *(
        (sample((3,), left), sample(shape, right, seed=1))
        for left, right, shape in product(DTYPES, DTYPES, [(3,), ()])
    ),
    (floats([-1], [0], [1], [2]), floats(-1, 0, 1, 2)),
]


@pytest.mark.parametrize("expression", OF_TWO_TENSORS)
def test_of_two_tensors(torch, expression):
    assert sum(compare(torch, expression, {"x": x, "y": y}) for x, y in PAIRS)


def test_matmul_of_every_rank(torch):
    shapes = [(), (0,), (3,), (3, 3), (0, 3), (3, 0), (2, 3, 3), (4, 1, 3, 3), (0, 3, 3), (2, 0, 3)]
    pairs = [{"x": sample(a), "y": sample(b, seed=1)} for a, b in product(shapes, shapes)]
    assert sum(compare(torch, "x @ y", pair) for pair in pairs) > 40


# Each letter stands for one input, whose shape this table gives. Capitals are integers or masks.
NAMED = {
    "a": (3, 3), "b": (2, 3, 3), "c": (3, 1), "e": (0, 3), "n": (), "v": (3,), "u": (3,),
    "q": (2, 2, 3, 4), "k": (2, 2, 5, 4), "z": (2, 1, 5, 2), "m": (3, 5), "w": (5, 3),
}  # fmt: skip
FIXED = {
    "I": np.array([2, 0, 2]),
    "B": np.array([2, 0, 2], np.uint8),
    "L": np.array([2**60 + 1, 5, 2**24 + 1]),
    "J": np.array([[0, 2, 1], [1, 1, -100]]),
    "M": np.array([[1, 0, 1, 1, 0], [0, 0, 0, 0, 0], [0, 1, 1, 1, 1]], bool),
}
WITH_SETTINGS = expressions("""
    a.matmul(v); tg.matmul(I, I); tg.einsum('ij,jk', a, c); tg.einsum('bij,bkj->bki', b, b)
    tg.einsum('ii', a); tg.einsum('bii->ib', b); tg.einsum('i,j', v, u); tg.einsum('ji', m)
    tg.einsum('...ij,...j->...i', b, v); tg.einsum('i...->...', b); tg.einsum('...i->i', b)
    tg.einsum('ij,ij->j', a, c); tg.einsum('ij,ij->', c, a); tg.einsum('i,ij,j', v, a, u)
    tg.einsum(',i', n, v); tg.einsum('', n); tg.einsum('ij,ik', e, e); tg.einsum('aB, Bc', [a, m])
    tg.einsum('bA', m); tg.einsum('i,i', I, I); tg.einsum('i->', I.int())
    tg.einsum('ij,ij,ij->i', c, c, a)
    w.topk(2, 0); m.topk(5); m.topk(3, largest=False); n.topk(1); e.topk(2); w.topk(0, 0)
    a.gather(0, I[None]); b.gather(-1, J.clamp(min=0)[:, :, None]); v.gather(0, I[0])
    n.gather(0, I[1]); a.gather(1, I[:0, None]); F.embedding(I, w); F.embedding(J.clamp(min=0), a)
    F.embedding(I[0], w); F.embedding(I[:0], w); F.embedding(I.int(), w[:, :0])
    F.one_hot(I); F.one_hot(I[0], 5); F.one_hot(I[:0], 2); F.one_hot(J.clamp(min=0), num_classes=4)
    F.pad(b, (2, 1), 'reflect'); F.pad(b, (1, 4, 2, 0), 'replicate'); F.pad(b, (3, 1), 'circular')
    F.pad(b, (-1, 2), 'reflect'); F.pad(b, (2, -1), 'replicate'); m.norm(-1, -1)
    F.linear(b, w); F.linear(v, a, u); F.linear(e, a, u); F.linear(a[:, :0], w[:3, :0], v)
    tg.add(a, v, alpha=2); a.sub(I, alpha=0.5); 2 ** I; I ** I; 2 ** a; a ** I; a.sign(); I.sign()
    tg.cat([v[:0], a], 1); assign(a, a > 0, n); assign(b, s[:, [0, 2]], v); assign(v, I[:2], n)
    F.layer_norm(b, (3,), v, u); F.layer_norm(b, [3, 3], a); F.layer_norm(e, (3,), None, u)
    F.mse_loss(v, u); F.mse_loss(a, a.T, reduction='none'); F.mse_loss(n, n * 2, reduction='sum')
    F.mse_loss(e, e); F.mse_loss(v, I)
    F.binary_cross_entropy_with_logits(v, u.sigmoid()); F.binary_cross_entropy_with_logits(n, n * 0)
    F.binary_cross_entropy_with_logits(a * 1e4, (a.T > 0).to(a.dtype), reduction='none')
    F.binary_cross_entropy_with_logits(a, a.T.sigmoid(), v_, reduction='sum', pos_weight=u_)
    F.cross_entropy(a, I); F.cross_entropy(v, I[0]); F.cross_entropy(b, J, reduction='none')
    F.cross_entropy(a * 1e4, I); F.cross_entropy(a, I, ignore_index=2, reduction='sum')
    F.cross_entropy(b, J, label_smoothing=0.1); F.cross_entropy(b, J, u_.abs(), label_smoothing=0.3)
    F.cross_entropy(a, I, weight=u_.abs()); F.cross_entropy(e, I[:0], reduction='sum')
    F.cross_entropy(b, b.exp(), u_, label_smoothing=0.1); F.cross_entropy(v, u.softmax(0))
    F.cross_entropy(a, B); F.nll_loss(a, B); L.masked_fill(I == 0, 0.0)
    F.nll_loss(a, I); F.nll_loss(b, J, u_.abs()); F.nll_loss(v, I[0], reduction='none')
    F.nll_loss(a, I, ignore_index=0, reduction='none'); F.nll_loss(b, J, reduction='sum')
    F.scaled_dot_product_attention(q, k, z); F.scaled_dot_product_attention(q, k, z, m, scale=0.3)
    F.scaled_dot_product_attention(q, k, k, M); F.scaled_dot_product_attention(q, k, k, M[:1])
    F.scaled_dot_product_attention(q, k, z, is_causal=True); F.scaled_dot_product_attention(a, a, a)
    F.scaled_dot_product_attention(k, q, q, is_causal=True); F.scaled_dot_product_attention(a, e, e)
    F.scaled_dot_product_attention(e, a, a)
    F.scaled_dot_product_attention(q, k, z, M[:, :1])
""")


@pytest.mark.parametrize("expression", WITH_SETTINGS)
def test_with_settings(torch, expression):
    for dtype in (np.float32, np.float64):
        arrays = FIXED | {n: sample(shape, dtype, ord(n)) for n, shape in NAMED.items()}
        used = re.findall(r"\b[a-zA-Z]_?\b", expression)
        assert compare(torch, expression, {n: arrays[n[0]] for n in used if n[0] in arrays})
