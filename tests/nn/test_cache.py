import copy
import pickle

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


def appended(cache, pieces):
    return [cache.append("layer", new, 2 * new[..., :1]) for new in pieces]


def test_append_returns_all_so_far_and_leaves_earlier_results_alone():
    x, cache = tg.randn(2, 3, 20, 4), nn.KVCache()
    results = appended(cache, x.split([2, 1, 1, 0, 9, 1, 6], 2))
    for (keys, values), length in zip(results, [2, 3, 4, 4, 13, 14, 20], strict=True):
        assert tg.equal(keys, x[:, :, :length]) and tg.equal(values, 2 * x[:, :, :length, :1])
    cache.select([1, 1, 0])
    ((keys, _),) = appended(cache, [x[[0, 1, 1], :, :1]])
    assert tg.equal(keys, tg.cat([x[[1, 1, 0]], x[[0, 1, 1], :, :1]], 2)) and cache.length == 21


def test_append_without_a_gradient_does_not_copy_the_past_at_each_step(meter):
    x = tg.randn(1, 2, 200, 64)
    pieces = x.split(1, 2)
    with meter() as allocated:
        appended(nn.KVCache(), pieces)
    assert allocated.bytes < 10 * x.numpy().nbytes  # cat would take 100 times


@pytest.mark.parametrize("learned", [(0, 1, 2, 3), (0,), (2,), ()])
def test_gradients_pass_through_append_wherever_they_begin(learned):
    pieces = [tg.tensor(normal(2, 1, 3), requires_grad=n in learned) for n in range(4)]
    query = tg.tensor(normal(2, 1, 3), requires_grad=True)

    def gradients(steps):
        loss = sum(tg.scaled_dot_product_attention(query, k, v).sin().sum() for k, v in steps)
        return tg.autograd.grad(loss, [query, *(pieces[n] for n in learned)])

    joined = [tg.cat(pieces[: n + 1], 1) for n in range(4)]
    expected = gradients((keys, 2 * keys[..., :1]) for keys in joined)
    for a, b in zip(gradients(appended(nn.KVCache(), pieces)), expected, strict=True):
        assert_close(a, b)


def test_transforms_see_through_append():
    x = tg.tensor(normal(5, 1, 3, 2))

    def last_keys(x):
        return appended(nn.KVCache(), x.split(1, -2))[-1][0]

    with tg.no_grad():
        assert_close(tg.vmap(last_keys)(x), x)
        assert_close(tg.func.jvp(last_keys, (x,), (2 * x,))[1], 2 * x)


def test_append_refuses_what_does_not_continue():
    cache, x = nn.KVCache(), tg.randn(2, 3, 4)
    cache.append("layer", x, x)
    for other in (x[:1], x[..., :1], x.double()):
        with pytest.raises(ValueError, match=r"holds float32 \(2, 3, 4\), which .* not continue"):
            cache.append("layer", other, other)
    with pytest.raises(ValueError, match="for both"):
        cache.append("layer", x, x[:, :1])
    assert cache.length == 3


def test_a_buffer_that_is_filled_again_leaves_the_past_as_it_was():
    cache, buffer = nn.KVCache(), tg.zeros(1, 1, 1)
    for step in range(3):
        keys, values = cache.append("layer", buffer.fill_(step), buffer)
    assert keys.flatten().tolist() == values.flatten().tolist() == [0, 1, 2]


def attend(layer, x, cache=None):
    return layer(x, x, x, is_causal=True, cache=cache)[0]


@pytest.mark.parametrize("recording", [False, True])
@pytest.mark.parametrize(
    "fork",
    [
        lambda layer, cache: (layer, copy.copy(cache)),
        lambda layer, cache: (layer, copy.deepcopy(cache)),
        lambda layer, cache: copy.deepcopy((layer, cache)),
        lambda layer, cache: copy.deepcopy((cache, layer))[::-1],
        lambda layer, cache: copy.deepcopy(copy.deepcopy((cache, layer))[::-1]),
    ],
)
def test_a_copy_has_the_prefix_and_continues_on_its_own(fork, recording):
    layer, x, cache = nn.MultiheadAttention(4, 2).double(), tg.tensor(normal(6, 4)), nn.KVCache()
    with tg.set_grad_enabled(recording):
        attend(layer, x[:2], cache), attend(layer, x[2:3], cache)  # now it has spare room
        other_layer, other_cache = fork(layer, cache)
        attend(layer, x[3:4], cache), attend(other_layer, x[4:5], other_cache)
        assert_close(attend(layer, x[5:], cache), attend(layer, x[[0, 1, 2, 3, 5]])[-1:])
        out = attend(other_layer, x[5:], other_cache)
        assert_close(out, attend(layer, x[[0, 1, 2, 4, 5]])[-1:])
    if recording:
        out.sum().backward()
        assert (layer.in_proj_weight.grad is None) == (other_layer is not layer)


def test_a_cache_refuses_to_be_pickled():
    with pytest.raises(TypeError, match=r"use copy\.deepcopy"):
        pickle.dumps(nn.KVCache())
