"""The `tinygrad-edu` command. Results go to standard output, and progress to standard error."""

import io
import os
import signal
import sys
import warnings
from collections.abc import Sequence
from typing import Any

import tinygrad_edu as tg

from ..models.tasks.training import tell
from . import demo, evaluate, explain, lab, language_model, run, speech, translator, workers
from .parsing import USER_ERRORS, Parser, report


def parsers() -> tuple[Parser, dict[str, Parser]]:
    """Return the top-level parser, and each command's parser by name."""
    top = Parser(
        prog="tinygrad-edu", description="Train and run models on a small autodiff engine."
    )
    top.add_argument("--version", action="version", version=f"%(prog)s {tg.__version__}")
    commands = top.add_subparsers(title="commands", metavar="COMMAND", required=True)
    for module in (demo, explain, lab, run, language_model, translator, evaluate, speech):
        module.add_commands(commands)
    return top, commands.choices


def _options(arguments: Sequence[str]) -> dict[str, Any]:
    top, commands = parsers()
    if arguments and arguments[0] == "run":
        return run.options(commands["run"], arguments[1:])
    if arguments and arguments[0] in commands:  # allow flags between the other arguments
        return vars(commands[arguments[0]].parse_intermixed_args(arguments[1:]))
    return vars(top.parse_args(arguments))


def main(arguments: Sequence[str] | None = None) -> int:
    """Run a command. A user's mistake gives one line and a non-zero exit status."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        # A file or a pipe gets UTF-8, which is what we read. A console may lack some characters.
        chosen = sys.stdout.isatty() or os.environ.get("PYTHONIOENCODING")
        sys.stdout.reconfigure(encoding=None if chosen else "utf-8", errors="backslashreplace")
    arguments = sys.argv[1:] if arguments is None else arguments
    options, status = _options(arguments), 0
    try:
        with warnings.catch_warnings():
            warnings.showwarning = _show_warning
            status = workers.run(options.pop("command"), options, arguments)
        if sys.stdout:  # it is None if the command was started with it closed
            sys.stdout.flush()
    except BrokenPipeError:  # the reader, such as `head`, has closed the pipe
        pass
    except KeyboardInterrupt as interrupt:
        tell(f"tinygrad-edu: {str(interrupt) or 'interrupted'}")
        return 128 + getattr(interrupt, "signal_number", signal.SIGINT)
    except (*USER_ERRORS, ImportError) as error:
        report(error)
        return 1
    finally:
        for stream in filter(None, (sys.stdout, sys.stderr)):
            try:
                stream.flush()
            except OSError:  # discard the output, or Python would fail to flush it at exit
                os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())
    return status


def _show_warning(message: Warning | str, *_: object, **__: object) -> None:
    tell(f"tinygrad-edu: warning: {message}")
