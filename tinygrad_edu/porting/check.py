"""Find the PyTorch names that a program uses and tinygrad-edu lacks, without running it."""

import ast
import difflib
import inspect
import json
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from .imports import modules_as_torch
from .lacking import LACKING, Absent, advice

_LIBRARIES = "torch", "torchtext", "torchvision"
# Methods that we lack, with names that hardly anything but a tensor has.
_METHODS = """
    addmm aminmax baddbmm erfinv histc index_copy index_put kthvalue masked_scatter tensor_split
    to_dense unique_consecutive
""".split()  # noqa: SIM905


def lacking_in(script: Path) -> Iterator[str]:
    """Yield a message for each such use, in a script or notebook and its local modules."""
    files, modules = [script], modules_as_torch()
    for file in files:  # the list grows as imports are found
        reader = _Reader(modules)
        for place, source in _sources(file):
            try:
                reader.visit(ast.parse(source))
            except SyntaxError as error:
                raise ValueError(f"{place}:{error.lineno}: {error.msg}") from error
            yield from (f"{place}:{line}: {text}" for line, text in sorted(reader.found))
            reader.found.clear()
        for level, name in reader.imported:
            folder = file.joinpath(*[".."] * level).resolve() if level else script.parent
            for part in filter(None, name.split(".")):
                folder /= part
                for own in (folder / "__init__.py", folder.with_name(f"{part}.py")):
                    if own.is_file() and not any(map(own.samefile, files)):
                        files.append(own)


def _sources(file: Path) -> Iterator[tuple[str, str | bytes]]:
    if file.suffix != ".ipynb":
        yield str(file), file.read_bytes()
        return
    for number, cell in enumerate(json.loads(file.read_bytes()).get("cells", []), 1):
        source = "".join(cell["source"])
        if cell["cell_type"] == "code" and not re.match(r"%%(?!time|capture)", source):
            yield (
                f"{file}, cell {number}",
                re.sub(r"(?m)^([ \t]*)[%!](?![ =]).*", r"\1pass", source),
            )


class _Reader(ast.NodeVisitor):
    def __init__(self, modules: dict[str, Any]) -> None:
        self.modules = modules
        self.meanings: dict[str, str] = {}  # such as "F": "torch.nn.functional"
        self.imported: list[tuple[int, str]] = []  # each with the number of dots before it
        self.found: set[tuple[int, str]] = set()

    def visit_Import(self, node: ast.Import) -> None:
        for alias in node.names:
            top = alias.name.partition(".")[0]
            self.note_import(alias, alias.name, 0)
            self.meanings[alias.asname or top] = alias.name if alias.asname else top

    def visit_ImportFrom(self, node: ast.ImportFrom) -> None:
        for alias in node.names:
            path = f"{'.' * node.level}{node.module or ''}.{alias.name}".removesuffix(".*")
            self.note_import(alias, path, node.level)
            self.meanings[alias.asname or alias.name] = path

    def note_import(self, alias: ast.alias, path: str, level: int) -> None:
        self.imported.append((level, path))
        if path.startswith("torch.") and path not in self.modules:  # an `Absent` module is fine
            self.look_up(path, alias.lineno)

    def visit_FunctionDef(self, node: ast.FunctionDef | ast.Lambda) -> None:
        outer = dict(self.meanings)
        self.generic_visit(node)
        self.meanings = outer

    visit_Lambda = visit_FunctionDef

    def visit_arg(self, node: ast.arg) -> None:
        self.generic_visit(node)
        self.meanings.pop(node.arg, None)

    def visit_Assign(self, node: ast.Assign) -> None:
        for child in (node.value, *node.targets):  # in the order in which they run
            self.visit(child)

    def visit_Name(self, node: ast.Name) -> None:
        if isinstance(node.ctx, ast.Store):
            self.meanings.pop(node.id, None)
        self.look_up(self.path_of(node), node.lineno)

    def visit_Attribute(self, node: ast.Attribute) -> None:
        if not (path := self.path_of(node)):
            self.generic_visit(node)
        elif isinstance(node.ctx, ast.Load):  # any attribute may be assigned
            self.look_up(path, node.lineno)

    def visit_Call(self, node: ast.Call) -> None:
        self.generic_visit(node)
        path, method = self.path_of(node.func), getattr(node.func, "attr", "")
        why = LACKING.get(f"Tensor.{method}")
        if method.removesuffix("_") in _METHODS:
            why = advice(method) or "tinygrad-edu lacks this method: see docs/pytorch.md"
        if why and not path:
            self.found.add((node.lineno, f".{method}(): {why}"))
        if callable(function := self.look_up(path, node.lineno)):
            for keyword in node.keywords:
                if keyword.arg and not _takes(function, keyword.arg):
                    why = "tinygrad-edu lacks this argument: do without it"
                    self.found.add((keyword.lineno, f"{path}({keyword.arg}=): {why}"))

    def path_of(self, node: ast.expr) -> str:
        """The full name of an expression such as `F.relu`, or "" if it is not PyTorch's."""
        if isinstance(node, ast.Attribute):
            return (path := self.path_of(node.value)) and f"{path}.{node.attr}"
        path = self.meanings.get(node.id, "") if isinstance(node, ast.Name) else ""
        return path if path.partition(".")[0] in _LIBRARIES else ""

    def look_up(self, path: str, line: int) -> Any:
        """Return our object at this path. Record a problem if it is missing or is a placeholder."""
        top, *names = path.split(".")
        thing, similar = self.modules.get(top), []
        for name in names if thing else ():
            if not hasattr(thing, name):
                thing, similar = None, difflib.get_close_matches(name, dir(thing), 2, 0.8)
                break
            thing = getattr(thing, name)
        if path and (thing is None or (isinstance(thing, Absent) and not thing.__all__)):
            instead = f"the nearest is {' or '.join(similar)}" if similar else "see docs/pytorch.md"
            why = advice(path.removeprefix("torch.")) or f"tinygrad-edu lacks this name: {instead}"
            self.found.add((line, f"{path}: {why}"))
        return thing


def _takes(function: Any, keyword: str) -> bool:
    try:
        # Such as `out`.
        if keyword not in inspect.signature(function, follow_wrapped=False).parameters:
            inspect.signature(function).bind_partial(**{keyword: None})
    except (TypeError, ValueError) as error:
        return isinstance(error, ValueError)  # the function has no signature to check
    return True
