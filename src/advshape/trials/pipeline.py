"""An object's way from a shape to a verdict: prepare, attack, realise, judge."""

import time
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial

from advshape.attacks.base import Proposal, Task
from advshape.attacks.batch import Batch
from advshape.catalogue import NONE
from advshape.defenses.defense import UNDEFENDED
from advshape.judge.distortion import in_units
from advshape.judge.judge import Judge
from advshape.judge.verdict import NOT_EVALUATED, Verdict
from advshape.kernels.threads import on_all_cores
from advshape.models.wrappers import Remembered
from advshape.sensing.conditions import DRAWS
from advshape.trials.first_look import Sample
from advshape.trials.prepare import Subject, choose_goal, prepare
from advshape.trials.provenance import provenance
from advshape.trials.realise import Realised, realise
from advshape.trials.result import Result
from advshape.trials.setup import Defended, Setup
from advshape.trials.threat import conditions_for, default_checks, own_condition, threat_for

_DRAWS_FOR_PROBABILITIES = 4
Report = Callable[[float], None]
"""Takes the share of the work that is done."""


def run_trials(samples: Sequence[Sample], setup: Setup, report: Report = lambda _: None) -> list[list[Result]]:
    """Each object's result, as each of the setup's judges sees it."""
    started = time.perf_counter()
    subjects = on_all_cores(partial(prepare, setup=setup), samples)
    tasks = [_task(sample, subject, setup, report) for sample, subject in zip(samples, subjects, strict=True)]
    proposals = _attack(tasks, setup)
    objects = on_all_cores(partial(realise, setup=setup), proposals, subjects, [task.threat for task in tasks])
    results = []
    for subject, task, proposal, made in zip(subjects, tasks, proposals, objects, strict=True):
        judged = [_judge(made, subject, task, setup, by) for by in setup.judges]
        record = partial(provenance, subject, task, proposal, setup, (time.perf_counter() - started) / len(samples))
        results.append([replace(r, provenance=record(by)) for r, by in zip(judged, setup.judges, strict=True)])
    return results


def run_isolated(samples: Sequence[Sample], setup: Setup, report: Report) -> list[list[Result] | Exception]:
    """`run_trials`, with what an object raises in place of its results. It costs the others only time."""
    try:
        return [*run_trials(samples, setup, report)]
    except Exception as error:
        if len(samples) == 1:
            return [error]
    half = len(samples) // 2
    return run_isolated(samples[:half], setup, report) + run_isolated(samples[half:], setup, report)


def _task(sample: Sample, subject: Subject, setup: Setup, report: Report) -> Task:
    return Task(
        model=setup.attacked_model(subject.frame),
        goal=choose_goal(sample, setup),
        clean=subject.clean,
        threat=threat_for(subject, setup),
        rng=sample.shape.rng(setup.options.seed, "attack"),
        is_on_surrogates=setup.attacked[0].classifier is not setup.victim,
        report_progress=lambda share: report(0.9 * share),
    )


def _attack(tasks: Sequence[Task], setup: Setup) -> list[Proposal]:
    """Tasks go together if they can share their tensors. A defence, or a true size, is the object's own."""
    attack = setup.method.attack
    is_plain = not any(each.defenses or each.classifier.victim.works_at_true_size for each in setup.attacked)
    if len(tasks) > 1 and is_plain and len({(len(task.cloud), task.budget) for task in tasks}) == 1:
        return attack.run_batch(Batch(tasks))  # type: ignore[attr-defined]
    return [attack.run(task) for task in tasks]


def _judge(made: Realised, subject: Subject, task: Task, setup: Setup, by: Defended) -> Result:
    classifier = Remembered(setup.placed(by.classifier, subject.frame))
    models = {defense.name: defense.wrap(classifier) for defense in (UNDEFENDED, *by.defenses)}
    rng_for = partial(subject.shape.rng, setup.options.seed)
    judge = Judge(task.goal, made.control, made.specimen, conditions_for(subject, setup), rng_for)
    verdicts: dict[str, dict[str, Verdict]] = {}
    for condition, defense, draws in by.checks or default_checks(subject, setup, by):
        draws = draws or setup.options.draws or (DRAWS if by.classifier.victim.network else None)
        verdicts.setdefault(defense, {})[condition] = judge.verdict(models[defense], condition, draws)
    classes, own = classifier.about.classes, own_condition(setup)
    plain = verdicts.pop(NONE, {})
    if own in plain and plain[own].outcome == "clean_wrong" and not setup.attacked[0].defenses:
        verdicts = {defense: _untested(each) for defense, each in verdicts.items()}
    was_scanned = made.specimen.mesh and "scan" in plain
    return Result(
        subject=subject,
        adversarial=made.specimen,
        label=classes[task.goal.label],
        target=None if task.goal.target is None else classes[task.goal.target],
        own_condition=own,
        verdicts=plain,
        defended=verdicts,
        probabilities={
            which: judge.answers(classifier, own, which, _DRAWS_FOR_PROBABILITIES).ranking(classes)
            for which in ("clean", "adversarial")
        },
        distortion=in_units(made.distortion, subject.radius),
        print_checks=subject.printer.check(made.specimen.mesh) if made.specimen.mesh else None,
        scan=judge.measurement("scan", "adversarial", classifier.about.inputs).first if was_scanned else None,
        problem=made.problem or subject.problem,
    )


def _untested(verdicts: dict[str, Verdict]) -> dict[str, Verdict]:
    """An attack that doesn't know a defence has no work to do on an object that the plain model misreads."""
    return {name: NOT_EVALUATED if verdict.outcome == "held" else verdict for name, verdict in verdicts.items()}
