from functools import partial

import numpy as np
import pytest
import torch
import torch.nn.functional as F
import trimesh
from hypothesis import given
from hypothesis import strategies as st

from advshape.attacks.loop import Adam
from advshape.attacks.points.losses import chamfer_and_smoothing
from advshape.attacks.points.plane_normals import plane_normals
from advshape.attacks.surface.field import Field
from advshape.attacks.surface.patches import Patches
from advshape.attacks.surface.stacks import stacked
from advshape.core.goal import Goal
from advshape.core.model import Output
from advshape.geometry.axes import turns
from advshape.geometry.cloud import sample_surface
from advshape.geometry.mesh import Mesh
from advshape.geometry.print_checks import base_faces
from advshape.geometry.queries import MeshIndex
from advshape.geometry.symmetry import symmetry_of
from advshape.judge.distortion import added_roughness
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
    field, bed = Field(chair, 0.06, 0.1, feet, overreach=2), chair.vertices[:, 2].min()
    controls = torch.randn(field.at_rest().shape, generator=generator) + 3 * torch.randn(3, generator=generator)
    moved = field.deformed(field.limited(controls)).vertices
    assert 0.02 < np.linalg.norm(moved - chair.vertices, axis=1).max() <= 0.1 + 1e-6
    assert moved[:, 2].min() > bed - 1e-7
    assert moved[chair.faces[feet], 2] == pytest.approx(bed, abs=1e-7)


@pytest.mark.parametrize(("name", "planes"), [("chair", 1), ("table", 2), ("bottle", 2)])
@pytest.mark.parametrize("heading", [0, 0.5])
def test_mirror_planes_are_found_at_any_heading(solid, name, planes, heading):
    mesh = solid(name).with_vertices(solid(name).vertices @ turns(heading))
    assert symmetry_of(MeshIndex(mesh)).planes == planes
    twisted = (mesh.vertices[:, None] @ turns(1.2 * mesh.vertices[:, 2]))[:, 0]
    twisted[:, 0] += 0.3 * twisted[:, 2] ** 2
    twisted[:, 1] += 0.3 * twisted[:, 2] ** 3
    assert symmetry_of(MeshIndex(mesh.with_vertices(twisted))).planes == 0


@pytest.mark.parametrize(
    ("shifts_at", "turns_normals", "bends"),
    [
        (lambda places: 0 * places + 0.03, False, False),
        (lambda places: 0.1 * places.roll(1, -1), True, False),
        (lambda places: 0.02 * (9 * places.roll(1, -1)).sin(), True, True),
    ],
    ids=["moved whole", "sheared", "rippled"],
)
def test_patches_tell_turning_from_bending(solid, rng, shifts_at, turns_normals, bends):
    field = Field(solid("table"), 0.085, 1.0, np.arange(0))
    cloud = sample_surface(field.solid, 500, rng)
    patches, limits = (
        stacked([each], "cpu") for each in (Patches.at(field, cloud.points, cloud.normals, rng), field.limits())
    )
    moved = patches.moved(partial(limits.shifts, shifts_at(field.nodes)[None]))
    assert (moved.turn().item() > 1e-4, moved.bending().item() > 0.11) == (turns_normals, bends)


def test_added_roughness_is_that_of_a_smaller_sphere():
    """On a sphere, normals differ by the distance over the radius. Pairs within a reach are 2/3 of it apart."""
    sphere = trimesh.creation.icosphere(6)
    large, small = (Mesh(radius * sphere.vertices, sphere.faces) for radius in (1, 0.5))
    assert added_roughness(large, small) == pytest.approx(np.degrees(0.04 * 2 / 3), rel=0.05)
