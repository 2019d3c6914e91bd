"""`save`, `load` and the file format."""

import errno
import json
import os
import pickle
from pathlib import Path

import numpy as np
import pytest
import safetensors.numpy

import tinygrad_edu as tg

FIXTURE = Path(__file__).parent / "fixtures" / "save-v1.safetensors"
CHECKPOINT = {
    "model": {"layer.weight": tg.tensor([[1.0, -2.0], [0.5, 4.0]]), "ids": tg.tensor([3, 1])},
    "optimizer": {"state": {0: {"step": tg.tensor(2.0)}}, "groups": [{"betas": (0.9, 0.99)}]},
    "epoch": 3,
    "notes": ["我在看书", None, True],
}


@pytest.fixture
def path(tmp_path):
    return tmp_path / "file.safetensors"


def exactly(value):
    """A form that is equal only if types, order, dtypes and bits all are."""
    if isinstance(value, tg.Tensor):
        return value.dtype, value.shape, value.numpy().tobytes()
    if isinstance(value, dict | list | tuple):
        return type(value), [exactly(x) for x in (value.items() if type(value) is dict else value)]
    return repr(value)


def assert_refused(path, words):
    with pytest.raises(ValueError, match=words) as caught:
        tg.load(path)
    assert str(path) in str(caught.value) and "\n" not in str(caught.value)


x, y = tg.arange(6.0).reshape(2, 3), tg.tensor([np.nan, -0.0, np.inf])


@pytest.mark.parametrize(
    "content",
    [
        CHECKPOINT,
        x,
        None,
        {},
        {"z": x, "a": y, "": x},
        [[], (), {}, (x,), [y]],
        [x.T, x[:, ::2], x.flip(1), y.expand(4, 3), tg.tensor(7.0), tg.zeros(0, 3)],
        [tg.ones(3, dtype=dtype) for dtype in ("?", "u1", "i1", "i2", "i4", "u8", "i8", "f8")],
        [0.1, -0.0, float("inf"), float("nan"), 1, 1.0, True, "1", '\n"\\'],
        {1: x, "1": y, None: 0, 2.5: 1, (1, "a"): 2},
        {"a.b": x, "a": {"b": y}, "a.b_": x * 2, "__metadata__": y * 2},
        {"tensor": "x", "dict": [[1, 2]], "tuple": {"tensor": y}},
        np.random.default_rng(0).bit_generator.state,  # with integers of 128 bits
    ],
)
def test_round_trip(content, path):
    tg.save(content, path)
    assert exactly(tg.load(str(path))) == exactly(content)


def test_numpy_scalars_become_numbers(path):
    tg.save([np.float32(0.5), np.float64(0.1), np.int64(3), np.True_], path)
    assert exactly(tg.load(path)) == exactly([0.5, 0.1, 3, True])


def test_loaded_tensors_are_writable_and_tied_to_nothing(path):
    w = tg.ones(2, requires_grad=True)
    tg.save([w, w], path)
    first, second = tg.load(path)
    first += 1
    assert (first.tolist(), second.tolist(), tg.load(path)[0].tolist()) == ([2, 2], [1, 1], [1, 1])
    assert not first.requires_grad


def test_version_1_is_read_and_the_same_content_gives_its_bytes(path):
    assert exactly(tg.load(FIXTURE)) == exactly(CHECKPOINT)
    tg.save(CHECKPOINT, path)
    assert path.read_bytes() == FIXTURE.read_bytes()


def test_weights_move_to_pytorch_and_back(torch, path):
    from safetensors.torch import load_file, save_file

    weights = {"0.bias": tg.tensor(2), "0.weight": x.T, "mask": x > 2}
    tg.save(weights, path)
    theirs = load_file(path)
    assert {k: v.tolist() for k, v in theirs.items()} == {k: v.tolist() for k, v in weights.items()}
    save_file(theirs, path, metadata={"format": "pt"})
    assert exactly(tg.load(path)) == exactly(weights)


def test_float16_is_widened(path):
    safetensors.numpy.save_file({"w": np.array([0.5, -3], np.float16)}, path)
    assert exactly(tg.load(path)) == exactly({"w": tg.tensor([0.5, -3.0])})


def test_pytorchs_other_files_are_refused(torch, path):
    from safetensors.torch import save_file

    save_file({"w": torch.ones(2, dtype=torch.bfloat16)}, path)
    assert_refused(path, "'w' as BF16")
    torch.save({"w": torch.ones(2)}, path)
    assert_refused(path, "pickle")


def test_a_file_cut_at_any_byte_is_refused(path):
    whole = FIXTURE.read_bytes()
    for length in range(len(whole)):
        path.write_bytes(whole[:length])
        assert_refused(path, "cut short")


def test_a_cut_file_that_starts_like_a_pickle_is_not_called_one(path):
    path.write_bytes((0x280).to_bytes(8, "little") + b'{"w":')
    assert_refused(path, "cut short")


def test_foreign_files_are_refused(path):
    path.write_text("version https://git-lfs.github.com/spec/v1\n")
    assert_refused(path, "not a safetensors file")
    path.write_bytes(pickle.dumps({"w": [1.0]}))
    assert_refused(path, "pickle")


@pytest.mark.parametrize(
    ("structure", "words"),
    [
        (json.dumps({"version": 2}), "version 2, but this tinygrad-edu reads up to version 1"),
        (json.dumps({"version": 1, "content": {"tensor": "absent"}}), "damaged"),
        (json.dumps({"version": 1, "content": {"set": []}}), "damaged"),
        (json.dumps([1]), "damaged"),
        ("{", "damaged"),
    ],
)
def test_a_newer_or_damaged_structure_is_refused(structure, words, path):
    safetensors.numpy.save_file({}, path, {"tinygrad_edu": structure})
    assert_refused(path, words)


def test_missing_files_and_folders(tmp_path):
    with pytest.raises(FileNotFoundError, match="absent"):
        tg.load(tmp_path / "absent")
    with pytest.raises(FileNotFoundError, match="weights"):
        tg.save(x, tmp_path / "absent" / "weights")
    with pytest.raises(OSError, match="not a file"):
        tg.save(x, tmp_path)
    assert not list(tmp_path.iterdir())


def test_an_object_is_told_to_save_its_state_dict(path):
    with pytest.raises(TypeError, match=r"SGD \(at 'run.0'\).*state_dict\(\)"):
        tg.save({"run": [tg.optim.SGD([x])]}, path)
    assert not path.exists()


@pytest.mark.parametrize("failure", [OSError(errno.ENOSPC, "No space left"), KeyboardInterrupt()])
def test_a_failed_save_leaves_the_old_file_and_nothing_else(failure, path, monkeypatch):
    def fail(descriptor):
        raise failure

    tg.save("old", path)
    monkeypatch.setattr(os, "fsync", fail)
    with pytest.raises(type(failure)):
        tg.save("new", path)
    assert tg.load(path) == "old" and list(path.parent.iterdir()) == [path]


def test_the_file_gets_ordinary_permissions(path):
    ordinary = path.with_name("ordinary")
    ordinary.touch()
    tg.save(x, path)
    assert path.stat().st_mode == ordinary.stat().st_mode


def test_saving_to_a_link_writes_the_file_behind_it(path):
    link = path.with_name("latest")
    link.symlink_to(path)
    tg.save(3, link)
    assert link.is_symlink() and tg.load(path) == 3
