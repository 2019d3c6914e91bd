"""Loading what was saved before a model renamed its parts. `models/old_keys.py` lists the names."""

import re
from collections.abc import Container, Mapping
from typing import TypeVar

T = TypeVar("T")

# For each class, regular expressions and their replacements. They are applied to a key in turn.
RENAMES: dict[type, Mapping[str, str]] = {}


def with_current_keys(
    saved: Mapping[str, T], wanted: Container[str], modules: Mapping[str, object] | None = None
) -> dict[str, T]:
    """`saved`, with each old key replaced by its current one, if that is wanted and is missing.

    `modules` gives the module at each dotted path. Without it, any path may hold any of the models.
    """
    current = dict(saved)
    for old in [key for key in saved if isinstance(key, str) and key not in wanted]:
        for new in _possible_keys(old, modules):
            if new in wanted and new not in current:
                current[new] = current.pop(old)
                break
    return current


def _possible_keys(old: str, modules: Mapping[str, object] | None) -> list[str]:
    parts, found = old.split("."), []
    for depth in range(len(parts)):  # the model may be a part of a larger one
        path = parts[:depth]
        for model, renames in RENAMES.items():
            if modules is None or isinstance(modules.get(".".join(path)), model):
                key = ".".join(parts[depth:])
                for pattern, replacement in renames.items():
                    key = re.sub(pattern, replacement, key)
                found.append(".".join([*path, key]))
    return found
