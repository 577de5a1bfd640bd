"""Headlines, labels and options say what ran."""

import inspect
import json
import subprocess
import sys
from dataclasses import fields
from pathlib import Path

import numpy as np
import pytest
from torch import nn

import advshape
from advshape.attacks.base import Proposal

EXACT = "--model", "pointnet", "--protocol", "benchmark"
RUN = {"models": "pointnet", "conditions": "exact", "per_class": 1, "workers": 0}


def test_the_headline_is_about_the_defended_model(cli):
    for knows, headline in (([], "the model is fooled"), (["--unaware"], "the model held")):
        _, out, _ = cli(
            "attack", *EXACT, "--method", "pgd:confidence=0", "--defenses", "sor-squared", "--overwrite", *knows
        )
        assert out.startswith(f"chair: behind sor-squared, {headline}")
        assert f"Behind sor-squared, {headline}" in Path("out/chair/report.html").read_text()


@pytest.mark.parametrize("condition", ["exact", "points", "uniform", "any_heading", "scan"])
def test_the_model_has_not_held_if_any_condition_is_broken(chair_result, condition):
    from dataclasses import replace

    from advshape.cli.attack import describe

    broken = chair_result.verdicts["uniform"]
    held = dict.fromkeys(chair_result.verdicts, replace(broken, outcome="held", success=0.0, misread=0.0))
    assert "the model held" in describe(replace(chair_result, verdicts=held), Path("out"))
    result = replace(chair_result, verdicts=held | {condition: broken})
    assert "the model held" not in describe(result, Path("out"))
    assert result.outcome == "broken"


def test_a_solid_that_reads_as_another_class_is_clean_wrong(cli):
    _, out, _ = cli("attack", "chair", "--model", "pointnet", "--size-mm", 10, "--steps", 5, "--json")
    (record,) = json.loads(out)
    assert (record["label"], record["verdicts"]["any_heading"]["outcome"]) == ("chair", "clean_wrong")


def test_a_methods_own_settings_go_before_the_runs(npz_set, tmp_path):
    methods = "fgm,pgd:confidence=inf,pgd:steps=2,confidence=inf,budget=1"
    rows = advshape.evaluate(npz_set, tmp_path / "out", methods=methods, steps=4, budget=2, **RUN).rows[::4]
    assert [row["steps"] for row in rows] == [1, 4, 2]
    assert [row["whole_cloud_l2_shift"] > 1.01 for row in rows] == [True, True, False]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["evaluate", "SET", "--methods", "fgm,drop", "--budget", 0.05], "both a length and a number"),
        (["evaluate", "SET", "--methods", "drop", "--budget", 0.05], "a number of points"),
        (["evaluate", "SET", "--methods", "fgm", "--steps", 5], "--steps has no meaning"),
        (["evaluate", "SET", "--transfer"], "two models"),
        (["evaluate", "SET", "--methods", "none", "--targets", "likely"], "need an attack"),
        (["evaluate", "SET", "--adversarial", "SET2", "--steps", 5], "takes the place"),
        (["attack", "--method", "surface", "--points-only"], "makes a solid"),
        (["attack", "--conditions", "closest"], "move points"),
        (["attack", "--calibration", "SET"], "detector"),
        (["attack", "--method", "pgd", "--protocol", "benchmark", "--sensor", "view"], "--sensor"),
        (["attack", "--neighbours", 40], "DGCNN"),
        (["scan", "chair", "--out", "a.ply", "--device", "cpu"], "--device"),
        (["verify", ".", "chair", "--up", "y"], "--up"),
        (["verify", ".", "chair", "--model-up", "z"], "none is named"),
        (["reproduce", "SET", "--quick", "--per-class", 3], "--quick"),
        (["train", "SET", "--out", "m", "--start-from", "pointnet", "--architecture", "ssg"], "own architecture"),
    ],
)
def test_an_option_that_cannot_be_honoured_is_refused(cli, npz_set, arguments, message):
    Path("copy.npz").write_bytes(npz_set.read_bytes())
    status, _, err = cli(*({"SET": npz_set, "SET2": "copy.npz"}.get(word, word) for word in arguments))
    assert (status, message in err, Path("out").exists()) == (2, True, False)


def test_points_only_makes_no_mesh(cli):
    status, out, _ = cli("attack", "bottle", "--model", "pointnet", "--points-only", "--steps", 300, "--json")
    assert (status, list(json.loads(out)[0]["verdicts"]), json.loads(out)[0]["method"]) == (
        0,
        ["exact", "points"],
        "knn",
    )
    assert not list(Path("out").rglob("*.stl"))


def test_another_tools_clouds_must_be_the_same_objects_within_the_budget(npz_set, tmp_path):
    given = dict(np.load(npz_set))

    def outcomes(clouds, **options):
        np.savez(tmp_path / "theirs.npz", test_pc=clouds, test_label=given["test_label"])
        options |= {"models": "pointnet", "workers": 0, "overwrite": True, "adversarial": tmp_path / "theirs.npz"}
        return {row["exact_outcome"] for row in advshape.evaluate(npz_set, tmp_path / "out", **options).rows}

    assert outcomes(np.roll(given["test_pc"], 1, 0)) == {"not_evaluated"}
    assert outcomes(given["test_pc"] + 0.02, budget=0.01) == {"not_evaluated"}
    assert outcomes(given["test_pc"] + 0.02, budget=0.03) == {"held"}


class Buggy:
    exact = True

    def run(self, task):
        return Proposal(1 // 0)


def test_an_attack_that_always_fails_gives_no_robust_accuracy_and_keeps_its_traceback(npz_set, tmp_path, caplog):
    done = advshape.evaluate(npz_set, tmp_path / "out", methods=Buggy(), **RUN)
    assert done.summary["results"][0]["robust_accuracy"]["rate"] is None
    assert done.summary["worst_case"][0]["robust_accuracy"]["rate"] is None
    assert " 0.0%" not in repr(done)
    assert "1 // 0" in done.summary["failures"][0]["traceback"]
    assert caplog.text.count("ZeroDivisionError") == 1


def test_bugs_and_lack_of_memory_are_not_called_the_users_mistake():
    class Greedy(nn.Module):
        def forward(self, clouds):
            return clouds.new_empty(10**15)

    with pytest.raises(ZeroDivisionError):
        advshape.attack("pointnet", "bottle", method=Buggy(), protocol="benchmark")
    with pytest.raises(RuntimeError, match="memory"):
        advshape.classify(advshape.Victim(Greedy().eval(), "ab"), "bottle")


@pytest.mark.parametrize(
    ("mistake", "message"),
    [
        ({"label": 7}, "label must be a name"),
        ({"seed": None}, "seed must be a whole number"),
        ({"budget": "small"}, "budget must be a number"),
        ({"steps": 2.5}, "steps must be a whole number"),
        ({"victim": nn.ReLU()}, "advshape.Victim"),
        ({"method": "surface", "points_only": True}, "points_only=True"),
    ],
)
def test_a_python_callers_mistakes_are_named_in_python(mistake, message):
    with pytest.raises(advshape.InputError, match=message) as raised:
        advshape.attack(**{"victim": "pointnet", "shapes": "chair", **mistake})
    assert "--" not in str(raised.value)


@pytest.mark.parametrize("name", ["none", "likely", "file"])
def test_a_class_may_have_the_name_of_a_rule(folder_set, tmp_path, name):
    (folder_set / "chair").rename(folder_set / name)
    victim = advshape.load_victim("pointnet", classes=[name if c == "chair" else c for c in advshape.MODELNET40])
    done = advshape.evaluate(folder_set, tmp_path / "out", methods="pgd", **RUN | {"models": victim})
    assert {row["label"]: row["exact_outcome"] for row in done.rows}[name] == "broken"


@pytest.mark.parametrize("layout", ["{split}/{label}", "{label}/{split}"])
@pytest.mark.parametrize("splits", [("Train", "Test"), ("training", "testing"), ("train_set", "TEST SET")])
def test_only_the_test_split_is_tested_however_it_is_spelled(clouds, tmp_path, layout, splits):
    for number, (label, cloud) in enumerate(zip(*clouds, strict=True)):
        folder = tmp_path / "set" / layout.format(split=splits[number >= 8], label=label)
        folder.mkdir(parents=True, exist_ok=True)
        np.save(folder / f"{number}.npy", cloud)
    done = advshape.evaluate(tmp_path / "set", tmp_path / "out", models="pointnet", methods="none", workers=0)
    assert sorted(int(Path(row["object"]).stem) for row in done.rows) == [8, 9, 10, 11]


def test_a_broken_mesh_library_does_not_change_the_attack(tmp_path):
    code = "import sys; sys.modules['igl'] = None; from advshape.cli.main import program; program()"
    command = [sys.executable, "-c", code, "attack", "--model", "pointnet", "--steps", "2"]
    run = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert (run.returncode, "mesh library" in run.stderr, list(tmp_path.iterdir())) == (2, True, [])


def test_a_fine_tuned_models_card_names_its_architecture(folder_set, tmp_path):
    card = advshape.train(folder_set, tmp_path / "m.safetensors", start_from="pointnet", epochs=1)
    assert card["architecture"] == card["training"]["architecture"] == "pointnet"


@pytest.mark.parametrize("name", ["attack", "attack_each", "classify", "evaluate", "reproduce", "scan", "verify"])
def test_public_calls_agree_with_the_options_dataclasses(name):
    from advshape import options

    parameters = inspect.signature(getattr(advshape, name)).parameters
    assert not any(each.kind is each.VAR_KEYWORD for each in parameters.values())
    for kind in set(options.Options.__subclasses__()) - {options.ModelOptions}:
        for field in fields(kind) if kind.__module__ == options.__name__ else ():
            if field.name in parameters and (name, field.name) != ("evaluate", "protocol"):
                assert parameters[field.name].default == field.default, field.name
    if name in ("attack", "attack_each", "evaluate"):
        assert {field.name for field in fields(options.TrialOptions)} <= parameters.keys()
