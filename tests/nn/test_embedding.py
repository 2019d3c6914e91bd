"""The embedding layer's padding row and pretrained tables."""

import numpy as np

import tinygrad_edu as tg
from tinygrad_edu import nn


def test_the_padding_row_starts_at_zero_and_is_not_learned(compare):
    assert nn.Embedding(3, 2, padding_idx=-1).weight[2].tolist() == [0, 0]
    compare(lambda nn: nn.Embedding(3, 2, 1), np.array([[1, 0], [2, 1]]))


def test_from_pretrained_shares_the_table_and_freezes_it():
    table = tg.randn(3, 2)
    frozen, thawed = (
        nn.Embedding.from_pretrained(table),
        nn.Embedding.from_pretrained(table, False, 0),
    )
    assert (frozen.weight.requires_grad, thawed.weight.requires_grad) == (False, True)
    table *= 2
    assert thawed(tg.tensor([0, 1, 2])).tolist() == table.tolist()
    assert repr(thawed) == "Embedding(3, 2, padding_idx=0)"
