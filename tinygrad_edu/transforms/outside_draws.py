"""Random numbers from NumPy or Python inside `vmap`, which all examples would share."""

import contextlib
from collections.abc import Iterator
from typing import Any

from .surroundings import Surroundings


class OutsideDraws:
    """Watches the global random streams, and those that the given objects refer to."""

    def __init__(self, *roots: Any) -> None:
        self.read_states = Surroundings([("", roots)], copies_arrays=False).random_states
        self.states = self.read_states()

    def refuse(self) -> None:
        """Raise if a stream has moved."""
        if self.read_states() != self.states:
            raise RuntimeError(
                "vmap: the function drew from NumPy's or Python's random numbers, so all examples "
                "got the same draw. For each to get its own, use tg.rand or tg.randn with "
                "randomness='different', or pass the draws as an argument. To share one draw, "
                "pass randomness='same'."
            )

    @contextlib.contextmanager
    def allowed(self) -> Iterator[None]:
        """A block that sees each example by itself, and so may draw."""
        self.refuse()
        yield
        self.states = self.read_states()
