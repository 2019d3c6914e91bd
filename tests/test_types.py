"""What `mypy --strict` sees in a user's program."""

import re
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]

CORRECT = """
from typing import assert_type

import numpy as np
from numpy.typing import NDArray

import tinygrad_edu as tg
from tinygrad_edu import Tensor, nn
from tinygrad_edu.nn import functional as F


class Softsign(tg.Op):
    def forward(self, x: NDArray[np.float32]) -> NDArray[np.float32]:
        return np.asarray(x / (1 + np.abs(x)))


x = tg.tensor([[1.0, 2.0], [3.0, 4.0]])
w = tg.randn(2, 2, requires_grad=True)
assert_type(x * w, Tensor)
assert_type(2 - x / np.float32(3) + np.ones(2), Tensor)
assert_type((x @ w).tanh()[0] ** 2 > 0, Tensor)
assert_type(x.sum(), Tensor)
assert_type(x.mean(axis=0, keepdims=True), Tensor)
assert_type(x.cumsum(axis=0), Tensor)
assert_type(x.masked_fill(x > 2, -tg.inf).softmax(dim=-1), Tensor)
assert_type(x.max(), Tensor)
assert_type(x.max(0).values, Tensor)
assert_type(x.chunk(2), tuple[Tensor, ...])
assert_type(F.relu(x), Tensor)
assert_type(F.cross_entropy(x, tg.tensor([0, 1])), Tensor)
assert_type(tg.zeros(3), Tensor)
assert_type(tg.cat([x, w]), Tensor)
assert_type(tg.where(x > 2, x, 0), Tensor)
assert_type(tg.tanh(nn.Linear(2, 2).weight), Tensor)
assert_type(tg.add(x, 1, out=tg.zeros(2, 2, out=tg.empty(2, 2))), Tensor)
assert_type(tg.relu_(x), Tensor)
assert_type(tg.linalg.svd(x).S, Tensor)
assert_type(Softsign()(x), Tensor)
(x * w).sum().backward()
if w.grad is not None:
    w.data -= 0.1 * w.grad
"""
MISTAKES = [
    "(x * w).sum().bakward()",
    "F.relu(x).bakward()",
    "Softsign()(x).bakward()",
    "x.max(0).valeus",
    "x.sum(dimm=0)",
    "tg.tanhh(x)",
    "tg.tanh([1.0])",
    "nn.Lineer(2, 2)",
    "F.rellu(x)",
]


def test_the_correct_program_runs():
    exec(CORRECT, {"__name__": "program"})


def test_mypy_reports_each_mistake_and_nothing_else(tmp_path):
    pytest.importorskip("mypy")
    program = tmp_path / "program.py"
    program.write_text(CORRECT + "\n".join(MISTAKES), "utf-8")
    # As for an installed package, mypy reports only what is wrong in the program itself.
    options = ["--strict", "--config-file=", "--follow-imports=silent"]
    command = [sys.executable, "-m", "mypy", *options, "--cache-dir=.mypy_cache/user", program]
    report = subprocess.run(command, cwd=ROOT, capture_output=True, text=True, check=False)
    lines = program.read_text("utf-8").splitlines()
    numbers = sorted({int(n) for n in re.findall(r"program\.py:(\d+): error", report.stdout)})
    assert [lines[n - 1] for n in numbers] == MISTAKES, report.stdout + report.stderr
