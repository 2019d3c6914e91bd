"""`safetensors.torch` for our tensors. The library's own module needs PyTorch's storage.

It reads the whole file at once, so `get_slice` is missing.
"""

import io
import os
import sys
from collections.abc import Mapping
from typing import Any, Self

import numpy as np
import safetensors
import safetensors.numpy

from ..engine.arguments import check_device, device
from ..engine.arrays import Array
from ..engine.tensor import Tensor
from ..files import replacing
from ..nn import Module
from ..ops.creation import from_numpy
from ..serialization import read_safetensors

PathName = str | os.PathLike[str]
Metadata = dict[str, str] | None
_library_safe_open = safetensors.safe_open


def install() -> None:
    """From now on, `safetensors.torch` is this module, and `safe_open` gives our tensors."""
    sys.modules["safetensors.torch"] = sys.modules[__name__]
    vars(safetensors).update(torch=sys.modules[__name__], safe_open=safe_open)


def save(tensors: Mapping[str, Tensor], metadata: Metadata = None) -> bytes:
    """The bytes of a safetensors file with these tensors."""
    return safetensors.numpy.save(_arrays(tensors), metadata)


def save_file(tensors: Mapping[str, Tensor], filename: PathName, metadata: Metadata = None) -> None:
    """Write the tensors to a file. If that fails, a file that was there is left as it was."""
    with replacing(filename) as temporary:
        safetensors.numpy.save_file(_arrays(tensors), temporary, metadata)


def save_model(
    model: Module, filename: PathName, metadata: Metadata = None, force_contiguous: bool = True
) -> None:
    """Write a model's `state_dict`. A tied weight is stored once, and always contiguously."""
    state = model.state_dict()
    left_out = {name: first for first, *others in _tied_names(state) for name in others}
    kept = {name: tensor for name, tensor in state.items() if name not in left_out}
    save_file(kept, filename, left_out | (metadata or {}) or None)


def load(data: bytes) -> dict[str, Tensor]:
    """The tensors in the bytes of a safetensors file."""
    arrays, _ = read_safetensors(io.BytesIO(data), "the data")
    return {name: from_numpy(array) for name, array in arrays.items()}


def load_file(filename: PathName, device: str | device = "cpu") -> dict[str, Tensor]:
    """The tensors in a file. float16 and bfloat16 are widened to float32."""
    return _OpenFile(filename, device).get_tensors()


def load_model(
    model: Module, filename: PathName, strict: bool = True, device: str | device = "cpu"
) -> tuple[set[str], list[str]]:
    """Load what `save_model` wrote. Return the missing names and the unexpected ones."""
    state = load_file(filename, device)
    for names in _tied_names(model.state_dict()):
        if stored := [name for name in names if name in state]:
            state = dict.fromkeys(names, state[stored[0]]) | state
    missing, unexpected = model.load_state_dict(state, strict=strict)
    return set(missing), list(unexpected)


def safe_open(filename: PathName, framework: str, device: str | device = "cpu") -> Any:
    """An open file, from which tensors are taken by name."""
    if framework in ("pt", "torch", "pytorch"):
        return _OpenFile(filename, device)
    return _library_safe_open(filename, framework, str(device))


class _OpenFile:
    """What `safe_open` gives. It reads the whole file at once."""

    def __init__(self, filename: PathName, device: str | device) -> None:
        check_device(device)
        with open(filename, "rb") as file:
            self._arrays, self._metadata = read_safetensors(file, os.fspath(filename))

    def keys(self) -> list[str]:
        return list(self._arrays)

    def metadata(self) -> Metadata:
        return self._metadata or None

    def get_tensor(self, name: str) -> Tensor:
        return from_numpy(self._arrays[name])

    def get_tensors(self) -> dict[str, Tensor]:
        return {name: self.get_tensor(name) for name in self._arrays}

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        pass


def _arrays(tensors: Mapping[str, Tensor]) -> dict[str, Array]:
    for name, value in tensors.items():
        if not isinstance(value, Tensor):
            raise ValueError(
                f"expected a tensor at {name!r}, but got {type(value).__name__}: "
                "use torch.save for numbers and nested dicts"
            )
    # safetensors ignores strides.
    return {name: np.asarray(tensor.numpy(), order="C") for name, tensor in tensors.items()}


def _tied_names(state: Mapping[str, Tensor]) -> list[list[str]]:
    """The names in groups. Those in one group name the same elements in memory."""
    groups: dict[object, list[str]] = {}
    for name in sorted(state):
        array = state[name].numpy()
        groups.setdefault((array.ctypes.data, array.shape, array.strides), []).append(name)
    return list(groups.values())
