import numpy as np
import pytest
import trimesh

import advshape
from advshape.geometry.clean_solid import clean_solid
from advshape.geometry.mesh import unit
from advshape.geometry.printer import Printer
from advshape.geometry.samples import SAMPLES
from advshape.geometry.specks import without_specks


@pytest.fixture
def chair(rng):
    """2,048 points of radius 1, with their normals."""
    shape = advshape.load_shape("chair")
    return shape.frame.cloud(shape.sample(2048, rng))


def box(extents, at=(0, 0, 0)):
    return trimesh.creation.box(extents).apply_translation(at)


@pytest.mark.parametrize("distance", [4, 1e6])
def test_far_points_go_with_their_normals(distance, chair, rng):
    ways = unit(rng.normal(size=(20, 3)))
    shape = advshape.load_shape(np.vstack([np.hstack([distance * ways, ways]), chair.channels]), up="y")
    cleaned, note = without_specks(shape)
    assert np.array_equal(cleaned.points, chair.points)
    assert cleaned.normals == pytest.approx(chair.normals)
    assert cleaned.up == "y"
    assert "20 stray points" in note


def test_one_point_among_many_is_found(rng):
    points = rng.random((200_001, 3))
    points[77_777] = 30
    cleaned, note = without_specks(advshape.load_shape(points))
    assert cleaned.points.max() < 1
    assert "1 stray point," in note


def test_a_speck_goes_even_if_it_has_most_of_the_faces():
    speck = trimesh.creation.icosphere(6, 0.01).apply_translation([9, 0, 0])
    cleaned, note = without_specks(advshape.load_shape(box((1, 1, 1)) + speck))
    assert (len(cleaned.faces), cleaned.mesh.longest_side) == (12, 1)
    assert "81,920 stray triangles" in note


def test_outliers_added_clusters_and_thin_parts_stay(chair, rng):
    additions = {
        "outliers": rng.uniform(-1, 1, (30, 3)),
        "cluster": rng.normal([0, 0, 1.9], 0.03, (32, 3)),
        "antenna": np.linspace([0, 0, 0.8], [0, 0, 5], 25),
        "second object": 0.3 * chair.points[:200] + 10,
    }
    for name, added in additions.items():
        shape = advshape.load_shape(np.vstack([chair.points, added]))
        assert without_specks(shape) == (shape, None), name


def test_real_parts_of_meshes_stay():
    cube = box((1, 1, 1))
    for source in (*SAMPLES, cube + box((0.002, 0.002, 6), (0, 0, 3.5)), cube + box((0.3,) * 3, (9, 0, 0))):
        shape = advshape.load_shape(source)
        assert without_specks(shape) == (shape, None)


@pytest.mark.parametrize("name", ["chair_speck.stl", "stray_points.ply"])
def test_a_chair_with_a_speck_is_a_chair(name, data, victim):
    cleaned, note = without_specks(advshape.load_shape(data / "user_files/more" / name))
    assert "12 stray" in note
    assert advshape.classify(victim, cleaned).label == "chair"
    solid = clean_solid(cleaned, Printer(1), 100).mesh
    assert advshape.classify(victim, trimesh.Trimesh(solid.vertices, solid.faces)).label == "chair"
