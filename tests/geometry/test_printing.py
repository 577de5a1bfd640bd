import re
import shutil
import subprocess

import numpy as np
import pytest
import trimesh

import advshape
from advshape.geometry.mesh import Mesh
from advshape.geometry.print_checks import check_print
from advshape.geometry.printer import Printer


def mesh_of(shape):
    return Mesh(shape.vertices, shape.faces)


CUBE = trimesh.creation.box((20, 20, 20))


@pytest.mark.parametrize(
    ("shape", "fault"),
    [
        (CUBE, ""),
        (trimesh.Trimesh(CUBE.vertices, CUBE.faces[1:]), "not watertight"),
        (trimesh.Trimesh(CUBE.vertices, CUBE.faces[:, ::-1]), "not watertight"),
        (CUBE + CUBE.copy().apply_translation([30, 0, 0]), "2 parts"),
        (CUBE + CUBE.copy().apply_translation([5, 6, 7]), "self-intersections"),
        (trimesh.creation.box((20, 0.6, 20)), "a wall of 0.60 mm"),
        (trimesh.creation.box((3, 3, 20)), "only 9.0 mm²"),
        (trimesh.creation.icosphere(2, 10), "only 0.0 mm²"),
        (CUBE.subdivide_to_size(0.25), "faces"),
    ],
)
def test_each_fault_is_found(shape, fault):
    faults = ", ".join(check_print(mesh_of(shape)).faults)
    assert fault in faults if fault else not faults


@pytest.mark.parametrize("size_mm", [30, 100])
@pytest.mark.parametrize(
    "shape",
    [trimesh.creation.icosphere(3), trimesh.creation.box((1.4, 0.004, 1.4)), trimesh.creation.cylinder(0.003, 2)],
    ids=["ball", "foil on its edge", "wire"],
)
def test_unprintable_solids_are_made_printable(shape, size_mm):
    printer = Printer(1).sized(mesh_of(shape), size_mm)
    assert printer.check(mesh_of(shape)).faults
    solid = printer.solid_from(mesh_of(shape), size_mm)
    assert printer.sized(solid, size_mm).check(solid).faults == []
    assert solid.longest_side == pytest.approx(max(shape.extents), rel=0.09)


def test_a_squeezed_wall_is_thickened_again(solid):
    bowl, printer = solid("bowl"), Printer(1).sized(solid("bowl"), 100)
    squeezed = bowl.with_vertices(bowl.vertices * [1, 1, 0.42])
    assert printer.check(squeezed).wall_mm < 0.95
    mended = printer.touched_up(squeezed)
    assert printer.check(mended).wall_mm >= 1
    assert np.abs(mended.vertices - squeezed.vertices).max() < printer.mm


@pytest.mark.skipif(not shutil.which("prusa-slicer"), reason="prusa-slicer is not installed")
@pytest.mark.parametrize("name", ["adversarial", "clean", "knn"])
def test_a_slicer_takes_the_results_without_complaint(name, chair_folder, quick_victim, tmp_path):
    stl = chair_folder / f"{name}.stl"
    if name == "knn":
        stl = advshape.attack(quick_victim, "bottle", method="knn", steps=200).save(tmp_path / name) / "adversarial.stl"

    def slicer(*arguments):
        command = ["prusa-slicer", "--datadir", tmp_path / "settings", *arguments, stl]
        run = subprocess.run(command, capture_output=True, text=True, check=True)
        return run.stdout + run.stderr

    facts = dict(re.findall(r"(\w+) = +(\S+)", slicer("--info")))
    assert (facts["manifold"], facts["number_of_parts"], float(facts["min_z"])) == ("yes", "1", 0)
    log = slicer("--export-gcode", "--support-material", "--layer-height", "0.3", "-o", tmp_path / "print.gcode")
    assert not re.search("warning|error|empty layer", log, re.IGNORECASE), log
    heights = re.findall(r"^;Z:(\S+)", (tmp_path / "print.gcode").read_text(), re.MULTILINE)
    assert float(heights[-1]) == pytest.approx(float(facts["max_z"]), abs=0.6)
