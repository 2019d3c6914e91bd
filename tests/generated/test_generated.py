"""Each generated file is current. With --redraw, it is written anew."""

import re
from pathlib import Path
from types import ModuleType

import pytest

import tinygrad_edu as tg
from tests.ports.test_page import find
from tinygrad_edu.porting.lacking import LACKING

from . import numpy_reference, op_reference, stubs

ROOT = Path(__file__).parents[2]
FILES = {
    "docs/numpy-calls.md": numpy_reference.page,
    "docs/ops.md": op_reference.page,
    "tinygrad_edu/functions.pyi": stubs.top_level,
    "tinygrad_edu/ops/__init__.pyi": stubs.ops,
    "tinygrad_edu/engine/methods.pyi": stubs.methods,
}


@pytest.fixture
def check(pytestconfig):
    def check(name, text):
        if pytestconfig.getoption("redraw"):
            (ROOT / name).write_text(text, "utf-8", newline="\n")
        assert (ROOT / name).read_text("utf-8") == text, "run make generated"

    return check


@pytest.mark.parametrize("name", FILES)
def test_a_file_is_current(name, check):
    check(name, FILES[name]())


def test_the_table_of_names_that_pytorch_has_too_is_current(torch, check):
    def shared(place):
        ours, theirs = find(tg, place), find(torch, place)
        public = getattr(ours, "__all__", None) or [n for n in dir(ours) if n[0] != "_"]
        lacking = {name.removeprefix("Tensor.") for name in LACKING}
        names = {n for n in public if hasattr(theirs, n) and n not in lacking}
        return {n for n in names if not isinstance(getattr(ours, n), ModuleType)}

    def row(match):
        places = re.findall(r"[\w.]+", match[1])
        names = set.intersection(*map(shared, places))
        names -= both if places in (["torch"], ["torch.Tensor"]) else set()
        return f"| {match[1]} | `{' '.join(sorted(names, key=lambda n: (n.lower(), n)))}` |"

    both = shared("torch") & shared("torch.Tensor")
    covered, heading, rest = (ROOT / "docs/pytorch.md").read_text("utf-8").partition("## What is m")
    covered = re.sub(r"^\| (`torch[^|]*) \| `[^`]*` \|$", row, covered, flags=re.MULTILINE)
    check("docs/pytorch.md", covered + heading + rest)
