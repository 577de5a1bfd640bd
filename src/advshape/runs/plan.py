"""From lists of models, attacks, targets and defences to the steps of an evaluation."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import product

from advshape.metrics.rows import NONE
from advshape.runs.jobs import AttackStep, Bench, Judging
from advshape.trials.methods import Method, load_method
from advshape.trials.trial import Check

_NOISY = ("shift", "l2", "coordinate")


@dataclass(frozen=True)
class Plan:
    models: Sequence[str]
    methods: Sequence[str]
    targets: Sequence[str]
    adaptive: bool
    transfer: bool
    surrogates: Sequence[tuple[str, ...]]
    """Each is one or more models that are attacked together, and judged on `models`."""

    def steps(self, bench: Bench) -> Iterator[AttackStep]:
        defenses, conditions = tuple(bench.defenses), bench.settings.conditions
        for attacked, method, target in product(
            [*self.surrogates, *((m,) for m in self.models)], self.methods, self.targets
        ):
            own = [model for model in self.models if (model,) == attacked]
            others = [model for model in self.models if model not in own and (self.transfer or not own)]
            turns = all(bench.victims[name].any_heading for name in (*attacked, *others))
            heading = bench.settings.heading or ("any" if turns else "fixed")
            condition = bench.settings.own_condition(bench.methods[method].traits, heading)
            brief = tuple(Check(condition, name) for name in (NONE, *defenses))
            judgings = [Judging(model, defenses) for model in own] + [
                Judging(m, defenses, brief if own else None) for m in others
            ]
            yield (step := AttackStep(attacked, method, target, heading, tuple(judgings), NONE, conditions))
            if not (own and self.adaptive and defenses):
                continue
            for name in defenses:
                yield step._replace(
                    known=name, judgings=(Judging(own[0], (name,)),), conditions=conditions or (condition,)
                )
            if target == NONE and (noise := noise_like(bench.methods[method])) and noise.name not in self.methods:
                yield AttackStep(attacked, noise.name, NONE, heading, (Judging(own[0], defenses),), NONE, ("exact",))


def noise_like(method: Method) -> Method | None:
    """Random shifts under the same constraint, to compare an adaptive attack with."""
    constraint = method.traits.constraint
    if constraint.name not in _NOISY:
        return None
    plain = load_method(f"noise:limit={constraint.name}")
    budget = method.budget or (constraint.default(0) if constraint != plain.traits.constraint else None)
    return load_method(f"{plain.name},budget={budget:g}") if budget else plain
