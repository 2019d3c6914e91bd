"""Programs written for PyTorch print the same numbers here, with only their imports changed."""

import contextlib
import io
import json
import re
import warnings
from pathlib import Path

import pytest

pytestmark = pytest.mark.oracle

PROGRAMS = sorted((Path(__file__).parent / "programs").glob("*.py"))


@pytest.fixture(autouse=True)
def without_onednn(torch):
    """With oneDNN on one thread, PyTorch 2.13 corrupts its heap in resnet_block.py's backward."""
    # Importing op_db freezes PyTorch's flags, and then only this form may change them.
    with torch.backends.mkldnn.flags(enabled=False, allow_tf32=None):
        yield


def ported(source):
    source = re.sub(r"^import torch$", "import tinygrad_edu as torch", source, flags=re.MULTILINE)
    source = re.sub(r"^(from|import) torch\b", r"\1 tinygrad_edu", source, flags=re.MULTILINE)
    assert not re.search(r"(from|import) torch\b", source)
    return source


def printed_numbers(source, path):
    with contextlib.redirect_stdout(io.StringIO()) as output:
        exec(compile(source, path, "exec"), {"__name__": "__main__"})
    return json.loads(output.getvalue())


def assert_parity(path):
    source = path.read_text("utf-8")
    ours = printed_numbers(ported(source), path)
    with warnings.catch_warnings(action="ignore"):
        theirs = printed_numbers(source, path)
    assert len(theirs) > 5
    assert ours == pytest.approx(theirs, rel=0, abs=2e-3)


@pytest.mark.parametrize("path", PROGRAMS, ids=lambda path: path.stem)
def test_a_program(path):
    assert_parity(path)


@pytest.mark.parametrize("name", ["char_rnn_tbptt", "makemore_manual", "maml_sine"])
def test_a_program_kept_beside_the_repository(data, name):
    path = data.parent / "ports" / f"{name}.py"
    if not path.is_file():
        pytest.skip(f"no {path}")
    assert_parity(path)
