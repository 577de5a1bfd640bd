"""3MF, which is Z up: what its build would print, in millimetres.

Mesh libraries lose build items, ignore the unit, and take a slicer's helpers for parts.
"""

import zipfile
from collections import Counter
from graphlib import CycleError, TopologicalSorter
from pathlib import Path
from typing import IO, NamedTuple

import numpy as np
from numpy.typing import NDArray

from advshape.errors import InputError
from advshape.formats import threemf_slicers as slicers
from advshape.formats.content import Content, check_size, check_unpacked
from advshape.formats.scenes import Part, assembled, check_placements
from advshape.formats.threemf_model import Key, Model, Reference, part_name, xml_parser
from advshape.geometry.mesh import Floats

_RELATIONSHIPS = "_rels/.rels"
_USUAL_ROOT = "3d/3dmodel.model"


class _Printed(NamedTuple):
    points: Floats
    triangles: NDArray[np.int64]
    components: list[Reference]


class _Package:
    """Model parts are read when the build first needs them."""

    def __init__(self, archive: zipfile.ZipFile) -> None:
        check_unpacked(sum(entry.file_size for entry in archive.infolist()))
        self._archive = archive
        self._entries = {part_name(entry.filename): entry for entry in archive.infolist()}
        self._models: dict[str, Model] = {}
        self._root = self._root_name()
        self._volumes: dict[int, list[slicers.Volume]] = {}
        # A project may hold the same settings for two slicers.
        for name in filter(slicers.is_settings_part, sorted(self._entries)):
            with self._open(name) as file:
                self._volumes |= {key: found for key, found in slicers.read_volumes(name, file).items() if found}
        self.build = self._model(self._root).build

    def printed(self, key: Key) -> _Printed:
        model = self._model(key.part)
        if key.id not in model.objects:
            raise InputError(f"it refers to object {key.id} of {key.part}, which isn't there.")
        item = model.objects[key.id]
        volumes = self._volumes.get(key.id, []) if key.part == self._root else []
        return _Printed(np.asarray(item.coordinates).reshape(-1, 3) * model.scale, *slicers.printed(item, volumes))

    def _open(self, name: str) -> IO[bytes]:
        if name not in self._entries:
            raise InputError(f"its part {name[:80]} is missing.")
        return self._archive.open(self._entries[name])

    def _model(self, name: str) -> Model:
        if name not in self._models:
            with self._open(name) as file:
                self._models[name] = Model(file, name, next(reversed(self._models.values()), None))
        return self._models[name]

    def _root_name(self) -> str:
        roots = []

        def start(_: str, attributes: dict[str, str]) -> None:
            kind = attributes.get("Type", "")
            if kind.endswith("/keystore"):
                raise InputError("it is encrypted (secure content), which isn't supported. Export it unencrypted.")
            if kind.endswith("/3dmodel"):
                roots.append(part_name(attributes["Target"]))

        if _RELATIONSHIPS in self._entries:
            parser = xml_parser()
            parser.StartElementHandler = start
            with self._open(_RELATIONSHIPS) as file:
                parser.ParseFile(file)
        return roots[0] if roots else _USUAL_ROOT


def read(path: Path) -> Content:
    with zipfile.ZipFile(path) as archive:
        package = _Package(archive)
        objects = _used_objects(package)
    if not any(len(item.triangles) for item in objects.values()):
        raise InputError("its build has no printable mesh. Switch an object on in the slicer, or export it as STL.")
    _check_size(package.build, objects)
    placements: dict[Key, list[Floats]] = {key: [] for key in objects}
    for key, matrix in package.build:
        placements[key].append(matrix[None])
    parts = []
    for key, item in objects.items():
        matrices = np.concatenate(placements.pop(key))
        for component in item.components:
            placements[component.key].append(matrices @ component.matrix)
        if len(item.triangles):
            parts.append(Part(item.points, item.triangles, matrices))
    return assembled(parts, "z")


def _used_objects(package: _Package) -> dict[Key, _Printed]:
    """Each comes before its components."""
    objects = {}
    order: TopologicalSorter[Key] = TopologicalSorter()
    waiting = [item.key for item in reversed(package.build)]
    while waiting:
        key = waiting.pop()
        if key not in objects:
            objects[key] = package.printed(key)
            order.add(key)
            for component in objects[key].components:
                order.add(component.key, key)
                waiting.append(component.key)
    try:
        return {key: objects[key] for key in order.static_order()}
    except CycleError as error:
        raise InputError("one of its objects contains itself.") from error


def _check_size(build: list[Reference], objects: dict[Key, _Printed]) -> None:
    """A few nested components can stand for billions of faces."""
    copies = Counter(item.key for item in build)
    points = faces = placements = 0
    for key, item in objects.items():
        points += copies[key] * len(item.points)
        faces += copies[key] * len(item.triangles)
        placements += copies[key]
        check_size(points, faces)
        check_placements(placements)
        for component in item.components:
            copies[component.key] += copies[key]
