"""Makes the learner's files from the solution, by removing the code of each step."""

import ast
import contextlib
import os
import re
from pathlib import Path
from typing import NamedTuple

FINISHED = Path(__file__).with_name("solution")
LABS = {int(path.name[3]): path.stem for path in sorted(FINISHED.glob("lab*.py"))}
ADDED_LATER = {8, 9}  # a folder from the first release does not have these labs
_TEXT = re.compile(r"^(# #.*\n(?:#.*\n)*)\n*", re.MULTILINE)  # a comment that has a heading
# A step is a cell of instructions, and the cell of code below it.
_STEP = re.compile(r"^# ## Step (\S+): (.*?)\n.*?^# %%\n(.*?)(?=^# %%)", re.DOTALL | re.MULTILINE)


class Step(NamedTuple):
    lab: int
    title: str
    code: str


def finished(lab: int) -> str:
    """Return a lab's solution as a script with jupytext's `# %%` cells and absolute imports."""
    text = (FINISHED / f"{LABS[lab]}.py").read_text("utf-8").replace("from .lab", "from lab")
    return _TEXT.sub(r"# %% [markdown]\n\1\n# %%\n", text)


STEPS = {
    number: Step(lab, title, code.strip())
    for lab in LABS
    for number, title, code in _STEP.findall(finished(lab))
}


def with_gaps(lab: int) -> str:
    """Return a lab as the learner gets it, with `raise NotImplementedError` in each step."""
    return _STEP.sub(
        lambda step: step[0].replace(step[3], _remove_bodies(step[3], step[1])), finished(lab)
    )


def _remove_bodies(code: str, number: str) -> str:
    lines, top = code.splitlines(keepends=True), ast.parse(code).body
    parts = [part for node in top for part in (node.body if type(node) is ast.ClassDef else [node])]
    for part in reversed(parts):
        if isinstance(part, ast.FunctionDef) and part.name != "__init__":
            gap = " " * part.body[0].col_offset + f'raise NotImplementedError("step {number}")\n'
            signature_end = (part.returns or part).lineno  # a long signature has several lines
            lines[signature_end : part.end_lineno] = [gap]
    return "".join(lines)


def start(folder: str | os.PathLike[str]) -> list[Path]:
    """Write the labs that the folder lacks, and return their paths. No file is overwritten."""
    Path(folder).mkdir(parents=True, exist_ok=True)
    written = []
    for lab, name in LABS.items():
        path = Path(folder, f"{name}.py")
        with contextlib.suppress(FileExistsError), path.open("x", encoding="utf-8") as file:
            file.write(with_gaps(lab))
            written.append(path)
    return written


def solution_of(step: str) -> str:
    """Return the solution of one step, such as "2.4"."""
    if step not in STEPS:
        raise ValueError(f"there is no step {step!r}: choose from {', '.join(STEPS)}")
    return STEPS[step].code


def save_step(folder: Path, step: str, code: str) -> None:
    """Replace the code of one step in its lab's file."""
    start(folder)
    path = folder / f"{LABS[STEPS[step].lab]}.py"
    text = path.read_text("utf-8")
    # Change any comment that looks like a cell boundary, because it would end the step early.
    code = re.sub(r"^# (?=%%|##)", "#  ", code, flags=re.MULTILINE)
    for found in _STEP.finditer(text):
        if found[1] == step:
            path.write_text(f"{text[: found.start(3)]}{code}\n\n{text[found.end(3) :]}", "utf-8")
            return
    raise ValueError(f"{path} has lost its step {step}: delete it, and run the lab's cells again")
