"""The one device."""

from typing import Any


def check_device(device: Any) -> None:
    """Accept "cpu" and None, and refuse any other device."""
    if device is not None and str(device) not in ("cpu", "cpu:0"):
        raise ValueError(f"tinygrad-edu runs on the CPU only: expected 'cpu', but got {device!r}")


class device(str):
    """`device("cpu")` is the string "cpu", with a `type`. Any other device is refused."""

    type = "cpu"

    def __new__(cls, type: Any) -> "device":
        check_device(type)
        return super().__new__(cls, "cpu")
