"""Running several objects' trials together."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any, TypeVar

from advshape.attacks.base import Proposal
from advshape.attacks.points.batch import Batch, PointAttack
from advshape.errors import InputError, or_error
from advshape.models.victim import Victim
from advshape.trials.batches import Report
from advshape.trials.methods import Method
from advshape.trials.realise import Realised
from advshape.trials.trial import Trial

T = TypeVar("T")
_GPU_BATCH, _FUSED_BATCH, _BATCH_WITH_SOLIDS = 32, 128, 8


def batch_size(victim: Victim, method: Method, makes_solids: bool) -> int:
    """On the CPU, an object on each core is as fast as a batch, and doesn't depend on its neighbours' rounding."""
    if victim.device.type == "cpu" or not isinstance(method.attack, PointAttack):
        return 1
    if makes_solids:  # That takes a core far longer than the attack takes a GPU, so it is spread over more workers.
        return _BATCH_WITH_SOLIDS
    return _FUSED_BATCH if victim.runs_fused and not method.traits.exact else _GPU_BATCH


def run_trials(
    sources: Sequence[Any], start: Callable[[Any], Trial], conclude: Callable[[Trial, Realised], T], report: Report
) -> list[T | InputError]:
    """Whatever one object sets off is returned in its place, and costs the others nothing."""
    outcomes: list[Any] = [or_error(start, source) for source in sources]
    groups: dict[object, list[int]] = {}
    for index, trial in enumerate(outcomes):
        if isinstance(trial, Trial):
            groups.setdefault(_batch_key(trial), []).append(index)
    for rows in groups.values():
        proposals = or_error(_propose, [outcomes[row] for row in rows], report)
        for place, row in enumerate(rows):
            made = (
                proposals if isinstance(proposals, InputError) else or_error(outcomes[row].realised, proposals[place])
            )
            outcomes[row] = made if isinstance(made, InputError) else or_error(conclude, outcomes[row], made)
    return outcomes


def _batch_key(trial: Trial) -> object:
    """Equal for trials that can share their tensors."""
    task, attack = trial.task, trial.method.attack
    if isinstance(attack, PointAttack) and isinstance(task.victim, Victim):
        return id(attack), len(task.cloud), task.budget, task.victim.placement
    return trial


def _propose(trials: Sequence[Trial], report: Report) -> list[Proposal]:
    attack = trials[0].method.attack
    tasks = [replace(trial.task, report_progress=lambda share: report(0.9 * share)) for trial in trials]
    return (
        attack.run_batch(Batch(tasks)) if isinstance(attack, PointAttack) and len(tasks) > 1 else [attack.run(tasks[0])]
    )
