import numpy as np
import pytest
import torch
import torch.nn.functional as F
from hypothesis import given
from hypothesis import strategies as st

from advshape.attacks.loop import Adam
from advshape.attacks.points.losses import chamfer_and_smoothing
from advshape.attacks.points.plane_normals import plane_normals
from advshape.attacks.surface.field import Field
from advshape.attacks.surface.plateau import Plateau
from advshape.attacks.surface.tuning import Tuning
from advshape.core.goal import Goal
from advshape.core.model import Output
from advshape.geometry.print_checks import base_faces
from advshape.kernels.backend import Backend
from advshape.kernels.shifts import outside_and_within


def test_margins():
    logits = Output(torch.tensor([[5.0, 3, 1], [1, 2, 6]]))
    assert Goal(0).margin(logits).tolist() == [2, -5]
    assert Goal(0, 2).margin(logits).tolist() == [4, -4]
    assert Goal(0, 2).is_met(np.arange(3)).tolist() == [False, False, True]


@pytest.mark.parametrize("backend", [Backend.EXACT, Backend.PLAIN])
def test_inward_rules_and_the_budget(backend):
    shifts, up = torch.tensor([[3.0, 0, -4], [3, 0, 4]]), torch.tensor([[0.0, 0, 1]] * 2)
    for inward, first in (("project", [3, 0, 0]), ("reset", [0, 0, 0])):
        limited = outside_and_within(shifts, up, 4.0, inward, backend)
        torch.testing.assert_close(limited, torch.tensor([first, [2.4, 0, 3.2]]))


@pytest.mark.parametrize("backend", [Backend.EXACT, Backend.PLAIN])
def test_losses_follow_the_paper(backend):
    original = torch.rand(1, 400, 3)
    moved = (original + 0.05 * torch.randn_like(original)).requires_grad_()
    chosen = moved[:, :100]
    squared = lambda others: (chosen[:, :, None] - others[:, None]).square().sum(-1)  # noqa: E731
    spacing = squared(moved).sort().values[..., 1:6].mean(-1)
    expected = squared(original).amin(-1).sum(), spacing[spacing > spacing.mean() + 1.1 * spacing.std()].sum()
    found = [term[0] for term in chamfer_and_smoothing(chosen, original, moved, 5, 1.1, backend)]
    for mine, true in zip(found, expected, strict=True):
        assert true > 0
        torch.testing.assert_close(mine, true)
        torch.testing.assert_close(*(torch.autograd.grad(loss, moved, retain_graph=True) for loss in (mine, true)))


def test_adam_is_pytorchs():
    mine, theirs = torch.zeros(5), torch.zeros(5, requires_grad=True)
    ours, reference = Adam(0.01), torch.optim.Adam([theirs], 0.01)
    for theirs.grad in torch.randn(20, 5):
        ours.step(mine, theirs.grad)
        reference.step()
    torch.testing.assert_close(mine, theirs.detach(), atol=1e-5, rtol=0)


def test_normals_follow_the_moved_points():
    flat = F.pad(torch.rand(1, 300, 2), (0, 1))
    tilted = flat + flat[..., :1] * torch.tensor([0, 0, 0.75])
    normals = plane_normals(tilted, tilted, torch.tensor([0.0, 0, 1]).expand_as(flat), Backend.EXACT)
    torch.testing.assert_close(normals, torch.tensor([-0.6, 0, 0.8]).expand_as(flat), atol=1e-3, rtol=0)


@given(seed=st.integers(0, 999))
def test_a_field_keeps_the_budget_and_the_bed(solid, seed):
    chair, generator = solid("chair"), torch.Generator().manual_seed(seed)
    feet = base_faces(chair)
    field, bed = Field(chair, 0.06, 0.1, feet), chair.vertices[:, 2].min()
    controls = torch.randn(field.parameters.shape, generator=generator) + 3 * torch.randn(3, generator=generator)
    moved = field.deformed(field.limited(controls)).vertices
    assert 0.02 < np.linalg.norm(moved - chair.vertices, axis=1).max() <= 0.1 + 1e-6
    assert moved[:, 2].min() > bed - 1e-7
    assert moved[chair.faces[feet], 2] == pytest.approx(bed, abs=1e-7)


def steps_until_plateau(distances, patience=1):
    plateau = Plateau(patience, Tuning())
    return next((step for step, distance in enumerate(distances, 1) if plateau.reached(0.0, distance)), None)


def test_a_search_ends_only_after_a_lull_as_long_as_its_patience():
    flat, falling = np.full(1000, 0.005), 0.05 * 0.999 ** np.arange(1000)
    assert [steps_until_plateau(flat, patience) for patience in (1, 3)] == [150, 350]
    assert steps_until_plateau(falling) is None
