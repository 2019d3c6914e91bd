"""What the commands have in common: flags, and errors in one line."""

import argparse
import dataclasses
from collections.abc import Callable
from typing import Any, NoReturn

from ..models.tasks.settings import Settings, flag
from ..models.tasks.training import tell

USER_ERRORS = (OSError, ValueError, FloatingPointError, MemoryError)
_METAVARS = {int: "N", float: "X", str: "NAME"}


class Parser(argparse.ArgumentParser):
    """Reports a mistake in one line, without the whole usage."""

    def error(self, message: str) -> NoReturn:
        self.exit(2, f"{self.prog}: error: {message} (see {self.prog} --help)\n")


def report(error: Exception) -> None:
    """Tell the user what went wrong."""
    tell(f"tinygrad-edu: error: {_one_line(error)}")


def _one_line(error: Exception) -> str:
    if isinstance(error, OSError) and error.strerror:
        return f"{error.filename}: {error.strerror}" if error.filename else error.strerror
    if isinstance(error, MemoryError):
        return f"out of memory: choose smaller sizes. {error}"
    return " ".join(str(error).splitlines())


def add_command(commands: Any, function: Callable[..., None], example: str) -> Parser:
    """Add a command that calls the function. It takes the function's name and docstring."""
    name = function.__name__.replace("_", "-")
    command: Parser = commands.add_parser(
        name,
        help=function.__doc__,
        description=function.__doc__,
        epilog=f"example:\n  tinygrad-edu {name} {example}".rstrip(),
        formatter_class=argparse.RawDescriptionHelpFormatter,
        allow_abbrev=False,  # or a new flag could break a command line that works today
    )
    command.set_defaults(command=function)
    return command


def add_encoding(command: Parser, default: str | None = "utf-8") -> None:
    """Add the flag for text that is not UTF-8."""
    command.add_argument(
        "--encoding",
        default=default,
        help="the input's encoding, such as gbk or utf-16 (default: utf-8)",
    )


def add_no_compile(command: Parser) -> None:
    """Add the flag that keeps a long job in eager mode."""
    help = "never use tg.compile (default: a long job does, if the extra 'compile' is installed)"
    command.add_argument("--no-compile", dest="compile", action="store_false", help=help)


def add_training_flags(command: Parser, settings: type[Settings]) -> None:
    """Add the flags for the run folder, and one for each setting."""
    command.add_argument("--out", required=True, metavar="DIR", help="the run folder to make")
    resume = "resume from DIR's last checkpoint; with more steps or epochs, train it for longer"
    command.add_argument("--resume", action="store_true", help=resume)
    command.add_argument("--overwrite", action="store_true", help="replace the run in DIR")
    command.add_argument(
        "--workers", type=int, metavar="N", help="split each batch among N processes (default: 1)"
    )
    add_no_compile(command)
    add_encoding(command, default=None)  # a resumed run has stored its encoding
    group = command.add_argument_group("settings")
    for field in dataclasses.fields(settings):
        assert isinstance(field.type, type)
        group.add_argument(
            flag(field.name),
            dest=field.name,
            type=field.type,
            choices=field.metadata.get("choices"),
            metavar=None if "choices" in field.metadata else _METAVARS[field.type],
            help=f"{field.metadata['help']} (default: {_described(field.metadata['default'])})",
        )


def _described(default: Any) -> str:
    if not isinstance(default, dict):
        return str(default)
    return "; ".join(
        f"{value} for {', '.join(model for model in default if default[model] == value)}"
        for value in dict.fromkeys(default.values())
    )
