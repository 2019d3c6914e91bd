"""The loader, which groups a dataset's examples into batches."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass
from typing import Any

import numpy as np

from ...engine.arrays import refuse_masked
from ...engine.tensor import Tensor
from ...ops import stack
from ...ops.creation import tensor
from .dataset import IterableDataset
from .sampler import BatchSampler, RandomSampler, SequentialSampler

_ARRAY_PROTOCOLS = "__array__", "__array_interface__"


def default_collate(batch: Sequence[Any]) -> Any:
    """Stack examples along a new first axis. Tuples, lists and dicts are stacked part by part.

    Whatever NumPy can read is stacked as an array: a Pillow image, a pandas row, a PyTorch tensor.
    """
    first = batch[0]
    if isinstance(first, str | bytes):
        return batch
    if isinstance(first, Tensor):
        return stack(batch)
    if isinstance(first, int | float) or any(hasattr(first, name) for name in _ARRAY_PROTOCOLS):
        refuse_masked(list(batch))
        return tensor(stack([np.asarray(x) for x in batch]))  # as in PyTorch, floats give float64
    if isinstance(first, Mapping):
        return {key: default_collate([example[key] for example in batch]) for key in first}
    if not isinstance(first, Sequence):
        raise TypeError(f"cannot stack examples of type {type(first).__name__}: pass a collate_fn")
    if len(lengths := set(map(len, batch))) > 1:
        raise ValueError(f"cannot stack examples of lengths {lengths}: pad them in a collate_fn")
    parts = [default_collate(part) for part in zip(*batch)]
    return getattr(first, "_make", list)(parts)  # a named tuple keeps its type


def _convert(example: Any) -> Any:
    """Convert the arrays in a single, unbatched example to tensors."""
    if isinstance(example, Mapping):
        return {key: _convert(part) for key, part in example.items()}
    if isinstance(example, list | tuple):
        return getattr(example, "_make", list)(map(_convert, example))
    return tensor(example) if isinstance(example, np.ndarray | np.number | np.bool_) else example


def get_worker_info() -> None:
    """Return None, which tells a dataset that the main process reads all of it."""


@dataclass(eq=False, repr=False)
class DataLoader:
    """An iterable over the dataset's examples in batches, which `collate_fn` builds.

    `sampler` is any iterable of indices, and `batch_sampler` of lists of them. `batch_size=None`
    gives the examples singly. The work is done in this process, so the settings for workers and
    `pin_memory` change nothing.
    """

    dataset: Any
    batch_size: int | None = 1
    shuffle: bool | None = None
    sampler: Any = None
    batch_sampler: Any = None
    num_workers: int = 0
    collate_fn: Callable[[Any], Any] | None = None
    pin_memory: bool = False
    drop_last: bool = False
    _: KW_ONLY
    generator: Any = None
    worker_init_fn: Any = None
    prefetch_factor: int | None = None
    persistent_workers: bool = False

    def __post_init__(self) -> None:
        is_stream = isinstance(self.dataset, IterableDataset)
        orders = bool(self.shuffle), self.sampler is not None, self.batch_sampler is not None
        if is_stream + sum(orders) > 1:
            raise ValueError(
                "an IterableDataset, a batch_sampler, a sampler and shuffling each decide the "
                "order: give one of them, and leave out shuffle=True beside another"
            )
        if self.batch_sampler is not None and (self.batch_size != 1 or self.drop_last):
            raise ValueError(
                "a batch_sampler makes the batches: leave out batch_size and drop_last"
            )
        if self.shuffle:
            self.sampler = RandomSampler(self.dataset, generator=self.generator)
        elif self.sampler is None:  # a stream gives the examples themselves, in place of indices
            self.sampler = self.dataset if is_stream else SequentialSampler(self.dataset)
        if self.batch_sampler is not None:
            self.batch_size = None
        elif self.batch_size is not None:
            self.batch_sampler = BatchSampler(self.sampler, self.batch_size, self.drop_last)

    def _fetch(self, key: Any) -> Any:
        return key if isinstance(self.dataset, IterableDataset) else self.dataset[key]

    def __iter__(self) -> Iterator[Any]:
        if self.batch_sampler is None:
            return ((self.collate_fn or _convert)(self._fetch(key)) for key in self.sampler)
        collate = self.collate_fn or default_collate
        return (collate([self._fetch(key) for key in keys]) for keys in self.batch_sampler)

    def __len__(self) -> int:
        return len(self.sampler if self.batch_sampler is None else self.batch_sampler)
