import json
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

import advshape
from advshape.cli.attack import describe, folder_names
from advshape.formats import stl

QUICK = "--model", "pointnet", "--steps", "2"


def test_attack_needs_no_arguments_and_does_not_replace_its_result(cli):
    status, out, err = cli("attack", *QUICK)
    assert (status, json.loads(Path("out/chair/result.json").read_text())["label"]) == (0, "chair")
    assert "the model held" in out
    assert "starts as chair" in err
    assert cli("attack", *QUICK)[::2] == (
        2,
        "advshape: out/chair already holds a result. Pass --overwrite to replace it, or choose another --out.\n",
    )
    assert cli("attack", *QUICK, "--overwrite")[0] == 0


def test_one_bad_file_does_not_stop_the_others_and_stems_do_not_collide(cli):
    for folder, name in (("a", "bottle"), ("b", "monitor")):
        Path(folder).mkdir()
        stl.write(Path(folder, "thing.stl"), advshape.load_shape(name).mesh)
    status, out, err = cli("attack", "a/thing.stl", "gone.off", "b/thing.stl", *QUICK, "--json")
    assert status == 1
    assert [(Path(r["folder"]).name, r["label"]) for r in json.loads(out)] == [
        ("thing", "bottle"),
        ("thing-2", "monitor"),
    ]
    assert "gone.off: can't read it: no such file" in err


def test_folder_names_stay_inside_out():
    assert folder_names(["../...off", "a/X.stl", "b/x.ply", "x-2.obj"]) == ["shape", "X", "x-3", "x-2"]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["attack", "gone.off"], "gone.off"),
        (["attack", "--target", "soffa"], "Did you mean 'sofa'?"),
        (["attack", "--label", "chiar"], "Did you mean 'chair'?"),
        (["attack", "--target", "chair"], "own label"),
        (["attack", "--method", "knnn"], "Did you mean 'knn'?"),
        (["attack", "--method", "knn:rat=1"], "Did you mean 'rate'?"),
        (["attack", "--method", "knn:rate=fast"], "needs a number"),
        (["attack", "--method", "knn:inward=up"], "project, reset"),
        (["attack", "--budget", "-1"], "budget"),
        (["attack", "--steps", "-1"], "steps"),
        (["attack", "--device", "abacus"], "abacus"),
        (["classify"], "required"),
        (["scan", "chair", "--out", "a.stl"], ".ply"),
        (["verify", ".", "chair"], "not a result folder"),
        (["train", "gone", "--out", "m.safetensors"], "no such file or folder"),
    ],
)
def test_mistakes_get_a_plain_message_and_write_nothing(cli, arguments, message):
    status, out, err = cli(*arguments)
    assert (status, out) == (2, "")
    assert message in err
    assert not list(Path().iterdir())


def test_refused_files(cli, data):
    paths = sorted(data.glob("user_files/refused/*"))
    assert len(paths) == 9
    for path in paths:
        status, _, err = cli("attack", path)
        assert status == 2
        assert path.name in err


def test_classify_and_list(cli):
    status, out, _ = cli("classify", "sofa", "gone.stl", "--json")
    (prediction,) = json.loads(out)
    assert (status, prediction["file"], prediction["label"]) == (1, "sofa", "sofa")
    assert 0.5 < prediction["probability"] <= 1
    assert all(name in cli("list")[1] for name in ("ssg-1024", "surface", "knn", "bowl"))


def test_scan_then_verify(cli, chair_folder):
    assert cli("scan", chair_folder / "adversarial.stl", "--out", "scan.ply")[0] == 0
    assert cli("scan", "chair", "--out", "scan.ply")[0] == 2
    status, out, _ = cli("verify", chair_folder, "scan.ply", "--json")
    assert status == 0
    assert json.loads(out)[0]["success"]["any_heading"] > 0.85


def test_success_at_the_given_heading_only_is_called_that(chair_result):
    weaker = replace(chair_result.verdicts["any_heading"], success=0.6)
    result = replace(chair_result, verdicts={**chair_result.verdicts, "any_heading": weaker})
    assert result.to_json()["reached"] == "given_heading"
    assert "works only at the given heading" in describe(result, Path("out"))


def run_without(libraries, code):
    blocked = f"import sys; sys.modules.update(dict.fromkeys({libraries}))"
    run = subprocess.run([sys.executable, "-c", f"{blocked}; {code}"], capture_output=True, text=True)
    assert run.returncode == 0, run.stderr
    return run.stdout


def test_list_needs_nothing_heavy():
    assert "knn" in run_without(["torch", "numba", "scipy"], "from advshape.cli.main import main; main(['list'])")


def test_training_and_the_point_attack_need_no_mesh_library():
    attack = "advshape.attack(advshape.load_victim('pointnet'), 'sofa', method='knn', steps=400)"
    code = f"import advshape; advshape.train; print({attack}.reached)"
    assert run_without(["trimesh", "igl", "lagrange", "manifold3d"], code) == "points_only\n"


def test_a_mesh_in_a_reference_cycle_is_freed_before_the_program_ends():
    code = """
import gc, advshape
from advshape.cli.main import program
from advshape.geometry.queries import MeshIndex
gc.disable()
index = MeshIndex(advshape.load_shape("bottle").mesh)
index.distances([[0, 0, 0]])
index.cycle, index = index, None
program()
"""
    run = subprocess.run([sys.executable, "-c", code, "list"], capture_output=True, text=True)
    assert (run.returncode, run.stderr) == (0, "")


def test_kernels_run_where_they_cannot_be_cached():
    """As in a read-only install with no home, where Numba finds no place for its cache."""
    code = "from numba.core import caching; caching.CacheImpl._locator_classes = []; import numpy as np; "
    code += "from advshape.kernels.subsets import subsets; print(subsets(5, 5, 1, np.random.default_rng()).sum())"
    assert run_without([], code) == "10\n"


def test_a_far_speck_is_dropped_with_a_note_and_closed_overrules(cli, clouds):
    Path("set/chair").mkdir(parents=True)
    np.save("set/chair/a.npy", np.vstack([clouds[1][1], [[40, 0, 0]]]))
    for command in (["classify", "set/chair/a.npy"], ["evaluate", "set", "--methods", "none", "--workers", 0]):
        status, out, err = cli(*command, "--model", "pointnet")
        assert (status, "Dropped 1 stray point" in err, ": chair" in out or "gets 1 of 1" in out) == (0, True, True)
    _, out, _ = cli("attack", "set/chair/a.npy", *QUICK, "--closed", "no", "--json")
    assert (json.loads(out)[0]["label"], json.loads(out)[0]["method"]) == ("chair", "knn")
