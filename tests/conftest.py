import os
from pathlib import Path

import numpy as np
import pytest
import torch
from hypothesis import settings

import advshape
from advshape.cli.main import main
from advshape.geometry.printer import Printer

settings.register_profile("quick", derandomize=True, max_examples=25, deadline=None, database=None)
settings.load_profile("quick")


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
