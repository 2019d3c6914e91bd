"""A newcomer's slips, and consoles that are not UTF-8."""

import io
import re
import sys

import pytest

from tinygrad_edu import nn
from tinygrad_edu.cli import main
from tinygrad_edu.models.tasks import train_language_model, train_translator
from tinygrad_edu.models.tasks.subwords import Subwords


@pytest.fixture(scope="module")
def runs(tmp_path_factory, text_file):
    folder = tmp_path_factory.mktemp("work") / "runs"
    train_language_model(text_file, folder / "book", steps=1, width=8, context=8)
    return folder


@pytest.fixture(scope="module")
def translator(runs, pairs_file):
    train_translator(pairs_file, runs / "zh-en", epochs=1, width=8, layers=1, feedforward=8)
    return runs / "zh-en"


@pytest.mark.parametrize(
    ("console", "variable", "expected"),
    [
        (False, "", "懒狗".encode()),
        (True, "", rb"\u61d2\u72d7"),
        (False, "cp1252", rb"\u61d2\u72d7"),
    ],
)
def test_redirected_output_is_utf_8_by_default(runs, monkeypatch, console, variable, expected):
    written = io.BytesIO()
    written.isatty = lambda: console
    monkeypatch.setattr(sys, "stdout", io.TextIOWrapper(written, "cp1252"))
    monkeypatch.setenv("PYTHONIOENCODING", variable)
    assert main(["generate", str(runs / "book"), "--prompt", "懒狗", "--tokens", "1"]) == 0
    assert written.getvalue().startswith(expected)


def test_a_sentence_that_the_locale_cannot_decode_is_refused(translator, refused):
    argument = "我".encode().decode("ascii", "surrogateescape")
    assert "console's encoding" in refused("translate", translator, argument)


def test_a_mistyped_run_is_not_taken_for_a_hub_name(runs, text_file, refused, monkeypatch):
    monkeypatch.chdir(runs.parent)
    monkeypatch.setitem(sys.modules, "huggingface_hub", None)
    for arguments in (["generate", "runs/bok"], ["evaluate", "runs/bok", text_file]):
        assert "runs/bok is not a folder" in refused(*arguments)


def test_a_mistyped_recording_is_noticed_before_the_download(tmp_path, refused, monkeypatch):
    monkeypatch.setitem(sys.modules, "huggingface_hub", None)
    assert "talk.mp3" in refused("transcribe", tmp_path / "talk.mp3")


def test_a_file_s_name_is_not_translated(translator, refused, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "chinese").touch()
    for name in ("chinese", "mistyped.txt"):
        assert f"write < {name}" in refused("translate", translator, name)


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["train-lm", "--context", 2_000_000], "too short.*--context"),
        (["train-lm", "--layers", 100_000], "--layers must be at most 100,"),
        (["train-lm", "--layers", 50, "--width", 4000], "--layers × --width × --width must"),
        (["train-translator", "--vocabulary", 10**8], "--vocabulary must be at most 1,000,000,"),
        (["train-translator", "--feedforward", 10**8], "× --feedforward must"),
    ],
)
def test_sizes_are_checked_before_anything_is_built(
    refused, pairs_file, tmp_path, monkeypatch, flags, message
):
    monkeypatch.delattr(nn.Module, "__init__")
    monkeypatch.delattr(Subwords, "learn")
    assert re.search(message, refused(*flags, pairs_file, "--out", tmp_path / "run"))


def test_a_batch_larger_than_the_data_is_no_mistake(command, text_file, tmp_path):
    flags = ["--batch-size", 10**9, "--steps", 1, "--width", 8]
    assert command("train-lm", text_file, "--out", tmp_path, *flags).status == 0
