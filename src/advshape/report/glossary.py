"""The terms that a page explains where they stand."""

from typing import NamedTuple

from advshape.judge.verdict import SIZEABLE


class Term(NamedTuple):
    name: str
    pattern: str
    """A regular expression for JavaScript, which ignores case."""
    meaning: str


TERMS = [
    Term(
        "robust accuracy",
        "robust accuracy",
        "The share of all objects that the model still reads rightly after the attack. Objects that it misreads "
        "when clean, and those that we failed to evaluate, count against it.",
    ),
    Term("clean accuracy", "clean accuracy", "The share that the model reads rightly with no attack."),
    Term(
        "clean wrong",
        "clean wrong",
        "The model misreads the object even before the attack, so the attack shows nothing about it.",
    ),
    Term(
        "held",
        "holds?|held",
        f"The attack failed: the model was fooled in under {SIZEABLE:.0%} of the draws, under every condition that "
        "was tried.",
    ),
    Term(
        "broken",
        "broken|breaks?",
        f"The attack worked: the model, which reads the clean object rightly, was fooled in {SIZEABLE:.0%} of the "
        "draws or more. The object itself is whole.",
    ),
    Term(
        "not evaluated",
        "not evaluated",
        "We failed to read, attack or judge the object. That never counts as robustness.",
    ),
    Term(
        "success",
        "success",
        "The share of draws in which the attack met its goal, among those in which the clean object is read rightly.",
    ),
    Term(
        "draw",
        "draws?",
        "One cloud of points, measured from the object and shown to the model. Each draw has other points.",
    ),
    Term(
        "condition",
        "conditions?",
        "A way of measuring the object before the model sees it, from its exact points to a simulated print and scan.",
    ),
    Term("heading", "heading", "The way that the object faces, as it turns about its up axis."),
    Term(
        "adversarial",
        "adversarial",
        "Changed on purpose to fool the model. The clean object is the same one, unchanged.",
    ),
    Term("threat", "threat", "What the attacker may change, and by how much."),
    Term("budget", "budgets?", "The largest change that an attack may make."),
    Term(
        "standard",
        "standard",
        "A fixed cascade of attacks, some of which need no gradient. It is the strongest test here, and each gate "
        "runs it.",
    ),
    Term(
        "gate",
        "gate",
        "A pass mark for a release or a CI job. The command exits with status 3 if the model falls short.",
    ),
    Term(
        "radii",
        "radii",
        "Lengths as a share of the object's radius, from its centre to its furthest point. On a print 100 mm long, "
        "0.01 radii is about 0.6 mm.",
    ),
    Term(
        "L2 norm",
        "L2 norm",
        "The square root of the sum of all points' squared shifts. If each of 1,024 points moves by 0.1, it is 3.2.",
    ),
    Term("mean distance", "mean distance", "How far the changed surface lies from the clean one, on average."),
    Term("largest shift", "largest shift", "How far the part that moved most lies from the clean object."),
    Term(
        "added roughness",
        "added roughness",
        "How much more sharply the surface bends than the clean one. Spikes and dents raise it.",
    ),
    Term(
        "median change",
        "median change(?: needed)?",
        "Half of the objects that the model reads rightly were broken by a change of this size or less. Larger is "
        "more robust.",
    ),
    Term(
        "95% interval",
        "95% intervals?",
        "The range in which the figure for all such objects probably lies, given how few were tested (Wilson's "
        "interval).",
    ),
    Term(
        "beyond chance",
        "beyond chance|may be chance",
        "A difference is beyond chance if luck alone would give one as large less than 5% of the time; p is that "
        "probability. Two sides are compared object by object.",
    ),
    Term(
        "knowing the defence",
        "(?:knowing|knew|know) (?:the|any) defence",
        "An adaptive attack is aimed at the model with its defence. One that doesn't know the defence flatters it.",
    ),
    Term(
        "masked gradients",
        "masked|mask",
        "The model's gradient misleads attacks, so that it looks more robust than it is. Attacks that need no "
        "gradient show this.",
    ),
    Term(
        "corruption error",
        "corruption error",
        "The share of wrong answers on clouds with everyday faults, such as noise, holes and occlusion. No attacker "
        "is involved.",
    ),
    Term(
        "physical protocol",
        "physical protocol",
        "The model is shown fresh measurements of the object, as a sensor would give them.",
    ),
    Term(
        "benchmark protocol",
        "benchmark protocol",
        "The model is shown the attack's exact points, as in most published tables. A real object might not give "
        "those.",
    ),
    Term(
        "control",
        "control",
        "The same part of the clean object, measured in the same way. It shows whether a mistake is the attack's "
        "doing.",
    ),
]
