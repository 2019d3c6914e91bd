"""Datasets, and a loader that deals their examples into batches."""

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import accumulate, islice, pairwise
from typing import Any, Generic, TypeVar

import numpy as np

from ...engine.creation import tensor
from ...engine.tensor import Tensor
from ...ops import random, stack
from .distributed import DistributedSampler

__all__ = [
    "DataLoader",
    "Dataset",
    "DistributedSampler",
    "Subset",
    "TensorDataset",
    "default_collate",
    "random_split",
]

Example = TypeVar("Example")


class Dataset(Generic[Example]):
    """Examples by number: subclass it, and write `__getitem__` and `__len__`."""

    def __getitem__(self, index: Any) -> Example:
        raise NotImplementedError(f"{type(self).__name__} must define __getitem__")


class TensorDataset(Dataset[tuple[Tensor, ...]]):
    """Example i is row i of each tensor."""

    def __init__(self, *tensors: Tensor) -> None:
        if len(set(lengths := [len(x) for x in tensors])) != 1:
            raise ValueError(f"TensorDataset: expected tensors of one length, but got {lengths}")
        self.tensors = tensors

    def __getitem__(self, index: Any) -> tuple[Tensor, ...]:
        return tuple(x[index] for x in self.tensors)

    def __len__(self) -> int:
        return len(self.tensors[0])


class Subset(Dataset[Any]):
    """The examples of `dataset` at `indices`."""

    def __init__(self, dataset: Any, indices: Sequence[int]) -> None:
        self.dataset, self.indices = dataset, indices

    def __getitem__(self, index: Any) -> Any:
        many = isinstance(index, list)
        return self.dataset[[self.indices[i] for i in index] if many else self.indices[index]]

    def __len__(self) -> int:
        return len(self.indices)


def _shuffled(count: int, generator: Any) -> list[int]:
    return random.generator(generator).permutation(count).tolist()


def random_split(dataset: Any, lengths: Sequence[Any], generator: Any = None) -> list[Subset]:
    """Random parts that do not overlap, of the given lengths or of fractions that sum to 1."""
    total, counts = len(dataset), list(lengths)
    if math.isclose(sum(lengths), 1):
        counts = [math.floor(total * fraction) for fraction in lengths]
        for i in range(total - sum(counts)):  # what rounding left over goes to the first parts
            counts[i % len(counts)] += 1
    if sum(counts) != total or min(counts, default=0) < 0:
        raise ValueError(f"random_split: {lengths} must add up to the {total} examples, or to 1")
    order, edges = _shuffled(total, generator), accumulate(counts, initial=0)
    return [Subset(dataset, order[start:stop]) for start, stop in pairwise(edges)]


def default_collate(batch: Sequence[Any]) -> Any:
    """Stack examples along a new first axis. Tuples, lists and dicts are stacked part by part."""
    first = batch[0]
    if isinstance(first, str | bytes):
        return batch
    if isinstance(first, Tensor):
        return stack(batch)
    if isinstance(first, np.ndarray | np.generic | int | float):
        return tensor(stack([np.asarray(x) for x in batch]))  # as in PyTorch, floats give float64
    if isinstance(first, Mapping):
        return {key: default_collate([example[key] for example in batch]) for key in first}
    if not isinstance(first, Sequence):
        raise TypeError(f"cannot stack examples of type {type(first).__name__}: pass a collate_fn")
    if len(lengths := set(map(len, batch))) > 1:
        raise ValueError(f"cannot stack examples of lengths {lengths}: pad them in a collate_fn")
    parts = [default_collate(part) for part in zip(*batch)]
    return getattr(first, "_make", list)(parts)  # a named tuple keeps its type


@dataclass
class _InTurn:
    """The usual sampler: each index once, of the dataset as it is at the start of a pass."""

    dataset: Any
    shuffle: bool | None
    generator: Any

    def __iter__(self) -> Iterator[int]:
        return iter(_shuffled(len(self), self.generator) if self.shuffle else range(len(self)))

    def __len__(self) -> int:
        return len(self.dataset)


class DataLoader:
    """Each pass over it gives the dataset's examples in batches, made by `collate_fn`.

    `sampler` is any iterable of indices, to use in place of `shuffle`. The work is done in this
    process, so `num_workers` and `pin_memory` change nothing.
    """

    def __init__(
        self,
        dataset: Any,
        batch_size: int = 1,
        shuffle: bool | None = None,
        sampler: Any = None,
        *,
        num_workers: int = 0,
        collate_fn: Callable[[list[Any]], Any] | None = None,
        pin_memory: bool = False,
        drop_last: bool = False,
        generator: Any = None,
    ) -> None:
        if not isinstance(batch_size, int | np.integer) or batch_size < 1:
            raise ValueError(f"batch_size must be an integer above 0, but got {batch_size!r}")
        if shuffle and sampler is not None:
            raise ValueError("a sampler decides the order, so leave out shuffle=True")
        self.dataset, self.batch_size, self.drop_last = dataset, batch_size, drop_last
        self.sampler = _InTurn(dataset, shuffle, generator) if sampler is None else sampler
        self.collate_fn = collate_fn or default_collate

    def __iter__(self) -> Iterator[Any]:
        order = iter(self.sampler)
        while indices := list(islice(order, self.batch_size)):
            if len(indices) == self.batch_size or not self.drop_last:
                yield self.collate_fn([self.dataset[i] for i in indices])

    def __len__(self) -> int:
        return (math.floor if self.drop_last else math.ceil)(len(self.sampler) / self.batch_size)
