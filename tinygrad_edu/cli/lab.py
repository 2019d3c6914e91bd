"""The command `lab`, which writes the labs, grades them, or shows one step's solution."""

import json
import sys
from pathlib import Path
from typing import Any

from .parsing import add_command

EXAMPLES = """start my-labs
  tinygrad-edu lab check my-labs
  tinygrad-edu lab check my-labs --lab 1 --lab 2 --json results.json
  tinygrad-edu lab solution 2.4"""


def lab(action: str, target: str, only: list[int] | None, results: str | None) -> None:
    """Build the framework yourself, in labs that are graded step by step."""
    from .. import labs  # imported here, because building its examples would slow other commands

    if action != "check" and (only or results):
        raise ValueError(f"--lab and --json go with `lab check`, not with `lab {action}`")
    if action == "solution":
        print(labs.solution_of(target))
    elif action == "start":
        written = labs.start(target)
        for path in written:
            print(f"wrote {path}")
        begin = f" Begin with {written[0].name}." if written else ""
        print(f"The labs are in {target}, and no file was overwritten.{begin}")
    else:
        report = labs.check(target, only)
        if results:
            Path(results).write_text(json.dumps(report.gradescope(), indent=2) + "\n", "utf-8")
        try:
            print(report)
        finally:  # set the exit status even if printing fails, as on a closed pipe
            if report.failure:
                sys.exit(1)


def add_commands(commands: Any) -> None:
    """Declare the command and its flags."""
    command = add_command(commands, lab, EXAMPLES)
    command.add_argument(
        "action",
        choices=["start", "check", "solution"],
        help="add missing labs to DIR; grade them, with status 0 if all pass; or show one STEP",
    )
    command.add_argument("target", metavar="DIR|STEP", help="your folder, or a step such as 2.4")
    command.add_argument(
        "--lab", dest="only", type=int, action="append", metavar="N", help="grade only this lab"
    )
    command.add_argument(
        "--json", dest="results", metavar="FILE", help="write the scores in Gradescope's format"
    )
