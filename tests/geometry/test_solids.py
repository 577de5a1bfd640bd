import numpy as np
import pytest
import trimesh
from hypothesis import given, settings
from hypothesis import strategies as st

import advshape
from advshape.geometry.clean_solid import clean_solid
from advshape.geometry.cloud import Cloud, sample_surface
from advshape.geometry.mesh import Mesh, unit
from advshape.geometry.normals import transfer_normals
from advshape.geometry.poisson import reconstruct, without_small_parts
from advshape.geometry.print_checks import opposite_faces
from advshape.geometry.printer import Printer
from advshape.geometry.queries import MeshIndex
from advshape.geometry.remeshing import EDGE, clustered
from advshape.geometry.solid import solids
from advshape.geometry.topology import is_solid, part_count


def mesh_of(*parts):
    whole = trimesh.util.concatenate(parts)
    return Mesh(whole.vertices, whole.faces)


def box(extents, at=(0, 0, 0)):
    return trimesh.creation.box(extents).apply_translation(at)


def mean_distance(source, to):
    return MeshIndex(to).distances(sample_surface(source, 4000, np.random.default_rng(0)).points).mean()


def assert_valid(mesh):
    outside_view = trimesh.Trimesh(mesh.vertices, mesh.faces)
    assert outside_view.is_volume
    assert outside_view.body_count == 1
    assert is_solid(mesh)


def test_a_soup_loses_its_inner_faces_whatever_their_winding(rng):
    soup = mesh_of(box((1, 1, 1)), box((0.5, 0.5, 0.5)), box((0.9, 0.2, 0.9)))
    soup = Mesh(soup.vertices, rng.permuted(soup.faces, axis=1))
    solid, cube = next(solids(soup)), mesh_of(box((1, 1, 1)))
    assert_valid(solid)
    assert solid.area == pytest.approx(6, rel=0.02)
    assert max(mean_distance(solid, cube), mean_distance(cube, solid)) < 0.002


@pytest.mark.parametrize("winding", [1, -1])
def test_a_solid_is_only_refined(winding):
    cube = mesh_of(box((1, 1, 1)))
    solid = next(solids(Mesh(cube.vertices, cube.faces[:, ::winding])))
    assert solid.volume == pytest.approx(1, abs=1e-4)
    assert trimesh.Trimesh(solid.vertices, solid.faces).edges_unique_length.max() < 2.2 * EDGE


def test_a_sheet_gets_a_thickness_and_stays_close():
    sheet = Mesh(np.array([[-0.7, -0.6, -0.2], [0.7, -0.5, 0.1], [0, 0.8, 0.2]]), np.array([[0, 1, 2]]))
    solid = next(solids(sheet))
    assert_valid(solid)
    assert mean_distance(solid, sheet) < 0.01


def test_loose_parts_are_joined_and_specks_dropped():
    solid = next(
        solids(mesh_of(box((0.5,) * 3, (-0.4, 0, 0)), box((0.4,) * 3, (0.4, 0, 0)), box((0.01,) * 3, (0, 0.6, 0))))
    )
    assert_valid(solid)
    assert solid.volume == pytest.approx(0.5**3 + 0.4**3, rel=0.05)
    assert solid.vertices[:, 1].max() < 0.3


def test_a_hollow_behind_a_small_hole_is_filled_but_a_cup_stays_open(solid):
    ball = mesh_of(trimesh.creation.icosphere(4, 0.6))
    holed = ball.select(ball.face_centres[:, 2] < 0.597)
    assert len(holed.faces) < len(ball.faces)
    assert next(solids(holed)).volume == pytest.approx(ball.volume, rel=0.03)
    assert solid("cup").volume < 0.3 * trimesh.Trimesh(solid("cup").vertices).convex_hull.volume


@settings(max_examples=5)
@given(st.integers(0, 999))
def test_any_heap_of_triangles_becomes_a_solid(seed):
    heap = Mesh(np.random.default_rng(seed).uniform(-0.3, 0.3, (24, 3)), np.arange(24).reshape(-1, 3))
    assert_valid(next(solids(heap)))


@pytest.mark.parametrize("name", ["chair", "bottle"])
def test_a_cloud_without_normals_becomes_a_solid_near_the_true_surface(name, solid, rng):
    shape = advshape.load_shape(sample_surface(solid(name), 10_000, rng).points)
    clean = clean_solid(shape, Printer(1, False), 100)
    made = clean.frame.inverse().mesh(clean.mesh)
    assert_valid(made)
    assert max(mean_distance(made, solid(name)), mean_distance(solid(name), made)) < 0.006


def test_an_assembly_keeps_all_its_parts_however_many():
    bricks = mesh_of(*(box((0.06,) * 3, (0.1 * x, 0.1 * y, 0)) for x in range(15) for y in range(15)))
    solid = next(solids(bricks))
    assert_valid(solid)
    assert mean_distance(bricks, solid) < 0.003


def test_an_assembly_has_no_knife_edges_between_its_parts():
    ends = np.random.default_rng(3).uniform(-0.15, 0.15, (40, 2, 3))
    pins = (trimesh.creation.cylinder(0.012, segment=segment) for segment in ends)
    solid = next(solids(mesh_of(*pins), wall=0.02))
    assert_valid(solid)
    assert (opposite_faces(solid, 0.005, opposed=-0.5)[0] < 0).all()


def test_a_fine_mesh_is_clustered_without_losing_its_surface_or_its_wires():
    ball = mesh_of(trimesh.creation.icosphere(6, 0.2))
    wire = trimesh.creation.box((0.0005, 0.0005, 0.5)).apply_translation([0.001, 0.001, 0.4])
    coarse = clustered(mesh_of(trimesh.creation.icosphere(6, 0.2), wire), 0.01)
    assert len(coarse.faces) < len(ball.faces) / 4
    assert mean_distance(ball, coarse) < 0.0005
    assert next(solids(coarse)).vertices[:, 2].max() > 0.64


def test_poisson_recovers_a_sphere_and_repeats_itself(rng):
    directions = unit(rng.normal(size=(3000, 3)))
    first, second = (reconstruct(Cloud(directions, directions)) for _ in range(2))
    assert np.abs(np.linalg.norm(first.vertices, axis=1) - 1).mean() < 0.005
    assert first.volume > 4
    assert np.array_equal(first.vertices, second.vertices)


def test_poisson_is_never_given_nan(rng):
    points = np.vstack([rng.normal(size=(100, 3)), [np.nan] * 3])
    with pytest.raises(advshape.InputError, match="not finite"):
        reconstruct(Cloud(points, points))


def test_small_parts_are_dropped():
    spheres = [trimesh.creation.icosphere(level).apply_translation([3 * level, 0, 0]) for level in (2, 3, 4)]
    kept = without_small_parts(mesh_of(*spheres))
    assert (part_count(kept), len(kept.faces)) == (2, 1280 + 5120)


def test_moved_points_take_the_mean_normal_of_their_three_nearest():
    source = Cloud(np.vstack([np.eye(3), [9, 9, 9]]), np.vstack([np.eye(3), [-1, 0, 0]]))
    assert transfer_normals(np.zeros((1, 3)), source).normals == pytest.approx(np.full((1, 3), 3**-0.5), abs=1e-5)


def test_sampling_is_uniform_by_area(rng):
    cloud = sample_surface(mesh_of(box((1, 2, 4))), 40_000, rng)
    assert np.abs(cloud.normals).mean(0) == pytest.approx(np.array([8, 4, 2]) / 14, abs=0.01)
    assert cloud.points[cloud.normals[:, 0] > 0.5].var(0) == pytest.approx([0, 4 / 12, 16 / 12], abs=0.04)


def test_real_objects_become_solids_near_their_surface(data):
    for path in sorted(data.glob("objects/*/test/*"))[::30]:
        shape = advshape.load_shape(path)
        clean = clean_solid(shape, Printer(1, False), 100)
        assert_valid(clean.mesh)
        if shape.mesh:
            assert mean_distance(clean.mesh, clean.frame.mesh(shape.mesh)) < 0.01, path
