import errno
import json
import os
import re
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest

import tinygrad_edu as tg
from tinygrad_edu.models.tasks import LanguageModel, Trainer, Translator, checkpointing

FIXTURES = Path(__file__).parents[2] / "fixtures"
SIZES = ["--width", 8, "--layers", 1, "--dropout", 0.2]
posix_only = pytest.mark.skipif(os.name != "posix", reason="sends signals")


@pytest.fixture
def train_lm(text_file):
    return ["train-lm", text_file, "--context", 8, "--steps", 20, *SIZES]


@pytest.fixture(params=["language model", "translator"])
def train(request):
    """A command that takes some tenths of a second, so that it can be stopped on the way."""
    if request.param == "translator":
        pairs = request.getfixturevalue("pairs_file")
        return ["train-translator", pairs, "--epochs", 4, "--batch-tokens", 200, *SIZES]
    return [*request.getfixturevalue("train_lm"), "--steps", 300]


def contents(folder):
    files = (path for path in folder.rglob("*") if path.is_file())
    return {str(path.relative_to(folder)): path.read_bytes() for path in files}


def stop_after(rows, signal_number, *arguments):
    """Start a real process, and signal it once its metrics file has this many rows."""
    metrics = arguments[arguments.index("--out") + 1] / "metrics.csv"
    command = [sys.executable, "-m", "tinygrad_edu", *map(str, arguments)]
    with subprocess.Popen(
        command,
        stderr=subprocess.PIPE,
        text=True,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),  # a CI may ignore it
    ) as process:
        while not (metrics.exists() and metrics.read_bytes().count(b"\n") > rows):
            assert process.poll() is None, process.stderr.read()
            time.sleep(0.001)
        process.send_signal(signal_number)
        return process.wait(), process.stderr.read()


@posix_only
def test_a_run_that_is_killed_and_interrupted_ends_bit_for_bit_the_same(command, train, tmp_path):
    whole = command(*train, "--out", tmp_path / "whole")
    resume = [*train, "--out", tmp_path / "stopped", "--resume"]
    for rows in (1, 30):  # before the first checkpoint, and after
        assert stop_after(rows, signal.SIGKILL, *resume)[0] == -signal.SIGKILL
    status, err = stop_after(60, signal.SIGINT, *resume)
    saved = re.search(r"saved at step (\d+) .* --resume\n$", err)
    assert status == 130 and (tmp_path / "stopped" / f"checkpoint-{saved[1]}").is_dir()
    moved = (tmp_path / "stopped").rename(tmp_path / "moved")
    assert command(*train[:2], "--out", moved, "--resume").out == whole.out
    assert contents(moved) == contents(tmp_path / "whole")


def test_a_crash_at_any_moment_leaves_a_run_that_opens_and_resumes(
    command, train_lm, tmp_path, monkeypatch
):
    """Copy the folder at each rename, sync and deletion: a crash would leave just that."""
    out, copies = tmp_path / "run", []
    train_lm += ["--steps", 2]

    def copying_first(function):
        def call(*args, **kwargs):
            copies.append(shutil.copytree(out, tmp_path / str(len(copies))))
            return function(*args, **kwargs)

        return call

    with monkeypatch.context() as patch:
        for name in ("rename", "replace", "fsync", "unlink", "rmdir"):
            patch.setattr(os, name, copying_first(getattr(os, name)))
        command(*train_lm, "--out", out)
    opens = [command("generate", copy, "--tokens", 1).status == 0 for copy in copies]
    assert len(copies) > 20 and opens == sorted(opens) and sum(opens) > 10
    for copy in copies:
        assert command(*train_lm, "--out", copy, "--resume").status == 0
        assert contents(copy) == contents(out)


def test_a_full_disk_keeps_the_last_checkpoint(command, train_lm, tmp_path, monkeypatch):
    def save(obj, path, save=tg.save):
        if obj.get("step") == 6:
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC), str(path))
        save(obj, path)

    with monkeypatch.context() as patch:
        patch.setattr(tg, "save", save)
        status, _, err = command(*train_lm, "--out", tmp_path / "full")
    assert status == 1 and "No space left" in err.splitlines()[-1]
    assert [path.name for path in (tmp_path / "full").iterdir() if path.is_dir()] == [
        "checkpoint-4"
    ]
    command(*train_lm, "--out", tmp_path / "full", "--resume")
    command(*train_lm, "--out", tmp_path / "whole")
    assert contents(tmp_path / "full") == contents(tmp_path / "whole")


@pytest.mark.parametrize(("seconds", "steps"), [(120, [*range(2, 25, 2), 25]), (-1, range(1, 26))])
def test_checkpoints_come_every_tenth_and_when_overdue(
    command, train_lm, tmp_path, monkeypatch, seconds, steps
):
    saved_at, state_dict = [], Trainer.state_dict
    monkeypatch.setattr(Trainer, "state_dict", lambda t: saved_at.append(t.step) or state_dict(t))
    monkeypatch.setattr(checkpointing, "SECONDS_BETWEEN_CHECKPOINTS", seconds)
    command(*train_lm, "--steps", 25, "--out", tmp_path)
    assert saved_at == list(steps)


def test_a_run_is_replaced_only_when_asked(command, refused, train_lm, tmp_path):
    command(*train_lm, "--out", tmp_path)
    (tmp_path / "notes.txt").write_text("mine")
    before = contents(tmp_path)
    assert "already holds a run" in refused(*train_lm, "--out", tmp_path)
    assert "No such file" in refused("train-lm", "missing", "--out", tmp_path, "--overwrite")
    assert "contradict" in refused(*train_lm, "--out", tmp_path, "--overwrite", "--resume")
    assert contents(tmp_path) == before
    assert command(*train_lm, "--out", tmp_path, "--overwrite", "--steps", 3).status == 0
    names = {path.name for path in tmp_path.iterdir()}
    assert names == {"checkpoint-3", "metrics.csv", "notes.txt", "settings.json", "tokenizer.json"}


@pytest.mark.parametrize("name", ["thesis.txt", "settings.json"])
@pytest.mark.parametrize("flags", [[], ["--overwrite"], ["--resume"]])
def test_a_folder_of_other_files_is_left_alone(refused, train_lm, tmp_path, name, flags):
    (tmp_path / name).write_text("{}")
    assert str(tmp_path) in refused(*train_lm, "--out", tmp_path, *flags)
    assert contents(tmp_path) == {name: b"{}"}


def test_resuming_names_what_has_changed(command, refused, train_lm, text_file, tmp_path):
    resume = [*train_lm, "--out", tmp_path / "run", "--resume"]
    command(*resume)
    before = contents(tmp_path / "run")
    line = refused(*resume, "--steps", 30, "--seed", 1)
    assert "--steps was 20, not 30" in line and "--seed was 0, not 1" in line
    resume[1] = shutil.copy(text_file, tmp_path / "moved.txt")
    assert command(*resume).status == 0
    resume[1].write_bytes(text_file.read_bytes().replace(b"fox", b"xof", 1))
    assert "not the same text" in refused(*resume)
    assert contents(tmp_path / "run") == before


@pytest.mark.parametrize("kind", ["language-model", "translator"])
@pytest.mark.parametrize("name", ["settings.json", "tokenizer.json", "weights.*", "training.*"])
@pytest.mark.parametrize("damage", ["cut", "empty", "foreign", "missing"])
def test_a_damaged_file_is_named_in_one_line(refused, pairs_file, tmp_path, kind, name, damage):
    run = shutil.copytree(FIXTURES / f"{kind}-v1", tmp_path / "run")
    (path,) = run.rglob(name)
    if damage == "missing":
        path.unlink()
    elif damage != "foreign":
        path.write_bytes(path.read_bytes()[: path.stat().st_size // 2 if damage == "cut" else 0])
    elif path.suffix == ".json":
        path.write_text('{"theme": "dark"}')
    else:
        tg.save({"theme": tg.ones(2)}, path)
    use, train = (
        ("translate", "train-translator") if kind == "translator" else ("generate", "train-lm")
    )
    if name == "training.*":
        dev = ["--dev", run / "data.txt"] if kind == "translator" else []
        assert path.name in refused(train, run / "data.txt", *dev, "--out", run, "--resume")
    else:
        assert path.name in refused(use, run)


def test_a_newer_format_is_refused(refused, tmp_path):
    (tmp_path / "settings.json").write_text(json.dumps({"format_version": 2}))
    assert "format version 2" in refused("generate", tmp_path)


def test_a_version_1_language_model_opens_and_resumes(command, tmp_path):
    run = shutil.copytree(FIXTURES / "language-model-v1", tmp_path / "run")
    assert "".join(LanguageModel.load(run).generate("one t", 8, temperature=0)) == "wo three"
    status, out, _ = command("train-lm", run / "data.txt", "--out", run, "--resume")
    assert status == 0 and float(out.split()[2]) == pytest.approx(0.1343, abs=1e-3)


def test_a_version_1_translator_opens_and_resumes(command, tmp_path):
    pytest.importorskip("tokenizers")
    run = shutil.copytree(FIXTURES / "translator-v1", tmp_path / "run")
    assert Translator.load(run).translate(["一", "二"]) == ["one", "two"]
    data = run / "data.txt"
    status, out, _ = command("train-translator", data, "--dev", data, "--out", run, "--resume")
    assert status == 0 and float(out.split()[-1]) == pytest.approx(0.1107, abs=1e-3)
