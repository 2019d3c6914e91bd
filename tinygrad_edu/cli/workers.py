"""`--workers N`: run the same command N times under `mpiexec`, and behave as one program."""

import contextlib
import io
import os
import shutil
import signal
import subprocess
import sys
import sysconfig
import tempfile
import threading
import warnings
from collections.abc import Callable, Sequence
from typing import Any

from .. import distributed
from ..extras import import_extra
from ..models.tasks.checkpointing import handling_stop_signals
from ..models.tasks.training import tell

_SIZES = ("PMI_SIZE", "OMPI_COMM_WORLD_SIZE")  # set by the mpiexec of MPICH's kin, and Open MPI's
_HAS_PARENT = "TINYGRAD_EDU_LAUNCHED"
_FAILS = "fails with"


def run(command: Callable[..., None], options: dict[str, Any], arguments: Sequence[str]) -> int:
    """Run a command alone, as one of the workers, or by starting them. Return its exit status."""
    if "workers" in options:
        workers, most = options.pop("workers"), max(os.cpu_count() or 1, 8)
        if any(os.environ.get(name, "1") != "1" for name in _SIZES):
            return _work(command, options, workers)
        if workers not in (None, 1):
            if not 1 <= workers <= most:  # so that a slip of the finger cannot fill memory
                raise ValueError(f"--workers must be from 1 to {most} here, but got {workers}")
            return _launch(workers, arguments)
    command(**options)
    return 0


def _launch(workers: int, arguments: Sequence[str]) -> int:
    """Stand between the user and mpiexec, which would die of a hang-up or a closed pipe."""
    import_extra("mpi4py", "distributed")
    mpiexec = shutil.which("mpiexec", path=sysconfig.get_path("scripts")) or "mpiexec"
    program = [sys.executable, "-P", "-m", "tinygrad_edu", *arguments]
    # On one machine shared memory is enough, so MPI's transport need not listen on the network.
    settings = {"UCX_TLS": "self,sm", **os.environ, _HAS_PARENT: "1", "PYTHONIOENCODING": "utf-8"}

    def pass_on(number: int, _: object) -> None:
        with contextlib.suppress(OSError):  # they have just ended
            os.write(signals.fileno(), bytes([number]))

    with (
        tempfile.TemporaryFile("w+", encoding="utf-8", errors="replace") as results,
        subprocess.Popen(
            [mpiexec, "-n", str(workers), *program],
            stdin=subprocess.PIPE,
            stdout=results,
            stderr=subprocess.PIPE,
            env=settings,
            start_new_session=True,  # out of reach of the terminal's signals
        ) as process,
    ):
        assert process.stdin and process.stderr
        signals = process.stdin
        with handling_stop_signals(pass_on):
            for line in process.stderr:
                tell(line.decode(errors="replace").removesuffix("\n"))
            status = process.wait()
        results.seek(0)
        print(results.read(), end="", file=sys.stderr if status else sys.stdout)
    return status


def _obey_parent() -> None:
    """Worker 0's input brings the signals that `_launch` gets, and ends if that is killed."""
    while number := os.read(0, 1):
        os.kill(os.getpid(), number[0])
    os.kill(os.getpid(), signal.SIGKILL)  # and mpiexec ends the others


def _work(command: Callable[..., None], options: dict[str, Any], workers: int | None) -> int:
    """Worker 0 speaks for all. Another speaks only of an error that is its own."""
    distributed.init_process_group()
    rank, size = distributed.get_rank(), distributed.get_world_size()
    if rank > 0:
        warnings.simplefilter("ignore")
    try:
        if rank == 0 and _HAS_PARENT in os.environ:  # a Ctrl-C may be waiting already
            threading.Thread(target=_obey_parent, daemon=True).start()
        if workers not in (None, size):
            raise ValueError(f"mpiexec started {size} workers: leave out --workers {workers}")
        for path in filter(None, (options["file"], options.get("dev"))):
            if os.path.exists(path) and not os.path.isfile(path):
                raise ValueError(f"each worker reads {path} for itself, so it must be a plain file")
        with contextlib.redirect_stdout(io.StringIO() if rank else sys.stdout):
            command(**options)
    except distributed.DistError as error:
        if _FAILS not in str(error):  # or else the one that failed gives the reason and the status
            raise
    except (Exception, KeyboardInterrupt) as error:
        is_everyone_s = _all_fail_with(error)
        if rank == 0:
            raise
        if not is_everyone_s:
            tell(f"tinygrad-edu: worker {rank} has failed")
            raise
    return 0


def _all_fail_with(error: BaseException) -> bool:
    """Those that do not, learn here that they must stop."""
    with contextlib.suppress(distributed.DistError):
        if distributed.is_initialized():
            distributed.require_same(f"{_FAILS} {error!r}")
            return True
    return False
