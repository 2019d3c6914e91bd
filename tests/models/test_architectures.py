import math

import numpy as np
import pytest

import tinygrad_edu as tg
from tinygrad_edu import models, nn
from tinygrad_edu.models.extended_transformer import WordDropoutEmbedding
from tinygrad_edu.models.tokens import PAD
from tinygrad_edu.models.transformer import sinusoids

VOCABULARY = 11
LANGUAGE_MODELS = {
    "gpt": lambda: models.GPT(models.GPTConfig(VOCABULARY, 8, width=16, layers=2, dropout=0.5)),
    "llama": lambda: models.Llama(models.LlamaConfig(VOCABULARY, 8, 16, 2, dropout=0.5)),
    **{
        cell: lambda cell=cell: models.RecurrentLM(
            models.RecurrentConfig(VOCABULARY, cell, 4, 8, layers=2, dropout=0.5)
        )
        for cell in ("rnn", "lstm", "gru")
    },
}
TRANSLATORS = {
    "pre-norm": lambda: models.Transformer(models.TransformerConfig(13, VOCABULARY, 16, 2, 2, 32)),
    "post-norm": lambda: models.Transformer(
        models.TransformerConfig(13, VOCABULARY, 16, 2, 2, 32, norm_first=False)
    ),
    "convolution": lambda: models.Transformer(
        models.TransformerConfig(
            13, VOCABULARY, 16, 2, 2, 32, decoder_layers=1, word_dropout=0.5, convolution=True
        )
    ),
    "lstm": lambda: models.RecurrentTranslator(
        models.RecurrentTranslatorConfig(13, VOCABULARY, 16, 2)
    ),
}
SOURCE = tg.tensor([[4, 5, 6, 7, 12], [8, 9, PAD, PAD, PAD]])


def assert_close(ours, expected):
    np.testing.assert_allclose(ours.numpy(), expected.numpy(), atol=1e-5)


@pytest.fixture(params=[*LANGUAGE_MODELS, *(f"{name} translator" for name in TRANSLATORS)])
def decoder(request):
    """A model, and the arguments that come before its tokens."""
    if request.param in LANGUAGE_MODELS:
        return LANGUAGE_MODELS[request.param]().eval(), ()
    return TRANSLATORS[request.param.split()[0]]().eval(), (SOURCE,)


def test_no_position_sees_its_future(decoder):
    model, given = decoder
    tokens = tg.randint(1, VOCABULARY - 1, (2, 7))
    before = model(*given, tokens)
    for position in range(7):
        changed = tokens.clone()
        changed[:, position] += 1
        after = model(*given, changed)
        assert_close(after[:, :position], before[:, :position])
        assert (after[:, position] - before[:, position]).abs().max() > 1e-4


def test_feeding_in_pieces_gives_the_scores_of_a_full_pass(decoder):
    model, given = decoder
    tokens = tg.randint(1, VOCABULARY, (2, 7))
    full, predictor = model(*given, tokens), model.predictor(*given)
    for start, stop in [(0, 3), (3, 4), (4, 6), (6, 7)]:
        assert_close(predictor.feed(tokens[:, start:stop]), full[:, stop - 1])


def test_selected_rows_keep_their_own_past(decoder):
    model, given = decoder
    tokens, rows = tg.randint(1, VOCABULARY, (2, 5)), np.array([1, 1, 0])
    predictor = model.predictor(*given)
    predictor.feed(tokens[:, :4])
    predictor.select(rows)
    assert_close(predictor.feed(tokens[rows, 4:]), model(*given, tokens)[rows, -1])


def test_every_parameter_gets_a_gradient(decoder):
    model, given = decoder
    scores = model.train()(*given, tg.randint(1, VOCABULARY, (2, 7)))
    (scores * tg.randn_like(scores)).sum().backward()
    assert [name for name, p in model.named_parameters() if not p.grad.abs().sum() > 0] == []


@pytest.mark.parametrize("name", TRANSLATORS)
def test_padding_changes_nothing(name):
    model = TRANSLATORS[name]().eval()
    target = tg.tensor([[1, 4, 5, 6], [1, 7, PAD, PAD]])
    padded, alone = model(SOURCE, target)[1, :2], model(SOURCE[1:, :2], target[1:, :2])[0]
    assert_close(padded, alone)
    parameters = list(model.parameters())
    grads = [tg.autograd.grad(scores.sin().sum(), parameters) for scores in (padded, alone)]
    for with_padding, without in zip(*grads):
        assert_close(with_padding, without)


@pytest.mark.parametrize("name", TRANSLATORS)
def test_the_order_of_the_source_matters(name):
    model, target = TRANSLATORS[name]().eval(), tg.tensor([[1, 4]])
    assert (model(SOURCE[:1], target) - model(SOURCE[:1].flip(1), target)).abs().max() > 1e-3


def test_the_gpt_s_cache_gives_every_position_s_scores():
    model, cache = LANGUAGE_MODELS["gpt"]().eval(), nn.KVCache()
    tokens = tg.randint(0, VOCABULARY, (2, 8))
    pieces = [model(piece, cache) for piece in tokens.split([1, 2, 5], 1)]
    assert_close(tg.cat(pieces, 1), model(tokens))
    with pytest.raises(ValueError, match="9 tokens do not fit .* context of 8"):
        model(tokens[:, :1], cache)


def test_past_its_context_the_gpt_sees_the_last_tokens():
    model = LANGUAGE_MODELS["gpt"]().eval()
    tokens, predictor = tg.randint(0, VOCABULARY, (1, 12)), model.predictor()
    for stop in range(1, 13):
        scores = predictor.feed(tokens[:, stop - 1 : stop])
        assert_close(scores, model(tokens[:, max(stop - 8, 0) : stop])[:, -1])


@pytest.mark.parametrize("width", [6, 7])
def test_sinusoids_follow_the_paper(width):
    expected = [
        [(math.sin, math.cos)[i % 2](t / 10000 ** (i // 2 * 2 / width)) for i in range(width)]
        for t in range(3, 9)
    ]
    assert_close(sinusoids(3, 9, width), tg.tensor(expected))


def test_word_dropout_blanks_whole_tokens_and_only_in_training():
    embedding, tokens = (
        WordDropoutEmbedding(VOCABULARY, 16, 0.25),
        tg.randint(0, VOCABULARY, (40, 50)),
    )
    dropped, whole = embedding(tokens), embedding.eval()(tokens)
    kept = (dropped != 0).any(-1, keepdim=True)
    assert_close(whole, embedding.weight[tokens] * 4)
    assert_close(dropped, whole * kept / 0.75)
    assert kept.float().mean().item() == pytest.approx(0.75, abs=0.03)
