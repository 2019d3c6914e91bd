"""The labs in Jupyter. A `%%step 1.2` cell is run, saved in its lab's file, and graded."""

import base64
import io
import sys
import zipfile
from pathlib import Path
from typing import Any

from .autograder import check, grade
from .examples import Check
from .handout import LABS, STEPS, save_step, solution_of, start
from .isolation import Output, isolated
from .running import Folder

FOLDER = "from-notebooks"  # a separate folder, so that no cell overwrites the learner's own files


class HandIn:
    """A zip of the folder's lab files. A notebook shows it as a link that downloads it."""

    def __init__(self, folder: Path) -> None:
        self.archive = io.BytesIO()
        with zipfile.ZipFile(self.archive, "w", zipfile.ZIP_DEFLATED) as archive:
            for path in sorted(folder.glob("*.py")):
                archive.writestr(path.name, path.read_bytes())

    def __repr__(self) -> str:
        return f"Hand in the .py files of the folder {FOLDER}."

    def _repr_html_(self) -> str:
        url = f"data:application/zip;base64,{base64.b64encode(self.archive.getvalue()).decode()}"
        return f'<a download="labs.zip" href="{url}">Download labs.zip</a>, and hand it in.'


def load_ipython_extension(shell: Any) -> None:
    """Register `%%step` and `%hand_in`. IPython calls this for `%load_ext`."""
    folder = Path(FOLDER).absolute()
    start(folder)
    sys.path.insert(0, str(folder))  # each lab imports the earlier ones

    def step(line: str, cell: str) -> None:
        """Save this cell as the code of the step with this number, run it, and grade it."""
        solution_of(number := line.strip())  # this raises if there is no such step
        # Nothing could stop an endless loop in the kernel, so the autograder runs the cell first.
        if problem := _save_if_it_loads(folder, number, cell):
            print(f"STOP  {number} {STEPS[number].title}\n\n{problem}")
            return
        with isolated(output := Output()):
            shell.run_cell(cell)
        for printed in output.last_lines():
            print(printed)
        if grade(folder, [number]).failure:  # the mistake may be in an earlier step
            print(check(folder, [STEPS[number].lab]))
        else:
            print(f"ok    {number} {STEPS[number].title}")

    def hand_in(line: str) -> HandIn:
        """Show a link that downloads the files to hand in."""
        return HandIn(folder)

    shell.register_magic_function(step, "cell")
    shell.register_magic_function(hand_in, "line")


def _save_if_it_loads(folder: Path, step: str, code: str) -> str:
    """Save a step's code, unless that breaks a file that loaded before. Return the load error."""
    start(folder)
    path = folder / f"{LABS[STEPS[step].lab]}.py"
    before, was_broken = path.read_bytes(), Folder(folder).load_error(path.stem, Check.budget)
    save_step(folder, step, code)
    problem = Folder(folder).load_error(path.stem, Check.budget)
    if problem and not was_broken:
        path.write_bytes(before)
        return f"{problem}\n\nThis cell was not saved. Correct it, and run it again."
    return problem
