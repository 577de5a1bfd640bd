"""From lists of models, attacks, targets and defences to the steps of an evaluation."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import product

from advshape.attacks.standard.standard import THREATS, Standard
from advshape.catalogue import NONE
from advshape.options import TrialOptions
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

    def steps(self, experiment: Experiment, for_gate: Sequence[str]) -> list[AttackStep]:
        """The methods `for_gate` also meet each model itself, untargeted, and know each defence."""
        steps: list[AttackStep] = []
        for attacked, method in product(self.surrogates or [(model,) for model in self.models], self.methods):
            takes_own = self.has_own_targets and not experiment.methods[method].traits.is_untargeted
            for target in self.targets or [FILE_TARGET if takes_own else None]:
                steps += self._steps(attacked, method, target, experiment)
        for model, method, known in product(self.models, for_gate, experiment.defenses or [NONE]):
            steps.append(_knowing(known, AttackStep((model,), method, None, (Judging(model),)), experiment))
        firsts: dict[object, AttackStep] = {}
        for step in steps:
            firsts.setdefault((step.attacked, step.method, step.target, step.known), step)
        return list(firsts.values())

    def _steps(
        self, attacked: tuple[str, ...], method: str, target: str | None, experiment: Experiment
    ) -> Iterator[AttackStep]:
        defenses = tuple(experiment.defenses)
        own = [model for model in self.models if (model,) == attacked]
        others = [model for model in self.models if model not in own and (self.transfer or not own)]
        judgings = tuple(Judging(model, defenses) for model in (*own, *others))
        step = AttackStep(attacked, method, target, judgings, NONE, experiment.options.conditions)
        if not own:
            yield step
            return
        brief = tuple(Check(own_condition(experiment.setup(step, {})), name) for name in (NONE, *defenses))
        yield step._replace(judgings=(judgings[0], *(judging._replace(checks=brief) for judging in judgings[1:])))
        if not (self.adaptive and defenses):
            return
        yield from (_knowing(defense, step, experiment) for defense in defenses)
        noise = noise_like(experiment.methods[method])
        if target is None and noise and noise.name not in self.methods:
            yield AttackStep(attacked, noise.name, None, judgings[:1], NONE, ("exact",))


def _knowing(defense: str, step: AttackStep, experiment: Experiment) -> AttackStep:
    """The step as an adaptive attack on its first model, judged only under the conditions that it needs."""
    step = step._replace(judgings=(Judging(step.judgings[0].model, () if defense == NONE else (defense,)),))
    conditions = step.conditions or (own_condition(experiment.setup(step, {})),)
    return step._replace(known=defense, conditions=conditions)


def noise_like(method: Method) -> Method | None:
    """Random shifts under the same constraint, to compare an adaptive attack with. `standard` has its own."""
    constraint = method.traits.constraint
    if constraint.name not in _NOISY or isinstance(method.attack, Standard):
        return None
    return _with_budget_of(method, f"noise:limit={constraint.name}")


def standard_like(method: Method, options: TrialOptions) -> Method:
    """`standard`, for the method's threat."""
    if isinstance(method.attack, Standard):
        return method
    traits = method.traits
    threat = next((name for name, each in THREATS.items() if each.name == traits.constraint.name), "shift")
    if threat == "solid" or (threat == "shift" and not traits.exact and options.wants_solids):
        return _with_budget_of(method, "standard")
    return _with_budget_of(method, f"standard:threat={threat}")


def _with_budget_of(method: Method, spec: str) -> Method:
    budget = method.budget
    own, other = (each.traits.constraint for each in (method, load_method(spec)))
    if budget is None and own.name == other.name and own != other:
        budget = own.default(0)
    return load_method(f"{spec}{',' if ':' in spec else ':'}budget={budget:g}" if budget else spec)
