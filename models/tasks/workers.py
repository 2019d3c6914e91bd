"""Helpers for training on several workers. A process outside a group counts as the only worker."""

import hashlib
import json
from pathlib import Path
from typing import Any, TypeVar

import numpy as np

import tinygrad_edu as tg
from tinygrad_edu import distributed, nn

Batch = TypeVar("Batch", list[Any], np.ndarray[Any, Any])


def rank() -> int:
    """Return this worker's number. Worker 0 validates, reports and writes."""
    return distributed.get_rank() if distributed.is_initialized() else 0


def count() -> int:
    """Return the number of workers."""
    return distributed.get_world_size() if distributed.is_initialized() else 1


def shard(batch: Batch, tokens: list[int]) -> tuple[Batch, float]:
    """Return this worker's examples, and the weight by which to multiply their mean loss.

    `tokens` gives the number of tokens in each example. With these weights, the mean of the
    workers' losses equals the mean loss over all tokens of the batch.
    """
    own = slice(rank(), None, count())
    if rank() >= len(batch):
        # No example is left, but this worker must still take the step. It uses one with weight 0.
        return batch[:1], 0.0
    return batch[own], count() * sum(tokens[own]) / sum(tokens)


def wait() -> None:
    """Wait for the other workers."""
    if count() > 1:
        distributed.barrier()


def combined(value: float, op: distributed.ReduceOp) -> float:
    """Combine one number from each worker with `op`, and return the result on all of them."""
    values = tg.tensor(value, dtype=tg.float64)
    if count() > 1:
        distributed.all_reduce(values, op)
    return values.item()


def from_first(value: Any) -> Any:
    """Return worker 0's value on every worker. The value is sent as JSON."""
    if count() == 1:
        return value
    text = json.dumps(value).encode() if rank() == 0 else b""
    length = int(combined(len(text), distributed.ReduceOp.MAX))
    utf8 = tg.tensor(np.frombuffer(text.ljust(length), np.uint8))
    distributed.broadcast(utf8, 0)
    return json.loads(utf8.numpy().tobytes())


def require_same_file(path: Path) -> None:
    """Raise on every worker unless all of them find the same bytes at `path`."""
    checksum = None
    if path.is_file():
        with path.open("rb") as file:
            checksum = hashlib.file_digest(file, "sha256").hexdigest()
    differs = checksum != from_first(checksum)
    if worker := int(combined(rank() if differs else 0, distributed.ReduceOp.MAX)):
        raise ValueError(
            f"worker {worker} does not see the same {path} as worker 0. Only worker 0 writes the "
            "run folder: put it on a shared disk, or copy it from worker 0's machine to the others"
        )


def copy_first(model: nn.Module) -> None:
    """Copy worker 0's parameters and buffers into the model on every worker."""
    if count() > 1:
        for tensor in (*model.parameters(), *model.buffers()):
            distributed.broadcast(tensor, 0)
