"""On PyTorch's own sample inputs, nothing that we share with it by name differs silently."""

from functools import partial

import pytest

from . import op_db

pytestmark = pytest.mark.oracle

# A few ops have thousands of samples. `python -m tests.ops.op_db` runs them all.
SOURCES = {"samples": partial(op_db.plain_samples, most=100), "edge values": op_db.edge_samples}


@pytest.mark.parametrize("source", SOURCES)
def test_none_differs_silently_and_nearly_all_agree(torch, source):
    rows = op_db.verdicts(torch, SOURCES[source])
    print(f"\n{source}: {op_db.summary(rows)}")
    differences = op_db.details(rows, op_db.DIFFERS)
    assert not differences, "\n".join(differences)
    share = (
        0.9 if source == "samples" else 0.85
    )  # with few samples an op, the random ops weigh more
    assert sum(verdict == op_db.AGREES for _, verdict, _, _ in rows) >= share * len(rows) > 2000


@pytest.mark.parametrize(
    ("exp", "verdict"),
    [
        (lambda x: x.exp() * 1.01, op_db.DIFFERS),
        (lambda x: x.exp().detach(), op_db.DIFFERS),
        (lambda x: x.exp().double(), op_db.DIFFERS),
        (lambda x: x.no_such_method(), op_db.DIFFERS),
        (lambda x: x.reshape(7, 11), op_db.REFUSED),
        (lambda x: x.exp(), op_db.AGREES),
    ],
)
def test_the_comparison_can_tell(torch, monkeypatch, exp, verdict):
    (info,) = [info for info in op_db.shared_ops() if info.name == "exp"]
    monkeypatch.setattr("tinygrad_edu.exp", exp)
    sample = op_db.samples(torch, info, "float32")[0]
    assert op_db.judge(torch, info, sample, "float32")[0] == verdict
