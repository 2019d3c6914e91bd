"""Keep a run folder consistent: allow one writer at a time, and change files atomically.

New files, called drafts, are written to .incomplete/. Renaming that folder to .complete/ commits
them all at once, and then they are moved into place. If the program dies while it moves them,
readers find the rest in .complete/. Outside these two folders, only the checkpoint that a commit
replaces is ever deleted. An empty file, .complete/checkpoint-N.replaced, names that checkpoint.
"""

import contextlib
import os
import re
import shutil
from collections.abc import Iterator
from pathlib import Path

LOCK, INCOMPLETE, COMPLETE = ".training.lock", ".incomplete", ".complete"
WEIGHTS, TRAINING, CHECKSUMS = "weights.safetensors", "training.safetensors", "checksums.json"
CHECKPOINT_FILES = WEIGHTS, TRAINING, CHECKSUMS
_REPLACED = ".replaced"  # an empty file checkpoint-N.replaced marks that checkpoint for deletion


@contextlib.contextmanager
def locked(folder: Path) -> Iterator[None]:
    """Lock the folder. The operating system releases the lock if this process is killed."""
    import filelock  # in a browser this import warns, so it waits until a lock is needed

    existed = folder.exists()
    folder.mkdir(parents=True, exist_ok=True)
    try:
        lock = filelock.FileLock(folder / LOCK).acquire(blocking=False)
    except filelock.Timeout:
        raise OSError(
            f"{folder} is in use by another training: wait for it, or give another folder"
        ) from None
    with lock:
        try:
            yield
        finally:
            with contextlib.suppress(OSError):
                (folder / LOCK).unlink()
                if not existed:
                    folder.rmdir()  # only if it is empty


def draft(folder: Path, name: str) -> Path:
    """Return the path at which to write a file that the next `commit` moves into the folder."""
    path = folder / INCOMPLETE / name
    path.parent.mkdir(parents=True, exist_ok=True)
    return path


def drop_drafts(folder: Path) -> None:
    """Delete what has not been committed."""
    shutil.rmtree(folder / INCOMPLETE, ignore_errors=True)


def commit(folder: Path, replaced: str | None = None) -> None:
    """Commit all drafts at once, and then delete the checkpoint named `replaced`."""
    if replaced:
        draft(folder, replaced + _REPLACED).touch()
    for drafts in (*folder.glob(f"{INCOMPLETE}/checkpoint-*/"), folder / INCOMPLETE):
        _flush(drafts)
    (folder / INCOMPLETE).rename(folder / COMPLETE)
    _flush(folder)
    finish_commit(folder)


def finish_commit(folder: Path, keep: str | None = None) -> None:
    """Move the committed files into place. It is safe to call this again after a crash.

    The checkpoint `keep` is in use, because its replacement was lost, and so is not deleted.
    """
    complete = folder / COMPLETE
    for marker in list(complete.glob(f"checkpoint-*{_REPLACED}")):
        if marker.stem != keep:
            _delete_checkpoint(folder / marker.stem)
        marker.unlink()  # before the move, because the new checkpoint may have the same name
    for new in [path for path in complete.rglob("*") if path.is_file()]:
        target = folder / new.relative_to(complete)
        target.parent.mkdir(exist_ok=True)
        if target.exists():
            shutil.copymode(target, new)  # a private file stays private
        new.replace(target)
    shutil.rmtree(complete, ignore_errors=True)


def _flush(folder: Path) -> None:
    """Write the folder's entries to the disk, so that a power cut cannot lose the new files."""
    with contextlib.suppress(OSError):  # Windows and some network drives cannot do this
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)


def _delete_checkpoint(path: Path) -> None:
    """Delete a checkpoint, but keep files that the user added, and the target of a link."""
    if path.is_symlink():
        path.unlink()
        return
    for name in CHECKPOINT_FILES:
        (path / name).unlink(missing_ok=True)
    with contextlib.suppress(OSError):
        path.rmdir()  # only if it is empty


def current(folder: Path, name: str) -> Path:
    """Return the path of the latest committed version of a file."""
    return path if (path := folder / COMPLETE / name).exists() else folder / name


def checkpoints(folder: Path) -> list[str]:
    """Return the names of the checkpoints that hold any file, the newest first."""
    found = [
        path
        for path in (*folder.glob("checkpoint-*"), *folder.glob(f"{COMPLETE}/checkpoint-*"))
        if step_of(path.name) and any((path / name).exists() for name in CHECKPOINT_FILES)
    ]
    found.sort(key=lambda path: (path.parent != folder, step_of(path.name), path.name))
    return [path.name for path in reversed(found)]


def step_of(checkpoint: str) -> int:
    """Return the step in a checkpoint's name, or 0 for any other name."""
    match = re.fullmatch(r"checkpoint-([0-9]+)(-new)*", checkpoint)
    return int(match[1]) if match else 0


def checkpoint_name(folder: Path, step: int, replaced: str | None) -> str:
    """Return a name for a new checkpoint that does not collide with any of the user's files."""
    name = f"checkpoint-{step}"
    while name != replaced and os.path.lexists(folder / name):
        name += "-new"
    return name
