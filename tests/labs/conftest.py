import pytest

from tinygrad_edu.labs.handout import LABS, STEPS, finished


@pytest.fixture
def solved(tmp_path):
    """Writes the finished labs, with `old` made `new` in one step's code, and gives the folder."""

    def write(step="1.1", old="", new=""):
        for lab, name in LABS.items():
            text, code = finished(lab), STEPS[step].code
            if old and lab == STEPS[step].lab:
                assert old in code
                text = text.replace(code, code.replace(old, new, 1))
            (tmp_path / f"{name}.py").write_text(text, "utf-8")
        return tmp_path

    return write
