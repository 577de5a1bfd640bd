import csv
import io
import json
import re
from xml.etree import ElementTree

import numpy as np
import pytest

import advshape
from advshape.metrics.rates import rate
from advshape.report.charts import run_charts
from advshape.report.tables import Table, as_csv, with_interval

NASTY = "=1+1 </text><script>\x1b[2J \\input{x} 50% & #_^~"


def test_users_text_stays_text_in_csv_and_markdown():
    (row,) = csv.DictReader(io.StringIO(as_csv([{"object": '=cmd(),"x"\n', "shift": -1.5}])))
    assert row == {"object": '\'=cmd(),"x"\n', "shift": "-1.5"}
    assert "| a\\|b \\<i\\>? night_stand |" in Table("", ["name"], [["a|b <i>\n night_stand"]]).as_markdown()


def test_a_table_gives_plain_numbers_in_csv_and_plain_text_in_latex():
    table = Table(NASTY, ["class", NASTY], [[NASTY, with_interval(rate([1] * 8 + [0] * 2))], ["[b]", "not evaluated"]])
    header, first, second = csv.reader(io.StringIO(table.as_csv()))
    assert (header[1], first) == (f"'{NASTY} %", [f"'{NASTY}", "80.0", "49.0", "94.3", "10", ""])
    assert second == ["[b]", "", "", "", "", "not evaluated"]
    latex = table.as_latex()
    assert latex.count(r"\textbackslash{}input\{x\} 50\% \& \#\_\textasciicircum{}\textasciitilde{}") == 3
    assert (len(re.findall(r"(?<!\\)&", latex)), "\x1b" in latex, "\n{[}b{]} &" in latex) == (3, False, True)


def test_charts_are_well_formed_whatever_the_names(made_up):
    charts = run_charts(made_up((NASTY, "bed")).add([0.01, 0.02, np.inf, None], model=NASTY).summary())
    assert len(charts) == 2
    for chart in charts:
        root = ElementTree.fromstring(chart.svg)
        assert NASTY.replace("\x1b", "?") in "".join(root.itertext())
        assert not [each for each in root.iter() if each.tag.endswith("script")]


def test_a_run_writes_its_exports_and_its_objects_can_be_drawn(cli, folder_set, tmp_path):
    (folder_set / "bottle" / "00.npy").rename(folder_set / "bottle" / "0\x1b[2J.npy")
    (folder_set / "sofa" / "0\x1b[2J.off").write_text("junk")
    command = "evaluate", folder_set, "--model", "pointnet", "--conditions", "exact", "--per-class", 1, "--workers", 0
    _, out, err = cli(*command, "--methods", "fgm")
    exports = tmp_path / "out/exports"
    (_, attacked) = csv.DictReader((exports / "robust-accuracy-by-attack-and-defence.csv").open())
    (case,) = json.loads((tmp_path / "out/summary.json").read_text())["worst_case"]
    assert float(attacked["no defence %"]) == 100 * case["robust_accuracy"]["rate"]
    assert f"pointnet holds on at least {case['held']} of 4 against fgm." in out
    assert ("0?[2J.off" in err, "\x1b" in out) == (True, False)
    # One step of a fixed size says nothing about smaller changes, so it gets dots and no curve.
    assert "<circle" in next(exports.glob("robust-accuracy-against*.svg")).read_text()

    image = np.asarray(advshape.picture("out", object="chair/01.npy", change=True, size=96, captions=False)).astype(int)
    is_warm = (image[..., 0] > image[..., 2] + 30)[:96]
    assert is_warm[:, :96].sum() == 0 < is_warm[:, 96:].sum()
    with pytest.raises(advshape.InputError, match=r"chair/01\.npy"):
        advshape.picture("out", object="chair/1.npy")

    (exports / "mine.csv").write_text("mine")
    cli(*command, "--methods", "none", "--overwrite")
    assert (list(exports.glob("*.svg")), (exports / "mine.csv").read_text()) == ([], "mine")
