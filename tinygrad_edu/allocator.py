"""The one thing that importing this package changes for the whole process."""

import ctypes
import os
import sys

M_TRIM_THRESHOLD, M_MMAP_THRESHOLD = -1, -3  # see mallopt(3)


def keep_large_blocks() -> None:
    """Ask glibc to keep the memory that one step frees, for the next step to use.

    By default it gives large blocks back to the system, and they are faulted in again page by page.
    A user who has set one of the two thresholds keeps full control: then nothing is changed.
    """
    if _is_set_by_user("mmap_threshold") or _is_set_by_user("trim_threshold"):
        return
    if sys.platform == "linux" and (mallopt := getattr(ctypes.CDLL(None), "mallopt", None)):
        mallopt(M_MMAP_THRESHOLD, 32 * 2**20)  # blocks up to this size, its limit, use the heap
        mallopt(M_TRIM_THRESHOLD, 2**30)  # which shrinks only once this much of it is free


def _is_set_by_user(setting: str) -> bool:
    """glibc reads each setting from a variable of its own, and from the list in GLIBC_TUNABLES."""
    in_list = f"glibc.malloc.{setting}=" in os.getenv("GLIBC_TUNABLES", "")
    return in_list or bool(os.getenv(f"MALLOC_{setting.upper()}_"))
