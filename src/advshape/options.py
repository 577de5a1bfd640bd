"""Every option of the public calls, with its check and its help. The command line is built from these."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field, fields
from typing import Any, Literal, Self, get_type_hints

from advshape.catalogue import CONDITIONS, POINT_CONDITIONS
from advshape.errors import InputError, unknown_name
from advshape.plugins import checked, listed

DEFAULT_SIZE_MM = 100.0
Axis = Literal["x", "y", "z", "-x", "-y", "-z"]


def option(default: Any, about: str, *flags: str, metavar: str | None = None) -> Any:
    """`flags` are needed only if the option is not just `--its-name`."""
    return field(default=default, metadata={"help": about, "flags": flags, "metavar": metavar})


def same_as(options: type["Options"], name: str) -> Any:
    other = next(each for each in fields(options) if each.name == name)
    return field(default=other.default, metadata=other.metadata)


@dataclass(frozen=True, kw_only=True)
class Options:
    def __post_init__(self) -> None:
        for name, kind in get_type_hints(type(self)).items():
            object.__setattr__(self, name, checked(name, getattr(self, name), kind))

    @classmethod
    def of(cls, arguments: Mapping[str, Any]) -> Self:
        """From those of a call's arguments that are among its fields."""
        return cls(**{each.name: arguments[each.name] for each in fields(cls) if each.name in arguments})


@dataclass(frozen=True, kw_only=True)
class ModelOptions(Options):
    """What a model's file doesn't record."""

    weights: str | None = option(None, "a checkpoint for a model that is named by its code", metavar="FILE")
    trust_model: bool = option(False, "load TorchScript, .pt2 and pickled modules, which can run code")
    model_up: Axis | None = option(None, "its up axis, if not recorded (default: y)")
    front: float | None = option(None, "turn shapes so far to face as its training data did", metavar="DEGREES")
    classes: Any = option(None, "its classes, if not recorded (default: ModelNet40's)", metavar="FILE|A,B,...")
    points: int | None = option(None, "its input size, if not recorded (default: 1024)")
    channels_first: bool | None = option(None, "it takes [batch, 3, points] (default: found out)")
    normals: bool | None = option(None, "it takes normals too (default: found out)")
    preprocessing: Literal["unit_sphere", "centred", "raw"] | None = option(None, "default: unit_sphere")
    model_units: Literal["m", "cm", "mm", "in"] | None = option(None, "its unit, if it works at true size (default: m)")
    batch_size: int | None = option(None, "the most clouds that it is given at once", metavar="N")
    neighbours: int | None = option(
        None, "a DGCNN's k (default: 20, or 40 with 2048 points)", "--neighbours", "--neighbors"
    )
    device: str | None = option(None, "a PyTorch device (default: cuda if there is one, or cpu)")


@dataclass(frozen=True, kw_only=True)
class TrialOptions(Options):
    """How each object is read, made, measured and judged."""

    up: Axis | None = option(None, "the input's up axis (default: the format's, or z)")
    columns: Any = option(None, "a table's x, y and z, by name or by number from 1", metavar="X,Y,Z")
    seed: int = option(0, "default: 0")
    budget: float | None = option(None, "default: the method's; for surface and knn, 0.1 of the radius")
    heading: Literal["any", "fixed"] | None = option(None, "default: any, if the model tolerates turns")
    tilt: float | None = option(None, "the object may also lean by up to so much", metavar="DEGREES")
    sensor: Literal["turntable", "view"] = option("turntable", "a turntable scan (default), or one depth image")
    size_mm: float | None = option(None, f"the print's longest side (default: {DEFAULT_SIZE_MM:g})")
    printable: bool = option(True, "skip finishing for print", "--no-print")
    closed: bool | None = option(None, "whether a cloud bounds a solid (default: decided from its shape)")
    protocol: Literal["physical", "benchmark"] = option("physical", "default: physical")
    conditions: Any = option((), f"of {', '.join(CONDITIONS)} (default: all that apply)", metavar="A,B")
    points_only: bool = option(False, "make no meshes")
    draws: int | None = option(None, "for each verdict (default: 16, or fewer once the outcome is clear)", metavar="N")

    def __post_init__(self) -> None:
        super().__post_init__()
        object.__setattr__(self, "conditions", tuple(listed(self.conditions)))
        if self.seed < 0:
            raise InputError("the seed must be 0 or more.")
        if self.budget is not None and not 0 < self.budget < math.inf:
            raise InputError("the budget must be a positive number.")
        if self.size_mm is not None and not 5 <= self.size_mm <= 100_000:
            raise InputError("the size must be between 5 and 100,000 mm.")
        if self.draws is not None and not 4 <= self.draws <= 1024:
            raise InputError("--draws must be between 4 and 1,024.")
        if self.tilt is not None and not 0 <= self.tilt <= 180:
            raise InputError("--tilt is an angle from 0 to 180 degrees.")
        if "tilted" in self.conditions and not self.tilt:
            raise InputError("the condition 'tilted' needs --tilt.")
        known = self.asked_conditions if self.is_benchmark or self.points_only else CONDITIONS
        for name in self.conditions:
            if name not in known:
                raise unknown_name(f"{self.protocol} condition", str(name), known)

    @property
    def is_benchmark(self) -> bool:
        return self.protocol == "benchmark"

    @property
    def asked_conditions(self) -> tuple[str, ...]:
        """Empty for all that apply."""
        if self.is_benchmark:
            return ("exact",)
        if self.points_only:
            return tuple(name for name in self.conditions if name in POINT_CONDITIONS) or POINT_CONDITIONS
        return self.conditions

    @property
    def wants_solids(self) -> bool:
        return not self.asked_conditions or not set(self.asked_conditions) <= set(POINT_CONDITIONS)


@dataclass(frozen=True, kw_only=True)
class SearchOptions(Options):
    """What the attacks are up against, and for how long."""

    steps: int | None = option(None, "exactly so many for knn; at most so many for the others")
    surrogates: Any = option(
        None, "attack these models, and judge on --model", "--surrogates", "--surrogate", metavar="A,B"
    )
    defenses: Any = option(
        None, "names with :KEY=VALUE settings, or module:factory", "--defenses", "--defences", metavar="A,B+C"
    )
    adaptive: bool = option(True, "only attacks that don't know the defences", "--unaware")


@dataclass(frozen=True, kw_only=True)
class AttackOptions(Options):
    method: Any = option(None, "default: surface, or knn for an open scan", metavar="NAME[:KEY=VALUE,...]")
    target: str | None = option(None, "default: any wrong class", metavar="CLASS|likely|random")
    label: str | None = option(None, "the true class (default: the model's answer)", metavar="CLASS")
    calibration: Any = option(None, "clean objects to set a detector's threshold on", metavar="DATASET")


@dataclass(frozen=True, kw_only=True)
class EvaluationOptions(Options):
    methods: Any = option(None, "attacks, or none (default: standard)", "--methods", "--method", metavar="A,B")
    targets: Any = option(
        None, "none (default), likely, random, file, or classes", "--targets", "--target", metavar="A,B"
    )
    corruptions: Any = option(
        None, "also the error on ModelNet40-C's corruptions: made here, or its files", metavar="all|KIND,...|FOLDER"
    )
    split: Literal["test", "train", "all"] = option("test", "default: test")
    per_class: int | None = option(None, "only the first N objects of each class", metavar="N")
    only: Any = option(None, "only these classes", metavar="CLASS,...")
    transfer: bool = option(False, "judge each attack on the other models too")
    adversarial: Any = option(None, "judge another tool's clouds, or a run's kept solids", metavar="FILE.npz|RUN")
    keep_solids: bool = option(False, "keep each solid's STL files")
    baseline: Any = option(None, "exit with 3 if the model is less robust than in that run", metavar="RUN")
    min_robust_accuracy: float | None = option(None, "exit with 3 below this", metavar="FRACTION")
    allow_low_accuracy: bool = option(False, "go on though the model gets most objects wrong")

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.per_class is not None and self.per_class < 1:
            raise InputError("--per-class must be at least 1.")
        if not 0 <= (self.min_robust_accuracy or 0) <= 1:
            raise InputError("--min-robust-accuracy is a fraction from 0 to 1.")

    @property
    def has_gate(self) -> bool:
        return self.min_robust_accuracy is not None or self.baseline is not None


@dataclass(frozen=True, kw_only=True)
class BenchmarkOptions(Options):
    """The protocol fixes the rest."""

    defenses: Any = same_as(SearchOptions, "defenses")
    up: Axis | None = same_as(TrialOptions, "up")
    columns: Any = same_as(TrialOptions, "columns")
    allow_low_accuracy: bool = same_as(EvaluationOptions, "allow_low_accuracy")


@dataclass(frozen=True, kw_only=True)
class PaperOptions(Options):
    per_class: int | None = option(None, "correctly classified objects of each class (default: 20)", metavar="N")
    others_per_class: int | None = option(None, "fewer for the second model and the surface attack", metavar="N")
    quick: bool = option(False, "a few short attacks, to try the set-up")

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.quick and (self.per_class is not None or self.others_per_class is not None):
            raise InputError("--quick chooses its own objects, so it takes no --per-class or --others-per-class.")
        if (self.per_class is not None and self.per_class < 1) or (self.others_per_class or 0) < 0:
            raise InputError("reproduce needs at least 1 object of each class.")


@dataclass(frozen=True, kw_only=True)
class RunOptions(Options):
    workers: int | None = option(None, "single-threaded processes (default: one a core); 0 for none", metavar="N")
    scheduler: str | None = option(None, "run on this Dask cluster", metavar="ADDRESS")
    overwrite: bool = option(False, "replace an earlier result of the same name")

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.workers is not None and (self.workers < 0 or self.scheduler):
            raise InputError("the number of workers must be 0 or more; with a scheduler, the cluster decides it.")
