"""A run folder: everything that it takes to use a trained model, or to go on training it.

settings.json    the format's version, the task, its settings, and how its data is read and known
tokenizer.json   unless the model is a user's own
metrics.csv      a row for each step
checkpoint-N/    after N steps: weights.safetensors to use, training.safetensors to go on
"""

import contextlib
import hashlib
import io
import json
import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any, Self, TextIO, TypeVar

import tinygrad_edu as tg
from tinygrad_edu import nn
from tinygrad_edu.distributed import ReduceOp
from tinygrad_edu.files import reading, replacing

from . import folders, workers
from .settings import Settings, flag
from .text import PathName
from .training import Measurement

FORMAT_VERSION = 2
SETTINGS, TOKENIZER, METRICS = "settings.json", "tokenizer.json", "metrics.csv"
WEIGHTS, TRAINING = "weights.safetensors", "training.safetensors"
ELSEWHERE = "<elsewhere>/"  # stands for the user's own folders, since people share a run
OWN_MODEL = "model of your own"  # the task that has no command

SomeSettings = TypeVar("SomeSettings", bound=Settings)


class Run:
    """A run folder. Get one from `Run.open` or `Run.for_training`."""

    def __init__(self, folder: PathName, description: dict[str, Any]) -> None:
        self.folder, self.description = Path(folder), description
        self.resumed = False  # whether training goes on from a checkpoint
        self.is_writer = workers.rank() == 0  # the other workers only read the folder

    @classmethod
    def open(cls, folder: PathName, task: str | None = None) -> Self:
        """An existing run, which must be of the given task."""
        run = cls(folder, {})
        if not run.path(SETTINGS).is_file():
            why = f"there is no {SETTINGS} in it" if run.folder.exists() else "it does not exist"
            raise FileNotFoundError(f"{folder} is not a run folder: {why}")
        with run.reading(SETTINGS) as path:
            run.description = json.loads(path.read_text("utf-8-sig"))
            version, found = int(run.description["format_version"]), run.description.get("task")
            if version == 1:
                _upgrade(run.description)
        if version > FORMAT_VERSION:
            raise ValueError(
                f"{folder} has format version {version}, but this tinygrad-edu reads only up to "
                f"{FORMAT_VERSION}: upgrade it"
            )
        if task not in (None, found):
            raise ValueError(f"{folder} holds a {found}, but this needs a {task}")
        return run

    @classmethod
    @contextlib.contextmanager
    def for_training(
        cls, folder: PathName, task: str, resume: bool, overwrite: bool
    ) -> Iterator[Self]:
        """The run to go on with, or a new one. No other training can have the folder meanwhile."""
        run = cls(folder, {"format_version": FORMAT_VERSION, "task": task, "input": {}})
        go_on, replace = run.switch("resume"), run.switch("overwrite")
        if resume and overwrite:
            raise ValueError(f"{go_on} and {replace} contradict each other: give one of them")
        if not run.is_writer:
            run.description, run.resumed = workers.from_first(None)
            yield run
            return
        with folders.locked(run.folder):
            if set(os.listdir(folder)) - {folders.LOCK, folders.INCOMPLETE}:
                if not run.path(SETTINGS).exists():
                    raise FileExistsError(f"{folder} holds other files: give a new or empty folder")
                if not (resume or overwrite):
                    raise FileExistsError(
                        f"{folder} already holds a run: go on with {go_on}, replace it with "
                        f"{replace}, or give another folder"
                    )
                old = cls.open(folder, task if resume else None)  # refuses a foreign settings.json
                old.resumed = resume and bool(folders.checkpoint(old.folder))
                run = old if resume else run
            folders.tidy(run.folder)  # after a crash
            workers.from_first([run.description, run.resumed])
            try:
                yield run
            finally:
                folders.tidy(run.folder)

    def flag(self, name: str) -> str:
        """What whoever trains this run calls a setting."""
        return name if self.description.get("task") == OWN_MODEL else flag(name)

    def switch(self, name: str) -> str:
        """How they turn an option on."""
        return f"{name}=True" if self.flag(name) == name else flag(name)

    def settings(self, kind: type[SomeSettings], **given: Any) -> SomeSettings:
        """The run's settings, and the given ones in their place until there is a checkpoint."""
        if "settings" not in self.description:
            return kind(**given)
        with self.reading(SETTINGS):
            kept = kind(**self.description["settings"])
        return kept.changed(**self.changes(given))

    def changes(self, given: dict[str, Any]) -> dict[str, Any]:
        """The given settings that differ from the run's. Once it has a checkpoint, none may."""
        own = self.description.get("settings", {})
        new = {name: value for name, value in given.items() if value not in (None, own.get(name))}
        if self.resumed and new:
            named = (f"{self.flag(name)} was {own.get(name)}, not {new[name]}" for name in new)
            raise ValueError(
                f"cannot resume {self.folder} with other settings: {'; '.join(named)}. "
                f"Keep to the old ones, or start anew with {self.switch('overwrite')}"
            )
        return new

    def input(self, **given: Any) -> dict[str, Any]:
        """These flags for reading the data, with the run's own for those that are None.

        They may change, as when a file is saved anew: `begin` checks the data itself.
        """
        with self.reading(SETTINGS):
            own = self.description["input"]
            own |= {name: value for name, value in given.items() if value is not None}
        return {name: own[name] for name in given if name in own}

    def begin(self, settings: dict[str, Any], data: dict[str, str], tokenizer: str = "") -> None:
        """Write a run's first files. A resumed run checks that its data is the same."""
        fingerprints = {name: hashlib.sha256(data[name].encode()).hexdigest() for name in data}
        own = [settings, fingerprints, tokenizer]
        if workers.combined(own != workers.from_first(own), ReduceOp.MAX):
            raise ValueError("the workers differ in data or settings: give all the same files")
        if not self.is_writer:
            return
        files = {TOKENIZER: tokenizer} if tokenizer else {}
        rows = [",".join([*Measurement._fields, "dev_loss"])]
        if self.resumed:
            with self.reading(SETTINGS):
                old = self.description["data"]
                changed = [name for name in data if old[name] != fingerprints[name]]
            if changed:
                raise ValueError(
                    f"cannot resume {self.folder}: not the same {' and '.join(changed)} as before. "
                    f"Give what it began with, or start anew with {self.switch('overwrite')}"
                )
            files, done = {}, int(self.path(WEIGHTS).parent.name.removeprefix("checkpoint-"))
            if self.path(METRICS).exists():  # a crash undoes the steps since the checkpoint
                rows += self.path(METRICS).read_text("utf-8").splitlines()[1 : 1 + done]
        self.description |= {"settings": settings, "data": fingerprints}
        files |= {SETTINGS: json.dumps(self.description, indent=2), METRICS: "\n".join(rows)}
        for name, text in files.items():
            with replacing(folders.draft(self.folder, name)) as path:
                path.write_text(text + "\n", "utf-8", newline="")
        # Another run's weights stay, with their files, until this one's first `save`.
        if self.resumed or not folders.checkpoint(self.folder):
            folders.commit(self.folder)

    def path(self, name: str) -> Path:
        """Where one of the run's files lies. The weights are those of the latest checkpoint."""
        if name not in (WEIGHTS, TRAINING):
            return folders.current(self.folder, name)
        if not (checkpoint := folders.checkpoint(self.folder)):
            cure = f"train it with {self.switch('resume')}"
            raise FileNotFoundError(f"{self.folder} has no checkpoint yet: {cure}")
        return checkpoint / name

    def reading(self, name: str) -> contextlib.AbstractContextManager[Path]:
        """Gives a file's path, and blames that file for what goes wrong in making sense of it."""
        path = self.path(name)
        return reading(path, f"{path} is damaged, or not from this run")

    def load_weights(self, model: nn.Module) -> None:
        """Give the model the run's weights, and put it in evaluation mode."""
        with self.reading(WEIGHTS) as path:
            model.load_state_dict(tg.load(path))
        model.eval()

    @contextlib.contextmanager
    def metrics(self) -> Iterator[TextIO]:
        """The file to add rows to. It must be closed before a `save`, which may move it."""
        if not self.is_writer:
            yield io.StringIO()
            return
        draft = self.folder / folders.INCOMPLETE / METRICS
        path = draft if draft.exists() else self.path(METRICS)
        with path.open("a", encoding="utf-8", newline="", buffering=1) as file:
            yield file
            os.fsync(file.fileno())

    def save(self, step: int, weights: dict[str, Any], training: dict[str, Any]) -> None:
        """Write a checkpoint. The one before it goes only once the new one is complete."""
        if not self.is_writer:
            return
        for name, content in ((WEIGHTS, weights), (TRAINING, training)):
            tg.save(content, folders.draft(self.folder, f"checkpoint-{step}/{name}"))
        folders.commit(self.folder)


def without_folders(source: PathName) -> str:
    """A hub's model by its name, and a local file or folder by the last part of its path."""
    path = Path(source)
    is_local = path.is_absolute() or path.parent.exists()
    return ELSEWHERE + Path(os.path.abspath(path)).name if is_local else os.fspath(source)


def _upgrade(description: dict[str, Any]) -> None:
    """Version 1 kept the columns among the settings, and no other flags for reading."""
    settings = description["settings"]
    own = {name: settings.pop(name) for name in list(settings) if name.endswith("_column")}
    if own:
        own["skip_rows"] = 0  # it took a header for a pair, and has to go on with the same pairs
    if settings.get("from_"):
        settings["from_"] = without_folders(settings["from_"])
    description |= {"format_version": FORMAT_VERSION, "input": own}
