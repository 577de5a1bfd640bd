from dataclasses import dataclass
from typing import ClassVar

import numpy as np
import pytest
import trimesh

import advshape
from advshape.attacks.base import Proposal
from advshape.core import constraints
from advshape.core.goal import Goal
from advshape.geometry.mesh import Mesh
from advshape.geometry.queries import MeshIndex
from advshape.judge.distortion import surface_distortion
from advshape.judge.verdict import Answers, decide


def answers(classes, rejected=(False,) * 4):
    return Answers(np.eye(3)[classes], np.where(rejected, 1.0, -1.0))


@pytest.mark.parametrize(
    ("target", "clean", "adversarial", "outcome", "success"),
    [
        (None, [0, 0, 0, 0], [1, 2, 1, 0], "broken", 0.75),
        (2, [0, 0, 0, 0], [1, 2, 1, 0], "broken", 0.25),
        (2, [0, 0, 0, 0], [1, 1, 1, 0], "held", 0),
        (None, [0, 0, 0, 1], [1, 0, 0, 0], "clean_wrong", 1 / 3),
        (None, [0, 0, 0, 1], [0, 0, 0, 1], "held", 0),
        (None, [0, 1, 1, 1], [1, 1, 1, 1], "clean_wrong", 1),
        (None, [1, 1, 1, 1], [1, 1, 1, 1], "clean_wrong", None),
    ],
)
def test_success_leaves_out_draws_that_the_clean_object_fails(target, clean, adversarial, outcome, success):
    verdict = decide("abc", Goal(0, target), answers(clean), answers(adversarial))
    assert (verdict.outcome, verdict.success) == (outcome, success)


def test_a_rejected_object_is_caught_and_a_rejected_control_does_not_count():
    control, shown = (
        answers([0, 0, 0, 0], [True, False, False, False]),
        answers([1, 1, 1, 0], [False, True, False, False]),
    )
    verdict = decide("abc", Goal(0), control, shown)
    assert (verdict.clean_accuracy, verdict.success, verdict.undetected) == (0.75, 1 / 3, 2 / 3)


def test_removing_a_part_costs_as_much_as_adding_one(rng):
    cube = trimesh.creation.box()
    alone, pair = (
        MeshIndex(Mesh(m.vertices, m.faces)) for m in (cube, cube + cube.copy().apply_translation([3, 0, 0]))
    )
    for one, other in ((alone, pair), (pair, alone)):
        assert surface_distortion(one, other, rng)[:2] == pytest.approx((1.25, 3), abs=0.05)


@dataclass(frozen=True)
class Stretch:
    factor: float = 1.0
    needs_solid: ClassVar[bool] = False

    def run(self, task):
        return Proposal(1, points=task.cloud.points * [1, 1, self.factor])


@pytest.mark.parametrize("factor", [0.1, np.nan])
def test_an_attack_that_breaks_its_budget_is_not_evaluated(quick_victim, factor):
    with pytest.raises(advshape.InputError, match="budget"):
        advshape.attack(quick_victim, "chair", method=Stretch(factor))


@pytest.mark.parametrize(
    ("constraint", "change", "used"),
    [
        (constraints.L2, lambda p: p + 0.1, 0.1 * 150**0.5),
        (constraints.COORDINATE, lambda p: np.add(p, [0.1, -0.2, 0]), 0.2),
        (constraints.SHIFT, lambda p: p[1:], np.inf),
        (constraints.ADDED, lambda p: np.vstack([p, p[:7] + 1]), 7),
        (constraints.ADDED, lambda p: np.vstack([p + 0.01, p[:7]]), np.inf),
        (constraints.DROPPED, lambda p: p[9:], 9),
        (constraints.DROPPED, lambda p: p[np.arange(50) % 10], 40),
        (constraints.DROPPED, lambda p: p[9:] + 0.01, np.inf),
    ],
)
def test_each_constraint_is_measured_and_allows_no_other_change(rng, constraint, change, used):
    points = rng.normal(size=(50, 3))
    assert constraint.measure(points, change(points)) == pytest.approx(used)


def test_a_failed_reconstruction_does_not_count_as_robustness(quick_victim, monkeypatch):
    def fail(cloud):
        raise advshape.InputError("no surface")

    monkeypatch.setattr("advshape.trials.realise.reconstruct", fail)
    result = advshape.attack(quick_victim, "chair", method=Stretch())
    assert (result.verdicts["points"].outcome, result.verdicts["uniform"].outcome) == ("held", "not_evaluated")
    assert result.success["uniform"] is None
    assert "no surface" in result.problem
