"""A published model's files. Only text and safetensors are ever read, and never a pickle."""

import contextlib
import json
import os
import re
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from tinygrad_edu.extras import import_extra
from tinygrad_edu.files import reading

CONFIG, TOKENIZER, WEIGHTS = "config.json", "tokenizer.json", "model.safetensors"
GENERATION, TOKENIZER_CONFIG = "generation_config.json", "tokenizer_config.json"
SHARDS = "model.safetensors.index.json"  # lists the file of each weight of a sharded model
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
        if not self.is_local and os.path.lexists(owner := Path(source).parent):
            raise FileNotFoundError(  # probably a mistyped path, so do not send it to the hub
                f"{source} is not a folder, and the hub is not asked since {owner} is here: check "
                "the spelling, or for a model of the hub work in another folder"
            )
        # All other files must come from the same commit as config.json. In the cache, the folder of
        # that file is named after the commit.
        self._commit: str | None = None
        self._commit = self.path(CONFIG).parent.name

    def has(self, name: str, *, fetch: bool = True) -> bool:
        """Return whether the file exists. If the cache does not know, and `fetch`, ask the hub."""
        return self._find(name, fetch) is not None

    def path(self, name: str) -> Path:
        """Return the local path of a file, and download it first if necessary."""
        if path := self._find(name):
            return path
        why = ": other formats are not read, since a pickle can run code" if name == WEIGHTS else ""
        raise FileNotFoundError(f"{self.source} has no {name}{why}")

    def _find(self, name: str, fetch: bool = True) -> Path | None:
        if self.is_local:
            return path if (path := Path(self.source, name)).is_file() else None
        hub = import_extra("huggingface_hub", "pretrained")
        errors = import_extra("huggingface_hub.errors", "pretrained")
        file = {"repo_id": self.source, "filename": name, "revision": self._commit}
        known = hub.try_to_load_from_cache(**file)  # it also knows what a commit lacks
        if known or not fetch:
            return Path(known) if isinstance(known, str) else None
        try:
            return Path(hub.hf_hub_download(**file))
        except errors.RepositoryNotFoundError as error:
            raise FileNotFoundError(
                f"{self.source} is neither a folder nor a model on the hub that is open to you: "
                "check the spelling, and for a private or gated model set HF_TOKEN"
            ) from error
        except Exception as error:  # the HTTP client's errors share no built-in base class
            first = error.__cause__ or error
            if hasattr(first, "response") and first.response.status_code == 404:
                # We test the status, because a mirror does not send the hub's error codes.
                return None
            cause = str(first).strip().partition("\n")[0] or type(first).__name__
            raise OSError(
                f"{self.source} is not a folder, and its {name} cannot be fetched from the hub "
                f"({cause}): check the name and the connection, or give a local folder"
            ) from error

    def reading(self, name: str) -> contextlib.AbstractContextManager[Path]:
        """Yield a file's path. An error inside the block is reported as a problem with the file."""
        return reading(self.path(name), f"cannot use {name} of {self.source}")

    @contextlib.contextmanager
    def json(self, name: str) -> Iterator[dict[str, Any]]:
        """Like `reading`, but yield the parsed content of a JSON file."""
        with self.reading(name) as path:
            yield json.loads(path.read_text("utf-8-sig"))


def require_options(config: dict[str, Any], fixed: Mapping[str, list[Any]]) -> None:
    """Refuse a config that our model does not support. `fixed` has each option's allowed values."""
    for name, values in fixed.items():
        if name in config and config[name] not in values:
            supported = " or ".join(map(repr, values))
            raise ValueError(f"{name} is {config[name]!r}, but only {supported} is supported")


def size(config: dict[str, Any], name: str) -> int:
    """Return an entry of the config, after checking that it is a positive integer."""
    if type(config[name]) is not int or config[name] < 1:
        raise ValueError(f"{name} must be a whole number above 0, but is {config[name]!r}")
    return config[name]
