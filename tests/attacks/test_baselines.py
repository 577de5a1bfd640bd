import numpy as np
import pytest
import torch
from scipy.spatial import KDTree
from torch import nn

import advshape
from advshape.attacks.batch import Batch
from advshape.attacks.points.advpc import AdvPC
from advshape.attacks.points.aof import AOF, low_frequencies
from advshape.geometry.axes import turns
from advshape.geometry.cloud import Cloud
from advshape.geometry.normals import estimate_normals
from advshape.models.classifier import Classifier, Findings
from advshape.trials.methods import load_method

SHORT = "advpc:starts=1,steps=40", "aof:starts=1,steps=40", "hit-adv:searches=1,steps=80"


def attack(victim, cloud, method, **options):
    return advshape.attack(victim, cloud, method=method, protocol="benchmark", **options)


@pytest.fixture
def batch_of(quick_victim, task_for):
    def batch_of(clouds, labels, seeds, budget=0.18):
        model = Classifier(quick_victim, Findings("gradient"), normalises=False)
        return Batch(
            task_for(model, Cloud(cloud, estimate_normals(cloud)), label, budget, seed)
            for cloud, label, seed in zip(np.asarray(clouds, float), labels, seeds, strict=True)
        )

    return batch_of


@pytest.mark.parametrize("target", [None, "stool"])
@pytest.mark.parametrize(
    ("method", "measure", "budget"),
    list(
        zip(SHORT, ["max_coordinate_shift", "max_point_shift", "max_coordinate_shift"], [0.12, 0.12, 0.55], strict=True)
    ),
)
def test_each_meets_its_goal_within_the_budget(quick_victim, clouds, method, measure, budget, target):
    result = attack(quick_victim, clouds[1][1], method, target=target, budget=budget)
    assert (result.label, result.success["exact"]) == ("chair", 1)
    assert 0 < result.distortion[measure] <= budget + 1e-5


@pytest.mark.parametrize("kind", [AdvPC, AOF])
def test_the_view_is_fooled_only_if_it_has_a_weight(clouds, batch_of, kind):
    batch = batch_of(clouds[1][1:2], ["chair"], [0])
    view = kind().view(batch)
    for weight in (0, 0.25):
        (proposal,) = kind(steps=60, starts=1, confidence=0, view_weight=weight).run_batch(batch)
        points = torch.from_numpy(proposal.points).float()[None]
        assert batch.margin(points) < 0
        assert (batch.margin(view.of(points)) < 0) == (weight > 0)
        assert proposal.steps < 60


def test_the_autoencoder_follows_a_clouds_heading_place_and_size(clouds, batch_of):
    chair = 0.7 * clouds[1][1] @ turns(0.9) + 0.2
    batch = batch_of([chair], ["chair"], [0])
    made = AdvPC().view(batch).of(batch.clean)[0].numpy()
    assert KDTree(chair).query(made)[0].mean() < 0.05
    assert KDTree(made).query(chair)[0].mean() < 0.05


def test_low_frequencies_are_the_dense_laplacians_also_for_a_cloud_in_pieces(rng):
    points = rng.random((300, 3)) + 5 * (np.arange(300) % 3)[:, None]
    squared = np.square(points[:, None] - points).sum(2)
    is_near = squared <= np.sort(squared)[:, 29:30]
    edges = np.exp(-squared) * (is_near | is_near.T)
    dense = np.linalg.eigh(np.diag(edges.sum(1)) - edges)[1][:, :40]
    found = low_frequencies(points, 40, rng)
    assert found @ found.T == pytest.approx(dense @ dense.T, abs=1e-6)


def test_hit_adv_bends_the_cloud_smoothly_and_leaves_it_in_place(quick_victim, clouds):
    chair = clouds[1][1]
    shifts = attack(quick_victim, chair, SHORT[2]).points - chair
    neighbours = KDTree(chair).query(chair, 2)[1][:, 1]
    assert np.linalg.norm(shifts - shifts[neighbours]) < 0.25 * np.linalg.norm(shifts)
    assert shifts.mean(0) == pytest.approx(0, abs=1e-4)


@pytest.mark.parametrize("method", ["advpc:starts=1,steps=2", "aof:starts=1,steps=2", "hit-adv:searches=1,steps=2"])
def test_a_batch_gives_each_object_what_it_gets_alone(clouds, batch_of, method):
    run = load_method(method).attack.run_batch
    names, points = clouds
    for row, proposal in enumerate(run(batch_of(points[:2], names[:2], [0, 1]))):
        (alone,) = run(batch_of([points[row]], [names[row]], [row]))
        assert np.abs(proposal.points - alone.points).mean() < 1e-4 < 0.1 * np.abs(alone.points - points[row]).mean()


class Height(nn.Module):
    """Takes just one number of points, with normals."""

    def __init__(self, points):
        super().__init__()
        self.points = points

    def forward(self, clouds):
        spread = clouds.view(len(clouds), self.points, 6)[..., :3].std(1)
        return 30 * torch.stack([spread[:, 2], spread[:, 0] + 0.15, spread[:, 1]], 1)


@pytest.mark.parametrize("points", [32, 1500])
@pytest.mark.parametrize("method", SHORT)
def test_a_users_model_with_its_own_number_of_points(rng, method, points):
    victim = advshape.Victim(Height(points).eval(), ["tall", "wide", "deep"], points, "z", False, normals=True)
    result = attack(victim, rng.uniform(-1, 1, (points, 3)) * [0.4, 0.4, 0.85], method.replace("=40", "=15"))
    assert (result.label, result.success["exact"], len(result.points)) == ("tall", 1, points)


@pytest.mark.parametrize(
    "method", ["advpc:view_weight=2", "advpc:confidence=inf", "aof:frequencies=0", "aof:starts=0", "hit-adv:centres=0"]
)
def test_bad_settings_are_refused(method):
    with pytest.raises(advshape.InputError):
        load_method(method)
