import h5py
import numpy as np
import pytest
import trimesh

import advshape
from advshape.geometry.clean_solid import clean_solid
from advshape.geometry.cloud import sample_surface
from advshape.geometry.mesh import Mesh
from advshape.geometry.printer import Printer
from advshape.geometry.queries import MeshIndex


def solid_through(points):
    """Printable, and in the points' own frame."""
    clean = clean_solid(advshape.load_shape(points), Printer(1), 100)
    assert clean.printer.check(clean.mesh).faults == []
    return clean.frame.inverse().mesh(clean.mesh)


def cupboard(shelves):
    case = trimesh.creation.box((1, 0.6, 1.4))
    boards = [trimesh.creation.box((1, 0.6, 0.02)).apply_translation([0, 0, z]) for z in shelves]
    whole = trimesh.util.concatenate([case, *boards])
    return Mesh(whole.vertices, whole.faces)


def test_corners_are_not_webbed(solid, rng):
    made = solid_through(sample_surface(solid("sofa"), 2048, rng).points)
    distances = MeshIndex(solid("sofa")).distances(sample_surface(made, 10_000, rng).points)
    assert np.mean(distances > 0.02) < 0.03


def test_a_board_is_not_hollowed_out(solid, rng):
    assert solid_through(sample_surface(solid("table"), 2048, rng).points).area < 1.15 * solid("table").area


def test_a_cupboard_keeps_its_shelves_and_an_empty_box_is_filled(rng):
    points = sample_surface(cupboard([-0.25, 0.25]), 2048, rng).points
    assert np.quantile(MeshIndex(solid_through(points)).distances(points), 0.98) < 0.03
    assert solid_through(sample_surface(cupboard([]), 2048, rng).points).volume == pytest.approx(0.84, rel=0.05)


def test_noise_is_not_taken_for_inner_surface(rng):
    points = sample_surface(cupboard([]), 8000, rng).points + rng.normal(0, 0.01, (8000, 3))
    assert solid_through(points).volume == pytest.approx(0.84, rel=0.15)


@pytest.mark.parametrize("name", ["bookshelf", "plant", "glass_box", "curtain"])
def test_modelnet_clouds_keep_their_class(name, data, victim):
    folder = data / "modelnet40_hdf5_2048"
    label = (folder / "shape_names.txt").read_text().split().index(name)
    with h5py.File(folder / "ply_data_train0.h5") as file:
        points = file["data"][np.flatnonzero(file["label"][:] == label)[0]]
    clean = clean_solid(advshape.load_shape(points, up="y"), Printer(1), 100)
    assert advshape.classify(victim, trimesh.Trimesh(clean.mesh.vertices, clean.mesh.faces)).label == name
