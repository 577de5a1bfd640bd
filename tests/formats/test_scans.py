"""PCD, LAS, LiDAR sweeps and NumPy files."""

import io
import struct
import tracemalloc
import zipfile

import laspy
import numpy as np
import pytest

import advshape
from advshape import InputError
from advshape.formats import content
from advshape.formats.npz import open_npz

XYZ = "FIELDS x y z\nSIZE 4 4 4\nTYPE F F F\n"


def saved(save, *arrays, **named):
    buffer = io.BytesIO()
    save(buffer, *arrays, **named)
    return buffer.getvalue()


def rows(points, row="{} {} {}\n"):
    return "".join(row.format(*point) for point in points.tolist())


@pytest.mark.parametrize(
    ("header", "row"),
    [
        (f"VERSION .5\n{XYZ}WIDTH 120\nHEIGHT 1\nPOINTS 120", "{} {} {}\n"),
        ("COLUMNS x y z\nPOINTS 120", "{} {} {}\n"),
        (f"{XYZ}WIDTH\t12\r\n\n# organised\nHEIGHT  10", " {}  {}\t{} \r\n\n"),
        ("FIELDS h x y z\nSIZE 4 4 4 4\nTYPE F F F F\nCOUNT 2 1 1 1\nPOINTS 120", "7 7 {} {} {}\n"),
    ],
)
def test_pcd_with_an_old_header_or_loose_spaces(header, row, load, points):
    assert np.array_equal(load("a.pcd", f"{header}\nDATA ascii\n{rows(points, row)}").points, points)


def test_pcd_with_padding(load, points):
    header = b"FIELDS _ x y _ z\nSIZE 1 4 4 1 8\nTYPE U F F U F\nCOUNT 3 1 1 0 1\nPOINTS 120\nDATA binary\n"
    body = b"".join(struct.pack("<3x2fd", *point) for point in points)
    assert np.array_equal(load("a.pcd", header + body + bytes(4096)).points, points)


def test_pcd_that_disagrees_with_its_header_is_refused(load, points):
    for file, cause in [
        (f"{XYZ}POINTS 100\nDATA ascii\n{rows(points)}".encode(), "more than the 100"),
        (f"{XYZ}POINTS 100\nDATA binary\n".encode() + points.tobytes(), "more than the 100"),
        (f"{XYZ}POINTS 120\nDATA binary_compressed\n".encode() + struct.pack("<II", 1, 2**32 - 1), "describes 1,440"),
        (f"{XYZ}COUNT 1 1\nPOINTS 120\nDATA ascii\n".encode(), "don't agree"),
        (f"{XYZ}WIDTH 100000\nHEIGHT 100000\nDATA ascii\n".encode(), "limit"),
        (f"{XYZ}POINTS 120\nDATA binary_zstd\n".encode(), "binary_zstd"),
    ]:
        with pytest.raises(InputError, match=cause):
            load("a.pcd", file)


def survey(points, point_format):
    las = laspy.create(point_format=point_format)
    las.header.scales = [1e-6] * 3
    las.x, las.y, las.z = points.T.astype(float)
    return las


@pytest.mark.parametrize("suffix", ["las", "laz"])
@pytest.mark.parametrize("point_format", [3, 6])
def test_withheld_and_noise_points_of_a_survey_are_left_out(point_format, suffix, points, tmp_path):
    las = survey(points, point_format)
    las.withheld[:10] = 1
    las.classification[10:20] = 7
    las.write(tmp_path / f"a.{suffix}")
    assert advshape.load_shape(tmp_path / f"a.{suffix}").points == pytest.approx(points[20:], abs=1e-5)


def test_a_survey_with_too_low_a_count_is_refused(load, points):
    file = bytearray(saved(survey(points, 3).write))
    file[107:111] = struct.pack("<I", 100)
    with pytest.raises(InputError, match="more than the 100"):
        load("a.las", file)


def test_a_laz_that_claims_billions_of_chunks_is_refused(load, points):
    file = bytearray(saved(survey(points, 3).write, do_compress=True))
    (points_start,) = struct.unpack_from("<I", file, 96)
    (table,) = struct.unpack_from("<q", file, points_start)
    struct.pack_into("<I", file, table + 4, 2**32 - 1)
    with pytest.raises(InputError, match="compressed points are damaged"):
        load("a.laz", file)


def sweep(points, width):
    others = np.random.default_rng(1).random((len(points), width - 3))
    return np.hstack([points, others]).astype("<f4").tobytes()


@pytest.mark.parametrize(("name", "width"), [("a.bin", 4), ("a.pcd.bin", 5)])
def test_kitti_and_nuscenes_sweeps(name, width, load, points):
    assert np.array_equal(load(name, sweep(points, width)).points, points)


@pytest.mark.parametrize("width", [3, 5, 6])
@pytest.mark.parametrize("offset", [(0, 0, 0), (10, 20, 30)])
def test_a_sweep_of_another_width_is_refused(width, offset, load, points):
    with pytest.raises(InputError, match="rows of 4 float32"):
        load("a.bin", sweep(points + offset, width))


def test_organised_clouds_are_read_and_batches_are_not(load, points, rng):
    assert np.array_equal(load("a.npy", saved(np.save, points.reshape(10, 12, 3))).points, points)
    u, v = np.mgrid[1:2:120j, 1:2:160j]
    channels_first = np.stack([u, v, np.where(u > 1.9, np.nan, u * v)])
    for grid in (channels_first, channels_first.transpose(1, 2, 0)):
        assert len(load("a.npy", saved(np.save, grid)).points) == (u <= 1.9).sum()
    with pytest.raises(InputError, match="batch"):
        load("a.npy", saved(np.save, rng.normal(size=(120, 160, 3))))


def test_open3d_positions(load, points):
    normals = np.tile([0, 0.6, 0.8], (len(points), 1))
    shape = load("a.npz", saved(np.savez, colors=points * 2, positions=points, normals=normals))
    assert np.array_equal(shape.points, points)
    assert shape.normals == pytest.approx(normals)


def test_columns_choose_among_channels_fields_and_arrays(load, points, rng):
    table = np.column_stack([rng.permutation(len(points)), points])
    with pytest.raises(InputError, match='columns="2,3,4"'):
        load("a.npy", saved(np.save, table))
    for shape in (
        load("a.npy", saved(np.save, table), columns="2,3,4"),
        advshape.load_shape(table, columns=np.array([2, 3, 4])),
        load("a.npy", saved(np.save, np.rec.fromarrays(table.T, names="i,a,b,c")), columns="a,b,c"),
        load("a.npz", saved(np.savez, **dict(zip("iabc", table.T, strict=True))), columns="a,b,c"),
        load("a.pcd", f"FIELDS c b a\nPOINTS 120\nDATA ascii\n{rows(points[:, ::-1])}", columns="a,b,c"),
    ):
        assert np.array_equal(shape.points, points)


def test_an_npz_that_lies_about_its_size_is_refused(made_up):
    with pytest.raises(InputError, match=r"declares 12,288,000,000,000 bytes .* holds 0"):
        made_up("lying_set.npz")


def test_a_huge_npz_is_refused_before_it_is_read(tmp_path, monkeypatch):
    monkeypatch.setattr(content, "MAX_POINTS", 1000)
    monkeypatch.setattr(content, "MAX_BYTES", 1000)
    np.savez_compressed(tmp_path / "a.npz", points=np.zeros((1_000_000, 3)))
    load_shape = advshape.load_shape
    tracemalloc.start()
    try:
        with pytest.raises(InputError, match="1,000,000 points"):
            load_shape(tmp_path / "a.npz")
        with pytest.raises(InputError, match="unpacks"), open_npz(tmp_path / "a.npz") as archive:
            archive.read("points")
        assert tracemalloc.get_traced_memory()[1] < 4_000_000
    finally:
        tracemalloc.stop()


def test_an_archive_that_is_no_zip_file_raises_an_input_error(tmp_path):
    (tmp_path / "a.npz").write_text("text")
    with pytest.raises(InputError, match="damaged") as caught, open_npz(tmp_path / "a.npz"):
        pass
    assert isinstance(caught.value.__cause__, zipfile.BadZipFile)


@pytest.mark.parametrize(
    ("name", "columns"),
    [
        *[(name, None) for name in ("old_header.pcd", "loose_spaces.pcd", "zero_count_padding.pcd", "lidar.bin")],
        *[(name, None) for name in ("organised.npy", "open3d_positions.npz", "wide_property.ply", "lidar_columns.csv")],
        ("unordered_ids.txt", "2,3,4"),
        ("grid_columns.xyz", "3,4,5"),
    ],
)
def test_one_scan_in_ten_files(name, columns, data):
    folder = data / "user_files/more"
    expected = np.loadtxt(folder / "plain_chair.xyz")
    unit = 100 if name.startswith("lidar") else 1
    assert advshape.load_shape(folder / name, columns=columns).points * unit == pytest.approx(expected, abs=1e-3)
    if columns:
        with pytest.raises(InputError, match=f'columns="{columns}"'):
            advshape.load_shape(folder / name)
