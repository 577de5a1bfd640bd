"""What a training run can be asked for."""

from dataclasses import dataclass
from typing import Literal, Self

from advshape.errors import InputError
from advshape.options import Options, option


@dataclass(frozen=True, kw_only=True)
class TrainingSettings(Options):
    architecture: Literal["ssg", "msg", "pointnet", "dgcnn"] = option("ssg", "default: ssg")
    epochs: int = option(70, "default: 70, or 3 to fine-tune, or 9 to harden")
    points: int = 1024
    batch_size: int = option(64, "default: 64")
    """At most. A small data set gets smaller batches, so that an epoch still has several steps."""
    rate: float = 0.015
    """Muon's peak rate. Adam's, for the parameters that aren't hidden matrices, is in proportion."""
    weight_decay: float = 0.05
    dropout: float = 0.3
    outer_share: float = 0.4
    """The share of clouds that lose their inner surfaces."""
    mixed_share: float = 0.25
    """The share of clouds that get some of their points, and as much of their label, from another."""
    corrupted_share: float = 0.0
    """The share of clouds that get one of ModelNet40-C's corruptions."""
    deformed_share: float = 0.55
    """In hardening, the share of clouds that get a deformation."""
    smoothing: float = 0.1
    """The share of each label that is spread over all classes."""
    coarse_share: float = 0.8
    """The share of epochs, at the start, that use half the points and centres, at a third of the cost."""
    validation_share: float | None = None
    """The share of the training split that is held out: 4% if there is also a test split, or else 20%."""
    harden: bool = option(False, "fine-tune --model on deformations that it misreads")
    reach: float = 0.11
    """The furthest that those move a point, in radii."""
    cell: float = 0.18
    """The spacing of their control points."""
    search_steps: int = 2
    seed: int = 0

    @classmethod
    def for_fine_tuning(cls) -> Self:
        return cls(epochs=3, rate=0.002, coarse_share=0.0, mixed_share=0.0)

    @classmethod
    def for_hardening(cls) -> Self:
        return cls(epochs=9, rate=0.005, coarse_share=0.67, mixed_share=0.08, corrupted_share=0.2, harden=True)

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.epochs < 1 or self.batch_size < 2 or self.points < 32 or self.seed < 0:
            raise InputError("training needs at least 1 epoch, 2 clouds a batch, 32 points, and a seed of 0 or more.")
        if not (0 < self.reach <= 0.5 and 0.04 <= self.cell <= 1) or self.search_steps < 1:
            raise InputError("hardening needs a reach up to 0.5, a cell from 0.04 to 1, and at least 1 search step.")
        shares = self.mixed_share, self.corrupted_share, self.deformed_share * self.harden
        if min(shares) < 0 or sum(shares) > 1 or not 0 <= self.smoothing < 1:
            raise InputError(
                "the mixed, corrupted and deformed shares must add up to at most 1, and smoothing must be below 1."
            )
        if not 0 <= (self.validation_share or 0) < 1:
            raise InputError("validation_share must be at least 0 and below 1.")
