from pathlib import Path

import numpy as np
import pytest

import advshape


@pytest.fixture
def load(tmp_path):
    """Saves bytes or text under a name, and loads that file."""

    def load(name, content, **options):
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return advshape.load_shape(tmp_path / name, **options)

    return load


@pytest.fixture
def made_up():
    """Loads one of the made-up files in data/."""
    return lambda name: advshape.load_shape(Path(__file__).parent / "data" / name)


@pytest.fixture
def assert_chair():
    """Those files hold one chair of six boxes."""

    def check(shape):
        upright = shape.points @ shape.frame.rotation.T
        assert np.ptp(upright, axis=0) == pytest.approx([44, 44, 92], abs=0.01)
        assert len(shape.faces) == 72
        assert (shape.mesh.area, shape.mesh.volume) == pytest.approx((12160, 18528), rel=1e-3)

    return check


@pytest.fixture
def points():
    return np.random.default_rng(0).uniform(-9, 9, (120, 3)).astype(np.float32)
