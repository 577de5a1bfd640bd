"""Occlusion and LiDAR as an evaluation makes them: the simulated scanner, on the object's surface."""

import numpy as np

from advshape.corruptions.one_sided import on_scan_lines, toward_camera, toward_lidar
from advshape.errors import InputError
from advshape.geometry.cloud import Cloud
from advshape.geometry.mesh import Floats, Mesh
from advshape.geometry.normals import transfer_normals
from advshape.geometry.queries import MeshIndex
from advshape.geometry.scanner import Scanner
from advshape.geometry.shape import Shape
from advshape.geometry.skin import triangulated
from advshape.geometry.webs import without_webs
from advshape.options import DEFAULT_SIZE_MM


def surface_of(shape: Shape) -> MeshIndex:
    """In the inside frame: its mesh or, for a cloud, the skin that its solid would be made from."""
    return MeshIndex(shape.frame.mesh(shape.mesh) if shape.mesh else _skin(shape.frame.points(shape.points)))


def occlusion(surface: MeshIndex, count: int, severity: int, rng: np.random.Generator) -> Cloud:
    return _depth_image(surface, toward_camera(severity, rng), count, rng)


def lidar(surface: MeshIndex, count: int, severity: int, rng: np.random.Generator) -> Cloud:
    """Three quarters of `count` points, with repeats, from the half of a depth image that lies near the lines."""
    direction = toward_lidar(severity, rng)
    image = _depth_image(surface, direction, count, rng)
    points = on_scan_lines(image.points, direction, width=0.5)
    if not len(points):
        raise InputError("it lies between two of the LiDAR's lines.")
    return transfer_normals(rng.choice(points, count * 3 // 4), image)


SCANS = {"occlusion": occlusion, "lidar": lidar}


def _skin(points: Floats) -> Mesh:
    delaunay = triangulated(points)
    skin = without_webs(delaunay) if delaunay and delaunay.is_narrow.any() else None
    if skin is None or not skin.face_areas.any():
        raise InputError("its points are too few, or too nearly in a line, to span a surface that can be scanned.")
    return skin


def _depth_image(surface: MeshIndex, direction: Floats, count: int, rng: np.random.Generator) -> Cloud:
    return Scanner(surface.mesh.longest_side / DEFAULT_SIZE_MM).depth_image(surface, direction, count, rng)
