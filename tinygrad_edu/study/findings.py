"""What `diagnose` reports."""

from typing import NamedTuple

EFFECT = "effect"  # the kind of a finding that an earlier one causes; it is not a fault
USUAL = "depth", "time"  # the kinds of finding that describe a healthy gradient


class Finding(NamedTuple):
    """One finding of `diagnose`: its kind, and a text that says what happened and where."""

    kind: str
    text: str

    @property
    def is_fault(self) -> bool:
        return self.kind not in (EFFECT, *USUAL)
