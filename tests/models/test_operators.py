"""The stand-ins against loops that follow the originals' descriptions."""

import pytest
import torch

from advshape.models.operators import knn_cuda, pointnet2_cuda, pointnet2_ext, pytorch3d_ops
from advshape.models.operators import pointnet2_utils as utils
from advshape.models.operators.cuda import cuda_on_cpu
from advshape.models.operators.pointnet2_modules import PointnetSAModule


def farthest(cloud, count, allowed):
    chosen = [0]
    while len(chosen) < count:
        chosen.append(max(allowed, key=lambda i: (cloud[chosen] - cloud[i]).norm(dim=1).min()))
    return chosen


def inside(cloud, centre, radius):
    return [i for i, point in enumerate(cloud) if (point - centre).norm() < radius]


def test_only_pointnet2_ops_skips_points_at_the_origin():
    cloud = torch.nn.functional.normalize(torch.randn(30, 3), dim=1)
    cloud[7] = 0.01
    assert utils.furthest_point_sample(cloud[None], 20)[0].tolist() == farthest(cloud, 20, set(range(30)) - {7})
    out = torch.empty(1, 20, dtype=torch.int)
    pointnet2_cuda.furthest_point_sampling_wrapper(1, 30, 20, cloud[None], None, out)
    assert out[0].tolist() == farthest(cloud, 20, range(30))
    assert 7 in out


@pytest.mark.parametrize("size", [4, 50])
def test_balls_are_filled_as_each_library_fills_them(size):
    cloud = torch.rand(40, 3)
    centres = torch.cat([cloud[5:9], torch.full((1, 3), 9.0)])
    repeating = utils.ball_query(0.4, size, cloud[None], centres[None])[0]
    padded = pytorch3d_ops.ball_query(centres[None], cloud[None], K=size, radius=0.4)
    for row, centre in enumerate(centres):
        members = inside(cloud, centre, 0.4)[:size]
        assert repeating[row].tolist() == members + (members[:1] or [0]) * (size - len(members))
        assert padded.idx[0, row].tolist() == members + [-1] * (size - len(members))
    assert not padded.knn[padded.idx < 0].any()


@pytest.mark.parametrize(("channels", "norm"), [(3, 2), (8, 2), (3, 1)])
def test_neighbours_and_their_gradients(channels, norm):
    queries, points = torch.rand(2, 9, channels), torch.rand(2, 40, channels, requires_grad=True)
    found = pytorch3d_ops.knn_points(queries, points, norm=norm, K=5, return_nn=True)
    expected = torch.cdist(queries, points, norm).pow(norm).topk(5, largest=False)
    assert found.idx.equal(expected.indices)
    assert found.knn[1, 2].equal(points[1, expected.indices[1, 2]])
    gradients = [torch.autograd.grad(each.sum(), points)[0] for each in (found.dists, expected.values)]
    torch.testing.assert_close(*gradients, atol=1e-4, rtol=1e-3)


def test_knn_cuda_gives_plain_distances_in_either_layout():
    queries, points = torch.rand(2, 9, 3), torch.rand(2, 40, 3)
    expected = torch.cdist(queries, points).topk(4, largest=False)
    torch.testing.assert_close(knn_cuda.KNN(4, True)(points, queries), tuple(expected), atol=1e-4, rtol=0)
    assert knn_cuda.KNN(4)(points.mT, queries.mT)[1].equal(expected.indices.mT)


def test_pytorch3d_leaves_out_padding():
    points, lengths = torch.rand(2, 20, 3), torch.tensor([20, 3])
    sampled, index = pytorch3d_ops.sample_farthest_points(points, lengths, K=5)
    assert index.tolist() == [farthest(points[0], 5, range(20)), [*farthest(points[1], 3, range(3)), -1, -1]]
    assert not sampled[1, 3:].any()
    found = pytorch3d_ops.knn_points(points, points, lengths2=lengths, K=5)
    assert found.idx[1].max() == 2
    assert not found.dists[1, :, 3:].any()


def test_the_extensions_gradients_are_autograds():
    features, weight = torch.rand(2, 4, 10, requires_grad=True), torch.rand(2, 6, 3)
    index, upstream = utils.three_nn(torch.rand(2, 6, 3), torch.rand(2, 10, 3))[1], torch.rand(2, 4, 6)
    (expected,) = torch.autograd.grad(utils.three_interpolate(features, index, weight), features, upstream)
    torch.testing.assert_close(pointnet2_ext.three_interpolate_grad(upstream, index, weight, 10), expected)


def test_set_abstraction_has_the_originals_keys():
    layer = PointnetSAModule(npoint=8, radius=0.5, nsample=4, mlp=[2, 5, 7])
    centres, features = layer(torch.rand(2, 30, 3), torch.rand(2, 2, 30))
    assert (centres.shape, features.shape) == ((2, 8, 3), (2, 7, 8))
    assert layer.state_dict()["mlps.0.0.weight"].shape == (5, 5, 1, 1)
    assert "mlps.0.4.running_var" in layer.state_dict()


def test_a_wrong_shape_never_reaches_a_compiled_kernel():
    with pytest.raises(ValueError, match="batch, points, 3"):
        utils.furthest_point_sample(torch.rand(1, 3, 2), 2)


def test_cuda_is_the_cpu_only_inside():
    original, x = torch.cuda.FloatTensor, torch.ones(2)
    with cuda_on_cpu():
        made = [
            x.cuda(),
            x.to(torch.device("cuda:0")),
            x.type("torch.cuda.FloatTensor"),
            torch.arange(2, device="cuda"),
            torch.ones(2, device=x.get_device()),
            torch.cuda.FloatTensor(2),
            torch.nn.Linear(1, 1).cuda().to("cuda").weight,
        ]
    assert all(each.is_cpu for each in made)
    assert torch.cuda.FloatTensor is original
