"""`verify`: judge real scans of a printed result."""

from collections.abc import Sequence
from pathlib import Path

from advshape import plugins
from advshape.api.inputs import AnyModel, AnyPath, AnyShape, as_batch
from advshape.formats.shapes import load_shape
from advshape.models.loading import as_victim
from advshape.options import TrialOptions
from advshape.trials.printed import PrintedResult
from advshape.trials.verification import Verification


def verify(
    folder: AnyPath,
    scans: AnyShape,
    *,
    victim: AnyModel | None = None,
    merge: bool = False,
    columns: str | Sequence[int | str] | None = None,
    seed: int = 0,
) -> Verification | list[Verification]:
    """A `Verification` for one scan, or a list of them for several. `victim` is by default the one attacked.

    With `merge`, the scans are parts of one print, each in its own pose, and get one `Verification`.
    Nothing is written until its `save` is called.
    """
    merge = plugins.checked("merge", merge, bool)
    printed = PrintedResult(Path(folder), as_victim(victim) if victim else None, TrialOptions(seed=seed).seed)
    sources, is_single = as_batch(scans)
    placements = [printed.place(load_shape(source, columns=columns)) for source in sources]
    if merge:
        return printed.verify_merged(placements)
    verifications = [printed.verify(placement) for placement in placements]
    return verifications[0] if is_single else verifications
