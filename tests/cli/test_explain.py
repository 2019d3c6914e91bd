import inspect

import pytest

from tinygrad_edu.cli.explain import explain
from tinygrad_edu.cli.expression import FUNCTIONS

UNARY = (
    "abs cos erf exp gelu log log1p neg relu rsqrt sigmoid sign silu sin softplus sqrt tanh max "
    "mean min norm prod std sum var cumsum log_softmax logsumexp softmax atan cumprod lgamma"
)
BINARY = "add div matmul maximum minimum mse_loss mul pow sub hypot"
ARGUMENT_COUNTS = dict.fromkeys(UNARY.split(), 1) | dict.fromkeys(BINARY.split(), 2)


def test_the_example_with_each_ops_own_piece_as_its_source(command):
    status, out, err = command("explain", "tanh(w*x + b)", "w=0.5", "x=2", "b=-1")
    assert (status, err) == (0, "")
    sources = [line.split(None, 1)[1] for line in out.splitlines() if line.startswith("  code")]
    assert sources == ["tanh(w*x + b)", "w*x + b", "w*x"]
    assert all(total in out for total in ("∂loss/∂w = 2 ", "∂loss/∂x = 0.5 ", "∂loss/∂b = 1 "))


@pytest.mark.parametrize(
    ("arguments", "expected"),
    [
        (["-log(p)", "p=0.25"], "∂loss/∂p = -4 "),
        (["-x**2", "x=3"], "∂loss/∂x = -6 "),
        (["2**-x / 4", "x=0"], "∂loss/∂x = -0.1733 "),
        (["+x", "x=3"], "∂x/∂x = 1"),
        (["µ*2", "µ=1"], "∂loss/∂μ = 2 "),
        (["det(A)", "A=[[1, 2], [3, 4]]"], "∂loss/∂A = [[ 4, -3],"),
        (["softmax(A) @ [1, 0]", "A=[[0, 0], [1, 1]]"], "∂loss/∂A = [[ 0.25, -0.25],"),
        (["x*x", "x=[1, -2]"], "added because a loss must be one number"),
        (["W @ x @ [1, 0]", "W=[[1, 2], [3, 4]]", "x=[5, 6]"], "∂loss/∂x = [1, 2] "),
    ],
)
def test_formulas(command, arguments, expected):
    assert expected in command("explain", *arguments).out


@pytest.mark.parametrize("name", ARGUMENT_COUNTS)
def test_the_usual_ops_work_on_a_vector_and_never_crash_on_a_number(command, name):
    expression = f"{name}({', '.join(['x'] * ARGUMENT_COUNTS[name])})"
    assert "∂loss/∂x = [" in command("explain", expression, "x=[0.5, 2]").out
    assert command("explain", expression, "x=0.5").status == (name == "matmul")


@pytest.mark.parametrize("value", ["2", "[0.5, 2]", "[[0.5, 2], [3, 1]]"])
def test_every_function_of_the_package_is_explained_or_refused(value, capsys):
    for name, function in FUNCTIONS.items():
        parameters = inspect.signature(function).parameters.values()
        count = sum(p.default is p.empty and p.name != "dim" for p in parameters)
        try:
            explain(f"{name}({', '.join('x' * count)})", [f"x={value}"], None, False)
        except ValueError as error:  # which the command tells in one line
            assert str(error) and not capsys.readouterr().out, name
        else:
            assert "Totals" in capsys.readouterr().out, name


def test_html_writes_the_stepper_too(command, tmp_path):
    page = tmp_path / "page.html"
    status, out, err = command("explain", "x*x", "--html", page, "x=3")
    assert status == 0 and "∂loss/∂x = 6" in out and str(page) in err
    assert "loss = x * x" in page.read_text("utf-8")


@pytest.mark.parametrize(
    "expression",
    [
        "open('made', 'w')",
        "x + __import__('pathlib').Path('made').touch()",
        "x.backward()",
        "x.__class__",
        "(lambda: x)()",
        "[x for x in x]",
        "x[0]",
        "(y := x)",
        "x if x else x",
        "f'{x}'",
        "tanh(*x)",
        "sum(x, dim=0)",
        "save(x, x)",
        "x < 1",
        "x + True",
        "x + 1j",
        "import os",
    ],
)
def test_nothing_but_arithmetic_and_ops_is_run(refused, expression, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert "error" in refused("explain", expression, "x=1")
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["x*y", "x=1"], "y has no value"),
        (["x", "x=1", "y=2"], "does not use y"),
        (["1 + 2"], "needs a variable"),
        (["x^2", "x=1"], "write a power with **"),
        (["2x", "x=1"], "cannot read '2x'"),
        (["", "x=1"], "cannot read ''"),
        (["ln(x)", "x=1"], "unknown op ln"),
        (["max(x, 0)", "x=1"], "expected max(input) here"),
        (["tile(x, 1e9)", "x=1"], "tile needs more than tensors"),
        (["argmax(x)", "x=[1, 2]"], "not one tensor of floats"),
        (["x", "+", "1", "x=1"], "put quotes around"),
        (["x", "x=1", "x=2"], "given twice"),
        (["x", "x=two"], "the value of x: expected a number"),
        (["x", "x=1e999"], "below 1e308"),
        (["x", "x=[[1], [2, 3]]"], "same length"),
        (["x+y", "x=[1, 2]", "y=[1, 2, 3]"], "do not broadcast"),
        (["x" + "+x" * 200, "x=1"], "at most 300 characters"),
        (["x*y", f"x={[1] * 40}", f"y={[[1]] * 40}"], "more than 1,000 elements"),
        (["x*x", "x=1", "--html", "no/such/folder/page.html"], "page.html"),
    ],
)
def test_a_mistake_gets_one_line_with_its_cause(refused, arguments, cause):
    assert cause in refused("explain", *arguments)


def test_a_tower_of_powers_overflows_and_does_not_hang(command):
    assert "→ inf" in command("explain", "x * 9**9**9**9", "x=1").out


def test_the_deepest_expression_is_shown_whole(command):
    assert "Step 298:" in command("explain", "+" + "-" * 298 + "x", "x=1").out
