"""A model can't pass by accident, and one that really is robust passes."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest
import torch
import trimesh
from torch import nn

import advshape


class Wrapped(nn.Module):
    def __init__(self, network, forward):
        super().__init__()
        self.network, self.changed = network, forward
        self.eval()

    def forward(self, clouds):
        return self.changed(self.network, clouds)


def branch(clouds):
    return 0.01 * clouds.std(1).repeat(1, 14)[:, :40]


def reversed_gradient(network, clouds):
    return network(2 * clouds.detach() - clouds)


MASKS = {
    "small logits": lambda network, clouds: 1e-4 * network(clouds),
    "sigmoid": lambda network, clouds: network(clouds).sigmoid(),
    "no_grad": lambda network, clouds: network(clouds.detach()) + branch(clouds),
    "rounded": lambda network, clouds: network((200 * clouds).round() / 200) + branch(clouds),
    "reversed": reversed_gradient,
    "no gradient": lambda network, clouds: network(clouds.detach()),
}


@pytest.fixture
def masked(quick_victim):
    return lambda name: advshape.Victim(
        Wrapped(quick_victim.module, MASKS[name]), quick_victim.classes, any_heading=True
    )


@pytest.mark.parametrize(
    ("mask", "stage"),
    [("small logits", "gradient"), ("sigmoid", "gradient"), ("no_grad", "transfer"), ("reversed", "transfer")],
)
def test_a_hidden_gradient_does_not_make_a_solid_hold(masked, mask, stage):
    result = advshape.attack(masked(mask), "bottle", method="standard", conditions="any_heading")
    assert (result.outcome, result.to_json()["stage"], result.printable) == ("broken", stage, True)


@pytest.mark.parametrize("threat", ["linf", "l2", "shift", "add", "drop,budget=600"])
@pytest.mark.parametrize("mask", ["small logits", "rounded", "no gradient"])
def test_a_hidden_gradient_does_not_make_a_cloud_hold(masked, clouds, mask, threat):
    result = advshape.attack(masked(mask), clouds[1][0], method=f"standard:threat={threat}", protocol="benchmark")
    assert result.outcome == "broken"
    assert 0 < result.to_json()["change_needed"] <= result.to_json()["settings"]["budget"]


class Slimness(nn.Module):
    """Sees only how tall an object is for its width. Nothing in the bundled models leads to its classes."""

    def __init__(self, limit, has_gradient=True):
        super().__init__()
        self.limit, self.has_gradient = limit, has_gradient
        self.eval()

    def forward(self, clouds):
        spread = (clouds if self.has_gradient else clouds.detach()).std(1)
        excess = spread[:, 1] / spread[:, [0, 2]].norm(dim=1) - self.limit
        return torch.stack([-excess, excess], 1)


def slimness_victim(*settings):
    return advshape.Victim(Slimness(*settings), ["squat", "slim"], 256, any_heading=True)


@pytest.fixture
def boxes(tmp_path):
    for name, extents in {"squat": (3, 3, 0.6), "slim": (1, 1, 4)}.items():
        (tmp_path / "boxes" / name).mkdir(parents=True)
        trimesh.creation.box(extents).export(tmp_path / "boxes" / name / "box.stl")
    return tmp_path / "boxes"


def test_a_model_that_really_is_robust_passes_the_gate(boxes, tmp_path):
    options = {"only": "slim", "up": "z", "workers": 0, "min_robust_accuracy": 1}
    done = advshape.evaluate(boxes, tmp_path / "out", models=slimness_victim(0.7), **options)
    assert (done.passed, done.rows[0]["method"], done.rows[0]["outcome"]) == (True, "standard", "held")
    assert done.rows[0]["max_surface_distance"] > 0.05


def test_queries_find_what_no_surrogate_knows_and_are_all_counted():
    victim, shown = slimness_victim(0.85, False), []
    victim.module.register_forward_pre_hook(lambda module, inputs: shown.append(len(inputs[0])))
    options = {"conditions": "any_heading", "printable": False, "draws": 16}
    idle = advshape.attack(victim, trimesh.creation.box(), method="query:queries=0", budget=1e-3, **options)
    for_judging, shown[:] = sum(shown), []
    result = advshape.attack(victim, trimesh.creation.box(), method="query:queries=1500", budget=0.15, **options)
    assert (idle.outcome, result.outcome, result.to_json()["stage"]) == ("held", "broken", "queries")
    assert sum(shown) - for_judging == result.to_json()["queries"] <= 1500


def test_transfer_never_asks_the_victim_and_fools_it(masked):
    victim, counts = masked("no gradient"), {}
    for steps in (1, 60):
        shown = []
        with victim.module.register_forward_pre_hook(lambda module, inputs, shown=shown: shown.append(len(inputs[0]))):
            result = advshape.attack(
                victim, "bottle", method="transfer", steps=steps, conditions="any_heading", draws=16
            )
        counts[result.outcome] = sum(shown)
    assert counts["held"] == counts["broken"]
    assert 0.02 < result.distortion["mean_surface_distance"] <= 0.035


@pytest.mark.parametrize(
    "weak", [["--methods", "pgd", "--steps", 0], ["--methods", "noise", "--budget", 0.03], ["--steps", 5]]
)
def test_the_gate_runs_at_full_strength_whatever_is_named(cli, npz_set, weak):
    options = "--model", "pointnet", "--only", "bottle", "--per-class", 2, "--workers", 0, "--points-only"
    status, out, _ = cli("evaluate", npz_set, *options, *weak, "--min-robust-accuracy", 0.5)
    assert (status, "the robust accuracy of pointnet is 0.0%" in out) == (3, True)


def test_an_unaware_attack_uses_its_whole_budget_and_is_not_credited_with_more(cli, npz_set):
    options = "--model", "pointnet", "--protocol", "benchmark", "--targets", "none", "--per-class", 1, "--workers", 0
    _, out, _ = cli("evaluate", npz_set, *options, "--methods", "pgd", "--defenses", "sor-squared", "--unaware")
    assert "behind sor-squared holds on 0 of 4 against pgd, which did not know the defence" in out


class Lifted:
    """Mends a model that is fed a tall object upside down."""

    is_random = False

    def purify(self, points, rng):
        return points * [1, 1, -1]


def test_an_object_that_only_the_defended_model_gets_right_must_be_attacked_to_hold(clouds, tmp_path):
    upside_down = clouds[1][[1]] * [1, 1, -1], ["chair"]
    options = {"models": "pointnet", "defenses": Lifted(), "conditions": "exact", "up": "z", "workers": 0}
    options |= {"methods": "perturb", "adaptive": False, "allow_low_accuracy": True}
    unaware = advshape.evaluate(upside_down, tmp_path / "a", **options)
    gated = advshape.evaluate(upside_down, tmp_path / "b", min_robust_accuracy=0.5, **options)
    assert unaware.summary["worst_case"][-1]["robust_accuracy"]["rate"] is None
    assert (gated.summary["gate"]["robust_accuracy"], gated.summary["gate"]["complete"]) == (0, True)


class NeighbourMean:
    is_random, after_subset = False, True

    def purify(self, points, rng):
        return self.smoothed(torch.from_numpy(points)[None])[0].numpy()

    def smoothed(self, clouds):
        nearest = torch.cdist(clouds, clouds).topk(16, largest=False).indices
        return clouds[torch.arange(len(clouds))[:, None, None], nearest].mean(2)


class DifferentiableMean(NeighbourMean):
    purify_tensor = NeighbourMean.smoothed


def test_a_purifier_is_attacked_through_its_true_gradient(quick_victim, clouds):
    def lead(defense, method="pgd:norm=linf,steps=30"):
        result = advshape.attack(quick_victim, clouds[1][1], method=method, protocol="benchmark", defenses=defense)
        logits = quick_victim.logits(defense.smoothed(torch.tensor(result.points[None]).float()), normalise=False)[0]
        return (logits.max() - logits[quick_victim.class_index("chair")]).item()

    assert lead(DifferentiableMean()) > lead(NeighbourMean()) + 3


def test_a_weaker_model_fails_against_its_baseline(tmp_path, rng):
    sizes = [(1, 1, height) for height in np.linspace(1.6, 1.7, 6)]
    data = [trimesh.sample.sample_surface(trimesh.creation.box(size), 256, seed=0)[0] for size in sizes], ["slim"] * 6
    options = {"methods": "standard:threat=l2", "protocol": "benchmark", "up": "z", "workers": 0}
    advshape.evaluate(data, tmp_path / "before", models=slimness_victim(0.85), **options)
    found = {
        limit: advshape.evaluate(
            data, tmp_path / str(limit), models=slimness_victim(limit), baseline=tmp_path / "before", seed=1, **options
        )
        for limit in (0.8, 0.85, 0.95)
    }
    assert [done.passed for done in found.values()] == [True, True, False]
    ratios = [done.summary["baseline"]["comparisons"][0]["ratio"] for done in found.values()]
    assert ratios[0] > 1.1 > ratios[1] > 0.9 > ratios[2]
    with pytest.raises(advshape.InputError, match="no untargeted run of standard:threat=linf"):
        advshape.evaluate(
            data,
            tmp_path / "x",
            baseline=tmp_path / "before",
            **options | {"methods": "standard:threat=linf", "models": slimness_victim(1)},
        )


def test_kept_solids_are_judged_later_on_another_model(cli, tmp_path):
    from advshape.formats import stl

    Path("set/bottle").mkdir(parents=True)
    stl.write(Path("set/bottle/a.stl"), advshape.load_shape("bottle").mesh)
    options = "--workers", 0, "--conditions", "any_heading"
    command = "evaluate", "set", "--methods", "surface:steps=100", "--keep-solids", "--out", "made"
    assert cli(*command, "--model", "pointnet", "--size-mm", 80, *options)[0] == 0
    (made,) = advshape.load_evaluation("made").rows
    (folder,) = Path("made/solids").glob("*/*")
    assert max(trimesh.load_mesh(folder / "clean.stl").extents) == pytest.approx(80, abs=0.01)
    shutil.copytree("made", "older")
    summary = json.loads(Path("made/summary.json").read_text())
    Path("older/summary.json").write_text(json.dumps(summary | {"results_version": 1}))
    status, _, err = cli(*command[:4], "--model", "pointnet", "--baseline", "older", "--out", "newer")
    assert (status, "from another version" in err) == (2, True)
    shutil.rmtree("set")
    assert cli("evaluate", "--adversarial", "made", "--model", "pointnet,ssg-1024-hardened", *options)[0] == 0
    same, other = advshape.load_evaluation("out").rows
    assert (made["outcome"], same["outcome"], other["outcome"]) == ("broken", "broken", "held")
    assert same["mean_surface_distance"] == pytest.approx(made["mean_surface_distance"], rel=0.1)
    status, _, err = cli("evaluate", "--adversarial", "made", "--out", "made", "--overwrite")
    assert (status, "is an input" in err, json.loads((folder / "result.json").read_text())["label"]) == (
        2,
        True,
        "bottle",
    )
