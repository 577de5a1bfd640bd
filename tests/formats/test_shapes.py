import struct
import tempfile
from pathlib import Path

import laspy
import numpy as np
import pypcd4
import pytest
import torch
import trimesh
from hypothesis import given
from hypothesis import strategies as st

import advshape
from advshape.formats import ply
from advshape.formats.clouds import save_cloud
from advshape.geometry.axes import to_z_up
from advshape.geometry.cloud import Cloud
from advshape.geometry.mesh import unit

BOX = trimesh.creation.box((1, 2, 3)).subdivide().apply_translation([5, 6, 7])
POINTS = np.random.default_rng(0).uniform(1, 9, (100, 3)).astype(np.float32)
MESH_FILES = {
    "a.off": BOX.export(file_type="off").encode(),
    "a.obj": BOX.export(file_type="obj").encode(),
    "a.STL": BOX.export(file_type="stl"),
    "solid.stl": b"solid" + BOX.export(file_type="stl")[5:],
    "text.stl": BOX.export(file_type="stl_ascii").encode(),
    "a.ply": BOX.export(file_type="ply"),
    "text.ply": BOX.export(file_type="ply", encoding="ascii"),
    "a.glb": BOX.export(file_type="glb"),
    "a.3mf": BOX.export(file_type="3mf"),
}


def load(folder, name, content):
    (Path(folder) / name).write_bytes(content)
    return advshape.load_shape(Path(folder) / name)


def write_las(path):
    survey = laspy.create()
    survey.header.scales = [1e-6] * 3
    survey.x, survey.y, survey.z = POINTS.T.astype(float)
    survey.write(path)


def pcd_writer(encoding):
    return lambda path: pypcd4.PointCloud.from_xyz_points(POINTS).save(path, encoding)


CLOUD_WRITERS = {
    "a.las": write_las,
    "a.laz": write_las,
    **{f"{encoding.value}.pcd": pcd_writer(encoding) for encoding in list(pypcd4.Encoding)[:3]},
    "a.npy": lambda path: np.save(path, POINTS),
    "channels_first.npy": lambda path: np.save(path, POINTS.T[None]),
    "a.npz": lambda path: np.savez(path, colours=POINTS * 2, points=POINTS),
    "a.ply": lambda path: trimesh.PointCloud(POINTS).export(path),
}


@pytest.mark.parametrize("name", MESH_FILES)
def test_meshes_load_whole(name, tmp_path):
    shape = load(tmp_path, name, MESH_FILES[name])
    assert (shape.mesh.area, shape.mesh.volume) == pytest.approx((22, 6))
    assert shape.mesh.centroid == pytest.approx([5, 6, 7])
    assert shape.up == {"a.glb": "y", "a.3mf": "z"}.get(name)


@pytest.mark.parametrize("name", CLOUD_WRITERS)
def test_clouds_load_whole_and_are_refused_when_cut_short(name, tmp_path):
    CLOUD_WRITERS[name](tmp_path / name)
    assert advshape.load_shape(tmp_path / name).points == pytest.approx(POINTS, abs=1e-5)
    content = (tmp_path / name).read_bytes()
    with pytest.raises(advshape.InputError, match=name):
        load(tmp_path, name, content[: len(content) * 3 // 4])


@pytest.mark.parametrize("name", [name for name in MESH_FILES if name != "a.obj"])
@pytest.mark.parametrize("share", [0.4, 0.9])
def test_meshes_that_are_cut_short_are_refused(name, share, tmp_path):
    with pytest.raises(advshape.InputError, match=name):
        load(tmp_path, name, MESH_FILES[name][: int(share * len(MESH_FILES[name]))])


@given(st.integers(0, 999), st.sampled_from([".ply", ".npy", ".xyz", ".csv"]), st.sampled_from([0, 5e6]))
def test_written_clouds_read_back_also_at_survey_coordinates(seed, suffix, offset):
    points = np.random.default_rng(seed).normal(size=(50, 3)) + offset
    with tempfile.TemporaryDirectory() as folder:
        save_cloud(Path(folder) / f"a{suffix}", Cloud(points, unit(points)), "y")
        assert advshape.load_shape(Path(folder) / f"a{suffix}").points == pytest.approx(points, abs=1e-5, rel=0)


def test_our_ply_keeps_its_normals_and_up_axis(tmp_path):
    ply.write(tmp_path / "a.ply", Cloud(POINTS, unit(POINTS)), "y")
    shape = advshape.load_shape(tmp_path / "a.ply")
    assert shape.normals == pytest.approx(unit(POINTS))
    assert (shape.up, advshape.load_shape(tmp_path / "a.ply", up="x").up) == ("y", "x")


@pytest.mark.parametrize("up", ["x", "y", "z", "-x", "-y", "-z"])
def test_each_up_axis_is_a_rotation_that_our_ply_records(up, tmp_path):
    direction = np.eye(3)["xyz".index(up[-1])] * (-1 if up.startswith("-") else 1)
    assert (to_z_up(up) @ direction).tolist() == [0, 0, 1]
    assert np.linalg.det(to_z_up(up)) == pytest.approx(1)
    save_cloud(tmp_path / "a.ply", Cloud(POINTS, unit(POINTS)), up)
    assert advshape.load_shape(tmp_path / "a.ply").up == up


def test_a_chair_with_y_down_stands_upright(data, victim):
    assert advshape.classify(victim, data / "user_files/more/y_down.ply", up="-y").label == "chair"


def test_columns_are_not_ignored_where_there_are_none(tmp_path):
    (tmp_path / "a.stl").write_bytes(MESH_FILES["a.STL"])
    for source in (tmp_path / "a.stl", "chair", BOX):
        with pytest.raises(advshape.InputError, match="Leave out columns="):
            advshape.load_shape(source, columns="1,2,3")


@pytest.mark.parametrize(("order", "name"), [("<", "little"), (">", "big")])
def test_binary_ply_may_mix_triangles_and_quads(order, name, tmp_path):
    header = f"ply\nformat binary_{name}_endian 1.0\nelement vertex 5\nproperty float x\nproperty float y\n"
    header += (
        "property float z\nelement face 2\nproperty list uchar int vertex_indices\nproperty uchar red\nend_header\n"
    )
    body = struct.pack(f"{order}15f", 0, 0, 0, 1, 0, 0, 1, 1, 0, 0, 1, 0, 0, 0, 2)
    body += struct.pack(f"{order}B3iBB4iB", 3, 0, 1, 4, 9, 4, 0, 1, 2, 3, 9)
    assert load(tmp_path, "a.ply", header.encode() + body).mesh.area == pytest.approx(2)


def test_obj_with_negative_indices_across_objects_and_a_concave_face(tmp_path):
    text = "o ell\nv 2 0 0\nv 2 1 0\nv 1 1 0\nv 1 2 0\nv 0 2 0\nv 0 0 0\nf -6 -5 -4 -3 -2 -1\n"
    text += "o flap\nv 0 0 5\nv 1 0 5\nv 0 1 5\nf -3/1/1 -2//1 \\\n -1\n"
    assert load(tmp_path, "a.obj", text.encode()).mesh.area == pytest.approx(3.5)


def test_off_with_a_glued_header_comments_and_colours(tmp_path):
    text = "COFF4 1 0\n# a square\n" + "".join(f"{x} {y} 0 9 9 9 9\n" for x, y in [(0, 0), (2, 0), (2, 2), (0, 2)])
    assert load(tmp_path, "a.off", (text + "\n4 0 1 2 3 255 0 0\n").encode()).mesh.area == 4


def test_a_scene_is_read_with_its_parts_in_place(tmp_path):
    scene = trimesh.Scene()
    for height in (0, 10):
        scene.add_geometry(BOX, transform=trimesh.transformations.translation_matrix([0, height, 0]))
    for shape in (advshape.load_shape(scene), load(tmp_path, "a.glb", scene.export(file_type="glb"))):
        assert np.ptp(shape.points, axis=0) == pytest.approx([1, 12, 3])


@pytest.mark.parametrize(
    "source", [POINTS.T, POINTS.tolist(), torch.tensor(POINTS).requires_grad_(), trimesh.PointCloud(POINTS)]
)
def test_objects_in_memory(source):
    assert np.array_equal(advshape.load_shape(source).points, POINTS)


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.stl", b"", "empty"),
        ("a.stl", b"<!DOCTYPE html><p>Not found", "web page"),
        ("a.ply", b"version https://git-lfs.github.com/spec/v1", "Git LFS"),
        ("a.off", b"OFF\n2000000000 1 0\n", "limit"),
        ("a.off", b"OFF\n3 1 0\n0 0 0\n1 0 0\n0 1 0\n3 0 1 7\n", "vertex 7"),
        ("a.off", b"OFF\n3 1 0\n0 0 0\n1 0 0\n0 nan 0\n3 0 1 2\n", "finite"),
        ("a.off", b"OFF\n3 1 0\n0 0 0\n1 0 0\n2 0 0\n3 0 1 2\n", "no area"),
        ("a.ply", b"ply\nproperty float x\n", "header line 'property float x'"),
        ("a.ply", b"ply\nelement vertex 1\nproperty object x\n", "header line 'property object x'"),
        ("a.obj", b"v 0 0 0\nf 1 1 99999999999999999999\n", "read the line"),
        ("a.ply", MESH_FILES["a.ply"].replace(b"vertex_indices", b"corners"), "no list of vertex indices"),
        ("a.xyz", b"0 1 2\n", "too few"),
        ("a.xyz", b"1 2 3\n4 5 7\n", "too few"),
        ("a.xyz", b"1 2 3\n" * 50, "same place"),
        ("a.xyz", b"1 2 3\n2 4 6\n" * 50, "one line"),
        ("a.step", b"ISO-10303", "not a known format"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_unusable_files_are_refused_with_their_name_and_the_cause(name, content, message, tmp_path):
    with pytest.raises(advshape.InputError, match=f"{name}: .*{message}"):
        load(tmp_path, name, content)


def test_arrays_are_never_unpickled(tmp_path):
    np.save(tmp_path / "a.npy", POINTS.astype(object))
    np.savez(tmp_path / "a.npz", POINTS.astype(object))
    for name in ("a.npy", "a.npz"):
        with pytest.raises(advshape.InputError, match=r"(?i)object"):
            advshape.load_shape(tmp_path / name)


def test_files_from_22_tools_are_all_chairs(data, victim):
    predictions = advshape.classify(victim, sorted(data.glob("user_files/readable/*")))
    assert [prediction.label for prediction in predictions] == ["chair"] * 22


def test_public_files_load_whole(data):
    counts = {"bun000.ply": 40256, "lamppost.pcd": 1771, "milk.pcd": 12575}
    assert {name: len(advshape.load_shape(data / "public_files" / name).points) for name in counts} == counts
    assert advshape.load_shape(data / "modelnet40_normal_resampled/night_stand/night_stand_0080.txt").up == "y"
