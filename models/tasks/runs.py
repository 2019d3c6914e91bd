"""A run folder: everything that is needed to use a trained model, or to resume its training.

settings.json    the format's version, the task, its settings and data, and the checkpoint's name
tokenizer.json   unless the model is a user's own
metrics.csv      a row for each step
checkpoint-N/    after N steps: weights.safetensors to use, training.safetensors to resume, and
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
ELSEWHERE = "<elsewhere>/"  # replaces the user's local paths, because a run may be shared
OWN_MODEL = "model of your own"  # the task that has no command

SomeSettings = TypeVar("SomeSettings", bound=Settings)


class Run:
    """A run folder. Get one from `Run.open`. `description` is the content of settings.json."""

    def __init__(self, folder: PathName, description: dict[str, Any]) -> None:
        self.folder, self.description = Path(folder), description

    @classmethod
    def open(cls, folder: PathName, task: str | None = None) -> Self:
        """Open an existing run. If `task` is given, the run must be for that task."""
        run = cls(folder, {})
        if not folders.current(run.folder, SETTINGS).is_file():
            why = f"there is no {SETTINGS} in it" if run.folder.exists() else "it does not exist"
            if folders.step_of(run.folder.name) and (run.folder.parent / SETTINGS).exists():
                why = f"it is a checkpoint of the run {run.folder.parent}, so give that folder"
            raise FileNotFoundError(f"{folder} is not a run folder: {why}")
        with run.naming_in_errors(SETTINGS) as path:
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
        """Whether the run has checksums. Versions 1 and 2 of the format have none."""
        return self.description["format_version"] >= 3

    @property
    def is_compiled(self) -> bool:
        """Whether the run began with compiled steps. Versions 1 and 2 of the format never did."""
        return bool(self.description.get("compiled"))

    def flag(self, name: str) -> str:
        """Return a setting's name for a message: a flag, or a keyword for a user's own model."""
        return name if self.description.get("task") == OWN_MODEL else flag(name)

    def switch(self, name: str) -> str:
        """Return how the user turns an option on, such as `--resume` or `resume=True`."""
        return f"{name}=True" if self.flag(name) == name else flag(name)

    def settings(self, kind: type[SomeSettings]) -> SomeSettings:
        """Return the settings that the run has stored."""
        with self.naming_in_errors(SETTINGS):
            return kind(**self.description["settings"])

    def input(self, **given: Any) -> dict[str, Any]:
        """Store and return the flags for reading the data. For a None, return the stored value.

        These flags may change, for example if a file is saved in another encoding. That is safe,
        because a resumed run checks the data itself.
        """
        with self.naming_in_errors(SETTINGS):
            own = self.description["input"]
            own |= {name: value for name, value in given.items() if value is not None}
        return {name: own[name] for name in given if name in own}

    def identity(self) -> str:
        """Return a checksum of the run's fixed settings and data. Every checkpoint stores it."""
        stored = self.description
        settings = {name: x for name, x in stored["settings"].items() if name not in LENGTHS}
        return checksums.of_json([settings, stored["data"], stored.get("started_from")])

    def checkpoint(self) -> str:
        """Return the checkpoint that settings.json names or, if it is missing, the newest one."""
        if not (named := self.description["checkpoint"]):
            advice = f"train it with {self.switch('resume')}"
            raise FileNotFoundError(f"{self.folder} has no checkpoint yet: {advice}")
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
        with self.naming_in_errors(f"{checkpoint}/{CHECKSUMS}") as path:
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
        with self.naming_in_errors(relative) as path:
            checksum = checksums.of_file(path)
            if self.has_checksums and checksum != stored["checksums"][name]:
                raise ValueError(checksums.MISMATCH)
        return relative, checksum

    def reading(self, name: str) -> contextlib.AbstractContextManager[Path]:
        """Verify a file's checksum, and then act like `naming_in_errors`."""
        return self.naming_in_errors(self.verify(name)[0])

    def naming_in_errors(self, name: str) -> contextlib.AbstractContextManager[Path]:
        """Yield a file's path. An error inside the block is reported as damage to that file."""
        path = folders.current(self.folder, name)
        return reading(path, f"{path} is damaged, or not from this run")

    def load_weights(self, model: nn.Module) -> None:
        """Load the run's weights into the model, and put it in evaluation mode."""
        with self.reading(WEIGHTS) as path:
            model.load_state_dict(tg.load(path))
        model.eval()


def without_folders(source: PathName) -> str:
    """Return a hub name as it is. Of a local path, keep only the last part."""
    path = Path(source)
    is_local = path.is_absolute() or path.parent.exists()
    return ELSEWHERE + Path(os.path.abspath(path)).name if is_local else os.fspath(source)


def _upgrade_version_1(description: dict[str, Any]) -> None:
    """Version 1 kept the columns among the settings, and no other flags for reading."""
    settings = description["settings"]
    own = {name: settings.pop(name) for name in list(settings) if name.endswith("_column")}
    if own:
        own["skip_rows"] = 0  # version 1 read a header as a pair, and the data must not change
    if settings.get("from_"):
        settings["from_"] = without_folders(settings["from_"])
    description |= {"format_version": 2, "input": own}
