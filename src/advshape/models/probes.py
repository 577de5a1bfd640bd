"""Tries a victim on a few clouds, so that a broken set-up is never reported as a robust model."""

import logging
from functools import cache
from typing import Any

import numpy as np
import torch
from torch import Tensor

from advshape.core.clouds import Clouds
from advshape.core.model import Access
from advshape.errors import InputError
from advshape.geometry.axes import turned
from advshape.geometry.samples import SAMPLES, sample_shape
from advshape.models.classifier import Classifier, Findings, as_logits
from advshape.models.victim import Victim

log = logging.getLogger(__name__)
_SHAPES = SAMPLES[:7]
_HEADINGS = np.radians([0, 130, 260])
_TOLERATED_CHANGE = 0.05
"""Models trained at random headings measure 0.01 to 0.03; one trained without them measured 0.23."""
_WRONG_INPUT = (RuntimeError, ValueError, IndexError, TypeError, AssertionError)
"""What a module raises for a tensor of a shape that it doesn't expect."""


def probe(victim: Victim, for_attacks: bool = True) -> Classifier:
    """The victim as a model, with what was found out about it. This takes at most 30 clouds."""
    if victim.network:
        victim.network.refresh()
    with torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(0)
        findings = _own_network(victim) if victim.network else _users_module(victim, for_attacks)
        classifier = Classifier(victim, findings)
        if for_attacks:
            findings = findings._replace(any_heading=_tolerates_turns(classifier))
    return Classifier(victim, findings)


@cache
def _samples(points: int) -> np.ndarray:
    """[shapes, points, 6]"""
    shapes = map(sample_shape, _SHAPES)
    return np.array([s.frame.cloud(s.sample(points, np.random.default_rng(0))).channels for s in shapes], np.float32)


def _own_network(victim: Victim) -> Findings:
    assert victim.network
    scores = torch.from_numpy(victim.scores(_samples(victim.points)[:2]))
    return Findings("gradient", is_random=victim.network.starts_at_random, scores=scores)


def _users_module(victim: Victim, for_attacks: bool) -> Findings:
    clouds = torch.tensor(_samples(victim.points)[:2], requires_grad=for_attacks)
    try:
        with torch.set_grad_enabled(for_attacks):
            scores = victim.logits(clouds)
    except _WRONG_INPUT as error:
        raise _wrong_input(victim, error) from error
    are_probabilities = bool((scores >= 0).all() and ((scores.sum(1) - 1).abs() < 1e-3).all())
    if are_probabilities:
        log.warning("%s returns probabilities, whose gradients vanish; using their logarithm.", victim.name)
    is_random = _differ(scores, victim.scores(_samples(victim.points)[:2]))
    if is_random:
        log.warning("%s is random: the same cloud gave different scores. Rates are averages over that.", victim.name)
    return Findings(
        access=_access(as_logits(scores) if are_probabilities else scores, clouds),
        is_random=is_random,
        has_fixed_size=not _takes(victim, _samples(victim.points)[:2, : victim.points // 2 + 1]),
        are_probabilities=are_probabilities,
        scores=scores.detach().cpu(),
    )


def _wrong_input(victim: Victim, error: Exception) -> Exception:
    """The user's own mistake gets a plain message. Anything else keeps its traceback."""
    if isinstance(error, InputError | torch.OutOfMemoryError) or "allocate memory" in str(error):
        raise error
    channels = 6 if victim.normals else 3
    shape = [2, channels, victim.points] if victim.channels_first else [2, victim.points, channels]
    cause = " ".join(str(error).split())[:200]
    return InputError(f"{victim.name} failed on an input of shape {shape}; check channels_first and normals. ({cause})")


def _differ(scores: Tensor, others: Any) -> bool:
    first = scores.detach().cpu().numpy()
    return bool(np.abs(first - others).max() > 1e-4 * np.abs(first).max())


def _takes(victim: Victim, clouds: np.ndarray) -> bool:
    try:
        victim.scores(clouds)
    except _WRONG_INPUT:
        return False
    return True


def _access(scores: Tensor, clouds: Tensor) -> Access:
    if not scores.requires_grad or not clouds.requires_grad:
        return "scores"
    weights = torch.linspace(-1, 1, scores.shape[1], device=scores.device).expand_as(scores)
    (gradient,) = torch.autograd.grad(scores, clouds, weights, allow_unused=True)
    return "gradient" if gradient is not None and gradient.nan_to_num().any() else "scores"


def _tolerates_turns(classifier: Classifier) -> bool:
    if classifier.victim.any_heading is not None:
        return classifier.victim.any_heading
    if change_with_heading(classifier) < _TOLERATED_CHANGE:
        return True
    log.warning("%s depends on heading, so objects are attacked and judged as they are given.", classifier.victim.name)
    return False


@torch.no_grad()
def change_with_heading(classifier: Classifier) -> float:
    """The scores' variance over headings, as a share of their variance between shapes."""
    samples = _samples(classifier.victim.points)
    batches = (torch.from_numpy(turned(samples, np.full(len(samples), angle))) for angle in _HEADINGS)
    # One seed for all, so that a random model's noise is not taken for the heading's effect.
    scores = torch.stack([classifier(Clouds.from_channels(b), np.random.default_rng(0)).logits for b in batches])
    scores = scores - scores.mean(2, keepdim=True)
    return float(scores.var(0).mean() / (scores.mean(0).var(0).mean() + 1e-30))
