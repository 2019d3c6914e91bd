"""A quick sample of the faults that `make faults` plants."""

import numpy as np
import pytest

from tinygrad_edu.ops.arithmetic import Add, Mul

from . import faults
from .strategies import STRATEGIES


@pytest.mark.parametrize("cls", STRATEGIES, ids=lambda cls: cls.__name__)
def test_a_planted_fault_does_not_survive(cls):
    examples = faults.witnesses(cls, 3)
    kinds = faults.FAULTS[:3]  # these change nearly every gradient
    fault = kinds[len(cls.__name__) % len(kinds)]
    _, last_input = faults.plants(examples)[-1]
    assert faults.outcome(cls, fault, last_input, examples) != faults.SURVIVED


@pytest.mark.parametrize("fault", faults.FAULTS)
def test_each_kind_of_fault_is_caught(fault):
    assert faults.outcome(Mul, fault, 1, []) == faults.CAUGHT


def test_a_survivor_is_told_from_a_harmless_fault(monkeypatch):
    examples = faults.witnesses(Add, 3)
    assert faults.outcome(Add, faults.gradients_swapped, 0, examples) == faults.HARMLESS
    monkeypatch.setitem(STRATEGIES, Add, lambda cls, d: (cls(), [d.positive(), np.array(1.0)]))
    assert faults.outcome(Add, faults.wrong_for_negatives, 0, examples) == faults.SURVIVED
