"""A lit picture of a mesh or a cloud, with no display."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from PIL import Image, ImageFilter

from advshape.geometry.mesh import Floats, Indices, Mesh, barycentric, bounds, lengths, unit
from advshape.geometry.queries import MeshIndex
from advshape.report.colours import colours

_ELEVATION = np.radians(22)
_OVERSAMPLING = 2
_MOST_POINTS = 100_000
_KEY, _FILL = unit(np.array([[-0.5, 0.65, 0.58], [0.8, 0.05, 0.5]]))
"""Lights, as the camera sees them: to the right, upward and toward it."""
_GLINT = unit(_KEY + np.array([0, 0, 1]))


@dataclass(frozen=True, eq=False)
class Geometry:
    """Z is up."""

    points: Floats
    faces: Indices | None = None
    shares: Floats | None = None
    """[points], of the colour scale."""

    @cached_property
    def index(self) -> MeshIndex | None:
        return None if self.faces is None else MeshIndex(Mesh(self.points, self.faces))


class Camera(NamedTuple):
    centre: Floats
    radius: float
    """Half of the picture's width."""
    axes: Floats
    """[3, 3]: to the right, upward and toward it."""


class _Seen(NamedTuple):
    """The pixels that the object covers, with what each shows in the camera's frame."""

    pixels: Indices
    heights: Floats
    normals: Floats
    shares: Floats


def cameras(parts: list[Geometry], views: int) -> list[Camera]:
    """Evenly around the parts, which all fit each view at one scale."""
    points = np.concatenate([part.points for part in parts])
    centre = np.mean(bounds(points), 0)
    frames = []
    for angle in np.radians(35 + 360 * np.arange(views) / views):
        toward = np.array([np.sin(angle), -np.cos(angle), np.tan(_ELEVATION)]) * np.cos(_ELEVATION)
        right = np.array([np.cos(angle), np.sin(angle), 0])
        frames.append(np.array([right, np.cross(toward, right), toward]))
    spans = [bounds((points - centre) @ axes.T) for axes in frames]
    radius = 0.56 * max(float((high - low)[:2].max()) for low, high in spans)
    return [Camera(centre + np.mean(span, 0) @ axes, radius, axes) for span, axes in zip(spans, frames, strict=True)]


def render(geometry: Geometry, camera: Camera, size: int) -> Image.Image:
    """On white, with a faint shadow on the floor if it is a mesh."""
    fine = size * _OVERSAMPLING
    if geometry.index:
        seen = _surface(geometry, geometry.index, camera, fine)
        image = np.array(_floor(geometry.index, camera, fine).convert("RGB"))
    else:
        seen = _spheres(geometry, camera, fine)
        image = np.full((fine, fine, 3), 255, np.uint8)
    normals = seen.normals
    light = 0.44 + 0.56 * (normals @ _KEY).clip(0) + 0.17 * (normals @ _FILL).clip(0) + 0.06 * normals[:, 2]
    glint = 26 * (normals @ _GLINT).clip(0) ** 30
    lit = colours(seen.shares) * (light * _openness(seen, fine))[:, None] + glint[:, None]
    image.reshape(-1, 3)[seen.pixels] = lit.clip(0, 255)
    return Image.fromarray(image).reduce(_OVERSAMPLING)


def _pixel_centres(camera: Camera, size: int) -> Floats:
    steps = camera.radius * ((2 * np.arange(size) + 1) / size - 1)
    return (camera.centre + steps[:, None] * camera.axes[0] - steps[:, None, None] * camera.axes[1]).reshape(-1, 3)


def _surface(geometry: Geometry, index: MeshIndex, camera: Camera, size: int) -> _Seen:
    """Faces are shaded flat, since smoothing would hide the roughness that a print has."""
    toward = camera.axes[2]
    away = 2 * lengths(geometry.points - camera.centre).max()
    origins = _pixel_centres(camera, size) + away * toward
    faces, depths = index.cast(origins, -toward)
    pixels = np.flatnonzero(faces >= 0)
    normals = index.mesh.face_normals @ camera.axes.T
    normals = np.where(normals[:, 2:] < 0, -normals, normals)[faces[pixels]]
    shares = np.zeros(len(pixels))
    if geometry.shares is not None:
        corners = index.mesh.faces[faces[pixels]]
        weights = barycentric(origins[pixels] - depths[pixels, None] * toward, geometry.points[corners])
        shares = (geometry.shares[corners] * weights).sum(1)
    return _Seen(pixels, (away - depths[pixels]) / camera.radius, normals, shares)


def _spheres(geometry: Geometry, camera: Camera, size: int) -> _Seen:
    rows = np.random.default_rng(0).permutation(len(geometry.points))[:_MOST_POINTS]
    x, y, z = ((geometry.points[rows] - camera.centre) @ camera.axes.T).T / camera.radius
    radius = max(1.5, size * min(0.012, 0.4 / np.sqrt(len(rows))))
    across, down = np.mgrid[-int(radius) : int(radius) + 1, -int(radius) : int(radius) + 1].reshape(2, -1)
    is_inside = across**2 + down**2 < radius**2
    across, down = across[is_inside], down[is_inside]
    normals = np.stack([across, -down, np.sqrt(radius**2 - across**2 - down**2)], 1) / radius
    columns = (((1 + x) * size / 2).astype(int)[:, None] + across).clip(0, size - 1)
    lines = (((1 - y) * size / 2).astype(int)[:, None] + down).clip(0, size - 1)
    pixels = lines * size + columns
    heights = z[:, None] + normals[:, 2] * 2 * radius / size
    highest = np.full(size * size, -np.inf)
    np.maximum.at(highest, pixels.ravel(), heights.ravel())
    point, place = np.nonzero(heights == highest[pixels])
    shares = np.zeros(len(point)) if geometry.shares is None else geometry.shares[rows][point]
    return _Seen(pixels[point, place], heights[point, place], normals[place], shares)


def _openness(seen: _Seen, size: int) -> Floats:
    """Darker behind nearer parts, after Luft et al., "Image enhancement by unsharp masking the depth buffer" (2006)."""
    layers = np.zeros((size * size, 3), np.uint8)
    layers[seen.pixels, 0] = (128 + 64 * seen.heights).clip(0, 255)
    layers[seen.pixels, 1] = 255
    blurred = Image.fromarray(layers.reshape(size, size, 3)).filter(ImageFilter.GaussianBlur(size / 50))
    total, cover, _ = np.asarray(blurred).reshape(-1, 3)[seen.pixels].T.astype(float)
    around = (255 * total / cover.clip(1) - 128) / 64
    return 1 - 0.3 * np.tanh(3 * (around - seen.heights - 0.03).clip(0) * cover / 255)


def _floor(index: MeshIndex, camera: Camera, size: int) -> Image.Image:
    """Darker the closer the object is above it."""
    coarse, toward = 128, camera.axes[2]
    centres = _pixel_centres(camera, coarse)
    level = index.mesh.vertices[:, 2].min() - 1e-3 * camera.radius
    on_floor = centres + (level - centres[:, 2:]) / toward[2] * toward
    gaps = index.cast(on_floor, np.array([0.0, 0.0, 1.0]))[1] / camera.radius
    shade = (255 - 75 / (1 + 2.5 * gaps)).astype(np.uint8).reshape(coarse, coarse)
    return Image.fromarray(shade).filter(ImageFilter.GaussianBlur(2)).resize((size, size), Image.Resampling.BILINEAR)
