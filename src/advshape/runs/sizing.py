"""How many workers a run gets, and how many objects go into a job."""

from dataclasses import replace

import torch

from advshape.runs.jobs import AttackStep, Bench, Glance
from advshape.trials.pipeline import batch_size

_GLANCES_PER_JOB = 8
_MOST_WORKERS, _GPU_BYTES_PER_WORKER = 16, 5 * 10**9


def default_workers(bench: Bench) -> int:
    """Workers share a GPU as far as its memory goes, but only for the models whose needs are known to be small."""
    import loky

    count = min(loky.cpu_count(), _MOST_WORKERS)
    for victim in bench.victims.values():
        if victim.device.type != "cpu":
            room = torch.cuda.mem_get_info(victim.device)[0] // _GPU_BYTES_PER_WORKER if victim.runs_fused else 0
            count = min(count, room) if room > 1 else 0
    return count


def objects_per_job(bench: Bench, step: Glance | AttackStep) -> int:
    if isinstance(step, Glance):
        return _GLANCES_PER_JOB if bench.is_shuffled else 1
    makes_solids = replace(bench.settings, conditions=step.conditions).wants_solids or not bench.is_shuffled
    return batch_size(bench.victims[step.attacked[0]], bench.methods[step.method], makes_solids)
