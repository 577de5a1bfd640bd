import json
from functools import partial

import numpy as np
import pytest
import torch
import trimesh
from torch import nn

import advshape
from advshape.geometry.queries import MeshIndex
from advshape.trials.record import read_record


def test_the_result_folder(chair_folder, chair_result):
    assert {path.name for path in chair_folder.iterdir()} == {
        "adversarial.stl",
        "clean.stl",
        "adversarial.ply",
        "result.json",
        "report.html",
    }
    record = read_record(chair_folder)
    assert (record["format"], record["label"], record["target"], record["printable"]) == (1, "chair", None, True)
    assert record["success"] == chair_result.success
    assert record["success"]["closest"] is None
    clean, adversarial = (trimesh.load_mesh(chair_folder / f"{name}.stl") for name in ("clean", "adversarial"))
    assert clean.is_volume and adversarial.is_volume
    assert max(clean.extents) == pytest.approx(100, abs=1e-3)
    assert adversarial.bounds[0, 2] == 0
    assert adversarial.volume == pytest.approx(chair_result.mesh.volume)


def test_points_and_to_input_lead_back_to_the_inputs_frame(quick_victim, tmp_path):
    chair = advshape.load_shape("chair")
    lying = trimesh.Trimesh(chair.points[:, [0, 2, 1]] * [0.01, 0.01, -0.01] + [5e5, 20, 5e6], chair.faces)
    result = advshape.attack(quick_victim, lying, up="y", steps=20)
    folder, index = result.save(tmp_path / "chair"), MeshIndex(advshape.load_shape(lying).mesh)
    clean = trimesh.load_mesh(folder / "clean.stl")
    assert (result.label, clean.extents.argmax()) == ("chair", 2)
    assert index.distances(clean.apply_transform(read_record(folder)["to_input"]).vertices).mean() < 0.002
    assert np.array_equal(advshape.load_shape(folder / "adversarial.ply").points, result.points)
    assert 1e-4 < index.distances(result.points).max() < 0.1 * 0.65


@pytest.mark.parametrize("options", [{"method": "knn", "steps": 30}, {"steps": 12, "target": "random"}])
def test_a_seed_gives_the_same_object_alone_or_in_a_batch(options, request):
    victim = advshape.load_victim(device="cpu")  # A GPU's rounding depends on the size of the batch.
    request.addfinalizer(partial(torch.set_num_threads, torch.get_num_threads()))
    torch.set_num_threads(2)
    options = options | {"conditions": "uniform"}
    alone = advshape.attack(victim, "bottle", seed=3, **options)
    other_seed = advshape.attack(victim, "bottle", seed=4, **options | {"conditions": "exact"})
    batched = advshape.attack(victim, ["bottle", "bottle"], seed=3, **options)[1]
    assert np.array_equal(alone.mesh.vertices, batched.mesh.vertices)
    assert (alone.verdicts, alone.target) == (batched.verdicts, batched.target)
    assert not np.array_equal(alone.points, other_seed.points)


def test_scale_place_and_order_do_not_change_a_prediction(victim, rng):
    points = advshape.load_shape("sofa").sample(4000, rng).points
    predictions = advshape.classify(victim, np.stack([points, rng.permutation(points) * 1e-3 + 4e6]))
    assert [prediction.label for prediction in predictions] == ["sofa", "sofa"]
    assert predictions[0].probability == pytest.approx(predictions[1].probability, abs=0.05)


def test_an_open_scan_is_attacked_as_points(quick_victim, tmp_path):
    view = advshape.scan("sofa", sensor="view").points
    with pytest.raises(advshape.InputError, match="open or partial scan"):
        advshape.attack(quick_victim, view, method="surface")
    result = advshape.attack(quick_victim, view, steps=500)
    assert (result.reached, result.mesh, result.success["uniform"]) == ("points_only", None, None)
    assert {path.name for path in result.save(tmp_path / "view").iterdir()} == {
        "adversarial.ply",
        "result.json",
        "report.html",
    }


def test_a_label_that_fits_another_axis_stops_the_run(victim):
    chair = advshape.load_shape("chair")
    lying = trimesh.Trimesh(chair.points[:, [0, 2, 1]] * [1, 1, -1], chair.faces)
    with pytest.raises(advshape.InputError, match='up="y"'):
        advshape.attack(victim, lying, label="chair")
    assert advshape.attack(victim, lying, label="chair", up="z", steps=0).verdicts["uniform"].outcome == "clean_wrong"


def test_saving_loses_nothing(chair_result, tmp_path, monkeypatch):
    folder = chair_result.save(tmp_path / "chair")
    (folder / "my scan.xyz").write_text("mine")
    (folder / "result.json").write_text("old")
    with pytest.raises(advshape.InputError, match="overwrite"):
        chair_result.save(folder)
    for failure in (OSError(28, "No space left on device"), KeyboardInterrupt()):
        with monkeypatch.context() as patch, pytest.raises(type(failure)):
            patch.setattr("advshape.formats.stl.write", lambda *_, failure=failure: (_ for _ in ()).throw(failure))
            chair_result.save(folder, overwrite=True)
        assert (folder / "result.json").read_text() == "old"
        assert not list(tmp_path.rglob(".partial*"))
    chair_result.save(folder, overwrite=True)
    assert json.loads((folder / "result.json").read_text())["label"] == "chair"
    assert (folder / "my scan.xyz").read_text() == "mine"


class TallerThan(nn.Module):
    def forward(self, clouds):
        excess = clouds[..., 2].amax(1) - clouds[..., 2].amin(1) - 0.31
        return 500 * torch.stack([-excess, excess], 1)


def test_a_model_in_metres_gets_budgets_distances_and_stl_at_true_size():
    victim = advshape.Victim(TallerThan().eval(), ["short", "tall"], up="z", preprocessing="raw", any_heading=True)
    bottle = advshape.load_shape("bottle")
    result = advshape.attack(victim, trimesh.Trimesh(bottle.points / 100, bottle.faces), budget=0.02, steps=120)
    assert (result.label, result.reached, result.provenance["distance_unit"]) == ("short", "any_heading", "m")
    assert result.clean_mesh.extents[2] == pytest.approx(300, abs=0.5)
    assert 310 < result.mesh.extents[2] < 320.5
    assert 0.01 < result.distortion["max_surface_distance"] <= 0.02


class Slanted(nn.Module):
    """Sees only normals: how far they are from level or upright."""

    def forward(self, clouds):
        excess = (clouds[..., 5] ** 2 * (1 - clouds[..., 5] ** 2)).mean(1) - 0.025
        return 1000 * torch.stack([-excess, excess], 1)


@pytest.mark.parametrize(("method", "condition"), [("surface", "uniform"), ("knn", "points")])
def test_normals_are_recomputed_from_the_moved_geometry(method, condition):
    victim = advshape.Victim(Slanted().eval(), ["square", "slanted"], up="z", normals=True, any_heading=False)
    result = advshape.attack(victim, trimesh.creation.box(), method=method, steps=100, printable=False)
    assert (result.label, result.success[condition]) == ("square", 1)
    assert (result.success["any_heading"], result.provenance["settings"]["heading"]) == (None, "fixed")
