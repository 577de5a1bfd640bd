"""One model part of a 3MF package, read as a stream: its objects and its build, in millimetres."""

from array import array
from dataclasses import dataclass, field
from typing import IO, NamedTuple
from urllib.parse import unquote
from xml.parsers import expat

import numpy as np

from advshape.errors import InputError
from advshape.formats.content import check_size
from advshape.formats.scenes import check_placements
from advshape.geometry.mesh import Floats

_SCHEMAS = "http://schemas.microsoft.com/3dmanufacturing/"
_PRODUCTION = _SCHEMAS + "production/2015/06"
_ALTERNATIVES = _SCHEMAS + "production/alternatives/2021/04"
_SLICE = _SCHEMAS + "slice/2015/07"
_UNDERSTOOD = {"core", "production", "material", "trianglesets", "slice", "beamlattice"}
"""Extensions that leave the mesh alone, or whose use by an object is noticed."""
_OTHER_SHAPES = {
    "beamlattice": "a beam lattice",
    "booleanshape": "a boolean operation",
    "displacementmesh": "a displacement mesh",
    "levelset": "a level set",
    "mirrormesh": "a mirrored half",
}
_MILLIMETRES = {"micron": 0.001, "millimeter": 1.0, "centimeter": 10.0, "inch": 25.4, "foot": 304.8, "meter": 1000.0}
_BLOCK_BYTES = 1 << 20


class Key(NamedTuple):
    part: str
    id: int


class Reference(NamedTuple):
    """A component or a build item."""

    key: Key
    matrix: Floats


@dataclass
class Object:
    type: str
    coordinates: "array[float]" = field(default_factory=lambda: array("d"))
    corners: "array[int]" = field(default_factory=lambda: array("q"))
    components: list[Reference] = field(default_factory=list)
    settings: dict[str, str] = field(default_factory=dict)
    has_mesh: bool = False
    unsupported: str | None = None
    """What makes its shape other than its mesh."""


def part_name(path: str) -> str:
    """Names in a package are URIs, whose case doesn't count."""
    return unquote(path).lstrip("/").lower()


def xml_parser() -> expat.XMLParserType:
    """An element's name is its namespace, a space, and its own name."""

    def refuse(*_: object) -> None:
        raise InputError("its XML has a DTD, which 3MF forbids. Export it again.")

    parser = expat.ParserCreate(namespace_separator=" ")
    parser.StartDoctypeDeclHandler = refuse
    return parser


class Model:
    def __init__(self, file: IO[bytes], name: str, earlier: "Model | None") -> None:
        """The limits count this part together with the `earlier` ones."""
        self.objects: dict[int, Object] = {}
        self.build: list[Reference] = []
        self.scale = 1.0
        self._name = name
        self._core = self._vertex = self._triangle = ""
        self._prefixes: dict[str | None, str | None] = {}
        self._object = Object("other")
        self._vertices: int = earlier._vertices if earlier else 0
        self._faces: int = earlier._faces if earlier else 0
        self._references: int = earlier._references if earlier else 0
        self._parser = xml_parser()
        self._parser.StartNamespaceDeclHandler = self._prefixes.__setitem__
        self._parser.StartElementHandler = self._start
        try:
            while block := file.read(_BLOCK_BYTES):
                self._parser.Parse(block)
                check_size(self._vertices, self._faces)
                check_placements(max(self._references, len(self.objects)))
            self._parser.Parse(b"", True)
        except KeyError as error:
            raise InputError(f"line {self._parser.CurrentLineNumber} of {name} lacks the attribute {error}.") from error

    def _start(self, tag: str, attributes: dict[str, str]) -> None:
        if tag == self._triangle:
            self._object.corners.extend((int(attributes["v1"]), int(attributes["v2"]), int(attributes["v3"])))
            self._faces += 1
        elif tag == self._vertex:
            self._object.coordinates.extend((float(attributes["x"]), float(attributes["y"]), float(attributes["z"])))
            self._vertices += 1
        else:
            namespace, _, name = tag.rpartition(" ")
            if not self._vertex:
                self._start_model(namespace, attributes)
            elif namespace == self._core:
                self._start_core(name, attributes)
            elif name in _OTHER_SHAPES:
                self._object.unsupported = _OTHER_SHAPES[name]

    def _start_model(self, namespace: str, attributes: dict[str, str]) -> None:
        self._core = namespace
        self._vertex = f"{namespace} vertex".lstrip()
        self._triangle = f"{namespace} triangle".lstrip()
        unit = attributes.get("unit", "millimeter")
        if unit not in _MILLIMETRES:
            raise InputError(f"its unit, '{unit[:40]}', is none of {', '.join(_MILLIMETRES)}.")
        self.scale = _MILLIMETRES[unit]
        for prefix in attributes.get("requiredextensions", "").split():
            extension = self._prefixes.get(prefix) or prefix
            if _UNDERSTOOD.isdisjoint(extension.split("/")):
                raise InputError(f"it needs the extension {extension[:90]}, which isn't supported. Export it as STL.")

    def _start_core(self, name: str, attributes: dict[str, str]) -> None:
        if name == "object":
            self._start_object(attributes)
        elif name == "mesh":
            self._object.has_mesh = True
        elif name == "component":
            self._object.components.append(self._reference(attributes))
        elif name == "build":
            self._object = Object("other")  # An item's metadata isn't the last object's.
        elif name == "item" and attributes.get("printable", "1").lower() not in ("0", "false"):
            self.build.append(self._reference(attributes))
        elif name in ("metadata", "setting"):
            self._start_setting(attributes.get("name") or attributes.get("key", ""))

    def _start_object(self, attributes: dict[str, str]) -> None:
        number = int(attributes["id"])
        if number in self.objects:
            raise InputError(f"two objects in {self._name} have the id {number}.")
        self._object = self.objects[number] = Object(attributes.get("type", "model"))
        # The mesh of a sliced object is often only its bounding box.
        if f"{_SLICE} slicestackid" in attributes and attributes.get(f"{_SLICE} meshresolution") != "fullres":
            self._object.unsupported = "a stack of slices"
        if attributes.get(f"{_ALTERNATIVES} modelresolution", "fullres") != "fullres":
            self._object.unsupported = "a coarse or obfuscated stand-in"

    def _start_setting(self, name: str) -> None:
        """Text is collected only here, since a call for the space between all vertices would be slow."""
        settings = self._object.settings
        pieces: list[str] = []

        def end(_: str) -> None:
            settings[name] = "".join(pieces).strip()
            self._parser.CharacterDataHandler = None
            self._parser.EndElementHandler = None

        self._parser.CharacterDataHandler = pieces.append
        self._parser.EndElementHandler = end

    def _reference(self, attributes: dict[str, str]) -> Reference:
        self._references += 1
        matrix = np.eye(4)
        if cells := attributes.get("transform", "").split():
            if len(cells) != 12:
                raise InputError(f"a transform has {len(cells)} numbers, not 12.")
            matrix[:3] = np.array(cells, float).reshape(4, 3).T
            matrix[:3, 3] *= self.scale
        path = attributes.get(f"{_PRODUCTION} path")
        return Reference(Key(part_name(path) if path else self._name, int(attributes["objectid"])), matrix)
