import numpy as np
import pytest
from scipy.spatial import KDTree

import advshape
from advshape.core.model import Inputs
from advshape.corruptions.kinds import GROUPS, KINDS, VARIANTS
from advshape.corruptions.objects import Corruptible
from advshape.corruptions.one_sided import on_scan_lines
from advshape.geometry.axes import spread_directions
from advshape.geometry.mesh import lengths
from advshape.geometry.shape import Shape

BALL = spread_directions(2048)
PUBLISHED_COUNTS = {
    "lidar": [768] * 5,
    "density": [949, 874, 799, 724, 649],
    "cutout": [964, 934, 874, 814, 724],
    "upsampling": [1228, 1280, 1365, 1536, 2048],
    "background": [1046, 1049, 1053, 1058, 1075],
}


@pytest.fixture(scope="module")
def ball():
    return Corruptible(Shape(BALL, normals=BALL, up="z"), seed=0)


def test_clouds_have_the_published_counts_and_depend_only_on_the_seed(ball):
    assert sorted(KINDS) == sorted(kind for kinds in GROUPS.values() for kind in kinds)
    assert len(VARIANTS) == 75
    for kind, severity in VARIANTS:
        cloud = ball.cloud(kind, severity, Inputs(1024))
        assert len(cloud) == PUBLISHED_COUNTS.get(kind, [1024] * 5)[severity - 1]
        assert np.array_equal(cloud.points, ball.cloud(kind, severity, Inputs(1024)).points)
    first, second = (Corruptible(ball.shape, seed).cloud("shear", 1, Inputs(64)).points for seed in (0, 1))
    assert not np.allclose(first, second)


@pytest.mark.parametrize("kind", KINDS)
def test_each_kind_changes_a_copy_and_keeps_its_type(kind, rng):
    given = BALL[::2].astype(np.float32)
    made = KINDS[kind](given, 3, rng)
    assert np.array_equal(given, BALL[::2].astype(np.float32))
    assert made.dtype == np.float32
    assert made.shape != given.shape or np.abs(made - given).max() > 0.02
    with pytest.raises(advshape.InputError, match="severity"):
        KINDS[kind](given, 0, rng)


def test_strengths_are_the_published_ones(rng):
    def shifts(kind, severity, points=BALL):
        return KINDS[kind](points, severity, rng) - points

    assert np.abs(shifts("uniform", 4)).max() == pytest.approx(0.04, rel=0.01)
    assert shifts("gaussian", 2, BALL / 2).std() == pytest.approx(0.015, rel=0.05)
    assert np.isclose(np.abs(shifts("impulse", 5)), 0.1).all(1).sum() == 204
    turn = KINDS["rotation"](np.eye(3), 5, rng)
    assert np.allclose(turn @ turn.T, np.eye(3), atol=1e-6)
    assert 19 < np.degrees(np.arccos((turn.trace() - 1) / 2)) < 33
    shear = np.abs(shifts("shear", 5, np.eye(3)))
    assert not shear[:, 2].any()
    assert ((shear > 0.2) & (shear < 0.3)).sum() == 4
    nodes = np.array([[0, 0, 0], [0.5, -1, 0], [1, 1, -0.5]])
    for kind in ("distortion_rbf", "distortion_rbf_inv"):
        assert lengths(shifts(kind, 4, nodes)) == pytest.approx(0.1)
    # A corner follows its own control alone.
    corner = [shifts("distortion", 2, np.ones((1, 3))) for _ in range(100)]
    assert np.abs(corner).max() == pytest.approx(0.4, rel=0.03)


def test_patches_are_holes_or_denser_places(rng):
    assert KDTree(KINDS["cutout"](BALL, 1, rng)).query(BALL)[0].max() > 0.3
    denser = KINDS["density_inc"](BALL, 1, rng)
    assert lengths(denser[:100] - denser[:100].mean(0)).max() < 0.5
    assert len(np.unique(denser[:100], axis=0)) == 100


@pytest.mark.parametrize("kind", ["occlusion", "lidar"])
def test_scans_and_stand_ins_show_one_side_which_turns_with_severity(kind, ball, rng):
    for severity in (1, 3, 5):
        around = np.radians(90 + 72 * severity)
        scan = ball.cloud(kind, severity, Inputs(1024, normals=True))
        assert np.abs(lengths(scan.points) - 1).max() < 0.04
        assert (scan.normals * scan.points).sum(1).mean() > 0.95
        for points in (scan.points, KINDS[kind](BALL, severity, rng)):
            side = points.mean(0)
            assert side[2] > 0.1
            assert side[:2] @ [np.cos(around), np.sin(around)] > 0.75 * np.hypot(*side[:2]) > 0.15


def test_lidar_lines_are_a_degree_apart():
    rays = on_scan_lines(BALL, np.array([1.0, 0, 0]), width=0.5) - [2.5 * np.ptp(BALL, axis=0).max(), 0, 0]
    degrees = np.degrees(np.arcsin(rays[:, 2] / lengths(rays)))
    assert np.allclose(degrees, degrees.round())
    assert len(rays) == pytest.approx(1024, rel=0.1)


def test_a_sheet_is_scanned_from_every_side():
    corners = np.array([[0, 0, 0], [1, 0, 0], [1, 0, 2], [0, 0, 2]], float)
    door = Corruptible(Shape(corners, np.array([[0, 1, 2], [0, 3, 2]]), up="z"), seed=0)
    for severity in range(1, 6):
        assert np.ptp(door.cloud("occlusion", severity, Inputs(256)).points[:, 2]) > 1.6


def test_normals_follow_the_surface(ball):
    def lean(cloud):
        return np.median((cloud.normals * cloud.points).sum(1) / lengths(cloud.points))

    inputs = Inputs(1024, normals=True)
    assert lean(ball.cloud("rotation", 5, inputs)) > 0.9999
    assert lean(ball.cloud("cutout", 5, inputs)) > 0.99
    assert 0.8 < lean(ball.cloud("gaussian", 5, inputs)) < 0.995
    bent = ball.cloud("distortion", 5, inputs)
    chords = bent.points[KDTree(bent.points).query(bent.points, [2])[1][:, 0]] - bent.points
    assert np.median(np.abs((chords * bent.normals).sum(1)) / lengths(chords)) < 0.06
