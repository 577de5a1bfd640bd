"""A simulated print, and a simulated scan of it."""

from dataclasses import dataclass, replace

import numpy as np

from advshape.errors import InputError
from advshape.geometry.cloud import Cloud, sample_surface
from advshape.geometry.mesh import Floats, Indices, bounds
from advshape.geometry.queries import MeshIndex

SCAN_SIZE = 50_000
_LAYER_MM, _NOISE_MM = 0.2, 0.1
_STEEPEST = np.cos(np.radians(75))
"""Light that meets the surface at a more grazing angle doesn't come back."""
_TURNS, _TURNTABLE_ELEVATIONS = 12, (10, 45)
_VIEW_ELEVATIONS = (15, 45)
_MOST_ROUNDS = 500
"""Of a depth image's rays. A wire frame may fill under 1% of the picture."""


def _directions(azimuths: Floats, degrees_up: Floats) -> Floats:
    up = np.radians(degrees_up)
    return np.stack([np.cos(azimuths) * np.cos(up), np.sin(azimuths) * np.cos(up), np.sin(up)], -1).reshape(-1, 3)


@dataclass(frozen=True)
class Scanner:
    """Scans Z-up meshes in which one millimetre is `mm` long. Its cameras are far away, and above the table."""

    mm: float
    single_view: bool = False
    """One depth image from a random side, in place of a turntable's merged views."""

    @property
    def noise(self) -> float:
        return _NOISE_MM * self.mm

    def scan(self, index: MeshIndex, count: int, rng: np.random.Generator) -> Cloud:
        """`count` points in random order, with layer steps and depth noise."""
        views, found = self._views(rng), []
        for _ in range(100):
            surface = sample_surface(index.mesh, max(count // 2, 2048), rng)
            view, density = self._look(index, surface, views)
            kept = rng.random(len(surface)) < density
            points = self._printed(surface[kept], index.mesh.vertices[:, 2].min())
            points += views[view[kept]] * rng.normal(0, self.noise, (len(points), 1))
            found.append(replace(surface[kept], points=points))
            if sum(map(len, found)) >= count:
                return Cloud.joined(found)[:count]
        raise InputError("the scanner sees almost none of the surface.")

    def depth_image(self, index: MeshIndex, direction: Floats, count: int, rng: np.random.Generator) -> Cloud:
        """`count` random pixels of a camera in that direction, with depth noise, of the mesh itself and not its print.

        The mesh need not be closed, or wound consistently: the normals face the camera.
        """
        across = np.cross([0, 0, 1], direction) / np.hypot(*direction[:2])
        axes = np.array([across, np.cross(direction, across), direction])
        low, high = bounds(index.mesh.vertices @ axes.T)
        low[2] = high[2] = high[2] + self.mm
        found = []
        for _ in range(_MOST_ROUNDS):
            origins = rng.uniform(low, high, (count, 3)) @ axes
            faces, depths = index.cast(origins, -direction)
            hit = faces >= 0
            points = origins[hit] - rng.normal(depths[hit], self.noise)[:, None] * direction
            normals = index.mesh.face_normals[faces[hit]]
            found.append(Cloud(points, np.where(normals @ direction[:, None] < 0, -normals, normals)))
            if sum(map(len, found)) >= count:
                return Cloud.joined(found)[:count]
        raise InputError("the scanner sees almost none of the surface.")

    def _views(self, rng: np.random.Generator) -> Floats:
        """[views, 3] directions toward the cameras."""
        start = rng.uniform(0, 2 * np.pi, 1)
        if self.single_view:
            return _directions(start, rng.uniform(*_VIEW_ELEVATIONS, 1))
        return _directions(*np.meshgrid(start + np.arange(_TURNS) * 2 * np.pi / _TURNS, _TURNTABLE_ELEVATIONS))

    def _look(self, index: MeshIndex, surface: Cloud, views: Floats) -> tuple[Indices, Floats]:
        """For each point, the most frontal view that sees it, and the density of samples there (0 if none does)."""
        facing = np.einsum("pi,vi->pv", surface.normals, views)
        view, density = np.zeros(len(surface), np.int64), np.zeros(len(surface))
        origins, waiting = surface.points + 1e-3 * self.mm * surface.normals, np.arange(len(surface))
        while len(waiting := waiting[facing[waiting].max(1) > _STEEPEST]):
            view[waiting] = facing[waiting].argmax(1)
            clear = index.cast(origins[waiting], views[view[waiting]])[0] < 0
            seen, waiting = waiting[clear], waiting[~clear]
            # Pixels spread over a slanted surface; a turntable's views are merged into an even mesh.
            density[seen] = facing[seen, view[seen]] if self.single_view else 1
            facing[waiting, view[waiting]] = -1
        return view, density

    def _printed(self, surface: Cloud, bed: float) -> Floats:
        """Steep surface moves sideways to its layer's outline; shallow surface moves to the layer's top or bottom."""
        layer, (points, normals) = _LAYER_MM * self.mm, (surface.points.copy(), surface.normals)
        height, sideways = (points[:, 2] - bed) / layer, (normals[:, :2] ** 2).sum(1)
        steep = sideways > 0.5
        above_outline = (height % 1 - 0.5) * layer
        points[steep, :2] += normals[steep, :2] * (above_outline * normals[:, 2] / sideways.clip(0.5))[steep, None]
        points[~steep, 2] = bed + height[~steep].round() * layer
        return points
