import contextlib
import io
import os
import sys
import tracemalloc
from pathlib import Path
from types import SimpleNamespace
from typing import NamedTuple

import pytest

import tinygrad_edu as tg
from tinygrad_edu.cli import main
from tinygrad_edu.models.tasks import grammar

DATA = Path(__file__).resolve().parents[2] / "shared" / "data"
os.environ["UCX_TLS"] = "self,sm"  # MPI workers in the tests talk through shared memory only


def pytest_addoption(parser):
    parser.addoption(
        "--redraw", action="store_true", help="renew the docs' pictures and the API snapshot"
    )


@pytest.fixture(autouse=True)
def seeded():
    tg.manual_seed(0)


@pytest.fixture(scope="session")
def torch():
    """PyTorch, the oracle. Tests that ask for it skip without the `oracles` extra."""
    return pytest.importorskip("torch")


@pytest.fixture(scope="session")
def data():
    """The folder of real data, which is kept beside the repository and not in it."""
    if not DATA.is_dir():
        pytest.skip(f"no real data in {DATA}")
    return DATA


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
    from tests.models import published  # here, since the tests under Pyodide have no safetensors

    return published.write_gpt2(tmp_path_factory.mktemp("gpt2"))


@pytest.fixture
def whisper_folder(tmp_path_factory):
    from tests.models import published

    return published.write_whisper(tmp_path_factory.mktemp("whisper"))


@pytest.fixture(scope="session")
def transformers(torch):
    """The oracle for published models. Tests that ask for it skip without the `oracles` extra."""
    return pytest.importorskip("transformers")


@pytest.fixture
def meter():
    """`with meter() as allocated:` adds up the large allocations. Frees hide nothing."""

    @contextlib.contextmanager
    def measure():
        allocated, last = SimpleNamespace(bytes=0), 0

        def look(frame, event, arg):
            nonlocal last
            now, peak = tracemalloc.get_traced_memory()
            allocated.bytes, last = allocated.bytes + (peak - last) * (peak - last > 3000), now
            tracemalloc.reset_peak()

        tracemalloc.start()
        sys.setprofile(look)
        try:
            yield allocated
        finally:
            sys.setprofile(None)
            tracemalloc.stop()

    return measure
