import json
from pathlib import Path

import numpy as np
import pytest
import torch
from scipy.spatial import KDTree

import advshape
from advshape.core.clouds import Clouds
from advshape.core.model import Description, Inputs, Model, Output
from advshape.defenses.defense import load_defense, load_defenses
from advshape.defenses.siv import SIV
from advshape.defenses.sor import SOR, SquaredSOR
from advshape.defenses.voting import Voting
from advshape.geometry.cloud import sample_surface
from advshape.geometry.queries import MeshIndex


@pytest.mark.parametrize(("part", "power"), [(SOR(6, 0.4), 1), (SquaredSOR(), 2)])
def test_outlier_removal_follows_its_paper(rng, part, power):
    points = rng.normal(size=(700, 3))
    spacing = (KDTree(points).query(points, part.k + 1)[0][:, 1:] ** power).mean(1)
    assert np.array_equal(part.purify(points, rng), points[spacing <= spacing.mean() + part.alpha * spacing.std()])


def test_voting_averages_over_equal_turns():
    votes = Voting(4).vote(torch.tensor([[[1.0, 0, 2]]]), lambda clouds: clouds[:, 0].square())
    torch.testing.assert_close(votes, torch.tensor([[0.5, 0.5, 4]]))


class Sum(Model):
    about = Description(("x", "y", "z"), Inputs(1024), "gradient", False, torch.device("cpu"))

    def __call__(self, clouds, rng, backend=None):
        return Output(clouds.points.sum(1))


def test_srs_drops_500_of_1024_and_passes_gradients_to_the_rest(rng):
    cloud = torch.rand(1, 1024, 3, requires_grad=True)
    load_defense("srs").wrap(Sum())(Clouds(cloud), rng).logits.sum().backward()
    assert cloud.grad[0, :, 0].int().bincount().tolist() == [500, 524]


def test_remesh_puts_outliers_back_on_the_surface(rng, solid):
    sofa = solid("sofa")
    points = sample_surface(sofa, 3000, rng).points
    points[:20] += rng.normal(0, 0.3, (20, 3))
    distances = MeshIndex(sofa).distances(load_defense("remesh").parts[0].purify(points, rng))
    assert distances.mean() < 0.012
    assert distances.max() < 0.15 < MeshIndex(sofa).distances(points).max()


def test_siv_scores_variance_and_calibration_sets_the_false_alarms(rng):
    def classify(clouds):
        return torch.stack([100 * clouds[:, 0, 0], torch.zeros(len(clouds))], 1)

    on_the_edge, far = SIV(copies=200).suspicion(torch.tensor([[[0.0, 0, 0]], [[1, 0, 0]]]), classify, rng)
    assert far < 1e-6 < 0.2 < on_the_edge <= 0.25
    assert load_defense("siv:false_alarms=0.1").calibrated(np.arange(101)[:, None]).thresholds == (90,)


def test_lists_settings_and_compositions():
    defenses = load_defenses("none,sor:k=4,alpha=1e+0+voting:votes=3,srs")
    assert [defense.parts for defense in defenses] == [(SOR(4, 1), Voting(3)), load_defense("srs").parts]


def test_a_users_purifier_and_detector_plug_in(cli):
    Path("mine.py").write_text(
        "def top():\n    return lambda points: points[points[:, 2] > 0.3]\n"
        "class Paranoid:\n    threshold = 0.5\n"
        "    def suspicion(self, clouds, classify, rng):\n        return [1.0] * len(clouds)\n"
        "def broken():\n    return lambda points: points[:, :2]\n"
    )
    (found,) = json.loads(
        cli("classify", "chair", "--model", "pointnet", "--defenses", "mine:top,mine:Paranoid", "--json")[1]
    )
    assert (found["undefended"], found["rejected"]) == ("chair", True)
    assert found["label"] != "chair"
    status, _, err = cli("classify", "chair", "--defenses", "mine:broken")
    assert (status, "mine:broken" in err) == (2, True)


@pytest.mark.parametrize("defense", ["sor-squared", "sor:k=4,alpha=1", "srs", "voting:votes=3"])
def test_an_attack_that_knows_the_defence_beats_it(quick_victim, clouds, defense):
    unaware, adaptive = (
        advshape.attack(
            quick_victim,
            clouds[1][1],
            method="pgd:confidence=0",
            protocol="benchmark",
            defenses=defense,
            adaptive=knows,
        )
        for knows in (False, True)
    )
    assert unaware.success[defense] < 0.6 < 0.9 < adaptive.success[defense]
    assert (unaware.to_json()["known_defenses"], adaptive.to_json()["known_defenses"]) == ([], [defense])


class Bulge:
    """Suspicious of points far above the clean chair's top."""

    threshold, is_random = 1.0, False

    def __init__(self, top):
        self.top = top

    def suspicion(self, clouds, classify, rng):
        return 1e-3 + 100 * (clouds[..., 2] - self.top).relu().sum(1)


def test_an_attack_that_knows_a_detector_stays_under_it(quick_victim, clouds):
    chair = clouds[1][1]
    options = {
        "method": "pgd:confidence=6,norm=linf,budget=0.15",
        "protocol": "benchmark",
        "defenses": Bulge(chair[:, 2].max() + 0.02),
    }
    unaware, adaptive = (advshape.attack(quick_victim, chair, adaptive=knows, **options) for knows in (False, True))
    assert (unaware.success["bulge"], adaptive.success["bulge"]) == (0, 1)


def without_its_base(points):
    """The smallest change narrows the bottle's base."""
    return points[points[:, 2] > -0.45]


@pytest.mark.parametrize(
    ("method", "steps", "defense"), [("surface", 150, without_its_base), ("knn:rate=0.004", 600, "sor+srs")]
)
def test_attacks_on_fresh_draws_see_through_a_whole_cloud_purifier(quick_victim, method, steps, defense):
    options = {"method": method, "steps": steps, "defenses": defense, "conditions": "points"}
    results = (advshape.attack(quick_victim, "bottle", adaptive=knows, **options) for knows in (False, True))
    unaware, adaptive = (verdicts["points"].success for result in results for verdicts in result.defended.values())
    assert unaware < 0.6 < 0.8 < adaptive


class Unsure:
    threshold = 0.01

    def suspicion(self, clouds, classify, rng):
        return 1 - classify(clouds).detach().softmax(1).amax(1)


def test_the_surface_attack_goes_past_a_detector_of_close_calls(quick_victim):
    options = {"steps": 400, "defenses": Unsure(), "conditions": "any_heading"}
    unaware, adaptive = (advshape.attack(quick_victim, "bottle", adaptive=knows, **options) for knows in (False, True))
    assert unaware.success["unsure"] + 0.4 < adaptive.success["unsure"]
