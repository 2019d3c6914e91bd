"""Telling the user how things go."""

import contextlib
import sys

from tqdm import tqdm


def tell(message: str) -> None:
    """Write to standard error, above any progress bar. Work goes on if nobody is reading."""
    with contextlib.suppress(OSError):  # a closed pipe or terminal
        tqdm.write(message, file=sys.stderr)
