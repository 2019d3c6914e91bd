"""A newcomer's slips, and consoles that are not UTF-8."""

import io
import sys

import pytest

from tinygrad_edu.models.cli import main
from tinygrad_edu.models.tasks import train_language_model, train_translator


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
        assert refused(*arguments).endswith("runs/bok is not a run folder: it does not exist")


def test_a_mistyped_recording_is_noticed_before_the_download(tmp_path, refused, monkeypatch):
    monkeypatch.setitem(sys.modules, "huggingface_hub", None)
    assert "talk.mp3" in refused("transcribe", tmp_path / "talk.mp3")


@pytest.mark.filterwarnings("default")
def test_a_file_name_given_as_a_sentence_gets_a_warning(translator, command, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "chinese.txt").touch()
    assert "write < chinese.txt" in command("translate", translator, "chinese.txt").err
