"""The command `run`: run a PyTorch program unchanged, with tinygrad-edu in PyTorch's place."""

import os
import signal
import subprocess
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from ..porting.check import lacking_in
from ..porting.imports import FOLDER
from .parsing import Parser, add_command

EXAMPLES = """train.py data.txt
  tinygrad-edu run --check train.py"""
ALL_CLEAR = "found nothing that tinygrad-edu lacks. Only common tensor methods are checked"


def run(script: str, args: Sequence[str], check: bool) -> None:
    """Run a program written for PyTorch, unchanged, with tinygrad-edu imported as `torch`."""
    if check:
        lines = list(lacking_in(Path(script)))
        print("\n".join(lines) or f"{script}: {ALL_CLEAR}")
        sys.exit(bool(lines))
    if script.endswith(".ipynb"):
        raise ValueError(
            "start a notebook with: import tinygrad_edu as tg; tg.stand_in_for_torch()"
        )
    # Start a new Python, so that the script and its child processes behave exactly as they do under
    # `python SCRIPT`.
    os.environ["PYTHONPATH"] = os.pathsep.join(filter(None, [FOLDER, os.getenv("PYTHONPATH")]))
    command = [sys.executable, script, *args]
    if os.name == "nt":  # Windows cannot replace the current process
        # Ctrl-C reaches the script too. We go on waiting, so that it has time to save its work.
        signal.signal(signal.SIGINT, lambda *_: None)
        sys.exit(subprocess.call(command))
    os.execv(sys.executable, command)


def options(command: Parser, arguments: Sequence[str]) -> dict[str, Any]:
    """Parse the arguments. Those after the script's name go to the script, even `--help`."""
    end = next((i + 1 for i, word in enumerate(arguments) if word[:1] != "-"), len(arguments))
    return vars(command.parse_args(arguments[:end])) | {"args": arguments[end:]}


def add_commands(commands: Any) -> None:
    """Declare the command and its flags."""
    command = add_command(commands, run, EXAMPLES)
    command.add_argument(
        "--check",
        action="store_true",
        help="run nothing, and list the unsupported names, with exit status 1 if there are any",
    )
    command.add_argument("script", metavar="SCRIPT", help="a Python file")
    command.add_argument(
        "args", nargs="*", default=[], metavar="ARGS", help="the script's arguments"
    )
