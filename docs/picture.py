"""Draws docs/objects.png: the package's samples above the default attack's results."""

from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
from matplotlib.colors import LinearSegmentedColormap

import advshape
from advshape.geometry.mesh import barycentric, unit
from advshape.geometry.queries import MeshIndex

COLOURS = LinearSegmentedColormap.from_list("moved", ["#e4e7ec", "#f6b25c", "#c2261d"])


def render(mesh, values, size=700):
    toward = unit(np.array([0.55, -0.75, 0.42]))
    right = unit(np.cross([0, 0, 1], toward))
    up, steps = np.cross(toward, right), np.linspace(-1.12, 1.12, size)
    middle = (mesh.vertices.min(0) + mesh.vertices.max(0)) / 2
    origins = (middle + steps[:, None] * right - steps[:, None, None] * up + 3 * toward).reshape(-1, 3)
    faces, depth = MeshIndex(mesh).cast(origins, -toward)
    hit, image = faces >= 0, np.ones((size * size, 3))
    corners = mesh.faces[faces[hit]]
    weights = barycentric(origins[hit] - depth[hit, None] * toward, mesh.vertices[corners])
    light = 0.35 + 0.65 * (mesh.face_normals[faces[hit]] @ unit(toward + 0.6 * up - 0.35 * right)).clip(0)
    image[hit] = COLOURS((values[corners] * weights).sum(1))[:, :3] * light[:, None]
    return image.reshape(size, size, 3)


def main():
    results = advshape.attack(advshape.load_victim(), ["chair", "sofa", "bottle", "monitor"], progress=True)
    figure, axes = plt.subplots(2, len(results), figsize=(10, 5.2), layout="constrained")
    for (top, bottom), result in zip(axes.T, results, strict=True):
        clean, mesh, verdict = result.subject.clean, result.adversarial.mesh, result.verdicts["scan"]
        top.imshow(render(clean.mesh, np.zeros(len(clean.mesh.vertices))))
        top.set_title(f"clean: {result.label}")
        bottom.imshow(render(mesh, clean.index.distances(mesh.vertices) / 0.1))
        bottom.set_title(f"attacked: {verdict.answer.replace('_', ' ')}")
        top.axis("off")
        bottom.axis("off")
        print(result, result.distortion)
    scale = plt.cm.ScalarMappable(plt.Normalize(0, 0.1), COLOURS)
    figure.colorbar(scale, ax=axes[1], shrink=0.8, label="distance moved, in radii")
    figure.savefig(Path(__file__).with_name("objects.png"), dpi=110)


if __name__ == "__main__":
    main()
