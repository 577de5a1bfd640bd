"""Slicers keep their modifiers, blockers and cutters among a 3MF's meshes, and say elsewhere which is which."""

import json
from typing import IO, NamedTuple

import numpy as np
from numpy.typing import NDArray

from advshape.errors import InputError
from advshape.formats.threemf_model import Object, Reference, xml_parser

_PRINTED = {"ModelPart", "normal_part"}
_NEGATIVE = {"NegativeVolume", "negative_part"}
_HELPERS = {
    *("ParameterModifier", "SupportEnforcer", "SupportBlocker"),
    *("modifier_part", "support_enforcer", "support_blocker"),
}
_CURA_HELPERS = {"infill_mesh", "cutting_mesh", "anti_overhang_mesh", "support_mesh"}
"""Cura's cutting mesh only changes the settings where it overlaps a part."""
_MISMATCH = "its slicer's settings name a modifier that its model lacks. Export the object as STL."


class Volume(NamedTuple):
    """A range of an object's own triangles (PrusaSlicer 2), or one of its components (the others)."""

    role: str
    triangles: slice | None = None
    component: int | None = None


def read_volumes(name: str, file: IO[bytes]) -> dict[int, list[Volume]]:
    """By the id of an object in the root model."""
    if name.endswith(".json"):
        return {
            item["id"]: [Volume(v.get("type", "ModelPart"), component=v["id"]) for v in item.get("volumes", [])]
            for item in json.load(file).get("objects", [])
        }
    found: dict[int, list[Volume]] = {}
    volumes: list[Volume] = []

    def start(tag: str, attributes: dict[str, str]) -> None:
        nonlocal volumes
        role = attributes.get("subtype", "ModelPart")
        setting = (attributes.get("key"), attributes.get("value", ""))
        if tag == "object":
            volumes = found.setdefault(int(attributes["id"]), [])
        elif tag in ("volume", "part") and "firstid" in attributes:
            volumes.append(Volume(role, slice(int(attributes["firstid"]), int(attributes["lastid"]) + 1)))
        elif tag == "part":
            volumes.append(Volume(role, component=int(attributes["id"])))
        elif volumes and setting[0] in ("volume_type", "part_type"):
            volumes[-1] = volumes[-1]._replace(role=setting[1])
        elif volumes and setting == ("modifier", "1") and volumes[-1].role in _PRINTED:
            volumes[-1] = volumes[-1]._replace(role="ParameterModifier")

    parser = xml_parser()
    parser.StartElementHandler = start
    parser.ParseFile(file)
    return found


def is_settings_part(name: str) -> bool:
    return name.startswith("metadata/") and name.endswith(
        ("_model.config", "/model_settings.config", "/prusaslicer3_project.json")
    )


def printed(item: Object, volumes: list[Volume]) -> tuple[NDArray[np.int64], list[Reference]]:
    """An object's triangles and components, without those that only steer the print."""
    triangles = np.asarray(item.corners).reshape(-1, 3)
    switched_on = {name.removeprefix("cura:") for name, value in item.settings.items() if value.lower() == "true"}
    if item.type in ("support", "solidsupport", "other") or switched_on & _CURA_HELPERS:
        return triangles[:0], []
    if item.unsupported:
        raise InputError(f"it holds {item.unsupported}, which isn't supported. Export it as a plain mesh, such as STL.")
    if not item.has_mesh and not item.components:
        raise InputError("it builds an object that has neither a mesh nor components. Export it as STL.")
    parts = [volume for volume in volumes if volume.triangles is None]
    is_printed = np.ones(len(triangles), bool)
    for volume in volumes:
        if _is_helper(volume.role):
            if volume.triangles is not None:
                if not 0 <= volume.triangles.start < volume.triangles.stop <= len(triangles):
                    raise InputError(_MISMATCH)
                is_printed[volume.triangles] = False
            elif not item.components:
                is_printed[:] = False
    if not item.components or not any(_is_helper(part.role) for part in parts):
        return triangles[is_printed], item.components
    return triangles[is_printed], _printed_components(item.components, parts)


def _is_helper(role: str) -> bool:
    if role in _NEGATIVE:
        raise InputError("it has a slicer's negative volume, which isn't cut out here. Export the cut object as STL.")
    if role not in _PRINTED | _HELPERS:
        raise InputError(f"it has a slicer's volume of the unknown kind '{role[:40]}'. Export the object as STL.")
    return role in _HELPERS


def _printed_components(components: list[Reference], parts: list[Volume]) -> list[Reference]:
    """Two components may share one mesh, as a part and as a modifier; their order then tells them apart."""
    roles: dict[int | None, list[str]] = {}
    for part in reversed(parts):
        roles.setdefault(part.component, []).append(part.role)
    kept = []
    for component in components:
        waiting = roles.get(component.key.id)
        if not waiting or not _is_helper(waiting.pop()):
            kept.append(component)
    if any(_is_helper(role) for waiting in roles.values() for role in waiting):
        raise InputError(_MISMATCH)
    return kept
