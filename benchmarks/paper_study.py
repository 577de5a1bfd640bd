"""The objects of an `advshape reproduce` run, attacked again. Each stage is kept in the run's folder.

Meshes are the bare Poisson surfaces, as in the paper, and not the printable solids that are made from them.
"""

import argparse
import csv
import pickle
from dataclasses import replace
from functools import cache, partial
from pathlib import Path

import numpy as np
import torch
from loky import get_reusable_executor
from paper_variants import VARIANTS

import advshape
from advshape.atomic import replacing
from advshape.attacks.base import Task
from advshape.attacks.points.batch import Batch
from advshape.geometry.cloud import CLOUD_SIZE, Cloud
from advshape.geometry.normals import transfer_normals
from advshape.geometry.poisson import reconstruct
from advshape.geometry.queries import MeshIndex
from advshape.geometry.scanner import Scanner
from advshape.judge.judge import Case, Judge
from advshape.paper import figures as paper
from advshape.sensing.conditions import Specimen
from advshape.trials.goals import choose_goal
from advshape.trials.methods import load_method
from advshape.trials.prepare import subject_for
from advshape.trials.settings import AttackSettings


@cache
def victim_on_cpu(model="ssg-1024"):
    return advshape.load_victim(model, device="cpu")


def kept(path, make, *arguments):
    if not path.exists():
        with replacing(path) as draft:
            draft.write_bytes(pickle.dumps(make(*arguments)))
    return pickle.loads(path.read_bytes())


def on_all_cores(work, items):
    return list(get_reusable_executor(env={"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}).map(work, items))


def with_file_normals(subject):
    """Normals point inward wherever the file's faces do. The control is what Poisson makes of that cloud."""
    cloud = subject.clean.cloud
    if subject.shape.mesh:
        given = MeshIndex(subject.frame.mesh(subject.shape.mesh)).closest(cloud.points).normals
        cloud = Cloud(cloud.points, np.where((given * cloud.normals).sum(1, keepdims=True) < 0, -1, 1) * cloud.normals)
    return replace(subject, clean=Specimen(cloud, reconstruct(cloud)))


def with_file_points(subject):
    """The file's own surface and normals, inner parts included, in place of the solid's."""
    cloud = subject.frame.cloud(subject.shape.sample(CLOUD_SIZE, subject.shape.rng(0, "clean"), with_normals=True))
    return replace(subject, clean=Specimen(cloud, reconstruct(cloud)))


STARTS = {"solid": lambda subject: subject, "file-normals": with_file_normals, "file-points": with_file_points}


class Study:
    def __init__(self, objects, run, start="solid", classes=paper.CLASSES):
        with (run / "results.csv").open() as table:
            rows = [row for row in csv.DictReader(table) if row["method"] == "knn" and row["label"] in classes]
        self.labels = {row["object"]: row["label"] for row in rows}
        self.objects, self.start, self.folder = objects, start, run / "gaps" / " ".join([start, *classes])

    def subject(self, name):
        def make():
            shape, method = advshape.load_shape(self.objects / name, "z"), load_method("knn")
            subject = subject_for(shape, victim_on_cpu(), 1024, lambda _: method, AttackSettings())[0]
            return STARTS[self.start](subject)

        return kept(self.folder / "clean" / name, make)

    def task(self, victim, target, name):
        subject, settings = self.subject(name), AttackSettings(None if target == "none" else target, self.labels[name])
        cloud, rng_for = subject.clean.cloud, partial(subject.shape.rng, 0)
        clean = torch.from_numpy(victim.scores(cloud.subsets(16, victim.points, rng_for("label")))).softmax(1).mean(0)
        goal = choose_goal(victim, settings, clean.numpy(), rng_for("target"))
        return Task(victim, goal, cloud, None, 0.1, False, None, 0, rng_for("attack"), None)

    def attacked(self, model, variant, target):
        """Each object's goal and shifts."""

        def make():
            on_all_cores(self.subject, self.labels)
            victim = advshape.load_victim(model)
            tasks = [self.task(victim, target, name) for name in self.labels]
            found = zip(self.labels, tasks, VARIANTS[variant].run_batch(Batch(tasks)), strict=True)
            return {name: (t.goal, (made.points - t.cloud.points).astype(np.float16)) for name, t, made in found}

        return kept(self.folder / f"{Path(model).stem} {variant} {target}", make)

    def judge(self, model, name, goal, shifts, mesher=reconstruct):
        subject = self.subject(name)
        cloud = transfer_normals(subject.clean.cloud.points + shifts, subject.clean.cloud)
        case = Case(goal, subject.clean, Specimen(cloud, mesher(cloud)), Scanner(subject.printer.mm), False, False)
        return Judge(victim_on_cpu(model), case, partial(subject.shape.rng, 0))


def arguments(description):
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("objects", type=Path)
    parser.add_argument("run", type=Path, help="the folder that `advshape reproduce` wrote")
    parser.add_argument("--model", default="ssg-1024")
    return parser
