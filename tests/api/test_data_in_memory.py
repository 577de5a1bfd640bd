"""Data as people hold it, and what can be found out from its labels."""

import numpy as np
import pytest
import torch
from torch import nn
from torch.utils.data import TensorDataset

import advshape
from advshape.geometry.axes import to_z_up

CLEAN = {"models": "pointnet", "methods": "none", "workers": 0}


@pytest.mark.parametrize("up", ["y", "z"])
@pytest.mark.parametrize(
    "held",
    [
        lambda clouds, names, numbers: (clouds, numbers),
        lambda clouds, names, numbers: (torch.tensor(clouds).mT, torch.tensor(numbers)[:, None]),
        lambda clouds, names, numbers: ([cloud[: 900 + row] for row, cloud in enumerate(clouds)], names),
        lambda clouds, names, numbers: TensorDataset(torch.tensor(clouds), torch.tensor(numbers)),
        lambda clouds, names, numbers: [{"points": c, "label": n} for c, n in zip(clouds, numbers, strict=True)],
    ],
    ids=["arrays", "tensors, channels first", "lists", "Dataset", "dicts"],
)
def test_arrays_and_datasets_are_evaluated_whichever_way_is_up(clouds, tmp_path, held, up):
    names, points = clouds
    data = held(points @ to_z_up(up), names, [advshape.MODELNET40.index(name) for name in names])
    done = advshape.evaluate(data, tmp_path / "out", only="Chair,sofa", **CLEAN)
    assert [(row["label"], row["clean_answer"]) for row in done.rows] == [("chair", "chair"), ("sofa", "sofa")] * 3


@pytest.mark.parametrize(
    ("data", "options", "message"),
    [
        (np.zeros((4, 64, 3)), {}, "clouds and their labels"),
        ((np.zeros((4, 64, 3)), [1, 2]), {}, "4 clouds, but 2 labels"),
        ((np.zeros((1, 64, 3)), [77]), {}, "count in the 40 classes"),
        ((np.zeros((1, 64, 3)), ["chair"]), {"only": "chiar", "up": "z"}, "Did you mean 'chair'"),
    ],
)
def test_mistakes_in_data_are_named(tmp_path, data, options, message):
    with pytest.raises(advshape.InputError, match=message):
        advshape.evaluate(data, tmp_path / "out", **CLEAN, **options)


class Facing(nn.Module):
    """Knows an object only if it is wider along x than along y, with z up."""

    def __init__(self, network):
        super().__init__()
        self.network = network

    def forward(self, clouds):
        spread = clouds.std(1)
        return (
            self.network(clouds @ torch.tensor(to_z_up("y")).float()) * (spread[:, :1] - spread[:, 1:2] + 0.01).sign()
        )


def test_the_models_up_axis_and_front_are_found(quick_victim, clouds, tmp_path):
    names, points = clouds
    rows = [row for row, name in enumerate(names) if name in ("sofa", "monitor")]
    sideways = points[rows] @ np.array([[0, 1, 0], [-1, 0, 0], [0, 0, 1]]), [names[row] for row in rows]
    victim = advshape.Victim(Facing(quick_victim.module).eval(), quick_victim.classes, any_heading=False)
    with pytest.raises(advshape.InputError, match="""up="z" front=90"""):
        advshape.evaluate(sideways, tmp_path / "out", models=victim, methods="pgd", up="z", workers=0)


def test_results_and_evaluations_show_themselves_in_a_notebook(clouds, tmp_path):
    done = advshape.evaluate((clouds[1], clouds[0]), tmp_path / "out", up="z", **CLEAN)
    result = advshape.attack("pointnet", clouds[1][0], method="pgd", protocol="benchmark")
    for shown, text in ((done, "12 of 12 clean objects"), (result, "The model is fooled")):
        assert shown._repr_html_().startswith("<iframe srcdoc=") and text in shown._repr_html_()


def test_a_users_model_is_drawn_for_only_until_it_is_clearly_fooled(quick_victim):
    victim = advshape.Victim(nn.Sequential(quick_victim.module).eval(), quick_victim.classes, any_heading=True)
    draws = [
        advshape.attack(victim, "bottle", method="knn:rate=0.01", steps=steps, points_only=True, draws=asked)
        .verdicts["points"]
        .draws
        for steps, asked in ((300, None), (0, None), (300, 24))
    ]
    assert draws == [8, 16, 24]


def test_columns_and_negative_axes_on_the_command_line(cli, clouds):
    rows = clouds[1][1] @ to_z_up("-y")
    np.savetxt("scan.txt", np.column_stack([np.arange(1024)[::-1] * 7 % 1031, rows]))
    assert cli("classify", "scan.txt", "--up", "-y")[0] == 2
    assert cli("classify", "scan.txt", "--up", "-y", "--columns", "2,3,4")[1].startswith("scan.txt: chair")
