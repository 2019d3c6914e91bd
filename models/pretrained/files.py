"""A published model's files. Only JSON and safetensors are ever read, and neither can run code."""

import contextlib
import json
import os
import re
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from tinygrad_edu.extras import import_extra

CONFIG, TOKENIZER, WEIGHTS = "config.json", "tokenizer.json", "model.safetensors"
_HUB_NAME = re.compile(r"\w[\w.-]*/\w[\w.-]*", re.ASCII)


class ModelFiles:
    """The files in a local folder, or else those of the model `owner/name` on the Hugging Face Hub.

    A file is downloaded when it is first needed. From then on it comes from the hub's cache,
    without a connection.
    """

    def __init__(self, source: str | os.PathLike[str]) -> None:
        self.source, self.is_local = os.fspath(source), os.path.isdir(source)
        if not self.is_local and not _HUB_NAME.fullmatch(self.source):
            raise FileNotFoundError(f"{source} is neither a folder nor a hub name like owner/model")
        # The other files must be of the same commit as this one, whose folder is named after it.
        self._commit: str | None = None
        self._commit = self.path(CONFIG).parent.name

    def path(self, name: str) -> Path:
        """Where one of the files lies."""
        if not self.is_local:
            return self._from_hub(name)
        if not (path := Path(self.source, name)).is_file():
            raise self._missing(name)
        return path

    def _from_hub(self, name: str) -> Path:
        hub = import_extra("huggingface_hub", "pretrained")
        errors = import_extra("huggingface_hub.errors", "pretrained")
        file = {"repo_id": self.source, "filename": name, "revision": self._commit}
        if isinstance(cached := hub.try_to_load_from_cache(**file), str):
            return Path(cached)
        try:
            hub.get_hf_file_metadata(hub.hf_hub_url(**file))  # fails at once; a download retries
            return Path(hub.hf_hub_download(**file))
        except errors.RepositoryNotFoundError as error:
            raise FileNotFoundError(
                f"{self.source} is neither a folder nor a model on the hub that is open to you: "
                "check the spelling, and for a private or gated model set HF_TOKEN"
            ) from error
        except errors.RemoteEntryNotFoundError as error:
            raise self._missing(name) from error
        except Exception as error:  # the HTTP client's errors have no base class of Python's
            cause = str(error).strip().partition("\n")[0] or type(error).__name__
            raise OSError(
                f"{self.source} is not a folder, and its {name} cannot be fetched from the hub "
                f"({cause}): check the name and the connection, or give a local folder"
            ) from error

    def _missing(self, name: str) -> FileNotFoundError:
        why = ": other formats are not read, since a pickle can run code" if name == WEIGHTS else ""
        return FileNotFoundError(f"{self.source} has no {name}{why}")

    @contextlib.contextmanager
    def reading(self, name: str) -> Iterator[Path]:
        """Gives a file's path, and blames that file for what goes wrong in making sense of it."""
        path = self.path(name)
        try:
            yield path
        except (ValueError, TypeError, LookupError, AttributeError, RuntimeError) as error:
            if str(path) in str(error):
                raise
            cause = f"it has no {error}" if isinstance(error, KeyError) else error
            raise ValueError(f"cannot use {name} of {self.source}: {cause}") from error

    @contextlib.contextmanager
    def json(self, name: str) -> Iterator[dict[str, Any]]:
        """`reading`, for a JSON file: gives its content."""
        with self.reading(name) as path:
            yield json.loads(path.read_text("utf-8-sig"))


def require_architecture(config: dict[str, Any], kind: str, fixed: Mapping[str, Any]) -> None:
    """Refuse a model that ours would compute wrongly. `fixed` has the options that ours lacks."""
    if (found := config.get("model_type")) != kind:
        raise ValueError(f"its architecture is {found!r}, but only {kind!r} is supported here")
    for name, value in fixed.items():
        if config.get(name, value) != value:
            raise ValueError(f"{name} is {config[name]!r}, but only {value!r} is supported")


def size(config: dict[str, Any], name: str) -> int:
    """An entry that must be a positive whole number."""
    if type(config[name]) is not int or config[name] < 1:
        raise ValueError(f"{name} must be a whole number above 0, but is {config[name]!r}")
    return config[name]
