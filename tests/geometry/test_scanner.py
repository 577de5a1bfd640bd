import numpy as np
import pytest
import trimesh
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.transform import Rotation

import advshape
from advshape.geometry.frame import Frame
from advshape.geometry.mesh import Mesh
from advshape.geometry.queries import MeshIndex
from advshape.geometry.scanner import Scanner


def test_a_scan_has_depth_noise_and_no_underside():
    cloud = advshape.scan(trimesh.creation.box((100, 100, 100)))
    assert len(cloud) == 50_000
    assert cloud.normals[:, 2].min() > -0.5
    assert np.mean(cloud.normals[:, 2] > 0.5) == pytest.approx(1 / 5, abs=0.01)
    assert cloud.points[cloud.normals[:, 0] > 0.5, 0].std() == pytest.approx(0.1, rel=0.15)


def test_a_shallow_slope_is_printed_in_steps(monkeypatch, rng):
    monkeypatch.setattr("advshape.geometry.scanner._NOISE_MM", 0)
    cone = trimesh.creation.cone(50, 4)
    heights = Scanner(mm=1).scan(MeshIndex(Mesh(cone.vertices, cone.faces)), 5000, rng).points[:, 2]
    assert np.unique(heights.round(6)) == pytest.approx(np.arange(21) * 0.2)


def test_the_bottom_of_a_cup_is_hidden_but_that_of_a_bowl_is_not():
    def inner_floor(name):
        points = advshape.scan(name).points
        return np.sum((np.hypot(*points[:, :2].T) < 2) & (points[:, 2] < 1))

    assert inner_floor("cup") == 0
    assert inner_floor("bowl") > 300


def test_a_single_view_sees_one_side():
    cloud = advshape.scan(trimesh.creation.icosphere(4), sensor="view", points=5000)
    toward_camera = cloud.normals.mean(0) / np.linalg.norm(cloud.normals.mean(0))
    assert (cloud.normals @ toward_camera).min() > np.cos(np.radians(78))


def test_a_scan_is_in_the_frame_of_its_mesh():
    lying = trimesh.creation.box((2, 6, 2)).apply_translation([100, 200, 300])
    cloud = advshape.scan(lying, up="y")
    assert np.array([cloud.points.min(0), cloud.points.max(0)]) == pytest.approx(lying.bounds, abs=0.04)
    assert cloud.normals[:, 1].min() > -0.5


@given(st.integers(0, 999))
def test_frames_compose_and_invert(seed):
    rng = np.random.default_rng(seed)
    rotations = Rotation.from_quat(rng.normal(size=(2, 4))).as_matrix()
    first, second = (Frame(rng.normal(size=3) * 100, 10 ** rng.uniform(-3, 3), rotation) for rotation in rotations)
    points, both = rng.normal(size=(5, 3)), first.then(second)
    assert both.points(points) == pytest.approx(second.points(first.points(points)))
    assert both.inverse().points(both.points(points)) == pytest.approx(points, abs=1e-6)
    assert points @ both.matrix[:3, :3].T + both.matrix[:3, 3] == pytest.approx(both.points(points))
