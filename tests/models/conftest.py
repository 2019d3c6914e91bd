import io
import sys
from typing import NamedTuple

import pytest

from tests.models import published
from tinygrad_edu.models.cli import main
from tinygrad_edu.models.tasks import grammar


class Result(NamedTuple):
    status: int
    out: str
    err: str


@pytest.fixture
def command(capsys, monkeypatch):
    """Runs `tinygrad-edu` with these arguments, in this process."""

    def run(*arguments, stdin=b""):
        monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(stdin)))
        try:
            status = main([str(argument) for argument in arguments])
        except SystemExit as exit:
            status = exit.code
        return Result(status, *capsys.readouterr())

    return run


@pytest.fixture
def refused(command):
    """Runs a command that must fail with one line and no result, and returns that line."""

    def run(*arguments, **options):
        result = command(*arguments, **options)
        assert result.status != 0 and result.out == ""
        (line,) = result.err.splitlines()
        return line

    return run


@pytest.fixture(scope="session")
def text_file(tmp_path_factory):
    path = tmp_path_factory.mktemp("text") / "fox.txt"
    path.write_text("the quick brown fox jumps over 懒狗.\n" * 60, "utf-8")
    return path


@pytest.fixture(scope="session")
def pairs_file(tmp_path_factory):
    """Chinese, a tab, English. Tests that ask for it skip without the `text` extra."""
    pytest.importorskip("tokenizers")
    path = tmp_path_factory.mktemp("pairs") / "pairs.txt"
    path.write_text("".join(f"{zh}\t{en}\n" for zh, en in grammar.split()[0][:400]), "utf-8")
    return path


@pytest.fixture
def gpt2_folder(tmp_path_factory):
    return published.write_gpt2(tmp_path_factory.mktemp("gpt2"))


@pytest.fixture
def whisper_folder(tmp_path_factory):
    return published.write_whisper(tmp_path_factory.mktemp("whisper"))


@pytest.fixture(scope="session")
def transformers(torch):
    """The oracle for published models. Tests that ask for it skip without the `oracles` extra."""
    return pytest.importorskip("transformers")
