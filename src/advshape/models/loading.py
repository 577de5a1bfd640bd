"""From a model's name, file or factory to a victim."""

import logging
from collections.abc import Sequence
from os import PathLike
from pathlib import Path
from typing import Any

import torch
from torch import nn

from advshape.catalogue import DEFAULT_MODEL, MODELNET40, MODELS
from advshape.errors import InputError, for_caller, unknown_name
from advshape.models.checkpoints import read_checkpoint
from advshape.models.model_file import is_safetensors, read_model
from advshape.models.victim import Victim
from advshape.models.zoo.dgcnn import DGCNN
from advshape.models.zoo.layouts import network_from
from advshape.plugins import checked, import_factory

log = logging.getLogger(__name__)
_WEIGHTS = Path(__file__).parent / "weights"


def load_victim(
    model: str | PathLike[str] = DEFAULT_MODEL,
    *,
    up: str | None = None,
    classes: Sequence[str] | str | PathLike[str] | None = None,
    points: int | None = None,
    neighbours: int | None = None,
    device: str | None = None,
) -> Victim:
    """A bundled model, a model file, or `module:factory` for a function that returns a `Victim` or a module.

    `up`, `classes` (names, or a file with one a line), `points` and a DGCNN's `neighbours` supply what the model
    doesn't record. Without them it is taken to be Y up, with ModelNet40's classes and 1,024 points.
    """
    name = str(model)
    where = resolve_device(device)
    given = {"up": up, "classes": _class_names(classes), "points": points}
    given = {key: value for key, value in given.items() if value is not None}
    if name in MODELS or Path(name).is_file():
        victim = _from_file(_WEIGHTS / MODELS[name].source if name in MODELS else Path(name), given, neighbours)
    elif ":" in name and not Path(name).drive:
        victim = _from_factory(name, given)
    elif Path(name).suffix or Path(name).name != name:
        raise InputError(f"{name}: no such model file.")
    else:
        raise unknown_name("model", name, MODELS)
    if neighbours is not None and not (victim.network and victim.network.neighbours == neighbours):
        raise InputError("--neighbours is only for a DGCNN's checkpoint.")
    victim.name = name if name in MODELS or not Path(name).is_file() else str(Path(name).resolve())
    # A user's module stays where its factory put it, since it may keep tensors that `to` would not move.
    if device is not None or victim.network:
        victim.module.to(where)
    return victim


def as_victim(model: Any, device: str | None = None) -> Victim:
    if isinstance(model, Victim):
        return model
    if not isinstance(model, str | PathLike):
        raise InputError(f"a model is a name, a file or an advshape.Victim, not a {type(model).__name__}.")
    return load_victim(model, device=device)


def resolve_device(name: str | torch.device | None) -> torch.device:
    """The named device if it works, or else a CUDA device if there is one, or the CPU."""
    try:
        return torch.empty(0, device=name or ("cuda" if torch.cuda.is_available() else "cpu")).device
    except (RuntimeError, AssertionError, ImportError) as error:
        raise InputError(f"can't use device '{name}': {str(error).splitlines()[0][:200]}") from error


def _class_names(classes: Sequence[str] | str | PathLike[str] | None) -> Sequence[str] | None:
    if not isinstance(classes, str | PathLike):
        return classes
    if "," in str(classes) and not Path(classes).is_file():
        return [name.strip() for name in str(classes).split(",")]
    try:
        return [line.strip() for line in Path(classes).read_text("utf-8-sig").splitlines() if line.strip()]
    except (OSError, UnicodeError) as error:
        raise InputError(f"{classes}: expected a UTF-8 file with one class a line, or names between commas.") from error


def _from_file(path: Path, given: dict[str, Any], neighbours: int | None) -> Victim:
    tensors, card = read_model(path) if is_safetensors(path) else (read_checkpoint(path), {})
    try:
        network = network_from(tensors)
    except InputError as error:
        raise InputError(f"{path}: {error}") from error
    recorded: dict[str, Any] = {key: card[key] for key in ("classes", "points", "up", "any_heading") if key in card}
    options: dict[str, Any] = {"classes": MODELNET40, **recorded, **given}
    if len(options["classes"]) != network.options.classes:
        counts = f"{network.options.classes} outputs, not {len(options['classes'])}"
        raise InputError(f"{path}: it has {counts}. Name its classes with --classes.")
    victim = Victim(network, normals=network.options.normals, **options)
    # A file without a card is from a public port, and is run as that port runs it.
    network.starts_at_random = network.sampling_levels > 0 and card.get("starts_at_random", not card)
    if network.neighbours:
        network.neighbours = _neighbours(path, victim.points, card, neighbours)
    return victim


def _neighbours(path: Path, points: int, card: dict[str, Any], given: int | None) -> int:
    if given is not None:
        if not 1 <= checked("neighbours", given, int) <= points:
            raise InputError("--neighbours must be between 1 and the model's number of points.")
        return int(given)
    if card:
        return card.get("neighbours", DGCNN.neighbours)
    assumed = 40 if points == 2048 else DGCNN.neighbours  # As DGCNN's authors trained theirs.
    advice = for_caller("--points and --neighbours say otherwise.")
    log.warning(
        "%s doesn't record its k, so %d neighbours among %d points are assumed; %s", path, assumed, points, advice
    )
    return assumed


def _from_factory(spec: str, given: dict[str, Any]) -> Victim:
    made = import_factory(spec)
    made = made() if callable(made) and not isinstance(made, nn.Module) else made
    if isinstance(made, nn.Module):
        return Victim(made, **{"classes": MODELNET40, **given})
    if not isinstance(made, Victim):
        raise InputError(
            f"'{spec}' gave a {type(made).__name__}; it must give an advshape.Victim or a torch.nn.Module."
        )
    if given:
        raise InputError(f"'{spec}' gives a Victim, so set {' and '.join(given)} there.")
    return made
