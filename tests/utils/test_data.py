from collections import namedtuple

import numpy as np
import pytest

import tinygrad_edu as tg
from tinygrad_edu.utils import data
from tinygrad_edu.utils.data import DataLoader, Subset, TensorDataset, random_split

Pair = namedtuple("Pair", "left right")


def plain(batch):
    """Nested tensors of either library, in a form that == compares."""
    if isinstance(batch, dict):
        return {key: plain(value) for key, value in batch.items()}
    if isinstance(batch, list | tuple):
        return type(batch), [plain(part) for part in batch]
    return batch if isinstance(batch, str) else (batch.numpy().dtype, batch.tolist())


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"batch_size": 2},
        {"batch_size": 2, "drop_last": True},
        {"sampler": [4, 0, 0]},
        {"batch_sampler": [[4], [0, 2]]},
    ],
    ids=str,
)
def test_batches_are_pytorchs(torch, options):
    def batches(library):
        examples = [
            (library.ones(2) * i, {"a": i, "b": i / 2, "c": i > 1}, Pair(np.float32(i), f"n{i}"))
            for i in range(5)
        ]
        rows = library.utils.data.TensorDataset(library.arange(5), library.eye(5))
        loaders = [library.utils.data.DataLoader(data, **options) for data in (examples, rows)]
        return [(len(loader), [plain(batch) for batch in loader]) for loader in loaders]

    assert batches(tg) == batches(torch)


def test_each_pass_is_a_new_shuffle_and_a_seed_repeats_them():
    loader = DataLoader(range(20), np.int64(6), shuffle=True, collate_fn=list)

    def passes():
        tg.manual_seed(1)
        return [sum(loader, []) for _ in range(2)]

    first, second = passes()
    assert first != second and sorted(first) == sorted(second) == list(range(20))
    assert passes() == [first, second]


def test_a_generator_of_its_own_decides_the_order():
    def orders():
        own = tg.Generator().manual_seed(3)
        (loaded,) = DataLoader(range(20), 20, True, generator=own)
        return loaded.tolist(), random_split(range(20), [15, 5], own)[0].indices

    assert orders() == orders()


@pytest.mark.parametrize("lengths", [[7, 0, 4], [0.5, 0.25, 0.25], [0.7, 0.3], [1.0]])
def test_a_split_has_pytorchs_lengths_and_no_overlap(torch, lengths):
    parts = random_split(range(11), lengths)
    assert list(map(len, parts)) == list(
        map(len, torch.utils.data.random_split(range(11), lengths))
    )
    together = [example for part in parts for example in part]
    assert together != sorted(together) == list(range(11))


def test_a_subset_takes_an_index_a_list_or_a_slice():
    subset = Subset(TensorDataset(tg.arange(5) * 10), [4, 2, 0])
    assert [subset[key][0].tolist() for key in (1, [2, 0], slice(2))] == [20, [0, 40], [40, 20]]


@pytest.mark.parametrize(
    "act, error, message",
    [
        (lambda: TensorDataset(tg.ones(2), tg.ones(3)), ValueError, r"\[2, 3\]"),
        (lambda: random_split(range(5), [2, 2]), ValueError, "add up to the 5"),
        (lambda: DataLoader([1], 0), ValueError, "batch_size"),
        (lambda: DataLoader([1], shuffle=True, sampler=[0]), ValueError, "leave out shuffle"),
        (lambda: DataLoader(data.IterableDataset(), shuffle=True), ValueError, "give one"),
        (lambda: DataLoader([1], 2, batch_sampler=[[0]]), ValueError, "leave out batch_size"),
        (lambda: data.RandomSampler([1], num_samples=0), ValueError, "num_samples"),
        (lambda: list(data.RandomSampler([], num_samples=2)), ValueError, "empty dataset"),
        (lambda: list(DataLoader([[1], [1, 2]], 2)), ValueError, "collate_fn"),
        (lambda: list(DataLoader([tg.ones(1), tg.ones(2)], 2)), ValueError, r"\(1,\), \(2,\)"),
        (lambda: list(DataLoader([None])), TypeError, "NoneType"),
    ],
)
def test_mistakes_are_named(act, error, message):
    with pytest.raises(error, match=message):
        act()


@pytest.mark.parametrize(
    "options", [{"batch_size": 2}, {"batch_size": 2, "drop_last": True}, {"batch_size": None}]
)
def test_a_stream_and_a_list_give_pytorchs_batches(torch, options):
    def batches(data):
        examples = [(np.arange(2) * i, {"name": f"n{i}"}) for i in range(5)]

        class Stream(data.IterableDataset):
            def __iter__(self):
                assert data.get_worker_info() is None
                yield from examples

        return [plain(list(data.DataLoader(each, **options))) for each in (Stream(), examples)]

    assert batches(data) == batches(torch.utils.data)


def test_the_random_samplers():
    tg.manual_seed(0)
    rounds = list(data.RandomSampler(range(10), num_samples=25))
    assert len(rounds) == 25 and rounds[:10] != rounds[10:20]
    assert sorted(rounds[:10]) == sorted(rounds[10:20]) == list(range(10))
    drawn = list(data.RandomSampler(range(10), replacement=True, num_samples=200))
    assert len(drawn) == 200 and len(set(drawn[:10])) < len(set(drawn)) == 10
    subset = list(data.SubsetRandomSampler(range(5, 15)))
    assert subset != sorted(subset) == list(range(5, 15))
    weighted = list(data.WeightedRandomSampler(tg.tensor([1, 0, 3]), 4000))
    assert np.bincount(weighted) / 4000 == pytest.approx([0.25, 0, 0.75], abs=0.03)
    assert sorted(data.WeightedRandomSampler([1, 0, 3], 2, replacement=False)) == [0, 2]


def test_a_sampler_may_be_all_but_endless():
    loader = DataLoader(range(3), 8, sampler=data.RandomSampler(range(3), True, int(1e10)))
    assert len(loader) == 1.25e9 and next(iter(loader)).shape == (8,)


def test_images_and_pytorchs_own_tensors_are_batched_as_arrays(torch):
    image = pytest.importorskip("PIL.Image").new("RGB", (3, 2), (1, 2, 3))
    ((images, rows),) = DataLoader([(image, torch.ones(4))] * 2, 2)
    assert (images.shape, images.dtype, images[1, 1, 2].tolist()) == ((2, 2, 3, 3), "u1", [1, 2, 3])
    assert isinstance(rows, tg.Tensor) and rows.tolist() == [[1] * 4] * 2
