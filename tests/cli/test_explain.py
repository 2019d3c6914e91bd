import pytest

from tinygrad_edu.cli.expression import ARGUMENT_COUNTS


def test_the_example_with_each_ops_own_piece_as_its_source(command):
    status, out, err = command("explain", "tanh(w*x + b)", "w=0.5", "x=2", "b=-1")
    assert (status, err) == (0, "")
    sources = [line.split(None, 1)[1] for line in out.splitlines() if line.startswith("  source")]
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
        (["x*x", "x=[1, -2]"], "added since a loss is one number"),
        (["W @ x @ [1, 0]", "W=[[1, 2], [3, 4]]", "x=[5, 6]"], "∂loss/∂x = [1, 2] "),
    ],
)
def test_formulas(command, arguments, expected):
    assert expected in command("explain", *arguments).out


@pytest.mark.parametrize("name", ARGUMENT_COUNTS)
def test_every_op_offered_works_on_a_vector_and_never_crashes_on_a_number(command, name):
    expression = f"{name}({', '.join(['x'] * ARGUMENT_COUNTS[name])})"
    assert "∂loss/∂x = [" in command("explain", expression, "x=[0.5, 2]").out
    assert command("explain", expression, "x=0.5").status == (name == "matmul")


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
        (["max(x, 0)", "x=1"], "max takes one argument"),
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
