"""The surface attack's guards, and the detector's part in the margin."""

from functools import partial

import numpy as np
import pytest
import torch

from advshape.attacks.detector_lead import DetectorLead
from advshape.attacks.surface.field import Field
from advshape.attacks.surface.guards import Guards
from advshape.attacks.surface.stacks import stacked
from advshape.attacks.surface.tuning import Tuning
from advshape.core.goal import Goal
from advshape.core.model import Output
from advshape.geometry.print_checks import feet
from advshape.geometry.printer import Printer
from advshape.geometry.topology import crossings


@pytest.fixture
def guarded(solid):
    """A table's guards, and controls that are a function of each control point's place."""

    def guarded(shifts_at):
        table = solid("table")
        printer = Printer(table.longest_side / 100)
        field = Field(table, 0.06, 2.0, feet(table, 28 * printer.mm**2))
        return Guards(field, printer, Tuning()), field, torch.tensor(shifts_at(field.nodes.numpy())).float()

    return guarded


@pytest.mark.parametrize(
    ("shifts_at", "objects"),
    [
        (lambda places: np.broadcast_to([0.05, 0, 0], places.shape), [False, False, False]),
        (lambda places: places * [0, 0, -0.9], [True, False, False]),
        (lambda places: places * 0.3, [False, True, False]),
        (lambda places: places * [-0.45, -0.45, 0], [False, False, True]),
    ],
    ids=["moved whole", "crushed", "swollen", "narrowed"],
)
def test_each_guard_objects_to_its_own_fault(guarded, shifts_at, objects):
    guards, field, controls = guarded(shifts_at)
    watched, limits = (
        stacked([each], "cpu") for each in (guards.watched(controls, field.deformed(controls)), field.limits())
    )
    (penalties,) = watched.penalties(partial(limits.shifts, controls[None]), torch.ones(1), Tuning())
    assert (penalties > 1e-4).tolist() == objects


def test_a_folded_surface_is_untangled(guarded, rng):
    guards, field, controls = guarded(lambda places: rng.normal(0, 0.06, places.shape))
    assert len(crossings(field.deformed(field.limited(controls)))) > 0
    assert len(crossings(field.deformed(guards.untangled(controls)))) == 0


def test_a_rejected_cloud_has_not_met_the_goal_however_wrong_the_model_is():
    logits = torch.tensor([[0.0, 50]] * 3, requires_grad=True)
    alarms = torch.tensor([-5.0, -0.1, 0.01], requires_grad=True)
    margins = Goal(0).margin(Output(logits, alarms))
    assert margins[0] == -50 < margins[1] < 0 < margins[2]
    of_logits, of_alarms = torch.autograd.grad(margins.sum(), (logits, alarms))
    assert (of_logits.any(1).tolist(), (of_alarms > 0).tolist()) == ([True, True, False], [False, True, True])


def test_an_ensembles_margin_is_that_of_its_hardest_member():
    assert Goal(0).margin(Output(torch.tensor([[[0.0, 3], [2, 0]], [[1, 0], [0, 5]]]))).tolist() == [1, 2]


def test_the_lead_grows_only_while_fooling_draws_keep_being_caught():
    def lead_after(alarms, logits=(0.0, 9, -9)):
        lead = DetectorLead(Goal(0))
        for alarm in alarms:
            lead.missing(Output(torch.tensor([logits]), torch.tensor([alarm])))
        return lead.lead

    assert lead_after([1.0, -1, 1, -1]) == lead_after([1.0] * 4, logits=(9.0, 0, 0)) == 0
    assert 0 < lead_after([1.0] * 2) < lead_after([1.0] * 4) < lead_after([1.0] * 40) == 9
