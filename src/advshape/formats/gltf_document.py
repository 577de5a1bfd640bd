"""The container of glTF 2.0: its JSON, its buffers, and the accessors that give them types."""

import base64
import json
import struct
from pathlib import Path
from typing import Any
from urllib.parse import unquote, urlsplit

import numpy as np
from numpy.typing import NDArray

from advshape.errors import InputError
from advshape.formats.content import MAX_FACES, MAX_POINTS, check_size, check_unpacked, check_whole

Json = dict[str, Any]
_COMPONENTS = {5120: "i1", 5121: "u1", 5122: "<i2", 5123: "<u2", 5125: "<u4", 5126: "<f4"}
_WIDTHS = {"SCALAR": 1, "VEC3": 3, "VEC4": 4, "MAT4": 16}
_OLD = "it isn't glTF 2.0. Export it again in that version."


class Document:
    def __init__(self, path: Path) -> None:
        data = path.read_bytes()
        self._folder = path.parent.resolve()
        self._buffers: dict[int, memoryview] = {}
        self._bytes_read = len(data)
        self._binary_chunk = None
        if data.startswith(b"glTF"):
            data, self._binary_chunk = _chunks(data)
        elif path.suffix.lower() == ".glb":
            raise InputError("it doesn't start with 'glTF'.")
        self.json: Json = json.loads(data)
        if not str(self.json.get("asset", {}).get("version")).startswith("2"):
            raise InputError(_OLD)

    def item(self, kind: str, index: Any) -> Json:
        items = self.json.get(kind, [])
        if not isinstance(index, int) or not 0 <= index < len(items):
            raise InputError(f"it refers to number {index} of its {kind}, but has {len(items)}.")
        return items[index]

    def count(self, accessor: int) -> int:
        count = self.item("accessors", accessor)["count"]
        if not isinstance(count, int) or count < 0:
            raise InputError(f"an accessor has a count of {count}.")
        return count

    def values(self, index: int, kind: str, rows: NDArray[Any] | None = None) -> NDArray[Any]:
        """[count, width] of an accessor, which must be of this kind; or only some rows of it."""
        accessor = self.item("accessors", index)
        if accessor["type"] != kind:
            raise InputError(f"accessor {index} holds {accessor['type']} where {kind} is needed.")
        component = np.dtype(_COMPONENTS[accessor["componentType"]])
        shape = (self.count(index), _WIDTHS[kind])
        if shape[0] > max(MAX_POINTS, 3 * MAX_FACES):
            check_size(shape[0])
        if "bufferView" in accessor:
            values = self._view(accessor, component, shape)
        else:
            values = np.broadcast_to(component.type(0), shape)
        if sparse := accessor.get("sparse"):
            index_type = np.dtype(_COMPONENTS[sparse["indices"]["componentType"]])
            changed = self._view(sparse["indices"], index_type, (sparse["count"], 1)).ravel()
            values = values.copy()
            values[changed] = self._view(sparse["values"], component, (sparse["count"], shape[1]))
        if rows is not None:
            values = values[rows]
        if accessor.get("normalized") and component.kind != "f":
            return np.maximum(values / np.iinfo(component).max, -1)
        return values

    def _view(self, user: Json, component: np.dtype[Any], shape: tuple[int, int]) -> NDArray[Any]:
        view = self.item("bufferViews", user["bufferView"])
        view_start = view.get("byteOffset", 0)
        data = self._buffer(view["buffer"])[view_start : view_start + view["byteLength"]]
        row = component.itemsize * shape[1]
        step = view.get("byteStride") or row
        start = user.get("byteOffset", 0)
        if min(view_start, start, step - row) < 0:
            raise InputError("a buffer view has a negative offset, or rows that overlap.")
        check_whole(len(data), start + step * (shape[0] - 1) + row, "bytes in a buffer view")
        return np.ndarray(shape, component, data, start, (step, component.itemsize))

    def _buffer(self, index: int) -> memoryview:
        if index not in self._buffers:
            uri = self.item("buffers", index).get("uri")
            if uri is not None:
                self._buffers[index] = memoryview(self._bytes_at(uri))
            elif index == 0 and self._binary_chunk is not None:
                self._buffers[index] = self._binary_chunk
            else:
                raise InputError(f"its buffer {index} has no data.")
        return self._buffers[index]

    def _bytes_at(self, uri: str) -> bytes:
        if uri.startswith("data:"):
            return base64.b64decode(uri.partition(",")[2])
        is_relative = not urlsplit(uri).scheme and not unquote(uri).startswith(("/", "\\"))
        if not is_relative or not (path := (self._folder / unquote(uri)).resolve()).is_relative_to(self._folder):
            raise InputError(f"its buffer {uri[:80]!r} lies outside its folder, and isn't read. Export it as .glb.")
        if not path.is_file():
            raise InputError(f"its buffer {uri[:80]!r} is missing. Put that file beside it, or export it as .glb.")
        self._bytes_read += path.stat().st_size
        check_unpacked(self._bytes_read)
        return path.read_bytes()


def _chunks(data: bytes) -> tuple[bytes, memoryview | None]:
    """A GLB's JSON, and its binary chunk if it has one."""
    check_whole(len(data), 20, "bytes of header")
    version, length, json_length = struct.unpack_from("<3I", data, 4)
    if version != 2:
        raise InputError(_OLD)
    json_end = 20 + json_length
    check_whole(len(data), max(length, json_end), "bytes")
    has_binary = data[json_end + 4 : json_end + 8] == b"BIN\0"
    return data[20:json_end], memoryview(data)[json_end + 8 :] if has_binary else None
