"""Keeps a learner's code from ending the process or disturbing it, so that the report arrives.

A browser has no subprocesses, so the code runs in our own process. This protects against
accidents. It is not a sandbox, and does not stop code that tries to get around it.
"""

import contextlib
import io
import os
import sys
import traceback
from collections.abc import Callable, Iterator
from typing import Any, NoReturn
from unittest import mock

KEPT_CHARACTERS, KEPT_LINES, LINE_LENGTH = 3000, 15, 500
# Under Pyodide, a recursion through operators can overflow the real stack before 1000 frames.
MOST_FRAMES = 300


class Output(io.TextIOBase):
    """A stream that keeps only the end of what is written to it, and cannot be closed."""

    def __init__(self, on_write: Callable[[str], object] = len) -> None:
        self.on_write, self.end = on_write, ""

    def write(self, text: str) -> int:
        self.end = (self.end + text)[-KEPT_CHARACTERS:]
        self.on_write(text)
        return len(text)

    def close(self) -> None:
        """Stay open, because later examples print to this stream too."""

    def last_lines(self) -> list[str]:
        return [shorten(line) for line in self.end.splitlines()[-KEPT_LINES:]]


def shorten(text: str, length: int = LINE_LENGTH) -> str:
    """Cut the middle out of a text that is longer than `length`."""
    return text if len(text) <= length else f"{text[: length // 2]} ... {text[-length // 2 :]}"


@contextlib.contextmanager
def isolated(output: Output) -> Iterator[None]:
    """Send what the block prints to `output`, give it no input, and turn exits into exceptions.

    The working directory, the standard file descriptors and the recursion limit are restored
    afterwards.
    """
    streams = dict.fromkeys(["stdout", "stderr", "__stdout__", "__stderr__"], output)
    # With a higher recursion limit, an endless recursion would crash Python.
    in_sys: dict[str, Any] = {
        **streams,
        "stdin": io.StringIO(),
        "setrecursionlimit": lambda limit: None,
    }
    with contextlib.ExitStack() as restore:
        restore.callback(os.chdir, os.getcwd())
        restore.callback(sys.setrecursionlimit, sys.getrecursionlimit())
        sys.setrecursionlimit(sum(1 for _ in traceback.walk_stack(sys._getframe())) + MOST_FRAMES)
        for descriptor in (1, 2):
            with contextlib.suppress(OSError):  # the command was started with this one closed
                copy = os.dup(descriptor)
                restore.callback(os.close, copy)
                restore.callback(os.dup2, copy, descriptor)
        restore.enter_context(mock.patch.multiple(sys, **in_sys))
        restore.enter_context(mock.patch.multiple(os, _exit=_exit, abort=_exit))
        yield


def _exit(status: int = 1) -> NoReturn:
    raise SystemExit(f"the code tried to end Python, with the status {status}")
