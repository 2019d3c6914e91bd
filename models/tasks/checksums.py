"""SHA-256 checksums, which show whether a file is still as it was written."""

import hashlib
import json
from pathlib import Path
from typing import Any

OWN = "checksum"  # the entry of a JSON file that holds the checksum of its other entries
MISMATCH = "its checksum is not the one that was stored. Restore the file from a copy"


def of_text(text: str) -> str:
    """Return the checksum of the text in UTF-8."""
    return hashlib.sha256(text.encode()).hexdigest()


def of_file(path: Path) -> str:
    """Return a file's checksum. Line endings in JSON are ignored, because Git may change them."""
    if path.suffix == ".json":
        return of_text(path.read_text("utf-8-sig"))
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def of_json(content: object) -> str:
    """Return a checksum of the values that does not depend on the layout or the key order."""
    return of_text(json.dumps(content, sort_keys=True))


def dump_json(content: dict[str, Any]) -> str:
    """Return the text of a JSON file that holds its own checksum."""
    return json.dumps(content | {OWN: of_json(content)}, indent=2) + "\n"


def verified(content: dict[str, Any]) -> dict[str, Any]:
    """Check the checksum of a file from `dump_json`, and return its other entries."""
    entries = {name: value for name, value in content.items() if name != OWN}
    if content[OWN] != of_json(entries):
        raise ValueError(MISMATCH)
    return entries
