import numpy as np
import pytest

import advshape

POINTS = np.random.default_rng(0).uniform(-50, 50, (60, 3)).round(3)


def lines(row):
    return "".join(row.format(i=i, x=x, y=y, z=z) + "\n" for i, (x, y, z) in enumerate(POINTS))


def load(tmp_path, text, name="cloud.txt"):
    (tmp_path / name).write_bytes(text.encode())
    return advshape.load_shape(tmp_path / name)


CLEAN = {
    "spaces": lines("  {x}   {y} {z} "),
    "tabs": lines("{x}\t{y}\t{z}"),
    "commas": lines("{x}, {y}, {z},"),
    "decimal commas": lines("{x};{y};{z}").replace(".", ","),
    "decimal commas and spaces": lines("{x} {y} {z}").replace(".", ","),
    "quoted decimal commas": lines('"{x}","{y}","{z}"').replace(".", ","),
    "spreadsheet": "\ufeffScan 3;;\n;;\nX;Y;Z\n" + lines("{x};{y};{z}") + ";;\nEnd of export;;\n",
    "windows": lines("{x} {y} {z}").replace("\n", "\r\n"),
    "count line": "60\n" + lines("{x} {y} {z} -1200 10 20 30"),
    "comments": "# scan of 1 2 3\n" + lines("{x} {y} {z}") + "\n# done\n",
    "reordered": "Intensity,Z [mm],X (mm),Y_mm\n" + lines("7,{z},{x},{y}"),
    "spaced units": "X [m] Y [m] Z [m]\n" + lines("{x} {y} {z}"),
    "pandas": ",x,y,z\n" + lines("{i},{x},{y},{z}"),
    "pandas without names": "0,1,2\n" + lines("{x},{y},{z}"),
    "R": '"x" "y" "z"\n' + lines('"{i}" {x} {y} {z}'),
    "unnamed index": lines("{i} {x} {y} {z}"),
    "point names": lines("P{i},{x},{y},{z},kerb"),
    "survey": "time,Northing,Easting,Elevation\n" + lines("0.5,{y},{x},{z}"),
    "colours": lines("{x} {y} {z} 0.2 0.4 0.6"),
    "missed returns": lines("{x},{y},{z}") + "nan,nan,nan\n0,0,0\n0,0,0\n1,,\ninf,1,1\n",
}


@pytest.mark.parametrize("name", CLEAN)
def test_text_as_users_save_it(name, tmp_path):
    shape = load(tmp_path, CLEAN[name])
    assert np.array_equal(shape.points, POINTS)
    assert shape.normals is None


@pytest.mark.parametrize(
    "text",
    [
        lines("{x} {y} {z} 0 0.6 0.8"),
        lines("{x} {y} {z} 200 100 50 0 0.6 0.8"),
        "//X Y Z Nz Ny Nx R G B\n" + lines("{x} {y} {z} 8 6 0 1 0 0"),
    ],
)
def test_normals_are_found(text, tmp_path):
    assert load(tmp_path, text).normals == pytest.approx(np.tile([0, 0.6, 0.8], (60, 1)))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (lines("{x},{y}"), "only 2 column"),
        (lines("{i},{x},{y}"), "row number"),
        ("x,y,intensity\n" + lines("{x},{y},{z}"), "no z"),
        ("time,a,b,c\n" + lines("0.5,{x},{y},{z}"), "unclear which"),
        ("x,y,z\nabout 1,2,3\n" + lines("{x},{y},{z}"), "line 2"),
        (lines("{x:.3f},{y:.3f},{z:.3f}").replace(".", ","), "commas both"),
        (lines("{x} {y} {z}") + "1.0 2.0 oops\n", "line 61"),
        (lines("{x} {y} {z}") + "1.0 2.", "line 61"),
        ("100\n" + lines("{x} {y} {z}"), "cut short"),
        ("Dear all,\nthe scan follows.\n", "no rows"),
    ],
)
def test_what_is_unclear_is_refused_with_its_cause(text, message, tmp_path):
    with pytest.raises(advshape.InputError, match=f"cloud.pts: .*{message}"):
        load(tmp_path, text, "cloud.pts")
