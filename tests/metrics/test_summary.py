import pytest

from advshape.judge.verdict import Verdict
from advshape.metrics.rates import rate
from advshape.metrics.rows import Row, Setting
from advshape.metrics.summary import summarise
from advshape.runs.gate import gate

VERDICTS = {
    "b": Verdict("broken", 1.0, 1.0, misread=1.0),
    "h": Verdict("held", 0.0, 1.0, misread=0.0),
    "t": Verdict("held", 0.0, 1.0, misread=1.0),
    "w": Verdict("clean_wrong", None, 0.0),
    "n": Verdict("not_evaluated"),
}


def rows(outcomes, method="pgd", known="none", defense="none", attacked="m", constraint="l2"):
    setting = Setting("m", attacked, method, "none", known)
    return [
        Row(
            str(i),
            "a",
            setting,
            constraint,
            1,
            "exact",
            "",
            None,
            {(defense, "exact"): VERDICTS[o]},
            {"mean_surface_distance": i},
        )
        for i, o in enumerate(outcomes)
    ]


def test_wilsons_interval():
    assert rate([1] * 8 + [0] * 2)["interval"] == pytest.approx([0.490, 0.943], abs=1e-3)


def test_denominators():
    (entry,) = summarise([], rows("bbhtwn"))["results"]
    assert [entry[key] for key in ("broken", "held", "clean_wrong", "not_evaluated")] == [2, 2, 1, 1]
    assert (entry["success"]["rate"], entry["success"]["objects"]) == (0.5, 4)
    assert (entry["robust_accuracy"]["rate"], entry["robust_accuracy"]["objects"]) == (1 / 6, 6)


def test_the_worst_case_is_taken_for_each_object_within_a_constraint():
    cases = summarise([], rows("bhhh") + rows("hbhh", "perturb") + rows("hhhh", "drop", constraint="dropped"))[
        "worst_case"
    ]
    assert [(case["constraint"], case["robust_accuracy"]["rate"]) for case in cases] == [
        ("l2", 0.5),
        ("dropped", 1),
    ]


@pytest.mark.parametrize(
    ("rival", "blamed"),
    [({}, "the unaware attack"), ({"method": "noise"}, "noise"), ({"attacked": "s"}, "transfer from s")],
)
def test_masked_gradients_are_flagged(rival, blamed):
    def flags(adaptive):
        return summarise([], rows(adaptive, known="d", defense="d") + rows("bbbbh", defense="d", **rival))[
            "masked_gradients"
        ]

    assert [blamed in flag for flag in flags("hhhhh")] == [True]
    assert not flags("bbbhb")


def test_the_curve_falls_at_each_broken_objects_distance():
    (curve,) = summarise([], rows("wbhb", constraint="surface"))["curves"]
    assert (curve["mean_surface_distance"], curve["robust_accuracy"]) == ([0, 1, 3], [0.75, 0.5, 0.25])


def test_an_object_that_was_not_evaluated_never_helps_the_gate():
    assert gate(rows("hhhb"), [], 0.75, True)["passed"]
    assert not gate(rows("hhnb"), [], 0.75, True)["passed"]
    assert not gate(rows("hhhh"), [], 0.5, False)["passed"]
