import numpy as np
import pytest
from scipy.stats import chisquare

import advshape
from advshape.kernels.subsets import subsets


@pytest.mark.parametrize(("model", "target"), [("ssg-1024", None), ("pointnet", "likely")])
def test_the_papers_attack_fools_the_model_on_the_points(model, target):
    options = {"method": "knn", "target": target, "steps": 600, "conditions": "closest"}
    result = advshape.attack(advshape.load_victim(model), "table", **options)
    assert result.label == "table"
    assert result.success["points"] > 0.9
    assert result.success["closest"] > 0.5
    assert result.printable


def test_no_steps_fool_nothing(quick_victim):
    result = advshape.attack(quick_victim, "chair", method="knn", steps=0)
    assert set(result.success.values()) == {0.0, None}
    assert result.reached is None
    assert result.distortion["mean_surface_distance"] < 0.005


@pytest.mark.parametrize("method", ["knn", "knn:inward=reset,neighbours_among=subset"])
def test_points_move_outward_and_within_the_budget(quick_victim, method):
    result = advshape.attack(quick_victim, "bottle", method=method, steps=150, budget=0.02, conditions="points")
    clean = result.subject.clean.cloud
    shifts = result.adversarial.cloud.points - clean.points
    assert np.linalg.norm(shifts, axis=1).max() == pytest.approx(0.02, abs=1e-6)
    assert (shifts * clean.normals).sum(1).min() > -1e-6
    assert (result.provenance["steps"], len(result.points)) == (150, 10_000)


@pytest.mark.parametrize(("size", "count"), [(12, 4), (5, 8)])
def test_subsets_are_uniform_and_independent(size, count, rng):
    drawn = subsets(size, count, 6000, rng)
    assert drawn.shape == (6000, count)
    assert {len(set(row)) for row in drawn} == {min(size, count)}
    pairs = np.bincount(drawn[:-1, 0] * size + drawn[1:, 0], minlength=size**2)
    assert chisquare(pairs).pvalue > 0.001
