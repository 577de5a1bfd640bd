import numpy as np
import pytest

import advshape
from advshape.geometry.clean_solid import clean_solid
from advshape.geometry.cloud import sample_surface
from advshape.geometry.openness import is_one_sided
from advshape.geometry.printer import Printer
from advshape.geometry.queries import MeshIndex
from advshape.geometry.scanner import Scanner

U, V, W = np.random.default_rng(0).random((3, 2048))
ROUND = np.stack([np.cos(2 * np.pi * U), np.sin(2 * np.pi * U)], 1)
WHOLE = {
    "cone without a base": np.column_stack([ROUND * np.sqrt(V)[:, None], -1.5 * np.sqrt(V)]),
    "tent": np.column_stack([U - 0.5, 1.5 * V, -np.abs(U - 0.5)]),
    "curtain": np.column_stack([U, 0.04 * np.sin(40 * U**2), 1.5 * V]),
    "deep folds": np.column_stack([U, 0.09 * np.sin(12 * U**2 + V), 1.5 * V]),
    "cut-out": np.column_stack([U * V, 0 * U, V]),
    "rod": np.column_stack([0.02 * ROUND, V]),
    "wire": np.column_stack([0.002 * ROUND, V]),
    "folded plate": np.column_stack([U, np.maximum(V, 0.5) + 0.02 * W.round(), np.minimum(V, 0.5) - 0.02 * W.round()]),
}


def looks_open(source):
    shape = advshape.load_shape(source)
    return is_one_sided(shape.frame.points(shape.points))


def scan_of(mesh, count, rng, single_view):
    return Scanner(mesh.longest_side / 100, single_view).scan(MeshIndex(mesh), count, rng).points


@pytest.mark.parametrize("name", WHOLE)
def test_thin_and_open_bottomed_shapes_become_printable_solids(name):
    clean = clean_solid(advshape.load_shape(WHOLE[name]), Printer(1), 100)
    assert clean.printer.check(clean.mesh).faults == []
    assert MeshIndex(clean.mesh).distances(clean.frame.points(WHOLE[name])).mean() < 0.015


@pytest.mark.parametrize("count", [1024, 10_000])
@pytest.mark.parametrize("name", ["chair", "sofa", "monitor", "bottle", "cup"])
def test_a_view_is_open_and_a_scan_all_round_is_not(name, count, solid, rng):
    view = scan_of(solid(name), count, rng, single_view=True)
    assert looks_open(view)
    assert looks_open(view + rng.normal(0, 0.004, view.shape))
    assert not looks_open(scan_of(solid(name), count, rng, single_view=False))


def test_a_view_from_close_by_is_open(solid, rng):
    camera = np.array([1.2, -1.8, 1.0])
    surface = sample_surface(solid("chair"), 20_000, rng).points
    reached = MeshIndex(solid("chair")).cast(camera, surface - camera)[1] > 0.999
    assert looks_open(surface[reached])


def test_the_caller_overrules(solid, rng):
    view = advshape.load_shape(scan_of(solid("bottle"), 2048, rng, single_view=True))
    assert clean_solid(view, Printer(1), 100) is None
    forced = clean_solid(view, Printer(1), 100, closed=True)
    assert forced.printer.accepts(forced.mesh)
    assert clean_solid(advshape.load_shape(WHOLE["rod"]), Printer(1), 100, closed=False) is None
    assert clean_solid(advshape.load_shape("chair"), Printer(1), 100, closed=False) is None


def test_a_few_points_span_no_solid(rng):
    few = advshape.load_shape(np.tile(rng.random((8, 3)), (8, 1)))
    assert clean_solid(few, Printer(1), 100) is None
    with pytest.raises(advshape.InputError, match="closed=False"):
        clean_solid(few, Printer(1), 100, closed=True)


def test_real_scans_are_told_apart(data):
    paths = [path for path in data.glob("real_scans/*/*.ply") if path.stem != "mesh"]
    assert len(paths) == 17
    for path in paths:
        is_whole = path.stem.endswith(("whole", "merged"))
        assert looks_open(path) != is_whole, path
        if not is_whole:
            assert clean_solid(advshape.load_shape(path), Printer(1), 100) is None, path
