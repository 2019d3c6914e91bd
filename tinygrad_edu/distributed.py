"""Workers: copies of one program, started by `mpiexec`, that exchange tensors through MPI.

Every worker must call the same functions of this module, in the same order. MPI would wait forever
for a worker that does not, so each exchange first compares what the workers are about to do.

No gradient flows through an exchange. With every `ReduceOp`, a NaN on one worker gives NaN on all.
"""

import atexit
import contextlib
import enum
import os
import time
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, NoReturn

import numpy as np

from .engine.arrays import Array
from .engine.history import note_write
from .engine.tensor import Tensor
from .extras import import_extra
from .ops.creation import zeros_like

__all__ = [
    "DistError", "ReduceOp", "all_gather", "all_reduce", "average_gradients", "barrier",
    "broadcast", "destroy_process_group", "get_rank", "get_world_size", "init_process_group",
    "is_available", "is_initialized",
]  # fmt: skip

# The launchers of MPICH, of Open MPI and of PyTorch set these to the number of processes.
_SIZE_VARIABLES = ("PMI_SIZE", "OMPI_COMM_WORLD_SIZE", "WORLD_SIZE")

_world: Any = None  # This is MPI's communicator of all the workers, or None if there is no group.
_undo = contextlib.ExitStack()  # Closing this undoes what `init_process_group` has changed.


class DistError(RuntimeError):
    """One worker has ended, or has made a different call from the other workers."""


class ReduceOp(enum.Enum):
    """How `all_reduce` combines the workers' values."""

    SUM, AVG, PRODUCT, MIN, MAX = "SUM", "AVG", "PROD", "MIN", "MAX"


def _mpi() -> Any:
    return import_extra("mpi4py.MPI", "distributed")


def is_available() -> bool:
    """Whether the extra `distributed` is installed."""
    try:
        return bool(import_extra("mpi4py", "distributed"))
    except ImportError:
        return False


def is_initialized() -> bool:
    """Whether this process is in a group."""
    return _world is not None


def launcher_variable() -> str | None:
    """Return the environment variable, if any, that says this process is one of several."""
    for name in _SIZE_VARIABLES:
        if (size := os.environ.get(name, "")).isdecimal() and int(size) > 1:
            return name
    return None


def _refuse_foreign_launcher(name: str) -> NoReturn:
    """Several processes were started, but MPI has not connected them. Each would train alone."""
    cause = (
        "Workers cannot be started by torchrun: use mpiexec -n N, or unset WORLD_SIZE to run alone"
        if name == "WORLD_SIZE"
        else "This mpiexec belongs to another MPI than the library that mpi4py loads: use the "
        "mpiexec that came with the package mpich, or run pip uninstall mpich"
    )
    raise ValueError(
        f"{name}={os.environ[name]} says that there are several workers, but MPI finds only this "
        f"one. {cause}"
    )


def init_process_group(backend: str | None = None, *, world_size: int = -1, rank: int = -1) -> None:
    """Join the workers that `mpiexec` started. Workers on one machine divide its threads.

    Without `mpiexec`, this is a group of one. If `WORLD_SIZE` is above 1 but MPI finds only one
    process, as under `torchrun`, it raises an error, because each process would train alone.
    """
    global _world
    if backend not in (None, "mpi", "gloo"):  # PyTorch programs ask for gloo on a CPU.
        raise ValueError(f"workers communicate through MPI: use the backend 'mpi', not {backend!r}")
    if is_initialized():
        raise ValueError("there is a process group already: call init_process_group only once")
    threads, world = import_extra("threadpoolctl", "distributed"), _mpi().COMM_WORLD
    if world.size == 1 and (name := launcher_variable()):
        _refuse_foreign_launcher(name)
    if world_size not in (-1, world.size) or rank not in (-1, world.rank):
        raise ValueError(
            f"got rank={rank} and world_size={world_size}, but this is worker {world.rank} of "
            f"{world.size}: leave both out, and start the program with mpiexec -n N"
        )
    neighbours = world.Split_type(_mpi().COMM_TYPE_SHARED)
    blas = threads.ThreadpoolController().select(user_api="blas")
    total = min((library["num_threads"] for library in blas.info()), default=1)
    _undo.enter_context(blas.limit(limits=max(total // neighbours.size, 1)))
    neighbours.Free()
    _world = world
    atexit.register(destroy_process_group)


def destroy_process_group() -> None:
    """Leave the group. This also happens at exit. Workers that wait for this one get an error."""
    if is_initialized():
        with contextlib.suppress(DistError):
            require_same("has ended")
        _leave()


def _leave() -> None:
    global _world
    _world = None
    _undo.close()


def _group() -> Any:
    if not is_initialized():
        raise ValueError("there is no process group: call distributed.init_process_group() first")
    return _world


def get_rank() -> int:
    """Return this worker's number, which counts from 0."""
    return _group().rank


def get_world_size() -> int:
    """Return the number of workers."""
    return _group().size


@contextlib.contextmanager
def _collective(action: str) -> Iterator[Any]:
    """Wait for all workers, and yield the communicator. Raise if their actions differ."""
    world, own = _group(), np.array([action.encode(errors="replace")], "S256")
    actions = np.empty(world.size, own.dtype)
    try:
        request = world.Iallgather(own.view(np.uint8), actions.view(np.uint8))
        while not request.Test():
            time.sleep(0)  # MPI's own wait would keep the core busy, and would ignore Ctrl-C.
        others = np.flatnonzero(actions != own)
        if not others.size:
            yield world
            return
    except BaseException:  # The other workers are inside an exchange, so MPI must end them.
        import_extra("mpi4py.run", "distributed").set_abort_status(1)
        _leave()
        raise
    _leave()
    theirs = actions[others[0]].decode(errors="replace")
    raise DistError(f"worker {world.rank} {action}, but worker {others[0]} {theirs}")


def require_same(action: str) -> None:
    """Wait for all workers, and raise unless all name the same action, such as "has ended"."""
    with _collective(action):
        pass


def barrier() -> None:
    """Wait until every worker has called this function."""
    require_same("calls barrier")


def _copied(tensor: Tensor) -> Array:
    """Return a copy of the values, because MPI needs one contiguous block of memory."""
    if not isinstance(tensor, Tensor):
        raise TypeError(f"workers exchange Tensors, but got {type(tensor).__name__}")
    return tensor.detach().numpy().copy()


def all_reduce(tensor: Tensor, op: ReduceOp = ReduceOp.SUM) -> None:
    """Replace the tensor, on every worker, with the sum (or other `op`) of all their tensors."""
    if not isinstance(op, ReduceOp):
        raise TypeError(f"all_reduce: op must be a ReduceOp, such as ReduceOp.SUM, but got {op!r}")
    values, is_mean = _copied(tensor), op is ReduceOp.AVG
    if is_mean and not tensor.is_floating_point():
        raise TypeError(f"all_reduce: AVG needs floats, but got {tensor.dtype}: use SUM")
    if values.dtype.itemsize < 4:
        # MPI cannot add booleans. In a sum of small integers, Open MPI may stop at the largest
        # value, whereas NumPy wraps around.
        values = values.astype(np.int64)
    with _collective(f"calls all_reduce ({op.name}) on {tensor.dtype} {values.shape}") as world:
        if op in (ReduceOp.MIN, ReduceOp.MAX):
            # With MPI's own MIN and MAX, the result for NaN or -0.0 differs between the workers.
            gathered = np.empty((world.size, *values.shape), values.dtype)
            world.Allgather(values, gathered)
            values = np.asarray(gathered.min(0) if op is ReduceOp.MIN else gathered.max(0))
        else:
            mpi_op = _mpi().PROD if op is ReduceOp.PRODUCT else _mpi().SUM
            world.Allreduce(_mpi().IN_PLACE, values, mpi_op)
    tensor.detach().copy_(values / world.size if is_mean else values)


def broadcast(tensor: Tensor, src: int) -> None:
    """Replace the tensor, on every worker, with that of worker `src`."""
    if src not in range(get_world_size()):
        raise ValueError(f"broadcast: src must be from 0 to {get_world_size() - 1}, but got {src}")
    values = _copied(tensor)
    with _collective(f"calls broadcast from {src} on {values.dtype} {values.shape}") as world:
        world.Bcast(values, src)
    # A write can invalidate a graph that has saved this tensor, so write only if the values differ.
    if values.tobytes() != tensor.detach().numpy().tobytes():
        tensor.detach().copy_(values)


def all_gather(tensor_list: Sequence[Tensor], tensor: Tensor) -> None:
    """Fill the list, on every worker, with the tensors of all workers, in the order of rank."""
    values, size = _copied(tensor), get_world_size()
    if [(x.shape, x.dtype) for x in tensor_list] != [(tensor.shape, tensor.dtype)] * size:
        raise ValueError(
            f"all_gather: expected a list of {size} tensors, one for each worker, of "
            f"{values.dtype} and shape {values.shape}: make each with zeros_like(tensor)"
        )
    gathered = np.empty((size, *values.shape), values.dtype)
    with _collective(f"calls all_gather on {values.dtype} {values.shape}") as world:
        world.Allgather(values, gathered)
    for place, found in zip(tensor_list, gathered):
        place.detach().copy_(found)


def average_gradients(parameters: Iterable[Tensor]) -> None:
    """Give each parameter the mean of its gradients on all workers. A missing one counts as 0.

    All gradients are sent as one flat array, because each exchange has a fixed cost.
    """
    learned = [parameter for parameter in parameters if parameter.requires_grad]
    if any(p.grad is not None and p.grad.requires_grad for p in learned):
        raise RuntimeError(
            "the mean of the workers' gradients cannot be differentiated: in place of "
            "backward(create_graph=True), use autograd.grad with create_graph=True"
        )
    grads = [zeros_like(p) if p.grad is None else p.grad for p in learned]
    has_grad = np.array([p.grad is not None for p in learned], np.float32)
    flat = np.concatenate([*(grad._array.ravel() for grad in grads), has_grad])
    with _collective(f"averages gradients of {flat.dtype} {flat.shape}") as world:
        world.Allreduce(_mpi().IN_PLACE, flat)
    *sums, use_counts = np.split(flat, np.cumsum([grad.numel() for grad in grads], dtype=int))
    for parameter, grad, total, is_used in zip(learned, grads, sums, use_counts):
        if is_used:  # A parameter that no worker used keeps None, so the optimizer skips it.
            note_write(grad._array)
            np.divide(total.reshape(grad.shape), world.size, out=grad._array)
            parameter.grad = grad
