import os
import subprocess
import sys
import sysconfig
from pathlib import Path

import pytest


@pytest.fixture
def start(tmp_path):
    """Starts Python with these arguments, and with `mpiexec=N` that many times."""
    pytest.importorskip("mpi4py")
    started = []

    def run(*arguments, mpiexec=None, **variables):
        launcher = [Path(sysconfig.get_path("scripts"), "mpiexec"), "-n", mpiexec]
        process = subprocess.Popen(
            [*map(str, [*launcher * bool(mpiexec), sys.executable, *arguments])],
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


def ended(process):
    """Its status, output and errors. A hang fails the test."""
    out, err = process.communicate(timeout=90)
    return process.returncode, out, err
