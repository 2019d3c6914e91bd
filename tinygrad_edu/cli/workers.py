"""`--workers N`: run the same command N times under `mpiexec`, and behave as one program."""

import atexit
import contextlib
import io
import json
import os
import shutil
import signal
import site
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
from . import start_worker

# The variable that tells a worker the descriptors of the files that it inherits from `_launch`.
_PARENT_FILES = "TINYGRAD_EDU_PARENT_FILES"
# The prefixes of the variables that `mpiexec` and Python need to start and to decode file names.
_STARTUP_VARIABLES = ("LD_", "DYLD_", "LANG", "LC_", "PYTHON", "MPIEXEC_")
_FAILS = "fails with"


def run(command: Callable[..., None], options: dict[str, Any], arguments: Sequence[str]) -> int:
    """Run a command alone, as one of the workers, or by starting them. Return its exit status."""
    if "workers" in options:
        workers, most = options.pop("workers"), max(os.cpu_count() or 1, 8)
        if distributed.launcher_variable():
            return _work(command, options, workers)
        if workers not in (None, 1):
            if not 1 <= workers <= most:  # A typing mistake must not fill the memory with workers.
                raise ValueError(f"--workers must be from 1 to {most} here, but got {workers}")
            return _launch(workers, arguments)
    command(**options)
    return 0


def _find_mpiexec() -> str:
    """Find MPICH's `mpiexec.gforker`. Unlike the usual `mpiexec`, it opens no network port."""
    # mpi4py looks for the MPI library in the same installations, and in this order.
    folders = [sysconfig.get_path("scripts")]
    if site.ENABLE_USER_SITE:
        folders.append(sysconfig.get_path("scripts", sysconfig.get_preferred_scheme("user")))
    if sys.base_prefix in site.PREFIXES:
        folders.append(os.path.join(sys.base_prefix, "bin"))
    mpiexec = shutil.which("mpiexec.gforker", path=os.pathsep.join(folders))
    if mpiexec is None:
        raise ValueError(
            "--workers needs the package mpich. With another MPI, leave out --workers, and start "
            "the command with that MPI's own launcher: mpiexec -n N tinygrad-edu ..."
        )
    return mpiexec


def _launch(workers: int, arguments: Sequence[str]) -> int:
    """Start the workers on this machine, forward our signals to them, and wait until they end."""
    import_extra("mpi4py", "distributed")
    mpiexec = _find_mpiexec()

    def forward_signal(number: int, _: object) -> None:
        with contextlib.suppress(OSError):  # The workers may have just ended.
            os.write(signals.fileno(), bytes([number]))

    # `mpiexec.gforker` damages output that is not ASCII, so the workers write to our streams
    # directly. It also reports success when a worker is killed, so each worker that ends in the
    # normal way writes one byte to the file `exits`.
    with (
        open(os.dup(1)) as out,
        open(os.dup(2)) as err,
        tempfile.TemporaryFile() as exits,
        tempfile.TemporaryFile("w") as job,
    ):
        files = [file.fileno() for file in (out, err, exits)]
        environment = {"UCX_TLS": "self,sm", **os.environ, _PARENT_FILES: json.dumps(files)}
        json.dump([[sys.executable, "-P", "-m", "tinygrad_edu", *arguments], environment], job)
        job.flush()
        script = [sys.executable, "-P", "-S", start_worker.__file__, str(job.fileno())]
        process = subprocess.Popen(
            [mpiexec, "-n", str(workers), *script],
            stdin=subprocess.PIPE,
            pass_fds=[*files, job.fileno()],
            env={
                key: text for key, text in os.environ.items() if key.startswith(_STARTUP_VARIABLES)
            },
            start_new_session=True,  # The terminal's signals then reach only this process.
        )
        assert process.stdin
        with process.stdin as signals, handling_stop_signals(forward_signal):
            status = process.wait()
        if status == 0 and exits.tell() < workers:
            raise ChildProcessError("a worker was killed, and the others have been stopped")
    return status


def _receive_signals() -> None:
    """Raise in worker 0 each signal that `_launch` forwards through the standard input."""
    while number := os.read(0, 1):
        os.kill(os.getpid(), number[0])
    # The input ends only if `_launch` was killed. When this worker dies, `mpiexec` ends the others.
    os.kill(os.getpid(), signal.SIGKILL)


def _work(command: Callable[..., None], options: dict[str, Any], workers: int | None) -> int:
    """Run the command as one worker. Only worker 0 prints, unless another fails on its own."""
    if parent_files := os.environ.get(_PARENT_FILES):
        out, err, exits = json.loads(parent_files)
        os.dup2(out, 1)
        os.dup2(err, 2)
        atexit.register(os.write, exits, b".")
    distributed.init_process_group()
    rank, size = distributed.get_rank(), distributed.get_world_size()
    if rank > 0:
        warnings.simplefilter("ignore")
    try:
        if rank == 0 and parent_files:  # This is inside `try`, as a Ctrl-C may be waiting already.
            threading.Thread(target=_receive_signals, daemon=True).start()
        if workers not in (None, size):
            raise ValueError(f"mpiexec started {size} workers: leave out --workers {workers}")
        for path in filter(None, (options["file"], options.get("dev"))):
            if os.path.exists(path) and not os.path.isfile(path):
                raise ValueError(f"each worker reads {path} for itself, so it must be a plain file")
        with contextlib.redirect_stdout(io.StringIO() if rank else sys.stdout):
            command(**options)
    except distributed.DistError as error:
        if _FAILS not in str(error):  # A worker that failed prints its own error and exit status.
            raise
    except (Exception, KeyboardInterrupt) as error:
        is_shared_error = _all_fail_with(error)
        if rank == 0:
            raise
        if not is_shared_error:
            tell(f"tinygrad-edu: worker {rank} has failed")
            raise
    return 0


def _all_fail_with(error: BaseException) -> bool:
    """Return whether all workers have this error. The check also stops those that do not."""
    with contextlib.suppress(distributed.DistError):
        if distributed.is_initialized():
            distributed.require_same(f"{_FAILS} {error!r}")
            return True
    return False
