"""A run's folder. Each job's outcome is one file, named by a hash of all that it depends on."""

import hashlib
import json
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from safetensors import SafetensorError, safe_open
from safetensors.numpy import load_file, save

from advshape.atomic import replacing
from advshape.errors import InputError

FORMAT = 1
_RESULT_FILES = ("summary.json", "results.csv", "report.html", "tables.md")


class Outcome(NamedTuple):
    record: dict[str, Any]
    """With an "error" if the job failed."""
    arrays: dict[str, np.ndarray] = {}  # noqa: RUF012 (never changed)


def digest(*parts: Any) -> str:
    return hashlib.sha256(json.dumps(parts, sort_keys=True, default=str).encode()).hexdigest()[:32]


class RunFolder:
    def __init__(self, path: Path) -> None:
        self.path, self._jobs, self._description = path, path / "jobs", path / "run.json"

    def check(self, description: dict[str, Any], overwrite: bool) -> None:
        """Only the same run, or one that may `overwrite` the tables, can use a folder that has results."""
        if self.path.exists() and not self.path.is_dir():
            raise InputError(f"{self.path} exists and is not a folder.")
        if overwrite or not any((self.path / name).exists() for name in ("run.json", *_RESULT_FILES)):
            return
        now, earlier = json.loads(json.dumps({"format": FORMAT, **description})), self._earlier()
        if changed := [key for key in now if earlier.get(key) != now[key]]:
            what = f"a run that differs in its {', '.join(changed)}" if earlier else "other results"
            raise InputError(
                f"{self.path} holds {what}.\n"
                "Choose another --out, or pass --overwrite, which reuses any jobs that still apply."
            )

    def claim(self, description: dict[str, Any]) -> None:
        """Earlier tables go first, so that they are never taken for this run's."""
        text = json.dumps({"format": FORMAT, **description}, indent=2) + "\n"
        if self._earlier() != json.loads(text):
            for path in (*(self.path / name for name in _RESULT_FILES), *self._exported()):
                path.unlink(missing_ok=True)
            self.write("run.json", text)

    def write(self, name: str, text: str) -> None:
        with replacing(self.path / name) as draft:
            draft.write_text(text, "utf-8", "backslashreplace", newline="")

    def save(self, key: str, outcome: Outcome) -> None:
        arrays = {name: np.ascontiguousarray(array) for name, array in outcome.arrays.items()}
        with replacing(self._jobs / key) as draft:
            draft.write_bytes(save(arrays, {"record": json.dumps(outcome.record)}))

    def record(self, key: str) -> dict[str, Any] | None:
        """None if the job has not been done, or its file was damaged, as by a power cut."""
        try:
            with safe_open(self._jobs / key, "np") as file:
                return json.loads(file.metadata()["record"])
        except (OSError, SafetensorError, ValueError):
            return None

    def arrays(self, key: str) -> dict[str, np.ndarray]:
        return load_file(self._jobs / key)

    def _earlier(self) -> dict[str, Any]:
        try:
            return dict(json.loads(self._description.read_text("utf-8-sig")))
        except (OSError, ValueError, TypeError):
            return {}

    def _exported(self) -> list[Path]:
        try:
            attacks = json.loads((self.path / "summary.json").read_text("utf-8-sig"))["attacks"]
            return [self.path / Path(attack["clouds"]).name for attack in attacks if attack.get("clouds")]
        except (OSError, ValueError, KeyError, TypeError):
            return []
