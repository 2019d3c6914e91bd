"""The labs in Jupyter: a cell under `%%step 1.2` is run, kept in its lab's file, and marked."""

import sys
from pathlib import Path
from typing import Any

from .handout import STEPS, keep, solution_of, start
from .marker import check, mark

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
            if mark(folder, [number]).failure:  # an earlier step may be to blame
                print(check(folder, [STEPS[number].lab]))
            else:
                print(f"ok    {number} {STEPS[number].title}")

    shell.register_magic_function(step, "cell")
