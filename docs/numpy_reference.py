"""The page of the API reference that lists NumPy's calls, from the tables in `numpy_api/`."""

import inspect

import numpy as np

from tinygrad_edu.engine.registry import UFUNCS
from tinygrad_edu.numpy_api import array_tensor as arrays
from tinygrad_edu.numpy_api.elementwise import SPECIAL
from tinygrad_edu.numpy_api.protocols import SUBJECTS

from .op_reference import prose

INTRODUCTION = """# NumPy calls

These calls can be differentiated and batched, in [a program](../numpy.md) and in
[a backward function](../add-an-op.md). Each takes the arguments shown, with NumPy's defaults;
`name=` goes by keyword only. Any other call, or any other argument, raises if it would lose a
gradient, and is otherwise left to NumPy.
"""


def name(function):
    if isinstance(owner := getattr(function, "__self__", None), np.ufunc):
        return f"{owner.__name__}.{function.__name__}"
    return "linalg." * (getattr(np.linalg, function.__name__, 0) is function) + function.__name__


def arguments(ours):
    parameters = inspect.signature(ours).parameters.values()
    marks = {inspect.Parameter.VAR_POSITIONAL: "*{}", inspect.Parameter.KEYWORD_ONLY: "{}="}
    named = (p for p in parameters if p.kind != p.VAR_KEYWORD)
    return ", ".join(marks.get(p.kind, "{}").format(p.name) for p in named)


def listed(names):
    return f"`{' '.join(sorted(names))}`"


def page():
    methods = {*vars(arrays.ArrayTensor), *arrays._INHERITED} & {*dir(np.ndarray)}
    refused = {
        n
        for n in methods
        if "_unsupported" in repr(getattr(getattr(arrays.ArrayTensor, n), "fget", ""))
    }
    lines = [
        INTRODUCTION,
        "## Ufuncs and methods\n\n| In | Names |\n| --- | --- |",
        f"| `numpy`, without keywords | {listed(ufunc.__name__ for ufunc in UFUNCS)} |",
        f"| `scipy.special`, without keywords | {listed([*SPECIAL, 'digamma'])} |",
        f"| `ndarray` | {listed(n for n in methods - refused if n[0] != '_')} |",
    ]
    for subject in SUBJECTS:
        title, _, note = prose(subject.__doc__).partition(".")
        rows = {}
        for function, ours in subject.TABLE.items():
            rows.setdefault(arguments(ours), []).append(name(function))
        lines += [f"\n## {title}\n", *[f"{note.strip()}\n"] * bool(note)]
        lines += ["| Functions | Arguments |\n| --- | --- |"]
        lines += sorted(f"| {listed(names)} | `{given}` |" for given, names in rows.items())
    return "\n".join(lines) + "\n"
