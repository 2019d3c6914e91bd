"""The `tinygrad-edu` command. Results go to standard output, and progress to standard error."""

import io
import os
import sys
from collections.abc import Sequence

import tinygrad_edu as tg

from . import demo, language_model
from .parsing import Parser


def parser() -> Parser:
    """Every command and its flags."""
    top = Parser(
        prog="tinygrad-edu", description="Train and run models on a small autodiff engine."
    )
    top.add_argument("--version", action="version", version=f"%(prog)s {tg.__version__}")
    commands = top.add_subparsers(title="commands", metavar="COMMAND", required=True)
    for module in (demo, language_model):
        module.add_commands(commands)
    return top


def main(arguments: Sequence[str] | None = None) -> int:
    """Run a command. A user's mistake gives one line and a non-zero exit status."""
    if isinstance(sys.stdout, io.TextIOWrapper):  # a console may lack some characters
        sys.stdout.reconfigure(errors="backslashreplace")
    options = vars(parser().parse_args(arguments))
    try:
        options.pop("command")(**options)
        sys.stdout.flush()
    except BrokenPipeError:  # the reader has had enough, as `head` does
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    except KeyboardInterrupt as interrupt:
        print(f"tinygrad-edu: {str(interrupt) or 'interrupted'}", file=sys.stderr)
        return 130
    except (OSError, ValueError, FloatingPointError, MemoryError, ImportError) as error:
        print(f"tinygrad-edu: error: {_one_line(error)}", file=sys.stderr)
        return 1
    return 0


def _one_line(error: Exception) -> str:
    if isinstance(error, OSError) and error.strerror:
        return f"{error.filename}: {error.strerror}" if error.filename else error.strerror
    if isinstance(error, MemoryError):
        return f"out of memory: choose smaller sizes. {error}"
    return " ".join(str(error).splitlines())
