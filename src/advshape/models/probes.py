"""Checks on a victim before a run, so that a broken set-up is never reported as a robust model."""

import logging

import numpy as np
import torch

from advshape.errors import InputError
from advshape.geometry.axes import turned
from advshape.geometry.cloud import sample_surface
from advshape.geometry.mesh import Mesh
from advshape.geometry.samples import SAMPLES, sample_shape
from advshape.models.victim import Victim
from advshape.models.zoo.network import Network

log = logging.getLogger(__name__)
_HEADINGS = 8
_TOLERATED_CHANGE = 0.04
"""Models trained at random headings measure about 0.01; one trained without them measured 0.13."""


def _sample_clouds(name: str, count: int, points: int) -> np.ndarray:
    shape, rng = sample_shape(name), np.random.default_rng(0)
    mesh = shape.frame.mesh(Mesh(shape.points, np.asarray(shape.faces)))
    return np.stack([sample_surface(mesh, points, rng).channels for _ in range(count)])


def check_module(victim: Victim, needs_gradient: bool) -> None:
    """Raises if a user's module can't be run or attacked; warns if it is random; notes if it gives probabilities."""
    if isinstance(victim.module, Network):
        return
    clouds = torch.from_numpy(_sample_clouds(SAMPLES[0], 2, victim.points)).float().requires_grad_(needs_gradient)
    try:
        with torch.enable_grad():
            scores, again = victim.logits(clouds), victim.logits(clouds)
    except (RuntimeError, ValueError, IndexError, TypeError, AssertionError) as error:
        if isinstance(error, InputError):
            raise
        shape = [2, victim.points, 6 if victim.normals else 3]
        given = [shape[0], shape[2], shape[1]] if victim.channels_first else shape
        cause = " ".join(str(error).split())[:200]
        raise InputError(
            f"{victim.name} failed on an input of shape {given}; check channels_first and normals. ({cause})"
        ) from error
    if not victim.is_random and not torch.allclose(scores, again, atol=1e-4, rtol=1e-3):
        log.warning("%s is random: the same cloud gave different scores. Rates are averages over that.", victim.name)
        victim.is_random = True
    try:
        victim.scores(clouds.detach().numpy()[:, : victim.points // 2 + 1])
    except (RuntimeError, ValueError, IndexError, AssertionError):
        victim.has_fixed_size = True
    if (scores >= 0).all() and ((scores.sum(1) - 1).abs() < 1e-3).all():
        log.warning("%s returns probabilities, whose gradients vanish; using their logarithm.", victim.name)
        victim.returns_probabilities = True
    if needs_gradient and not _has_gradient(scores, clouds):
        raise InputError(
            f"{victim.name} gives no gradient for its input. Look for no_grad, detach or NumPy in its forward, "
            "or use --method simba."
        )


def _has_gradient(scores: torch.Tensor, clouds: torch.Tensor) -> bool:
    if not scores.requires_grad:
        return False
    weights = torch.linspace(-1, 1, scores.shape[1], device=scores.device).expand_as(scores)
    (gradient,) = torch.autograd.grad(scores, clouds, weights, allow_unused=True)
    return gradient is not None and bool(gradient.nan_to_num().any())


def change_with_heading(victim: Victim) -> float:
    """The scores' variance over headings, beyond that of sampling, as a share of their variance between shapes."""
    clouds = [_sample_clouds(name, _HEADINGS, victim.points) for name in SAMPLES]
    angles = np.arange(_HEADINGS) * 2 * np.pi / _HEADINGS
    still, turning = (np.stack([victim.scores(turned(part, way * angles)) for part in clouds]) for way in (0, 1))
    still, turning = (scores - scores.mean(2, keepdims=True) for scores in (still, turning))
    return float((turning.var(1).mean() - still.var(1).mean()) / (still.mean(1).var(0).mean() + 1e-12))


def tolerates_turns(victim: Victim) -> bool:
    if victim.any_heading is None:
        victim.any_heading = change_with_heading(victim) < _TOLERATED_CHANGE
        if not victim.any_heading:
            log.warning("%s depends on heading, so objects are attacked and judged as they are given.", victim.name)
    return victim.any_heading
