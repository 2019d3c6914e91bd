"""Runs a learner's code. It uses no signal, thread or subprocess, so it works in a browser."""

import ast
import builtins
import contextlib
import importlib.util
import sys
import traceback
import warnings
from collections.abc import Iterator
from importlib.machinery import ModuleSpec, SourceFileLoader
from pathlib import Path
from types import ModuleType
from typing import Any, TypeVar

import numpy as np

from ..extras import import_extra
from .isolation import Output, isolated, shorten

ENGINES = {"tinygrad_edu", "torch", "jax", "autograd"}
# A value that doubles in a loop would fill the memory long before the loop used up its budget.
MOST_BITS, MOST_ENTRIES = 100_000, 5_000_000
T = TypeVar("T")


class BudgetExceeded(BaseException):
    """The code used up its budget. It is not an `Exception`, which the code might catch."""


class Folder:
    """Loads a folder's Python files as new modules, which do not stay in `sys.modules`."""

    def __init__(self, path: Path) -> None:
        self.path = path.absolute()
        self.modules: dict[str, ModuleType] = {}  # the keys are file paths
        self.printed, self.budget = Output(), 0

    def load(self, name: str) -> ModuleType:
        if (file := str(self.path / f"{name}.py")) not in self.modules:
            # Tracebacks and warnings find the source lines through the module's spec.
            spec = ModuleSpec(name, SourceFileLoader(name, file), origin=file)
            module = self.modules[file] = importlib.util.module_from_spec(spec)
            given = vars(builtins) | {"__import__": self._import, "_tick": self._tick}
            given |= {"_tick_in_loop": self._tick_in_loop, "_check_size": _check_size}
            vars(module).update(__file__=file, __builtins__=given)
            tree = _Instrumenter().visit(ast.parse(Path(file).read_bytes(), file))
            # A dataclass looks up its module in sys.modules, so it must be there while it loads.
            sys.modules[name] = module
            try:
                exec(compile(ast.fix_missing_locations(tree), file, "exec"), vars(module))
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

    def _tick(self, cost: int = 1) -> bool:
        self.budget -= cost
        if self.budget < 0:
            raise BudgetExceeded("This never seems to end.")
        return True

    def _tick_in_loop(self) -> None:
        self._tick()
        for value in sys._getframe(1).f_locals.values():
            _check_size(value)

    @contextlib.contextmanager
    def limited(self, budget: int) -> Iterator[None]:
        """Run the block in isolation, and stop it after `budget` ticks."""
        # Printing is much slower than a loop's other work, so it costs more ticks.
        self.printed, self.budget = Output(lambda text: self._tick(10 + len(text) // 10)), budget
        no_warnings = warnings.catch_warnings(action="ignore")
        with isolated(self.printed), np.errstate(all="ignore"), no_warnings:
            yield

    def load_error(self, name: str, budget: int) -> str:
        """Load a module. Return a description of its error, or "" if there is none."""
        try:
            with self.limited(budget):
                self.load(name)
        except KeyboardInterrupt:
            raise
        except BaseException as error:
            return self.describe(error)
        return ""

    def describe(self, error: BaseException) -> str:
        """Describe an error in plain words, with the learner's lines that led to it."""
        if isinstance(error, SyntaxError) and error.filename in self.modules:
            return (
                f"Python cannot read this: {error.msg}\n{format_line(error.filename, error.lineno)}"
            )
        # A RecursionError has a thousand frames, so choose the few lines before reading any file.
        frames = traceback.walk_tb(error.__traceback__)
        calls = dict.fromkeys((frame.f_code.co_filename, line) for frame, line in frames)
        own = [(file, line) for file, line in calls if file in self.modules]
        places = [format_line(file, line) for file, line in own[-4:]]
        if isinstance(error, BudgetExceeded):
            return "\n".join([f"{error} It was stopped in", *places])
        if isinstance(error, NotImplementedError) and places:
            return f"This is not written yet:\n{places[-1]}"
        # A SyntaxError in generated code starts with indented lines that say where it is.
        message = next(part for part in traceback.format_exception_only(error) if part[0] != " ")
        return "\n".join([shorten(message.strip()), *places])


def _check_size(value: T) -> T:
    """Return the value, or stop the learner's code if the value has grown far too large."""
    if isinstance(value, int):
        too_large = value.bit_length() > MOST_BITS
    elif isinstance(value, np.ndarray):
        too_large = value.size > MOST_ENTRIES
    else:
        too_large = isinstance(value, (list, str, tuple, bytes)) and len(value) > MOST_ENTRIES
    if too_large:
        raise BudgetExceeded("This never seems to end, and a value keeps growing.")
    return value


class _Instrumenter(ast.NodeTransformer):
    """Inserts the calls that count function calls and loop iterations, and check values' sizes."""

    def visit(self, node: ast.AST) -> Any:
        self.generic_visit(node)
        if isinstance(node, ast.FunctionDef):
            node.body.insert(0, ast.Expr(_call("_tick")))
        elif isinstance(node, ast.For | ast.While):
            node.body.insert(0, ast.Expr(_call("_tick_in_loop")))
        elif isinstance(node, ast.comprehension):
            node.ifs.insert(0, _call("_tick"))
        elif isinstance(node, ast.AugAssign):
            node.value = _call("_check_size", node.value)
        elif isinstance(node, ast.BinOp) and isinstance(node.op, ast.Add | ast.Mult | ast.Pow):
            return ast.copy_location(_call("_check_size", node), node)
        return node


def _call(name: str, *arguments: ast.expr) -> ast.Call:
    return ast.Call(ast.Name(name, ast.Load()), list(arguments), [])


def format_line(file: str, line: int | None) -> str:
    """Format a line of a file with its number."""
    text = ""
    with contextlib.suppress(OSError):  # code that `exec` made has no file
        lines = Path(file).read_text("utf-8", "replace").split("\n")
        text = "".join(lines[line - 1 : line]).strip() if line else ""
    return f"  {Path(file).name}, line {line or 1}: {shorten(text)}"
