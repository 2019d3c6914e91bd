"""What a program asks before it chooses a device. The answer is always the CPU."""

from typing import Any, NoReturn

from .lacking import LACKING


class _Absent:
    """A kind of device that is not there."""

    def is_available(self) -> bool:
        """False."""
        return False

    def device_count(self) -> int:
        """0."""
        return 0

    def manual_seed(self, seed: int) -> None:
        """Seed each device of this kind, of which there are none."""

    def empty_cache(self) -> None:
        """Free the memory of each device of this kind, of which there are none."""

    is_built, manual_seed_all = is_available, manual_seed

    def __getattr__(self, name: Any) -> NoReturn:
        raise AttributeError(f"{name}: {LACKING['cuda']}")


accelerator = cuda = mps = _Absent()


def use_deterministic_algorithms(mode: bool, *, warn_only: bool = False) -> None:
    """Nothing to do, since one seed always gives one result."""
