"""Finding the user's line behind a call of the library, for messages and pictures."""

import functools
import os
import sys
import warnings
from types import FrameType

import numpy as np

PACKAGE = os.path.dirname(os.path.dirname(__file__))
_FOLDERS = (
    "engine", "ops", "numpy_api", "transforms", "nn", "autograd", "porting", "study",
    "distributions", "compiler",
)  # fmt: skip
_FILES = "core.py", "func.py", "linalg.py"
_LIBRARY = (
    *(os.path.join(PACKAGE, folder, "") for folder in _FOLDERS),
    *(os.path.join(PACKAGE, file) for file in _FILES),
    os.path.join(os.path.dirname(np.__file__), ""),
)


_MODEL, _LIBRARY_CODE, _USER = "model", "library", "user"


@functools.cache
def _author(file: str) -> str:
    if file.startswith(_LIBRARY):
        return _LIBRARY_CODE
    return _MODEL if file.endswith(os.path.join("models", "recurrent.py")) else _USER


def is_library(file: str) -> bool:
    """Whether a file is ours or NumPy's, and so is not where a user would look for a mistake."""
    return _author(file) is _LIBRARY_CODE


def users_frame(skipped: int = 0) -> FrameType:
    """The innermost frame that is not library code. `skipped` callers are known to be ours."""
    frame = sys._getframe(skipped + 1)
    if frame.f_code.co_qualname == "Tensor._apply":  # in `x * y`, two frames of the core follow
        frame = sys._getframe(skipped + 4)
    while (author := _author(frame.f_code.co_filename)) is not _USER and (caller := frame.f_back):
        # A model's line is worth showing, unless a stock layer such as `nn.RNNCell` called it.
        if author is _MODEL and not caller.f_code.co_filename.endswith("cells.py"):
            break
        frame = caller
    return frame


def warn(message: str) -> None:
    """Give a UserWarning that names the user's line."""
    frame, depth = sys._getframe(), 1
    while is_library(frame.f_code.co_filename) and frame.f_back:
        frame, depth = frame.f_back, depth + 1
    warnings.warn(message, stacklevel=depth)
