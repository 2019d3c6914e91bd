"""Training inside a run folder: validation, metrics, checkpoints, and going on after a stop."""

import contextlib
import math
import os
import signal
import sys
import threading
import time
from collections.abc import Callable, Iterator
from typing import TextIO

from tqdm import tqdm

import tinygrad_edu as tg

from .runs import METRICS, TRAINING, WEIGHTS, Run
from .training import Measurement, Trainer

SECONDS_BETWEEN_CHECKPOINTS = 120


def train_in_run(
    run: Run,
    trainer: Trainer,
    validate: Callable[[], float],
    validate_every: int,
    *,
    keep_best: bool,
    progress: bool,
    show_samples: Callable[[], str] = str,
) -> None:
    """Train to the end, from the latest checkpoint if the run is resumed.

    The model ends up with the run's weights: the last, or with `keep_best` those with the lowest
    validation loss. With `progress`, standard error shows how it goes.
    """
    model, total = trainer.model, trainer.recipe.steps
    best_loss, best_weights = math.inf, None
    if run.resumed:
        with run.reading(run.latest(TRAINING)) as path:
            state = tg.load(path)
            trainer.load_state_dict(state)
            best_loss = state["best_loss"]
        if best_loss < math.inf:
            best_weights = tg.load(run.folder / run.latest(WEIGHTS))
    saved_at = time.monotonic()
    with _metrics_file(run, trainer.step) as metrics, _deferred_interrupt() as interrupted:
        for measurement in trainer.steps("training" if progress else None):
            step, row = trainer.step, ",".join(f"{value:.7g}" for value in measurement) + ","
            if step % validate_every == 0 or step == total:
                model.eval()
                with tg.no_grad():
                    loss = validate()
                trainer.require_finite("validation loss", loss)
                row += f"{loss:.7g}"
                if keep_best and loss < best_loss:
                    best_loss = loss
                    best_weights = {name: x.clone() for name, x in model.state_dict().items()}
                if progress:
                    report = (
                        f"step {step}/{total}: loss {measurement.loss:.3f}, dev loss {loss:.3f}"
                    )
                    tqdm.write(report + show_samples(), file=sys.stderr)
            print(row, file=metrics, flush=True)

            stopping = interrupted.is_set()
            overdue = time.monotonic() - saved_at > SECONDS_BETWEEN_CHECKPOINTS
            if stopping or overdue or step % max(total // 10, 1) == 0 or step == total:
                os.fsync(metrics.fileno())
                state = {**trainer.state_dict(), "best_loss": best_loss}
                run.save(step, best_weights or model.state_dict(), state)
                saved_at = time.monotonic()
            if stopping:
                raise KeyboardInterrupt(
                    f"stopped and saved at step {step} of {total}: "
                    "to go on, run the same command with --resume"
                )
    run.load_weights(model)


def _metrics_file(run: Run, steps_done: int) -> TextIO:
    """The file, ready to be added to, without the rows of steps that a crash has undone."""
    path = run.folder / METRICS
    if steps_done and path.exists():
        os.truncate(path, sum(map(len, path.read_bytes().splitlines(True)[: 1 + steps_done])))
    else:
        header = ",".join([*Measurement._fields, "dev_loss"])
        path.write_text(header + "\n", "utf-8", newline="")
    return path.open("a", encoding="utf-8", newline="")


@contextlib.contextmanager
def _deferred_interrupt() -> Iterator[threading.Event]:
    """Let Ctrl-C set a flag, since weights that are half updated cannot be saved."""
    interrupted = threading.Event()

    def on_interrupt(*_: object) -> None:
        if interrupted.is_set():
            raise KeyboardInterrupt("stopped: --resume goes on from the last checkpoint")
        interrupted.set()

    with contextlib.ExitStack() as restore:
        if threading.current_thread() is threading.main_thread():  # only it receives signals
            restore.callback(
                signal.signal, signal.SIGINT, signal.signal(signal.SIGINT, on_interrupt)
            )
        yield interrupted
