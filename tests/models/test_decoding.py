import itertools
import math
from collections import Counter

import numpy as np
import pytest

import tinygrad_edu as tg
from tinygrad_edu.models import ModelPredictor, beam_search, sample

TABLE = [[0.9, 0.05, 0.05], [0.8, 0.1, 0.1], [0.2, 0.4, 0.4], [0.5, 0.3, 0.2]]
START = tg.tensor([[3]])


class Bigrams:
    """The next token's probabilities depend on the last token alone."""

    def __init__(self, table=TABLE):
        self.scores = tg.tensor(table).log()

    def feed(self, tokens):
        assert not tg.is_grad_enabled()
        return self.scores[tokens[:, -1]]

    def select(self, rows):
        pass


class Trigrams:
    """They depend on the last two, so a search that mixes up its rows gets wrong scores."""

    def __init__(self, scores):
        self.scores, self.before = scores, 0

    def feed(self, tokens):
        scores, self.before = self.scores[self.before, tokens[:, -1]], tokens[:, -1]
        return scores

    def select(self, rows):
        self.before = self.before[rows]


def test_a_finished_beam_is_not_extended():
    (found,) = beam_search(Bigrams(), START, 10, end=0, width=2, length_penalty=0)
    assert [beam.tokens for beam in found] == [[0], [1, 0]]
    assert [beam.log_probability for beam in found] == pytest.approx([-0.6931, -1.4271], abs=1e-4)


def test_float64_beams_are_ranked_in_float64():
    """In float32 tokens 1 and 2 are equally likely at the start, so [2, 0] would beat [1, 0]."""
    start = [0, 0.5 + 1e-9, 0.5 - 1e-9]
    table = np.array([TABLE[0], [0.3 - 1e-10, 0.5, 0.2 + 1e-10], [0.3, 0.5, 0.2], start])
    (found,) = beam_search(Bigrams(table), START, 2, end=0, width=3, length_penalty=0)
    assert [1, 0] in [beam.tokens for beam in found]


def test_a_length_penalty_favours_the_longer_one():
    (found,) = beam_search(Bigrams(), START, 10, end=0, width=2, length_penalty=2)
    assert [beam.tokens for beam in found] == [[1, 0], [0]]


def test_a_wide_beam_finds_every_sequence_with_its_probability():
    scores = tg.randn(3, 3, 3).log_softmax(-1)
    (found,) = beam_search(Trigrams(scores), tg.tensor([[2]]), 4, end=0, width=100)
    expected = {}
    for tokens in itertools.product(range(3), repeat=4):
        path = (0, 2, *(tokens[: tokens.index(0) + 1] if 0 in tokens else tokens))
        expected[path[2:]] = sum(scores[path[i : i + 3]].item() for i in range(len(path) - 2))
    assert len(found) == len(expected)
    assert {tuple(b.tokens): b.log_probability for b in found} == pytest.approx(expected, abs=1e-5)


def test_a_batch_gives_what_each_prompt_gives_alone():
    scores, limits = tg.randn(5, 5, 5), [6, 2, 9, 4]
    prompts = tg.tensor([[1], [2], [3], [4]])
    together = beam_search(Trigrams(scores), prompts, limits, end=0, width=3)
    for prompt, limit, found in zip(prompts, limits, together, strict=True):
        (alone,) = beam_search(Trigrams(scores), prompt[None], limit, end=0, width=3)
        assert [beam.tokens for beam in found] == [beam.tokens for beam in alone]
        assert max(beam.length for beam in found) <= limit


def test_an_impossible_token_never_fills_a_beam():
    (found,) = beam_search(Bigrams([[1.0, 0.0], [1.0, 0.0]]), tg.tensor([[1]]), 5, end=0, width=2)
    assert [beam.tokens for beam in found] == [[0]]


@pytest.mark.parametrize(
    "options", [{"temperature": 0}, {"temperature": 1e-300}, {"top_k": 1}, {"top_p": 1e-9}]
)
def test_the_ways_to_be_greedy_agree(options):
    scores = tg.randn(5, 5, 5)
    ((greedy,),) = beam_search(Trigrams(scores), START, 20, end=-1, width=1)
    assert list(sample(Trigrams(scores), [3], 20, **options)) == greedy.tokens


@pytest.mark.parametrize(
    ("options", "weights"),
    [
        ({}, [0.2, 0.5, 0.3]),
        ({"temperature": 0.5}, [0.04, 0.25, 0.09]),
        ({"top_k": 2}, [0, 0.5, 0.3]),
        ({"top_k": 99}, [0.2, 0.5, 0.3]),
        ({"top_p": 0.6}, [0, 0.5, 0.3]),
        ({"top_p": 0.85}, [0.2, 0.5, 0.3]),
        ({"top_k": 2, "top_p": 0.6}, [0, 1, 0]),  # of the two, the first has 0.625
    ],
)
def test_draws_have_the_right_frequencies(options, weights):
    counts = Counter(sample(Bigrams([[0.2, 0.5, 0.3]] * 3), [0], 1000, **options))
    assert set(counts) == set(np.flatnonzero(weights))
    shares = [counts[token] / 1000 for token in range(3)]
    assert shares == pytest.approx(np.divide(weights, sum(weights)), abs=0.05)


def test_sampling_stops_at_the_end_token_and_leaves_the_grad_mode_alone():
    for token in sample(Bigrams(), [1], 100, temperature=0, end=0):
        assert token == 0 and tg.is_grad_enabled()
    assert list(sample(Bigrams(), [1], 100, temperature=0, end=0)) == [0]
    assert list(sample(Bigrams(), [1], 0)) == []


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"temperature": -1}, "temperature"),
        ({"temperature": math.nan}, "temperature"),
        ({"top_k": 0}, "top-k"),
        ({"top_p": 0}, "top-p"),
        ({"top_p": 1.5}, "top-p"),
        ({"count": -1}, "number of tokens"),
        ({"prompt": []}, "prompt"),
    ],
)
def test_bad_options_are_refused_at_once(options, message):
    with pytest.raises(ValueError, match=message):
        sample(Bigrams(), **{"prompt": [0], "count": 5, **options})


def test_nan_scores_are_an_error_not_a_token():
    with pytest.raises(FloatingPointError, match="NaN"):
        list(sample(Bigrams([[math.nan, 1.0]]), [0], 1, temperature=0))


class Summer(tg.nn.Module):
    """A user's model. It predicts the sum of all tokens so far, modulo 7."""

    def forward(self, tokens, cache=None):
        seen = tokens[..., None].float()
        if cache is not None:
            seen, _ = cache.append(self, seen, seen)
        totals = seen[..., 0].cumsum(1)[:, -tokens.shape[1] :].long()
        return 9.0 * tg.one_hot(totals % 7, 7)


@pytest.mark.parametrize("model", [Summer(), lambda tokens: Summer()(tokens)])
def test_a_users_model_decodes_with_a_cache_or_without(model):
    assert list(sample(model, [1, 2], 4, temperature=0)) == [3, 6, 5, 3]
    found = beam_search(model, tg.tensor([[1, 2], [1, 0]]), 4, end=4, width=3)
    assert [beams[0].tokens for beams in found] == [[3, 6, 5, 3], [1, 2, 4]]
    last_two = ModelPredictor(model, context=2)
    assert list(sample(last_two, [1, 2], 4, temperature=0)) == [3, 5, 1, 6]


@pytest.mark.parametrize(
    "model, message",
    [
        (lambda tokens, cache: Summer()(tokens), "holds 0 positions after 2 tokens"),
        (lambda tokens, cache, m=Summer(): m(tokens, cache) + m(tokens, cache), "holds 4 pos"),  # noqa: B008
        (lambda tokens: (Summer()(tokens), None), "must return logits .* not a tuple"),
        (lambda tokens: Summer()(tokens)[:, -1], r"not \(1, 7\)"),
    ],
)
def test_a_model_that_would_decode_wrongly_is_refused(model, message):
    with pytest.raises(ValueError, match=message):
        list(sample(model, [1, 2], 4))


def test_a_beam_search_needs_room_for_a_token():
    with pytest.raises(ValueError, match="1 token or more"):
        beam_search(lambda tokens: tg.zeros(*tokens.shape, 3), tg.tensor([[1]]), 0, end=2)


@pytest.mark.parametrize("axes", [(1, 0, 2), (0, 2, 1)])
def test_scores_with_their_axes_in_another_order_are_refused(axes):
    with pytest.raises(ValueError, match="must return logits"):
        list(sample(lambda tokens: tg.tensor(TABLE)[tokens].permute(axes), [0, 1], 1))


def test_a_context_below_1_and_a_prompt_without_rows_are_refused():
    with pytest.raises(ValueError, match=r"the prompts must be \(rows, time\)"):
        beam_search(Bigrams(), START[0], 1, end=0)
    with pytest.raises(ValueError, match="the context must be 1 or more"):
        ModelPredictor(lambda tokens: tokens, context=0)
