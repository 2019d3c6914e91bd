"""Dividing a dataset among workers."""

import math
from collections.abc import Iterator, Sized

import numpy as np

from ...distributed import get_rank, get_world_size
from .sampler import Sampler

__all__ = ["DistributedSampler"]


class DistributedSampler(Sampler[int]):
    """Yields one worker's part of the indices. Call `set_epoch` before each epoch to reshuffle.

    All workers must take the same number of steps. If the dataset does not divide evenly, the first
    few indices are repeated. With `drop_last`, the last few indices are left out instead.
    """

    def __init__(
        self,
        dataset: Sized,
        num_replicas: int | None = None,
        rank: int | None = None,
        shuffle: bool = True,
        seed: int = 0,
        drop_last: bool = False,
    ) -> None:
        self.num_replicas = get_world_size() if num_replicas is None else num_replicas
        self.rank = get_rank() if rank is None else rank
        if self.rank not in range(self.num_replicas):
            raise ValueError(f"rank must be from 0 to {self.num_replicas - 1}, but got {self.rank}")
        self.dataset, self.shuffle, self.seed, self.drop_last = dataset, shuffle, seed, drop_last
        self.epoch = 0

    def set_epoch(self, epoch: int) -> None:
        """Set the epoch. The order depends only on it and on the seed, so all workers agree."""
        self.epoch = epoch

    def __iter__(self) -> Iterator[int]:
        order = np.arange(len(self.dataset))
        if self.shuffle:
            np.random.default_rng((self.seed + self.epoch) % 2**64).shuffle(order)
        order = np.resize(order, len(self) * self.num_replicas)
        return iter(order[self.rank :: self.num_replicas].tolist())

    def __len__(self) -> int:
        return (math.floor if self.drop_last else math.ceil)(len(self.dataset) / self.num_replicas)
