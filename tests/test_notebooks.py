"""The notebooks, and our plots, in a real Jupyter kernel."""

import base64
import io
import itertools
import re
import zipfile
from pathlib import Path

import nbformat
import pytest
from nbclient import NotebookClient

from docs import notebooks
from tests.test_docs import EXAMPLE, PICTURE, words_and_numbers
from tinygrad_edu import labs
from tinygrad_edu.labs.handout import LABS, STEPS, finished


@pytest.fixture
def run(tmp_path, monkeypatch):
    """Runs a notebook in a fresh kernel, and returns each code cell's outputs."""
    monkeypatch.setenv("PYTHONPATH", str(Path(__file__).parents[1]))

    def execute(notebook, **options):
        NotebookClient(notebook, **options).execute(cwd=tmp_path)
        return [cell.outputs for cell in notebook.cells if cell.cell_type == "code"]

    return execute


def cells(*sources):
    return nbformat.v4.new_notebook(cells=list(map(nbformat.v4.new_code_cell, sources)))


def code(notebook):
    return [cell.source for cell in notebook.cells if cell.cell_type == "code"]


def printed(outputs):
    return "".join(output.text for output in outputs if output.get("name") == "stdout")


def pictures(outputs):
    """Each PNG, and each stepper."""
    shown = [output.get("data", {}) for output in outputs]
    return [data for data in shown if "image/png" in data or "<iframe" in data.get("text/html", "")]


@pytest.mark.parametrize(
    "name",
    [  # test_docs.py runs every chapter's code too
        pytest.param(name, marks=[pytest.mark.slow] * (name != "4-rnn"))
        for name in notebooks.CHAPTERS
    ],
)
def test_a_chapter_prints_and_draws_what_its_page_shows_and_its_cells_can_run_again(name, run):
    """The second run goes upwards, so a cell fails if a later one has spoilt its variables."""
    page, notebook = notebooks.CHAPTERS[name].read_text("utf-8"), notebooks.chapter(name)
    examples, results = (
        list(EXAMPLE.finditer(page)),
        run(cells(*code(notebook), *code(notebook)[::-1])),
    )
    for example, outputs in zip(examples + examples[::-1], results, strict=True):
        if example[2] is not None and name not in example[2]:  # which would be a line of the page
            words, numbers = words_and_numbers(example[2])
            close = pytest.approx(numbers, rel=1e-3, abs=1e-4)
            assert words_and_numbers(printed(outputs)) == (words, close)
        if PICTURE.match(page[example.end() :].lstrip()) or "stepper(" in example[1]:
            assert len(pictures(outputs)) == 1
    prose = "\n".join(cell.source for cell in notebook.cells if cell.cell_type == "markdown")
    links = set(re.findall(r"\]\((?!\w+:)([^)#]+)", prose))
    assert links <= {f"{other}.ipynb" for other in notebooks.CHAPTERS}


@pytest.mark.parametrize("name", ["4-rnn", "5-attention"])
def test_a_chapter_carries_its_diagram(name):
    nbformat.validate(notebook := notebooks.chapter(name))
    (cell,) = (cell for cell in notebook.cells if PICTURE.search(cell.source))
    attachment = cell.attachments[PICTURE.search(cell.source)[1].removeprefix("attachment:")]
    assert base64.b64decode(attachment["image/png"]).startswith(b"\x89PNG")


@pytest.mark.slow
def test_each_lab_is_marked_in_its_notebook_and_builds_on_those_before(run):
    """In one kernel, and without "Try it", which trains: the browser's tests run that."""
    solved = [["%reset -f", *code(notebooks.lab(number, finished))[:-3]] for number in LABS]
    report = "".join(map(printed, run(cells(*itertools.chain(*solved)))))
    assert report.splitlines() == [f"ok    {number} {step.title}" for number, step in STEPS.items()]


def test_a_learner_slips_and_mends_it(run, tmp_path):
    mine = labs.start(tmp_path)[0]
    before, notebook = mine.read_bytes(), notebooks.lab(1)
    right = f"%%step 1.1\n# %%\n{labs.solution_of('1.1')}"
    slip = right.replace("grad * b.data, grad * a.data", "grad * a.data, grad * b.data")
    tries = [slip, right, "%%step 1.1\ndef add)", "%%step 9.9\npass", "add(Value(1), Value(2))"]
    *steps, check, _, _ = code(notebook)
    outputs = run(cells(*steps, check, *tries, check), allow_errors=True)
    *_, untouched, wrong, mended, unreadable, unknown, used, marks = outputs
    assert "0 of 5 steps pass" in untouched[0].data["text/plain"]
    assert "STOP  1.1" in printed(wrong) and "Hint" in printed(wrong)
    assert printed(mended) == "ok    1.1 Add and multiply\n"
    assert "Python cannot read this" in printed(unreadable) and "no step '9.9'" in unknown[0].evalue
    assert used[0].data["text/plain"] == "Value(3)"
    assert "1 of 5 steps pass" in marks[0].data["text/plain"]
    assert mine.read_bytes() == before and "tinygrad-edu lab" not in notebook.cells[0].source


def test_a_cells_accidents_leave_the_kernel_alive_and_the_hand_in_is_graded(run, tmp_path):
    set_up, given, *_, hand_in = code(notebooks.lab(1))
    right = f"%%step 1.1\n{labs.solution_of('1.1')}\n"
    fatal = ["import os; os._exit(0)", "while True: print('again')", "n = 2\nwhile True: n *= n"]
    harmless = "import os, sys; os.chdir('..'); sys.stdout.close(); print('a line\\n' * 999)"
    tries = [right + accident for accident in (harmless, *fatal)]
    _, _, passed, *stopped, (link,) = run(cells(set_up, given, *tries, hand_in))
    assert printed(passed).endswith("ok    1.1 Add and multiply\n") and len(printed(passed)) < 500
    assert all("STOP  1.1" in text and "not saved" in text for text in map(printed, stopped))
    data = re.search(r'download="labs.zip" href=".*base64,(.*?)"', link.data["text/html"])[1]
    zipfile.ZipFile(io.BytesIO(base64.b64decode(data))).extractall(tmp_path / "submission")
    assert labs.check(tmp_path / "submission").score == 1


def test_a_plot_shows_once_before_pyplot_is_used_and_after(run):
    plot = "tg.study.plot_losses([3, 2, 1])"
    pyplot = "import matplotlib.pyplot as plt; plt.plot(tg.ones(3, requires_grad=True) * 2)"
    for outputs in run(cells(f"import tinygrad_edu as tg; {plot}", pyplot, plot)):
        (picture,) = pictures(outputs)
        assert base64.b64decode(picture["image/png"]).startswith(b"\x89PNG")


def test_no_notebook_is_overwritten(tmp_path):
    notebooks.write(tmp_path, {"mine.ipynb": cells("mine = 1")})
    notebooks.write(tmp_path, {"mine.ipynb": cells("new = 1"), "new.ipynb": cells("new = 1")})
    assert "mine = 1" in (tmp_path / "mine.ipynb").read_text("utf-8")
    assert "new = 1" in (tmp_path / "new.ipynb").read_text("utf-8")
