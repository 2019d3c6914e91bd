import json
import os
import subprocess
import sys
from pathlib import Path
from unittest import mock

import numpy as np
import pytest

import tinygrad_edu as tg
from tests.models.published import edit
from tests.models.speech.recordings import write
from tinygrad_edu.models.speech import Transcriber, Transcript
from tinygrad_edu.models.speech.special_tokens import SpecialTokens


@pytest.fixture
def transcribe(whisper_folder, tmp_path, monkeypatch):
    """The command's start, in a folder with a.wav and b.mp3, which are bursts of noise."""
    monkeypatch.chdir(tmp_path)
    noise = np.random.default_rng(0).normal(0, 0.1, 40000) * (np.arange(40000) % 4000 < 2000)
    write("a.wav", noise, 16000)
    write("b.mp3", noise[:16000], 16000)
    return ["transcribe", "--model", whisper_folder]


def test_the_command_prints_what_the_call_returns(command, transcribe, whisper_folder):
    expected = Transcriber.load(whisper_folder).transcribe(
        "a.wav", "de", "translate", fallback=False
    )
    flags = ["--language", "DE", "--task", "translate", "--no-fallback", "--format", "srt"]
    assert command(*transcribe, "a.wav", *flags) == (0, expected.format("srt"), "")
    assert expected.segments and expected.segments[-1].end <= 2.5


def test_a_file_gives_one_result_whatever_came_before(command, transcribe):
    alone = json.loads(command(*transcribe, "b.mp3", "--format", "json").out)
    first, second = command(*transcribe, "a.wav", "b.mp3", "--format", "json").out.splitlines()
    assert json.loads(second) == {"file": "b.mp3", **alone} and json.loads(first)["file"] == "a.wav"


def test_the_command_leaves_the_random_stream_alone(command, transcribe):
    tg.manual_seed(5)
    expected = tg.rand(3).tolist()
    tg.manual_seed(5)
    assert command(*transcribe, "b.mp3")[0] == 0
    assert tg.rand(3).tolist() == expected


def test_bad_files_get_a_line_each_and_the_others_their_results(transcribe, tmp_path):
    (tmp_path / "cut.mp3").write_bytes((tmp_path / "b.mp3").read_bytes()[:1200])
    (tmp_path / "empty.wav").touch()
    files = ["cut.mp3", "a.wav", "empty.wav", "missing.ogg", "b.mp3", "--out", "text"]
    result = subprocess.run(  # a process of its own, since FFmpeg could write past Python
        [sys.executable, "-m", "tinygrad_edu", *transcribe, *files],
        env={**os.environ, "PYTHONPATH": str(Path(__file__).parents[3])},
        capture_output=True,
        text=True,
    )
    assert result.returncode == 1
    assert [line.split()[2].rstrip(":") for line in result.stderr.splitlines()] == [
        "cut.mp3",
        "empty.wav",
        "missing.ogg",
    ]
    assert sorted(path.name for path in (tmp_path / "text").iterdir()) == ["a.txt", "b.txt"]


def test_no_file_is_replaced_unasked(command, refused, transcribe, tmp_path):
    (tmp_path / "b.vtt").write_text("corrected by hand")
    flags = ["b.mp3", "--format", "vtt"]
    assert "--overwrite" in refused(*transcribe, *flags, "--out", ".")
    assert "both be written to" in refused(
        *transcribe, "b.wav", *flags, "--out", ".", "--overwrite"
    )
    assert (tmp_path / "b.vtt").read_text() == "corrected by hand"
    assert command(*transcribe, *flags, "--out", ".", "--overwrite") == (0, "", "")
    assert (tmp_path / "b.vtt").read_bytes().decode().splitlines() == command(
        *transcribe, *flags
    ).out.splitlines()


def test_a_write_that_fails_leaves_the_old_file(refused, transcribe, tmp_path, monkeypatch):
    (tmp_path / "b.txt").write_text("corrected by hand")
    monkeypatch.setattr(Transcript, "format", lambda *_: "\ud800")  # which UTF-8 cannot hold
    refused(*transcribe, "b.mp3", "--out", ".", "--overwrite")
    assert (tmp_path / "b.txt").read_text() == "corrected by hand"


@pytest.mark.parametrize(
    ("flags", "job"),
    [([], ("de", "translate")), (["--language=en", "--task=transcribe"], ("en", "transcribe"))],
)
def test_a_tuned_model_does_its_own_job_unless_told_otherwise(
    command, transcribe, whisper_folder, flags, job
):
    edit(whisper_folder / "generation_config.json", language="german", task="translate")
    with mock.patch.object(
        SpecialTokens, "prompt", autospec=True, side_effect=SpecialTokens.prompt
    ) as spy:
        command(*transcribe, "b.mp3", "--no-fallback", *flags)
    assert spy.call_args.args[1:3] == job


def test_silence_gives_no_text(command, transcribe):
    write("quiet.flac", np.zeros(50000), 16000)
    assert command(*transcribe, "quiet.flac") == (0, "", "quiet.flac: no speech found\n")


def test_an_unknown_language_gives_one_line_for_all_files(refused, transcribe):
    line = refused(*transcribe, "a.wav", "b.mp3", "--language", "klingon")
    assert line.endswith("unknown language 'klingon': give one of the codes de en")


def test_a_model_for_english_alone(command, refused, transcribe, whisper_folder):
    edit(whisper_folder / "generation_config.json", is_multilingual=False, lang_to_id=None)
    assert json.loads(command(*transcribe, "b.mp3", "--format", "json").out)["language"] == "en"
    assert "only transcribes English" in refused(*transcribe, "b.mp3", "--task", "translate")


def test_a_folder_that_transformers_5_saved(command, transcribe, whisper_folder):
    expected, old = command(*transcribe, "b.mp3"), whisper_folder / "preprocessor_config.json"
    nested = {"feature_extractor": json.loads(old.read_text())}
    (whisper_folder / "processor_config.json").write_text(json.dumps(nested))
    old.unlink()
    assert command(*transcribe, "b.mp3") == expected


@pytest.mark.parametrize(
    ("name", "changes"),
    [
        ("config.json", {"scale_embedding": True}),
        ("generation_config.json", {"suppress_tokens": [99999]}),
        ("generation_config.json", {"lang_to_id": None}),
        ("generation_config.json", {"language": "klingon"}),
        ("generation_config.json", {"task": "summarize"}),
        ("preprocessor_config.json", {"hop_length": 0}),
    ],
)
def test_a_model_file_that_does_not_fit_is_named(
    refused, transcribe, whisper_folder, name, changes
):
    edit(whisper_folder / name, **changes)
    assert f"cannot use {name}" in refused(*transcribe, "a.wav")
