import os
import subprocess
import sys
import sysconfig
from pathlib import Path

import pytest

MPIEXEC = Path(sysconfig.get_path("scripts"), "mpiexec")


@pytest.fixture
def start(tmp_path):
    """Starts Python with these arguments: N times with `mpiexec=N`, or under another `launcher`."""
    pytest.importorskip("mpi4py")
    started = []

    def run(*arguments, mpiexec=None, launcher=(), python=sys.executable, **variables):
        launcher = [MPIEXEC, "-n", mpiexec] if mpiexec else launcher
        process = subprocess.Popen(
            [*map(str, [*launcher, python, *arguments])],
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            encoding="utf-8",
            cwd=tmp_path,
            env=os.environ | {"PYTHONPATH": str(Path(__file__).parents[2])} | variables,
            start_new_session=True,
        )
        started.append(process)
        return process

    yield run
    for process in started:
        with process:
            process.kill()


@pytest.fixture
def lm(text_file):
    return ["train-lm", text_file, "--width", 8, "--context", 8, "--batch-size", 5]


def ended(process):
    """Wait for the process, and return its status, output and errors. A hang fails the test."""
    out, err = process.communicate(timeout=90)
    return process.returncode, out, err
