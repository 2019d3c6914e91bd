"""Batch normalisation in training and in evaluation."""

import pytest

import tinygrad_edu as tg
from tinygrad_edu import nn

from .conftest import normal


@pytest.mark.parametrize("shape", [(5, 3), (2, 3, 4), (2, 3, 4, 2)], ids=str)
@pytest.mark.parametrize(
    "options",
    [{}, {"momentum": None, "eps": 0.1}, {"affine": False}, {"track_running_stats": False}],
    ids=str,
)
def test_batch_norm_trains_and_evaluates_as_pytorchs(compare, shape, options):
    batches = [normal(*shape) * 2 + 1 for _ in range(3)]

    def call(layer, *batches):
        outputs = [layer(batches[0]), layer(batches[1]), layer.eval()(batches[2])]
        return [*outputs, *(buffer.double() for buffer in layer.buffers())]

    name = "BatchNorm2d" if len(shape) == 4 else "BatchNorm1d"
    compare(lambda nn: getattr(nn, name)(3, **options), *batches, call=call)


def test_batch_norm_resets():
    layer = nn.BatchNorm1d(2)
    fresh = {name: x.tolist() for name, x in layer.state_dict().items()}
    layer(tg.randn(4, 2))
    layer.weight.data.mul_(2)
    layer.reset_parameters()
    assert {name: x.tolist() for name, x in layer.state_dict().items()} == fresh
