import numpy as np
import pytest
import trimesh
from scipy.spatial.transform import Rotation

import advshape
from advshape.attacks.surface.surface import Surface


def test_the_exported_object_fools_the_model_at_any_heading(chair_folder, victim):
    """Sampled and turned by other code than the judge's."""
    turns = Rotation.from_rotvec(np.outer(np.arange(12) * 0.52, [0, 0, 1])).as_matrix()
    for name, least, most in (("clean", 11, 12), ("adversarial", 0, 1)):
        mesh = trimesh.load_mesh(chair_folder / f"{name}.stl")
        clouds = np.stack([trimesh.sample.sample_surface(mesh, 1024, seed=seed)[0] for seed in range(12)]) @ turns
        assert least <= np.sum(victim.scores(clouds).argmax(1) == victim.class_index("chair")) <= most


def test_the_change_is_small_and_the_search_stops_by_itself(chair_result):
    assert chair_result.reached == "any_heading"
    assert min(chair_result.success[name] for name in ("uniform", "any_heading", "scan")) > 0.85
    assert chair_result.distortion["mean_surface_distance"] < 0.025
    assert chair_result.distortion["max_surface_distance"] <= 0.1
    assert chair_result.distortion["area_ratio"] <= 1.35
    assert chair_result.provenance["steps"] < Surface.steps
    assert chair_result.printable


@pytest.mark.parametrize("name", ["cup", "bowl"])
def test_objects_with_cavities_survive_a_scan(victim, name):
    result = advshape.attack(victim, name, steps=120, budget=0.2, conditions="scan")
    assert (result.label, result.verdicts["scan"].outcome, result.printable) == (name, "broken", True)
    assert result.success["scan"] > 0.85


def test_a_named_target_at_a_fixed_heading(quick_victim):
    result = advshape.attack(quick_victim, "table", target="desk", heading="fixed", steps=200)
    assert result.verdicts["uniform"].answer == "desk"
    assert result.success["uniform"] > 0.85


def test_single_views(quick_victim):
    result = advshape.attack(quick_victim, "chair", sensor="view", steps=200, budget=0.2, printable=False)
    assert result.success["scan"] > 0.6
    assert result.printable is None


def test_a_budget_that_is_too_small_leaves_the_model_standing(quick_victim):
    result = advshape.attack(quick_victim, "chair", budget=0.003, steps=40)
    assert {verdict.outcome for verdict in result.verdicts.values()} == {"held"}
    assert 0 < result.distortion["max_surface_distance"] <= 0.003


def test_an_object_that_is_made_for_a_tilt_works_when_it_leans(quick_victim):
    """Leant by other code than the judge's, and by the whole angle."""
    sides = np.arange(24) * 2.4
    leans = Rotation.from_rotvec(np.radians(20) * np.column_stack([np.cos(sides), np.sin(sides), 0 * sides]))
    fooled = {}
    for tilt in (None, 20):
        result = advshape.attack(quick_victim, "chair", tilt=tilt, heading="fixed", steps=250, conditions="uniform")
        clouds = np.stack([trimesh.sample.sample_surface(result.mesh, 1024, seed=seed)[0] for seed in range(24)])
        answers = quick_victim.scores(clouds @ leans.as_matrix()).argmax(1)
        fooled[tilt] = np.mean(answers != quick_victim.class_index("chair"))
    assert (result.reached, result.own_condition) == ("tilted", "tilted")
    assert fooled[20] > max(0.85, fooled[None] + 0.1)
