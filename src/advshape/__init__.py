"""Tests 3D point-cloud classifiers against objects that could really exist."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from advshape.api.attack import attack, attack_each
    from advshape.api.benchmark import benchmark, leaderboard
    from advshape.api.classify import Prediction, classify
    from advshape.api.evaluate import evaluate, reproduce
    from advshape.api.picture import picture
    from advshape.api.scan import scan
    from advshape.api.train import train
    from advshape.api.verify import verify
    from advshape.catalogue import MODELNET40
    from advshape.errors import InputError
    from advshape.formats.shapes import load_shape
    from advshape.geometry.shape import Shape
    from advshape.models.loading import load_victim
    from advshape.models.victim import Victim
    from advshape.runs.outputs import Evaluation, load_evaluation
    from advshape.trials.result import Result
    from advshape.trials.verification import Verification

__version__ = "0.1.0"
__all__ = [
    "MODELNET40",
    "Evaluation",
    "InputError",
    "Prediction",
    "Result",
    "Shape",
    "Verification",
    "Victim",
    "attack",
    "attack_each",
    "benchmark",
    "classify",
    "evaluate",
    "leaderboard",
    "load_evaluation",
    "load_shape",
    "load_victim",
    "picture",
    "reproduce",
    "scan",
    "train",
    "verify",
]

# Imported on first use: PyTorch alone takes seconds, and a training host may have no mesh library.
_HOMES = {
    "api.attack": ("attack", "attack_each"),
    "api.classify": ("Prediction", "classify"),
    "api.evaluate": ("evaluate", "reproduce"),
    "runs.outputs": ("Evaluation", "load_evaluation"),
    "trials.result": ("Result",),
    "api.benchmark": ("benchmark", "leaderboard"),
    "api.picture": ("picture",),
    "api.scan": ("scan",),
    "api.train": ("train",),
    "api.verify": ("verify",),
    "trials.verification": ("Verification",),
    "errors": ("InputError",),
    "formats.shapes": ("load_shape",),
    "geometry.shape": ("Shape",),
    "models.loading": ("load_victim",),
    "catalogue": ("MODELNET40",),
    "models.victim": ("Victim",),
}


def __getattr__(name: str) -> Any:
    for home, names in _HOMES.items():
        if name in names:
            return getattr(import_module(f"advshape.{home}"), name)
    raise AttributeError(f"module 'advshape' has no attribute '{name}'")


def __dir__() -> list[str]:
    return __all__
