import threading

import numpy as np
import pytest

import tinygrad_edu as tg
from tinygrad_edu import nn

from .conftest import assert_close, normal

PADDING = np.array([[False] * 5, [False] * 3 + [True] * 2])
FUTURE = ~np.tri(3, 5, dtype=bool)


@pytest.mark.parametrize("layout", ["time first", "batch first", "unbatched"])
@pytest.mark.parametrize("inputs", ["self", "own values", "cross", "own widths"])
@pytest.mark.parametrize("bias, need_weights", [(True, False), (False, True)])
def test_attention_equals_pytorchs(compare, layout, inputs, bias, need_weights):
    def sequence(time, width):
        outer = {"time first": (time, 2), "batch first": (2, time), "unbatched": (time,)}
        return normal(*outer[layout], width)

    x, memory = sequence(3, 8), sequence(5, 8)
    q, k, v = {
        "self": (x, x, x),
        "own values": (x, x, sequence(3, 8)),
        "cross": (x, memory, memory),
        "own widths": (x, sequence(5, 6), sequence(5, 7)),
    }[inputs]
    options = {"kdim": k.shape[-1], "vdim": v.shape[-1], "batch_first": layout == "batch first"}
    compare(
        lambda nn: nn.MultiheadAttention(8, 4, bias=bias, **options), q, k, v, None, need_weights
    )


@pytest.mark.parametrize("need_weights", [False, True])
@pytest.mark.parametrize(
    "masks",
    [
        lambda: {"key_padding_mask": PADDING},
        lambda: {"attn_mask": FUTURE},
        lambda: {"attn_mask": FUTURE, "is_causal": True},
        lambda: {"attn_mask": FUTURE, "key_padding_mask": PADDING},
        lambda: {"attn_mask": normal(3, 5)},
        lambda: {"attn_mask": normal(8, 3, 5), "key_padding_mask": normal(2, 5)},
    ],
)
def test_masks_equal_pytorchs(compare, masks, need_weights):
    options = {"need_weights": need_weights, "average_attn_weights": False, **masks()}
    inputs = normal(3, 2, 8), normal(5, 2, 8), normal(5, 2, 8)
    compare(lambda nn: nn.MultiheadAttention(8, 4), *inputs, **options)


def test_unbatched_masks_equal_pytorchs(compare):
    inputs, masks = (normal(3, 8), normal(5, 8), normal(5, 8)), (normal(5), True, normal(4, 3, 5))
    compare(lambda nn: nn.MultiheadAttention(8, 4), *inputs, *masks, False)


@pytest.mark.parametrize("time", [1, 2, 3])
def test_is_causal_needs_no_mask(time):
    layer, x = nn.MultiheadAttention(4, 2).double(), tg.tensor(normal(time, 2, 4))
    mask = nn.Transformer.generate_square_subsequent_mask(time)
    for a, b in zip(layer(x, x, x, is_causal=True), layer(x, x, x, attn_mask=mask)):
        assert_close(a, b)


@pytest.mark.parametrize("need_weights", [False, True])
def test_a_row_with_every_key_masked_attends_to_nothing(need_weights):
    layer, x = nn.MultiheadAttention(4, 2, batch_first=True), tg.randn(2, 3, 4, requires_grad=True)
    nn.init.ones_(layer.out_proj.bias)
    out, weights = layer(x, x, x, tg.tensor([[False] * 3, [True] * 3]), need_weights)
    assert (out[1] == 1).all() and (weights is None or not weights[1].any())
    out.sum().backward()
    assert all(leaf.grad.isfinite().all() for leaf in (x, *layer.parameters()))
    assert x.grad[0].any() and not x.grad[1].any()


def test_dropout_acts_only_in_training():
    layer, x = nn.MultiheadAttention(4, 2, dropout=0.5), tg.randn(5, 2, 4)
    assert layer(x, x, x)[0].tolist() != layer(x, x, x)[0].tolist()
    assert layer.eval()(x, x, x)[0].tolist() == layer(x, x, x)[0].tolist()


@pytest.mark.parametrize("mask", [np.zeros((3, 3)), np.zeros((3, 3), bool)])
def test_no_mask_widens_float32(mask):
    x = tg.randn(3, 4)
    assert nn.MultiheadAttention(4, 2)(x, x, x, attn_mask=mask)[0].dtype == tg.float32


def test_recording_sees_inside_the_stock_layers_and_changes_nothing():
    model = nn.Transformer(8, 4, 1, 1, 16, dropout=0.0).double()
    src, tgt = tg.tensor(normal(5, 2, 8)), tg.tensor(normal(3, 2, 8))
    with nn.record_attention() as maps:
        recorded = model(src, tgt, tgt_is_causal=True)
    assert_close(recorded, model(src, tgt, tgt_is_causal=True))
    encoder, decoder = model.encoder.layers[0], model.decoder.layers[0]
    assert [(module, np.asarray(weights).shape) for module, weights in maps] == [
        (encoder.self_attn, (2, 4, 5, 5)),
        (decoder.self_attn, (2, 4, 3, 3)),
        (decoder.multihead_attn, (2, 4, 3, 5)),
    ]
    assert_close(maps[0].weights, encoder.self_attn(src, src, src, average_attn_weights=False)[1])
    assert not maps[1].weights.triu(1).any()


def test_recording_nests_ends_on_an_error_and_keeps_to_its_thread():
    layer, x = nn.MultiheadAttention(4, 2), tg.randn(3, 4)
    with nn.record_attention() as outer:
        with pytest.raises(ValueError), nn.record_attention() as inner:
            assert layer(x, x, x, need_weights=False)[1] is None
            layer(x, x, x[1:])
        worker = threading.Thread(target=layer, args=(x, x, x))
        worker.start()
        worker.join()
        layer(x, x, x)
    assert (len(outer), len(inner)) == (2, 1) and inner[0].weights.shape == (1, 2, 3, 3)


def test_bad_settings():
    with pytest.raises(ValueError, match="embed_dim 5 does not divide into 2"):
        nn.MultiheadAttention(5, 2)
    with pytest.raises(NotImplementedError, match="add_bias_kv"):
        nn.MultiheadAttention(4, 2, add_bias_kv=True)


X = tg.ones(3, 2, 4)


@pytest.mark.parametrize(
    "change, error, message",
    [
        ({"key": X[..., :3]}, ValueError, r"key \(3, 2, 3\).* the widths \(4, 4, 4\)"),
        ({"key": X[0]}, ValueError, "3 axes each, or 2 each"),
        ({"key": X[:, :1], "value": X[:, :1]}, ValueError, "same batch size"),
        ({"value": X[:2]}, ValueError, "same length"),
        ({"attn_mask": tg.zeros(2, 3, 3)}, ValueError, r"\(3, 3\) or \(4, 3, 3\), but got"),
        ({"key_padding_mask": tg.zeros(3, 2)}, ValueError, r"must have shape \(2, 3\)"),
        ({"key_padding_mask": tg.zeros(2, 3).long()}, TypeError, "booleans or floats"),
    ],
)
def test_bad_inputs(change, error, message):
    with pytest.raises(error, match=message):
        nn.MultiheadAttention(4, 2)(**{"query": X, "key": X, "value": X, **change})


@pytest.mark.parametrize("is_causal", [False, True])
def test_long_sequences_compute_their_scores_again_for_the_same_gradient(monkeypatch, is_causal):
    layer, x = nn.MultiheadAttention(6, 3), tg.randn(5, 2, 6, requires_grad=True)
    found = []
    for limit in (100, 0):
        monkeypatch.setattr("tinygrad_edu.ops.fused.attention.MANY_SCORES", limit)
        out, _ = layer(x, x, x, need_weights=False, is_causal=is_causal)
        found.append(tg.cat([out, *tg.autograd.grad((out**2).sum(), x)]).numpy())
    assert found[1] == pytest.approx(found[0], abs=1e-5)


@pytest.mark.parametrize("key_heads, value_heads", [(2, 2), (1, 1), (6, 6), (2, 3), (1, 3)])
@pytest.mark.parametrize("mask", [None, "causal", (1, 5), (6, 1, 5), (2, 1, 1, 5)])
@pytest.mark.parametrize("queries", [1, 3])
def test_grouped_queries_match_pytorch(torch, key_heads, value_heads, mask, queries):
    arrays = [normal(2, 6, queries, 4), normal(2, key_heads, 5, 4), normal(2, value_heads, 5, 7)]
    arrays += [normal(*mask)] if isinstance(mask, tuple) else []
    results = []
    for library in (tg, torch):
        inputs = [library.tensor(x, requires_grad=True) for x in arrays]
        out = library.nn.functional.scaled_dot_product_attention(
            *inputs, is_causal=mask == "causal", enable_gqa=True
        )
        results.append([out.detach(), *library.autograd.grad(out.sin().sum(), inputs)])
    for ours, theirs in zip(*results):
        np.testing.assert_allclose(ours.numpy(), theirs.numpy(), atol=1e-12, strict=True)


def test_heads_that_form_no_groups_are_refused():
    q, attend = tg.randn(6, 3, 4), tg.scaled_dot_product_attention
    with pytest.raises(ValueError, match="fewer heads need enable_gqa"):
        attend(q, q[:2], q[:2])
    for inputs in ((q, q[:4], q[:4]), (q[0], q[0], q[0]), (q, q[:2], q[:2], tg.zeros(2, 3, 3))):
        with pytest.raises(ValueError, match="enable_gqa expects"):
            attend(*inputs, enable_gqa=True)


def test_recording_sees_the_function_and_the_module_that_called_it():
    class Grouped(nn.Module):
        def forward(self, q, k):
            return tg.scaled_dot_product_attention(q, k, k, is_causal=True, enable_gqa=True)

    layer, q, k = Grouped(), tg.randn(1, 4, 3, 2, requires_grad=True), tg.randn(1, 2, 3, 2)
    repeated = k.repeat_interleave(2, 1)
    with nn.record_attention() as maps:
        out = layer(q, k)
        tg.scaled_dot_product_attention(q, repeated, repeated, is_causal=True)
    assert [found.module for found in maps] == [layer, None]
    assert out.requires_grad and not maps[0].weights.requires_grad
    assert tg.allclose(maps[0].weights, maps[1].weights, atol=1e-6)
    assert tg.allclose(maps[0].weights @ repeated, layer(q, k), atol=1e-6)


def test_writes_around_grouped_attention_keep_its_gradient_right():
    q, k = (tg.tensor(normal(heads, 3, 2), requires_grad=True) for heads in (4, 2))

    def gradients(times):
        keys = k * 1
        out = tg.scaled_dot_product_attention(q, keys, keys, enable_gqa=True)
        return tg.autograd.grad(times(out, 3).sin().sum() + times(keys, 2).sum(), [q, k])

    for a, b in zip(gradients(tg.Tensor.mul_), gradients(tg.mul), strict=True):
        assert_close(a, b)


class ByHand(nn.Module):
    def __init__(self, weighted_sum):
        super().__init__()
        self.weighted_sum = weighted_sum

    def forward(self, x):
        weights = (x @ x.mT).softmax(-1)
        return self.weighted_sum(weights, x).softmax(-1)  # a classifier's softmax is no attention


def reported_too(weights, x):
    nn.report_attention(lambda: weights[:, None])
    return weights @ x


@pytest.mark.parametrize(
    "weighted_sum",
    [
        lambda weights, x: weights @ x + weights @ x,
        lambda weights, x: tg.bmm(nn.functional.dropout(weights, 0.5), x),
        lambda weights, x: tg.einsum("bqk,bkd->bqd", weights, x),
        lambda weights, x: (weights[..., None] * x[:, None]).sum(2),
        reported_too,
    ],
)
def test_recording_finds_attention_that_is_written_by_hand(weighted_sum):
    model, x = ByHand(weighted_sum), tg.randn(2, 3, 4, requires_grad=True)
    with nn.record_attention() as maps:
        probabilities = model(x)
        (probabilities * probabilities.log()).sum().backward()
    ((module, weights),) = maps
    assert module is model and not weights.requires_grad
    assert_close(weights, (x @ x.mT).softmax(-1)[:, None])


def test_recording_lists_each_attention_once():
    layer, x = nn.MultiheadAttention(4, 2), tg.randn(1, 2, 3, 4)
    with nn.record_attention() as maps, tg.unfused():
        for _ in range(2):
            layer(x[0], x[0], x[0])
        nn.functional.scaled_dot_product_attention(x, x, x)
    assert len(maps) == 3
    with nn.record_attention() as maps:  # a student checks their formula against ours
        nn.functional.scaled_dot_product_attention(x, x, x)
        x.mT @ (x @ x.mT / 2).softmax(-2)
    assert_close(*(found.weights for found in maps))
