"""Datasets: where the examples come from."""

import math
from collections.abc import Sequence
from itertools import accumulate, pairwise
from typing import Any, Generic, TypeVar

from ...engine.tensor import Tensor
from ...ops import random

Example = TypeVar("Example")


class Dataset(Generic[Example]):
    """A dataset with indexed examples: subclass it, and write `__getitem__` and `__len__`."""

    def __getitem__(self, index: Any) -> Example:
        raise NotImplementedError(f"{type(self).__name__} must define __getitem__")


class IterableDataset(Dataset[Example]):
    """A dataset that is a stream of examples: subclass it, and write `__iter__`."""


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


def random_split(
    dataset: Any, lengths: Sequence[Any], generator: random.Generator | None = None
) -> list[Subset]:
    """Split a dataset at random into parts of the given lengths, or of fractions that sum to 1."""
    total, counts = len(dataset), list(lengths)
    if math.isclose(sum(lengths), 1):
        counts = [math.floor(total * fraction) for fraction in lengths]
        for i in range(total - sum(counts)):  # what rounding left over goes to the first parts
            counts[i % len(counts)] += 1
    if sum(counts) != total or min(counts, default=0) < 0:
        raise ValueError(f"random_split: {lengths} must add up to the {total} examples, or to 1")
    order = random.generator(generator).permutation(total).tolist()
    edges = accumulate(counts, initial=0)
    return [Subset(dataset, order[start:stop]) for start, stop in pairwise(edges)]
