"""Make the imports of PyTorch programs work: `import torch`, and placeholder modules."""

import importlib
import os
import sys
from types import ModuleType
from typing import Any

from .lacking import Absent

__all__ = ["bfloat16", "float16", "half", "jit", "multiprocessing", "onnx", "stand_in_for_torch"]

FOLDER = os.path.join(os.path.dirname(__file__), "path")

float16 = half = Absent("tinygrad_edu.float16")
bfloat16 = Absent("tinygrad_edu.bfloat16")
jit = Absent("tinygrad_edu.jit", "ScriptModule load save script trace")
onnx = Absent("tinygrad_edu.onnx", "export")
multiprocessing = Absent(
    "tinygrad_edu.multiprocessing", "Pipe Pool Process Queue get_context set_start_method spawn"
)


class _Moved(ModuleType):
    """A submodule of PyTorch, whose names are in our module `home`."""

    def __init__(self, home: str, file: str) -> None:
        super().__init__(f"{home}.{file}")
        self._home = home

    def __getattr__(self, name: str) -> Any:
        if name.startswith("__"):
            raise AttributeError(name)
        moved = sys.modules.get(f"{self.__name__}.{name}")
        return moved or getattr(importlib.import_module(self._home), name)


_LAYERS = "activation batchnorm container conv linear loss module normalization rnn transformer"
_DISTRIBUTIONS = """
    bernoulli beta categorical distribution independent kl multinomial multivariate_normal normal
    uniform
"""
_FILES = {
    "tinygrad_edu": ["functional"],
    "tinygrad_edu.nn": ["modules", *(f"modules.{file}" for file in _LAYERS.split())],
    "tinygrad_edu.distributions": _DISTRIBUTIONS.split(),
}
_MOVED = [_Moved(home, file) for home, files in _FILES.items() for file in files]
sys.modules.update({module.__name__: module for module in _MOVED})


def stand_in_for_torch() -> None:
    """From now on, `import torch` gives tinygrad-edu. Raises if PyTorch is already imported."""
    if sys.modules.get("torch") not in (None, sys.modules["tinygrad_edu"]):
        raise RuntimeError(
            "PyTorch is imported already, and stays: restart Python or the notebook's kernel, and "
            "call stand_in_for_torch() before anything imports torch"
        )
    if FOLDER not in sys.path:
        sys.path.insert(0, FOLDER)
    importlib.import_module("torch")
    if "safetensors" in sys.modules:  # otherwise path/safetensors.py does this at its first import
        importlib.import_module("tinygrad_edu.porting.safetensors_torch").install()


def modules_as_torch() -> dict[str, ModuleType]:
    """Our modules, by the names under which PyTorch's programs import them."""
    for name in ["distributions", "func", "linalg", "optim", "serialization", "testing", "utils"]:
        importlib.import_module(f"tinygrad_edu.{name}")
    for module in _MOVED:
        parent, _, name = module.__name__.rpartition(".")
        setattr(importlib.import_module(parent), name, module)
    ours = [name for name in sys.modules if name.partition(".")[0] == "tinygrad_edu"]
    return {name.replace("tinygrad_edu", "torch", 1): sys.modules[name] for name in ours}
