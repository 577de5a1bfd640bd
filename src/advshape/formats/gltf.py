"""glTF 2.0 and GLB, which are Y up: the default scene, as a viewer shows it before any animation.

Mesh libraries ignore required extensions, fans, sparse accessors, morphs and skins, and say nothing.
"""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from advshape.errors import InputError
from advshape.formats.content import ONLY_LINES, Content, check_size
from advshape.formats.gltf_document import Document, Json
from advshape.formats.polygons import fan_triangles, strip_triangles
from advshape.formats.scenes import Part, assembled, check_placements
from advshape.geometry.mesh import Floats

_POINTS, _TRIANGLES, _STRIP, _FAN = 0, 4, 5, 6
_LINES = (1, 2, 3)
_INSTANCING = "EXT_mesh_gpu_instancing"
_VISIBILITY = "KHR_node_visibility"
_SUPPORTED = (_INSTANCING, _VISIBILITY, "KHR_mesh_quantization", "KHR_gaussian_splatting")
_APPEARANCE = {"materials", "texture", "lights", "technique", "techniques", "xmp", "packing", "animation"}
"""The second word in the names of extensions that leave the geometry alone."""
_COMPRESSED = "its meshes are compressed (Draco or meshopt). Export it without compression."


def read(path: Path) -> Content:
    document = Document(path)
    _check_extensions(document.json.get("extensionsRequired", []))
    world = _world_matrices(document)
    meshes = {
        index: document.item("meshes", node["mesh"])["primitives"]
        for index, node in _walk(document, _scene_roots(document), only_visible=True)
        if "mesh" in node
    }
    check_placements(sum(map(len, meshes.values())))
    shown = [(index, each) for index in meshes for each in meshes[index] if "POSITION" in each["attributes"]]
    # Lines beside a surface are its drawn edges.
    solid = [(index, primitive) for index, primitive in shown if primitive.get("mode") not in _LINES]
    if shown and not solid:
        raise InputError(ONLY_LINES)
    _check_size(document, solid)
    return assembled((_part(document, index, primitive, world) for index, primitive in solid), "y")


def _check_extensions(required: list[str]) -> None:
    for name in required:
        if "draco" in name or "meshopt" in name:
            raise InputError(_COMPRESSED)
        if name not in _SUPPORTED and _APPEARANCE.isdisjoint(name.split("_")[1:2]):
            raise InputError(f"it needs the extension {name[:60]}, which isn't supported. Export it without that.")


def _top_nodes(document: Document) -> list[int]:
    nodes = document.json.get("nodes", [])
    children = {child for node in nodes for child in node.get("children", [])}
    return [index for index in range(len(nodes)) if index not in children]


def _scene_roots(document: Document) -> list[int]:
    if not document.json.get("scenes"):
        return _top_nodes(document)
    return document.item("scenes", document.json.get("scene", 0)).get("nodes", [])


def _walk(document: Document, roots: list[int], only_visible: bool = False) -> Iterator[tuple[int, Json]]:
    """Parents come before their children."""
    waiting = roots[::-1]
    seen = set()
    while waiting:
        index = waiting.pop()
        node = document.item("nodes", index)
        if index in seen:
            raise InputError(f"its node {index} has two parents, or is its own ancestor.")
        seen.add(index)
        if not only_visible or _extension(node, _VISIBILITY).get("visible", True):
            yield index, node
            waiting += node.get("children", [])[::-1]


def _extension(item: Json, name: str) -> Json:
    return item.get("extensions", {}).get(name, {})


def _world_matrices(document: Document) -> dict[int, Floats]:
    """Of every node, since a skin's joints may be hidden."""
    world = {}
    parents: dict[int, Floats] = {}
    for index, node in _walk(document, _top_nodes(document)):
        if "matrix" in node:
            local = np.array(node["matrix"], float).reshape(4, 4).T
        else:
            local = _matrices(node.get("translation"), node.get("rotation"), node.get("scale"), 1)[0]
        world[index] = parents.get(index, np.eye(4)) @ local
        parents |= dict.fromkeys(node.get("children", []), world[index])
    return world


def _matrices(translation: Any, rotation: Any, scale: Any, count: int) -> Floats:
    matrices = np.tile(np.eye(4), (count, 1, 1))
    if rotation is not None:
        from scipy.spatial.transform import Rotation

        matrices[:, :3, :3] = Rotation.from_quat(np.array(rotation, float)).as_matrix()
    if scale is not None:
        matrices[:, :3, :3] *= np.reshape(scale, (-1, 1, 3))
    if translation is not None:
        matrices[:, :3, 3] = translation
    return matrices


def _copies(document: Document, node: Json) -> int:
    return max(map(document.count, _extension(node, _INSTANCING).get("attributes", {}).values()), default=1)


def _check_size(document: Document, primitives: list[tuple[int, Json]]) -> None:
    points = faces = placements = 0
    for index, primitive in primitives:
        copies = _copies(document, document.item("nodes", index))
        vertices = document.count(primitive["attributes"]["POSITION"])
        corners = document.count(primitive["indices"]) if "indices" in primitive else vertices
        mode = primitive.get("mode", _TRIANGLES)
        if mode == _POINTS:
            points += copies * corners
        else:
            points += copies * min(vertices, corners)
            faces += copies * (corners // 3 if mode == _TRIANGLES else max(corners - 2, 0))
        placements += copies
    check_size(points, faces)
    check_placements(placements)


def _part(document: Document, index: int, primitive: Json, world: dict[int, Floats]) -> Part:
    node = document.item("nodes", index)
    attributes = primitive["attributes"]
    is_packed = _extension(primitive, "KHR_draco_mesh_compression")
    if is_packed and "bufferView" not in document.item("accessors", attributes["POSITION"]):
        raise InputError(_COMPRESSED)
    rows, triangles = _topology(document, primitive)
    points = _morphed(document, node, primitive, rows)
    if "skin" in node and "JOINTS_0" in attributes:
        return _skinned(document, document.item("skins", node["skin"]), attributes, rows, world, points, triangles)
    instancing = _extension(node, _INSTANCING).get("attributes", {})
    translation, rotation, scale = (
        document.values(instancing[name], kind) if name in instancing else None
        for name, kind in (("TRANSLATION", "VEC3"), ("ROTATION", "VEC4"), ("SCALE", "VEC3"))
    )
    placements = world[index] @ _matrices(translation, rotation, scale, _copies(document, node))
    if triangles is None and "NORMAL" in attributes and "targets" not in primitive:
        return Part(points, None, placements, document.values(attributes["NORMAL"], "VEC3", rows))
    return Part(points, triangles, placements)


def _topology(document: Document, primitive: Json) -> tuple[NDArray[Any] | None, NDArray[Any] | None]:
    """The vertices in use, or None for all; and the triangles among those, or None for points."""
    vertices = document.count(primitive["attributes"]["POSITION"])
    mode = primitive.get("mode", _TRIANGLES)
    if "indices" in primitive:
        indices = document.values(primitive["indices"], "SCALAR").ravel().astype(np.int64)
        if len(indices) and not 0 <= indices.min() <= indices.max() < vertices:
            raise InputError(f"a primitive refers to a vertex that is out of range: it has {vertices}.")
    elif mode == _POINTS:
        return None, None
    else:
        indices = np.arange(vertices)
    if mode == _POINTS:
        return indices, None
    rows = None
    if len(indices) < vertices:  # Many primitives may share one long list of vertices.
        rows, indices = np.unique(indices, return_inverse=True)
    if mode == _STRIP:
        return rows, strip_triangles(indices)
    if mode == _FAN:
        return rows, fan_triangles(indices)
    if mode != _TRIANGLES or len(indices) % 3:
        raise InputError(f"a primitive of mode {mode} with {len(indices)} corners makes no whole triangles.")
    return rows, indices.reshape(-1, 3)


def _morphed(document: Document, node: Json, primitive: Json, rows: NDArray[Any] | None) -> NDArray[Any]:
    points = document.values(primitive["attributes"]["POSITION"], "VEC3", rows)
    weights = node.get("weights") or document.item("meshes", node["mesh"]).get("weights", [])
    for weight, target in zip(weights, primitive.get("targets", []), strict=False):
        if weight and "POSITION" in target:
            points = points + weight * document.values(target["POSITION"], "VEC3", rows).astype(float)
    return points


def _skinned(
    document: Document,
    skin: Json,
    attributes: Json,
    rows: NDArray[Any] | None,
    world: dict[int, Floats],
    points: NDArray[Any],
    triangles: NDArray[Any] | None,
) -> Part:
    """The joints alone place a skinned mesh; its own node's transform doesn't count."""
    joints = np.array([world[joint] for joint in skin["joints"]])
    if "inverseBindMatrices" in skin:
        columns = document.values(skin["inverseBindMatrices"], "MAT4")[: len(joints)]
        joints = joints @ columns.reshape(-1, 4, 4).transpose(0, 2, 1)
    posed = np.zeros(points.shape)
    for name in attributes:
        if name.startswith("JOINTS_"):
            influences = document.values(attributes[name], "VEC4", rows)
            weights = document.values(attributes[name.replace("JOINTS", "WEIGHTS")], "VEC4", rows)
            for joint, weight in zip(influences.T, weights.T, strict=True):
                moved = np.einsum("pij,pj->pi", joints[joint, :3, :3], points) + joints[joint, :3, 3]
                posed += weight[:, None] * moved
    if triangles is not None and np.median(np.linalg.det(joints)) < 0:
        triangles = triangles[:, ::-1]
    return Part(posed, triangles, np.eye(4)[None])
