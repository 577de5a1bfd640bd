import numpy as np
import pytest
import torch
import trimesh
from scipy.spatial import KDTree
from scipy.spatial.transform import Rotation

import advshape
from advshape.attacks.base import Task
from advshape.attacks.surface.field import Field
from advshape.attacks.surface.reliable import CheapestReliable
from advshape.attacks.surface.search import take_steps
from advshape.attacks.surface.stacks import stacked
from advshape.attacks.surface.surface import Surface
from advshape.core.constraints import SURFACE
from advshape.core.goal import Goal
from advshape.core.model import Description, Inputs, Model, Output
from advshape.geometry.cloud import sample_surface
from advshape.geometry.mesh import Mesh
from advshape.geometry.printer import Printer
from advshape.geometry.symmetry import symmetry_of
from advshape.sensing.conditions import Specimen, Turned, Uniform
from advshape.sensing.threat import Threat
from advshape.trials.setup import Setup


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
    assert chair_result.distortion["mean_surface_distance"] < 0.035
    assert chair_result.distortion["added_roughness"] < 2.5
    assert chair_result.distortion["max_surface_distance"] <= 0.1
    assert chair_result.distortion["area_ratio"] <= 1.35
    assert chair_result.provenance["steps"] < Surface().tuning.most_steps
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


def mirror_error(mesh):
    """Of the package's samples, which are symmetric across X."""
    points = trimesh.sample.sample_surface(mesh, 20_000, seed=0)[0]
    points -= points.mean(0)
    return KDTree(points).query(points * [-1, 1, 1])[0].mean() / mesh.scale


def test_the_default_is_smoother_and_symmetric_and_the_other_cost_is_smaller(quick_victim):
    smooth, small = (
        advshape.attack(quick_victim, "table", method=method, conditions="any_heading")
        for method in ("surface", "surface:minimise=distance,patience=1")
    )
    assert (smooth.outcome, small.outcome) == ("broken", "broken")
    assert smooth.distortion["added_roughness"] < small.distortion["added_roughness"] / 2
    assert small.distortion["mean_surface_distance"] < 0.8 * smooth.distortion["mean_surface_distance"]
    assert mirror_error(smooth.mesh) < 0.85 * mirror_error(small.mesh)


def test_several_solids_are_searched_in_one_batch(quick_victim, monkeypatch):
    monkeypatch.setattr(Setup, "batch_size", 2)
    sizes, logits = set(), advshape.Victim.logits
    monkeypatch.setattr(
        advshape.Victim, "logits", lambda v, c, *a, **k: sizes.add((len(c), c.requires_grad)) or logits(v, c, *a, **k)
    )
    results = advshape.attack(quick_victim, ["bottle", "table"], steps=120, conditions="any_heading")
    assert (2 * Surface.clouds, True) in sizes
    assert [(result.label, result.outcome) for result in results] == [("bottle", "broken"), ("table", "broken")]


class OnNoDevice(Model):
    """Tensors on PyTorch's meta device have no values, so any copy to the host raises an error."""

    about = Description(("a", "b", "c"), Inputs(64, normals=True), "gradient", False, torch.device("meta"))

    def __call__(self, clouds, rng, backend):
        return Output(clouds.channels.amax(1) @ torch.ones(6, 3, device="meta"))


def test_a_round_of_steps_copies_nothing_to_the_host(solid, rng):
    model, threat = OnNoDevice(), Threat(SURFACE, 0.1, Turned(Uniform()), Printer(0.015))
    solids = [Specimen(sample_surface(solid(name), 100, rng), solid(name)) for name in ("bottle", "table")]
    tasks = [Task(model, goal, clean, threat, rng) for goal, clean in zip((Goal(0), Goal(0, 2)), solids, strict=True)]
    fields = [Field.around(task, 0.1, symmetry=symmetry_of(task.clean.index)) for task in tasks]
    Field.give_one_size(fields)
    searches = [CheapestReliable(task, field, Surface()) for task, field in zip(tasks, fields, strict=True)]
    rounds, sources = zip(*(search.next_round(2) for search in searches), strict=True)
    states = stacked([search.state for search in searches], "meta")
    controls = take_steps(searches, model, states, stacked(rounds, "meta"), sources).controls
    assert (controls.is_meta, controls.shape) == (True, (2, *fields[0].size, 3))


def test_a_spot_that_finishing_cannot_mend_is_eased_and_the_rest_is_kept(monkeypatch, rng):
    monkeypatch.setattr("advshape.geometry.finishing._ROUNDS", 0)
    box = trimesh.creation.box([1.6, 0.6, 0.1]).subdivide_to_size(0.08)
    box.merge_vertices()
    plate, printer = Mesh(np.array(box.vertices), np.array(box.faces)), Printer(0.07)
    clean = Specimen(sample_surface(plate, 100, rng), plate)
    task = Task(OnNoDevice(), Goal(0), clean, Threat(SURFACE, 0.1, Uniform(), printer), rng)
    field = Field.around(task, 0.085)
    x, y, z = field.nodes.unbind(-1)
    controls = field.at_rest()
    controls[..., 2] = -0.06 * (z > 0) * (torch.hypot(x + 0.3, y) < 0.13) + 0.06 * (z > 0) * (x > 0.4)
    assert printer.touched_up(field.deformed(controls)) is None
    made = CheapestReliable(task, field, Surface()).solid(controls).mesh
    assert printer.accepts(made)
    assert made.vertices[:, 2].max() == pytest.approx(field.deformed(controls).vertices[:, 2].max(), abs=1e-3)
