"""The labs as a learner and an instructor meet them."""

import json
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest

from tinygrad_edu import labs
from tinygrad_edu.labs.autograder import _run_solution
from tinygrad_edu.labs.checks import CHECKS
from tinygrad_edu.labs.handout import LABS, STEPS, finished, with_gaps

ADD = "return Value(a.data + b.data, (a, b), lambda grad: (grad, grad))"
ADD_LINE = 1 + finished(1).count("\n", 0, finished(1).index(ADD))


def test_an_untouched_folder_scores_zero_in_every_lab(command, tmp_path):
    assert command("lab", "start", tmp_path / "new" / "labs").status == 0
    for lab in LABS:
        status, out, _ = command("lab", "check", tmp_path / "new" / "labs", "--lab", lab)
        assert status == 1 and "not written yet" in out and "\n0 of" in out


def test_every_step_has_checks_and_a_gap_that_hides_its_code():
    assert list(CHECKS) == list(STEPS)
    assert all(check.examples for checks in CHECKS.values() for check in checks)
    for number, step in STEPS.items():
        handout = with_gaps(step.lab)
        assert f'raise NotImplementedError("step {number}")' in handout
        returns = [line for line in step.code.splitlines() if line.lstrip().startswith("return ")]
        assert [line for line in returns if f"\n{line}\n" in handout] == []
        assert "tinygrad_edu" not in handout


def test_the_finished_labs_get_full_marks_with_no_plots_files_threads_or_signals(solved):
    script = """
import sys, threading, signal, subprocess, hypothesis
import numpy.testing  # whose import starts a process in NumPy 2.1
sys.modules.update(matplotlib=None, safetensors=None)
threading.Thread.start = signal.signal = subprocess.Popen.__init__ = None
from tinygrad_edu.labs import check
print(check(sys.argv[1]))
"""
    arguments = [sys.executable, "-c", script, solved()]
    result = subprocess.run(
        arguments, cwd=Path(__file__).parents[2], capture_output=True, text=True
    )
    assert result.stderr == ""
    assert result.stdout.startswith("ok    1.1")
    assert result.stdout.endswith(f"{len(STEPS)} of {len(STEPS)} steps pass.\n")


def test_a_folder_of_the_first_release_keeps_its_marks_and_can_get_the_new_labs(command, tmp_path):
    with zipfile.ZipFile(Path(__file__).parents[1] / "fixtures" / "solved-labs-v1.zip") as solved:
        solved.extractall(tmp_path)
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    status, out, _ = command("lab", "check", tmp_path)
    assert status == 0 and out.endswith("\n41 of 41 steps pass.\n")
    assert "STOP" not in out and "`tinygrad-edu lab start`" in out
    assert "has no lab8_language_model.py" in labs.check(tmp_path, [8]).failure

    assert "Begin with lab8_language_model.py" in command("lab", "start", tmp_path).out
    assert all(path.read_bytes() == text for path, text in before.items())
    for lab in (8, 9):
        assert "not written yet" in labs.check(tmp_path, [lab]).failure
        (tmp_path / f"{LABS[lab]}.py").write_text(finished(lab), "utf-8")
    marks = labs.check(tmp_path, [8, 9])
    assert (marks.score, marks.failure, marks.note) == (14, "", "")


def test_a_folder_with_one_of_the_new_labs_is_graded_on_all(tmp_path):
    labs.start(tmp_path)[-1].unlink()
    marks = labs.check(tmp_path)
    assert (marks.steps, marks.note) == (list(STEPS), "")


def test_wrong_generated_source_is_shown_with_its_error_and_without_the_solutions(solved):
    failure = labs.check(solved("9.5", '({length}):"', '({length})"'), [9]).failure
    assert "SyntaxError: expected ':'" in failure and "  for i in range(len(y))\n" in failure
    _run_solution.cache_clear()
    failure = labs.check(solved("9.5", '= {name}_i"', '= 0"'), [9]).failure
    assert "v0[i] = 0" in failure and "v0[i] = v0_i" not in failure


def test_start_keeps_work_and_restores_what_is_missing(command, tmp_path):
    mine = tmp_path / "lab2_arrays.py"
    mine.write_text("my work")
    assert "lab2_arrays.py" in labs.check(tmp_path, [2]).failure
    assert "has no lab1_scalars.py" in labs.check(tmp_path).failure
    labs.start(tmp_path / "my-labs")
    assert "but is in my-labs/" in labs.check(tmp_path).failure
    assert command("lab", "start", tmp_path).out.count("wrote") == len(LABS) - 1
    assert mine.read_text() == "my work"
    assert labs.start(tmp_path) == []


def test_one_steps_solution_lets_a_learner_go_on(command, tmp_path):
    shown = command("lab", "solution", "1.1").out
    assert "def multiply" in shown and "def power" not in shown
    path = labs.start(tmp_path)[0]
    path.write_text(path.read_text("utf-8") + shown, "utf-8")
    assert labs.check(tmp_path).score == 1


def test_the_report_is_the_one_in_the_manual(command, solved):
    status, out, _ = command("lab", "check", solved("1.5", "+= contribution", "= contribution"))
    assert status == 1
    assert out in (Path(__file__).parents[2] / "docs" / "labs.md").read_text("utf-8")


def test_the_status_is_right_without_a_standard_output(command, solved, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(sys, "stdout", None)
        assert command("lab", "check", solved(), "--lab", 1).status == 0
        assert command("lab", "check", solved("1.1", ADD, "pass"), "--lab", 1).status == 1


def test_scores_for_gradescope(command, solved, tmp_path):
    results = tmp_path / "results.json"
    folder = solved("1.2", "(exponent - 1)", "exponent")
    assert command("lab", "check", folder, "--lab", 1, "--json", results).status == 1
    written = json.loads(results.read_text())
    assert written["score"] == 1
    assert [(t["number"], t["score"], t["max_score"], t["status"]) for t in written["tests"]] == [
        ("1.1", 1, 1, "passed"),
        *[(f"1.{n}", 0, 1, "failed") for n in (2, 3, 4, 5)],
    ]
    assert "Hint:" in written["tests"][1]["output"]
    assert command("lab", "check", solved(), "--lab", 7, "--json", results).status == 0
    assert json.loads(results.read_text())["score"] == 5


@pytest.mark.parametrize(
    "code, message",
    [
        ("return Value(a.data +* b.data)", "Python cannot read this"),
        ("return Value(a.dta)", "AttributeError: 'Value' object has no attribute 'dta'"),
        ("return a + b", "RecursionError"),
        ("while True: pass", "never seems to end"),
        ("while True: a = Value(a.data)", "never seems to end"),
        ("return [b for b in iter(int, 1) if b]", "never seems to end"),
        ("input()", "EOFError"),
        ("raise SystemExit(0)", "SystemExit"),
        ("import tinygrad_edu", "may not import tinygrad_edu"),
        (
            "return Value(a.data + b.data, (a, b), lambda grad: grad)",
            "A backward function returned 2",
        ),
    ],
)
def test_broken_code_gets_a_plain_message_with_its_line(command, solved, code, message):
    status, out, err = command("lab", "check", solved("1.1", ADD, code))
    assert (status, err) == (1, "")
    assert message in out and f"lab1_scalars.py, line {ADD_LINE}: {code}" in out
    assert "Traceback" not in out and "solution" not in out
    assert "lab1_scalars" not in sys.modules


def test_an_endless_loop_at_the_top_of_an_earlier_lab_is_found(solved):
    folder = solved("1.1", "def add", "while True:\n    pass\ndef add")
    failure = labs.check(folder, [2]).failure
    assert failure.endswith(f"lab1_scalars.py, line {ADD_LINE - 1}: while True:")


def test_an_endless_loop_that_catches_everything_is_stopped(solved):
    folder = solved("1.1", ADD, "while True:\n        try: Value(0)\n        except: pass")
    assert f"line {ADD_LINE}: while True:" in labs.check(folder).failure


def test_prints_show_for_the_failing_example_alone(command, solved):
    out = command("lab", "check", solved("1.1", ADD, "print('adding', a)")).out
    assert "It printed:\n  adding Value(3.0)\n" in out and "got       None" in out
    assert (
        "adding"
        not in command(
            "lab", "check", solved("1.1", ADD, f"print('adding'); {ADD}"), "--lab", 1
        ).out
    )


def test_an_op_may_not_change_its_input(solved):
    folder = solved("1.1", ADD, "a.data += b.data; return Value(a.data, (a, b), lambda g: (g, g))")
    assert "For a.data:" in labs.check(folder).failure


def test_a_learners_own_module_can_be_imported(solved):
    folder = solved("1.1", ADD, "from mine import plus; return plus(Value, a, b)")
    (folder / "mine.py").write_text(f"def plus(Value, a, b): {ADD}")
    assert labs.check(folder, [1]).failure == ""


@pytest.mark.parametrize(
    "arguments, message",
    [
        ("check nowhere", "nowhere is not a folder"),
        ("check . --lab 0", f"numbered 1 to {len(LABS)}"),
        ("solution 9.9", "there is no step '9.9'"),
        ("start . --lab 1", "go with `lab check`"),
    ],
)
def test_mistakes_get_one_line(refused, arguments, message, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert message in refused("lab", *arguments.split())
