"""Integers are int64 everywhere. These can fail only under Pyodide, where NumPy's are int32."""

import numpy as np
import pytest

import tinygrad_edu as tg
from tinygrad_edu.nn import functional as F
from tinygrad_edu.nn.utils import rnn

X = tg.tensor([[3.0, 1, 2], [0, 5, 4]])
IDS = tg.tensor([1, 0, 1], dtype=tg.int64)
PACKED = rnn.pack_padded_sequence(X[..., None], IDS + 1, enforce_sorted=False)


@pytest.mark.parametrize(
    "make, expected",
    [
        (lambda: tg.tensor([50_000]) ** 2, [2_500_000_000]),
        (lambda: tg.tensor([2**40]) + 1, [2**40 + 1]),
        (lambda: tg.as_tensor([1]), [1]),
        (lambda: tg.full([1], 7), [7]),
        (lambda: tg.arange(2**31 - 1, 2**31 + 1), [2**31 - 1, 2**31]),
        (lambda: tg.tensor([True]) * 2**40, [2**40]),
        (lambda: tg.where(IDS > 0, 2, 3), [2, 3, 2]),
        (lambda: tg.tensor([True, True]).prod(), 1),
        (lambda: tg.tensor([True, True]).cumprod(0), [1, 1]),
        (lambda: X.to(int)[0], [3, 1, 2]),
        (lambda: tg.zeros(1, dtype=int), [0]),
        (lambda: X.argmax(1), [0, 1]),
        (lambda: X.min(1).indices, [1, 0]),
        (lambda: X[0].argsort(), [1, 2, 0]),
        (lambda: X[0].topk(2).indices, [0, 2]),
        (lambda: X.median(1).indices, [2, 2]),
        (lambda: IDS.nonzero(), [[0], [2]]),
        (lambda: tg.where(IDS)[0], [0, 2]),
        (lambda: IDS.unique(return_counts=True)[1], [1, 2]),
        (lambda: IDS.bincount(), [1, 2]),
        (lambda: IDS.repeat_interleave(IDS), [1, 1]),
        (lambda: IDS.gather(0, IDS), [0, 1, 0]),
        (lambda: np.take(IDS, IDS), [0, 1, 0]),
        (lambda: np.repeat(IDS, IDS), [1, 1]),
        (lambda: tg.multinomial(tg.tensor([0.0, 1]), 1), [1]),
        (lambda: tg.multinomial(tg.tensor([0.0, 1, 1]), 2).sort().values, [1, 2]),
        (lambda: tg.randint(2**40, 2**40 + 1, [1]), [2**40]),
        (lambda: F.max_pool1d(X, 3, return_indices=True)[1], [[0], [1]]),
        (lambda: PACKED.sorted_indices, [0, 2, 1]),
        (lambda: PACKED.unsorted_indices, [0, 2, 1]),
        (lambda: PACKED.batch_sizes, [3, 2]),
        (lambda: rnn.pad_packed_sequence(PACKED)[1], [2, 1, 2]),
    ],
)
def test_the_result_is_int64(make, expected):
    assert (make().dtype, make().tolist()) == (tg.int64, expected)


def test_int32_stays_int32():
    assert tg.tensor(np.zeros(1, np.int32)).dtype == tg.tensor([np.int32(1)]).dtype == tg.int32
