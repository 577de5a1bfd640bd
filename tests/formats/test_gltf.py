import base64
import json

import numpy as np
import pytest
import trimesh

import advshape
from advshape import InputError

CUBE = trimesh.creation.box(bounds=[[0, 0, 0], [1, 1, 1]])
QUARTER_TURN_ABOUT_Z = [0, 0, 0.5**0.5, 0.5**0.5]


def document(nodes=({"mesh": 0},), primitive=None, arrays=(), **others):
    """Accessor 0 is the cube's vertices, 1 its indices, and `arrays` follow."""
    data = b""
    views = []
    accessors = []
    for array in (CUBE.vertices, CUBE.faces.reshape(-1, 1), *map(np.array, arrays)):
        is_float = array.dtype.kind == "f"
        packed = array.astype("<f4" if is_float else "<u2").tobytes()
        kind = {1: "SCALAR", 3: "VEC3", 4: "VEC4", 16: "MAT4"}[array.shape[1]]
        component = 5126 if is_float else 5123
        accessors.append({"bufferView": len(views), "componentType": component, "count": len(array), "type": kind})
        views.append({"buffer": 0, "byteOffset": len(data), "byteLength": len(packed)})
        data += packed
    return {
        "asset": {"version": "2.0"},
        "scenes": [{"nodes": [0]}],
        "nodes": list(nodes),
        "meshes": [{"primitives": [{"attributes": {"POSITION": 0}, "indices": 1} | (primitive or {})]}],
        "accessors": accessors,
        "bufferViews": views,
        "buffers": [{"byteLength": len(data), "uri": "data:;base64," + base64.b64encode(data).decode()}],
    } | others


@pytest.fixture
def read(load):
    return lambda *arguments, **options: load("a.gltf", json.dumps(document(*arguments, **options)))


@pytest.mark.parametrize(
    "name", ["quantized.glb", "instanced.glb", "triangle_fans.glb", "sparse.glb", "skinned.glb", "text_gltf.gltf"]
)
def test_the_chair_is_what_a_viewer_shows(name, made_up, assert_chair):
    assert_chair(made_up(name))


def test_transforms_apply_in_order_and_a_mirror_keeps_the_volume(read):
    parent = {"children": [1], "translation": [0, 0, 7], "rotation": QUARTER_TURN_ABOUT_Z, "scale": [-2, 1, 1]}
    shape = read([parent, {"mesh": 0, "translation": [5, 0, 0]}])
    assert shape.mesh.volume == pytest.approx(2)
    assert shape.points.min(0) == pytest.approx([-1, -12, 7])


def test_instances_are_placed_inside_their_node(read):
    instancing = {"EXT_mesh_gpu_instancing": {"attributes": {"TRANSLATION": 2, "SCALE": 3}}}
    arrays = [[[0.0, 0, 0], [5, 0, 0]], [[1.0, 1, 1], [-1, 1, 1]]]
    shape = read([{"mesh": 0, "scale": [2, 1, 1], "extensions": instancing}], arrays=arrays)
    assert (shape.mesh.volume, shape.points.max()) == pytest.approx((4, 10))


@pytest.mark.parametrize(("node", "volume"), [({}, 1.5**3), ({"weights": [1]}, 8)])
def test_default_morphs_apply(node, volume, read):
    primitive = {"attributes": {"POSITION": 0}, "indices": 1, "targets": [{"POSITION": 0}]}
    shape = read([{"mesh": 0} | node], meshes=[{"primitives": [primitive], "weights": [0.5]}])
    assert shape.mesh.volume == pytest.approx(volume)


def test_a_skin_is_posed_by_its_joints_alone(read):
    nodes = [{"mesh": 0, "skin": 0, "scale": [9, 9, 9]}, {"children": [2]}, {"translation": [0, 0, 4]}]
    is_top = CUBE.vertices[:, 2:]
    arrays = [np.tile([0, 1, 0, 0], (8, 1)), [1, 0, 0, 0] + is_top * [-0.5, 0.5, 0, 0]]
    attributes = {"attributes": {"POSITION": 0, "JOINTS_0": 2, "WEIGHTS_0": 3}}
    shape = read(nodes, attributes, arrays, skins=[{"joints": [1, 2]}])
    assert np.ptp(shape.points, axis=0) == pytest.approx([1, 1, 3])


def test_all_triangles_of_a_strip_face_one_way(read):
    ribbon = [[x, y, 0.0] for x in range(4) for y in (1, 0)]
    shape = read(meshes=[{"primitives": [{"attributes": {"POSITION": 2}, "mode": 5}]}], arrays=[ribbon])
    assert shape.mesh.face_normals.tolist() == [[0, 0, 1]] * 6


def test_hidden_nodes_other_scenes_and_drawn_edges_are_left_out(read):
    far = {"mesh": 0, "translation": [9, 0, 0]}
    hidden = {"children": [2], "extensions": {"KHR_node_visibility": {"visible": False}}}
    primitives = [{"attributes": {"POSITION": 0}, "indices": 1, "mode": mode} for mode in (4, 1)]
    shape = read(
        [{"mesh": 0}, hidden, far, far],
        meshes=[{"primitives": primitives}],
        scenes=[{"nodes": [3]}, {"nodes": [0, 1]}],
        scene=1,
        extensionsRequired=["KHR_node_visibility", "KHR_materials_unlit", "KHR_texture_basisu"],
    )
    assert (len(shape.faces), shape.points.max()) == (12, 1)


def test_a_cloud_keeps_its_normals(read, points):
    primitive = {"attributes": {"POSITION": 2, "NORMAL": 3}, "mode": 0}
    nodes = [{"mesh": 0, "rotation": QUARTER_TURN_ABOUT_Z}]
    shape = read(nodes, arrays=[points, [[1.0, 0, 0]] * len(points)], meshes=[{"primitives": [primitive]}])
    assert shape.normals == pytest.approx(np.tile([0, 1, 0], (len(points), 1)))


def test_buffers_are_read_only_from_the_files_own_folder(tmp_path):
    scene = document()
    data = base64.b64decode(scene["buffers"][0]["uri"].partition(",")[2])
    (tmp_path / "model/data").mkdir(parents=True)
    (tmp_path / "model/data/a b.bin").write_bytes(data)
    (tmp_path / "outside.bin").write_bytes(data)
    (tmp_path / "model/link.bin").symlink_to(tmp_path / "outside.bin")

    def load_with(uri):
        scene["buffers"][0]["uri"] = uri
        (tmp_path / "model/a.gltf").write_text(json.dumps(scene))
        return advshape.load_shape(tmp_path / "model/a.gltf")

    assert load_with("data/a%20b.bin").mesh.area == 6
    outside = tmp_path / "outside.bin"
    for uri in ("../outside.bin", "%2e%2e/outside.bin", "link.bin", str(outside), outside.as_uri()):
        with pytest.raises(InputError, match="outside its folder"):
            load_with(uri)
    with pytest.raises(InputError, match=r"gone\.bin.* is missing"):
        load_with("gone.bin")


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"extensionsRequired": ["ACME_voxels"]}, "ACME_voxels"),
        ({"extensionsRequired": ["KHR_draco_mesh_compression"]}, "without compression"),
        ({"asset": {"version": "1.0"}}, "2.0"),
        ({"primitive": {"mode": 3}}, "only lines"),
        ({"nodes": [{"mesh": 0, "children": [0]}]}, "own ancestor"),
        ({"nodes": [{"mesh": -1}]}, "number -1"),
        ({"primitive": {"indices": 2}, "arrays": [[[0], [1], [8]]]}, "out of range"),
        (
            {"meshes": [{"primitives": [{"attributes": {"POSITION": 0}, "indices": 1, "mode": m} for m in (0, 4)]}]},
            "both",
        ),
        ({"accessors": [{"componentType": 5126, "type": "VEC3", "count": 3 * 10**12}] * 2}, "limit"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_what_is_not_supported_is_refused_by_name(changes, cause, read):
    with pytest.raises(InputError, match=cause):
        read(**changes)
