"""What users may rely on. Each call that `public_api.txt` allows keeps working."""

import ast
import inspect
import shlex
from pathlib import Path

import pytest

from tests.public_names import everything, is_ours, signature
from tinygrad_edu.cli import parsers

SNAPSHOT = Path(__file__).with_name("public_api.txt")
COMMANDS = parsers()[1]


def flags():
    for command, parser in COMMANDS.items():
        for action in parser._actions:
            line = f"tinygrad-edu {command} {' '.join(action.option_strings) or action.dest}"
            yield line
            yield from (f"{line} {choice!r}" for choice in action.choices or ())


def parameters(line):
    """The kind, name and default of each parameter in a line of the snapshot."""
    _, bracket, rest = line.replace("<factory>", "...").partition("(")
    found = ast.parse(f"def f{bracket + rest or '()'}: ...").body[0].args
    ordered = [*found.posonlyargs, *found.args]
    defaults = [None] * (len(ordered) - len(found.defaults)) + found.defaults + found.kw_defaults
    pairs = zip([*ordered, *found.kwonlyargs], defaults)
    named = {one.arg: default and ast.unparse(default) for one, default in pairs}
    return [one.arg for one in ordered], named, bool(found.vararg), bool(found.kwarg)


def still_works(promised, now):
    """Whether every call that fits the promised signature fits the present one."""
    if "(" not in promised or "(*args, **kwargs)" in promised.replace("self, ", ""):
        return True  # it was a constant, or handed its arguments on
    (old_order, old, *old_stars), (order, new, *stars) = parameters(promised), parameters(now)
    if old_order[:1] == ["self"]:  # a method's first argument is never named
        old_order[0], old[order[0]] = order[0], old.pop("self")
    # A default may become None, which stands for "as before, unless something says otherwise".
    kept = all(n in new and (old[n] is None or new[n] in (old[n], "None")) for n in old)
    optional = all(new[name] is not None for name in new.keys() - old.keys())
    takes_the_rest = all(has or not had for had, has in zip(old_stars, stars))
    return kept and optional and takes_the_rest and order[: len(old_order)] == old_order


@pytest.mark.parametrize(
    "now, works",
    [
        ("f(a, b=1, *, c=2)", True),
        ("f(a, b=1, d=0, *, c=2, e=3)", True),
        ("f(a=0, b=1, c=2)", True),
        ("f(a, d=0, b=1, *, c=2)", False),
        ("f(a, b=2, *, c=2)", False),
        ("f(a, b, *, c=2)", False),
        ("f(x, b=1, *, c=2)", False),
        ("f(a, *, b=1, c=2)", False),
        ("f(a, b=1)", False),
        ("f(a, b=1, *, c=2, e)", False),
    ],
)
def test_a_signature_may_grow_but_not_break(now, works):
    assert still_works("f(a, b=1, *, c=2)", now) == works


def test_every_promised_call_still_works(request):
    lines = [name + signature(thing) for name, thing in everything()] + list(flags())
    now = {line.partition("(")[0]: line for line in lines}
    promised = {line.partition("(")[0]: line for line in SNAPSHOT.read_text("utf-8").splitlines()}
    assert sorted(promised.keys() - now.keys()) == [], "these have gone"
    assert [now[name] for name, line in promised.items() if not still_works(line, now[name])] == []
    if request.config.getoption("redraw"):
        SNAPSHOT.write_text("\n".join(lines) + "\n", "utf-8")
    else:
        assert sorted(now.keys() - promised.keys()) == [], "these are new: add them with --redraw"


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
