import numpy as np
import pytest

from advshape.geometry.mesh import Mesh
from advshape.geometry.topology import is_watertight

TETRAHEDRON = np.array([[0, 2, 1], [0, 1, 3], [1, 2, 3], [2, 0, 3]])


@pytest.mark.parametrize(
    ("faces", "expected"),
    [
        pytest.param(TETRAHEDRON, True, id="closed"),
        pytest.param([*TETRAHEDRON, *TETRAHEDRON + 4], True, id="two apart"),
        pytest.param([*TETRAHEDRON, *TETRAHEDRON + 3], False, id="two that share a vertex"),
        pytest.param([*TETRAHEDRON, *TETRAHEDRON + 2], False, id="two that share an edge"),
        pytest.param(TETRAHEDRON + 1, False, id="a vertex with no fan"),
        pytest.param(TETRAHEDRON[1:], False, id="a hole"),
        pytest.param([*TETRAHEDRON[1:], TETRAHEDRON[0, ::-1]], False, id="a flipped face"),
        pytest.param(TETRAHEDRON[:0], False, id="empty"),
    ],
)
def test_watertightness(faces, expected, rng):
    assert is_watertight(Mesh(rng.random((8, 3)), np.array(faces))) is expected
