"""Each generated file is current. With --redraw, it is written anew."""

from pathlib import Path

import pytest

from . import stubs

ROOT = Path(__file__).parents[2]
FILES = {
    "tinygrad_edu/functions.pyi": stubs.top_level,
    "tinygrad_edu/ops/__init__.pyi": stubs.ops,
    "tinygrad_edu/engine/methods.pyi": stubs.methods,
}


@pytest.mark.parametrize("name", FILES)
def test_a_file_is_current(name, pytestconfig):
    text = FILES[name]()
    if pytestconfig.getoption("redraw"):
        (ROOT / name).write_text(text, "utf-8", newline="\n")
    assert (ROOT / name).read_text("utf-8") == text, "run make generated"
