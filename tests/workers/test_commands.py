import os
import signal
import sys
from pathlib import Path

import filelock
import numpy as np
import pytest

import tinygrad_edu as tg
from tinygrad_edu.models.tasks.folders import LOCK

from .conftest import ended

slow = pytest.mark.slow
COMMAND = ["-m", "tinygrad_edu"]
STEPS = 250


def metrics(run):
    return np.genfromtxt(run / "metrics.csv", delimiter=",", skip_header=1)


def moments(state):
    """At a learning rate of 0, the optimizers' moments are running means of the gradients alone."""
    if isinstance(state, dict):
        return [x for part in state.values() for x in moments(part)]
    return [state.numpy()] if isinstance(state, tg.Tensor) else []


def assert_same_gradients(one, many):
    np.testing.assert_allclose(metrics(many), metrics(one), rtol=1e-4)
    assert sorted(os.listdir(many)) == sorted(os.listdir(one))
    assert (many / "settings.json").read_text() == (one / "settings.json").read_text()
    states = [tg.load(*run.glob("*/training.safetensors")) for run in (many, one)]
    assert len(moments(states[0]["optimizer"])) > 4
    for found, expected in zip(*map(moments, states), strict=True):
        np.testing.assert_allclose(found, expected, rtol=1e-3, atol=1e-6)


@pytest.mark.parametrize(
    "flags",
    [["--batch-size", 2], pytest.param(["--model", "transformer"], marks=slow)],
    ids=["a worker with no example", "uneven parts"],
)
def test_three_workers_give_a_language_model_the_gradient_of_one(
    start, command, lm, tmp_path, flags
):
    lm += ["--steps", 5, "--rate", 0, *flags]
    workers = start(*COMMAND, *lm, "--out", "many", "--workers", 3)
    alone = command(*lm, "--out", tmp_path / "one")
    assert ended(workers) == alone  # So only one worker prints.
    assert_same_gradients(tmp_path / "one", tmp_path / "many")


@pytest.mark.parametrize("model", ["transformer", pytest.param("lstm", marks=slow)])
def test_padded_batches_under_mpiexec_give_the_gradient_of_one(
    start, command, pairs_file, tmp_path, model
):
    flags = ["train-translator", pairs_file, "--model", model, "--width", 8, "--layers", 1]
    flags += ["--epochs", 1, "--rate", 0, "--dropout", 0, "--word-dropout", 0]
    flags += ["--vocabulary", 60, "--batch-tokens", 2500]
    workers = start(*COMMAND, *flags, "--out", "many", mpiexec=2)
    alone = command(*flags, "--out", tmp_path / "one")
    assert ended(workers)[:2] == (0, alone.out)
    assert_same_gradients(tmp_path / "one", tmp_path / "many")


def wait_for_a_checkpoint(process):
    line = process.stderr.readline()
    assert line.startswith("step"), line
    assert process.stderr.readline().startswith("step")  # the first tenth is saved by now


@pytest.mark.parametrize(
    ("stop", "mpiexec", "then"),
    [
        (signal.SIGINT, None, 1),
        pytest.param(signal.SIGTERM, None, 3, marks=slow),
        pytest.param(getattr(signal, "SIGHUP", None), None, 1, marks=slow),  # Windows has none.
        pytest.param(signal.SIGINT, 2, 1, marks=slow),
        pytest.param(signal.SIGTERM, 2, 1, marks=slow),
    ],
)
def test_a_signal_saves_and_another_number_of_workers_goes_on(
    start, command, lm, tmp_path, stop, mpiexec, then
):
    lm += ["--steps", STEPS, "--rate", 0.002]
    process = start(*COMMAND, *lm, "--out", "run", "--workers", 2, mpiexec=mpiexec)
    wait_for_a_checkpoint(process)
    os.killpg(process.pid, stop)  # as a terminal does
    status, _, err = ended(process)
    done = len(metrics(tmp_path / "run"))
    assert err.count(f"stopped and saved at step {done} of") == 1 and done < STEPS
    assert mpiexec or status == 128 + stop
    if then == 1:
        assert command(*lm, "--out", tmp_path / "run", "--resume").status == 0
    else:
        assert ended(start(*COMMAND, *lm, "--out", "run", "--resume", "--workers", then))[0] == 0
    command(*lm, "--out", tmp_path / "one")
    np.testing.assert_allclose(metrics(tmp_path / "run"), metrics(tmp_path / "one"), rtol=1e-3)


@pytest.mark.parametrize("then", [1, pytest.param(2, marks=slow)])
def test_a_kill_leaves_no_worker_and_a_run_that_goes_on(start, command, lm, tmp_path, then):
    lm += ["--steps", STEPS, "--workers", 2, "--dropout", 0.2]
    process, run = start(*COMMAND, *lm, "--out", "run"), tmp_path / "run"
    wait_for_a_checkpoint(process)
    process.kill()
    with filelock.FileLock(run / LOCK, timeout=60):  # free once worker 0 is gone
        assert not (run / f"checkpoint-{STEPS}").exists()
    if then == 1:
        assert command(*lm, "--out", run, "--resume", "--workers", 1).status == 0
        assert metrics(run)[:, 0].tolist() == list(range(1, STEPS + 1))
        return
    for out in ("run", "whole"):
        assert ended(start(*COMMAND, *lm, "--out", out, "--resume"))[0] == 0
    (resumed,), (whole,) = (tmp_path.glob(f"{out}/*/weights.*") for out in ("run", "whole"))
    assert resumed.read_bytes() == whole.read_bytes()


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
def test_workers_open_no_port_and_a_killed_one_is_a_failure(start, lm):
    process = start(*COMMAND, *lm, "--steps", 1500, "--workers", 2, "--out", "run")
    assert process.stderr.readline()

    def children(pid):
        return Path(f"/proc/{pid}/task/{pid}/children").read_text().split()

    (mpiexec,) = children(process.pid)
    workers = children(mpiexec)
    files = {
        os.readlink(fd)
        for pid in (mpiexec, *workers)
        for fd in Path(f"/proc/{pid}/fd").iterdir()
        if fd.exists()
    }
    rows = [
        row for table in Path("/proc/net").glob("tcp*") for row in table.read_text().splitlines()
    ]
    assert len(workers) == 2 and not files & {f"socket:[{row.split()[9]}]" for row in rows}
    os.kill(int(workers[1]), signal.SIGKILL)
    status, out, err = ended(process)
    assert (status, out) == (1, "") and "a worker was killed" in err


@pytest.mark.parametrize("rank", [1, pytest.param(0, marks=slow)])
def test_a_worker_that_fails_ends_the_training_with_its_error(start, lm, tmp_path, rank):
    program = f"""
import sys
from tinygrad_edu import cli, distributed
from tinygrad_edu.models.tasks import Trainer

def take_step(self, take_step=Trainer.take_step):
    if self.step == 3 and distributed.get_rank() == {rank}:
        raise MemoryError("None is left.")
    return take_step(self)

Trainer.take_step = take_step
sys.exit(cli.main())
"""
    status, out, err = ended(start("-c", program, *lm, "--steps", 20, "--out", "run", mpiexec=2))
    assert (status, out, err.count("None is left.")) == (1, "", 1) and "Traceback" not in err
    assert ("worker 1 has failed" in err) == (rank == 1)
    assert (tmp_path / "run" / "checkpoint-2").is_dir()


@slow
@pytest.mark.parametrize(
    ("file", "flags", "mpiexec", "message"),
    [
        ("missing.txt", [], None, "missing.txt: No such file"),
        ("/dev/stdin", [], None, "must be a plain file"),
        (None, ["--out", "."], None, "holds other files"),
        (None, ["--rate", 1e38], None, "learning rate below"),
        (None, [], 3, "mpiexec started 3 workers"),
    ],
)
def test_a_mistake_gives_one_line(start, lm, tmp_path, file, flags, mpiexec, message):
    (tmp_path / "notes").touch()
    lm[1] = file or lm[1]
    process = start(*COMMAND, *lm, "--out", "run", "--workers", 2, *flags, mpiexec=mpiexec)
    status, out, err = ended(process)
    (line,) = err.splitlines()
    assert (status, out) == (1, "") and message in line


@slow
def test_workers_with_other_data_are_refused(start, tmp_path):
    for rank in "01":
        (tmp_path / rank).write_text(f"some text {rank} " * 50)
    program = "import os, sys, tinygrad_edu.cli as cli; rank = os.environ['PMI_RANK']; "
    program += "sys.exit(cli.main(['train-lm', rank, '--out', 'run']))"
    status, _, err = ended(start("-c", program, mpiexec=2))
    assert status == 1 and err.count("the workers differ in data") == 1


@slow
def test_ctrl_c_while_the_workers_start_gives_no_traceback(start, lm):
    program = """
import contextlib, signal, sys
from tinygrad_edu import cli

@contextlib.contextmanager
def interrupted_at_once(handler):
    handler(signal.SIGINT, None)
    yield

cli.workers.handling_stop_signals = interrupted_at_once
sys.exit(cli.main())
"""
    status, _, err = ended(start("-c", program, *lm, "--out", "run", "--workers", 2))
    assert status != 0 and "interrupted" in err and "Traceback" not in err


@slow
def test_a_translator_goes_on_with_another_number_of_workers(start, command, pairs_file, tmp_path):
    flags = ["train-translator", pairs_file, "--width", 8, "--layers", 1, "--epochs", 20]
    process = start(*COMMAND, *flags, "--out", "run", "--workers", 2)
    assert any(line.startswith("step") for line in process.stderr)
    process.send_signal(signal.SIGINT)
    assert ended(process)[0] == 130
    status, out, _ = ended(start(*COMMAND, *flags, "--out", "run", "--resume", "--workers", 3))
    rows = metrics(tmp_path / "run")
    assert (status, out) == (0, f"best dev loss {np.nanmin(rows[:, -1]):.4f}\n")
    assert rows[:, 0].tolist() == list(range(1, len(rows) + 1))


@slow
def test_training_goes_on_when_nobody_reads(start, lm, tmp_path):
    process = start(*COMMAND, *lm, "--steps", 20, "--out", "run", "--workers", 2)
    process.stdout.close(), process.stderr.close()
    assert process.wait(90) == 0 and (tmp_path / "run" / "checkpoint-20").is_dir()


@slow
@pytest.mark.filterwarnings("ignore:the context of")
def test_gpt2_is_tuned_by_workers(start, command, gpt2_folder, text_file, tmp_path):
    flags = ["train-lm", text_file, "--from", gpt2_folder, "--context", 8, "--steps", 3]
    flags += ["--rate", 0]
    assert ended(start(*COMMAND, *flags, "--out", "many", "--workers", 3))[0] == 0
    command(*flags, "--out", tmp_path / "one")
    assert_same_gradients(tmp_path / "one", tmp_path / "many")


def test_workers_that_cannot_start_give_one_line(refused, lm, tmp_path, monkeypatch):
    lm += ["--out", tmp_path / "run", "--workers"]
    assert "must be from 1 to" in refused(*lm, 0) and "but got 100000" in refused(*lm, 100_000)
    monkeypatch.setitem(sys.modules, "mpi4py", None)
    assert ".[distributed]" in refused(*lm, 2)
