import igl
import numpy as np
import pytest
import trimesh

from advshape.geometry.mesh import Mesh, unit
from advshape.geometry.queries import MeshIndex


@pytest.mark.parametrize("reach", [0.2, np.inf])
@pytest.mark.parametrize("faces", [1, 5, 3000])
def test_first_hits_are_those_of_libigl(faces, reach):
    rng = np.random.default_rng(faces)
    corners = rng.normal(size=(faces, 1, 3)) / 3 + rng.normal(size=(faces, 3, 3)) / faces**0.3
    soup = Mesh(corners.reshape(-1, 3), np.arange(3 * faces).reshape(-1, 3))
    origins, ways, tree = rng.normal(size=(4000, 3)) / 2, unit(rng.normal(size=(4000, 3))), igl.AABB()
    tree.init(soup.vertices, soup.faces)
    expected, depths, _ = tree.intersect_ray_first(soup.vertices, soup.faces, origins, ways, np.inf)
    hit = (expected >= 0) & (depths < reach)
    found, distances = MeshIndex(soup).cast(origins, ways, reach)
    assert 0 < hit.mean() < 1
    np.testing.assert_array_equal(found, np.where(hit, expected, -1))
    np.testing.assert_allclose(distances, np.where(hit, depths, np.inf))


def test_no_ray_slips_through_an_edge_or_along_an_axis():
    box = trimesh.creation.box().subdivide().subdivide()
    aims = np.concatenate([box.vertices, box.vertices[box.edges_unique].mean(1)])
    stacked = Mesh(box.vertices, np.tile(box.faces, (9, 1)))  # Faces at one place can't be split by place.
    np.testing.assert_allclose(MeshIndex(stacked).cast(np.zeros(3), aims)[1], 1)
