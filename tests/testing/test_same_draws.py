"""check_op draws the same examples wherever it is installed, and whatever else is loaded."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import tinygrad_edu as tg
from tinygrad_edu.testing import check_op

PROGRAM = """
import sys
from hypothesis import strategies as st
import tinygrad_edu as tg
from tinygrad_edu.testing import check_op

for name in sys.argv[1:]:
    __import__(name)
print(tg.__file__)

def show(x):
    print(x.shape, x.sum())
    return x

def mixed(draw):
    return [draw.floats() * draw(st.floats(1, 2)) + draw(st.integers(0, 1000))]

for inputs in None, mixed, [st.floats(-9, 9)]:
    check_op(tg.sin, inputs, expected=lambda x: tg.sin(show(tg.tensor(x).numpy())), examples=20)
"""


@pytest.mark.skipif(sys.platform == "emscripten", reason="a browser cannot start a process")
def test_a_clone_and_an_installed_copy_draw_the_same(tmp_path):
    # Hypothesis takes constants from modules that are outside site-packages and not tests.
    def draws(folder, *modules):
        package = shutil.copytree(Path(tg.__file__).parent, folder / "tinygrad_edu")
        (folder / "homework.py").write_text(f"A = {[*range(101, 999, 7), 1.2345, -3.75]}")
        command = [sys.executable, "-c", PROGRAM, *modules]
        environment = os.environ | {"PYTHONPATH": str(folder)}
        output = subprocess.check_output(command, cwd=folder, env=environment, text=True)
        source, *lines = output.splitlines()
        assert Path(source).parent.samefile(package) and len(lines) > 60
        return lines

    assert draws(tmp_path / "clone", "homework") == draws(tmp_path / "site-packages")


def test_the_draws_do_not_depend_on_the_version_of_hypothesis():
    shapes = [shape for (shape,) in check_op(tg.sin, examples=8).shapes]
    assert shapes[:8] == [(2,), (2, 1, 3), (), (3, 1, 2), (1, 1, 2), (1, 2), (19, 1, 3), (2, 19, 3)]
