"""The sentences claim what the sample supports: no more, and no less."""

import numpy as np
import pytest
from scipy.stats import binomtest

from advshape.metrics.comparisons import by_class, paired
from advshape.metrics.standings import Standing
from advshape.report.answers import answers
from advshape.runs.gate import gate

HELD, BROKEN, WRONG, FAILED = np.inf, 0.01, 0.0, None


def said(summary, question):
    return " ".join(str(each) for answer in answers(summary) if question in answer.question for each in answer.findings)


def objects(changes, labels="a"):
    return {
        str(number): Standing(labels[number % len(labels)], "held" if change == HELD else "broken", change, True)
        for number, change in enumerate(changes)
    }


@pytest.mark.parametrize(
    ("first", "second", "sentence"),
    [
        # Their intervals overlap widely, but every object that differs favours one.
        ([HELD] * 20 + [BROKEN] * 20, [HELD] * 27 + [BROKEN] * 13, "b is more robust than a against standard."),
        ([HELD] * 20 + [BROKEN] * 20, [BROKEN] * 13 + [HELD] * 27, "a and b can't be told apart"),
        ([HELD] * 5, [BROKEN] * 5, "a and b can't be told apart"),
        ([0.03] * 8, [0.01] * 8, "a needs a larger change than b"),
        ([0.0101] * 30, [0.01] * 30, "a and b can't be told apart"),
        ([HELD] * 20, [HELD] * 5 + [FAILED] * 15, "On the same 5 objects, a holds on 5 and b on 5."),
        ([BROKEN] * 20, [FAILED] * 20, "a and b can't be compared"),
    ],
)
def test_models_are_compared_object_by_object(made_up, first, second, sentence):
    assert sentence in said(made_up().add(first, "a").add(second, "b").summary(), "Which model")


def test_an_attack_that_crashes_on_one_model_decides_no_comparison(made_up):
    run = made_up()
    for model, second in (("a", HELD), ("b", FAILED)):
        run.add([HELD] * 10 + [BROKEN if model == "b" else HELD] * 10, model).add([second] * 20, model, "pgd")
    assert "can't be compared" in said(run.summary(), "Which model")


def test_the_test_is_mcnemars():
    found = paired(objects([HELD] * 14 + [BROKEN] * 6), objects([BROKEN] * 11 + [HELD] * 6 + [BROKEN] * 3))
    assert (found["held_alone"], found["p"]) == ([11, 3], pytest.approx(binomtest(3, 14).pvalue))


def test_equal_models_and_equal_classes_are_rarely_told_apart(rng, monkeypatch):
    monkeypatch.setattr("advshape.metrics.comparisons._SHUFFLES", 200)
    draws = np.where(rng.random((300, 2, 40)) < 0.3, HELD, rng.lognormal(size=(300, 2, 40)))
    assert np.mean([paired(objects(a), objects(b))["ahead"] is not None for a, b in draws]) < 0.06
    assert np.mean([any(e["is_clearly_weaker"] for e in by_class(objects(a, "abcdefgh"))) for a, _ in draws]) < 0.08


def test_the_strongest_attack_must_beat_each_of_the_others(made_up):
    run = made_up().add([BROKEN] * 2 + [HELD] * 18, method="noise").add([BROKEN] * 20, method="pgd")
    assert said(run.summary(), "Which attack").startswith("pgd is the strongest attack on m.")
    run.add([BROKEN] * 18 + [HELD] * 2, method="knn").add([FAILED] * 20, method="buggy")
    sentence = said(run.summary(), "Which attack")
    assert ("pgd and knn can't be told apart" in sentence, "buggy" in sentence) == (True, False)


@pytest.mark.parametrize(
    ("adaptive", "sentence"),
    [
        ([WRONG] * 2 + [HELD] * 18, "d helps m against standard."),
        ([WRONG] * 2 + [BROKEN] * 18, "d gives m no clear gain"),
        ([WRONG] * 2 + [FAILED] * 18, "d gives m no clear gain"),
        (None, "An attacker who knows it was not tried."),
    ],
)
def test_a_defence_is_judged_by_the_attack_that_knew_it_and_with_its_cost(made_up, adaptive, sentence):
    run = made_up().add([BROKEN] * 20, d=[WRONG] * 2 + [HELD] * 18)
    if adaptive:
        run.add([FAILED if each is FAILED else BROKEN for each in adaptive], known="d", d=adaptive)
    found = said(run.summary(), "Which defence")
    assert (sentence in found, "It costs 10.0 points of clean accuracy" in found) == (True, True)


def test_a_class_is_called_weakest_only_beyond_chance_and_never_for_our_failures(made_up):
    def weakest(changes):
        return said(made_up(("bed", "car", "cup")).add(changes).summary(), "Which classes")

    assert weakest([HELD, HELD, BROKEN] * 8).startswith("cup is weakest for m")
    assert weakest([0.03, 0.004, 0.03] * 8).startswith("car is weakest for m")
    assert weakest([HELD, HELD, BROKEN] * 2).startswith("No class is clearly weaker")
    assert weakest([HELD, HELD, FAILED] * 8 + [HELD] * 3).startswith("No class is clearly weaker")


def test_the_gate_comes_first_and_names_its_model_defence_and_threat(made_up):
    run = made_up().add([BROKEN] * 10, known="d", d=[HELD] * 7 + [BROKEN] * 3)
    summary = run.summary() | {"gate": gate(run.rows, ["d"], 0.6, True), "corruption_error": {"m": 0.236}}
    found = str(answers(summary)[0].findings[0])
    assert found.startswith("The gate passed: the robust accuracy of m behind d is 70.0%, and must be 60.0%.")
    assert "standard, with the surface moved by up to 0.1 radii" in found
    assert "other objects could give the other verdict" in found
    assert "m has a corruption error of 23.6%" in said(summary, "corruptions")


def test_the_curve_takes_each_objects_smallest_change_and_counts_failures_as_lost(made_up):
    run = made_up().add([0.03, 0.02, HELD, WRONG, FAILED]).add([0.01, HELD, HELD, WRONG, HELD], method="surface")
    (curve,) = run.summary()["by_change"]
    assert (curve["change"], curve["robust_accuracy"]) == ([0, 0.01, 0.02], [0.6, 0.4, 0.2])
    assert all(low < rate < high for rate, (low, high) in zip(curve["robust_accuracy"], curve["interval"], strict=True))
