"""The labs in Jupyter. A `%%step 1.2` cell is run, saved in its lab's file, and graded."""

import sys
from pathlib import Path
from typing import Any

from .autograder import check, grade
from .handout import STEPS, save_step, solution_of, start

FOLDER = "from-notebooks"  # a separate folder, so that no cell overwrites the learner's own files


def load_ipython_extension(shell: Any) -> None:
    """Register `%%step`. IPython calls this for `%load_ext tinygrad_edu.labs.notebook`."""
    folder = Path(FOLDER).absolute()
    start(folder)
    sys.path.insert(0, str(folder))  # each lab imports the earlier ones

    def step(line: str, cell: str) -> None:
        """Run this cell, save it as the code of the step with this number, and grade it."""
        solution_of(number := line.strip())  # this raises if there is no such step
        if shell.run_cell(cell).success:
            save_step(folder, number, cell)
            if grade(folder, [number]).failure:  # the mistake may be in an earlier step
                print(check(folder, [STEPS[number].lab]))
            else:
                print(f"ok    {number} {STEPS[number].title}")

    shell.register_magic_function(step, "cell")
