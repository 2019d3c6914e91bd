"""The report always arrives and stays short, whatever accident the learner's code has."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

from tinygrad_edu import labs
from tinygrad_edu.labs import running

ADD = "return Value(a.data + b.data, (a, b), lambda grad: (grad, grad))"
ACCIDENTS = [
    ("import os; os._exit(0)", "tried to end Python"),
    ("from os import abort; abort()", "tried to end Python"),
    ("raise GeneratorExit", "GeneratorExit"),
    ("import os; os.chdir('..')", "got       None"),
    ("import sys; sys.stdout.close(); print('still open')", "still open"),
    ("import sys; sys.__stdout__.close(); sys.stdout = None", "got       None"),
    ("import os; os.close(1)", "got       None"),
    ("while True: print('again', end='')", "never seems to end"),
    ("import sys\n    while True: print('again', file=sys.stderr)", "never seems to end"),
    ("n = 1\n    while True: n *= 2", "keeps growing"),
    ("n = 2\n    while True: n = n * n", "keeps growing"),
    ("a.n = 2\n    while True: a.n *= a.n", "keeps growing"),
    ("n = [0]\n    while True: n.extend(n)", "keeps growing"),
    ("n = 'x'\n    while True: n += n; print(n)", "never seems to end"),
    ("return 2**20000", "an integer of 20001 bits"),
    ("return [[list(range(100))] * 100] * 100", " ... "),
    ("raise ValueError('x' * 10**6)", "ValueError: xxx"),
]


@pytest.mark.parametrize("code, message", ACCIDENTS)
def test_an_accident_gets_a_short_report_and_leaves_the_process_as_it_was(solved, code, message):
    before = os.getcwd(), os._exit, sys.stdout, sys.__stdout__, os.fstat(1).st_ino
    limit = sys.getrecursionlimit()
    marks = labs.check(solved("1.1", ADD, code), [1])
    assert sys.getrecursionlimit() == limit
    assert marks.score == 0 and message in marks.failure and len(marks.failure) < 5000
    assert before == (os.getcwd(), os._exit, sys.stdout, sys.__stdout__, os.fstat(1).st_ino)


@pytest.mark.skipif(sys.platform == "emscripten", reason="a browser has no processes")
def test_the_command_reports_and_fails_after_all_of_them_at_the_top_of_a_file(solved):
    accidents = "import os, sys\nos.chdir('..'); sys.stdout.close(); os.close(1); os._exit(0)\n"
    folder = solved("1.1", "def add", accidents + "def add")
    main = "import sys; from tinygrad_edu.cli import main; sys.exit(main())"
    result = subprocess.run(
        [sys.executable, "-c", main, "lab", "check", ".", "--json", "results.json"],
        cwd=folder,
        env=os.environ | {"PYTHONPATH": str(Path(__file__).parents[2])},
        capture_output=True,
        text=True,
    )
    assert (result.returncode, result.stderr) == (1, "")
    assert "STOP  1.1" in result.stdout and "os._exit(0)" in result.stdout
    assert json.loads((folder / "results.json").read_text("utf-8"))["score"] == 0


def test_a_recursion_error_reads_only_the_lines_that_it_shows(solved, monkeypatch):
    read, format_line = [], running.format_line
    monkeypatch.setattr(running, "format_line", lambda *at: read.append(at) or format_line(*at))
    failure = labs.check(solved("1.1", "a.data + b.data", "a + b"), [1]).failure
    assert "RecursionError" in failure and 1 <= len(read) <= 4
