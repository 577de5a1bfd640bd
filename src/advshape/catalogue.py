"""What the package offers, by name. It imports nothing heavy, so that `advshape list` is quick."""

from typing import NamedTuple


class Entry(NamedTuple):
    source: str
    summary: str


ATTACKS = {
    "surface": Entry("advshape.attacks.surface:Surface", "deforms the solid so that it survives printing and scanning"),
    "knn": Entry("advshape.attacks.knn:KNN", "the paper's attack: moves points, then reconstructs a mesh"),
}

MODELS = {
    "ssg-1024": Entry("ssg-1024.safetensors", "PointNet++ SSG on 1,024 points, ModelNet40"),
    "ssg-2048": Entry("ssg-2048.safetensors", "PointNet++ SSG on 2,048 points, ModelNet40"),
    "pointnet": Entry("pointnet.safetensors", "PointNet without T-Nets on 1,024 points, ModelNet40"),
}
DEFAULT_MODEL = "ssg-1024"
