"""Workers: copies of one program, started by `mpiexec`, that exchange tensors through MPI.

Every worker must make the same calls here, in the same order. MPI would wait for ever for one that
does not, so each exchange begins by comparing what the workers are about to do.
"""

import atexit
import contextlib
import enum
import time
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import numpy as np

from .engine.creation import zeros_like
from .engine.history import note_write
from .engine.tensor import Tensor
from .extras import import_extra
from .ops.dtypes import Array

__all__ = [
    "DistError", "ReduceOp", "all_gather", "all_reduce", "average_gradients", "barrier",
    "broadcast", "destroy_process_group", "get_rank", "get_world_size", "init_process_group",
    "is_available", "is_initialized",
]  # fmt: skip

_world: Any = None  # MPI's communicator of all the workers, while there is a group
_undo = contextlib.ExitStack()  # what joining has changed for the process


class DistError(RuntimeError):
    """The workers are out of step: one has ended, or has made another call than the rest."""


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


def init_process_group(backend: str | None = None, *, world_size: int = -1, rank: int = -1) -> None:
    """Join the workers that `mpiexec` started. Those on one machine divide BLAS's threads."""
    global _world
    if backend not in (None, "mpi", "gloo"):  # gloo is what PyTorch's programs ask for on a CPU
        raise ValueError(f"the workers talk through MPI: use the backend 'mpi', not {backend!r}")
    if is_initialized():
        raise ValueError("there is a process group already: call init_process_group only once")
    threads, world = import_extra("threadpoolctl", "distributed"), _mpi().COMM_WORLD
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
    """Leave the group, as the program's end does too. Workers that still need this one raise."""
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
    """This worker's number, from 0."""
    return _group().rank


def get_world_size() -> int:
    """The number of workers."""
    return _group().size


@contextlib.contextmanager
def _in_step(action: str) -> Iterator[Any]:
    """Gives the communicator once all workers have come here to do the same. Or else all raise."""
    world, own = _group(), np.array([action.encode(errors="replace")], "S256")
    actions = np.empty(world.size, own.dtype)
    try:
        request = world.Iallgather(own.view(np.uint8), actions.view(np.uint8))
        while not request.Test():
            time.sleep(0)  # MPI's own wait would hold on to the core, and be deaf to Ctrl-C
        others = np.flatnonzero(actions != own)
        if not others.size:
            yield world
            return
    except BaseException:  # the others are left in mid-exchange, where only MPI can end them
        import_extra("mpi4py.run", "distributed").set_abort_status(1)
        _leave()
        raise
    _leave()
    theirs = actions[others[0]].decode(errors="replace")
    raise DistError(f"worker {world.rank} {action}, but worker {others[0]} {theirs}")


def require_same(action: str) -> None:
    """Wait for all workers, and raise unless they give the same words, such as "has ended"."""
    with _in_step(action):
        pass


def barrier() -> None:
    """Wait until every worker has come here."""
    require_same("calls barrier")


def _copied(tensor: Tensor) -> Array:
    """MPI needs one contiguous block."""
    if not isinstance(tensor, Tensor):
        raise TypeError(f"workers exchange Tensors, but got {type(tensor).__name__}")
    return tensor.detach().numpy().copy()


def all_reduce(tensor: Tensor, op: ReduceOp = ReduceOp.SUM) -> None:
    """Replace the tensor, on every worker, with the sum of all the workers' tensors."""
    if not isinstance(op, ReduceOp):
        raise TypeError(f"all_reduce: op must be a ReduceOp, such as ReduceOp.SUM, but got {op!r}")
    values, is_mean = _copied(tensor), op is ReduceOp.AVG
    if is_mean and not tensor.is_floating_point():
        raise TypeError(f"all_reduce: AVG needs floats, but got {tensor.dtype}: use SUM")
    values = values.astype(np.int64) if values.dtype == bool else values  # MPI adds no booleans
    with _in_step(f"calls all_reduce ({op.name}) on {tensor.dtype} {values.shape}") as world:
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
    with _in_step(f"calls broadcast from {src} on {values.dtype} {values.shape}") as world:
        world.Bcast(values, src)
    if values.tobytes() != tensor.detach().numpy().tobytes():  # a needless write spoils a graph
        tensor.detach().copy_(values)


def all_gather(tensor_list: Sequence[Tensor], tensor: Tensor) -> None:
    """Fill the list, on every worker, with each worker's tensor in turn."""
    values, size = _copied(tensor), get_world_size()
    if [(x.shape, x.dtype) for x in tensor_list] != [(tensor.shape, tensor.dtype)] * size:
        raise ValueError(
            f"all_gather: expected a list of {size} tensors, one for each worker, of "
            f"{values.dtype} and shape {values.shape}: make each with zeros_like(tensor)"
        )
    gathered = np.empty((size, *values.shape), values.dtype)
    with _in_step(f"calls all_gather on {values.dtype} {values.shape}") as world:
        world.Allgather(values, gathered)
    for place, found in zip(tensor_list, gathered):
        place.detach().copy_(found)


def average_gradients(parameters: Iterable[Tensor]) -> None:
    """Give each parameter the mean of its gradients on all workers. A missing one counts as 0.

    They travel as one flat array, since each exchange has a cost of its own.
    """
    learned = [parameter for parameter in parameters if parameter.requires_grad]
    if any(p.grad is not None and p.grad.requires_grad for p in learned):
        raise RuntimeError(
            "a mean over workers cannot be differentiated: use autograd.grad with create_graph=True"
        )
    grads = [zeros_like(p) if p.grad is None else p.grad for p in learned]
    has_grad = np.array([p.grad is not None for p in learned], np.float32)
    flat = np.concatenate([*(grad._array.ravel() for grad in grads), has_grad])
    with _in_step(f"averages gradients of {flat.dtype} {flat.shape}") as world:
        world.Allreduce(_mpi().IN_PLACE, flat)
    *sums, users = np.split(flat, np.cumsum([grad.numel() for grad in grads], dtype=int))
    for parameter, grad, total, is_used in zip(learned, grads, sums, users):
        if is_used:  # or else it keeps None, and the optimizer leaves it alone
            note_write(grad._array)
            np.divide(total.reshape(grad.shape), world.size, out=grad._array)
            parameter.grad = grad
