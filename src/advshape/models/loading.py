"""From a model's name, file or factory to a victim."""

import logging
from collections.abc import Callable, Sequence
from functools import partial
from os import PathLike
from pathlib import Path
from typing import Any, Literal

import torch
from torch import Tensor, nn

from advshape.catalogue import DEFAULT_MODEL, MODELNET40, MODELS
from advshape.errors import InputError, for_caller, unknown_name
from advshape.models.adapters.choice import read_exported
from advshape.models.checkpoints import load_pickle, load_weights, state_in
from advshape.models.from_code import victim_from_code
from advshape.models.model_file import is_safetensors, read_model
from advshape.models.victim import Victim
from advshape.models.zoo.dgcnn import DGCNN
from advshape.models.zoo.layouts import network_from
from advshape.plugins import checked, split

log = logging.getLogger(__name__)
_WEIGHTS = Path(__file__).parent / "weights"


def load_victim(
    model: str | PathLike[str] = DEFAULT_MODEL,
    *,
    weights: str | PathLike[str] | None = None,
    trust_model: bool | None = None,
    up: str | None = None,
    front: float | None = None,
    classes: Sequence[str] | str | PathLike[str] | None = None,
    points: int | None = None,
    channels_first: bool | None = None,
    normals: bool | None = None,
    preprocessing: Literal["unit_sphere", "centred", "raw"] | Callable[[Tensor], Tensor] | None = None,
    units: str | None = None,
    batch_size: int | None = None,
    neighbours: int | None = None,
    device: str | None = None,
) -> Victim:
    """A bundled model, a model file, or code: `path/file.py:Name` or `module:name`, with `:key=value` settings.

    Code may name a class or a factory, of a module, a function or a `Victim`; `weights` are loaded into what it makes.
    A file that can run code needs `trust_model`. `classes` are names, or a file with one a line; `neighbours` is a
    DGCNN's k. The rest are `Victim`'s, for what the model doesn't record. Without them it is taken to be Y up, with
    ModelNet40's classes and 1,024 points.
    """
    name = str(model)
    where = resolve_device(device)
    trusted = bool(checked("trust_model", trust_model, bool | None))
    given = {
        "up": up,
        "front": front,
        "classes": _class_names(classes),
        "points": points,
        "channels_first": channels_first,
        "normals": normals,
        "preprocessing": preprocessing,
        "units": units,
        "batch_size": batch_size,
    }
    given = {key: value for key, value in given.items() if value is not None}
    is_file = len(name) < 255 and Path(name).is_file()
    if is_file and name.endswith(".py"):
        raise InputError(f"{name}: name the model's class or factory too, as in {name}:Net.")
    if name in MODELS or is_file:
        if weights is not None:
            raise InputError(f"{name} has its own weights. --weights is for a model such as model.py:Net.")
        path = _WEIGHTS / MODELS[name].source if name in MODELS else Path(name)
        victim = _from_file(path, given, neighbours, trusted)
    elif ":" in name.removeprefix(Path(name).drive):
        victim = victim_from_code(name, partial(_from_made, name, given, weights, trusted), where)
    elif Path(name).suffix or Path(name).name != name:
        raise InputError(f"{name}: no such model file.")
    else:
        raise unknown_name("model", name, MODELS)
    if neighbours is not None and not (victim.network and victim.network.neighbours == neighbours):
        raise InputError("--neighbours is only for a DGCNN's checkpoint.")
    victim.name = str(Path(name).resolve()) if is_file and name not in MODELS else name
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


def _from_file(path: Path, given: dict[str, Any], neighbours: int | None, trusted: bool) -> Victim:
    if is_safetensors(path):
        tensors, card = read_model(path)
        return _own_network(path, tensors if card else state_in(tensors, path), card, given, neighbours)
    content = read_exported(path, trusted) or load_pickle(path, trusted)
    if isinstance(content, nn.DataParallel):
        content = content.module
    if isinstance(content, nn.Module):
        return Victim(content.eval(), **{"classes": MODELNET40, **given})
    return _own_network(path, state_in(content, path), {}, given, neighbours)


def _own_network(
    path: Path, tensors: dict[str, Tensor], card: dict[str, Any], given: dict[str, Any], neighbours: int | None
) -> Victim:
    try:
        network = network_from(tensors)
    except InputError as error:
        raise InputError(f"{path}: {error}") from error
    recorded: dict[str, Any] = {key: card[key] for key in ("classes", "points", "up", "any_heading") if key in card}
    options: dict[str, Any] = {"classes": MODELNET40, **recorded, **given}
    if len(options["classes"]) != network.options.classes:
        counts = f"{network.options.classes} outputs, not {len(options['classes'])}"
        raise InputError(f"{path}: it has {counts}. Name its classes with --classes.")
    if options.setdefault("normals", network.options.normals) != network.options.normals:
        raise InputError(f"{path}: its weights say whether it takes normals, so leave out --normals.")
    victim = Victim(network, **options)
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


def _from_made(
    spec: str, given: dict[str, Any], weights: str | PathLike[str] | None, trusted: bool, made: Any
) -> Victim:
    if isinstance(made, Victim):
        victim = _adjusted(made, spec, given)
    else:
        try:
            victim = Victim(made, **{"classes": MODELNET40, **given})
        except InputError as error:
            raise InputError(f"'{spec}': {error}") from error
    if weights is not None:
        load_weights(victim.module, Path(weights), trusted)
        victim.module.eval()
    elif split(spec)[0].endswith(f":{type(made).__name__}") and victim.module.state_dict():
        log.warning(for_caller("%s has only the weights that its constructor gives it; see --weights."), spec)
    return victim


def _adjusted(victim: Victim, spec: str, given: dict[str, Any]) -> Victim:
    """Its front depends on the data, and its batch size on the machine. The rest is the factory's to say."""
    if others := [name for name in given if name not in ("front", "batch_size")]:
        raise InputError(f"'{spec}' gives a Victim, so set {' and '.join(others)} there.")
    valid = Victim(victim.module, victim.classes, **given)
    return victim.changed(**{name: getattr(valid, name) for name in given})
