"""`save`, `load` and the file format."""

import errno
import io
import json
import os
import pickle
import stat
from pathlib import Path

import numpy as np
import pytest
import safetensors.numpy

import tinygrad_edu as tg
from tests.memory import peak_growth
from tinygrad_edu.files import replacing

FIXTURE = Path(__file__).parent / "fixtures" / "save-v1.safetensors"
CHECKPOINT = {
    "model": {"layer.weight": tg.tensor([[1.0, -2.0], [0.5, 4.0]]), "ids": tg.tensor([3, 1])},
    "optimizer": {"state": {0: {"step": tg.tensor(2.0)}}, "groups": [{"betas": (0.9, 0.99)}]},
    "epoch": 3,
    "notes": ["我在看书", None, True],
}
TIED = tg.nn.Parameter(tg.tensor([1.0, 2.0]))
TRAINED = {
    "w": tg.tensor([0.5], requires_grad=True),
    "tied": [TIED, TIED],
    "frozen": tg.nn.Parameter(tg.tensor([3.0]), requires_grad=False),
}


@pytest.fixture
def path(tmp_path):
    return tmp_path / "file.safetensors"


def exactly(value):
    """A form that is equal only if types, order, dtypes and bits all are."""
    if isinstance(value, tg.Tensor):
        return type(value), value.requires_grad, value.dtype, value.shape, value.numpy().tobytes()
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


def test_loaded_tensors_are_writable_and_views_become_copies(path):
    w = tg.ones(2)
    tg.save([w, w[:]], path)
    first, second = tg.load(path)
    first += 1
    assert (first.tolist(), second.tolist(), tg.load(path)[0].tolist()) == ([2, 2], [1, 1], [1, 1])


def test_what_trained_before_trains_after_loading(path):
    tg.save(TRAINED | {"result": TIED * 2}, path)
    with tg.no_grad():
        loaded = tg.load(path)
    model = tg.nn.Module()
    model.a, model.b, model.frozen = *loaded["tied"], loaded["frozen"]
    (loaded["w"] * (model.a + model.b) * model.frozen).sum().backward()
    assert [name for name, _ in model.named_parameters()] == ["a", "frozen"]
    assert (loaded["w"].grad.item(), model.a.grad.tolist(), model.frozen.grad) == (18, [3, 3], None)
    assert loaded["result"].is_leaf and loaded["result"].requires_grad  # as in PyTorch
    assert {"tied.0", "tied.1"} <= safetensors.numpy.load_file(path).keys()


def test_version_1_is_read():
    assert exactly(tg.load(FIXTURE)) == exactly(CHECKPOINT)


def test_version_2_is_read_and_the_same_content_gives_its_bytes(path):
    fixture = FIXTURE.with_name("save-v2.safetensors")
    loaded = tg.load(fixture)
    assert exactly(loaded) == exactly(CHECKPOINT | TRAINED)
    assert loaded["tied"][0] is loaded["tied"][1]
    tg.save(CHECKPOINT | TRAINED, path)
    assert path.read_bytes() == fixture.read_bytes()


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


def test_every_bfloat16_is_widened_as_in_pytorch(torch, path):
    from safetensors.torch import save_file

    every = torch.arange(-(2**15), 2**15).short().view(torch.bfloat16).reshape(256, 256)
    theirs = {"every": every, "one": torch.tensor(1.5).bfloat16()}
    save_file(theirs, path)
    expected = {name: tg.from_numpy(value.float().numpy()) for name, value in theirs.items()}
    assert exactly(tg.load(path)) == exactly(expected)


def test_pytorchs_other_files_are_refused(torch, path):
    from safetensors.torch import save_file

    save_file({"w": torch.ones(2, dtype=torch.float8_e5m2)}, path)
    assert_refused(path, "'w' as F8_E5M2")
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
        (json.dumps({"version": 3}), "version 3, but this tinygrad-edu reads up to version 2"),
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


@pytest.mark.parametrize("mode", [0o600, 0o640, 0o666])
def test_a_replaced_file_keeps_its_permissions(path, mode):
    tg.save("old", path)
    path.chmod(mode)
    tg.save("new", path)
    assert (tg.load(path), stat.S_IMODE(path.stat().st_mode)) == ("new", mode)


def test_a_private_file_is_private_while_it_is_written(path):
    path.touch(0o600)
    with replacing(path) as temporary:
        assert stat.S_IMODE(temporary.stat().st_mode) == 0o600


def test_a_replaced_file_keeps_its_owner_or_shuts_the_new_group_out(path, monkeypatch):
    def refuse(*_):
        raise PermissionError

    if not hasattr(os, "geteuid") or os.geteuid() != 0:
        pytest.skip("only root can give a file away")
    path.touch(0o640)
    os.chown(path, 1234, 5678)
    tg.save(x, path)
    assert (path.stat().st_uid, path.stat().st_gid) == (1234, 5678)
    assert stat.S_IMODE(path.stat().st_mode) == 0o640
    monkeypatch.setattr(os, "chown", refuse)
    tg.save(x, path)
    assert stat.S_IMODE(path.stat().st_mode) == 0o600


def test_a_read_only_file_is_refused(path):
    tg.save("old", path)
    path.chmod(0o444)
    with pytest.raises(PermissionError, match="read-only.*file.safetensors"):
        tg.save("new", path)
    assert tg.load(path) == "old" and list(path.parent.iterdir()) == [path]


def test_a_disk_that_fills_gives_an_os_error_and_leaves_the_old_file(path):
    resource = pytest.importorskip("resource")
    tg.save("old", path)
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (2**20, limits[1]))
    try:
        with pytest.raises(OSError, match="file.safetensors.*too large"):
            tg.save(tg.ones(2**20), path)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert tg.load(path) == "old" and list(path.parent.iterdir()) == [path]


def test_saving_takes_at_most_one_more_copy_of_the_tensors(path):
    setup = "import tinygrad_edu as tg, safetensors.numpy; x = [tg.ones(2**21) for _ in range(8)]"
    assert peak_growth(setup, f"tg.save(x, {str(path)!r})") < 1.1 * 2**26


def test_saving_to_a_link_writes_the_file_behind_it(path):
    link = path.with_name("latest")
    link.symlink_to(path)
    tg.save(3, link)
    assert link.is_symlink() and tg.load(path) == 3


def test_an_open_file_serves_as_a_path_does(path):
    state = {"weight": tg.arange(6.0).view(2, 3).T, "none": tg.zeros(0, 2), "epoch": 3}
    with open(path, "wb") as file:
        tg.save(state, file)
    with open(path, "rb") as file:
        loaded = [tg.load(file), tg.load(path)]
    buffer = io.BytesIO()
    buffer.write(b"skip")
    tg.save(state, buffer)
    buffer.seek(4)
    for each in (*loaded, tg.load(buffer)):
        assert each["weight"].add_(1).tolist() == [[1, 4], [2, 5], [3, 6]]
        assert (each["none"].shape, each["epoch"]) == ((0, 2), 3)


@pytest.mark.parametrize("start, message", [(b"", "cut short"), (b"\x80\x04", "like a pickle")])
def test_an_open_file_is_checked_too(start, message):
    with pytest.raises(ValueError, match=f"the open file .*{message}"):
        tg.load(io.BytesIO(start + b"0123456789"))
