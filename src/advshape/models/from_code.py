"""A model that is named by its code: `path/file.py:Name` or `module:name`, with settings and weights."""

import logging
from collections.abc import Callable
from functools import reduce
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import torch
from torch import nn

from advshape.errors import InputError, unknown_name
from advshape.models.construction import construct
from advshape.models.operators.cuda import is_for_want_of_cuda
from advshape.models.repository.checkout import Checkout
from advshape.models.repository.module import RepositoryModule
from advshape.models.repository.stand_ins import OPERATOR_PACKAGES
from advshape.models.victim import Victim
from advshape.plugins import import_factory, split

log = logging.getLogger(__name__)
Finish = Callable[[Any], Victim]
"""Makes the victim from what the code gave."""


def victim_from_code(spec: str, finish: Finish, device: torch.device) -> Victim:
    source, texts = split(spec)
    place, _, name = source.rpartition(":")
    if place.endswith(".py") and Path(place).is_file():
        return _from_checkout(Checkout(Path(place), device), name, spec, finish)
    if Path(place).name != place:
        raise InputError(f"{place}: no such Python file.")
    try:
        made = construct(import_factory(source), texts, spec)
    except Exception as error:
        found = find_spec(place) if _needs_stand_ins(error) and "." not in place else None
        if found is None or found.origin is None:
            raise
        return _from_checkout(Checkout(Path(found.origin), device), name, spec, finish)
    return finish(made)


def _needs_stand_ins(error: Exception) -> bool:
    cause = error.__cause__ or error
    return is_for_want_of_cuda(cause) or (isinstance(cause, ImportError) and cause.name in OPERATOR_PACKAGES)


def _from_checkout(checkout: Checkout, name: str, spec: str, finish: Finish) -> Victim:
    module = checkout.load()
    if checkout.missing:
        log.warning(
            "%s imports what is not installed (%s); trying without.", checkout.file.name, ", ".join(checkout.missing)
        )
    try:
        named = reduce(getattr, name.split("."), module)
    except AttributeError:
        own = [key for key, item in vars(module).items() if getattr(item, "__module__", None) == module.__name__]
        raise unknown_name("class or function", name, own or vars(module)) from None
    with checkout.setting_up():
        made = construct(named, split(spec)[1], spec)
        if isinstance(made, nn.Module):
            made.to(checkout.device).eval()
        victim = finish(made)
    if victim.network:
        return victim
    wrapped = RepositoryModule(checkout, victim.module)
    if len(wrapped.inputs) > 1:
        log.warning("%s takes %s; each is given the cloud.", name, " and ".join(wrapped.inputs))
    return victim.changed(module=wrapped)
