import os
from pathlib import Path

import numpy as np
import pytest
import torch
from hypothesis import settings

import advshape
from advshape.attacks.base import Task
from advshape.cli.main import main
from advshape.core.constraints import SHIFT
from advshape.core.goal import Goal
from advshape.formats.datasets import open_dataset
from advshape.geometry.axes import to_z_up
from advshape.geometry.printer import Printer
from advshape.sensing.conditions import Points, Specimen
from advshape.sensing.threat import Threat
from advshape.training.data import load_splits

settings.register_profile("quick", derandomize=True, max_examples=25, deadline=None, database=None)
settings.load_profile("quick")


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """Tests that share a slow fixture go to one process."""
    for item in items:
        for fixture in {"chair_result", "browser"} & set(item.fixturenames):
            item.add_marker(pytest.mark.xdist_group(fixture))


@pytest.fixture(autouse=True)
def _seeded():
    torch.manual_seed(0)


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.fixture(scope="session")
def data():
    if "ADVSHAPE_DATA" not in os.environ:
        pytest.skip("ADVSHAPE_DATA is not set")
    return Path(os.environ["ADVSHAPE_DATA"])


@pytest.fixture(scope="session")
def victim():
    return advshape.load_victim()


@pytest.fixture(scope="session")
def quick_victim():
    return advshape.load_victim("pointnet")


@pytest.fixture(scope="session")
def clouds():
    """Three Z-up, 1,024-point clouds in the unit sphere for each of four classes."""
    rng, names = np.random.default_rng(0), ["bottle", "chair", "monitor", "sofa"] * 3
    shapes = map(advshape.load_shape, names)
    sampled = (advshape.load_shape(shape.sample(1024, rng).points) for shape in shapes)
    return names, np.array([cloud.frame.points(cloud.points) for cloud in sampled], np.float32)


@pytest.fixture
def npz_set(clouds, tmp_path):
    """Those clouds as IF-Defense stores them."""
    labels = np.array([advshape.MODELNET40.index(name) for name in clouds[0]], np.uint8)
    np.savez(tmp_path / "set.npz", test_pc=clouds[1] @ to_z_up("y"), test_label=labels, target_label=np.roll(labels, 1))
    return tmp_path / "set.npz"


@pytest.fixture
def folder_set(clouds, tmp_path):
    for number, (name, cloud) in enumerate(zip(*clouds, strict=True)):
        (tmp_path / "set" / name).mkdir(parents=True, exist_ok=True)
        np.save(tmp_path / "set" / name / f"{number:02}.npy", cloud)
    return tmp_path / "set"


@pytest.fixture(scope="session")
def solid():
    """The printable solid of a sample, of radius about 1 and 100 mm long."""
    made = {}

    def solid(name):
        if name not in made:
            shape = advshape.load_shape(name)
            soup = shape.frame.mesh(shape.mesh)
            made[name] = Printer(soup.longest_side / 100).solid_from(soup)
        return made[name]

    return solid


@pytest.fixture(scope="session")
def chair_result(victim):
    """The default attack on the default sample."""
    return advshape.attack(victim, "chair")


@pytest.fixture(scope="session")
def chair_folder(chair_result, tmp_path_factory):
    return chair_result.save(tmp_path_factory.mktemp("results") / "chair")


@pytest.fixture
def cli(capsys, tmp_path, monkeypatch):
    """Runs a command in an empty folder; returns its exit status, standard output and standard error."""
    monkeypatch.chdir(tmp_path)

    def run(*arguments):
        try:
            status = main([str(argument) for argument in arguments])
        except SystemExit as stop:
            status = stop.code
        return status, *capsys.readouterr()

    return run


@pytest.fixture(scope="session")
def task_for():
    """A point attack's task on a cloud, with no pipeline around it."""

    def task_for(model, cloud, label, budget, seed=0):
        threat = Threat(SHIFT, budget, Points(), Printer(1))
        goal = Goal(model.victim.class_index(label))
        return Task(model, goal, Specimen(cloud), threat, np.random.default_rng(seed))

    return task_for


@pytest.fixture(scope="session")
def modelnet_test(data):
    return load_splits(open_dataset(data / "modelnet40_hdf5_2048", "test", None), 0, data)["test"]
