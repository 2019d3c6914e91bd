"""Samplers: the order in which a loader takes the examples."""

import math
from collections.abc import Iterator, Sequence, Sized
from itertools import islice
from typing import Any, Generic, TypeVar

import numpy as np

from ...ops import multinomial, random
from ...ops.creation import tensor

Index = TypeVar("Index")


class Sampler(Generic[Index]):
    """Indices into a dataset: subclass it, and write `__iter__` and `__len__`."""


class SequentialSampler(Sampler[int]):
    """Each index once, in order."""

    def __init__(self, data_source: Sized) -> None:
        self.data_source = data_source

    def __iter__(self) -> Iterator[int]:
        return iter(range(len(self)))

    def __len__(self) -> int:
        return len(self.data_source)


class RandomSampler(Sampler[int]):
    """`num_samples` indices, by default as many as there are examples, in a new order each pass."""

    def __init__(
        self,
        data_source: Sized,
        replacement: bool = False,
        num_samples: int | None = None,
        generator: random.Generator | None = None,
    ) -> None:
        self.data_source, self.replacement, self.generator = data_source, replacement, generator
        self.num_samples = None if num_samples is None else _positive("num_samples", num_samples)

    def __iter__(self) -> Iterator[int]:
        stream, size = random.generator(self.generator), len(self.data_source)
        if len(self) and not size:
            raise ValueError(f"cannot draw {len(self)} samples from an empty dataset")
        for start in range(0, len(self), size or 1):  # in rounds, since some programs ask for 1e10
            order = (
                stream.integers(size, size=size) if self.replacement else stream.permutation(size)
            )
            yield from order[: len(self) - start].tolist()

    def __len__(self) -> int:
        return self.num_samples or len(self.data_source)


class SubsetRandomSampler(Sampler[int]):
    """Each of `indices` once, in a new order each pass."""

    def __init__(self, indices: Sequence[int], generator: random.Generator | None = None) -> None:
        self.indices, self.generator = indices, generator

    def __iter__(self) -> Iterator[int]:
        return (self.indices[i] for i in RandomSampler(self.indices, generator=self.generator))

    def __len__(self) -> int:
        return len(self.indices)


class WeightedRandomSampler(Sampler[int]):
    """`num_samples` indices, each drawn in proportion to its weight."""

    def __init__(
        self,
        weights: Any,
        num_samples: int,
        replacement: bool = True,
        generator: random.Generator | None = None,
    ) -> None:
        self.weights = tensor(np.asarray(weights, float))
        self.num_samples = _positive("num_samples", num_samples)
        self.replacement, self.generator = replacement, generator

    def __iter__(self) -> Iterator[int]:
        drawn = multinomial(self.weights, len(self), self.replacement, generator=self.generator)
        return iter(drawn.tolist())

    def __len__(self) -> int:
        return self.num_samples


class BatchSampler(Sampler[list[int]]):
    """Groups the indices of `sampler` into batches. `drop_last` drops an incomplete last batch."""

    def __init__(self, sampler: Any, batch_size: int, drop_last: bool) -> None:
        self.sampler, self.drop_last = sampler, drop_last
        self.batch_size = _positive("batch_size", batch_size)

    def __iter__(self) -> Iterator[list[int]]:
        order = iter(self.sampler)
        while batch := list(islice(order, self.batch_size)):
            if len(batch) == self.batch_size or not self.drop_last:
                yield batch

    def __len__(self) -> int:
        return (math.floor if self.drop_last else math.ceil)(len(self.sampler) / self.batch_size)


def _positive(name: str, count: object) -> int:
    if not isinstance(count, int | np.integer) or count < 1:
        raise ValueError(f"{name} must be an integer above 0, but got {count!r}")
    return int(count)
