"""What a library writes is read back the same; a cut or altered file gives a shape or an InputError, quickly."""

import io
import tempfile
import time
import zipfile
from pathlib import Path

import laspy
import numpy as np
import pypcd4
import pytest
import trimesh
from hypothesis import given, settings
from hypothesis import strategies as st

import advshape


def written(write):
    buffer = io.BytesIO()
    write(buffer)
    return buffer.getvalue()


def exported(kind, **options):
    def export(geometry):
        content = geometry.export(file_type=kind, **options)
        return content.encode() if isinstance(content, str) else content

    return export


def pcd(encoding):
    def write(points):
        cloud = pypcd4.PointCloud.from_xyzi_points(np.column_stack([points, np.ones(len(points))]))
        return written(lambda file: cloud.save(file, encoding))

    return write


def las(points, compress=False):
    survey = laspy.create()
    survey.header.scales = [1e-5] * 3
    survey.x, survey.y, survey.z = points.T.astype(float)
    return written(lambda file: survey.write(file, do_compress=compress))


def text(**options):
    return lambda points: written(lambda file: np.savetxt(file, points, **options))


def gltf(geometry):
    return trimesh.exchange.gltf.export_gltf(trimesh.Scene(geometry), embed_buffers=True)["model.gltf"]


MESH_WRITERS = {
    **{f"a.{kind}": exported(kind) for kind in ("off", "obj", "stl", "ply", "glb", "3mf")},
    "text.stl": exported("stl_ascii"),
    "text.ply": exported("ply", encoding="ascii"),
    "a.gltf": gltf,
}
CLOUD_WRITERS = {
    **{f"{encoding.value}.pcd": pcd(encoding) for encoding in list(pypcd4.Encoding)[:3]},
    "cloud.ply": lambda points: exported("ply")(trimesh.PointCloud(points)),
    "cloud.glb": lambda points: exported("glb")(trimesh.PointCloud(points)),
    "a.las": las,
    "a.laz": lambda points: las(points, compress=True),
    "a.xyz": text(),
    "a.csv": text(delimiter=",", header="x,y,z"),
    "a.bin": lambda points: np.pad(points, [(0, 0), (0, 1)]).tobytes(),
    "a.npy": lambda points: written(lambda file: np.save(file, points)),
    "a.npz": lambda points: written(lambda file: np.savez_compressed(file, points=points)),
}
WITHOUT_COUNTS = ("a.obj", "a.xyz", "a.csv", "a.bin")
SEEDS = st.integers(0, 2**32 - 1)


def random_points(seed, count):
    rng = np.random.default_rng(seed)
    return (rng.normal(size=(count, 3)) * rng.uniform(1, 100) + rng.normal(size=3) * 100).astype(np.float32)


def random_mesh(seed, faces):
    rng = np.random.default_rng(seed)
    corners = [rng.choice(20, 3, replace=False) for _ in range(faces)]
    return trimesh.Trimesh(random_points(seed, 20), corners, process=False)


def load(name, content):
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, name).write_bytes(content)
        return advshape.load_shape(Path(folder, name))


def shape_or_none(name, content):
    start = time.process_time()
    try:
        shape = load(name, content)
    except advshape.InputError as error:
        assert name in str(error)
        shape = None
    assert time.process_time() - start < 2
    assert shape is None or np.isfinite(shape.frame.points(shape.points)).all()
    return shape


@pytest.fixture(scope="module")
def files():
    meshes = {name: write(random_mesh(0, 30)) for name, write in MESH_WRITERS.items()}
    return meshes | {name: write(random_points(0, 50)) for name, write in CLOUD_WRITERS.items()}


@pytest.mark.parametrize("name", MESH_WRITERS)
@given(seed=SEEDS, faces=st.integers(1, 60))
def test_a_librarys_mesh_reads_back(name, seed, faces):
    mesh = random_mesh(seed, faces)
    shape = load(name, MESH_WRITERS[name](mesh))
    np.testing.assert_allclose(shape.points[shape.faces], mesh.triangles, atol=1e-4)


@pytest.mark.parametrize("name", CLOUD_WRITERS)
@given(seed=SEEDS, count=st.integers(32, 300))
def test_a_librarys_cloud_reads_back(name, seed, count):
    points = random_points(seed, count)
    np.testing.assert_allclose(load(name, CLOUD_WRITERS[name](points)).points, points, atol=1e-4)


@pytest.mark.parametrize("name", ["a.glb", "a.gltf", "a.3mf"])
@given(seed=SEEDS, copies=st.integers(1, 4))
def test_a_librarys_scene_reads_back(name, seed, copies):
    rng = np.random.default_rng(seed)
    scene = trimesh.Scene()
    for _ in range(copies):
        matrix = trimesh.transformations.random_rotation_matrix(rng.random(3))
        matrix[:3, 3] = rng.normal(size=3)
        scene.add_geometry(
            trimesh.creation.box(rng.uniform(1, 2, 3)), transform=matrix * [rng.choice([-2, 1]), 1, 1, 1]
        )
    whole = scene.to_mesh()
    mesh = load(name, MESH_WRITERS[name](scene)).mesh
    assert (mesh.area, mesh.volume, *mesh.centroid) == pytest.approx(
        (whole.area, whole.volume, *whole.centroid), abs=1e-4
    )


@pytest.mark.parametrize("name", [*MESH_WRITERS, *CLOUD_WRITERS])
@given(share=st.floats(0, 0.95))
def test_a_cut_file_is_refused_if_its_format_can_tell(name, files, share):
    shape = shape_or_none(name, files[name][: int(share * len(files[name]))])
    assert shape is None or name in WITHOUT_COUNTS


CHANGES = st.tuples(
    st.floats(0, 1),
    st.integers(0, 4),
    st.binary(max_size=4) | st.sampled_from([b"-1", b"9" * 12, b"\xff" * 4, b"nan", b"\n", b" ", b'"']),
)


def altered(content, change):
    place, removed, added = change
    start = int(place**2 * len(content))
    return content[:start] + added + content[start + removed :]


@pytest.mark.parametrize("name", [*MESH_WRITERS, *CLOUD_WRITERS])
@settings(max_examples=50)
@given(change=CHANGES)
def test_an_altered_file_gives_a_usable_shape_or_a_message(name, files, change):
    shape = shape_or_none(name, altered(files[name], change))
    assert shape is None or len(shape.points) <= 90


@settings(max_examples=100)
@given(change=CHANGES)
def test_a_3mf_with_altered_xml_gives_a_usable_shape_or_a_message(files, change):
    xml = zipfile.ZipFile(io.BytesIO(files["a.3mf"])).read("3D/3dmodel.model")
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        archive.writestr("3D/3dmodel.model", altered(xml, change))
    shape = shape_or_none("a.3mf", buffer.getvalue())
    assert shape is None or len(shape.faces) <= 30
