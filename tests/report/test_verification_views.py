import numpy as np
import pytest
import trimesh

from advshape.geometry.frame import Frame
from advshape.geometry.mesh import Mesh, unit
from advshape.geometry.reference import Fit
from advshape.report.verification import deviation_views
from advshape.report.views import EXTENT


def test_the_deviation_is_drawn_where_it_is_on_all_that_the_scan_reached(rng):
    corners = trimesh.creation.icosphere(6).triangles.reshape(-1, 3)
    as_in_an_stl = Mesh(corners, np.arange(len(corners)).reshape(-1, 3))
    points = unit(rng.normal(size=(20_000, 3)))
    points = points[points[:, 2] > 0]
    fit = Fit(Frame(np.zeros(3)), points, np.where(points[:, 0] > 0, 0.05, 0))
    view = deviation_views(as_in_an_stl, as_in_an_stl, fit, fit)["deviation from adversarial.stl"]
    drawn = Mesh(view["vertices"] * EXTENT / 32767, view["faces"])
    assert drawn.area == pytest.approx(2 * np.pi, rel=0.05)
    assert set(view["moved"][drawn.vertices[:, 0] > 0.1]) == {255}
    assert set(view["moved"][drawn.vertices[:, 0] < -0.1]) == {0}
