"""Each architecture against a dense, double-precision version that reads the checkpoint with its norms unfolded."""

import re

import pytest
import torch
import torch.nn.functional as F

from advshape.errors import InputError
from advshape.kernels.backend import Backend
from advshape.kernels.grouping import ball_query, farthest_points, take
from advshape.models.zoo.dgcnn import DGCNN
from advshape.models.zoo.layouts import network_from, public_state
from advshape.models.zoo.network import Options
from advshape.models.zoo.pointnet import PointNet
from advshape.models.zoo.pointnet2 import MSG, SSG


def random_state(network):
    """A checkpoint whose norms all do something; a third of their scales are negative."""
    state = public_state(network)
    for name in [key.removesuffix(".running_var") for key in state if key.endswith("running_var")]:
        size = len(state[f"{name}.weight"])
        state[f"{name}.weight"] = (torch.rand(size) + 0.5) * torch.where(torch.rand(size) < 0.33, -1, 1)
        state[f"{name}.running_var"] = torch.rand(size) + 0.5
        state[f"{name}.bias"], state[f"{name}.running_mean"] = torch.randn(2, size) / 10
    return state


class Dense:
    def __init__(self, state):
        self.state = {key: value.double() for key, value in state.items()}

    def layer(self, x, name, norm=None):
        x = F.linear(x, self.state[f"{name}.weight"].flatten(1), self.state.get(f"{name}.bias"))
        statistics = (self.state[f"{norm}.{key}"] for key in ("running_mean", "running_var", "weight", "bias"))
        return F.batch_norm(x.flatten(0, -2), *statistics).view_as(x) if norm else x

    def stack(self, x, *pairs):
        for name, norm in pairs:
            x = self.layer(x, name, norm).relu()
        return x

    def head(self, x, prefix="", first=1):
        pairs = [(f"{prefix}fc{i + 1}", f"{prefix}bn{first + i}") for i in range(2)]
        return self.layer(self.stack(x, *pairs), f"{prefix}fc3")

    def pool(self, x, convs, norms):
        return self.stack(x, *((f"{convs}.{i}", f"{norms}.{i}") for i in range(3))).max(-2).values

    def pointnet2(self, clouds, *levels):
        xyz, features = clouds[..., :3], clouds[..., 3:]
        for name, count, scales in zip(("sa1", "sa2"), (512, 128), levels, strict=True):
            centres, parts = take(xyz, farthest_points(xyz.float(), count, Backend.PLAIN)), []
            for i, (radius, size) in enumerate(scales):
                members = ball_query(xyz.float(), centres.float(), radius, size, Backend.PLAIN).members
                rows = [take(xyz, members) - centres[:, :, None], take(features, members)]
                if len(scales) == 1:
                    parts.append(self.pool(torch.cat(rows, -1), f"{name}.mlp_convs", f"{name}.mlp_bns"))
                else:
                    parts.append(
                        self.pool(torch.cat(rows[::-1], -1), f"{name}.conv_blocks.{i}", f"{name}.bn_blocks.{i}")
                    )
            xyz, features = centres, torch.cat(parts, -1)
        return self.head(self.pool(torch.cat([xyz, features], -1), "sa3.mlp_convs", "sa3.mlp_bns"))

    def ssg(self, clouds):
        return self.pointnet2(clouds, [(0.2, 32)], [(0.4, 64)])

    def msg(self, clouds):
        return self.pointnet2(clouds, [(0.1, 16), (0.2, 32), (0.4, 128)], [(0.2, 32), (0.4, 64), (0.8, 128)])

    def pointnet(self, x):
        def alignment(x, prefix, size):
            if f"{prefix}conv1.weight" not in self.state:
                return torch.eye(size).double()
            pooled = self.stack(x, *((f"{prefix}conv{i}", f"{prefix}bn{i}") for i in (1, 2, 3))).max(1).values
            return self.head(pooled, prefix, 4).view(-1, size, size) + torch.eye(size)

        x = self.stack(
            torch.cat([x[..., :3] @ alignment(x, "feat.stn.", 3), x[..., 3:]], -1), ("feat.conv1", "feat.bn1")
        )
        x = self.stack(x @ alignment(x, "feat.fstn.", 64), ("feat.conv2", "feat.bn2"))
        return self.head(self.layer(x, "feat.conv3", "feat.bn3").max(1).values)

    def dgcnn(self, x):
        levels = []
        for i in range(1, 5):
            others = take(x, torch.cdist(x, x).topk(20, largest=False).indices)
            edges = torch.cat([others - x[:, :, None], x[:, :, None].expand_as(others)], -1)
            levels.append(x := F.leaky_relu(self.layer(edges, f"conv{i}.0", f"conv{i}.1"), 0.2).max(2).values)
        x = F.leaky_relu(self.layer(torch.cat(levels, -1), "conv5.0", "conv5.1"), 0.2)
        x = torch.cat([x.max(1).values, x.mean(1)], 1)
        for i in (1, 2):
            x = F.leaky_relu(self.layer(x, f"linear{i}", f"bn{5 + i}"), 0.2)
        return self.layer(x, "linear3")


NETWORKS = {
    "ssg": lambda: SSG(Options(7)),
    "ssg with normals": lambda: SSG(Options(7, normals=True)),
    "msg with normals": lambda: MSG(Options(7, normals=True)),
    "pointnet": lambda: PointNet(Options(7)),
    "pointnet with one T-Net": lambda: PointNet(Options(7), True),
    "pointnet with T-Nets and normals": lambda: PointNet(Options(7, normals=True), True, True),
    "dgcnn": lambda: DGCNN(Options(7)),
}


@pytest.mark.parametrize("backend", [Backend.EXACT, Backend.PLAIN])
@pytest.mark.parametrize("name", NETWORKS)
def test_logits_and_input_gradients_match_the_dense_version(name, backend):
    state = random_state(NETWORKS[name]())
    points = torch.randn(1, 90 if name == "dgcnn" else 600, 6 if "normals" in name else 3) / 4
    points[:, :8] *= 4  # Far from the rest, so their balls are nearly empty.
    points.requires_grad_()
    clouds = torch.cat([points, points[:, 20:50]], 1)  # Duplicates, whose gradients are summed.
    logits, expected = network_from(state)(clouds, backend), getattr(Dense(state), name.split()[0])(clouds.double())
    mine, true = (torch.autograd.grad(z[:, 0] - z[:, 1], points, retain_graph=True)[0] for z in (logits, expected))
    assert (logits - expected).abs().max() < 1e-4 * max(1, expected.abs().max())
    assert (mine - true).norm() < 0.01 * true.norm()


@pytest.mark.parametrize("architecture", [SSG, MSG, PointNet, DGCNN])
def test_a_network_in_training_exports_unchanged(architecture):
    network, clouds = architecture(Options(5, norms=True)), torch.randn(4, 200, 3) / 3
    for layer in network.layers():
        layer.bias.data.normal_(0, 0.1)
    network(clouds)
    torch.testing.assert_close(
        network_from(public_state(network))(clouds), network.eval()(clouds), atol=1e-3, rtol=1e-3
    )


@pytest.mark.parametrize(
    ("name", "renames"),
    [
        (
            "pointnet with one T-Net",
            [
                (r"^((?:feat\.(?:stn\.)?)conv\d|feat\.stn\.fc[12]|fc1)\.", r"\1.0."),
                (r"^feat\.stn\.bn4", "feat.stn.fc1.1"),
                (r"^feat\.stn\.bn5", "feat.stn.fc2.1"),
                (r"^(feat\.(?:stn\.)?)bn(\d)", r"\1conv\2.1"),
                (r"^bn1", "fc1.1"),
            ],
        ),
        ("dgcnn", [(r"^(linear[12])\.", r"\1.0."), (r"^bn6", "linear1.1"), (r"^bn7", "linear2.1")]),
    ],
)
def test_layers_that_share_a_sequential_with_their_norm_load_alike(name, renames):
    state = renamed = random_state(NETWORKS[name]())
    for pattern, replacement in renames:
        renamed = {re.sub(pattern, replacement, key): value for key, value in renamed.items()}
    clouds = torch.randn(1, 64, 3)
    assert renamed.keys() != state.keys()
    assert network_from(renamed)(clouds).equal(network_from(state)(clouds))


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda state: state.update({"attention.weight": torch.ones(2)}), "also has 'attention.weight'"),
        (lambda state: state.pop("sa2.mlp_convs.1.weight"), "'sa2.mlp_convs.1' is missing"),
        (lambda state: state.update({"fc1.weight": torch.ones(512, 100)}), r"'fc1' is \[512, 100\]"),
        (lambda state: state.pop("sa1.mlp_convs.0.weight"), "match no known .* It has sa1.mlp_convs.0"),
    ],
)
def test_a_variant_is_refused_and_not_half_loaded(change, message):
    state = public_state(SSG(Options(3)))
    change(state)
    with pytest.raises(InputError, match=message):
        network_from(state)


@pytest.mark.parametrize("name", ["ssg", "pointnet with T-Nets and normals", "dgcnn"])
def test_nothing_is_tied_to_the_cpu(name):
    clouds = torch.empty(2, 600, 6 if "normals" in name else 3, device="meta", requires_grad=True)
    logits = NETWORKS[name]().to("meta")(clouds)
    assert (logits.shape, torch.autograd.grad(logits.sum(), clouds)[0].device.type) == ((2, 7), "meta")
