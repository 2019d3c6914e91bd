"""What users may rely on. Each call that `public_api.txt` allows keeps working."""

import ast
import inspect
import re
import shlex
from pathlib import Path

import pytest

from docs import api
from tests.public_names import everything, is_ours, signature
from tinygrad_edu.cli import parsers
from tinygrad_edu.engine.registry import differentiable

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
    if "(" not in promised or re.search(r"\((self, )?\*\w+, \*\*\w+\)", promised):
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
    # No call of a method names the tensor that it is called on.
    lines = [re.sub(r"^(tinygrad_edu\.Tensor\.\w+)\(\w+", r"\1(self", line) for line in lines]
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


def test_every_entry_of_the_reference_has_text_and_every_subject_has_entries():
    assert [name for name in api.NAMES if not api.text(name)] == []
    assert [path for path, page in api.subject_pages().items() if "{py:" not in page] == []


def test_the_reference_lists_every_op_and_the_numpy_calls():
    pages = api.pages()
    assert [op for op in differentiable() if f"| `{op.__name__}`" not in pages["api/ops.md"]] == []
    assert "| `Tanh` | `x` | y = tanh x, so dy/dx = 1 - y². |" in pages["api/ops.md"]
    assert "| `linalg.cholesky` | `a, upper=` |" in pages["api/numpy-calls.md"]


def test_an_entry_quotes_the_function_behind_it():
    for name, behind in [("nn.ELU", "nn.functional.elu"), ("Tensor.add_", "Tensor.add")]:
        assert api.NAMES[behind].__doc__ in api.text(name)
    assert "padding_mode" in api.text("nn.Conv2d")
    assert "padding_mode" not in api.text("nn.ConvTranspose2d")  # which inherits, but lacks it
    assert "dtype, device, requires_grad" in api.text("zeros")
    assert "conv2d(input, weight, bias=None" in api.entry("nn.functional.conv2d")
    assert "{py:method} add_(other, *, alpha=1)" in api.entry("Tensor")


@pytest.mark.parametrize(
    "layer",
    [
        "RNN",
        "LSTM",
        "GRU",
        "RNNCell",
        "LSTMCell",
        "GRUCell",
        "MultiheadAttention",
        "TransformerEncoderLayer",
        "TransformerDecoderLayer",
    ],
)
def test_a_layer_for_sequences_explains_its_arguments(layer):
    arguments = set(inspect.signature(api.NAMES[f"nn.{layer}"]).parameters) - {"device", "dtype"}
    assert arguments - set(re.findall(r"\w+", api.text(f"nn.{layer}"))) == set()


def test_a_signature_names_its_arguments_unless_any_will_do():
    # The user's own code decides what these take. Refusals and no-ops take anything too.
    any_will_do = "Op.forward Op.backward Function.apply Module.forward program.source Identity"
    any_will_do += " compile.source"
    classes = [name for name, thing in api.NAMES.items() if inspect.isclass(thing)]
    hidden = {name for name in api.NAMES if name.rpartition(".")[0] in classes}
    hidden -= {member for name in classes for member in api.members(name)}
    unnamed = {
        thing.__qualname__
        for name, thing in api.NAMES.items()
        if name not in hidden and api.ANY_ARGUMENTS.fullmatch(signature(thing))
        if ".porting." not in thing.__module__ and "NoReturn" not in str(inspect.signature(thing))
    }
    assert unnamed <= set(any_will_do.split())


@pytest.mark.parametrize("command", COMMANDS)
def test_every_command_shows_an_example_that_it_accepts(command):
    examples = COMMANDS[command].format_help().split(f"\n  tinygrad-edu {command}")[1:]
    assert examples
    for example in examples:
        COMMANDS[command].parse_intermixed_args(shlex.split(example.split("<")[0].split(">")[0]))
