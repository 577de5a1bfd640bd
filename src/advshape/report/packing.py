"""A page's 3D views as one compressed block, which `viewer.js` unpacks."""

import base64
import hashlib
import zlib

import numpy as np

from advshape.kernels.z_curve import SPREAD
from advshape.report.views import Arrays


class Pack:
    def __init__(self, step: int = 1) -> None:
        """Coordinates are rounded to a multiple of `step`, which shortens them."""
        self.step = step
        self.sizes: list[list[int]] = []
        """Each view's number of vertices, faces, dropped points and colours."""
        self._numbers: dict[bytes, int] = {}
        self._compressor = zlib.compressobj(1)
        self._block = bytearray()

    @property
    def length(self) -> int:
        """In the page."""
        return len(self._block) * 4 // 3

    def add(self, view: Arrays) -> int:
        """The view's number. Equal views share one."""
        key = hashlib.sha256(b"".join(view[name].tobytes() for name in sorted(view))).digest()
        if key not in self._numbers:
            self._numbers[key] = len(self.sizes)
            self._append(view)
        return self._numbers[key]

    def text(self) -> str:
        return base64.b64encode(self._block + self._compressor.copy().flush()).decode()

    def _append(self, view: Arrays) -> None:
        """In the order of a Z-curve, neighbouring rows differ little."""
        vertices = np.rint(view["vertices"] / self.step).astype(np.int64)
        shifted = vertices - vertices.min(0)
        order = np.argsort(SPREAD[shifted * (len(SPREAD) - 1) // max(shifted.max(), 1)] @ [1, 2, 4])
        faces = np.sort(np.argsort(order)[view.get("faces", np.zeros((0, 3), int))])
        moved = view["moved"][order] if "moved" in view else np.zeros(0, np.uint8)
        dropped = view.get("dropped", np.zeros((0, 3), int)) // self.step
        parts = [_differences(rows) for rows in (vertices[order], faces[np.lexsort(faces.T[::-1])], dropped)]
        self._block += self._compressor.compress(b"".join([*parts, moved.tobytes()]))
        self._block += self._compressor.flush(zlib.Z_SYNC_FLUSH)
        self.sizes.append([len(vertices), len(faces), len(dropped), len(moved)])


def _differences(rows: np.ndarray) -> bytes:
    """Of each column, offset by 128 so that the high bytes are mostly 0. All low bytes come first."""
    return (np.diff(rows, axis=0, prepend=0).T + 128).astype("<u2", order="C").view("u1").reshape(-1, 2).T.tobytes()
