import numpy as np
import pytest

from advshape.judge.verdict import NOT_EVALUATED, Verdict
from advshape.metrics.rows import CleanRow, Row, Setting
from advshape.metrics.summary import summarise

HELD, WRONG, FAILED = np.inf, 0.0, None


class MadeUpRun:
    """Each object is given by the change that breaks it: infinite if it holds, 0 if clean wrong, None if we failed."""

    def __init__(self, labels=("chair",)):
        self.labels, self.rows, self.clean = labels, [], {}

    def add(self, plain, model="m", method="standard", known="none", **defended):
        for number, change in enumerate(plain):
            label = self.labels[number % len(self.labels)]
            name = f"{label}/{number}.off"
            changes = {"none": change} | {defense: each[number] for defense, each in defended.items()}
            answers = self.clean.setdefault((model, name), CleanRow(name, label, model, {})).answers
            answers |= {key: label if each != WRONG else "other" for key, each in changes.items() if each is not FAILED}
            self.rows.append(
                Row(
                    *(name, label, Setting(model, model, method, "none", known), "surface", 0.1, "uniform"),
                    key=f"{number} {len(self.rows)}",
                    verdicts={(key, "uniform"): self.verdict(each, label) for key, each in changes.items()},
                    distortion={} if change is FAILED else {"mean_surface_distance": min(change, 0.05)},
                    points=0 if change is FAILED else 1024,
                    error="it is damaged." if change is FAILED else None,
                )
            )
        return self

    @staticmethod
    def verdict(change, label):
        if change is FAILED:
            return NOT_EVALUATED
        if change == WRONG:
            return Verdict("clean_wrong", None, 0.0, 16, "other")
        return Verdict("held", 0, 1, 16, label, 0) if change == HELD else Verdict("broken", 1, 1, 16, "other", 1)

    def summary(self):
        failures = [{"object": row.object, "attack": "standard", "error": row.error} for row in self.rows if row.error]
        about = {"dataset": "made up", "protocol": "physical", "objects": len({row.object for row in self.rows})}
        return about | summarise(list(self.clean.values()), self.rows) | {"failures": failures}


@pytest.fixture(scope="session")
def made_up():
    return MadeUpRun
