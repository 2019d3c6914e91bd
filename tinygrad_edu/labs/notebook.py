"""The labs in Jupyter: a cell under `%%step 1.2` is run, kept in its lab's file, and marked."""

import re
import sys
from pathlib import Path
from typing import Any

from .handout import _STEP, LABS, STEPS, solution_of, start
from .marker import _mark, check
from .running import Folder

FOLDER = "from-notebooks"  # of its own, so that no cell overwrites a file that the learner wrote


def load_ipython_extension(shell: Any) -> None:
    """What `%load_ext tinygrad_edu.labs.notebook` calls."""
    folder = Path(FOLDER).absolute()
    start(folder)
    sys.path.insert(0, str(folder))  # each lab imports the earlier ones

    def step(line: str, cell: str) -> None:
        """Run this cell, keep it as the code of the step with this number, and mark it."""
        solution_of(number := line.strip())  # which raises if there is no such step
        if shell.run_cell(cell).success:
            keep(folder, number, cell)
            print(report(folder, number))

    shell.register_magic_function(step, "cell")


def keep(folder: Path, step: str, code: str) -> None:
    """Put the code in place of that step's, in its lab's file."""
    start(folder)
    path = folder / f"{LABS[STEPS[step].lab]}.py"
    text = path.read_text("utf-8")
    code = re.sub(r"^# (?=%%|##)", "#  ", code, flags=re.MULTILINE)  # or it would end the step
    for found in _STEP.finditer(text):
        if found[1] == step:
            path.write_text(f"{text[: found.start(3)]}{code}\n\n{text[found.end(3) :]}", "utf-8")
            return
    raise ValueError(f"{path} has lost its step {step}: delete it, and run the lab's cells again")


def report(folder: Path, step: str) -> str:
    """If the step fails, the whole lab is marked, since an earlier step may be to blame."""
    if _mark(Folder(folder), step):
        return str(check(folder, [STEPS[step].lab]))
    return f"ok    {step} {STEPS[step].title}"
