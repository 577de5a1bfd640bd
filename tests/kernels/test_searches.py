import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from advshape.kernels.backend import Backend
from advshape.kernels.edges import feature_neighbours
from advshape.kernels.grouping import ball_query, farthest_points, take
from advshape.kernels.neighbours import nearest


@st.composite
def clouds(draw):
    """Sizes that don't fill a vector, flat clouds, and points on a coarse lattice, which tie and repeat."""
    generator = torch.Generator().manual_seed(draw(st.integers(0, 999)))
    points = torch.randn(2, draw(st.integers(8, 300)), 3, generator=generator) / 3
    points = points * torch.tensor(draw(st.sampled_from([(1, 1, 1), (1, 1, 0), (0.01, 1, 0.01)])))
    return (points * 8).round() / 8 if draw(st.booleans()) else points


@given(clouds(), st.integers(1, 400))
def test_farthest_points_match_the_plain_version(points, count):
    assert farthest_points(points, count, Backend.EXACT).equal(farthest_points(points, count, Backend.PLAIN))


def test_farthest_points_go_to_the_far_end_and_then_the_middle():
    line = torch.linspace(0, 1, 101)[None, :, None] * torch.ones(3)
    assert farthest_points(line, 3, Backend.EXACT).tolist() == [[0, 100, 50]]


@given(clouds(), st.sampled_from([1e-3, 0.21, 0.4, 9.0]), st.sampled_from([1, 16, 64]))
def test_ball_query_matches_the_plain_version(points, radius, size):
    fast, plain = (ball_query(points, points[:, ::3], radius, size, way) for way in (Backend.EXACT, Backend.PLAIN))
    assert fast.members.equal(plain.members)
    assert fast.counts.equal(plain.counts)


@given(clouds(), st.integers(1, 8), st.sampled_from([0.0, 0.05, 5.0]))
def test_neighbours_are_the_nearest(points, count, offset):
    queries = points[:, ::2] + offset
    found = (take(points, nearest(queries, points, count, Backend.EXACT)) - queries[:, :, None]).norm(dim=-1)
    expected = (queries[:, :, None] - points[:, None]).norm(dim=-1).topk(count, largest=False).values
    torch.testing.assert_close(found, expected)


@pytest.mark.parametrize(("points", "channels"), [(70, 64), (129, 20)])
def test_feature_neighbours_match_the_plain_version(points, channels):
    features = torch.randn(2, points, channels)
    fast, plain = (feature_neighbours(features, 20, way).sort().values for way in (Backend.EXACT, Backend.PLAIN))
    assert fast.equal(plain)
