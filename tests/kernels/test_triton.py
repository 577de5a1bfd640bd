import os

import pytest
import torch

from advshape.kernels.backend import Backend
from advshape.kernels.grouping import ball_query, farthest_points
from advshape.kernels.neighbours import nearest

DEVICE = "cuda" if torch.cuda.is_available() else "cpu"
if DEVICE == "cpu":
    os.environ["TRITON_INTERPRET"] = "1"
searches = pytest.importorskip("advshape.kernels.cuda.searches")


@pytest.fixture
def xyz():
    points = torch.rand(2, 75, 3)
    points[:, 40:45] = points[:, :5]
    return points.to(DEVICE)


def test_farthest_points(xyz):
    chosen = torch.empty(2, 20, dtype=torch.long, device=DEVICE)
    searches.farthest_points(xyz, chosen)
    assert torch.equal(chosen, farthest_points(xyz, 20, Backend.PLAIN))


@pytest.mark.parametrize("radius", [0.05, 0.4], ids=["nearly empty", "some full"])
def test_ball_query(xyz, radius):
    expected = ball_query(xyz, xyz[:, 3:14], radius, 12, Backend.PLAIN)
    torch.testing.assert_close(searches.ball_query(xyz, xyz[:, 3:14], radius, 12), expected[:2])


def test_nearest():
    queries, xyz = torch.rand(2, 9, 3, device=DEVICE), torch.rand(2, 75, 3, device=DEVICE)
    assert torch.equal(searches.nearest(queries, xyz, 4), nearest(queries, xyz, 4, Backend.PLAIN))
