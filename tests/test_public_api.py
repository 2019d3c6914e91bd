"""What users may rely on. `public_api.txt` is the promise: lines may come, but none may go."""

import inspect
import shlex
from pathlib import Path

import pytest

from tests.public_names import everything, is_ours, signature
from tinygrad_edu.models.cli import parsers

SNAPSHOT = Path(__file__).with_name("public_api.txt")
COMMANDS = parsers()[1]


def flags():
    for command, parser in COMMANDS.items():
        for action in parser._actions:
            line = f"tinygrad-edu {command} {' '.join(action.option_strings) or action.dest}"
            yield line
            yield from (f"{line} {choice!r}" for choice in action.choices or ())


def test_names_signatures_and_flags_are_as_promised(request):
    lines = [name + signature(thing) for name, thing in everything()] + list(flags())
    promised = SNAPSHOT.read_text("utf-8").splitlines()
    assert sorted(set(promised) - set(lines)) == [], "these have changed or gone"
    if request.config.getoption("redraw"):
        SNAPSHOT.write_text("\n".join(lines) + "\n", "utf-8")
    else:
        assert sorted(set(lines) - set(promised)) == [], "these are new: add them with --redraw"


def test_every_public_function_class_and_module_has_a_docstring():
    def documented(thing):  # a method may inherit its docstring, and a class may not
        return thing.__doc__ if inspect.isclass(thing) else inspect.getdoc(thing)

    assert [name for name, thing in everything() if is_ours(thing) and not documented(thing)] == []


@pytest.mark.parametrize("command", COMMANDS)
def test_every_command_shows_an_example_that_it_accepts(command):
    examples = COMMANDS[command].format_help().split(f"\n  tinygrad-edu {command}")[1:]
    assert examples
    for example in examples:
        COMMANDS[command].parse_intermixed_args(shlex.split(example.split("<")[0].split(">")[0]))
