import shutil
import signal

import pytest

import tinygrad_edu as tg
from tinygrad_edu import nn
from tinygrad_edu.models.tasks import Recipe, Trainer, load_weights, train_in_folder
from tinygrad_edu.testing import assert_close

from .test_runs import FIXTURES, contents


def new_model(width=4):
    return nn.Sequential(
        nn.Linear(1, width), nn.BatchNorm1d(width), nn.Dropout(0.2), nn.Linear(width, 1)
    )


def new_trainer(stop_at=None, width=4, **recipe):
    model = new_model(width)

    def loss_at(step):
        if step == stop_at:
            signal.getsignal(signal.SIGTERM)(signal.SIGTERM, None)
        x = tg.randn(8, 1)
        return ((model(x) - x.sin()) ** 2).mean()

    return Trainer(model, loss_at, Recipe(**{"steps": 20, "rate": 0.05} | recipe))


def same_weights(a, b):
    return all(map(tg.equal, a.state_dict().values(), b.state_dict().values()))


def test_a_stopped_run_ends_as_one_that_never_stopped_and_as_plain_training(tmp_path):
    trainers = []
    for stop_at in (None, None, 6):
        with tg.seeded(0):
            trainers.append(new_trainer(stop_at))
    plain, whole, stopped = trainers
    plain.train()
    train_in_folder(whole, tmp_path / "whole")
    with pytest.raises(KeyboardInterrupt, match=r"saved at step 7 of 20.*resume=True"):
        train_in_folder(stopped, tmp_path / "stopped", resume=True)
    train_in_folder(resumed := new_trainer(), tmp_path / "stopped", resume=True)
    assert contents(tmp_path / "stopped") == contents(tmp_path / "whole")
    load_weights(loaded := new_model(), tmp_path / "stopped")
    assert same_weights(resumed.model, plain.model) and same_weights(loaded, plain.model)
    assert not loaded.training and not resumed.model.training


def test_the_best_weights_are_kept_and_the_dev_loss_is_written(tmp_path, capsys):
    trainer, seen = new_trainer(), {}

    def validate():
        assert not trainer.model.training and not tg.is_grad_enabled()
        seen[trainer.step] = trainer.model[0].weight.clone()
        return tg.tensor(abs(trainer.step - 10.0))

    options = {"validate": validate, "validate_every": 5, "keep_best": True, "progress": True}
    train_in_folder(trainer, tmp_path, **options)
    assert tg.equal(trainer.model[0].weight, seen[10]) and not tg.equal(seen[10], seen[20])
    rows = (tmp_path / "metrics.csv").read_text().splitlines()[5::5]
    assert [row.split(",")[-1] for row in rows] == ["5", "0", "5", "10"]
    assert "dev loss 10.000" in capsys.readouterr().err


@pytest.mark.parametrize(
    "changes, options, message",
    [
        ({}, {}, "already holds a run: go on with resume=True"),
        ({"rate": 0.1}, {"resume": True}, " rate was 0.05, not 0.1.* overwrite=True"),
        ({}, {"resume": True, "data": "other"}, "not the same data"),
        ({"width": 5}, {"resume": True}, "not from this run"),
        ({}, {"resume": True, "keep_best": True}, "need a function"),
        ({}, {"resume": True, "validate_every": 0}, "must be 1 or more"),
    ],
)
def test_what_does_not_go_on_with_the_run_is_refused(tmp_path, changes, options, message):
    train_in_folder(new_trainer(steps=2), tmp_path)
    before = contents(tmp_path)
    with pytest.raises((ValueError, FileExistsError), match=message):
        train_in_folder(new_trainer(steps=2, **changes), tmp_path, **options)
    assert contents(tmp_path) == before


def test_a_used_trainer_starts_no_run_and_the_commands_name_the_task(tmp_path, refused):
    train_in_folder(trainer := new_trainer(steps=2), tmp_path)
    with pytest.raises(ValueError, match="is at step 2"):
        train_in_folder(trainer, tmp_path, overwrite=True)
    assert "holds a model of your own" in refused("generate", tmp_path)


def test_a_stored_run_of_version_2_goes_on(tmp_path):
    with tg.seeded(0):
        whole = new_trainer()
    whole.train()
    run = shutil.copytree(FIXTURES / "own-model-v2", tmp_path / "run")
    train_in_folder(resumed := new_trainer(), run, resume=True)
    assert_close(resumed.model[3].weight, whole.model[3].weight, rtol=1e-3, atol=1e-4)


def test_a_validation_that_draws_resumes_alike_and_leaves_the_users_stream_alone(tmp_path):
    def train(folder, stop_at=None, keep_best=True):
        with tg.seeded(0):
            trainer = new_trainer(stop_at)
        options = {"validate": lambda: tg.rand(()), "keep_best": keep_best, "resume": True}
        train_in_folder(trainer, tmp_path / folder, **options)
        return (tmp_path / folder / "metrics.csv").read_text()

    state = tg.get_rng_state()
    for folder, keep_best in ("best", True), ("last", False):
        with pytest.raises(KeyboardInterrupt):
            train(folder, 6, keep_best)
        with pytest.raises(ValueError, match=f"it began with keep_best={keep_best}"):
            train(folder, keep_best=not keep_best)
    assert train("best") == train("whole")
    assert tg.equal(tg.get_rng_state(), state)
