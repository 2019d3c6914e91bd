"""The threads that share large kernels.

BLAS has threads of its own, and two pools would fight for the cores. So BLAS keeps to one thread
while a program runs, and our threads share the matrix products too.
"""

import functools
import os
import threading
from collections.abc import Callable
from queue import SimpleQueue
from typing import NamedTuple

import numpy as np
import scipy.linalg  # noqa: F401  (threadpoolctl finds only the libraries that are loaded)
from threadpoolctl import LibController, ThreadpoolController

from ...engine.arrays import Array
from .table import CLAIMS, CURRENT_STEP, FINISHED, LINE

MOST_THREADS = 16

Loop = Callable[[int, int], int]  # takes the address of the shared words, and a thread's number


class _OpenBlas(NamedTuple):
    """OpenBLAS's own functions. Those of threadpoolctl obey only the first thread to call them."""

    get_threads: Callable[[], int]
    set_threads: Callable[[int], object]


@functools.cache
def _libraries() -> list[LibController]:
    return ThreadpoolController().select(user_api="blas").lib_controllers


@functools.cache
def _scipys_blas() -> list[_OpenBlas]:
    """It is empty for a BLAS that we cannot limit. That one then keeps the cores for itself."""
    return [
        _OpenBlas(
            *(getattr(library.dynlib, f"{prefix}_{verb}_num_threads") for verb in ("get", "set"))
        )
        for library in _libraries()
        for prefix in ("openblas", "scipy_openblas")  # NumPy's own copy has other names
        if hasattr(library.dynlib, f"{prefix}_set_num_threads")
        and library.threading_layer == "pthreads"
    ]


def blas_gains_from_tiles() -> bool:
    """Whether OpenBLAS has kernels for small matrices, as it does on processors with AVX-512."""
    processors = {getattr(library, "architecture", "") for library in _libraries()}
    return bool(_scipys_blas()) and processors <= {"SkylakeX", "Cooperlake", "SapphireRapids"}


def _allowed_threads() -> int:
    """As many as BLAS may use. So OMP_NUM_THREADS and threadpoolctl limit our threads too."""
    if not _scipys_blas():
        return 1
    return min(MOST_THREADS, *(library.get_num_threads() for library in _libraries()))


class _Pool:
    def __init__(self) -> None:
        self.lock = threading.Lock()  # one large program at a time: it uses all the cores anyway
        self.queues: list[SimpleQueue[tuple[Loop, Array]]] = []

    def thread_count(self) -> int:
        with self.lock:
            return _allowed_threads()

    def run(self, loop: Loop, parts: int) -> int:
        """Run the loop in this thread, and in as many others as are useful and allowed."""
        libraries = _scipys_blas()
        with self.lock:
            counts = [library.get_threads() for library in libraries]
            threads = min(parts, _allowed_threads())
            shared = np.zeros(CLAIMS + LINE * parts, np.int64)
            try:
                for library in libraries:
                    library.set_threads(1)
                for thread in range(1, threads):
                    self._queue(thread).put((loop, shared))
                return loop(shared.ctypes.data if threads > 1 else 0, 0)
            finally:
                shared[CURRENT_STEP] = FINISHED
                for library, count in zip(libraries, counts):
                    library.set_threads(count)

    def _queue(self, thread: int) -> SimpleQueue[tuple[Loop, Array]]:
        if thread > len(self.queues):
            queue: SimpleQueue[tuple[Loop, Array]] = SimpleQueue()
            threading.Thread(target=_help, args=(queue, thread), daemon=True).start()
            self.queues.append(queue)
        return self.queues[thread - 1]


def _help(queue: SimpleQueue[tuple[Loop, Array]], thread: int) -> None:
    while True:
        loop, shared = queue.get()
        loop(shared.ctypes.data, thread)
        del loop  # it keeps its program's memory alive


pool = _Pool()
if hasattr(os, "register_at_fork"):
    # A fork waits until BLAS has its thread count back. The child starts threads of its own.
    os.register_at_fork(
        before=lambda: pool.lock.acquire(),
        after_in_parent=lambda: pool.lock.release(),
        after_in_child=lambda: _Pool.__init__(pool),
    )
