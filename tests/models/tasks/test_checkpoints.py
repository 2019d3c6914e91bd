"""Which checkpoint counts, what may be deleted, and how damage is noticed."""

import json
import shutil

import pytest

from tinygrad_edu.models.tasks import LanguageModel, folders, train_language_model

from .test_runs import FIXTURES, contents, fail


def stored(tmp_path, name="language-model-v3"):
    if name.startswith("translator"):
        pytest.importorskip("tokenizers")
    return shutil.copytree(FIXTURES / name, tmp_path / "run")


def resume(run, *flags):
    is_translator = "translator" in (run / "settings.json").read_text()
    train = "train-translator" if is_translator else "train-lm"
    return [train, run / "data.txt", "--out", run, "--resume", *flags]


@pytest.mark.parametrize("version", [1, 2, 3])
def test_an_empty_checkpoint_folder_does_not_count(command, tmp_path, version):
    run = stored(tmp_path, f"language-model-v{version}")
    clean = shutil.copytree(run, tmp_path / "clean")
    (run / "checkpoint-999").mkdir()
    assert command(*resume(run)).status == command(*resume(clean)).status == 0
    assert contents(run) == contents(clean)


def test_half_of_a_copy_deletes_nothing(command, refused, tmp_path):
    old, new = (stored(tmp_path / str(n), f"language-model-v{n}") for n in (2, 3))
    for run in (old, new):
        half = shutil.copytree(run / "checkpoint-54", run / "checkpoint-999")
        (half / "training.safetensors").write_bytes(b"cut")
    before = contents(old)  # version 2 does not say which checkpoint is its own
    assert str(old / "checkpoint-999") in refused(*resume(old)) and contents(old) == before
    assert command(*resume(new)).status == 0 and len(contents(new / "checkpoint-999")) == 3


@pytest.mark.parametrize("version", [2, 3])
def test_the_user_s_own_files_and_checkpoints_stay(command, refused, text_file, tmp_path, version):
    run = stored(tmp_path, f"language-model-v{version}")
    shutil.copytree(run / "checkpoint-54", run / "checkpoint-6")
    (run / "checkpoint-54" / "notes.txt").write_text("mine")
    before, kept = contents(run), contents(run / "checkpoint-6")
    assert "--seed was 0" in refused(*resume(run, "--seed", 1))
    assert "has taken 54 steps" in refused(*resume(run, "--steps", 50))
    assert contents(run) == before
    assert command(*resume(run)).status == 0
    assert contents(run / "checkpoint-54") == {"notes.txt": b"mine"}
    sizes = ["--steps", 6, "--context", 4, "--width", 4]
    assert command("train-lm", text_file, "--out", run, "--overwrite", *sizes).status == 0
    assert contents(run / "checkpoint-6") == kept and not (run / "checkpoint-60").exists()
    assert LanguageModel.load(run).settings.context == 4


def test_a_kept_checkpoint_takes_the_place_of_a_lost_one(command, refused, tmp_path):
    run = stored(tmp_path)
    kept = shutil.copytree(run / "checkpoint-54", tmp_path / "kept")
    command(*resume(run))
    finished = contents(run)
    shutil.rmtree(run / "checkpoint-60")
    assert "checkpoint-60 is missing" in refused(*resume(run))
    shutil.copytree(kept, run / "checkpoint-54")
    with pytest.warns(UserWarning, match="checkpoint-60 is missing, so checkpoint-54 is used"):
        train_language_model(run / "data.txt", run, resume=True)
    assert contents(run / "checkpoint-54") == contents(kept)
    shutil.rmtree(run / "checkpoint-54")
    assert contents(run) == finished


@pytest.mark.filterwarnings("ignore:.*is missing, so")
@pytest.mark.parametrize("lost", ["training.safetensors", "*"])
def test_a_replacement_that_is_not_whole_deletes_nothing(
    command, tmp_path, monkeypatch, before_step, lost
):
    run = stored(tmp_path)
    old = contents(run / "checkpoint-54")

    def crash_before_the_move(folder, keep=None, finish=folders.finish_commit):
        fail() if list(folder.glob(".complete/checkpoint-60")) else finish(folder, keep)

    with monkeypatch.context() as patch:
        patch.setattr(folders, "finish_commit", crash_before_the_move)
        command(*resume(run))
    assert [path.unlink() for path in list(run.glob(f".complete/checkpoint-60/{lost}"))]
    before_step(54, fail)
    assert command(*resume(run)).status == 1 and contents(run / "checkpoint-54") == old


def damage(path):
    """A change that leaves the file well formed."""
    content = bytearray(path.read_bytes())
    if path.suffix == ".safetensors":
        content[-2] ^= 1
    else:
        old, new = {
            "settings.json": (b'"seed": 0', b'"seed": 1'),
            "tokenizer.json": (b'w"', b'x"'),
            "checksums.json": (b'"metrics_lines": 5', b'"metrics_lines": 4'),
            "metrics.csv": (b"\n2,", b"\n3,"),
        }[path.name]
        content = content.replace(old, new)
    path.write_bytes(content)


@pytest.mark.parametrize("kind", ["language-model", "translator"])
@pytest.mark.parametrize(
    "name", ["settings.*", "tokenizer.*", "checksums.*", "weights.*", "training.*", "metrics.*"]
)
def test_a_small_change_in_any_file_is_named(refused, tmp_path, kind, name):
    run = stored(tmp_path, f"{kind}-v3")
    (path,) = run.rglob(name)
    damage(path)
    before, data = contents(run), run / "data.txt"
    commands = [resume(run)]
    if name not in ("training.*", "metrics.*"):
        commands += [["translate" if kind == "translator" else "generate", run]]
        commands += [["evaluate", run, data]]
        commands += [[*resume(run)[:2], "--from", run, "--out", tmp_path / "new"]]
    for arguments in commands:
        assert f"{path} is damaged" in refused(*arguments)
    assert contents(run) == before


def test_a_damaged_version_number_does_not_turn_the_checksums_off(refused, tmp_path):
    path = stored(tmp_path) / "settings.json"
    path.write_text(path.read_text().replace('"format_version": 3', '"format_version": 2'))
    assert "settings.json is damaged" in refused("generate", path.parent)


def test_a_checkpoint_of_another_run_is_refused(command, refused, tmp_path):
    run, other = stored(tmp_path), tmp_path / "other"
    command(*resume(run)[:2], "--from", run, "--out", other, "--steps", 1)
    shutil.copytree(other / "checkpoint-1", run / "checkpoint-54", dirs_exist_ok=True)
    assert "other settings or other data" in refused("generate", run)


def test_an_older_run_s_alphabet_is_checked_against_its_text(refused, tmp_path):
    run = stored(tmp_path, "language-model-v2")
    damage(run / "tokenizer.json")
    assert "tokenizer.json is damaged" in refused(*resume(run))


def test_line_ends_and_the_layout_of_the_settings_are_no_damage(command, tmp_path):
    run = stored(tmp_path)
    settings = json.loads((run / "settings.json").read_text())
    (run / "settings.json").write_text(json.dumps(settings, sort_keys=True))
    for path in (*run.rglob("*.json"), run / "metrics.csv"):
        path.write_bytes(b"\xef\xbb\xbf" + path.read_bytes().replace(b"\n", b"\r\n"))
    assert command(*resume(run)).status == 0


def test_a_run_goes_on_without_its_metrics_and_is_used_without_its_training_state(
    command, tmp_path, before_step
):
    run = stored(tmp_path)
    (run / "metrics.csv").unlink()
    before_step(56, fail)
    assert [command(*resume(run)).status for _ in range(2)] == [1, 0]
    rows = (run / "metrics.csv").read_text().splitlines()[1:]
    assert [int(row.split(",")[0]) for row in rows] == list(range(55, 61))
    (run / "checkpoint-60" / "training.safetensors").unlink()
    assert command("generate", run, "--tokens", 1).status == 0
