"""Running a learner's code in this process, with no signal or thread, so that a browser can too."""

import builtins
import contextlib
import dis
import io
import sys
import traceback
import warnings
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from types import FrameType, ModuleType
from typing import Any

import numpy as np

from ..extras import import_extra

ENGINES = {"tinygrad_edu", "torch", "jax", "autograd"}
# `while True: pass` is one jump to itself, for which Python 3.11 reports no line.
SPIN = bytes([dis.opmap["JUMP_BACKWARD"], 1])


class Endless(BaseException):
    """Code ran past its budget. It is no `Exception`, which that code might catch."""


class Folder:
    """A folder's Python files as modules: read afresh, and kept out of `sys.modules`."""

    def __init__(self, path: Path) -> None:
        self.path = path.absolute()
        self.modules: dict[str, ModuleType] = {}
        self.files: set[str] = set()
        self.printed = io.StringIO()

    def load(self, name: str) -> ModuleType:
        if name not in self.modules:
            path = self.path / f"{name}.py"
            self.files.add(str(path))
            code = compile(path.read_bytes(), path, "exec")
            module = self.modules[name] = ModuleType(name)
            given = vars(builtins) | {"__import__": self._import}
            vars(module).update(__file__=str(path), __builtins__=given)
            sys.modules[name] = module  # only meanwhile: a dataclass looks for its module there
            try:
                exec(code, vars(module))
            finally:
                del sys.modules[name]
        return self.modules[name]

    def _import(self, name: str, *arguments: Any) -> Any:
        if name.partition(".")[0] in ENGINES:
            raise ImportError(f"the labs build on your own code, so they may not import {name}")
        if name == "hypothesis":
            import_extra(name, "testing")
        if name not in sys.stdlib_module_names and (self.path / f"{name}.py").is_file():
            return self.load(name)
        return builtins.__import__(name, *arguments)

    @contextlib.contextmanager
    def watched(self, budget: int) -> Iterator[None]:
        """Keep what the block prints, and stop it after `budget` lines of this folder's files."""
        lines_run: Counter[int] = Counter()

        def on_call(frame: FrameType, *_: Any) -> Any:
            if frame.f_code.co_filename not in self.files:
                return None
            lines_run[id(frame)] = 0
            frame.f_trace_opcodes = SPIN in frame.f_code.co_code
            return on_line

        def on_line(frame: FrameType, *_: Any) -> Any:
            nonlocal budget
            budget -= 1
            lines_run[id(frame)] += 1
            if budget < 0:  # the loop is in the open call that has run the most lines
                calls = [call for call, _ in traceback.walk_stack(frame)]
                ours = [call for call in calls if call.f_code.co_filename in self.files]
                loop = max(ours, key=lambda call: lines_run[id(call)])
                raise Endless(place(loop.f_code.co_filename, loop.f_lineno))
            return on_line

        self.printed, before = io.StringIO(), sys.gettrace()
        quiet = warnings.catch_warnings(action="ignore")
        with contextlib.redirect_stdout(self.printed), np.errstate(all="ignore"), quiet:
            sys.settrace(on_call)
            try:
                yield
            finally:
                sys.settrace(before)

    def describe(self, error: BaseException) -> str:
        """An error in plain words, with the learner's lines that led to it."""
        if isinstance(error, Endless):
            return f"This never seems to end. It was stopped in\n{error}"
        if isinstance(error, SyntaxError) and error.filename in self.files:
            return f"Python cannot read this: {error.msg}\n{place(error.filename, error.lineno)}"
        calls = traceback.extract_tb(error.__traceback__)
        places = [place(c.filename, c.lineno) for c in calls if c.filename in self.files]
        if isinstance(error, NotImplementedError) and places:
            return f"This is not written yet:\n{places[-1]}"
        what = traceback.format_exception_only(error)[0].strip()
        return "\n".join([what, *list(dict.fromkeys(places))[-3:]])


def place(file: str, line: int | None) -> str:
    """A line of a file, with its number."""
    lines = Path(file).read_text("utf-8", "replace").split("\n")
    text = "".join(lines[line - 1 : line]).strip() if line else ""
    return f"  {Path(file).name}, line {line or 1}: {text}"
