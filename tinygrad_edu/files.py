"""Replace a file atomically, and name the file in errors that come from parsing it."""

import contextlib
import errno
import os
import stat
from collections.abc import Iterator
from pathlib import Path


@contextlib.contextmanager
def replacing(path: str | os.PathLike[str]) -> Iterator[Path]:
    """Yield a temporary file to write. It replaces `path` only if the block succeeds.

    It gets the owner and permissions of the file that it replaces. A read-only file is refused.
    """
    target = Path(path).resolve()  # a link stays a link
    old = target.stat() if target.exists() else None
    if old and not stat.S_ISREG(old.st_mode):  # the rename would replace even a device
        raise OSError(f"cannot save to {path}: it is a folder or a device, not a file")
    if old and not (old.st_mode & 0o222 and os.access(target, os.W_OK)):
        advice = "the file is read-only, so make it writable or choose another name"
        raise PermissionError(errno.EACCES, advice, str(path))
    temporary = target.with_name(f".{os.urandom(8).hex()}.tmp")
    try:
        temporary.touch(0o600 if old else 0o666, exist_ok=False)
        like = old or temporary.stat()  # read it now, because the block may replace the file
        yield temporary
        with temporary.open("r+b") as file:
            os.fsync(file.fileno())  # or a power cut could keep the new name and lose the data
        _set_access(temporary, like)
        temporary.replace(target)
    except OSError as error:
        if not error.errno:
            raise
        raise OSError(error.errno, error.strerror, str(path)) from error  # the name the user knows
    finally:
        if temporary.exists():
            temporary.unlink()


def _set_access(path: Path, like: os.stat_result) -> None:
    """Give the file the owner and permissions of another file, and never wider access."""
    mode, now = stat.S_IMODE(like.st_mode), path.stat()
    if (now.st_uid, now.st_gid) != (like.st_uid, like.st_gid):
        try:  # only root can change a file's owner
            os.chown(path, like.st_uid if os.geteuid() == 0 else -1, like.st_gid)
        except OSError:
            mode &= ~stat.S_IRWXG  # these rights were meant for another group
    path.chmod(mode)


@contextlib.contextmanager
def reading(path: Path, prefix: str) -> Iterator[Path]:
    """Yield the path. A parsing error in the block gets `prefix` at the start of its message."""
    try:
        yield path
    except (ValueError, TypeError, LookupError, AttributeError, RuntimeError) as error:
        if str(path) in str(error):
            raise
        cause = f"it has no {error}" if isinstance(error, KeyError) else error
        raise ValueError(f"{prefix}: {cause}") from error
