import numpy as np
import pytest

import advshape

POINTS = np.random.default_rng(0).uniform(-50, 50, (60, 3)).round(3)


def lines(row):
    return "".join(
        row.format(i=i, x=x, y=y, z=z, id=i * 7 % 60, column=i % 10, row=i // 10, track=" 4 2" * (i % 7)) + "\n"
        for i, (x, y, z) in enumerate(POINTS)
    )


def load(tmp_path, text, name="cloud.txt", columns=None):
    (tmp_path / name).write_bytes(text.encode())
    return advshape.load_shape(tmp_path / name, columns=columns)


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
    "VeloView": '"intensity","azimuth","Points_m_XYZ:0","Points_m_XYZ:1","Points_m_XYZ:2"\n'
    + lines("7,{i},{x},{y},{z}"),
    "a stem": "t,lidarX,lidarY,lidarZ,vx,vy,vz\n" + lines("0.5,{x},{y},{z},1,2,3"),
    "numbered names": "V1,V2,V3,V4\n" + lines("{x},{y},{z},7"),
    "COLMAP": "# POINT3D_ID, X, Y, Z, ERROR, TRACK[] as (IMAGE_ID, POINT2D_IDX)\n"
    + lines("{id} {x} {y} {z} 0.5{track}"),
    "ragged": lines("{x} {y} {z} 7{track}"),
    "a sentence": "points in x y z\n" + lines("{x} {y} {z} 200 100 50"),
    "a title of four words": "Scan of the chair\n" + lines("{x},{y},{z},7"),
    "an index with decimals": lines("{i}.0 {x} {y} {z}"),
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
        ("intensity a b c\n" + lines("0.5 {x} {y} {z}"), "unclear which.*columns="),
        ("range,azimuth,elevation\n" + lines("{x},{y},{z}"), "Cartesian"),
        ("x1,y1,z1,x2,y2,z2\n" + lines("{x},{y},{z},1,2,3"), "unclear which"),
        (lines("{id} {x} {y} {z}{track}"), 'ids.*columns="2,3,4"'),
        (lines("{id} {x:.0f} {y:.0f} {z:.0f}"), 'ids.*columns="2,3,4"'),
        (lines("{column} {row} {x} {y} {z} 9 9 9"), 'row or column numbers.*columns="3,4,5"'),
        (lines("{column} {row} {x:.0f} {y:.0f} {z:.0f}"), 'row or column numbers.*columns="3,4,5"'),
        (lines("1700000{i:03}.5 {x} {y} {z}"), 'times.*columns="2,3,4"'),
        ("x,y,z\n" + lines("{x},{y},"), "column 3, which should hold z, is empty"),
        ("x,y,z,intensity\n" + lines("{x},,{z},7"), "column 2, which should hold y, is empty"),
        (lines("{x},{y},,0.5"), "column 3, among the coordinates, is empty"),
        (lines("{x},,{z}"), "column 2 is empty"),
        ("about 1.5,2.5,3.5\n" + lines("{x},{y},{z}"), "line 1"),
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


@pytest.mark.parametrize(
    ("text", "columns"),
    [
        (lines("{id} {x} {y} {z}{track}"), "2,3,4"),
        ("name;c;b;a\n" + lines("P{i};{z};{y};{x}"), [4, 3, 2]),
        ("A title\ntime,a_m,B_m,c_m\n" + lines("0.5,{x},{y},{z}"), "a_m, b_m, c_m"),
        ("# t [s] a [m] b [m] c [m]\n" + lines("0.5 {x} {y} {z}"), ("a [m]", "b", 4)),
        ("z,y,x\n" + lines("{x},{y},{z}"), "1,2,3"),
    ],
    ids=lambda value: "" if "\n" in value else str(value),
)
def test_columns_are_chosen_by_number_or_name(text, columns, tmp_path):
    assert np.array_equal(load(tmp_path, text, columns=columns).points, POINTS)


def test_six_columns_give_normals(tmp_path):
    shape = load(tmp_path, lines("0 3 4 {x} {y} {z}"), columns="4,5,6,1,2,3")
    assert shape.normals == pytest.approx(np.tile([0, 0.6, 0.8], (60, 1)))


def test_whole_coordinates_before_normals_or_colours_are_coordinates(tmp_path):
    for rest, name in [("0.48 0.6 0.64", "a.txt"), ("200 100 50", "a.txt"), ("0.2 0.4 0.6", "a.xyzrgb")]:
        assert np.array_equal(load(tmp_path, lines("{x:.0f} {y:.0f} {z:.0f} " + rest), name).points, POINTS.round())


@pytest.mark.parametrize(
    ("columns", "message"),
    [
        ("1,2", "three different"),
        ("1,1,2", "three different"),
        ("a,1,2", "twice"),
        ("0,1,2", "counts from 1"),
        ("2,3,4", "column 4, but it has 3"),
        ("a,b,d", "'d'.*It has a, b, c"),
    ],
)
def test_a_wrong_choice_of_columns_is_explained(columns, message, tmp_path):
    with pytest.raises(advshape.InputError, match=message):
        load(tmp_path, "a,b,c\n" + lines("{x},{y},{z}"), columns=columns)
