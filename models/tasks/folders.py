"""Keeping a run folder whole: one writer at a time, and several files that change as one.

New files are made in .incomplete/. One rename to .complete/ makes them all count, and then they
move into place. If the program dies on the way, readers find the rest in .complete/.
"""

import contextlib
import re
import shutil
from collections.abc import Iterator
from pathlib import Path

import filelock

LOCK, INCOMPLETE, COMPLETE = ".training.lock", ".incomplete", ".complete"


@contextlib.contextmanager
def locked(folder: Path) -> Iterator[None]:
    """Have the folder to ourselves. The system frees the lock if we are killed."""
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
    """Where to make a file that the next `commit` is to put into the folder."""
    path = folder / INCOMPLETE / name
    path.parent.mkdir(parents=True, exist_ok=True)
    return path


def commit(folder: Path) -> None:
    """Let all drafts count at once. A checkpoint among them replaces the one before."""
    (folder / INCOMPLETE).rename(folder / COMPLETE)
    tidy(folder)


def tidy(folder: Path) -> None:
    """Move what is committed into place, and drop drafts and older checkpoints."""
    shutil.rmtree(folder / INCOMPLETE, ignore_errors=True)
    for old in _checkpoints(folder)[:-1]:  # renamed first, so that no half of one is ever found
        old.rename(draft(folder, old.name))
    for new in list(folder.glob(f"{COMPLETE}/*")):
        if (folder / new.name).exists():
            shutil.copymode(folder / new.name, new)  # what was private stays so
        new.replace(folder / new.name)
    for name in (COMPLETE, INCOMPLETE):
        shutil.rmtree(folder / name, ignore_errors=True)


def current(folder: Path, name: str) -> Path:
    """Where the file of this name that counts now lies."""
    return path if (path := folder / COMPLETE / name).exists() else folder / name


def checkpoint(folder: Path) -> Path | None:
    """The checkpoint that counts now, if there is one."""
    return next(reversed(_checkpoints(folder)), None)


def _checkpoints(folder: Path) -> list[Path]:
    """The oldest first."""
    found = [path for path in folder.glob("*") if re.fullmatch("checkpoint-[0-9]+", path.name)]
    found.sort(key=lambda path: int(path.name.removeprefix("checkpoint-")))
    return [*found, *folder.glob(f"{COMPLETE}/checkpoint-*")]
