"""Writing a run folder: starting a run, resuming one, and saving checkpoints.

Nothing in the folder changes before `start`, so a training that is refused leaves it as it was.
"""

import contextlib
import io
import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any, Self, TextIO

import tinygrad_edu as tg
from tinygrad_edu.distributed import ReduceOp
from tinygrad_edu.files import replacing

from . import checksums, folders, workers
from .folders import CHECKSUMS, TRAINING, WEIGHTS
from .runs import (
    ELSEWHERE,
    FORMAT_VERSION,
    LENGTHS,
    METRICS,
    SETTINGS,
    TOKENIZER,
    Run,
    SomeSettings,
)
from .text import PathName
from .training import Measurement

_METRICS_HEADER = ",".join([*Measurement._fields, "dev_loss"]) + "\n"


class RunWriter(Run):
    """The run that is being trained. Get one from `RunWriter.for_training`."""

    def __init__(self, folder: PathName, description: dict[str, Any]) -> None:
        super().__init__(folder, description)
        self.resumed = False  # whether training resumes from a checkpoint
        self.is_writer = workers.rank() == 0  # the other workers only read the folder
        self._own_checkpoint: str | None = None  # the only one that the next `save` may delete
        self._new_entries: dict[str, Any] = {}  # for settings.json, from `prepare`
        self._tokenizer = ""

    @classmethod
    @contextlib.contextmanager
    def for_training(
        cls, folder: PathName, task: str, resume: bool, overwrite: bool
    ) -> Iterator[Self]:
        """Yield the run to resume, or a new run. The folder is locked until the block ends."""
        new = {"format_version": FORMAT_VERSION, "task": task, "input": {}, "checkpoint": None}
        run = cls(folder, new)
        go_on, replace = run.switch("resume"), run.switch("overwrite")
        if resume and overwrite:
            raise ValueError(f"{go_on} and {replace} contradict each other: give one of them")
        if not run.is_writer:
            run.description, run.resumed = workers.from_first(None)
            run._require_same_checkpoint()
            yield run
            return
        with folders.locked(run.folder):
            if set(os.listdir(folder)) - {folders.LOCK, folders.INCOMPLETE}:
                if not folders.current(run.folder, SETTINGS).exists():
                    raise FileExistsError(
                        f"{folder} holds other files, and no {SETTINGS}: give a new or empty folder"
                    )
                if not (resume or overwrite):
                    raise FileExistsError(
                        f"{folder} already holds a run: go on with {go_on}, replace it with "
                        f"{replace}, or give another folder"
                    )
                old = Run.open(folder, task if resume else None)  # refuses a foreign settings.json
                run._own_checkpoint = old.description["checkpoint"]
                if resume:
                    run.description, run.resumed = old.description, bool(run._own_checkpoint)
            workers.from_first([run.description, run.resumed])
            run._require_same_checkpoint()
            try:
                yield run
            finally:
                folders.drop_drafts(run.folder)

    def _require_same_checkpoint(self) -> None:
        """Every worker reads the checkpoint, and another machine may have an outdated copy."""
        if self.resumed and workers.count() > 1:
            checkpoint = self.description["checkpoint"]
            with contextlib.suppress(FileNotFoundError):  # The comparison reports a missing copy.
                checkpoint = self.checkpoint()
            workers.require_same_file(folders.current(self.folder, f"{checkpoint}/{TRAINING}"))

    def origin(self, source: PathName | None) -> Run | None:
        """Return the run in `source` if training must start from its weights, or else None."""
        own, option = self.description.get("started_from"), self.flag("from_")
        name = None if source is None else ELSEWHERE + Path(os.path.abspath(source)).name
        if self.resumed:
            if name not in (None, own):
                raise self._other_settings(f"{option} was {own}, not {source}")
            return None
        if source is None:
            if own:
                raise ValueError(
                    f"{self.folder} has no checkpoint yet, and keeps no path: give {option} again"
                )
            return None
        self.description["started_from"] = name
        return Run.open(source, self.description["task"])

    def choose_settings(
        self, kind: type[SomeSettings], origin: Run | None, given: dict[str, Any]
    ) -> SomeSettings:
        """Combine the given settings with the stored ones.

        A setting that is not given comes from this run, or else from `origin`, or is the default.
        """
        if "settings" in self.description:
            settings = self.settings(kind).changed(**self.changes(given))
        elif origin:
            settings = origin.settings(kind).changed(**self.changes(given))
        else:
            settings = kind(**given)
        if origin:
            old, new = origin.settings(kind).architecture(), settings.architecture()
            for name in old:
                if old[name] != new[name]:
                    raise ValueError(
                        f"the weights in {origin.folder} are for {self.flag(name)} {old[name]}, "
                        f"not {new[name]}: give that value, or train without {self.flag('from_')}"
                    )
        return settings

    def changes(self, given: dict[str, Any]) -> dict[str, Any]:
        """Return the given settings that differ from the run's.

        Once there is a checkpoint, only the settings in `LENGTHS` may differ.
        """
        own = self.description.get("settings", {})
        new = {name: value for name, value in given.items() if value not in (None, own.get(name))}
        if self.resumed and (fixed := [name for name in new if name not in LENGTHS]):
            named = (f"{self.flag(name)} was {own.get(name)}, not {new[name]}" for name in fixed)
            raise self._other_settings("; ".join(named))
        return new

    def _other_settings(self, differences: str) -> ValueError:
        return ValueError(
            f"cannot resume {self.folder} with other settings: {differences}. Keep to the old "
            f"ones, train its weights in a new folder with {self.flag('from_')}, or start anew "
            f"with {self.switch('overwrite')}"
        )

    def prepare(self, settings: dict[str, Any], data: dict[str, str], tokenizer: str = "") -> None:
        """Remember what `start` will write. For a resumed run, check that the data is the same."""
        fingerprints = {name: checksums.of_text(data[name]) for name in data}
        own = [settings, fingerprints, tokenizer]
        if workers.combined(own != workers.from_first(own), ReduceOp.MAX):
            raise ValueError("the workers differ in data or settings: give all the same files")
        if self.resumed:
            with self.naming_in_errors(SETTINGS):
                old = self.description["data"]
                changed = [name for name in data if old[name] != fingerprints[name]]
            if changed:
                raise ValueError(
                    f"cannot resume {self.folder}: not the same {' and '.join(changed)} as before. "
                    f"Give what it began with, train its weights in a new folder with "
                    f"{self.flag('from_')}, or start anew with {self.switch('overwrite')}"
                )
        self._new_entries, self._tokenizer = {"settings": settings, "data": fingerprints}, tokenizer

    def start(self, step: int) -> None:
        """Write the run's first files, or bring those of a resumed run up to date."""
        if not self.is_writer:
            return
        metrics, checkpoint, sums = _METRICS_HEADER, None, {}
        if self.resumed:  # check everything first, because finishing a commit deletes a checkpoint
            metrics, checkpoint = self._metrics_until(step), self.checkpoint()
            names = [WEIGHTS, TRAINING, TOKENIZER] if self._tokenizer else [WEIGHTS, TRAINING]
            sums = {name: self.verify(name)[1] for name in names}
        folders.drop_drafts(self.folder)  # a crash may have left drafts, or an unfinished commit
        folders.finish_commit(self.folder, keep=checkpoint)
        if self._tokenizer and not self.resumed:
            sums[TOKENIZER] = checksums.of_file(self._draft(TOKENIZER, self._tokenizer + "\n"))
        self.description |= self._new_entries | {"format_version": FORMAT_VERSION}
        self.description["checksums"] = {TOKENIZER: sums.pop(TOKENIZER)} if self._tokenizer else {}
        self._draft(METRICS, metrics)
        self._draft(SETTINGS, checksums.dump_json(self.description))
        if checkpoint:
            self._draft_checksums(checkpoint, sums)
        # Another run's weights stay, with their files, until this one's first `save`.
        if self.resumed or not self._own_checkpoint:
            folders.commit(self.folder)

    def _metrics_until(self, step: int) -> str:
        """Return the text of metrics.csv up to the checkpoint. Later steps will be taken again."""
        stored = self._checksums(self.checkpoint()) if self.has_checksums else None
        with self.naming_in_errors(METRICS) as path:
            if not path.exists():
                return _METRICS_HEADER
            lines = path.read_text("utf-8-sig", errors="replace").splitlines()
            rows = lines[1 : stored["metrics_lines"] if stored else 1 + step]
            text = _METRICS_HEADER + "".join(row + "\n" for row in rows)
            if stored and checksums.of_text(text) != stored["checksums"][METRICS]:
                raise ValueError(f"{checksums.MISMATCH}, or delete it to go on without its rows")
        return text

    def _draft(self, name: str, text: str) -> Path:
        with replacing(draft := folders.draft(self.folder, name)) as path:
            path.write_text(text, "utf-8", newline="")
        return draft

    def _draft_checksums(self, checkpoint: str, sums: dict[str, str]) -> None:
        metrics = self._metrics_path().read_text("utf-8")
        content = {
            "run": self.identity(),
            "checksums": sums | {METRICS: checksums.of_text(metrics)},
            "metrics_lines": metrics.count("\n"),
        }
        self._draft(f"{checkpoint}/{CHECKSUMS}", checksums.dump_json(content))

    def _metrics_path(self) -> Path:
        draft = self.folder / folders.INCOMPLETE / METRICS
        return draft if draft.exists() else self.folder / METRICS

    @contextlib.contextmanager
    def metrics(self) -> Iterator[TextIO]:
        """Open metrics.csv for appending. It must be closed before a `save`, which may move it."""
        if not self.is_writer:
            yield io.StringIO()
            return
        with self._metrics_path().open("a", encoding="utf-8", newline="", buffering=1) as file:
            yield file
            os.fsync(file.fileno())

    def save(self, step: int, weights: dict[str, Any], training: dict[str, Any]) -> None:
        """Write a checkpoint. The previous one is deleted only after the new one is on the disk."""
        if not self.is_writer:
            return
        checkpoint, sums = folders.checkpoint_name(self.folder, step, self._own_checkpoint), {}
        for name, content in ((WEIGHTS, weights), (TRAINING, training)):
            tg.save(content, path := folders.draft(self.folder, f"{checkpoint}/{name}"))
            sums[name] = checksums.of_file(path)
        self._draft_checksums(checkpoint, sums)
        self.description["checkpoint"] = checkpoint
        self._draft(SETTINGS, checksums.dump_json(self.description))
        folders.commit(self.folder, replaced=self._own_checkpoint)
        self._own_checkpoint = checkpoint
