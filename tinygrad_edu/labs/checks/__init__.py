"""The autograder's checks and hints, in one file for each lab.

To add a lab, write `solution/labN_name.py`, and a file of the same name here whose `CHECKS` maps
each step's number to a list of `Check`s. Both files are found by their names.

Each sentence of a step's instructions needs an example that fails if the sentence is ignored. A
step's checks add one difficulty at a time, so that the first one that fails points to the mistake.
"""

import importlib

from ..examples import Check
from ..handout import LABS

CHECKS: dict[str, list[Check]] = {
    step: checks
    for name in LABS.values()
    for step, checks in importlib.import_module(f".{name}", __name__).CHECKS.items()
}
