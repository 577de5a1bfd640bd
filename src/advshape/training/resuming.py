"""The file that holds a run's state after each epoch, so that an interrupted run resumes."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import torch

from advshape.errors import InputError
from advshape.models.checkpoints import write_tensors
from advshape.training.settings import TrainingSettings

_FORMAT = 2
_FORMAT_1_RECIPE: dict[str, Any] = {
    "mixed_share": 0.0,
    "corrupted_share": 0.0,
    "deformed_share": 0.75,
    "smoothing": 0.0,
    "cell": 0.08,
}
"""What that format has no settings for."""


class ResumeFile:
    def __init__(self, out: Path) -> None:
        self.path = out.with_name(f"{out.name}.resume")

    def defaults(self, usual: TrainingSettings) -> TrainingSettings:
        """A run of format 1 goes on with the recipe that it began with."""
        run = self._read()["run"] if self.path.exists() else {}
        if not run.get("began_in_format_1"):
            return usual
        return replace(usual, reach=run["settings"]["reach"], **_FORMAT_1_RECIPE)

    def state_of(self, run: dict[str, Any]) -> dict[str, Any] | None:
        """What was saved of the run with these settings, data and starting model."""
        if not self.path.exists():
            return None
        saved = self._read()
        if any(saved["run"].get(key) != value for key, value in run.items()):
            raise InputError(f"{self.path} is from a run with other data or settings. Repeat those, or delete it.")
        return saved

    def save(self, run: dict[str, Any], state: dict[str, Any]) -> None:
        write_tensors(self.path, {"run": {"format": _FORMAT} | run, **state})

    def _read(self) -> dict[str, Any]:
        try:
            saved = torch.load(self.path, weights_only=True, map_location="cpu")
            run = saved["run"]
            if run["format"] == 1:
                run |= {"format": _FORMAT, "settings": run["settings"] | _FORMAT_1_RECIPE, "began_in_format_1": True}
        except Exception as error:  # A damaged file can fail anywhere in the unpickler.
            raise InputError(f"{self.path} is damaged or cut short. Delete it to train from the start.") from error
        return saved
