"""The published Whisper, on real recordings."""

import csv
import difflib
import re

import numpy as np
import pytest

import tinygrad_edu as tg
from tests.models.published import assert_same_gradients
from tinygrad_edu.models.pretrained.whisper import our_weights
from tinygrad_edu.models.speech import Transcriber, read_audio

pytestmark = pytest.mark.pretrained
TINY = "openai/whisper-tiny"


@pytest.fixture(scope="module")
def tiny():
    return Transcriber.load(TINY)


@pytest.fixture(scope="module")
def clips(data):
    with open(data / "speech" / "transcripts.tsv", encoding="utf-8", newline="") as file:
        rows = list(csv.DictReader(file, delimiter="\t", quoting=csv.QUOTE_NONE))
    return [row | {"samples": read_audio(data / "speech" / row["file"])} for row in rows]


def words(text):
    return re.findall(r"\w+", text.lower())


def test_greedy_decoding_gives_the_text_of_transformers(tiny, clips):
    for clip in (clip for clip in clips if clip["task"] == "transcribe"):
        found = tiny.transcribe(clip["samples"], clip["language"], timestamps=False, fallback=False)
        assert found.text == clip["whisper_tiny_greedy"]


def test_a_translation_is_that_of_transformers(tiny, clips, torch, transformers):
    # On the same samples: two words all but tie, and the way Opus is decoded tips the balance.
    samples, job = clips[7]["samples"], {"language": "de", "task": "translate"}
    theirs = transformers.WhisperForConditionalGeneration.from_pretrained(TINY)
    (tokens,) = theirs.generate(torch.tensor(tiny.mel(samples)[None]), **job).tolist()
    found = tiny.transcribe(samples, **job, timestamps=False, fallback=False)
    assert " " + found.text == tiny.tokenizer.decode(tokens)


def test_spectrogram_scores_and_gradients_are_those_of_transformers(
    tiny, clips, torch, transformers
):
    samples, text = clips[1]["samples"], " " + clips[1]["spoken"]
    extractor = transformers.WhisperFeatureExtractor.from_pretrained(TINY)
    their_mel = extractor(samples, sampling_rate=16000, return_tensors="pt").input_features
    np.testing.assert_allclose(tiny.mel(samples), their_mel[0], atol=1e-3)

    ids = [*tiny.special.prompt("en", timestamps=False), *tiny.tokenizer.encode(text).tolist()]
    scores = tiny.model(tg.tensor(tiny.mel(samples))[None], tg.tensor([ids[:-1]]))
    tg.cross_entropy(scores[0], tg.tensor(ids[1:])).backward()
    # In float64, since PyTorch's own float32 gradients are up to 2% off on so small a loss.
    theirs = transformers.WhisperForConditionalGeneration.from_pretrained(TINY).double()
    inputs, targets = torch.tensor([ids[:-1]]), torch.tensor([ids[1:]])
    expected = theirs(their_mel.double(), decoder_input_ids=inputs, labels=targets)
    expected.loss.backward()
    np.testing.assert_allclose(scores.numpy(), expected.logits.detach(), atol=1e-3)
    assert_same_gradients(tiny.model, theirs, our_weights, 1e-3)


def test_five_clips_joined_lose_and_repeat_no_word(tiny, clips):
    transcript = tiny.transcribe(np.concatenate([clip["samples"] for clip in clips[:5]]))
    alone = words(" ".join(clip["whisper_tiny_greedy"] for clip in clips[:5]))
    changes = difflib.SequenceMatcher(None, alone, words(transcript.text)).get_opcodes()
    assert transcript.language == "en" and [kind for kind, *_ in changes] == ["equal"]
    assert transcript.segments[-1].end == pytest.approx(34.4, abs=0.3)


def test_a_loop_in_translating_mandarin_is_left(tiny, clips, monkeypatch):
    options = {"audio": clips[5]["samples"], "task": "translate", "timestamps": False}
    with monkeypatch.context() as patch:
        patch.setattr("tinygrad_edu.models.speech.window.TEMPERATURES", [0.0])
        stuck = tiny.transcribe(**options).text
    transcript = tiny.transcribe(**options)
    assert stuck.endswith("develop the development of the") and transcript.text != stuck
    assert transcript.language == "zh" and 0 < len(words(transcript.text)) < 40


def test_a_sentence_that_is_said_four_times_is_written_four_times(tiny, clips):
    transcript = tiny.transcribe(np.tile(clips[3]["samples"], 4), "en", timestamps=False)
    assert words(transcript.text) == 4 * words(clips[3]["spoken"])


def test_a_third_language_in_a_window_does_not_turn_the_second_into_english(tiny, clips):
    joined = np.concatenate([clips[i]["samples"] for i in (0, 1, 2, 3, 4, 5, 7, 6)])
    transcript = tiny.transcribe(joined)
    assert "auf der spitze" in transcript.text.lower() and "my antecedents" in transcript.text


def test_german_that_follows_english_is_written_in_german(tiny, clips):
    transcript = tiny.transcribe(np.concatenate([clips[0]["samples"], clips[7]["samples"]]))
    english, german = words(clips[0]["spoken"]), words(clips[7]["spoken"])[:9]
    assert transcript.language == "en"
    assert words(transcript.text)[: len(english) + 9] == english + german


def test_a_rustle_in_a_quiet_room_gives_no_text(tiny):
    room = np.random.default_rng(0).normal(0, 1e-3, 160_000)
    room[:8000] *= 5
    assert tiny.transcribe(room).text == ""


def test_speech_after_a_long_silence_has_its_real_times(tiny, clips):
    silence = np.zeros(16000 * 41, np.float32)
    (segment,) = tiny.transcribe(np.concatenate([silence, clips[3]["samples"], silence])).segments
    assert words(segment.text) == words(clips[3]["spoken"])
    assert (segment.start, segment.end) == pytest.approx((41, 46.1), abs=0.3)


@pytest.mark.parametrize("size", ["base", "small"])
def test_the_larger_models(clips, size):
    transcript = Transcriber.load(f"openai/whisper-{size}").transcribe(clips[1]["samples"])
    assert words(transcript.text) == words(clips[1]["spoken"])
