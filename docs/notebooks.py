"""Chapters and labs as notebooks: `python -m docs.notebooks FOLDER` writes those that it lacks."""

import base64
import re
import sys
from itertools import pairwise
from pathlib import Path

import jupytext
import nbformat
from nbformat.v4 import new_code_cell, new_markdown_cell

from tinygrad_edu.labs.handout import LABS, with_gaps
from tinygrad_edu.labs.notebook import FOLDER

DOCS = Path(__file__).parent
CHAPTERS = {page.stem: page for page in sorted(DOCS.glob("course/[0-9]*.md"))}
KERNEL = {"name": "python3", "display_name": "Python 3", "language": "python"}
# What a chapter needs changed, where the reader runs the code and sees its results in place.
EDITS = {
    r"(?<=^```\n)\n```text\n(?s:.*?)^```\n": "",  # the outputs
    r"^!\[.*\]\(.*/course-.*\)\n": "",  # and the pictures that the code draws
    r"\]\(\.\./images/": "](attachment:",  # The diagrams are stored in the notebook.
    r'^(\w+\.savefig\((".*")\))$': r"\1\n\nfrom IPython.display import Image\n\nImage(\2)",
    r'^study\.draw\((\w+), ".*"\)$': r"study.stepper(\1)",  # which needs no Graphviz
    r"\]\((\d[\w-]*)\.md": r"](\1.ipynb",
    r"\[([^]]*)\]\([\w./-]+\.md[^)]*\)": r"\1 (see the manual)",
}
HOW_TO = f"""\
Run the cells from the top, with Shift+Enter. A cell that begins with `%%step` is graded when you
run it. It is also saved in the folder `{FOLDER}`, from which the later labs import your code,
so put a step's helpers into the same cell. If you are stuck,
`print(labs.solution_of("{{lab}}.1"))` shows a step.

**After you reload the page or restart the kernel,** your code is still here, but Python has
forgotten it, and says that `%%step` is not found. Run every cell above the one that you work on
again: select that cell, and choose *Run > Run All Above Selected Cell*."""
HAND_IN = """\
## Hand in

Run the next cell, and click its link to download `labs.zip`. Hand in that file, and not this
notebook. It holds the steps of all labs as you last ran them. Run the cell again after a change."""
SET_UP = "from tinygrad_edu import labs\n\n%reload_ext tinygrad_edu.labs.notebook"
COMMANDS = re.compile(r" In this folder:\n\n(    .*\n)+")  # for those who work in a terminal


def chapter(name):
    text = CHAPTERS[name].read_text("utf-8")
    for old, new in EDITS.items():
        text = re.sub(old, new, text, flags=re.MULTILINE)
    notebook = _notebook(text, "md")
    for cell in notebook.cells:
        for diagram in re.findall(r"\(attachment:(.*)\)", cell.source):
            png = base64.b64encode((DOCS / "images" / diagram).read_bytes()).decode()
            cell.setdefault("attachments", {})[diagram] = {"image/png": png}
    return notebook


def lab(number, source=with_gaps):
    notebook = _notebook(source(number), "py:percent")
    title, *cells = notebook.cells
    title.source, *given = re.split(r"\n+(?=## )", COMMANDS.sub("\n", title.source))
    cells[:0] = map(new_markdown_cell, given)
    for above, cell in pairwise(notebook.cells):
        if step := re.search(r"^## Step (\S+):", above.source, re.MULTILINE):
            cell.source = f"%%step {step[1]}\n{cell.source}"
    how_to = [new_markdown_cell(HOW_TO.format(lab=number)), new_code_cell(SET_UP)]
    marks = [
        new_markdown_cell("## Your marks"),
        new_code_cell(f'labs.check("{FOLDER}", [{number}])'),
    ]
    hand_in = [new_markdown_cell(HAND_IN), new_code_cell("%hand_in")]
    steps, try_it = cells[:-2], cells[-2:]
    notebook.cells = [title, *how_to, *steps, *marks, *try_it, *hand_in]
    if number + 1 in LABS:
        notebook.cells += [
            new_markdown_cell(f"Next: [lab {number + 1}]({LABS[number + 1]}.ipynb).")
        ]
    return notebook


def _notebook(text, format):
    notebook = jupytext.reads(text, format)
    notebook.metadata = {"kernelspec": KERNEL}
    return notebook


def notebooks():
    """Each notebook, by its path."""
    chapters = {f"course/{name}.ipynb": chapter(name) for name in CHAPTERS}
    return chapters | {f"labs/{name}.ipynb": lab(number) for number, name in LABS.items()}


def write(folder, notebooks):
    """No file is overwritten: it may hold a learner's work."""
    for name, notebook in notebooks.items():
        if not (path := Path(folder, name)).exists():
            path.parent.mkdir(parents=True, exist_ok=True)
            nbformat.write(notebook, path)


if __name__ == "__main__":
    write(sys.argv[1], notebooks())
    print(f"The notebooks are in {sys.argv[1]}/. Open them in your own Jupyter.")
