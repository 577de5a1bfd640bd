"""One object's way from a shape to what an attack is given, and from its proposal to a judged result."""

import time
from collections.abc import Callable, Sequence
from dataclasses import asdict, fields, is_dataclass, replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import torch

from advshape import __version__
from advshape.api.classify import DRAWS as DRAWS_FOR_LABEL
from advshape.api.classify import ranking
from advshape.attacks.base import Proposal, Task
from advshape.attacks.opponent import Opponent
from advshape.core.goal import Goal
from advshape.defenses.pipeline import UNDEFENDED
from advshape.geometry.scanner import Scanner
from advshape.geometry.shape import Shape
from advshape.judge.candidates import CandidateCheck
from advshape.judge.distortion import in_units
from advshape.judge.examiner import Examiner
from advshape.judge.judge import Case, Judge
from advshape.judge.verdict import DRAWS, Verdict
from advshape.models.victim import Victim
from advshape.sensing.conditions import applicable_conditions
from advshape.trials.goals import choose_goal
from advshape.trials.lineup import Guarded
from advshape.trials.methods import Method
from advshape.trials.prepare import subject_for
from advshape.trials.realise import Realised, realise
from advshape.trials.result import Result
from advshape.trials.settings import AttackSettings


class Check(NamedTuple):
    condition: str
    defense: str = UNDEFENDED.name
    draws: int = DRAWS


class Trial:
    """`victim` names the label and the target. The attack works on the `attacked` models, and knows their defences."""

    def __init__(
        self,
        shape: Shape,
        victim: Victim,
        attacked: Sequence[Guarded],
        method_for: Callable[[bool], Method],
        settings: AttackSettings,
    ) -> None:
        self._started, self._attacked, self.settings = time.perf_counter(), attacked, settings
        self._rng_for = partial(shape.rng, settings.seed)
        points = max(each.victim.points for each in attacked)
        self.subject, self.method = subject_for(shape, victim, points, method_for, settings)
        traits = self.method.traits
        self._traits = traits._replace(exact=traits.exact or (settings.is_benchmark and not traits.needs_solid))
        self._radius = 1 / self.subject.frame.scale if victim.works_at_true_size else 1.0
        self._unit = victim.units if victim.works_at_true_size else "radius"
        self.task = self._task(self._goal(self._placed(victim)))
        self.own_condition = settings.own_condition(traits, settings.heading)

    def realised(self, proposal: Proposal) -> Realised:
        victims, rng = [each.victim for each in self._attacked], self._rng_for("realise")
        wanted = self.settings.wants_solids
        return realise(
            self.subject, proposal, self._traits, self.task.budget, any(v.normals for v in victims), wanted, rng
        )

    def judged(self, made: Realised, by: Guarded, checks: Sequence[Check] | None = None) -> Result:
        """By default under the settings' conditions or all that apply; each defence under those or the attack's own."""
        subject, task, victim = self.subject, self.task, self._placed(by.victim)
        case = Case(task.goal, made.control, made.specimen, task.scanner, task.any_heading, self._traits.exact)
        judge, defenses = Judge(victim, case, self._rng_for), {d.name: d for d in (UNDEFENDED, *by.defenses)}
        verdicts: dict[str, dict[str, Verdict]] = {}
        for condition, name, draws in self._default_checks(made, by) if checks is None else checks:
            verdicts.setdefault(name, {})[condition] = judge.verdict(condition, defenses[name], draws)
        plain = verdicts.pop(UNDEFENDED.name, {})
        answers = (judge.answers(self.own_condition, which) for which in (False, True))
        return Result(
            subject=subject,
            adversarial=made.specimen,
            label=victim.classes[task.goal.label],
            target=None if task.goal.target is None else victim.classes[task.goal.target],
            own_condition=self.own_condition,
            verdicts=plain,
            defended=verdicts,
            probabilities={
                k: ranking(victim, a.probabilities) for k, a in zip(("clean", "adversarial"), answers, strict=True)
            },
            distortion=in_units(made.distortion, self._radius),
            print_checks=subject.printer.check(made.specimen.mesh) if made.specimen.mesh else None,
            scan=judge.wholes("scan", True)[0] if made.specimen.mesh and "scan" in plain else None,
            problem=made.problem,
            provenance=self._provenance(by, made.steps),
        )

    def _default_checks(self, made: Realised, by: Guarded) -> list[Check]:
        turning, asked = bool(by.victim.any_heading) or self.task.any_heading, self.settings.asked_conditions
        possible = applicable_conditions(self.subject.clean.mesh is not None, not self._traits.needs_solid, turning)
        conditions = [name for name in possible if not asked or name in asked or name == self.own_condition]
        defended = [Check(c, d.name) for d in by.defenses for c in (conditions if asked else [self.own_condition])]
        return [*map(Check, conditions), *defended]

    def _placed(self, victim: Victim) -> Victim:
        return (victim.without_rescaling() if self.settings.is_benchmark else victim).placed(self.subject.frame)

    def _goal(self, victim: Victim) -> Goal:
        """Also notes what the attack starts from, since a shape on its side is an easy mistake to miss."""
        examiner, rng, subject, shape = Examiner(victim), self._rng_for("label"), self.subject, self.subject.shape
        cloud = subject.clean.cloud
        clouds = [cloud.channels] if self._traits.exact else examiner.subsets([cloud], UNDEFENDED, DRAWS_FOR_LABEL, rng)
        probabilities = examiner.answers(clouds, UNDEFENDED, rng).probabilities
        goal = choose_goal(victim, self.settings, probabilities, self._rng_for("target"))
        seen = f"{victim.classes[probabilities.argmax()]} ({probabilities.max():.0%})"
        axis = f"{shape.up.upper()} up" if shape.up else "Z up assumed"
        remark = f"; points only, as {subject.why_no_solid}" if subject.why_no_solid else ""
        self.opening = f"{shape.name}: starts as {seen}, {axis}{remark}"
        return goal

    def _task(self, goal: Goal) -> Task:
        settings, (clean, printer) = self.settings, (self.subject.clean, self.subject.printer)
        victims, known = (
            [self._placed(each.victim) for each in self._attacked],
            [each.defenses for each in self._attacked],
        )
        opponent: Victim | Opponent = victims[0]
        if len(victims) > 1 or known[0]:
            opponent = Opponent(victims, known, goal, self._traits.exact, self._rng_for("defence"))
        asked = replace(settings, budget=self.method.budget) if self.method.budget is not None else settings
        budget = asked.budget_for(self._traits.constraint, len(clean.cloud), self._radius)
        scanner, any_heading = Scanner(printer.mm, settings.sensor == "view"), settings.heading == "any"
        verify = CandidateCheck(opponent, goal, clean, budget, any_heading, printer, scanner, self._rng_for("check"))
        rng = self._rng_for("attack")
        return Task(opponent, goal, clean.cloud, clean.mesh, budget, any_heading, scanner, printer.wall, rng, verify)

    def _provenance(self, by: Guarded, steps: int) -> dict[str, Any]:
        shape, solid, attack, constraint = (
            self.subject.shape,
            self.subject.clean.mesh,
            self.method.attack,
            self._traits.constraint,
        )
        used = {
            "budget": self.task.budget * (self._radius if constraint.is_length else 1),
            "size_mm": round(solid.longest_side / self.subject.printer.mm, 6) if solid else None,
        }
        return {
            "distance_unit": self._unit,
            "method": self.method.name,
            "constraint": constraint.name,
            "settings": asdict(self.settings) | used | (_plain_settings(attack) if is_dataclass(attack) else {}),
            "known_defenses": [defense.name for defense in self._attacked[0].defenses],
            "thresholds": {defense.name: defense.thresholds for defense in by.defenses if defense.thresholds},
            "steps": steps,
            "seed": self.settings.seed,
            "model": {key: getattr(by.victim, key) for key in ("name", "sha256", "points", "up", "classes")},
            "attacked": [{"name": each.victim.name, "sha256": each.victim.sha256} for each in self._attacked],
            "input": {"file": shape.file, "sha256": shape.file_sha256 or shape.sha256, "up": shape.up or "z"},
            "versions": {"advshape": __version__, "torch": torch.__version__, "numpy": np.__version__},
            "seconds": round(time.perf_counter() - self._started, 2),
        }


def _plain_settings(attack: Any) -> dict[str, Any]:
    """As JSON can hold them, which has no infinity."""
    values = {field.name: getattr(attack, field.name) for field in fields(attack)}
    return {key: v if isinstance(v, str | int | float | None) and v != np.inf else str(v) for key, v in values.items()}
