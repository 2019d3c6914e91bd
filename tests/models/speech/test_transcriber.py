"""The windows, the fallback and the silences, with a model whose every word is known."""

import json
from types import SimpleNamespace

import numpy as np
import pytest

import tinygrad_edu as tg
from tests.models.published import (
    END,
    ENGLISH,
    GENERATION,
    GERMAN,
    NO_SPEECH,
    TRANSLATE,
    ZERO,
    byte_tokenizer,
)
from tinygrad_edu.models.pretrained import PublishedTokenizer
from tinygrad_edu.models.speech import Segment, Transcriber, Transcript
from tinygrad_edu.models.speech.language_names import CODES
from tinygrad_edu.models.speech.mel import LogMel
from tinygrad_edu.models.speech.special_tokens import SpecialTokens

RATE, VOCABULARY = 16000, ZERO + 501
MEL = LogMel(RATE, 400, 160, 80, 1000)  # windows of 10 s
SPECIAL = SpecialTokens.from_generation_config(GENERATION, VOCABULARY)
A = 64  # the token for "a"


def speak(letters, pause=0.0):
    """A tone for each letter, every 0.4 s. The mel band of its pitch is 20 + 2 × its number."""
    pitches = np.fft.rfftfreq(400, 1 / RATE)[MEL._filters.argmax(1)]
    time = np.arange(int(0.4 * RATE)) / RATE
    swell = np.sin(np.minimum(time / 0.25, 1) * np.pi) ** 2
    tones = [np.sin(2 * np.pi * pitches[20 + 2 * (ord(c) - 97)] * time) * swell for c in letters]
    return np.concatenate([*tones, np.zeros(int(pause * RATE))]).astype("f")


class Scripted:
    """Stands in for Whisper. `next_scores` has the tokens so far, and returns {token: score}."""

    config = SimpleNamespace(decoder=SimpleNamespace(context=448))
    no_speech, encodings, attempts = -20, 0, 0

    def encode(self, mel):
        self.encodings += 1
        return mel.numpy()[0].T.reshape(1, 500, 160)  # two frames to a position

    def predictor(self, memory):
        self.mels = memory.reshape(len(memory), -1, 80).transpose(0, 2, 1)
        self.mel, self.fed, self.attempts = self.mels[0], [], self.attempts + 1
        return self

    def first_scores(self, mel):
        return {GERMAN: 0, NO_SPEECH: self.no_speech}

    def feed(self, tokens):
        self.fed += tokens[0].tolist()
        written = [token for token in self.fed if not END < token < ZERO]
        scores = np.full((len(self.mels), VOCABULARY), -50, "f")
        for row, mel in zip(scores, self.mels):
            wanted = self.first_scores(mel) if len(self.fed) == 1 else self.next_scores(written)
            row[list(wanted)] = list(wanted.values())
        return tg.tensor(scores)


class Listener(Scripted):
    """It writes the letters that it hears, three to a phrase. Its times are `late` frames off."""

    def __init__(self, late=0):
        self.late = late

    def next_scores(self, written):
        loud = np.diff(self.mel.max(0) > 0.9, prepend=False, append=False)
        spans = np.flatnonzero(loud).reshape(-1, 2)
        heard = [A + round((self.mel[:, (a + b) // 2].argmax() - 20) / 2) for a, b in spans]
        said = [token for token in written if token < END]
        index = heard.index(said[-1]) + 1 if said else 0  # of the next letter
        stamps = [token for token in written if token >= ZERO]
        if len(stamps) % 2 == 0:
            if index == len(heard):
                return {END: 0}
            return {max(ZERO + spans[index, 0] // 2, stamps[-1]) if stamps else ZERO: 0}
        in_phrase = written[::-1].index(stamps[-1])
        if in_phrase < 3 and index < len(heard):
            return {heard[index]: 0}
        return {min(ZERO + (spans[index - 1, 1] + self.late) // 2, VOCABULARY - 1): 0}


def transcribe(model, samples, special=SPECIAL, **options):
    tokenizer = PublishedTokenizer(byte_tokenizer(), END)
    return Transcriber(model, tokenizer, special, MEL).transcribe(samples, **options)


@pytest.mark.parametrize("late", [0, -10, 45])
def test_no_word_is_lost_or_repeated_at_a_seam_even_if_times_are_off(late):
    letters = "abcdefghijklmnopqrstuvwxyz{" * 3
    transcript = transcribe(Listener(late), speak(letters))
    assert (transcript.text, transcript.language) == (letters, "de")
    times = [time for segment in transcript.segments for time in (segment.start, segment.end)]
    assert times == sorted(times)
    assert times[::2] == pytest.approx(np.arange(0, len(letters), 3) * 0.4, abs=0.5)


class Bilingual(Listener):
    """Letters up to m are English, the others German. It notes each prompt's language."""

    def __init__(self, sureness=9):
        self.late, self.sureness, self.language_of = 0, sureness, {}

    def first_scores(self, mel):
        bands = mel.argmax(0)[mel.max(0) > 0.9]
        german = np.mean(bands > 45) - 0.5 if len(bands) else 0
        return {ENGLISH: 0, GERMAN: 2 * german * (self.sureness if german > 0 else 9)}

    def next_scores(self, written):
        (token,) = scores = super().next_scores(written)
        self.language_of[token] = "de" if GERMAN in self.fed else "en"
        return scores


@pytest.mark.parametrize(
    ("sureness", "given", "second"), [(9, None, "de"), (1, None, "en"), (9, "en", "en")]
)
@pytest.mark.parametrize("pause", [0.4, 6], ids=["within a window", "between windows"])
def test_a_change_of_language_is_followed_if_sure(sureness, given, second, pause):
    model, english, german = Bilingual(sureness), "abcdefghijklm", "nopqrstuvwxyz"
    samples = np.concatenate([speak(english, pause), speak(german)])
    transcript = transcribe(model, samples, language=given)
    assert (transcript.text, transcript.language) == (english + german, "en")
    languages = [model.language_of[A + ord(letter) - 97] for letter in english + german]
    assert languages == ["en"] * len(english) + [second] * len(german)


def test_long_silences_cost_nothing_and_keep_the_times_real():
    model = Listener()
    parts = [speak("", 24), speak("abc", 33.8), speak("def", 25)]
    transcript = transcribe(model, np.concatenate(parts))
    assert [(s.text, s.start, s.end) for s in transcript.segments] == [
        ("abc", pytest.approx(24, abs=0.1), pytest.approx(25.05, abs=0.1)),
        ("def", pytest.approx(59, abs=0.1), pytest.approx(60.05, abs=0.1)),
    ]
    assert model.encodings == 2


@pytest.mark.parametrize(
    "samples",
    [
        np.zeros(0),
        np.zeros(200),
        np.zeros(25 * RATE),
        np.random.default_rng(0).normal(0, 0.1, 12 * RATE),
        np.sin(np.arange(12 * RATE) / 50) + np.random.default_rng(0).normal(0, 1e-3, 12 * RATE),
    ],
    ids=["nothing", "a moment", "silence", "hiss", "hum"],
)
def test_steady_sound_never_reaches_the_model(samples):
    model = Scripted()
    assert transcribe(model, samples) == Transcript("", None, [])
    assert model.encodings == 0


class Looper(Scripted):
    """It says "a" for ever, though ending is almost as likely."""

    def next_scores(self, written):
        return {A: 0, END: -0.05} if written else {A: 0}


def test_a_loop_is_drawn_again():
    model = Looper()
    assert transcribe(model, speak("abc"), timestamps=False, fallback=False).text == "a" * 445
    assert 0 < len(transcribe(model, speak("abc"), timestamps=False).text) < 20
    assert (model.encodings, model.attempts) == (2, 3)


class Drill(Scripted):
    """It writes "abc" so many `times`. In the first, each letter has `rivals` almost as likely."""

    def __init__(self, times, rivals=0):
        self.times, self.rivals = times, rivals

    def next_scores(self, written):
        if len(written) == 3 * self.times:
            return {END: 0}
        rivals = {A + 3 + n: -1e-3 for n in range(self.rivals * (len(written) < 3))}
        return {A + len(written) % 3: 0, **rivals}


def test_speech_that_really_repeats_is_kept():
    model = Drill(30)
    assert transcribe(model, speak("abc" * 8), language="de", timestamps=False).text == "abc" * 30
    assert model.attempts == 1


@pytest.mark.parametrize(
    ("times", "rivals", "letters"),
    [(30, 20, 24), (30, 0, 3), (999, 0, 24)],
    ids=["not understood", "too fast", "endless"],
)
def test_other_repeats_are_loops_and_end_where_they_got_stuck(times, rivals, letters):
    model, samples = Drill(times, rivals), speak(("abc" * 8)[:letters])
    assert 0 < len(transcribe(model, samples, language="de", timestamps=False).text) < 9
    assert model.attempts == 6


class Stuck(Drill):
    """Its greedy text is a likely loop. Every later attempt is gibberish that does not loop."""

    def next_scores(self, written):
        if self.attempts == 1:
            return super().next_scores(written)
        return {A + n: 0 for n in range(26)} if len(written) < 9 else {END: 0}


def test_a_likely_loop_beats_gibberish():
    assert transcribe(Stuck(999), speak("abc"), timestamps=False).text == "abca"


class Mumbler(Scripted):
    """It writes five letters, each one of `choices` that are almost equally likely."""

    def __init__(self, choices, no_speech=-20):
        self.choices, self.no_speech = choices, no_speech

    def next_scores(self, written):
        return {A + n: -0.05 * n for n in range(self.choices)} if len(written) < 5 else {END: 0}


def test_an_unsure_text_is_tried_at_every_temperature_and_the_likeliest_kept():
    model = Mumbler(9)
    assert transcribe(model, speak("abc"), timestamps=False).text == "aaaaa"
    assert model.attempts == 6


@pytest.mark.parametrize(("choices", "text"), [(1, "aaaaa"), (2, ""), (9, "")])
def test_the_token_for_no_speech_outweighs_all_but_a_sure_text(choices, text):
    assert transcribe(Mumbler(choices, no_speech=1.5), speak("abc"), timestamps=False).text == text


@pytest.mark.parametrize(("choices", "text"), [(2, "aaaaa"), (26, "")])
def test_a_fair_chance_of_no_speech_outweighs_only_an_unsure_text(choices, text):
    assert transcribe(Mumbler(choices, no_speech=0), speak("abc"), timestamps=False).text == text


def tuned(**changes):
    return SpecialTokens.from_generation_config(GENERATION | changes, VOCABULARY)


@pytest.mark.parametrize(
    ("changes", "job"),
    [
        ({}, (None, "transcribe")),
        ({"language": "German", "task": "translate"}, ("de", "translate")),
        ({"language": "<|de|>"}, ("de", "transcribe")),
        ({"language": "de", "forced_decoder_ids": [[1, ENGLISH]]}, ("de", "transcribe")),
        ({"forced_decoder_ids": [[1, GERMAN], [2, TRANSLATE]]}, ("de", "translate")),
        ({"forced_decoder_ids": [[1, None], [2, TRANSLATE]]}, (None, "translate")),
    ],
)
def test_a_model_names_its_own_language_and_task(changes, job):
    assert tuned(**changes).language_and_task() == job


def test_the_names_of_languages_are_those_of_transformers(transformers):
    assert CODES == transformers.models.whisper.tokenization_whisper.TO_LANGUAGE_CODE


@pytest.mark.parametrize(("latest", "allowed"), [(0, 1), (50, 51), (None, 501)])
def test_how_late_the_first_phrase_may_start(latest, allowed):
    scores = np.zeros(VOCABULARY)
    tuned(max_initial_timestamp_index=latest).mask_logits(scores, [], timestamps=True)
    assert np.flatnonzero(scores == 0).tolist() == list(range(ZERO, ZERO + allowed))


@pytest.mark.parametrize("other", [A + 2, ENGLISH])
def test_any_of_several_end_tokens_ends_the_text(other):
    model, special = Scripted(), tuned(eos_token_id=[other, END])
    model.next_scores = lambda written: {[A, A + 1, other, A, END][len(written)]: 0, A + 5: -9}
    assert transcribe(model, speak("abc"), special, timestamps=False).text == "ab"


def test_the_rules_are_those_of_transformers(torch, transformers):
    config = transformers.GenerationConfig(**GENERATION)
    rules = transformers.WhisperTimeStampLogitsProcessor(config, begin_index=0)
    random = np.random.default_rng(0)
    for _ in range(20):
        written = []
        while END not in written and len(written) < 12:
            scores = random.normal(0, 6, VOCABULARY).astype("f")
            scores[ZERO:] -= np.arange(501) / 50
            given = torch.tensor(scores[None])
            given[0, [*SPECIAL.suppressed, *range(END + 1, ZERO)]] = -np.inf
            expected = rules(torch.tensor([written]).long(), given)[0]
            SPECIAL.mask_logits(scores, written, timestamps=True)
            np.testing.assert_array_equal(scores, expected)
            written.append(int(scores.argmax()))


@pytest.mark.parametrize("bands", [80, 128])
def test_the_spectrogram_is_that_of_transformers(transformers, bands):
    samples = speak("adz") + np.random.default_rng(0).normal(0, 1e-3, 19200).astype("f")
    extractor = transformers.WhisperFeatureExtractor(feature_size=bands, chunk_length=2)
    expected = extractor(samples, sampling_rate=RATE).input_features[0]
    np.testing.assert_allclose(LogMel(RATE, 400, 160, bands, 200)(samples), expected, atol=1e-3)


def test_samples_at_the_scale_of_int16_give_the_same_words():
    np.testing.assert_allclose(MEL(speak("adz") * 32768), MEL(speak("adz")), atol=0.01)
    assert transcribe(Listener(), speak("abcdef") * 32768).text == "abcdef"


@pytest.mark.parametrize("samples", [np.zeros((9, 2)), np.zeros(9, np.int16), np.full(9, np.nan)])
def test_samples_must_be_one_channel_of_floats(samples):
    with pytest.raises(ValueError, match="one channel of samples as finite floats"):
        transcribe(Scripted(), samples)


def test_the_formats():
    segments = [Segment(0.5, 59.9996, "Grüße"), Segment(3661.02, 3662, "a <b> --> & c")]
    transcript = Transcript("all", "de", segments)
    assert transcript.format("txt") == "Grüße\na <b> --> & c\n"
    assert transcript.format("srt") == (
        "1\n00:00:00,500 --> 00:01:00,000\nGrüße\n\n"
        "2\n01:01:01,020 --> 01:01:02,000\na <b> --> & c\n\n"
    )
    assert transcript.format("vtt") == (
        "WEBVTT\n\n00:00:00.500 --> 00:01:00.000\nGrüße\n\n"
        "01:01:01.020 --> 01:01:02.000\na &lt;b&gt; --&gt; &amp; c\n\n"
    )
    content = json.loads(transcript.format("json"))
    assert (content["text"], content["language"]) == ("all", "de")
    assert content["segments"][0] == {"start": 0.5, "end": 59.9996, "text": "Grüße"}
    with pytest.raises(ValueError, match="one of txt, srt, vtt, json"):
        transcript.format("doc")
