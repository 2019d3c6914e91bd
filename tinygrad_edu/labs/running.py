"""Runs a learner's code. It uses no signal, thread or subprocess, so it works in a browser."""

import ast
import builtins
import contextlib
import importlib.util
import io
import sys
import traceback
import warnings
from collections.abc import Iterator
from importlib.machinery import ModuleSpec, SourceFileLoader
from pathlib import Path
from types import ModuleType
from typing import Any
from unittest import mock

import numpy as np

from ..extras import import_extra

ENGINES = {"tinygrad_edu", "torch", "jax", "autograd"}


class BudgetExceeded(BaseException):
    """The code used up its budget. It is not an `Exception`, which the code might catch."""


class Folder:
    """Loads a folder's Python files as new modules, which do not stay in `sys.modules`."""

    def __init__(self, path: Path) -> None:
        self.path = path.absolute()
        self.modules: dict[str, ModuleType] = {}  # the keys are file paths
        self.printed, self.budget = io.StringIO(), 0

    def load(self, name: str) -> ModuleType:
        if (file := str(self.path / f"{name}.py")) not in self.modules:
            # Tracebacks and warnings find the source lines through the module's spec.
            spec = ModuleSpec(name, SourceFileLoader(name, file), origin=file)
            module = self.modules[file] = importlib.util.module_from_spec(spec)
            given = vars(builtins) | {"__import__": self._import, "_tick": self._tick}
            vars(module).update(__file__=file, __builtins__=given)
            tree = _with_ticks(ast.parse(Path(file).read_bytes(), file))
            # A dataclass looks up its module in sys.modules, so it must be there while it loads.
            sys.modules[name] = module
            try:
                exec(compile(tree, file, "exec"), vars(module))
            finally:
                del sys.modules[name]
        return self.modules[file]

    def _import(self, name: str, *arguments: Any) -> ModuleType:
        if name.partition(".")[0] in ENGINES:
            raise ImportError(f"the labs build on your own code, so they may not import {name}")
        if name == "hypothesis":
            import_extra(name, "testing")
        if name not in sys.stdlib_module_names and (self.path / f"{name}.py").is_file():
            return self.load(name)
        return builtins.__import__(name, *arguments)

    def _tick(self) -> bool:
        self.budget -= 1
        if self.budget < 0:
            raise BudgetExceeded
        return True

    @contextlib.contextmanager
    def limited(self, budget: int) -> Iterator[None]:
        """Capture what the block prints, give it no input, and stop it after `budget` ticks."""
        self.printed, self.budget = io.StringIO(), budget
        streams = mock.patch.multiple(sys, stdin=io.StringIO(), stdout=self.printed)
        with streams, np.errstate(all="ignore"), warnings.catch_warnings(action="ignore"):
            yield

    def describe(self, error: BaseException) -> str:
        """Describe an error in plain words, with the learner's lines that led to it."""
        if isinstance(error, SyntaxError) and error.filename in self.modules:
            return (
                f"Python cannot read this: {error.msg}\n{format_line(error.filename, error.lineno)}"
            )
        calls = [c for c in traceback.extract_tb(error.__traceback__) if c.filename in self.modules]
        places = list(dict.fromkeys(format_line(call.filename, call.lineno) for call in calls))
        if isinstance(error, BudgetExceeded):
            return "\n".join(["This never seems to end. It was stopped in", *places])
        if isinstance(error, NotImplementedError) and places:
            return f"This is not written yet:\n{places[-1]}"
        return "\n".join([traceback.format_exception_only(error)[0].strip(), *places[-3:]])


def _with_ticks(tree: ast.Module) -> ast.Module:
    """Insert a call of `_tick()` into each function and loop, to detect endless loops."""
    for node in ast.walk(tree):
        if isinstance(node, ast.FunctionDef | ast.For | ast.While):
            node.body.insert(0, ast.Expr(ast.Call(ast.Name("_tick", ast.Load()), [], [])))
        elif isinstance(node, ast.comprehension):
            node.ifs.insert(0, ast.Call(ast.Name("_tick", ast.Load()), [], []))
    return ast.fix_missing_locations(tree)


def format_line(file: str, line: int | None) -> str:
    """Format a line of a file with its number."""
    lines = Path(file).read_text("utf-8", "replace").split("\n")
    text = "".join(lines[line - 1 : line]).strip() if line else ""
    return f"  {Path(file).name}, line {line or 1}: {text}"
