"""Training inside a run folder: validation, metrics, checkpoints, and resuming."""

import contextlib
import math
import signal
import threading
import time
from collections.abc import Callable, Iterator
from typing import SupportsFloat

import tinygrad_edu as tg
from tinygrad_edu.distributed import ReduceOp

from . import workers
from .folders import TRAINING, WEIGHTS
from .run_writer import RunWriter
from .training import Measurement, Trainer, tell

SECONDS_BETWEEN_CHECKPOINTS = 120


class Stopped(KeyboardInterrupt):
    """A signal has stopped the training. A checkpoint was saved first."""

    def __init__(self, message: str, signal_number: int) -> None:
        super().__init__(message)
        self.signal_number = signal_number


def train_in_run(
    run: RunWriter,
    trainer: Trainer,
    validate: Callable[[], SupportsFloat] | None,
    validate_every: int,
    *,
    keep_best: bool,
    progress: bool,
    opening: str = "",
    show_samples: Callable[[], str] = str,
) -> None:
    """Train to the end, from the latest checkpoint if the run is resumed.

    At the end the model has the last weights or, with `keep_best`, those with the lowest validation
    loss. With `progress`, standard error shows the text `opening`, and then the losses.
    """
    model, total = trainer.model, trainer.recipe.steps
    best_loss, best_weights = math.inf, None
    progress = progress and run.is_writer
    if run.resumed:
        best_loss = _resume(run, trainer, validate_every, keep_best)
    if best_loss < math.inf:
        with run.reading(WEIGHTS) as path:
            best_weights = tg.load(path)
    workers.wait()  # until all have read the folder
    run.start(trainer.step)
    if progress and opening:
        tell(opening)

    def dev_loss(latest: Measurement) -> str:
        """Compute and report the validation loss. Return it as text for metrics.csv."""
        nonlocal best_loss, best_weights
        report = f"step {latest.step}/{total}: loss {latest.loss:.3f}"
        if validate is None:
            if progress:
                tell(report)
            return ""
        model.eval()
        with tg.no_grad(), tg.seeded(trainer.recipe.seed << 32):  # the same draws every time
            loss = float(validate())
        trainer.require_finite("validation loss", loss)
        if keep_best and loss < best_loss:
            best_loss = loss
            best_weights = {name: x.clone() for name, x in model.state_dict().items()}
        if progress:
            tell(f"{report}, dev loss {loss:.3f}{show_samples()}")
        return f"{loss:.7g}"

    steps = trainer.steps("training" if progress else None)
    with _deferred_signals() as signals, contextlib.closing(steps):
        while trainer.step < total:
            deadline = time.monotonic() + SECONDS_BETWEEN_CHECKPOINTS
            with run.metrics() as metrics:
                for latest in steps:
                    validating = latest.step % validate_every == 0 or latest.step == total
                    dev = dev_loss(latest) if validating and run.is_writer else ""
                    print(*(f"{value:.7g}" for value in latest), dev, sep=",", file=metrics)
                    at_a_tenth = latest.step % max(total // 10, 1) == 0
                    is_due = bool(signals) or at_a_tenth or time.monotonic() > deadline
                    if workers.combined(is_due, ReduceOp.MAX):  # a signal may reach one worker only
                        break
            state = {**trainer.state_dict(), "best_loss": best_loss, "keep_best": keep_best}
            run.save(trainer.step, best_weights or model.state_dict(), state)
            if number := workers.combined(signals[0] if signals else 0, ReduceOp.MAX):
                raise Stopped(
                    f"stopped and saved at step {trainer.step} of {total}: "
                    f"to go on, run it again with {run.switch('resume')}",
                    int(number),
                )
    if run.is_writer:
        run.load_weights(model)
    workers.copy_first(model.eval())


def _resume(run: RunWriter, trainer: Trainer, validate_every: int, keep_best: bool) -> float:
    """Load the checkpoint into the trainer, and return the lowest validation loss so far."""
    with run.reading(TRAINING) as path:
        state = tg.load(path)
        trainer.load_state_dict(state)
        best_loss = state["best_loss"]
    if trainer.step > (total := trainer.recipe.steps):
        raise ValueError(
            f"cannot resume {run.folder}: it has taken {trainer.step} steps, and these settings "
            f"end at step {total}. Ask for a longer run"
        )
    # Older checkpoints do not store keep_best. There it shows only after the first validation.
    has_validated = trainer.step >= min(validate_every, total)
    kept_best = state.get("keep_best", best_loss < math.inf or (keep_best and not has_validated))
    if kept_best != keep_best:
        raise ValueError(f"cannot resume {run.folder}: it began with keep_best={kept_best}")
    return best_loss


@contextlib.contextmanager
def _deferred_signals() -> Iterator[list[int]]:
    """Record stop signals for later, because half-updated weights must not be saved."""
    signals: list[int] = []

    def note(number: int, _: object) -> None:
        if number == signal.SIGINT and number in signals:  # other signals often arrive twice
            raise KeyboardInterrupt("stopped: you can resume from the last checkpoint")
        signals.append(number)

    with handling_stop_signals(note):
        yield signals


@contextlib.contextmanager
def handling_stop_signals(handler: Callable[[int, object], None]) -> Iterator[None]:
    """In this block, SIGINT (Ctrl-C), SIGTERM and SIGHUP call the handler."""
    with contextlib.ExitStack() as restore:
        if threading.current_thread() is threading.main_thread():  # only it receives signals
            for each in signal.Signals:
                stops = each.name in ("SIGINT", "SIGTERM", "SIGHUP")
                if stops and signal.getsignal(each) != signal.SIG_IGN:  # nohup ignores SIGHUP
                    restore.callback(signal.signal, each, signal.signal(each, handler))
        yield
