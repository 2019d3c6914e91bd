"""What training needs to know of workers. A process that is in no group is the only worker."""

import json
from typing import Any, TypeVar

import numpy as np

import tinygrad_edu as tg
from tinygrad_edu import distributed, nn

Batch = TypeVar("Batch", list[Any], np.ndarray[Any, Any])


def rank() -> int:
    """This worker's number. Worker 0 validates, reports and writes."""
    return distributed.get_rank() if distributed.is_initialized() else 0


def count() -> int:
    """How many workers there are."""
    return distributed.get_world_size() if distributed.is_initialized() else 1


def share(batch: Batch, tokens: list[int]) -> tuple[Batch, float]:
    """This worker's examples, and the weight of their mean loss. Each example has so many `tokens`.

    With these weights, the mean over the workers is the mean over all the batch's tokens.
    """
    own = slice(rank(), None, count())
    if rank() >= len(batch):  # none is left, so go through the motions with one that counts for 0
        return batch[:1], 0.0
    return batch[own], count() * sum(tokens[own]) / sum(tokens)


def wait() -> None:
    """Wait for the other workers."""
    if count() > 1:
        distributed.barrier()


def combined(value: float, op: distributed.ReduceOp) -> float:
    """One number from those of all the workers."""
    values = tg.tensor(value, dtype=tg.float64)
    if count() > 1:
        distributed.all_reduce(values, op)
    return values.item()


def from_first(value: Any) -> Any:
    """Worker 0's value, which must be one that JSON can hold."""
    if count() == 1:
        return value
    text = json.dumps(value).encode() if rank() == 0 else b""
    length = int(combined(len(text), distributed.ReduceOp.MAX))
    letters = tg.tensor(np.frombuffer(text.ljust(length), np.uint8))
    distributed.broadcast(letters, 0)
    return json.loads(letters.numpy().tobytes())


def copy_first(model: nn.Module) -> None:
    """Give the model worker 0's weights."""
    if count() > 1:
        for tensor in (*model.parameters(), *model.buffers()):
            distributed.broadcast(tensor, 0)
