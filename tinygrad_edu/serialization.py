"""`save` and `load`, on safetensors files. Unlike a pickle, such a file cannot run code.

The format itself knows only a flat table of named arrays, and a table of strings beside it. So each
tensor is named by its path, such as "model.weight", and one string holds the nesting, as JSON:

    {"version": 1, "content": {"dict": [["weight", {"tensor": "weight"}], ["epoch", 3]]}}
"""

import json
import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from .autograd.creation import from_numpy
from .autograd.tensor import Tensor
from .ops.device import check_device
from .ops.dtypes import Array, float32

METADATA_KEY = "tinygrad_edu"
VERSION = 1
READABLE_DTYPES = {"F16", "F32", "F64", "BOOL"} | {f"{k}{n}" for k in "IU" for n in (8, 16, 32, 64)}
PICKLE_STARTS = (b"PK\x03\x04", b"\x80\x02", b"\x80\x03", b"\x80\x04", b"\x80\x05")


def save(obj: Any, path: str | os.PathLike[str]) -> None:
    """Write tensors, numbers, strings and None, nested in dicts, lists and tuples, to a file.

    A model's `state_dict()` keeps its names, so PyTorch can use `safetensors.torch.load_file`.
    If saving fails, a file that was there before is left as it was.
    """
    import safetensors.numpy

    arrays: dict[str, Array] = {}
    structure = json.dumps({"version": VERSION, "content": _encode(obj, (), arrays)})
    _write_atomically(Path(path), safetensors.numpy.save(arrays, {METADATA_KEY: structure}))


def load(
    path: str | os.PathLike[str], map_location: Any = None, *, weights_only: bool = True
) -> Any:
    """Read what `save` wrote. Any other safetensors file gives a dict of its tensors.

    The tensors require no gradient and share no memory. float16 is widened to float32.
    `map_location` can only be the CPU, and whatever `weights_only` says, no code is ever loaded.
    """
    check_device(map_location)
    arrays, metadata = _read(Path(path))
    if METADATA_KEY not in metadata:
        return {name: from_numpy(array) for name, array in arrays.items()}
    try:
        structure = json.loads(metadata[METADATA_KEY])
        if structure["version"] <= VERSION:
            return _decode(structure["content"], arrays)
    except (KeyError, TypeError, ValueError, RecursionError) as error:
        raise ValueError(f"{path} is damaged: its list of contents cannot be followed") from error
    raise ValueError(
        f"{path} has format version {structure['version']}, but this tinygrad-edu reads up to "
        f"version {VERSION}: upgrade it"
    )


def _encode(value: Any, keys: tuple[Any, ...], arrays: dict[str, Array]) -> Any:
    """`value` in JSON's terms, with its tensors moved to `arrays`. `keys` led to it."""
    if isinstance(value, np.number | np.bool_):
        value = value.item()
    if value is None or isinstance(value, int | float | str):
        return value
    if isinstance(value, Mapping):  # as pairs, because JSON would turn the key 0 into "0"
        pairs = value.items()
        return {"dict": [[_encode(x, (*keys, pair[0]), arrays) for x in pair] for pair in pairs]}
    if isinstance(value, list | tuple):
        items = [_encode(item, (*keys, index), arrays) for index, item in enumerate(value)]
        return items if isinstance(value, list) else {"tuple": items}
    name = ".".join(map(str, keys)) if keys else "tensor"
    if isinstance(value, Tensor):
        # {"a.b": x, "a": {"b": y}} has one path twice, and safetensors keeps a name for itself.
        while name in arrays or name == "__metadata__":
            name += "_"
        arrays[name] = np.asarray(value.numpy(), order="C")  # safetensors ignores strides
        return {"tensor": name}
    place = f" (at {name!r})" if keys else ""
    raise TypeError(
        f"cannot save an object of type {type(value).__name__}{place}: only tensors, numbers, "
        "strings, None, and dicts, lists and tuples of them. For a model or an optimizer, save "
        "its state_dict(); for an array, tensor(array)"
    )


def _decode(value: Any, arrays: dict[str, Array]) -> Any:
    """The inverse of `_encode`."""
    match value:
        case {"tensor": name}:
            return from_numpy(arrays[name])
        case {"dict": pairs}:
            return dict(_decode(pairs, arrays))
        case {"tuple": items}:
            return tuple(_decode(items, arrays))
        case list():
            return [_decode(item, arrays) for item in value]
        case dict():
            raise ValueError(f"unknown kind of entry: {list(value)}")
    return value


def _read(path: Path) -> tuple[dict[str, Array], dict[str, str]]:
    """The two tables of a safetensors file."""
    import safetensors

    with path.open("rb") as raw:  # first, since Python's errors tell why a file will not open
        start = raw.read(9)
    try:
        with safetensors.safe_open(path, framework="numpy") as file:
            arrays = {}
            for name in sorted(file.keys()):
                if (dtype := file.get_slice(name).get_dtype()) not in READABLE_DTYPES:
                    raise ValueError(
                        f"{path} holds {name!r} as {dtype}, which a tensor cannot hold: "
                        "convert it to float32 where it was saved"
                    )
                array = file.get_tensor(name)
                arrays[name] = array.astype(float32) if dtype == "F16" else array
            return arrays, file.metadata() or {}
    except safetensors.SafetensorError as error:
        # A safetensors file has 8 bytes of length, which can look like anything, and then a "{".
        if start.startswith(PICKLE_STARTS) and start[8:] != b"{":
            raise ValueError(
                f"{path} looks like a pickle or a zip, as torch.save writes, and loading a pickle "
                "can run code: save the weights with safetensors.torch.save_file"
            ) from error
        raise ValueError(f"{path} is cut short, damaged or not a safetensors file") from error


def _write_atomically(path: Path, data: bytes) -> None:
    """Write beside `path` and then rename, so that it is never seen half written."""
    target = path.resolve()  # a link stays a link
    if target.exists() and not target.is_file():  # the rename would replace even a device
        raise OSError(f"cannot save to {path}: it is a folder or a device, not a file")
    temporary = target.with_name(f".{os.urandom(8).hex()}.tmp")
    try:
        with temporary.open("xb") as file:
            file.write(data)
            file.flush()
            os.fsync(file.fileno())  # or a power cut could keep the new name and lose the data
        temporary.replace(target)
    except OSError as error:
        raise OSError(error.errno, error.strerror, str(path)) from error  # the name the user knows
    finally:
        if temporary.exists():
            temporary.unlink()
