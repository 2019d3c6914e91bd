"""The page of the API reference that lists the ops, from the registry."""

import inspect
import re
import sys
from itertools import groupby

from tinygrad_edu.engine.registry import differentiable

INTRODUCTION = """# Ops

These are all the ops that have a backward function of their own. Every other function is composed
from them. A *fused* op is a fast version of a formula in `nn/` or `models/`. Each op passes
[`check_op`](../checks.md), and [Add an op](../add-an-op.md) shows how to write another.
"""


def prose(text):
    """A docstring's first paragraph on one line, escaped for Markdown."""
    parts = " ".join(inspect.cleandoc(text).split("\n\n")[0].split()).split("`")
    parts[::2] = [re.sub(r"([|*_\[\]])", r"\\\1", x).replace("<", "&lt;") for x in parts[::2]]
    return "`".join(parts)


def row(cls):
    inputs = list(inspect.signature(cls.forward).parameters.values())[1:]
    names = ", ".join("*" * (p.kind == p.VAR_POSITIONAL) + p.name for p in inputs)
    return (
        f"| `{cls.__name__}`{' (fused)' * bool(cls.reference)} | `{names}` | {prose(cls.__doc__)} |"
    )


def page():
    ops = sorted(differentiable(), key=lambda cls: cls.__module__)
    lines = [INTRODUCTION]
    for module, family in groupby(ops, lambda cls: cls.__module__):
        lines += [f"## `{module.removeprefix('tinygrad_edu.').replace('.', '/')}.py`", ""]
        lines += [prose(sys.modules[module].__doc__), ""]
        lines += [
            "| op | inputs | value and gradient |",
            "| --- | --- | --- |",
            *map(row, family),
            "",
        ]
    return "\n".join(lines)
