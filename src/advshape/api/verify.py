"""`verify`: judge real scans of a printed result."""

from pathlib import Path

from advshape.api.inputs import AnyModel, AnyPath, AnyShape, as_batch
from advshape.formats.shapes import load_shape
from advshape.models.loading import as_victim
from advshape.options import TrialOptions
from advshape.trials.verification import PrintedResult, Verification


def verify(
    folder: AnyPath, scans: AnyShape, *, victim: AnyModel | None = None, seed: int = 0
) -> Verification | list[Verification]:
    """A `Verification` for one scan, or a list of them for several. `victim` is by default the one attacked."""
    printed = PrintedResult(Path(folder), as_victim(victim) if victim else None, TrialOptions(seed=seed).seed)
    sources, is_single = as_batch(scans)
    verifications = [printed.verify(load_shape(source)) for source in sources]
    return verifications[0] if is_single else verifications
