"""The examples in the docstrings of the ops give the output that they show."""

import doctest
import sys

import numpy as np
import pytest

import tinygrad_edu as tg

MODULES = [module for name, module in sys.modules.items() if name.startswith("tinygrad_edu.ops.")]
EXAMPLES = [
    example
    for module in MODULES
    for example in doctest.DocTestFinder().find(module, globs={"tg": tg, "np": np})
    if example.examples
]


def test_the_examples_are_found():
    assert len(EXAMPLES) >= 30


@pytest.mark.parametrize("example", EXAMPLES, ids=lambda example: example.name.split(".")[-1])
def test_an_example_gives_its_output(example):
    assert doctest.DocTestRunner().run(example).failed == 0
