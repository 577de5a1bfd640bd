"""What all exported graphs share: their file says what they take."""

import hashlib
from collections.abc import Sequence
from typing import Any, NamedTuple, Self

import torch
from torch import Tensor, nn
from torch.utils._pytree import tree_map_only

from advshape.errors import InputError


class Signature(NamedTuple):
    """What a graph's input fixes. None where it is free."""

    batch: int | None = None
    points: int | None = None
    channels_first: bool | None = None
    normals: bool | None = None

    @classmethod
    def of(cls, shapes: Sequence[Sequence[Any]]) -> "Signature":
        sizes = [[size if type(size) is int and size > 0 else None for size in shape] for shape in shapes]
        if len(sizes) != 1 or len(sizes[0]) != 3:
            found = " and ".join(str(list(shape)) for shape in shapes) or "nothing"
            raise InputError(f"the graph takes {found}, not one batch of clouds. Wrap it in a function.")
        batch, rows, columns = sizes[0]
        if columns in (3, 6):
            return cls(batch, rows, False, columns == 6)
        if rows in (3, 6):
            return cls(batch, columns, True, rows == 6)
        if rows and columns:
            raise InputError(f"the graph takes {list(shapes[0])}, but a point has 3 channels, or 6 with normals.")
        return cls(batch, rows or columns)


class Exported(nn.Module):
    """Made from its file's content, and sent to workers as that."""

    signature = Signature()
    most_clouds: int | None = None
    why_no_gradient: str | None = None

    def __init__(self, content: bytes) -> None:
        super().__init__()
        self.content = content
        self.training = False

    def run(self, clouds: Tensor) -> Any:
        raise NotImplementedError

    def forward(self, clouds: Tensor) -> Any:
        size = self.signature.batch
        count = len(clouds)
        if size is None or size == count:
            return self.run(clouds)
        if count > size:
            raise InputError(f"the graph takes {size} clouds at once, and not {count}.")
        output = self.run(clouds[torch.arange(size) % count])
        return tree_map_only(Tensor, lambda rows: rows[:count] if rows.shape[:1] == (size,) else rows, output)

    def train(self, mode: bool = True) -> Self:
        """Its mode was fixed when it was exported."""
        return self

    @property
    def sha256(self) -> str:
        return hashlib.sha256(self.content).hexdigest()

    def fingerprinted(self) -> Any:
        return self.sha256

    def __reduce_ex__(self, protocol: Any) -> tuple[Any, ...]:
        return _restored, (type(self), self.content, next(self.parameters(), torch.empty(0)).device)


def _restored(kind: type[Exported], content: bytes, device: torch.device) -> Exported:
    return kind(content).to(device)
