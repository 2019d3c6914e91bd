"""The one thing that importing this package changes for the whole process."""

import numpy as np


def keep_large_blocks() -> None:
    """Free one large array, so that glibc reuses the memory of large temporaries.

    At first glibc gives each block over 128 kB back to the system when it is freed, and the next
    one is faulted in again page by page. Once it has seen a larger block freed, of up to 32 MB, it
    keeps blocks of that size: see M_MMAP_THRESHOLD in mallopt(3). The array is never touched, so
    this costs no memory, and with other allocators it does nothing.
    """
    np.empty(32 * 2**20 - 2**16, np.uint8)
