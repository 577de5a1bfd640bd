"""From lists of models, attacks, targets and defences to the steps of an evaluation."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import product

from advshape.catalogue import NONE
from advshape.runs.jobs import FILE_TARGET, AttackStep, Experiment, Judging
from advshape.trials.methods import Method, load_method
from advshape.trials.setup import Check
from advshape.trials.threat import own_condition

_NOISY = ("shift", "l2", "coordinate")


@dataclass(frozen=True)
class Plan:
    models: Sequence[str]
    methods: Sequence[str]
    targets: Sequence[str | None]
    """If there are none, each method gets its default."""
    has_own_targets: bool
    adaptive: bool
    transfer: bool
    surrogates: Sequence[tuple[str, ...]]
    """Each is one or more models that are attacked together, in place of the `models`."""

    def steps(self, experiment: Experiment) -> Iterator[AttackStep]:
        groups = self.surrogates or [(model,) for model in self.models]
        for attacked, method in product(groups, self.methods):
            takes_own = self.has_own_targets and not experiment.methods[method].traits.is_untargeted
            for target in self.targets or [FILE_TARGET if takes_own else None]:
                yield from self._steps(attacked, method, target, experiment)

    def _steps(
        self, attacked: tuple[str, ...], method: str, target: str | None, experiment: Experiment
    ) -> Iterator[AttackStep]:
        defenses, conditions = tuple(experiment.defenses), experiment.options.conditions
        own = [model for model in self.models if (model,) == attacked]
        others = [model for model in self.models if model not in own and (self.transfer or not own)]
        judgings = tuple(Judging(model, defenses) for model in (*own, *others))
        step = AttackStep(attacked, method, target, judgings, NONE, conditions)
        if not own:
            yield step
            return
        condition = own_condition(experiment.setup(step, {}))
        brief = tuple(Check(condition, name) for name in (NONE, *defenses))
        yield step._replace(judgings=(judgings[0], *(judging._replace(checks=brief) for judging in judgings[1:])))
        if not (self.adaptive and defenses):
            return
        for name in defenses:
            yield AttackStep(attacked, method, target, (Judging(own[0], (name,)),), name, conditions or (condition,))
        noise = noise_like(experiment.methods[method])
        if target is None and noise and noise.name not in self.methods:
            yield AttackStep(attacked, noise.name, None, judgings[:1], NONE, ("exact",))


def noise_like(method: Method) -> Method | None:
    """Random shifts under the same constraint, to compare an adaptive attack with."""
    constraint = method.traits.constraint
    if constraint.name not in _NOISY:
        return None
    plain = load_method(f"noise:limit={constraint.name}")
    budget = method.budget or (constraint.default(0) if constraint != plain.traits.constraint else None)
    return load_method(f"{plain.name},budget={budget:g}") if budget else plain
