"""Reading `result.json`, which needs no PyTorch."""

import json
from pathlib import Path
from typing import Any

from advshape.errors import InputError

FORMAT = 1


def read_record(folder: Path) -> dict[str, Any]:
    """A saved result's `result.json`."""
    path = folder / "result.json"
    try:
        record = json.loads(path.read_text("utf-8-sig"))
        version = int(record["format"])
    except (OSError, ValueError, KeyError, TypeError) as error:
        raise InputError(f"{folder} is not a result folder: it has no readable result.json.") from error
    if version > FORMAT:
        raise InputError(f"{path}: written by a newer advshape (result format {version}). Upgrade to read it.")
    return record
