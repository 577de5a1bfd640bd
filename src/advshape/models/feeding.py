"""Finds out how a user's model wants its clouds: their layout, and how many at once."""

import logging
from typing import NamedTuple

import torch
from torch import Tensor

from advshape.errors import InputError, for_caller
from advshape.models.operators.cuda import is_for_want_of_cuda
from advshape.models.repository.stand_ins import MissingPackageError
from advshape.models.victim import Layout, Victim

log = logging.getLogger(__name__)
_WRONG_INPUT = (RuntimeError, ValueError, IndexError, TypeError, AssertionError)
"""What a module raises for a tensor of a shape that it doesn't expect."""


class Questions:
    """Asks a model, and counts the clouds."""

    def __init__(self) -> None:
        self.clouds = 0

    def ask(self, victim: Victim, clouds: Tensor) -> Tensor:
        parts = clouds.split(victim.batch_size or len(clouds))
        self.clouds += sum(max(len(part), victim.least_batch) for part in parts)
        with torch.set_grad_enabled(clouds.requires_grad):
            return torch.cat([victim.logits(part) for part in parts])

    def attempt(self, victim: Victim, clouds: Tensor) -> Tensor | Exception:
        try:
            return self.ask(victim, clouds)
        except Exception as error:  # Every framework has its own for a wrong shape.
            if isinstance(error, MissingPackageError | torch.OutOfMemoryError) or "allocate memory" in str(error):
                raise
            return error


class Fed(NamedTuple):
    victim: Victim
    scores: Tensor
    """For the cloud, asked alone."""


def settle_feeding(victim: Victim, cloud: Tensor, questions: Questions) -> Fed:
    """A victim that runs on [1, points, 6]: the same one, or else a changed copy."""
    errors: dict[Layout, Exception] = {}
    for least_batch in (1, 2):  # A squeeze() or a norm can fail on one cloud.
        for layout in victim.layouts:
            candidate = victim if (layout, least_batch) == (victim.layout, 1) else _with(victim, layout, least_batch)
            answer = questions.attempt(candidate, cloud)
            if isinstance(answer, Exception) and is_for_want_of_cuda(answer) and not victim.wants_cuda:
                log.info("%s asks for CUDA, so the CPU stands in.", victim.name)
                return settle_feeding(victim.changed(wants_cuda=True), cloud, questions)
            if isinstance(answer, Tensor):
                return _reported(_or_transposed(Fed(candidate, answer), cloud, questions), victim)
            errors[layout] = answer
    raise _refusal(victim, errors)


def _with(victim: Victim, layout: Layout, least_batch: int) -> Victim:
    return victim.changed(channels_first=layout.channels_first, normals=layout.normals, least_batch=least_batch)


def _or_transposed(fed: Fed, cloud: Tensor, questions: Questions) -> Fed:
    """Some models run on either layout. In the right one, the order of the points hardly matters."""
    victim = fed.victim
    transposed = Layout(True, victim.normals)
    if victim.channels_first or transposed not in victim.layouts:
        return fed
    other = _with(victim, transposed, victim.least_batch)
    scores = questions.attempt(other, cloud)
    if isinstance(scores, Exception):
        return fed
    # The first point stays, since sampling starts from it.
    reordered = torch.cat([cloud[:, :1], cloud[:, 1:].flip(1)], 1)
    changes = [change(each.scores, questions.ask(each.victim, reordered)) for each in (fed, Fed(other, scores))]
    return Fed(other, scores) if changes[0] > max(5 * changes[1], 1e-3) else fed


def change(scores: Tensor, others: Tensor) -> float:
    """The largest difference, as a share of the largest score."""
    scores, others = (each.detach().nan_to_num(0, 0, 0) for each in (scores, others))
    return float((scores - others).abs().max() / (scores.abs().max() + 1e-30))


def _reported(fed: Fed, given: Victim) -> Fed:
    found = fed.victim
    flags = []
    if found.channels_first != given.channels_first:
        flags.append("--channels-first yes")
    if found.normals != given.normals:
        flags.append("--normals yes")
    if flags:
        log.info("%s takes %s: %s", found.name, _shape(found, found.layout), for_caller(" ".join(flags)))
    return fed


def _shape(victim: Victim, layout: Layout) -> str:
    channels = 6 if layout.normals else 3
    return f"[batch, {channels}, {victim.points}]" if layout.channels_first else f"[batch, {victim.points}, {channels}]"


def _refusal(victim: Victim, errors: dict[Layout, Exception]) -> Exception:
    """The user's own mistake gets a plain message. A fault that no layout changes keeps its traceback."""
    if wrong_output := next((error for error in errors.values() if isinstance(error, InputError)), None):
        return wrong_output
    first = next(iter(errors.values()))
    causes = {layout: " ".join(str(error).split())[-200:] for layout, error in errors.items()}
    if not isinstance(first, _WRONG_INPUT) or (len(causes) == 4 and len(set(causes.values())) == 1):
        return first
    tried = "".join(f"\n  {_shape(victim, layout)}: {cause}" for layout, cause in causes.items())
    refusal = InputError(f"{victim.name} failed on each input; check --points, --channels-first and --normals.{tried}")
    refusal.__cause__ = first
    return refusal
