"""What the package offers, by name. It imports nothing heavy, so that `advshape list` is quick."""

from typing import NamedTuple


class Entry(NamedTuple):
    source: str
    summary: str


ATTACKS = {
    "standard": Entry(
        "advshape.attacks.standard.standard:Standard", "a fixed cascade that hidden gradients can't pass"
    ),
    "surface": Entry(
        "advshape.attacks.surface.surface:Surface", "a smooth change of the solid that survives printing and scanning"
    ),
    "transfer": Entry("advshape.attacks.surface.transfer:Transfer", "a solid that is made on other models alone"),
    "query": Entry("advshape.attacks.surface.query:Query", "a solid that is made from the model's answers alone"),
    "knn": Entry("advshape.attacks.points.knn:KNN", "the paper's attack: moves points, then reconstructs a mesh"),
    "perturb": Entry("advshape.attacks.points.perturb:Perturb", "the smallest shifts in L2 (Xiang et al.)"),
    "add": Entry("advshape.attacks.points.add:Add", "adds points near the surface (Xiang et al.)"),
    "cluster": Entry("advshape.attacks.points.cluster:Cluster", "adds a few tight clusters (Xiang et al.)"),
    "fgm": Entry("advshape.attacks.points.pgd:FGM", "one gradient step (Liu et al.)"),
    "pgd": Entry(
        "advshape.attacks.points.pgd:PGD", "gradient steps within an L2 or per-coordinate budget (Liu et al.)"
    ),
    "drop": Entry("advshape.attacks.points.drop:Drop", "drops the most salient points (Zheng et al.)"),
    "geoa3": Entry("advshape.attacks.points.geoa3:GeoA3", "shifts that keep the local curvature (Wen et al.)"),
    "si-adv": Entry("advshape.attacks.points.si_adv:SIAdv", "slides points along the surface (Huang et al.)"),
    "advpc": Entry("advshape.attacks.points.advpc:AdvPC", "shifts that survive an autoencoder (Hamdi et al.)"),
    "aof": Entry("advshape.attacks.points.aof:AOF", "shifts that survive a low-pass filter (Liu et al.)"),
    "hit-adv": Entry("advshape.attacks.points.hit_adv:HiTADV", "smooth bumps, hidden in intricate parts (Lou et al.)"),
    "simba": Entry(
        "advshape.attacks.points.simba:SimBA", "random search, for models that give no gradient (after Guo et al.)"
    ),
    "noise": Entry("advshape.attacks.points.noise:Noise", "random shifts, as a baseline"),
}

DEFENSES = {
    "voting": Entry("advshape.defenses.voting:Voting", "averages the scores over turns about the up axis"),
    "sor": Entry("advshape.defenses.sor:SOR", "removes outliers from the whole cloud"),
    "sor-squared": Entry("advshape.defenses.sor:SquaredSOR", "removes outliers as IF-Defense does"),
    "dup-net": Entry(
        "advshape.defenses.dup_net:DUPNet", "removes outliers, then upsamples (Zhou et al.); needs weights=FILE"
    ),
    "siv": Entry("advshape.defenses.siv:SIV", "rejects clouds whose scores vary under noise"),
    "srs": Entry("advshape.defenses.srs:SRS", "drops half of the points at random"),
    "remesh": Entry("advshape.defenses.remesh:Remesh", "reconstructs a surface and samples it afresh"),
}

POINT_CONDITIONS = ("exact", "points")
CONDITIONS = (*POINT_CONDITIONS, "closest", "uniform", "any_heading", "tilted", "scan")

MODELS = {
    "ssg-1024": Entry("ssg-1024.safetensors", "PointNet++ SSG on 1,024 points, ModelNet40"),
    "ssg-1024-hardened": Entry("ssg-1024-hardened.safetensors", "ssg-1024, fine-tuned on adversarial deformations"),
    "ssg-1024-robust": Entry("ssg-1024-robust.safetensors", "ssg-1024, hardened further, also against corruptions"),
    "ssg-2048": Entry("ssg-2048.safetensors", "PointNet++ SSG on 2,048 points, ModelNet40"),
    "pointnet": Entry("pointnet.safetensors", "PointNet without T-Nets on 1,024 points, ModelNet40"),
    "pointnet-hardened": Entry("pointnet-hardened.safetensors", "pointnet, fine-tuned on adversarial deformations"),
    "dgcnn": Entry("dgcnn.safetensors", "DGCNN on 512 points, briefly trained on ModelNet40"),
}
DEFAULT_MODEL = "ssg-1024"
PAPER_MODELS = "ssg-1024,ssg-2048"

NONE = "none"
"""No attack, no defence or no target, in options and in tables."""

_MODELNET40 = """
airplane bathtub bed bench bookshelf bottle bowl car chair cone cup curtain desk door dresser flower_pot glass_box
guitar keyboard lamp laptop mantel monitor night_stand person piano plant radio range_hood sink sofa stairs stool
table tent toilet tv_stand vase wardrobe xbox
"""
MODELNET40 = tuple(_MODELNET40.split())
"""The classes of ModelNet40 (Wu et al., 2015), in the order that public checkpoints use."""
