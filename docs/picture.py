"""Draws docs/objects.png and docs/gallery.png from attacks on the package's samples."""

from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
from matplotlib.colors import LinearSegmentedColormap

import advshape
from advshape.geometry.mesh import barycentric, unit
from advshape.geometry.queries import MeshIndex

SAMPLES = ["chair", "sofa", "bottle", "monitor"]
COLOURS = LinearSegmentedColormap.from_list("moved", ["#e4e7ec", "#f6b25c", "#c2261d"])
BUDGET, HALF_WIDTH = 0.1, 1.12
TOWARD = unit(np.array([0.55, -0.75, 0.42]))
RIGHT = unit(np.cross([0, 0, 1], TOWARD))
UP = np.cross(TOWARD, RIGHT)


def middle(points):
    return (points.min(0) + points.max(0)) / 2


def shaded(shares, normals):
    light = 0.35 + 0.65 * (normals @ unit(TOWARD + 0.6 * UP - 0.35 * RIGHT)).clip(0)
    return COLOURS(shares)[:, :3] * light[:, None]


def draw_solid(axes, mesh, clean, size=700):
    steps = np.linspace(-HALF_WIDTH, HALF_WIDTH, size)
    origins = (middle(mesh.vertices) + steps[:, None] * RIGHT - steps[:, None, None] * UP + 3 * TOWARD).reshape(-1, 3)
    faces, depth = MeshIndex(mesh).cast(origins, -TOWARD)
    hit, image = faces >= 0, np.ones((size * size, 3))
    corners, shares = mesh.faces[faces[hit]], clean.distances(mesh.vertices) / BUDGET
    weights = barycentric(origins[hit] - depth[hit, None] * TOWARD, mesh.vertices[corners])
    image[hit] = shaded((shares[corners] * weights).sum(1), mesh.face_normals[faces[hit]])
    axes.imshow(image.reshape(size, size, 3))


def draw_cloud(axes, cloud, clean):
    shown = cloud[np.argsort(cloud.points[:10_000] @ TOWARD)]
    x, y = ((shown.points - middle(shown.points)) @ side for side in (RIGHT, UP))
    axes.scatter(x, y, 1, shaded(clean.distances(shown.points) / BUDGET, shown.normals), linewidths=0)
    axes.set(xlim=(-HALF_WIDTH, HALF_WIDTH), ylim=(-HALF_WIDTH, HALF_WIDTH), aspect=1)


def save(name, rows):
    """Each row has a caption, results, the condition whose answer is shown, and what to draw of a result."""
    figure, grid = plt.subplots(len(rows), len(SAMPLES), figsize=(10, 2.6 * len(rows)), layout="constrained")
    for line, (caption, results, condition, part) in zip(grid, rows, strict=True):
        for axes, result in zip(line, results, strict=True):
            (draw_solid if hasattr(part(result), "vertices") else draw_cloud)(
                axes, part(result), result.subject.clean.index
            )
            answer = result.verdicts[condition].answer if condition else result.label
            axes.set_title(f"{caption}: {answer.replace('_', ' ')}", fontsize=11)
            axes.axis("off")
    scale = plt.cm.ScalarMappable(plt.Normalize(0, BUDGET), COLOURS)
    figure.colorbar(scale, ax=grid[-1], shrink=0.8, label="distance moved, in radii")
    figure.savefig(Path(__file__).with_name(name), dpi=110)


def main():
    victim = advshape.load_victim()
    ours, papers = (advshape.attack(victim, SAMPLES, method=method, progress=True) for method in ("surface", "knn"))
    clean = "clean", ours, None, lambda result: result.subject.clean.mesh
    save("objects.png", [clean, ("attacked", ours, "scan", lambda result: result.adversarial.mesh)])
    rows = [
        ("knn, points", papers, "points", lambda result: result.adversarial.cloud),
        ("knn, resampled", papers, "uniform", lambda result: result.adversarial.mesh),
        ("knn, scan", papers, "scan", lambda result: result.scan),
        ("surface, scan", ours, "scan", lambda result: result.scan),
    ]
    save("gallery.png", rows)


if __name__ == "__main__":
    main()
