"""`save` and `load`, on safetensors files. Unlike a pickle, such a file cannot run code.

The format itself knows only a flat table of named arrays, and a table of strings beside it. So each
tensor is named by its path, such as "model.weight", and one string holds the nesting, as JSON:

    {"version": 2, "content": {"dict": [["weight", {"tensor": "weight"}], ["epoch", 3]]}}
"""

import io
import json
import math
import os
from collections.abc import Mapping
from typing import Any, BinaryIO

import numpy as np

from .engine.arguments import check_device
from .engine.arrays import Array
from .engine.dtypes import float32, supported
from .engine.graph import wrapped
from .engine.tensor import Tensor
from .files import replacing
from .nn import Parameter

METADATA_KEY = "tinygrad_edu"
VERSION = 2
DTYPES = {f"{kind}{8 * size}": f"<{kind.lower()}{size}" for kind in "IU" for size in (1, 2, 4, 8)}
DTYPES |= {"BOOL": "?", "BF16": "<u2", "F16": "<f2", "F32": "<f4", "F64": "<f8"}
PICKLE_STARTS = (b"PK\x03\x04", b"\x80\x02", b"\x80\x03", b"\x80\x04", b"\x80\x05")


def save(obj: Any, path: str | os.PathLike[str] | BinaryIO) -> None:
    """Write tensors, numbers, strings and None, nested in dicts, lists and tuples, to a file.

    A model's `state_dict()` keeps its names, so PyTorch can use `safetensors.torch.load_file`.
    If saving fails, a file that was there before is left as it was. `path` may also be a
    file that is open in binary mode.
    """
    import safetensors.numpy

    arrays: dict[str, Array] = {}
    structure = json.dumps({"version": VERSION, "content": _encode(obj, (), arrays, {})})
    if not isinstance(path, str | os.PathLike):
        path.write(safetensors.numpy.save(arrays, {METADATA_KEY: structure}))
        return
    with replacing(path) as temporary:
        try:
            safetensors.numpy.save_file(arrays, temporary, {METADATA_KEY: structure})
        except safetensors.SafetensorError as error:  # as on a full disk
            raise OSError(f"cannot save to {path}: {error}") from error


def load(
    path: str | os.PathLike[str] | BinaryIO, map_location: Any = None, *, weights_only: bool = True
) -> Any:
    """Read what `save` wrote, from a path or an open file. Other safetensors files give a dict.

    A tensor keeps `requires_grad`, a `Parameter` stays one, and one that was saved in two places
    is one tensor again. Views come back as copies. float16 and bfloat16 are widened to float32.
    `map_location` can only be the CPU, and whatever `weights_only` says, no code is ever loaded.
    """
    check_device(map_location)
    with (
        open(path, "rb") if isinstance(path, str | os.PathLike) else io.BytesIO(path.read()) as file
    ):
        source = getattr(file, "name", "the open file")
        arrays, metadata = read_safetensors(file, source)
    if METADATA_KEY not in metadata:
        return {name: _as_tensor(array) for name, array in arrays.items()}
    try:
        structure = json.loads(metadata[METADATA_KEY])
        if structure["version"] <= VERSION:
            return _decode(structure["content"], arrays, {})
    except (KeyError, TypeError, ValueError, RuntimeError) as error:
        raise ValueError(f"{source} is damaged: its list of contents cannot be followed") from error
    raise ValueError(
        f"{source} has format version {structure['version']}, but this tinygrad-edu reads up to "
        f"version {VERSION}: upgrade it"
    )


def _as_tensor(array: Array) -> Tensor:
    """Wrap the array. With `from_numpy`, ops would copy it in case someone else changes it."""
    supported(array.dtype)
    return wrapped(array, Tensor)


def _encode(
    value: Any, keys: tuple[Any, ...], arrays: dict[str, Array], seen: dict[Tensor, Any]
) -> Any:
    """Convert `value` to JSON data, and move its tensors to `arrays`. `keys` is its path."""
    if isinstance(value, np.number | np.bool_):
        value = value.item()
    if value is None or isinstance(value, int | float | str):
        return value
    if isinstance(value, Mapping):  # as pairs, because JSON would turn the key 0 into "0"
        pairs = [[_encode(x, (*keys, kv[0]), arrays, seen) for x in kv] for kv in value.items()]
        return {"dict": pairs}
    if isinstance(value, list | tuple):
        items = [_encode(item, (*keys, index), arrays, seen) for index, item in enumerate(value)]
        return items if isinstance(value, list) else {"tuple": items}
    name = ".".join(map(str, keys)) if keys else "tensor"
    if isinstance(value, Tensor):
        # {"a.b": x, "a": {"b": y}} has one path twice, and safetensors reserves one name.
        while name in arrays or name == "__metadata__":
            name += "_"
        arrays[name] = np.asarray(value._read(), order="C")  # safetensors ignores strides
        flags = {"parameter": isinstance(value, Parameter), "requires_grad": value.requires_grad}
        entry = {"tensor": name} | {flag: True for flag in flags if flags[flag]}
        return seen.setdefault(value, entry)  # a tied weight is loaded by its first name
    place = f" (at {name!r})" if keys else ""
    raise TypeError(
        f"cannot save an object of type {type(value).__name__}{place}: only tensors, numbers, "
        "strings, None, and dicts, lists and tuples of them. For a model or an optimizer, save "
        "its state_dict(); for an array, tensor(array)"
    )


def _decode(value: Any, arrays: dict[str, Array], made: dict[str, Tensor]) -> Any:
    """The inverse of `_encode`."""
    match value:
        case {"tensor": name}:
            tensor = _as_tensor(arrays[name])
            tensor = Parameter(tensor, False) if value.get("parameter") else tensor
            return made.setdefault(name, tensor.requires_grad_(value.get("requires_grad", False)))
        case {"dict": pairs}:
            return dict(_decode(pairs, arrays, made))
        case {"tuple": items}:
            return tuple(_decode(items, arrays, made))
        case list():
            return [_decode(item, arrays, made) for item in value]
        case dict():
            raise ValueError(f"unknown kind of entry: {list(value)}")
    return value


def read_safetensors(
    file: io.BufferedIOBase, source: str
) -> tuple[dict[str, Array], dict[str, str]]:
    """Read the arrays and the metadata of a safetensors file.

    The file has 8 bytes that give the header's length, a JSON header, and the numbers. We do not
    use the library's reader, because it has no bfloat16 for NumPy and holds the file in memory
    twice.
    """
    _check(file, source)
    header = json.loads(file.read(int.from_bytes(file.read(8), "little")))
    metadata, start, arrays = header.pop("__metadata__", None) or {}, file.tell(), {}
    for name, entry in sorted(header.items()):
        if (dtype := entry["dtype"]) not in DTYPES:
            raise ValueError(
                f"{source} holds {name!r} as {dtype}, which a tensor cannot hold: "
                "convert it to float32 where it was saved"
            )
        file.seek(start + entry["data_offsets"][0])
        array = np.empty(math.prod(entry["shape"]), DTYPES[dtype])
        file.readinto(array.data)
        if dtype == "BF16":  # the upper half of a float32
            array = np.left_shift(array, 16, dtype=np.uint32).view(float32)
        elif dtype == "F16":
            array = array.astype(float32)
        arrays[name] = array.reshape(entry["shape"])
    return arrays, metadata


def _check(file: io.BufferedIOBase, source: str) -> None:
    """Let the library check that the header is valid, and accounts for every byte of the file."""
    import safetensors

    try:
        if isinstance(file, io.BytesIO):
            safetensors.deserialize(file.getvalue())  # type: ignore[no-untyped-call]
        else:
            safetensors.safe_open(source, framework="numpy")
    except safetensors.SafetensorError as error:
        start = file.read(9)
        # A safetensors file has 8 bytes of length, which can look like anything, and then a "{".
        if start.startswith(PICKLE_STARTS) and start[8:] != b"{":
            raise ValueError(
                f"{source} looks like a pickle or a zip, as torch.save writes, and loading a "
                "pickle can run code: save the weights with safetensors.torch.save_file"
            ) from error
        raise ValueError(f"{source} is cut short, damaged or not a safetensors file") from error
