"""Tries a victim on a few clouds, so that a broken set-up is never reported as a robust model."""

import logging
from functools import cache

import numpy as np
import torch
from torch import Tensor

from advshape.core.clouds import Clouds
from advshape.errors import InputError, for_caller
from advshape.geometry.axes import turned
from advshape.geometry.samples import SAMPLES, sample_shape
from advshape.models.adapters.exported import Exported
from advshape.models.adapters.function import FunctionModule
from advshape.models.classifier import Classifier, Findings, as_logits
from advshape.models.feeding import Questions, change, settle_feeding
from advshape.models.victim import Victim

log = logging.getLogger(__name__)
_SHAPES = SAMPLES[:7]
_HEADINGS = np.radians([0, 130, 260])
_TOLERATED_CHANGE = 0.05
"""Models trained at random headings measure 0.01 to 0.03; one trained without them measured 0.23."""
_MOST_CLOUDS = 30
_ROUNDING = 1e-4


def probe(victim: Victim, for_attacks: bool = True) -> Classifier:
    """The victim as a model, with what was found out about it. This takes at most 30 clouds.

    If it must be fed otherwise than it says, the classifier holds a changed copy of it.
    """
    if victim.network:
        victim.network.refresh()
    questions = Questions()
    with torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(0)
        classifier = _own_network(victim) if victim.network else _users_module(victim, for_attacks, questions)
        if not for_attacks:
            return classifier
        any_heading = _tolerates_turns(classifier, _MOST_CLOUDS - questions.clouds)
    return Classifier(classifier.victim, classifier.findings._replace(any_heading=any_heading))


@cache
def _samples(points: int) -> np.ndarray:
    """[shapes, points, 6]"""
    shapes = map(sample_shape, _SHAPES)
    return np.array([s.frame.cloud(s.sample(points, np.random.default_rng(0))).channels for s in shapes], np.float32)


def _own_network(victim: Victim) -> Classifier:
    assert victim.network
    scores = torch.from_numpy(victim.scores(_samples(victim.points)[:2]))
    return Classifier(victim, Findings("gradient", is_random=victim.network.starts_at_random, scores=scores))


def _users_module(victim: Victim, for_attacks: bool, questions: Questions) -> Classifier:
    pair = torch.tensor(_samples(victim.points)[:2])
    victim, alone = settle_feeding(victim, pair[:1], questions)
    if alone.isnan().any():
        raise InputError(f"{victim.name} returned scores that are not numbers, for an ordinary cloud.")
    is_random = change(alone, questions.ask(victim, pair[:1])) > _ROUNDING
    if is_random:
        log.warning("%s is random: the same cloud gave different scores. Rates are averages over that.", victim.name)

    clouds = pair.clone().requires_grad_(for_attacks)
    victim, scores = _together(victim, clouds, questions)
    are_probabilities = bool((scores >= 0).all() and ((scores.sum(1) - 1).abs() < 1e-3).all())
    are_labels = are_probabilities and bool(((scores == 0) | (scores == 1)).all())
    if are_probabilities and not are_labels:
        log.warning("%s returns probabilities, whose gradients vanish; using their logarithm.", victim.name)
    gradient = _gradient(as_logits(scores) if are_probabilities else scores, clouds)
    has_gradient = gradient is not None and bool(gradient.any()) and not are_labels

    if is_random:
        depends_on_batch = gradient is not None and bool(gradient[1].any())
    else:
        depends_on_batch = change(alone, scores[:1]) > _ROUNDING
    if depends_on_batch:
        advice = for_caller("--batch-size 1")
        log.warning(
            "%s's answers depend on the rest of the batch, so it gets one cloud at a time: %s", victim.name, advice
        )
        victim = victim.changed(batch_size=1)

    fewer = questions.attempt(victim, pair[:1, : victim.points // 2 + 1])
    findings = Findings(
        access="labels" if are_labels else "scores",
        is_random=is_random,
        has_fixed_size=isinstance(fewer, Exception),
        are_probabilities=are_probabilities,
        scores=scores.detach().cpu(),
        depends_on_batch=depends_on_batch,
    )
    if has_gradient:
        findings = findings._replace(access="gradient")
    elif for_attacks:
        findings = findings._replace(why_no_gradient=_why_no_gradient(victim, findings, gradient is not None))
    return Classifier(victim, findings)


def _together(victim: Victim, clouds: Tensor, questions: Questions) -> tuple[Victim, Tensor]:
    """The scores of two clouds in one batch, if it takes that, and with their gradient, if it allows that."""
    scores = questions.attempt(victim, clouds)
    if isinstance(scores, Exception) and "requires grad" in str(scores):  # It converts to NumPy.
        clouds = clouds.detach()
        scores = questions.attempt(victim, clouds)
    if isinstance(scores, Tensor):
        return victim, scores
    victim = victim.changed(batch_size=1)
    scores = questions.ask(victim, clouds)
    log.info("%s takes one cloud at a time: %s", victim.name, for_caller("--batch-size 1"))
    return victim, scores


def _gradient(scores: Tensor, clouds: Tensor) -> Tensor | None:
    """Of the first cloud's scores, so that any in the second cloud shows that they depend on it."""
    if not scores.requires_grad or not clouds.requires_grad:
        return None
    weights = torch.linspace(-1, 1, scores.shape[1], device=scores.device)
    (gradient,) = torch.autograd.grad(scores[0], clouds, weights, allow_unused=True)
    return None if gradient is None else gradient.nan_to_num()


def _why_no_gradient(victim: Victim, findings: Findings, is_connected: bool) -> str:
    module = getattr(victim.module, "inner", victim.module)
    assert findings.scores is not None
    if is_connected and findings.are_probabilities and findings.scores.max() > 1 - 1e-6:
        return "Its softmax is saturated; return the logits instead."
    if findings.access == "labels":
        return "It returns only labels."
    if isinstance(module, FunctionModule):
        return "It is a function of NumPy arrays."
    if isinstance(module, Exported) and module.why_no_gradient:
        return module.why_no_gradient
    if is_connected:
        return "Its gradient is zero or not a number, as after rounding or a threshold."
    return "Its scores are cut off from its input, by no_grad, detach or NumPy."


def _tolerates_turns(classifier: Classifier, clouds_left: int) -> bool:
    victim = classifier.victim
    if victim.any_heading is not None:
        return victim.any_heading
    copies = victim.least_batch if victim.batch_size == 1 else 1
    shapes = clouds_left // (copies * len(_HEADINGS))
    if shapes >= 2 and change_with_heading(classifier, shapes) < _TOLERATED_CHANGE:
        return True
    log.warning("%s depends on heading, so objects are attacked and judged as they are given.", classifier.victim.name)
    return False


@torch.no_grad()
def change_with_heading(classifier: Classifier, shapes: int = len(_SHAPES)) -> float:
    """The scores' variance over headings, as a share of their variance between shapes."""
    samples = _samples(classifier.victim.points)[:shapes]
    batches = (torch.from_numpy(turned(samples, np.full(len(samples), angle))) for angle in _HEADINGS)
    # One seed for all, so that a random model's noise is not taken for the heading's effect.
    scores = torch.stack([classifier(Clouds.from_channels(b), np.random.default_rng(0)).logits for b in batches])
    scores = scores - scores.mean(2, keepdim=True)
    return float(scores.var(0).mean() / (scores.mean(0).var(0).mean() + 1e-30))
