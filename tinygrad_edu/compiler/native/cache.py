"""Machine code is compiled once, and then kept in this process and on disk.

A file holds a checksum and an object file, as a C compiler would write it. Whoever can write such
a file can run code as the user. So we use only a folder and files that no other user can change.
"""

import contextlib
import ctypes
import functools
import hashlib
import importlib.metadata
import os
import sys
import threading
from collections.abc import Iterable
from pathlib import Path

from llvmlite import binding
from scipy.linalg import cython_blas
from tqdm import tqdm

from ..loops import Kernel

_lock = threading.RLock()
_addresses: dict[Kernel | None, int] = {}  # None stands for the loop in `dispatch.py`


def addresses_of(kernels: Iterable[Kernel]) -> dict[Kernel | None, int]:
    """Load or compile the kernels and the dispatch loop."""
    with _lock:
        missing = [kernel for kernel in dict.fromkeys([None, *kernels]) if kernel not in _addresses]
        if missing:
            folder = private_folder()
            # With disable=None, the bar shows only on a terminal.
            for kernel in _Bar(
                missing, "compiling", unit="kernel", delay=1, leave=False, disable=None
            ):
                _addresses[kernel] = _load(kernel, folder)
    return _addresses


class _Bar(tqdm):  # type: ignore[misc]
    monitor_interval = 0  # otherwise tqdm leaves a thread running
    _lock = _lock  # tqdm's own lock would fix the start method of `multiprocessing`


def private_folder() -> Path | None:
    """The cache's folder. It is None if it cannot be made, or if others could write to it."""
    try:
        home = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
        folder = home / "tinygrad-edu" / "kernels"
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        return folder if _is_private(folder.stat()) else None
    except (OSError, RuntimeError):
        return None


def _is_private(status: os.stat_result) -> bool:
    if sys.platform == "win32":  # there the user's home folder is private, whatever `stat` says
        return True
    return status.st_uid == os.getuid() and not status.st_mode & 0o022


def _load(kernel: Kernel | None, folder: Path | None) -> int:
    name = "k" + hashlib.sha256(f"{_toolchain()} {kernel}".encode()).hexdigest()[:40]
    machine, engine = _engine()
    code = _read(folder / name) if folder else None
    if code is None:
        from . import jit  # importing Numba takes longer than loading every kernel

        module = jit.compile_kernel(kernel, name) if kernel else jit.compile_dispatch(name)  # type: ignore[no-untyped-call]
        code = machine.emit_object(module)
        if folder:
            _write(folder / name, code)
    engine.add_object_file(binding.ObjectFileRef.from_data(code))
    engine.finalize_object()
    return engine.get_function_address(name)


def _checksum(path: Path, code: bytes) -> bytes:
    return hashlib.sha256(path.name.encode() + code).digest()


def _read(path: Path) -> bytes | None:
    """The code in a file, or None if the file is missing, damaged or not the user's own."""
    try:
        with path.open("rb") as file:
            if not _is_private(os.fstat(file.fileno())):
                return None
            checksum, code = file.read(32), file.read()
    except OSError:
        return None
    return code if checksum == _checksum(path, code) else None


def _write(path: Path, code: bytes) -> None:
    """A full disk costs only time. A file that was cut short fails its checksum."""
    with contextlib.suppress(OSError):
        path.unlink(missing_ok=True)
        with open(path, "xb", opener=lambda name, flags: os.open(name, flags, 0o600)) as file:
            file.write(_checksum(path, code) + code)


@functools.cache
def _toolchain() -> str:
    """Everything but a kernel's text that its machine code depends on."""
    versions = [importlib.metadata.version(name) for name in ("numba", "llvmlite")]
    sources = [path.read_bytes() for path in sorted(Path(__file__).parent.glob("*.py"))]
    processor = binding.get_host_cpu_name(), binding.get_host_cpu_features().flatten()
    return hashlib.sha256(repr((sys.version, versions, sources, processor)).encode()).hexdigest()


@functools.cache
def _engine() -> tuple[binding.TargetMachine, binding.ExecutionEngine]:
    """LLVM's code generator for this processor, and its loader."""
    binding.initialize_native_target()
    binding.initialize_native_asmprinter()
    for dtype, name in ("float32", "sgemm"), ("float64", "dgemm"):
        binding.add_symbol(f"tinygrad_edu_gemm_{dtype}", _blas_address(name))
    if sys.platform == "win32":
        yield_core = ctypes.windll.kernel32.SwitchToThread
    else:
        yield_core = ctypes.CDLL(None).sched_yield
    binding.add_symbol("tinygrad_edu_yield", ctypes.cast(yield_core, ctypes.c_void_p).value)
    target = binding.Target.from_triple(binding.get_process_triple())
    machine = target.create_target_machine(
        binding.get_host_cpu_name(),
        binding.get_host_cpu_features().flatten(),
        reloc="static" if target.name.startswith("x86") else "default",
        codemodel="jitdefault",
        jit=True,
    )
    return machine, binding.create_mcjit_compiler(binding.parse_assembly(""), machine)


def _blas_address(name: str) -> int:
    """SciPy exports its BLAS functions to compiled code in capsules."""
    capsule, api, text = cython_blas.__pyx_capi__[name], ctypes.pythonapi, ctypes.c_char_p
    get_name = ctypes.PYFUNCTYPE(text, ctypes.py_object)(("PyCapsule_GetName", api))
    get_pointer = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, text)
    return get_pointer(("PyCapsule_GetPointer", api))(capsule, get_name(capsule))


if hasattr(os, "register_at_fork"):  # a child must not inherit a compilation that is half done
    os.register_at_fork(
        before=_lock.acquire, after_in_parent=_lock.release, after_in_child=_lock.release
    )
