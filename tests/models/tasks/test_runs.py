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
from tinygrad_edu.models.tasks import (
    LanguageModel,
    Trainer,
    Translator,
    checkpointing,
    train_language_model,
)
from tinygrad_edu.models.tasks.runs import FORMAT_VERSION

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


def fail():
    raise FloatingPointError("the loss became NaN")


def stop_after(rows, signal_number, *arguments, program=("-m", "tinygrad_edu")):
    """Start a real process, and signal it once its metrics file has this many rows."""
    metrics = arguments[arguments.index("--out") + 1] / "metrics.csv"
    command = [sys.executable, *program, *map(str, arguments)]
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


def copy_at_each_change(patch, folder, copies):
    """Copy the folder at each rename, sync and deletion: a crash would leave just that."""

    def state(top):
        return contents(top), {path.relative_to(top) for path in top.rglob("*")}

    def copying_first(function):
        def call(*args, **kwargs):
            if not copies or state(folder) != state(copies[-1]):
                copies.append(shutil.copytree(folder, folder.with_name(str(len(copies)))))
            return function(*args, **kwargs)

        return call

    for name in ("rename", "replace", "fsync", "unlink", "rmdir"):
        patch.setattr(os, name, copying_first(getattr(os, name)))


def test_a_crash_at_any_moment_leaves_a_run_that_opens_and_resumes(
    command, train_lm, tmp_path, monkeypatch
):
    out, copies = tmp_path / "run", []
    train_lm += ["--steps", 2]

    with monkeypatch.context() as patch:
        copy_at_each_change(patch, out, copies)
        command(*train_lm, "--out", out)
    opens = [command("generate", copy, "--tokens", 1).status == 0 for copy in copies]
    assert len(copies) > 20 and opens == sorted(opens) and sum(opens) > 10
    for copy in copies:
        assert command(*train_lm, "--out", copy, "--resume").status == 0
        assert contents(copy) == contents(out)


def test_a_crash_while_overwriting_leaves_the_old_run_or_the_new(
    command, train_lm, tmp_path, monkeypatch
):
    out, copies = tmp_path / "run", []
    command(*train_lm, "--out", out, "--steps", 2, "--model", "gru")
    old = contents(out)
    with monkeypatch.context() as patch:
        copy_at_each_change(patch, out, copies)
        command(*train_lm, "--out", out, "--steps", 1, "--overwrite")
    models = [LanguageModel.load(copy).settings.model for copy in copies]
    assert models == sorted(models) and set(models) == {"gru", "lstm"}
    monkeypatch.setattr(LanguageModel, "generate", lambda *_, **__: ())
    for copy, model in zip(copies, models):
        assert command(*train_lm[:2], "--out", copy, "--resume").status == 0
        assert contents(copy) == (old if model == "gru" else contents(out))


def test_an_overwrite_that_fails_leaves_the_old_run(command, train_lm, tmp_path):
    command(*train_lm, "--out", tmp_path)
    before = contents(tmp_path)
    assert command(*train_lm, "--out", tmp_path, "--overwrite", "--rate", 1e38).status == 1
    assert contents(tmp_path) == before


@pytest.mark.parametrize("flag", ["--overwrite", "--resume"])
def test_a_folder_in_use_is_refused(command, refused, train_lm, tmp_path, before_step, flag):
    command(*train_lm, "--out", tmp_path / "alone")
    train, lines = [*train_lm, "--out", tmp_path / "shared"], []
    before_step(1, lambda: lines.append(refused(*train, flag, "--width", 4)))
    assert command(*train).status == 0 and "in use by another training" in lines[0]
    assert contents(tmp_path / "shared") == contents(tmp_path / "alone")


@posix_only
@pytest.mark.parametrize(("name", "ignored"), [("SIGTERM", 0), ("SIGHUP", 0), ("SIGHUP", 1)])
def test_a_request_to_end_saves_first(command, train_lm, tmp_path, before_step, name, ignored):
    number, handler = signal.Signals[name], signal.SIG_IGN if ignored else lambda *_: fail()
    before_step(2, lambda: [signal.raise_signal(number) for _ in range(2)])
    original = signal.signal(number, handler)
    status = command(*train_lm, "--out", tmp_path).status
    assert signal.signal(number, original) is handler
    assert status == (0 if ignored else 128 + number)
    assert (tmp_path / f"checkpoint-{20 if ignored else 3}").is_dir()


def test_training_goes_on_when_nobody_reads(train_lm, tmp_path):
    reader, writer = os.pipe()
    os.close(reader)
    arguments = [sys.executable, "-m", "tinygrad_edu", *map(str, train_lm), "--out", tmp_path]
    buffered = os.environ | {"PYTHONUNBUFFERED": ""}
    status = subprocess.run(arguments, stdout=writer, stderr=writer, env=buffered).returncode
    os.close(writer)
    assert status == 0 and (tmp_path / "checkpoint-20").is_dir()


@pytest.mark.parametrize("change", [["--rate", 0.01], ["--model", "transformer", "--rate", 0.01]])
def test_before_a_checkpoint_a_changed_flag_leaves_the_others(command, train_lm, tmp_path, change):
    file, text = tmp_path / "text", train_lm[1].read_text("utf-8")
    file.write_text(text, "gbk")
    first = ["train-lm", file, *train_lm[2:], "--model", "gru", "--encoding", "gbk"]
    first += ["--batch-size", 4]
    assert command(*first, "--rate", 1e38, "--out", tmp_path / "a").status == 1
    assert command("train-lm", file, "--out", tmp_path / "a", "--resume", *change).status == 0
    command(*first, *change, "--out", tmp_path / "b")
    assert contents(tmp_path / "a") == contents(tmp_path / "b")


@pytest.mark.parametrize("step", [0, 2], ids=["before a checkpoint", "after"])
@pytest.mark.parametrize("dev", ["dev.txt", "private/train.txt"])
def test_a_run_knows_how_to_read_its_files_but_no_path(
    command, refused, tmp_path, before_step, step, dev
):
    pytest.importorskip("tokenizers")
    (tmp_path / "private").mkdir()
    file, dev, out = tmp_path / "train.txt", tmp_path / dev, tmp_path / "run"
    file.write_text("my;words\n一;one\n二;two\n", "gbk")
    dev.write_text("my;words\n一二;one two\n", "gbk")
    flags = ["--encoding", "gbk", "--skip-rows", 1, "--delimiter", ";", "--dev", dev, *SIZES]
    flags += ["--source-column", 2, "--target-column", 1, "--epochs", 3]
    command("train-translator", file, *flags, "--out", tmp_path / "whole")
    before_step(step, fail)
    assert command("train-translator", file, *flags, "--out", out).status == 1
    resume = ["train-translator", file, "--out", out, "--resume"]
    if dev.parent != file.parent:
        assert "give it with --dev" in refused(*resume)
        resume += ["--dev", dev]
    assert command(*resume).status == 0 and contents(out) == contents(tmp_path / "whole")
    assert not re.search(f"private|{tmp_path.name}", (out / "settings.json").read_text())


def test_a_fine_tuned_run_keeps_no_path(
    command, refused, gpt2_folder, text_file, tmp_path, before_step
):
    train, source = ["train-lm", text_file, "--out", tmp_path], ["--from", gpt2_folder]
    before_step(0, fail)
    command(*train, *source, "--context", 8, "--steps", 1)
    assert gpt2_folder.parent.name not in (tmp_path / "settings.json").read_text()
    assert "give --from again" in refused(*train, "--resume")

    description = json.loads((tmp_path / "settings.json").read_text())
    description["settings"]["from_"], description["format_version"] = str(gpt2_folder), 1
    del description["checksum"]
    (tmp_path / "settings.json").write_text(json.dumps(description))
    train_language_model(text_file, tmp_path, from_=gpt2_folder, resume=True)
    assert gpt2_folder.parent.name not in (tmp_path / "settings.json").read_text()


@posix_only
def test_a_private_file_stays_private(command, train_lm, tmp_path):
    command(*train_lm, "--out", tmp_path)
    (tmp_path / "tokenizer.json").chmod(0o600)
    assert command(*train_lm, "--out", tmp_path, "--overwrite").status == 0
    assert (tmp_path / "tokenizer.json").stat().st_mode & 0o777 == 0o600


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


@pytest.mark.parametrize("name", ["thesis.txt", "settings.json", "checkpoint-1"])
@pytest.mark.parametrize("flags", [[], ["--overwrite"], ["--resume"]])
def test_a_folder_of_other_files_is_left_alone(refused, train_lm, tmp_path, name, flags):
    (tmp_path / name).write_text("{}")
    (tmp_path / "checkpoint-2").mkdir()  # other programs have such folders too
    assert str(tmp_path) in refused(*train_lm, "--out", tmp_path, *flags)
    assert contents(tmp_path) == {name: b"{}"}


def test_resuming_names_what_has_changed(command, refused, train_lm, text_file, tmp_path):
    resume = [*train_lm, "--out", tmp_path / "run", "--resume"]
    command(*resume)
    before = contents(tmp_path / "run")
    line = refused(*resume, "--steps", 30, "--warmup", 30, "--seed", 1)
    assert "--warmup was 100, not 30" in line and "--seed was 0, not 1" in line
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
    (tmp_path / "settings.json").write_text(json.dumps({"format_version": FORMAT_VERSION + 1}))
    assert f"format version {FORMAT_VERSION + 1}" in refused("generate", tmp_path)


@pytest.mark.parametrize(("version", "loss"), [(1, 0.1343), (2, 0.1775), (3, 0.1775)])
def test_a_stored_language_model_opens_and_resumes(command, tmp_path, version, loss):
    run = shutil.copytree(FIXTURES / f"language-model-v{version}", tmp_path / "run")
    assert "".join(LanguageModel.load(run).generate("one t", 8, temperature=0)) == "wo three"
    status, out, _ = command("train-lm", run / "data.txt", "--out", run, "--resume")
    assert status == 0 and float(out.split()[2]) == pytest.approx(loss, abs=1e-3)
    assert_upgraded(run, FIXTURES / f"language-model-v{version}")


@pytest.mark.parametrize(("version", "loss"), [(1, 0.1107), (2, 0.1562), (3, 0.1562)])
def test_a_stored_translator_opens_and_resumes(command, tmp_path, version, loss):
    pytest.importorskip("tokenizers")
    run = shutil.copytree(FIXTURES / f"translator-v{version}", tmp_path / "run")
    assert Translator.load(run).translate(["一", "二"]) == ["one", "two"]
    resume = ["train-translator", run / "data.txt", "--out", run, "--resume"]
    status, out, _ = command(*resume, *(["--dev", run / "data.txt"] if version == 1 else []))
    assert status == 0 and float(out.split()[-1]) == pytest.approx(loss, abs=1e-3)
    assert_upgraded(run, FIXTURES / f"translator-v{version}")
    assert command(*resume).out == out


def assert_upgraded(run, original):
    new, old = (json.loads((folder / "settings.json").read_text()) for folder in (run, original))
    assert new["format_version"] == FORMAT_VERSION and new["data"] == old["data"]
    assert old["settings"].items() <= (new["settings"] | new["input"]).items()
    assert (run / "metrics.csv").read_text().startswith((original / "metrics.csv").read_text())
