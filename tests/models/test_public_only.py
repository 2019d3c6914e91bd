"""Our models have no way into the library that a user's code lacks."""

import ast
from pathlib import Path

import pytest

from tests.public_names import everything

SOURCES = sorted((Path(__file__).parents[2] / "models").rglob("*.py"))
PUBLIC = {name for name, _ in everything()}
# These know nothing of tensors: they word an error, replace a file whole, or rename keys.
PLUMBING = ("tinygrad_edu.extras.", "tinygrad_edu.files.", "tinygrad_edu.renames.")


def private_uses(source):
    tree, imported, found = ast.parse(source), {}, set()
    nodes = list(ast.walk(tree))
    for node in nodes:
        if isinstance(node, ast.Import | ast.ImportFrom) and not getattr(node, "level", 0):
            prefix = f"{node.module}." if isinstance(node, ast.ImportFrom) else ""
            imported |= {alias.asname or alias.name: prefix + alias.name for alias in node.names}
    names = set(imported.values())
    for node in nodes:
        if isinstance(node, ast.Attribute):
            first, *rest = ast.unparse(node).split(".")
            if imported.get(first) in PUBLIC and not imported[first].endswith("ReduceOp"):
                names.add(".".join([imported[first], *rest[:2]]).partition(".ReduceOp.")[0])
            if node.attr.startswith("_") and not node.attr.endswith("__") and node.attr not in OWN:
                found.add(node.attr)
    ours = {name for name in names if name.startswith("tinygrad_edu") and "(" not in name}
    return found | {name for name in ours - PUBLIC if not name.startswith(PLUMBING)}


def defined_names(path):
    for node in ast.walk(ast.parse(path.read_text("utf-8"))):
        if isinstance(node, ast.FunctionDef):
            yield node.name
        elif isinstance(node, ast.Attribute) and isinstance(node.ctx, ast.Store):
            yield from [node.attr] * (ast.unparse(node.value) == "self")


OWN = {"_fields", "_replace"}.union(*map(defined_names, SOURCES))  # the first are NamedTuple's


def test_the_models_use_public_names_only():
    found = {path.name: private_uses(path.read_text("utf-8")) for path in SOURCES}
    assert "llama.py" in found and {name: uses for name, uses in found.items() if uses} == {}


@pytest.mark.parametrize(
    "source",
    [
        "cache._entries",
        "from tinygrad_edu.ops import cat",
        "import tinygrad_edu as tg; tg.engine.graph",
        "from tinygrad_edu import nn; nn.cache.Entry",
    ],
)
def test_a_private_use_is_found(source):
    assert private_uses(source)
