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
from loky import get_reusable_executor
from paper_variants import VARIANTS

import advshape
from advshape.atomic import replacing
from advshape.attacks.base import Task
from advshape.attacks.batch import Batch
from advshape.geometry.cloud import CLOUD_SIZE, Cloud
from advshape.geometry.normals import transfer_normals
from advshape.geometry.poisson import reconstruct
from advshape.geometry.queries import MeshIndex
from advshape.judge.judge import Judge
from advshape.models.probes import probe
from advshape.options import TrialOptions
from advshape.paper import figures as paper
from advshape.sensing.conditions import Specimen
from advshape.trials.first_look import Sample
from advshape.trials.methods import load_method
from advshape.trials.prepare import choose_goal, prepare
from advshape.trials.setup import Defended, Setup
from advshape.trials.threat import conditions_for, threat_for


@cache
def model_on_cpu(name="ssg-1024"):
    return probe(advshape.load_victim(name, device="cpu"))


def paper_setup(model):
    return Setup(load_method("knn"), [Defended(model)], [Defended(model)], TrialOptions(heading="fixed"))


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
            sample = Sample(advshape.load_shape(self.objects / name, "z"))
            return STARTS[self.start](prepare(sample, paper_setup(model_on_cpu())))

        return kept(self.folder / "clean" / name, make)

    def task(self, model, target, name):
        subject, setup = self.subject(name), paper_setup(model)
        goal = choose_goal(Sample(subject.shape, self.labels[name], None if target == "none" else target), setup)
        return Task(model, goal, subject.clean, threat_for(subject, setup), subject.shape.rng(0, "attack"))

    def attacked(self, model, variant, target):
        """Each object's goal and shifts."""

        def make():
            on_all_cores(self.subject, self.labels)
            classifier = probe(advshape.load_victim(model))
            tasks = [self.task(classifier, target, name) for name in self.labels]
            found = zip(self.labels, tasks, VARIANTS[variant].run_batch(Batch(tasks)), strict=True)
            return {name: (t.goal, (made.points - t.cloud.points).astype(np.float16)) for name, t, made in found}

        return kept(self.folder / f"{Path(model).stem} {variant} {target}", make)

    def judge(self, model, name, goal, shifts, mesher=reconstruct):
        subject = self.subject(name)
        cloud = transfer_normals(subject.clean.cloud.points + shifts, subject.clean.cloud)
        conditions = conditions_for(subject, paper_setup(model_on_cpu(model)))
        return Judge(goal, subject.clean, Specimen(cloud, mesher(cloud)), conditions, partial(subject.shape.rng, 0))


def arguments(description):
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("objects", type=Path)
    parser.add_argument("run", type=Path, help="the folder that `advshape reproduce` wrote")
    parser.add_argument("--model", default="ssg-1024")
    return parser
