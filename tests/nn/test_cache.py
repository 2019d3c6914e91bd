import numpy as np
import pytest

import tinygrad_edu as tg
from tinygrad_edu import nn

from .conftest import assert_close, normal


def decoder(**options):
    layer = nn.TransformerDecoderLayer(8, 2, 16, **options)
    stack = nn.TransformerDecoder(layer, 2).double().eval()
    for parameter in stack.parameters():
        nn.init.normal_(parameter, std=0.5)
    return stack


def test_two_new_tokens_against_three_keys_are_the_last_rows_of_the_full_pass():
    layer, x, cache = nn.MultiheadAttention(4, 2).double(), tg.tensor(normal(3, 4)), nn.KVCache()
    full, full_weights = layer(x, x, x, is_causal=True)
    for new in x.split([1, 2]):
        out, weights = layer(new, new, new, is_causal=True, cache=cache)
    assert_close(out, full[1:])
    assert_close(weights, full_weights[1:])


@pytest.mark.parametrize("pieces", [[1] * 5, [2, 1, 2], [5]])
@pytest.mark.parametrize("batch_first, memory_is_causal", [(True, False), (False, True)])
def test_decoding_in_pieces_equals_the_full_pass(pieces, batch_first, memory_is_causal):
    model, time, cache = decoder(batch_first=batch_first), int(batch_first), nn.KVCache()
    tgt, memory = (tg.tensor(normal(n, 3, 8)).transpose(0, time) for n in (5, 4))
    padding = tg.tensor(np.arange(5) < np.array([[0], [2], [0]]))
    options = {"tgt_is_causal": True, "memory_is_causal": memory_is_causal}
    options["memory_key_padding_mask"] = tg.tensor(np.arange(4) >= np.array([[4], [2], [1]]))
    outputs, lengths = [], [cache.length]
    for new in tgt.split(pieces, time):
        so_far = padding[:, : cache.length + new.shape[time]]
        outputs.append(model(new, memory, tgt_key_padding_mask=so_far, cache=cache, **options))
        lengths.append(cache.length)
    assert lengths == [0, *np.cumsum(pieces)]

    pieced = tg.cat(outputs, time)
    full = model(tgt, memory, tgt_key_padding_mask=padding, **options)
    assert_close(pieced, full)
    gradients = (tg.autograd.grad(y.sin().sum(), list(model.parameters())) for y in (pieced, full))
    for a, b in zip(*gradients):
        assert_close(a, b)


def test_a_causal_encoder_decodes_with_a_cache():
    model = nn.TransformerEncoder(nn.TransformerEncoderLayer(8, 2, 16, norm_first=True), 2)
    model, x, cache = model.double().eval(), tg.tensor(normal(4, 2, 8)), nn.KVCache()
    pieces = [model(new, is_causal=True, cache=cache) for new in x.split([2, 1, 1])]
    assert_close(tg.cat(pieces), model(x, is_causal=True))


def test_cross_attention_projects_once_and_does_not_count_as_length():
    layer, cache = nn.MultiheadAttention(4, 2), nn.KVCache()
    x, memory = tg.randn(1, 4), tg.randn(3, 4)
    first, _ = layer(x, memory, memory, cache=cache)
    second, _ = layer(x, memory * np.nan, memory * np.nan, cache=cache)
    assert first.tolist() == second.tolist() and cache.length == 0


@pytest.mark.parametrize("kind", [list, np.array, tg.tensor])
def test_select_drops_reorders_and_repeats_rows(kind):
    model, cache, rows = decoder(batch_first=True), nn.KVCache(), [2, 0, 2, 2]
    tgt, memory = tg.tensor(normal(3, 3, 8)), tg.tensor(normal(3, 4, 8))
    model(tgt[:, :2], memory, tgt_is_causal=True, cache=cache)
    cache.select(kind(rows))
    out = model(tgt[rows, 2:], memory[rows], tgt_is_causal=True, cache=cache)
    assert_close(out, model(tgt, memory, tgt_is_causal=True)[rows, 2:])


def test_misuse_is_refused_and_leaves_the_cache_as_it_was():
    own, cross, cache = nn.MultiheadAttention(4, 2), nn.MultiheadAttention(4, 2), nn.KVCache()
    x, memory = tg.randn(1, 2, 4), tg.randn(3, 2, 4)
    own(x, x, x, cache=cache)
    cross(x, memory, memory, cache=cache)
    with pytest.raises(ValueError, match="holds 2 batch rows, but the query has 1"):
        own(*[x[:, :1]] * 3, cache=cache)
    with pytest.raises(ValueError, match="do not continue"):
        own(x, x + 0, x, cache=cache)
    with pytest.raises(ValueError, match="do not continue"):
        cross(x, memory[1:], memory[1:], cache=cache)
    with pytest.raises(ValueError, match=r"key_padding_mask must have shape \(2, 2\)"):
        own(x, x, x, tg.zeros(2, 1), cache=cache)
    with pytest.raises(IndexError, match="row 2 is out of range"):
        cache.select([0, 2])
    with pytest.raises(ValueError, match="expected a vector"):
        cache.select(0)
    assert own(x, x, x, cache=cache)[1].shape == (2, 1, 2) and cache.length == 2
