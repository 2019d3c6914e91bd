"""A run folder: everything that it takes to use a trained model, or to go on training it.

settings.json    the format's version, the task, its settings, and fingerprints of the data
tokenizer.json
metrics.csv      a row for each step
checkpoint-N/    after N steps: weights.safetensors to use, training.safetensors to go on
"""

import contextlib
import dataclasses
import hashlib
import json
import os
import re
import shutil
from collections.abc import Iterator
from pathlib import Path
from typing import Any, Self, TypeVar

import tinygrad_edu as tg
from tinygrad_edu import nn

from .settings import Settings, flag
from .text import PathName

FORMAT_VERSION = 1
SETTINGS, TOKENIZER, METRICS = "settings.json", "tokenizer.json", "metrics.csv"
WEIGHTS, TRAINING = "weights.safetensors", "training.safetensors"
_CHECKPOINT = re.compile(r"checkpoint-([0-9]+)")
_SCRATCH = ".incomplete"  # things are made here and then renamed, which happens whole or not at all

SomeSettings = TypeVar("SomeSettings", bound=Settings)


class Run:
    """A run folder. Get one from `Run.open` or `Run.for_training`."""

    def __init__(self, folder: PathName, description: dict[str, Any]) -> None:
        self.folder, self.description = Path(folder), description
        self.resumed = False  # whether training goes on from a checkpoint

    @classmethod
    def open(cls, folder: PathName, task: str | None = None) -> Self:
        """An existing run, which must be of the given task."""
        run = cls(folder, {})
        if not (run.folder / SETTINGS).is_file():
            why = f"there is no {SETTINGS} in it" if run.folder.exists() else "it does not exist"
            raise FileNotFoundError(f"{folder} is not a run folder: {why}")
        with run.reading(SETTINGS) as path:
            run.description = json.loads(path.read_text("utf-8-sig"))
            version, found = int(run.description["format_version"]), run.description.get("task")
        if version > FORMAT_VERSION:
            raise ValueError(
                f"{folder} has format version {version}, but this tinygrad-edu reads only up to "
                f"{FORMAT_VERSION}: upgrade it"
            )
        if task not in (None, found):
            raise ValueError(f"{folder} holds a {found}, but this needs a {task}")
        return run

    @classmethod
    def for_training(cls, folder: PathName, task: str, resume: bool, overwrite: bool) -> Self:
        """The run to go on with, or a new one. Nothing is written until `begin`."""
        if resume and overwrite:
            raise ValueError("--resume and --overwrite contradict each other: give one of them")
        new = cls(folder, {"format_version": FORMAT_VERSION, "task": task})
        if not new.folder.exists() or all(path.name == _SCRATCH for path in new.folder.iterdir()):
            return new
        if not (new.folder / SETTINGS).exists():
            raise FileExistsError(f"{folder} holds other files: give a new or empty folder")
        if not (resume or overwrite):
            raise FileExistsError(
                f"{folder} already holds a run: go on with --resume, replace it with --overwrite, "
                "or give another --out"
            )
        old = cls.open(folder, task if resume else None)  # refuses another program's settings.json
        old.resumed = resume and bool(old.checkpoints())
        return old if resume else new

    def settings(self, kind: type[SomeSettings], **given: Any) -> SomeSettings:
        """The run's settings. A new run takes the given ones, and a resumed run must have them."""
        with self.reading(SETTINGS):
            own = self.description.get("settings", {})
            kept = kind(**own)
        changes = {
            name: value for name, value in given.items() if value not in (None, own.get(name))
        }
        if self.resumed and changes:
            named = (f"{flag(name)} was {own.get(name)}, not {changes[name]}" for name in changes)
            raise ValueError(f"cannot resume {self.folder} with other settings: {'; '.join(named)}")
        return kind(**given) if changes else kept

    def begin(self, settings: Settings, data: dict[str, str], tokenizer: str) -> None:
        """Write a new run's first files. A resumed run checks that its data is the same."""
        fingerprints = {name: hashlib.sha256(data[name].encode()).hexdigest() for name in data}
        if self.resumed:
            with self.reading(SETTINGS):
                old = self.description["data"]
                changed = [name for name in data if old[name] != fingerprints[name]]
            if changed:
                what = " and ".join(changed)
                raise ValueError(f"cannot resume {self.folder}: not the same {what} as before")
            self._discard(self.checkpoints()[:-1])  # a crash may have left an older one
            return
        self.description |= {"settings": dataclasses.asdict(settings), "data": fingerprints}
        self.folder.mkdir(parents=True, exist_ok=True)
        self._discard(self.checkpoints())
        self._write(SETTINGS, json.dumps(self.description, indent=2))
        self._write(TOKENIZER, tokenizer)

    def _write(self, name: str, text: str) -> None:
        with self._scratch() as scratch:
            with open(scratch / name, "w", encoding="utf-8", newline="") as file:
                print(text, file=file, flush=True)
                os.fsync(file.fileno())
            os.replace(scratch / name, self.folder / name)

    @contextlib.contextmanager
    def reading(self, name: PathName) -> Iterator[Path]:
        """Gives a file's path, and blames that file for what goes wrong in making sense of it."""
        path = self.folder / name
        try:
            yield path
        except (ValueError, TypeError, LookupError, AttributeError, RuntimeError) as error:
            if str(path) in str(error):
                raise
            cause = f"it has no {error}" if isinstance(error, KeyError) else error
            raise ValueError(f"{path} is damaged, or not from this run: {cause}") from error

    def checkpoints(self) -> list[str]:
        """The complete checkpoints' names, the oldest first."""
        matches = (_CHECKPOINT.fullmatch(path.name) for path in self.folder.glob("checkpoint-*"))
        return [match[0] for match in sorted(filter(None, matches), key=lambda m: int(m[1]))]

    def latest(self, name: str) -> Path:
        """Where a file of the latest checkpoint lies, within the folder."""
        if not self.checkpoints():
            raise FileNotFoundError(f"{self.folder} has no checkpoint yet: train it with --resume")
        return Path(self.checkpoints()[-1], name)

    def load_weights(self, model: nn.Module) -> None:
        """Give the model the run's weights, and put it in evaluation mode."""
        with self.reading(self.latest(WEIGHTS)) as path:
            model.load_state_dict(tg.load(path))
        model.eval()

    def save(self, step: int, weights: dict[str, Any], training: dict[str, Any]) -> None:
        """Write a checkpoint. The one before it goes only once the new one is complete."""
        with self._scratch() as scratch:
            tg.save(weights, scratch / WEIGHTS)
            tg.save(training, scratch / TRAINING)
            scratch.rename(self.folder / f"checkpoint-{step}")
        self._discard(self.checkpoints()[:-1])

    def _discard(self, checkpoints: list[str]) -> None:
        with self._scratch() as scratch:  # renamed first, so that no half of one is ever found
            for checkpoint in checkpoints:
                (self.folder / checkpoint).rename(scratch / checkpoint)

    @contextlib.contextmanager
    def _scratch(self) -> Iterator[Path]:
        scratch = self.folder / _SCRATCH
        shutil.rmtree(scratch, ignore_errors=True)  # what a crash left behind
        scratch.mkdir()
        try:
            yield scratch
        finally:
            shutil.rmtree(scratch, ignore_errors=True)
