import json
import tarfile
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import advshape


def ink(image):
    return np.asarray(image).min(2) < 175


def test_a_shape_stands_upright_whatever_its_axis_and_form(rng):
    bottle = advshape.load_shape("bottle")
    lying = bottle.sample(5000, rng).points[:, [0, 2, 1]]
    solid, cloud, wrong = (
        ink(advshape.picture(shape, size=128, captions=False, up=up))
        for shape, up in ((bottle, None), (lying, "y"), (lying, "z"))
    )
    assert solid.any(1).sum() > 3 * solid.any(0).sum()
    assert (solid & cloud).sum() > 0.6 * (solid | cloud).sum()
    assert (solid & wrong).sum() < 0.3 * (solid | wrong).sum()


def test_an_old_result_is_drawn_clean_beside_adversarial_from_each_side(cli, tmp_path):
    with tarfile.open(Path(__file__).parents[1] / "stored/format-1.tar.xz") as stored:
        stored.extractall(tmp_path, filter="data")
    status, out, _ = cli("picture", "result", "--change", "--views", 3, "--size", 96, "--no-captions", "--json")
    image = np.asarray(Image.open(json.loads(out)["file"])).astype(int)
    is_warm = image[..., 0] > image[..., 2] + 30
    assert (status, image.shape[1]) == (0, 3 * 96)
    assert is_warm[:96].sum() == 0 < is_warm[96:192].sum()
    assert (image[96:192, :96] != image[96:192, 96:192]).any()


def test_a_gallery_has_every_object():
    image = ink(advshape.picture(["chair", "cup", "sofa", "bowl"], size=64, captions=False))
    assert image.shape == (128, 128)
    assert len({image[y : y + 64, x : x + 64].sum() for y in (0, 64) for x in (0, 64)} - {0}) == 4


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["chair"], "--overwrite"),
        (["chair", "--out", "chair.stl"], ".png"),
        (["chair", "--overwrite", "--change"], "needs a result"),
        (["chair", "--overwrite", "--views", "0"], "--views"),
        ([".", "--overwrite"], "not a result folder"),
    ],
)
def test_a_wrong_call_loses_nothing(cli, arguments, message):
    Path("picture.png").write_text("mine")
    status, _, error = cli("picture", *arguments)
    assert (status, message in error, Path("picture.png").read_text()) == (2, True, "mine")
