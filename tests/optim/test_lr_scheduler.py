"""Learning-rate schedules."""

import itertools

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
        schedule.load_state_dict(LambdaLR(tg.optim.SGD([tg.ones(1)]), Decay(1)).state_dict())
    with pytest.raises(TypeError, match=r"not step\(3\)"):
        schedule.step(3)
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


def test_schedules_chain_and_resume_as_pytorchs_run_without_a_break(torch):
    found = []
    for library, starts in ((tg, [-1, 5]), (torch, [-1])):
        kinds, optimizer = library.optim.lr_scheduler, two_groups(library)
        seen = []
        for last_epoch in starts:
            cosine = kinds.CosineAnnealingLR(optimizer, 15, last_epoch=last_epoch)
            decay = kinds.ExponentialLR(optimizer, 0.9, last_epoch=last_epoch)
            steps = kinds.StepLR(optimizer, 2, last_epoch=last_epoch)
            for _ in range(12 // len(starts)):
                for part in (optimizer, cosine, decay, steps):
                    part.step()
                seen.append(steps.get_last_lr())
        found.append(seen)
    np.testing.assert_allclose(*found, rtol=1e-9)


def advance(schedules, steps):
    """The rates of the next steps. A `ReduceLROnPlateau` sees no progress."""
    optimizer, seen = schedules[0].optimizer, []
    for _ in range(steps):
        seen += [group["lr"] for group in optimizer.param_groups]
        optimizer.step()
        for schedule in schedules:
            schedule.step(*[1.0] * hasattr(schedule, "patience"))
    return seen


MAKERS = {
    "lambda": lambda kinds, o: kinds.LambdaLR(o, lambda step: 1 / (step + 1)),
    "step": lambda kinds, o: kinds.StepLR(o, 2, 0.5),
    "milestones": lambda kinds, o: kinds.MultiStepLR(o, [0, 3, 6]),
    "exponential": lambda kinds, o: kinds.ExponentialLR(o, 0.9),
    "cosine": lambda kinds, o: kinds.CosineAnnealingLR(o, 10),
    "plateau": lambda kinds, o: kinds.ReduceLROnPlateau(o, patience=1, min_lr=0.002),
}


@pytest.mark.parametrize("first", MAKERS)
def test_one_schedule_after_another_as_in_pytorch(torch, first):
    def run(library, second):
        kinds, optimizer = library.optim.lr_scheduler, two_groups(library)
        return [advance([MAKERS[name](kinds, optimizer)], 4) for name in (first, second)]

    for second in MAKERS:
        np.testing.assert_allclose(run(tg, second), run(torch, second), err_msg=second)


def test_a_schedule_after_a_plateau_starts_from_the_cut_rates():
    plateau = lr_scheduler.ReduceLROnPlateau(two_groups(), patience=0)
    advance([plateau], 2)
    assert LambdaLR(plateau.optimizer, lambda _: 1.0).get_last_lr() == [0.1, 0.2]


@pytest.mark.parametrize("names", [*MAKERS, "lambda exponential", "cosine plateau step"])
def test_resuming_gives_the_rates_of_the_whole_run_in_any_order(names):
    def make(optimizer):
        return [MAKERS[name](lr_scheduler, optimizer) for name in names.split()]

    whole = make(two_groups())
    advance(whole, 4)
    whole[0].optimizer.param_groups[1]["lr"] /= 3  # by hand
    saved, *states = (part.state_dict() for part in (whole[0].optimizer, *whole))
    expected = advance(whole, 4)
    for when, direction in itertools.product(("first", "between", "last", "never"), (1, -1)):
        optimizer = two_groups()
        if when == "first":
            optimizer.load_state_dict(saved)
        schedules = make(optimizer)
        if when == "between":
            optimizer.load_state_dict(saved)
        for schedule, state in list(zip(schedules, states))[::direction]:
            schedule.load_state_dict(state)
        if when == "last":
            optimizer.load_state_dict(saved)
        assert advance(schedules, 4) == expected, (when, direction)


def test_a_rate_that_was_set_by_hand_outlasts_loading_the_schedule():
    first, second = (lr_scheduler.StepLR(two_groups(), 2) for _ in range(2))
    advance([first], 3)
    second.optimizer.param_groups[0]["lr"] = 7
    second.load_state_dict(first.state_dict())
    assert advance([second], 2)[::2] == pytest.approx([7, 0.7])


@pytest.mark.parametrize(
    ("name", "own", "expected"),
    [
        ("lambda", {"lr_lambdas": [None, None]}, [0.2, 0.4, 1 / 6, 2 / 6]),
        (
            "plateau",
            {"mode": "min", "factor": 0.5, "patience": 1, "threshold": 0.0, "cooldown": 0}
            | {"min_lrs": [0, 0], "best": 1.0, "num_bad_epochs": 1, "cooldown_counter": 0},
            [0.2, 0.4, 0.1, 0.2],
        ),
    ],
)
def test_states_that_version_0_1_stored_still_load(name, own, expected):
    schedule = MAKERS[name](lr_scheduler, two_groups())
    schedule.load_state_dict(own | {"last_epoch": 4, "base_lrs": [1, 2], "_last_lr": [0.2, 0.4]})
    assert advance([schedule], 2) == pytest.approx(expected)


def test_subclasses_as_people_write_them_for_pytorch(torch):
    def run(library):
        kinds = library.optim.lr_scheduler

        class Counting(kinds.LRScheduler):
            count = 0

            def step(self, epoch=None):
                self.count += 1
                super().step(epoch)

            def get_lr(self):
                return [lr / (self.count + 1) for lr in self.base_lrs]

        class Noam(kinds._LRScheduler):
            def get_lr(self):
                return [lr * self._step_count**-0.5 for lr in self.base_lrs]

        class ByHand(kinds.LRScheduler):
            def step(self):
                self.last_epoch += 1
                for group in self.optimizer.param_groups:
                    group["lr"] = group["initial_lr"] / (self.last_epoch + 2)

        class Logging(kinds.ReduceLROnPlateau):
            def step(self, metrics):
                super().step(metrics)

        seen = []
        for kind in (Counting, Noam, ByHand, Logging):
            first, second = kind(two_groups(library)), kind(two_groups(library))
            seen += advance([first], 3)
            second.optimizer.load_state_dict(first.optimizer.state_dict())
            second.load_state_dict(first.state_dict())
            seen += advance([second], 12)
        return seen

    assert run(tg) == pytest.approx(run(torch))


@pytest.mark.parametrize("name", [name for name in MAKERS if name != "lambda"])
def test_a_group_added_under_a_schedule_as_in_pytorch(torch, name):
    def run(library):
        kinds, optimizer = library.optim.lr_scheduler, two_groups(library)
        first = MAKERS[name](kinds, optimizer)
        seen = advance([first], 2)
        optimizer.add_param_group({"params": [library.ones(1)], "lr": 3.0})
        seen += advance([first], 3)
        states = optimizer.state_dict(), first.state_dict()
        second = MAKERS[name](kinds, optimizer)
        for part, state in zip((optimizer, second), states):
            part.load_state_dict(state)
        return seen + advance([second], 4)

    assert run(tg) == pytest.approx(run(torch))


@pytest.mark.parametrize(
    ("name", "argument"), [("StepLR", 0), ("CosineAnnealingLR", 0), ("ReduceLROnPlateau", "low")]
)
def test_a_senseless_setting_is_refused(name, argument):
    with pytest.raises(ValueError, match=str(argument)):
        getattr(lr_scheduler, name)(two_groups(), argument)


def own_schedule(kinds, optimizer):
    class Halving(kinds.LRScheduler):
        def get_lr(self):
            return [group["lr"] / 2 for group in self.optimizer.param_groups]

    return Halving(optimizer)


CYCLES = {
    "one cycle": lambda k, o: k.OneCycleLR(o, [0.5, 3], 14),
    "three phases": lambda k, o: k.OneCycleLR(
        o, 2, None, 2, 7, 0.25, "linear", max_momentum=[0.9, 0.99], three_phase=True
    ),
    "steady momentum": lambda k, o: k.OneCycleLR(o, 2, 20, cycle_momentum=False, div_factor=3),
    "linear": lambda k, o: k.LinearLR(o, 0.5, 0.1, 6),
    "warm-up": lambda k, o: k.SequentialLR(
        o, [k.LinearLR(o, 0.1, 0.8, 3), k.CosineAnnealingLR(o, 9, 0.01)], [4]
    ),
    "four in turn": lambda k, o: k.SequentialLR(
        o,
        [k.ExponentialLR(o, 0.9), own_schedule(k, o), k.StepLR(o, 2), k.LambdaLR(o, Decay(0.5))],
        [2, 5, 9],
    ),
    "two cycles": lambda k, o: k.SequentialLR(o, [k.OneCycleLR(o, 1, 8) for _ in "ab"], [8]),
}


@pytest.mark.parametrize("order", ["mos", "oms", "mso"])  # make, and load optimizer and schedule
@pytest.mark.parametrize("name", CYCLES)
def test_cycles_and_sequences_follow_pytorch_across_saves(torch, tmp_path, name, order):
    def optimizer(library):
        groups = [{"params": [library.ones(1)], "lr": lr} for lr in (1.0, 2.0)]
        is_adam = name == "one cycle"
        return library.optim.Adam(groups) if is_adam else library.optim.SGD(groups, momentum=0.5)

    def settings(schedule):
        groups = schedule.optimizer.param_groups
        assert schedule.get_last_lr() == [group["lr"] for group in groups]
        return [x for g in groups for x in (g["lr"], *g.get("betas", [g.get("momentum")]))]

    ours = CYCLES[name](lr_scheduler, optimizer(tg))
    theirs = CYCLES[name](torch.optim.lr_scheduler, optimizer(torch))
    for step in range(14):
        if step % 3 == 1:
            tg.save((ours.optimizer.state_dict(), ours.state_dict()), tmp_path / "state")
            fresh, states = optimizer(tg), dict(zip("os", tg.load(tmp_path / "state")))
            for action in order:
                if action == "m":
                    ours = CYCLES[name](lr_scheduler, fresh)
                else:
                    (fresh if action == "o" else ours).load_state_dict(states[action])
        assert settings(ours) == pytest.approx(settings(theirs), rel=1e-9)
        for schedule in (ours, theirs):
            schedule.optimizer.step()
            schedule.step()


def test_mistakes_in_cycles_and_sequences_are_named():
    with pytest.raises(ValueError, match="total_steps, or epochs"):
        lr_scheduler.OneCycleLR(two_groups(), 1, epochs=3)
    with pytest.raises(ValueError, match="step 5, but the cycle has only 4"):
        rates(lr_scheduler.OneCycleLR(two_groups(), 1, 4), 5)
    with pytest.raises(ValueError, match="cycle_momentum=False"):
        lr_scheduler.OneCycleLR(tg.optim.Adagrad([tg.ones(1)]), 1, 4)
    first = LambdaLR(two_groups(), Decay(1))
    with pytest.raises(ValueError, match="one milestone fewer"):
        lr_scheduler.SequentialLR(first.optimizer, [first], [3])
    with pytest.raises(ValueError, match="of this optimizer"):
        lr_scheduler.SequentialLR(two_groups(), [first], [])


def in_turn(optimizer, **options):
    parts = [lr_scheduler.LinearLR(optimizer, 0.2, 1, 3), lr_scheduler.StepLR(optimizer, 2)]
    return lr_scheduler.SequentialLR(optimizer, parts, [3], **options)


@pytest.mark.parametrize("saved_after_step", [True, False])
@pytest.mark.parametrize(
    "make",
    [
        lambda o, **options: lr_scheduler.StepLR(o, 3, 0.1, **options),
        lambda o, **options: lr_scheduler.MultiStepLR(o, [0, 2, 2, 6], **options),
        lambda o, **options: lr_scheduler.ExponentialLR(o, 0.5, **options),
        lambda o, **options: lr_scheduler.CosineAnnealingLR(o, 4, 0.1, **options),
        lambda o, **options: lr_scheduler.LinearLR(o, 0.2, 0.9, **options),
        lambda o, **options: lr_scheduler.OneCycleLR(o, 3.0, 12, **options),
        lambda o, **options: LambdaLR(o, warmup_cosine(2, 10), **options),
        in_turn,
    ],
)
def test_resuming_by_last_epoch_continues_the_run(make, saved_after_step):
    whole = rates(make(two_groups()), 10)
    for last_epoch in range(8):
        schedule, resumed = make(two_groups()), two_groups()
        rates(schedule, last_epoch + saved_after_step)
        resumed.load_state_dict(schedule.optimizer.state_dict())
        found = rates(make(resumed, last_epoch=last_epoch), 9 - last_epoch)
        np.testing.assert_allclose(found, whole[last_epoch + 1 :])


def test_resuming_by_last_epoch_keeps_a_rate_that_was_changed_by_hand():
    optimizer = two_groups()
    rates(lr_scheduler.StepLR(optimizer, 3), 6)
    optimizer.param_groups[0]["lr"] = 0.5
    assert lr_scheduler.StepLR(optimizer, 3, last_epoch=5).get_last_lr()[0] == 0.5


@pytest.mark.parametrize(
    ("options", "scores", "rate"),
    [
        ({}, [-2, -2, -2], 0.1),
        ({"mode": "max"}, [-2, -2, -2], 0.1),
        ({"threshold": 0.1}, [-2, -2.1, -2.15], 0.1),
        ({"threshold": 0.1}, [-2, -2.1, -2.25], 1),
        ({"threshold": 0.1, "threshold_mode": "abs"}, [-2, -2.05, -2.15], 1),
        ({"threshold": 0.1, "threshold_mode": "abs", "mode": "max"}, [0.2, 0.25, 0.29], 0.1),
        ({"eps": 0.95}, [1, 1, 1], 1),
    ],
)
def test_a_plateau_is_found_for_scores_of_either_sign(options, scores, rate):
    schedule = lr_scheduler.ReduceLROnPlateau(two_groups(), patience=1, **options)
    for score in scores:
        schedule.step(tg.tensor(float(score), requires_grad=True))
    assert schedule.get_last_lr()[0] == pytest.approx(rate)


def test_a_plateau_state_without_the_newer_settings_loads():
    schedule = lr_scheduler.ReduceLROnPlateau(two_groups())
    state = schedule.state_dict() | {"best": 3.0}
    del state["threshold_mode"], state["eps"]
    schedule.load_state_dict(state)
    assert (schedule.best, schedule.threshold_mode) == (3, "rel")
