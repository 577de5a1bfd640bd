"""The outcome of attacking one object, and its folder."""

import json
from collections.abc import Iterable
from dataclasses import asdict, dataclass, field, fields
from functools import cached_property
from itertools import islice
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any

from advshape.atomic import check_not_inputs, replacing_files
from advshape.catalogue import CONDITIONS
from advshape.errors import InputError
from advshape.formats import ply, stl
from advshape.geometry.cloud import Cloud
from advshape.geometry.frame import Frame
from advshape.geometry.mesh import Floats, Mesh, bounds
from advshape.geometry.print_checks import PrintChecks
from advshape.geometry.printer import as_stored
from advshape.judge.verdict import Outcome, Verdict, deciding, worst
from advshape.report.headline import reached
from advshape.report.page import framed
from advshape.report.result_page import Printable, result_page
from advshape.report.views import DETAILED, FULL_COLOUR, object_views
from advshape.sensing.conditions import Specimen
from advshape.trials.prepare import Subject
from advshape.trials.record import FORMAT

if TYPE_CHECKING:
    import trimesh

_TOP_CLASSES = 10
_IN_MM = "mean_surface_distance", "max_surface_distance"
_FILES = ("verification.html", "adversarial.ply", "adversarial.stl", "clean.stl", "report.html", "result.json")


@dataclass(frozen=True, eq=False, repr=False)
class Result:
    subject: Subject
    adversarial: Specimen
    label: str
    target: str | None
    own_condition: str
    """The one that the attack aimed for."""
    verdicts: dict[str, Verdict]
    """For each condition that applies."""
    defended: dict[str, dict[str, Verdict]]
    """For each defence and condition."""
    probabilities: dict[str, dict[str, float]]
    """Of each class, for the "clean" and the "adversarial" object, under the attack's own condition."""
    distortion: dict[str, float]
    print_checks: PrintChecks | None
    scan: Cloud | None
    """The simulated scan that was judged."""
    problem: str | None
    """Why some conditions were not evaluated."""
    provenance: dict[str, Any] = field(default_factory=dict)
    """Settings, seed, versions and hashes."""

    def __post_init__(self) -> None:
        """A solid's distances are also given in millimetres of its print."""
        per_unit = 1 / (self.subject.radius * self.subject.printer.mm)
        in_mm = {f"{name}_mm": per_unit * self.distortion[name] for name in _IN_MM if name in self.distortion}
        object.__setattr__(self, "distortion", self.distortion | in_mm)

    def __getstate__(self) -> dict[str, Any]:
        return {each.name: getattr(self, each.name) for each in fields(self)}

    def __repr__(self) -> str:
        return f"<Result {self.subject.shape.name}: {self.label} -> {self.target or 'any other class'}, {self.success}>"

    @property
    def success(self) -> dict[str, float | None]:
        """The rate under each condition and defence; None where it doesn't apply or has no correct clean draw."""
        rates = {name: self.verdicts[name].success if name in self.verdicts else None for name in CONDITIONS}
        own = {name: verdicts.get(self.own_condition) for name, verdicts in self.defended.items()}
        return rates | {name: verdict.success if verdict else None for name, verdict in own.items()}

    @property
    def reached(self) -> str | None:
        """The hardest setting in which the undefended model is fooled."""
        return reached(self.verdicts, self.provenance["settings"])

    @property
    def outcome(self) -> Outcome:
        """Over all conditions that were judged; behind the defences, if there are any."""
        each = [deciding(verdicts, self.own_condition) for verdicts in self.defended.values() or [self.verdicts]]
        return worst(each, each[0]).outcome

    @property
    def moves_points(self) -> bool:
        return self.provenance["constraint"] != "surface"

    @property
    def printable(self) -> bool | None:
        """None if there is no solid, or printing was not asked for."""
        return not self.print_checks.faults if self.print_checks and self.subject.printer.enabled else None

    @property
    def points(self) -> Floats:
        """[points, 3] of the adversarial object, in the input's own frame and units."""
        return self.subject.frame.inverse().points(self.adversarial.cloud.points)

    @cached_property
    def mesh(self) -> "trimesh.Trimesh | None":
        """The adversarial solid as in its STL: millimetres, Z up, standing on z = 0."""
        return self._as_trimesh(self.adversarial.mesh)

    @cached_property
    def clean_mesh(self) -> "trimesh.Trimesh | None":
        return self._as_trimesh(self.subject.clean.mesh)

    def to_json(self) -> dict[str, Any]:
        frame = self._stl_frame
        return {
            "format": FORMAT,
            "label": self.label,
            "target": self.target,
            "outcome": self.outcome,
            "reached": self.reached,
            "success": self.success,
            "verdicts": {name: asdict(verdict) for name, verdict in self.verdicts.items()},
            "own_condition": self.own_condition,
            "defended": {name: {key: asdict(v) for key, v in each.items()} for name, each in self.defended.items()},
            "probabilities": {
                name: dict(islice(each.items(), _TOP_CLASSES)) for name, each in self.probabilities.items()
            },
            "distortion": self.distortion,
            "printable": self.printable,
            "print_checks": asdict(self.print_checks) if self.print_checks else None,
            "problem": self.problem,
            "to_input": self.subject.frame.then(frame).inverse().matrix.tolist() if frame else None,
            **self.provenance,
        }

    def save(self, folder: str | PathLike[str], overwrite: bool = False) -> Path:
        """Write the result folder whole or not at all. Files that the user added to an earlier one are kept."""
        folder = Path(folder)
        check_free(folder, overwrite, [self.subject.shape.file])
        with replacing_files(folder, _FILES) as draft:
            cloud = self.subject.frame.inverse().cloud(self.adversarial.cloud)
            ply.write(draft / "adversarial.ply", cloud, self.subject.shape.up or "z")
            files = []
            for name, mesh in self._solids.items():
                stl.write(draft / name, mesh)
                low, high = bounds(mesh.vertices)
                files.append(Printable(name, (high - low).tolist(), (draft / name).stat().st_size))
            (draft / "report.html").write_text(self._page(files), "utf-8", "replace")
            (draft / "result.json").write_text(json.dumps(self.to_json(), indent=2) + "\n")
        return folder

    def _repr_html_(self) -> str:
        return framed(self._page([]))

    def _page(self, files: list[Printable]) -> str:
        views = object_views(self.subject.clean, self.adversarial, self.moves_points, DETAILED)
        full_colour_mm = FULL_COLOUR / self.subject.printer.mm if self.subject.clean.mesh else None
        return result_page(self.subject.shape.name, self.to_json(), views, full_colour_mm, files)

    @property
    def _solids(self) -> dict[str, Mesh]:
        """In millimetres, by their files' names."""
        meshes = {"adversarial.stl": self.adversarial.mesh, "clean.stl": self.subject.clean.mesh}
        return {name: self._stl_frame.mesh(mesh) for name, mesh in meshes.items() if mesh and self._stl_frame}

    @cached_property
    def _stl_frame(self) -> Frame | None:
        standing = self.adversarial.mesh or self.subject.clean.mesh
        return self.subject.printer.frame(standing) if standing else None

    def _as_trimesh(self, mesh: Mesh | None) -> "trimesh.Trimesh | None":
        import trimesh

        if mesh is None or self._stl_frame is None:
            return None
        return trimesh.Trimesh(as_stored(self._stl_frame.mesh(mesh)).vertices, mesh.faces.copy(), process=False)


def check_free(folder: Path, overwrite: bool, inputs: Iterable[object]) -> None:
    check_not_inputs([folder / name for name in _FILES], inputs)
    if folder.exists() and not folder.is_dir():
        raise InputError(f"{folder} exists and is not a folder.")
    if not overwrite and any((folder / name).exists() for name in _FILES):
        raise InputError(f"{folder} already holds a result. Pass --overwrite to replace it, or choose another --out.")
