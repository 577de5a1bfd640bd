"""PLY, STL, OBJ and OFF."""

import struct

import numpy as np
import pytest
import trimesh

import advshape
from advshape import InputError
from advshape.formats import stl

BOX = trimesh.creation.box((1, 2, 3))
VERTICES = "element vertex 4\nproperty float x\nproperty float y\nproperty float z\n"
SQUARE = [("fff", point) for point in [(0, 0, 0), (2, 0, 0), (2, 2, 0), (0, 2, 0)]]
CORNERS = "property list uchar int vertex_indices\n"
ENCODINGS = ["ascii", "binary_little_endian", "binary_big_endian"]


def ply(header, rows, encoding="ascii"):
    start = f"ply\nformat {encoding} 1.0\n{header}end_header\n".encode()
    if encoding == "ascii":
        return start + "".join(" ".join(map(str, values)) + "\n" for _, values in rows).encode()
    order = ">" if "big" in encoding else "<"
    return start + b"".join(struct.pack(order + layout, *values) for layout, values in rows)


@pytest.mark.parametrize("name", ["triangle_strips.ply", "low_count.stl", "spaced_keyword.stl"])
def test_the_whole_chair_is_read(name, made_up, assert_chair):
    assert_chair(made_up(name))


@pytest.mark.parametrize("encoding", ENCODINGS)
def test_ply_strips_restart_and_face_one_way(encoding, load):
    rows = [*SQUARE, ("9i", (8, 0, 1, 2, -1, 3, 0, 2, 1)), ("4i", (3, 0, 2, 3))]
    shape = load("a.ply", ply(f"{VERTICES}element tristrips 2\nproperty list int int vertex_indices\n", rows, encoding))
    assert shape.mesh.face_normals.tolist() == [[0, 0, 1]] * 4


@pytest.mark.parametrize("encoding", ENCODINGS)
def test_ply_with_other_lists_first_and_wide_properties(encoding, load):
    header = "element vertex 4\nproperty list uchar uchar views\nproperty float z\nproperty uint64 label\n"
    header += f"property half x\nproperty int64 y\nelement face 2\nproperty list uchar float texcoord\n{CORNERS}"
    rows = [(f"B{n}BfQeq", (n, *[9] * n, z, 2**60, x, y)) for n, (_, (x, y, z)) in enumerate(SQUARE)]
    rows += [("B2fB3i", (2, 0.5, 0.5, 3, 0, 1, 2)), ("BB3i", (0, 3, 0, 2, 3))]
    shape = load("a.ply", ply(header, rows, encoding))
    assert shape.points.tolist() == [list(point) for _, point in SQUARE]
    assert shape.mesh.area == 4


@pytest.mark.parametrize("tail", [b"\n", bytes(500), b"Exported by a program that signs its files. " * 5])
def test_what_follows_an_stls_faces_is_not_a_face(tail, load):
    assert load("a.stl", BOX.export(file_type="stl") + tail).mesh.area == 22


def test_text_stl_with_spaced_keywords_and_two_solids_across_blocks(load, monkeypatch):
    monkeypatch.setattr(stl, "_BLOCK_BYTES", 333)
    text = BOX.export(file_type="stl_ascii").upper().replace("END", "END ")
    assert load("a.stl", f"{text}\n{text}").mesh.area == 44


TRIANGLES = [("B3i", (3, 0, 1, 2)), ("B3i", (3, 0, 2, 3))]
LOW_COUNT = f"{VERTICES}element face 1\n{CORNERS}"
POINTS = "v 0 0 0\nv 1 0 0\nv 0 1 0\n"


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        *[("a.ply", ply(LOW_COUNT, SQUARE + TRIANGLES, encoding), "more than the 1 face") for encoding in ENCODINGS],
        ("a.ply", ply("element vertex 9\nproperty uint packed_position\n", []), "compressed Gaussian splats"),
        ("a.ply", ply(f"{VERTICES}element cell 2\n{CORNERS}", SQUARE + TRIANGLES), "'cell' elements"),
        ("a.ply", ply(f"{VERTICES}element edge 1\nproperty int vertex1\n", SQUARE), "only lines"),
        ("a.ply", ply(VERTICES, [*SQUARE[:3], ("", (1, "oops", 3))]), "line '1 oops 3'"),
        ("a.off", "OFF\n3 1 0\n0 0 0\n1 0 0\n0 1 0\n3 0 1 2\n3 2 1 0\n", "more than"),
        ("a.off", "OFF BINARY\n", "binary OFF"),
        ("a.stl", BOX.export(file_type="stl") * 2, "more than the 12 faces"),
        ("a.obj", POINTS + "l 1 2 3\n", "only lines"),
        ("a.obj", POINTS + "f 1 2 3\nsurf 0 1 0 1 1 2 3\n", "NURBS"),
        *[(f"a.{suffix}", POINTS.encode("utf-16"), "UTF-16") for suffix in ("obj", "stl", "off", "ply", "xyz", "pcd")],
    ],
    ids=lambda value: value if isinstance(value, str) and len(value) < 30 else "",
)
def test_what_is_not_supported_is_refused_by_name(name, content, cause, load):
    with pytest.raises(InputError, match=cause):
        load(name, content)


def test_utf16_is_refused_with_what_to_do(made_up):
    with pytest.raises(InputError, match="Save it as UTF-8"):
        made_up("utf16.obj")


@pytest.mark.parametrize("suffix", ["obj", "off", "stl", "3mf", "glb"])
def test_the_limit_on_faces_holds_in_every_format(suffix, load, monkeypatch):
    monkeypatch.setattr("advshape.formats.content.MAX_FACES", 11)
    with pytest.raises(InputError, match="12 faces or more; the limit is 11"):
        load(f"a.{suffix}", BOX.export(file_type=suffix))


def test_a_mirrored_part_of_a_scene_in_memory_keeps_its_volume():
    scene = trimesh.Scene()
    scene.add_geometry(BOX, transform=np.diag([-1.0, 1, 1, 1]))
    assert advshape.load_shape(scene).mesh.volume == pytest.approx(6)


@pytest.mark.parametrize("corner", ["{}", "{}/1", "{}//1", "{}/1/1"])
@pytest.mark.parametrize("last", ["", "f 1 1 1 1\n"])
def test_long_runs_of_obj_faces_with_textures_and_negative_indices(corner, last, load):
    mesh = BOX.subdivide()
    vertices = "".join(f"v {x} {y} {z} 0.5 0.5 0.5\n" for x, y, z in mesh.vertices)
    faces = "".join(f"f {' '.join(map(corner.format, face))}\n" for face in mesh.faces - len(mesh.vertices))
    assert load("a.obj", (vertices + faces + last) * 2).mesh.volume == pytest.approx(12)
