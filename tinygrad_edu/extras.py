"""Importing the packages that only some features need."""

import importlib
from typing import Any


def import_extra(module: str, extra: str) -> Any:
    """The module, or else one line that says which of our extras brings it."""
    try:
        return importlib.import_module(module)
    except ModuleNotFoundError as error:
        raise ImportError(
            f"this needs {error.name}, which comes with the extra '{extra}': "
            f'run pip install -e ".[{extra}]" in your clone, or else '
            f'pip install "tinygrad-edu[{extra}] @ URL", with the URL of the wheel or repository'
        ) from None
