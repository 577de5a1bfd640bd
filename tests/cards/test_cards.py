import csv
import io
import json
import math
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import advshape
from advshape.cards.figures import median_change, robust_accuracy
from advshape.formats.datasets import open_dataset
from advshape.formats.items import content_hash
from advshape.judge.verdict import Verdict
from advshape.metrics.rates import rate
from advshape.metrics.rows import Row, Setting


def card(name="net", robust=1, data="a", version=1):
    def share(count):
        return {**rate([1] * count + [0] * (4 - count)), "not_evaluated": 0}

    return {
        "format": 1,
        "protocol": {"version": version, "standard_version": 1},
        "data": {"name": "set", "sha256": data * 64},
        "model": {"name": name, "sha256": "0" * 64},
        "defense": {"name": "none"},
        "clean_accuracy": share(4),
        "corruption_error": share(1),
        "robust_accuracy": {"0.01": share(robust)},
        "median_change": {"median": 0.007, "interval": [0.005, None], "objects": 4},
    }


def row(outcome, distance=0.0, **details):
    setting = Setting("net", "net", "standard", "none", "none")
    found = {"verdicts": {("none", "uniform"): Verdict(outcome)}, "distortion": {"mean_surface_distance": distance}}
    return Row("object", "chair", setting, "surface", 0.1, "uniform", "key", details=details, **found)


def test_the_protocol_writes_a_card_and_resumes(cli, quick_victim, tmp_path):
    shape = advshape.load_shape("bottle")
    Path("bottle").mkdir()
    np.savez("bottle/0.npz", points=shape.points, faces=shape.faces)
    command = "benchmark", ".", "--model", "pointnet", "--up", "z", "--workers", 0, "--json"
    status, out, _ = cli(*command)
    (made,), (file,), (folder,) = json.loads(out), Path("out/cards").iterdir(), Path("out/runs").iterdir()
    run = advshape.load_evaluation(folder)
    change = run.rows[0]["mean_surface_distance"]
    assert (status, json.loads(file.read_text())) == (0, made)
    assert (made["model"]["sha256"], made["clean_accuracy"]["rate"]) == (quick_victim.sha256, 1)
    assert made["corruption_error"]["rate"] == run.summary["corruption_error"]["pointnet"] > 0
    assert (run.rows[0]["outcome"], made["median_change"]["median"]) == ("broken", change)
    assert [each["rate"] for each in made["robust_accuracy"].values()] == [change > d for d in (0.005, 0.01, 0.02)]
    assert f"{change:.4f}" in Path("out/leaderboard.md").read_text()
    assert str(tmp_path) not in out

    stamps = {path: path.stat().st_mtime_ns for path in (folder / "jobs").iterdir()}
    assert cli(*command)[:2] == (0, out)
    assert stamps == {path: path.stat().st_mtime_ns for path in (folder / "jobs").iterdir()}

    np.savez("bottle/0.npz", points=2 * shape.points, faces=shape.faces)
    assert "differs in its data" in cli(*command)[2]
    shutil.copytree("bottle", "teapot")
    assert "the model has no 'teapot'" in cli(*command)[2]
    assert json.loads(file.read_text()) == made


def test_figures_count_each_outcome_as_it_should():
    rows = [row("broken", 0.004), row("broken", 0.3, radius=20), row("held"), row("clean_wrong"), row("not_evaluated")]
    assert [robust_accuracy(rows, distance)["rate"] for distance in (0.001, 0.01, 0.02)] == [0.6, 0.4, 0.2]
    assert robust_accuracy(rows, 0.01)["not_evaluated"] == 1
    assert robust_accuracy(rows[-1:], 0.01)["rate"] is None
    assert median_change(rows) == {"median": 0.015, "interval": None, "objects": 3, "held": 1}
    assert median_change([row("broken", 0.004), row("held"), row("held")])["median"] is None
    # The tables' ranks for 40 values are 14 and 27.
    assert median_change([row("broken", rank / 1000) for rank in range(1, 41)])["interval"] == [0.014, 0.027]


def test_the_hash_of_data_follows_content_and_labels_but_not_names(folder_set):
    def current(up="z"):
        return content_hash(open_dataset(folder_set, "test", up))

    first = current()
    (folder_set / "sofa" / "03.npy").rename(folder_set / "sofa" / "04.npy")
    assert current() == first != current("y")
    (folder_set / "sofa").rename(folder_set / "table")
    assert current() != first


def test_only_comparable_cards_share_a_table(caplog):
    cards = [card("weak"), card("other data", 4, data="b"), card("strong", 3), card("weak"), card("newer", version=2)]
    board = advshape.leaderboard(cards)
    assert [[row[0] for row in table.rows] for table in board.tables] == [["strong", "weak"], ["other data"], ["newer"]]
    assert "3 separate tables" in caplog.text
    lines = list(csv.DictReader(io.StringIO(board.as_csv())))
    assert [line["table"] for line in lines] == ["1", "1", "2", "3"]
    assert (lines[0]["robust_at_0.01"], lines[0]["median_change_high"]) == ("0.75", "")
    assert "0.0070 (0.0050 to over budget) of 4" in repr(board)


def test_names_stay_text(cli):
    Path("card.json").write_text(json.dumps(card("=1|<b>\n\\input{x}\x1b[2J")))
    status, out, _ = cli("benchmark", "--merge", "card.json", "--out", "board")
    markdown, table, latex = (Path(f"board/leaderboard.{suffix}").read_text() for suffix in ("md", "csv", "tex"))
    assert status == 0
    assert not any("\x1b" in text for text in (out, markdown, table, latex))
    assert r"| =1\|\<b\>?" in markdown
    assert ",'=1|" in table
    assert r"\input" not in latex
    assert cli("benchmark", "--merge", "card.json", "--format", "latex")[1] == latex


@pytest.mark.parametrize(
    "text",
    [
        "[" * 50_000,
        "[]",
        json.dumps(card() | {"format": 2}),
        json.dumps(card() | {"model": {"name": ["net"], "sha256": "0" * 64}}),
        json.dumps(card() | {"clean_accuracy": card()["clean_accuracy"] | {"rate": 7}}),
        json.dumps(card() | {"clean_accuracy": card()["clean_accuracy"] | {"interval": None}}),
        json.dumps(card() | {"robust_accuracy": {"=1": card()["clean_accuracy"]}}),
        json.dumps(card() | {"note": math.nan}),
    ],
    ids=range(8),
)
def test_a_malformed_card_is_refused_by_name(text, tmp_path):
    (tmp_path / "bad.json").write_text(text)
    with pytest.raises(advshape.InputError, match=r"bad\.json"):
        advshape.leaderboard(tmp_path)


def test_the_manuals_table_comes_from_cards(tmp_path):
    (tmp_path / "card.json").write_text(json.dumps(card()))
    (page := tmp_path / "page.md").write_text("before\n<!-- leaderboard -->\nstale\n<!-- /leaderboard -->\nafter\n")
    script = Path(__file__).parents[2] / "benchmarks" / "leaderboard.py"
    subprocess.run([sys.executable, script, "--cards", tmp_path, "--page", page], check=True)
    lines = page.read_text().splitlines()
    assert (lines[0], lines[-1], "stale" in lines) == ("before", "after", False)
    assert any(line.startswith("| net |") for line in lines)
