"""`safetensors.torch` in a program that runs with tinygrad-edu in PyTorch's place."""

import numpy as np
import pytest
import safetensors.numpy

import tinygrad_edu as tg
from tinygrad_edu.porting import safetensors_torch as ours

from .test_run import RUN, folder, python, write  # noqa: F401

PROGRAM = """
save_file({"w": torch.arange(6.0).reshape(2, 3).T}, "a.safetensors", {"format": "pt"})
print(load_file("a.safetensors")["w"].tolist())
with safetensors.safe_open("a.safetensors", framework="pt", device="cpu") as file:
    print(file.keys(), file.metadata(), torch.is_tensor(file.get_tensor("w")))
print(type(safetensors.safe_open("a.safetensors", "numpy").get_tensor("w")).__name__)
print(safetensors.torch.load_file is load_file)
"""
PRINTED = "[[0.0, 3.0], [1.0, 4.0], [2.0, 5.0]]\n['w'] {'format': 'pt'} True\nndarray\nTrue\n"
IMPORT = "from safetensors.torch import load_file, save_file\n"


@pytest.mark.parametrize(
    "start, imports",
    [
        (RUN, IMPORT + "import torch, safetensors"),
        (
            RUN,
            "import torch, io; torch.save({}, io.BytesIO()); import safetensors.torch\n" + IMPORT,
        ),
        ((), "import safetensors, tinygrad_edu as torch; torch.stand_in_for_torch()\n" + IMPORT),
    ],
    ids=["before torch", "after torch.save", "in a notebook"],
)
def test_a_program_saves_and_loads(start, imports):
    write("train.py", imports + PROGRAM)
    assert python(*start, "train.py") == (0, PRINTED, "")


def tied(nn):
    model = nn.Sequential(nn.Embedding(3, 2), nn.Linear(2, 3))
    model[1].weight = model[0].weight
    return model


def test_tied_weights_travel_to_pytorch_and_back(torch):
    library = pytest.importorskip("safetensors.torch")
    first, theirs, last = tied(tg.nn), tied(torch.nn), tied(tg.nn)
    ours.save_model(first, "ours.safetensors")
    assert library.load_model(theirs, "ours.safetensors") == (set(), [])
    library.save_model(theirs, "theirs.safetensors")
    assert ours.load_model(last, "theirs.safetensors") == (set(), [])
    assert tg.equal(last[1].weight, first[0].weight) and tg.equal(last[1].bias, first[1].bias)


def test_a_missing_weight_is_named():
    ours.save_file({"1.weight": tg.ones(3, 2), "other": tg.ones(1)}, "a.safetensors")
    assert ours.load_model(tied(tg.nn), "a.safetensors", strict=False) == ({"1.bias"}, ["other"])
    with pytest.raises(RuntimeError, match="1.bias"):
        ours.load_model(tied(tg.nn), "a.safetensors")


def test_bytes_hold_flat_tensors_and_half_precision_is_widened():
    assert ours.load(ours.save({"n": tg.tensor(3)}))["n"].tolist() == 3
    half = ours.load(safetensors.numpy.save({"x": np.float16([1.5])}))["x"]
    assert (half.dtype, half.tolist()) == (tg.float32, [1.5])
    with pytest.raises(ValueError, match="expected a tensor at 'epoch'"):
        ours.save({"epoch": 3})
