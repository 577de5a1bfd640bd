"""A run's folder. Each job's output is one file, named by a hash of all that it depends on."""

import json
import logging
import re
import shutil
from collections.abc import Container, Iterable, Iterator
from contextlib import contextmanager
from itertools import count
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from safetensors import SafetensorError, safe_open
from safetensors.numpy import load_file, save

from advshape.atomic import check_not_inputs, owning, replacing
from advshape.errors import InputError

log = logging.getLogger(__name__)
FORMAT = 2
RESULTS_VERSION = 3
"""Raised by any change that alters a seeded result. Jobs are reused across all other upgrades."""
SOLIDS = "solids"
EXPORTS = "exports"
_OUTPUT = re.compile(
    r"summary\.json|(results|corruptions|corruption_answers)\.csv|report\.html|tables\.md|adversarial(-\d+-.*)?\.npz"
)


class JobOutput(NamedTuple):
    record: dict[str, Any]
    """With an "error" if the job failed."""
    arrays: dict[str, np.ndarray] = {}  # noqa: RUF012 (never changed)


class RunFolder:
    def __init__(self, path: Path) -> None:
        self.path = path
        self._jobs = path / "jobs"

    def check(self, description: dict[str, Any], overwrite: bool, inputs: Iterable[object]) -> None:
        """Only the same run, or one that may `overwrite` it, can use a folder that has results."""
        if self.path.exists() and not self.path.is_dir():
            raise InputError(f"{self.path} exists and is not a folder.")
        check_not_inputs(self._outputs(), inputs)
        earlier = self.read("run.json")
        if overwrite or _is_outdated(earlier) or not (earlier or self._outputs()):
            return
        if changed := [key for key, value in _stamped(description).items() if earlier.get(key) != value]:
            what = f"a run that differs in its {', '.join(changed)}" if earlier else "other results"
            raise InputError(f"{self.path} holds {what}.\nChoose another --out, or pass --overwrite to start afresh.")

    @contextmanager
    def claimed(self, description: dict[str, Any], overwrite: bool) -> Iterator[None]:
        """Own the folder. Earlier tables go first, so that they are never taken for this run's."""
        with owning(self.path / ".lock", self.path):
            self.check(description, overwrite, [])  # Another run may have come and gone since the first check.
            if overwrite:
                for path in self._outputs():
                    path.unlink()
                self.keep_only(())
                if self.read("run.json").get("settings", {}).get("keeps_solids"):
                    shutil.rmtree(self.path / SOLIDS, ignore_errors=True)
            elif _is_outdated(self.read("run.json")):
                self._set_aside()
            self.write("run.json", json.dumps(_stamped(description), indent=2) + "\n")
            yield

    def read(self, name: str) -> dict[str, Any]:
        """A JSON file's content; empty if it is missing or damaged."""
        try:
            return dict(json.loads((self.path / name).read_text("utf-8-sig")))
        except (OSError, ValueError, TypeError):
            return {}

    def write(self, name: str, text: str) -> None:
        with replacing(self.path / name) as draft:
            draft.write_text(text, "utf-8", "backslashreplace", newline="")

    def save(self, key: str, output: JobOutput) -> None:
        arrays = {name: np.ascontiguousarray(array) for name, array in output.arrays.items()}
        with replacing(self._jobs / key) as draft:
            draft.write_bytes(save(arrays, {"record": json.dumps(output.record)}))

    def record(self, key: str) -> dict[str, Any] | None:
        """None if the job has not been done, or its file was damaged, as by a power cut."""
        try:
            with safe_open(self._jobs / key, "np") as file:
                return json.loads(file.metadata()["record"])
        except (OSError, SafetensorError, ValueError):
            return None

    def arrays(self, key: str) -> dict[str, np.ndarray]:
        return load_file(self._jobs / key)

    def keep_only(self, keys: Container[str]) -> None:
        for path in self._jobs.glob("[0-9a-f]" * 32):
            if path.name not in keys:
                path.unlink()

    def _outputs(self) -> list[Path]:
        return [path for path in self.path.glob("*") if _OUTPUT.fullmatch(path.name)]

    def _set_aside(self) -> None:
        """Its results can't be mixed with today's, but they stay whole. `run.json` moves last."""
        folders = (self.path / f"earlier-{number}" for number in count(1))
        aside = next(folder for folder in folders if not (folder / "run.json").exists())
        aside.mkdir(exist_ok=True)
        others = (self.path / name for name in (SOLIDS, EXPORTS, "run.json"))
        for path in filter(Path.exists, (*self._outputs(), self._jobs, *others)):
            shutil.move(path, aside / path.name)
        log.warning("an earlier advshape computed this run differently. It is kept in %s, and done afresh.", aside)


def _stamped(description: dict[str, Any]) -> dict[str, Any]:
    return json.loads(json.dumps({"format": FORMAT, "results_version": RESULTS_VERSION, **description}))


def _is_outdated(description: dict[str, Any]) -> bool:
    return "format" in description and description.get("results_version", 1) < RESULTS_VERSION
