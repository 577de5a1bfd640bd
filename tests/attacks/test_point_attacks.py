from itertools import islice

import numpy as np
import pytest
import torch
from torch import nn

import advshape
from advshape.attacks.batch import Batch
from advshape.attacks.loop import Adam, Steepest, descend
from advshape.attacks.points.knn import KNN, MovedPoints
from advshape.attacks.points.pgd import Bounded
from advshape.geometry.cloud import Cloud
from advshape.geometry.normals import estimate_normals
from advshape.models.classifier import Classifier, Findings
from advshape.trials.methods import load_method

SHORT = ":searches=2,steps=60"


def as_it_is(victim, points):
    return victim.logits(torch.tensor(points[None]).float(), normalise=False).argmax()


def attack(victim, cloud, method, **options):
    return advshape.attack(victim, cloud, method=method, protocol="benchmark", **options)


@pytest.mark.parametrize(
    ("method", "measure", "most"),
    [
        ("perturb" + SHORT, "whole_cloud_l2_shift", 1),
        ("geoa3" + SHORT, "max_point_shift", 0.1001),
        ("add" + SHORT, "points_added", 512),
        ("add:penalty=hausdorff,searches=2,steps=60", "points_added", 512),
        ("cluster" + SHORT, "points_added", 96),
        ("fgm", "whole_cloud_l2_shift", 4.44),
        ("pgd", "whole_cloud_l2_shift", 4.44),
        ("pgd:confidence=0", "whole_cloud_l2_shift", 2),
        ("pgd:norm=linf,momentum=1,start=random", "max_coordinate_shift", 0.0501),
        ("si-adv", "max_coordinate_shift", 0.1601),
        ("simba", "max_coordinate_shift", 0.1601),
        ("drop:budget=700", "points_dropped", 700),
    ],
)
def test_each_attack_fools_the_model_within_its_constraint(quick_victim, clouds, method, measure, most):
    result = attack(quick_victim, clouds[1][0], method)
    assert (result.label, result.success["exact"], result.reached) == ("bottle", 1, "exact_only")
    assert 0 < result.distortion[measure] <= most
    assert advshape.MODELNET40[as_it_is(quick_victim, result.points)] != "bottle"


def test_a_target_is_reached_and_the_search_stops_there(quick_victim, clouds):
    result = attack(quick_victim, clouds[1][1], "pgd:confidence=0", target="guitar", steps=400, budget=12)
    assert result.verdicts["exact"].answer == "guitar"
    assert result.provenance["steps"] < 400


def test_si_adv_moves_along_the_surface(quick_victim, clouds):
    cloud = clouds[1][3 * 1].astype(float)
    shifts = attack(quick_victim, cloud, "si-adv:steps=1,confidence=inf").points - cloud
    assert np.abs((shifts * estimate_normals(cloud)).sum(1)).sum() < 0.35 * np.linalg.norm(shifts, axis=1).sum()


def test_sparse_attacks_keep_a_clouds_own_points_and_are_meshed_like_their_control(quick_victim, clouds):
    result = advshape.attack(quick_victim, 50 * clouds[1][0], method="pgd", steps=0, printable=False)
    assert result.points == pytest.approx(50 * clouds[1][0], abs=1e-4)
    assert (result.success["uniform"], result.verdicts["uniform"].outcome) == (0, "held")


class Opaque(nn.Module):
    """Gives no gradient, and takes just one number of points."""

    def __init__(self, inner):
        super().__init__()
        self.inner = inner

    @torch.no_grad()
    def forward(self, clouds):
        return self.inner(clouds.view(len(clouds), 1024, 3))


def test_a_model_without_gradients_is_sent_to_the_methods_that_need_none(quick_victim, clouds):
    victim = advshape.Victim(Opaque(quick_victim.module).eval(), quick_victim.classes, any_heading=True)
    with pytest.raises(advshape.InputError, match="standard, query and transfer"):
        attack(victim, clouds[1][0], "pgd")
    assert attack(victim, clouds[1][0], "simba", defenses="srs", adaptive=False).success["exact"] == 1


def test_surrogates_are_all_fooled_and_the_victim_only_judges(quick_victim, victim, clouds):
    result = attack(victim, clouds[1][1], "pgd", surrogates=[quick_victim, "ssg-2048"], steps=20)
    assert [model["name"] for model in result.provenance["attacked"]] == ["pointnet", "ssg-2048"]
    for model in (quick_victim, advshape.load_victim("ssg-2048")):
        assert as_it_is(model, result.points) != model.class_index("chair")


@pytest.fixture
def batch_of(clouds, task_for):
    def batch_of(victim, rows, budget):
        model = Classifier(victim, Findings("gradient"))
        chosen = {row: clouds[1][row].astype(float) for row in rows}
        return Batch(
            task_for(model, Cloud(cloud, estimate_normals(cloud)), clouds[0][row], budget, seed=row)
            for row, cloud in chosen.items()
        )

    return batch_of


@pytest.mark.parametrize(
    ("method", "budget"), [("pgd", 4), ("drop:steps=6", 600), ("knn:steps=3", 0.1), ("simba:steps=9", 0.1)]
)
def test_a_batch_gives_each_object_what_it_gets_alone(quick_victim, clouds, batch_of, method, budget):
    run = load_method(method).attack.run_batch
    together = run(batch_of(quick_victim, [0, 1], budget))
    for row, proposal in enumerate(together):
        assert proposal.points == pytest.approx(run(batch_of(quick_victim, [row], budget))[0].points, abs=1e-4)
        assert not np.array_equal(proposal.points, clouds[1][row])


def test_steps_on_another_device_never_read_a_value_back(batch_of):
    """A tensor on the meta device has no values, so any trip to the host would raise."""
    batch = batch_of(advshape.load_victim("pointnet", device="meta"), [0, 1], 0.1)
    for problem, optimiser in ((MovedPoints(KNN(), batch), Adam(0.01)), (Bounded(batch, "l2", 0), Steepest(1, "l2"))):
        assert list(islice(descend(problem, optimiser), 2)) == [1, 2]
        assert problem.parameters.is_meta
