"""`--workers N`: run the same command N times under `mpiexec`, and behave as one program."""

import atexit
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
_PARENT_FILES = "TINYGRAD_EDU_PARENT_FILES"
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
    """Start the workers on this machine, with no port open, and pass our signals on to them."""
    import_extra("mpi4py", "distributed")
    # The usual mpiexec listens on the network. This one only forks, but it garbles what is not
    # ASCII and calls a killed worker a success. So the workers get our output, and sign a receipt.
    mpiexec = shutil.which("mpiexec.gforker", path=sysconfig.get_path("scripts"))
    if mpiexec is None:
        raise ValueError("--workers needs the mpich wheel: with another MPI, use its own mpiexec")
    program = [sys.executable, "-P", "-m", "tinygrad_edu", *arguments]

    def pass_on(number: int, _: object) -> None:
        with contextlib.suppress(OSError):  # they have just ended
            os.write(signals.fileno(), bytes([number]))

    with tempfile.TemporaryFile() as receipt, open(os.dup(1)) as out, open(os.dup(2)) as err:
        files = [file.fileno() for file in (out, err, receipt)]
        process = subprocess.Popen(
            [mpiexec, "-n", str(workers), *program],
            stdin=subprocess.PIPE,
            pass_fds=files,
            env={"UCX_TLS": "self,sm", **os.environ, _PARENT_FILES: " ".join(map(str, files))},
            start_new_session=True,  # out of reach of the terminal's signals
        )
        assert process.stdin
        with process.stdin as signals, handling_stop_signals(pass_on):
            status = process.wait()
        if status == 0 and receipt.tell() < workers:
            raise ChildProcessError("a worker was killed, and the others have been stopped")
    return status


def _obey_parent() -> None:
    """Worker 0's input brings the signals that `_launch` gets, and ends if that is killed."""
    while number := os.read(0, 1):
        os.kill(os.getpid(), number[0])
    os.kill(os.getpid(), signal.SIGKILL)  # and mpiexec ends the others


def _work(command: Callable[..., None], options: dict[str, Any], workers: int | None) -> int:
    """Worker 0 speaks for all. Another speaks only of an error that is its own."""
    if parent_files := os.environ.get(_PARENT_FILES):
        out, err, receipt = map(int, parent_files.split())
        os.dup2(out, 1)
        os.dup2(err, 2)
        atexit.register(os.write, receipt, b".")  # which a killed worker never does
    distributed.init_process_group()
    rank, size = distributed.get_rank(), distributed.get_world_size()
    if rank > 0:
        warnings.simplefilter("ignore")
    try:
        if rank == 0 and parent_files:  # a Ctrl-C may be waiting already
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
