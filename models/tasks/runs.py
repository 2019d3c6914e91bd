"""A run folder: everything that it takes to use a trained model, or to go on training it.

settings.json    the format's version, the task, its settings and data, and the checkpoint's name
tokenizer.json   unless the model is a user's own
metrics.csv      a row for each step
checkpoint-N/    after N steps: weights.safetensors to use, training.safetensors to go on, and
                 checksums.json

This file reads a run folder, and `run_writer.py` writes one.
"""

import contextlib
import json
import os
import warnings
from pathlib import Path
from typing import Any, Self, TypeVar

import tinygrad_edu as tg
from tinygrad_edu import nn
from tinygrad_edu.files import reading

from . import checksums, folders
from .folders import CHECKSUMS, TRAINING, WEIGHTS
from .settings import Settings, flag
from .text import PathName

FORMAT_VERSION = 3
SETTINGS, TOKENIZER, METRICS = "settings.json", "tokenizer.json", "metrics.csv"
LENGTHS = "steps", "epochs"  # the only settings that may change once there is a checkpoint
ELSEWHERE = "<elsewhere>/"  # stands for the user's own folders, since people share a run
OWN_MODEL = "model of your own"  # the task that has no command

SomeSettings = TypeVar("SomeSettings", bound=Settings)


class Run:
    """A run folder. Get one from `Run.open`. `description` is the content of settings.json."""

    def __init__(self, folder: PathName, description: dict[str, Any]) -> None:
        self.folder, self.description = Path(folder), description

    @classmethod
    def open(cls, folder: PathName, task: str | None = None) -> Self:
        """An existing run, which must be of the given task."""
        run = cls(folder, {})
        if not folders.current(run.folder, SETTINGS).is_file():
            why = f"there is no {SETTINGS} in it" if run.folder.exists() else "it does not exist"
            if folders.step_of(run.folder.name) and (run.folder.parent / SETTINGS).exists():
                why = f"it is a checkpoint of the run {run.folder.parent}, so give that folder"
            raise FileNotFoundError(f"{folder} is not a run folder: {why}")
        with run.blaming(SETTINGS) as path:
            stored = json.loads(path.read_text("utf-8-sig"))
            if (version := int(stored["format_version"])) > FORMAT_VERSION:
                raise ValueError(
                    f"{path} has format version {version}, but this tinygrad-edu reads only up to "
                    f"{FORMAT_VERSION}: upgrade it"
                )
            has_checksum = version >= 3 or checksums.OWN in stored  # the version may be damaged
            run.description = checksums.verified(stored) if has_checksum else stored
            if version == 1:
                _upgrade_version_1(stored)
            if version < 3:
                stored["checkpoint"] = next(iter(folders.checkpoints(run.folder)), None)
            if (name := stored["checkpoint"]) and not folders.step_of(name):
                raise ValueError(f"{name!r} is not the name of a checkpoint")
        if task not in (None, found := stored.get("task")):
            raise ValueError(f"{folder} holds a {found}, but this needs a {task}")
        return run

    @property
    def has_checksums(self) -> bool:
        """Versions 1 and 2 of the format have none."""
        return self.description["format_version"] >= 3

    def flag(self, name: str) -> str:
        """What whoever trains this run calls a setting."""
        return name if self.description.get("task") == OWN_MODEL else flag(name)

    def switch(self, name: str) -> str:
        """How they turn an option on."""
        return f"{name}=True" if self.flag(name) == name else flag(name)

    def settings(self, kind: type[SomeSettings]) -> SomeSettings:
        """The settings that the run has stored."""
        with self.blaming(SETTINGS):
            return kind(**self.description["settings"])

    def input(self, **given: Any) -> dict[str, Any]:
        """These flags for reading the data, with the run's own for those that are None.

        They may change, as when a file is saved anew: a resumed run checks the data itself.
        """
        with self.blaming(SETTINGS):
            own = self.description["input"]
            own |= {name: value for name, value in given.items() if value is not None}
        return {name: own[name] for name in given if name in own}

    def identity(self) -> str:
        """A checksum of what stays the same throughout a run. Each of its checkpoints holds it."""
        stored = self.description
        settings = {name: x for name, x in stored["settings"].items() if name not in LENGTHS}
        return checksums.of_json([settings, stored["data"], stored.get("started_from")])

    def checkpoint(self) -> str:
        """The checkpoint that settings.json names. If that is gone, the run's newest other one."""
        if not (named := self.description["checkpoint"]):
            cure = f"train it with {self.switch('resume')}"
            raise FileNotFoundError(f"{self.folder} has no checkpoint yet: {cure}")
        if named in (present := folders.checkpoints(self.folder)):
            return named
        for other in present:
            try:
                self._checksums(other)
            except (OSError, ValueError):  # it is another run's, or half of a copy
                continue
            if folders.step_of(other) < folders.step_of(named):
                warnings.warn(f"{self.folder / named} is missing, so {other} is used", stacklevel=1)
            return other
        raise FileNotFoundError(
            f"{self.folder / named} is missing or empty: restore it from a copy, or start anew "
            f"with {self.switch('overwrite')}"
        )

    def _checksums(self, checkpoint: str) -> dict[str, Any]:
        """The content of the checkpoint's checksums.json."""
        with self.blaming(f"{checkpoint}/{CHECKSUMS}") as path:
            stored = checksums.verified(json.loads(path.read_text("utf-8-sig")))
            if stored["run"] != self.identity():
                raise ValueError("it was made with other settings or other data")
        return stored

    def verify(self, name: str) -> tuple[str, str]:
        """Check the tokenizer or a checkpoint's file. Return its path in the run and checksum."""
        relative, stored = name, self.description
        if name in (WEIGHTS, TRAINING):
            relative = f"{(checkpoint := self.checkpoint())}/{name}"
            stored = self._checksums(checkpoint) if self.has_checksums else {}
        with self.blaming(relative) as path:
            checksum = checksums.of_file(path)
            if self.has_checksums and checksum != stored["checksums"][name]:
                raise ValueError(checksums.MISMATCH)
        return relative, checksum

    def reading(self, name: str) -> contextlib.AbstractContextManager[Path]:
        """`blaming`, for a file that is verified first."""
        return self.blaming(self.verify(name)[0])

    def blaming(self, name: str) -> contextlib.AbstractContextManager[Path]:
        """Gives a file's path, and blames that file for what goes wrong in making sense of it."""
        path = folders.current(self.folder, name)
        return reading(path, f"{path} is damaged, or not from this run")

    def load_weights(self, model: nn.Module) -> None:
        """Give the model the run's weights, and put it in evaluation mode."""
        with self.reading(WEIGHTS) as path:
            model.load_state_dict(tg.load(path))
        model.eval()


def without_folders(source: PathName) -> str:
    """A hub's model by its name, and a local file or folder by the last part of its path."""
    path = Path(source)
    is_local = path.is_absolute() or path.parent.exists()
    return ELSEWHERE + Path(os.path.abspath(path)).name if is_local else os.fspath(source)


def _upgrade_version_1(description: dict[str, Any]) -> None:
    """Version 1 kept the columns among the settings, and no other flags for reading."""
    settings = description["settings"]
    own = {name: settings.pop(name) for name in list(settings) if name.endswith("_column")}
    if own:
        own["skip_rows"] = 0  # it took a header for a pair, and has to go on with the same pairs
    if settings.get("from_"):
        settings["from_"] = without_folders(settings["from_"])
    description |= {"format_version": 2, "input": own}
