"""Whether a mesh, in millimetres and Z up, can be printed."""

from dataclasses import dataclass

import numpy as np

from advshape.geometry.mesh import Floats, Indices, Mesh, lengths
from advshape.geometry.queries import MeshIndex
from advshape.geometry.topology import crossings, is_watertight, part_count

MIN_WALL_MM = 1.0
MIN_BASE_MM2 = 10.0
MAX_FACES = 100_000
_OPPOSED = -0.707
"""Two faces form a wall when their normals are over 135° apart. Anything blunter is an edge."""


@dataclass(frozen=True)
class PrintChecks:
    watertight: bool
    parts: int
    self_intersections: int
    wall_mm: float
    """The thinnest wall, up to 5 mm."""
    base_mm2: float
    faces: int

    @property
    def is_solid(self) -> bool:
        return self.watertight and self.parts == 1 and self.self_intersections == 0

    @property
    def faults(self) -> list[str]:
        checks = {
            "not watertight": not self.watertight,
            f"{self.parts} parts": self.parts != 1,
            f"{self.self_intersections} self-intersections": self.self_intersections > 0,
            f"a wall of {self.wall_mm:.2f} mm": self.wall_mm < MIN_WALL_MM,
            f"only {self.base_mm2:.1f} mm² on the bed": self.base_mm2 < MIN_BASE_MM2,
            f"{self.faces:,} faces": self.faces > MAX_FACES,
        }
        return [fault for fault, found in checks.items() if found]


def opposite_faces(mesh: Mesh, reach: float, opposed: float = _OPPOSED) -> tuple[Indices, Floats]:
    """For each face, the other side of the wall behind its centre and how far that is; -1 and `reach` if further."""
    start = 1e-4 * reach
    faces, depth = MeshIndex(mesh).cast(mesh.face_centres - start * mesh.face_normals, -mesh.face_normals, reach)
    is_wall = (depth + start < reach) & (np.einsum("ij,ij->i", mesh.face_normals, mesh.face_normals[faces]) < opposed)
    return np.where(is_wall, faces, -1), np.where(is_wall, depth + start, reach)


def wall_thickness(mesh: Mesh, reach: float) -> Floats:
    return opposite_faces(mesh, reach)[1]


def base_faces(mesh: Mesh) -> Indices:
    """The faces that lie in the mesh's lowest plane."""
    on_bed = mesh.vertices[:, 2] <= mesh.vertices[:, 2].min() + 1e-7 * mesh.longest_side
    return np.flatnonzero(on_bed[mesh.faces].all(1))


def base_area(mesh: Mesh) -> float:
    return float(mesh.face_areas[base_faces(mesh)].sum())


def feet(mesh: Mesh, area: float) -> Indices:
    """Three patches of the base, far apart, that together have about `area`, or the whole base if it has less."""
    base = base_faces(mesh)
    centres = mesh.face_centres[base]
    away = lengths(centres - centres.mean(0))
    chosen: list[Indices] = []
    for _ in range(3):
        distances = lengths(centres - centres[away.argmax()])
        away, nearest = np.minimum(away, distances) if chosen else distances, base[distances.argsort()]
        chosen.append(nearest[: np.searchsorted(mesh.face_areas[nearest].cumsum(), area / 3) + 1])
        free = ~np.isin(base, chosen[-1])
        if not free.any():
            break
        base, centres, away = base[free], centres[free], away[free]
    return np.concatenate(chosen)


def check_print(mesh: Mesh) -> PrintChecks:
    """Vertices at the same place are merged first, as they are when an STL is read."""
    mesh = mesh.canonical()
    return PrintChecks(
        watertight=is_watertight(mesh) and mesh.volume > 0,
        parts=part_count(mesh),
        self_intersections=len(crossings(mesh)),
        wall_mm=float(wall_thickness(mesh, 5.0).min()),
        base_mm2=base_area(mesh),
        faces=len(mesh.faces),
    )
