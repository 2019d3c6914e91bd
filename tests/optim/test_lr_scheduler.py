"""Learning-rate schedules."""

import numpy as np
import pytest

import tinygrad_edu as tg
from tinygrad_edu.optim import lr_scheduler
from tinygrad_edu.optim.lr_scheduler import LambdaLR, LRScheduler, warmup_cosine


def two_groups(library=tg):
    a, b = (library.ones(1, requires_grad=True) for _ in range(2))
    return library.optim.SGD([{"params": [a]}, {"params": [b], "lr": 2.0}], lr=1.0)


def rates(schedule, steps):
    seen = []
    for _ in range(steps):
        seen.append([group["lr"] for group in schedule.optimizer.param_groups])
        assert schedule.get_last_lr() == seen[-1]
        schedule.optimizer.step()
        schedule.step()
    return seen


class Decay:
    def __init__(self, ratio):
        self.ratio = ratio

    def __call__(self, step):
        return self.ratio**step


@pytest.mark.parametrize(
    ("arguments", "factors"),
    [
        ((2, 5), [0.5, 1, 1, 0.75, 0.25, 0, 0]),
        ((0, 2, 0.1), [1, 0.55, 0.1, 0.1]),
        ((2, 2, 0.1), [0.5, 1, 0.1]),
        ((4, 2), [0.25, 0.5]),  # a run that ends during its warm-up
    ],
)
def test_warmup_cosine(arguments, factors):
    factor = warmup_cosine(*arguments)
    assert [factor(step) for step in range(len(factors))] == pytest.approx(factors)


@pytest.mark.parametrize("factors", [warmup_cosine(5, 15, 0.1), [Decay(0.9), lambda step: step]])
def test_lambda_lr_follows_pytorch_and_takes_over_from_it(torch, factors):
    theirs = torch.optim.lr_scheduler.LambdaLR(two_groups(torch), factors)
    ours = LambdaLR(two_groups(), factors)
    assert rates(ours, 10) == rates(theirs, 10)
    assert ours.state_dict().items() <= theirs.state_dict().items()

    ours = LambdaLR(two_groups(), factors)
    ours.optimizer.load_state_dict(theirs.optimizer.state_dict())
    ours.load_state_dict(theirs.state_dict())
    assert rates(ours, 10) == rates(theirs, 10)


def test_resumes_from_a_file(tmp_path):
    first = LambdaLR(two_groups(), [warmup_cosine(3, 12), Decay(0.5)])
    rates(first, 5)
    tg.save((first.optimizer.state_dict(), first.state_dict()), tmp_path / "state")
    optimizer_state, schedule_state = tg.load(tmp_path / "state")
    second = LambdaLR(two_groups(), [warmup_cosine(3, 12), Decay(0.1)])
    second.optimizer.load_state_dict(optimizer_state)
    second.load_state_dict(schedule_state)
    assert rates(second, 9) == rates(first, 9)


def test_resumes_from_last_epoch():
    first = LambdaLR(two_groups(), Decay(0.5))
    rates(first, 2)
    assert LambdaLR(first.optimizer, Decay(0.5), last_epoch=2).get_last_lr() == [0.125, 0.25]


def test_a_subclass_defines_get_lr():
    class Harmonic(LRScheduler):
        def get_lr(self):
            return [lr / (self.last_epoch + 1) for lr in self.base_lrs]

    assert rates(Harmonic(two_groups()), 2) == [[1, 2], [0.5, 1]]


def test_mistakes_are_named():
    with pytest.raises(ValueError, match="but got -1, 10 and 0.0"):
        warmup_cosine(-1, 10)
    with pytest.raises(ValueError, match="1 functions for 2 parameter groups"):
        LambdaLR(two_groups(), [Decay(1)])
    with pytest.raises(KeyError, match="load its state_dict first"):
        LambdaLR(two_groups(), Decay(1), last_epoch=3)
    schedule = LambdaLR(two_groups(), Decay(1))
    with pytest.raises(ValueError, match="not the state of a LambdaLR"):
        schedule.load_state_dict(schedule.optimizer.state_dict())
    with pytest.raises(ValueError, match="is for 1 groups"):
        schedule.load_state_dict(schedule.state_dict() | {"base_lrs": [1.0]})
    schedule.optimizer.add_param_group({"params": tg.ones(1)})
    with pytest.raises(ValueError, match="make a new one"):
        schedule.step()


SCORES = [5, 4, 4, 3.99, 4.2, 4, 3, 3, 3, 3, 6, 6, 6, 6, -1, -1, -1.001, -1, -1, -1]


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("StepLR", {"step_size": 3, "gamma": 0.5}),
        ("MultiStepLR", {"milestones": [0, 4, 4, 13]}),
        ("ExponentialLR", {"gamma": 0.9}),
        ("CosineAnnealingLR", {"T_max": 20}),
        ("CosineAnnealingLR", {"T_max": 6, "eta_min": 0.1}),
        ("ReduceLROnPlateau", {"patience": 1, "factor": 0.001}),
        ("ReduceLROnPlateau", {"patience": 0, "threshold": 0.01, "cooldown": 2, "min_lr": 0.005}),
        ("ReduceLROnPlateau", {"patience": 0, "min_lr": [0.004, 0.0002]}),
        ("ReduceLROnPlateau", {"mode": "max", "patience": 2, "factor": 0.5}),
    ],
    ids=str,
)
def test_follows_pytorch_for_20_steps_across_a_save(torch, tmp_path, name, options):
    ours = getattr(lr_scheduler, name)(two_groups(), **options)
    theirs = getattr(torch.optim.lr_scheduler, name)(two_groups(torch), **options)
    for step, score in enumerate(SCORES):
        if step % 4 == 3:
            tg.save((ours.optimizer.state_dict(), ours.state_dict()), tmp_path / "state")
            ours = getattr(lr_scheduler, name)(two_groups(), **options)
            for part, state in zip((ours.optimizer, ours), tg.load(tmp_path / "state")):
                part.load_state_dict(state)
        assert ours.get_last_lr() == [group["lr"] for group in ours.optimizer.param_groups]
        assert ours.get_last_lr() == pytest.approx(theirs.get_last_lr(), rel=1e-9, abs=1e-15)
        for schedule in (ours, theirs):
            schedule.optimizer.step()
            schedule.step(*[score] * (name == "ReduceLROnPlateau"))
    assert ours.last_epoch == theirs.last_epoch


def test_schedules_chain_and_resume_from_last_epoch_as_pytorchs(torch):
    found = []
    for library in (tg, torch):
        kinds, optimizer = library.optim.lr_scheduler, two_groups(library)
        seen = []
        for last_epoch in (-1, 5):
            cosine = kinds.CosineAnnealingLR(optimizer, 15, last_epoch=last_epoch)
            decay = kinds.ExponentialLR(optimizer, 0.9, last_epoch=last_epoch)
            steps = kinds.StepLR(optimizer, 2, last_epoch=last_epoch)
            for _ in range(5):
                for part in (optimizer, cosine, decay, steps):
                    part.step()
                seen.append(steps.get_last_lr())
        found.append(seen)
    np.testing.assert_allclose(*found, rtol=1e-9)


@pytest.mark.parametrize(
    ("name", "argument"), [("StepLR", 0), ("CosineAnnealingLR", 0), ("ReduceLROnPlateau", "low")]
)
def test_a_senseless_setting_is_refused(name, argument):
    with pytest.raises(ValueError, match=str(argument)):
        getattr(lr_scheduler, name)(two_groups(), argument)
