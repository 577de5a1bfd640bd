import io
import json
import zipfile

import numpy as np
import pytest
import trimesh

from advshape import InputError

SCHEMAS = "http://schemas.microsoft.com/3dmanufacturing"
CUBE = trimesh.creation.box(bounds=[[0, 0, 0], [1, 1, 1]])
MESH = "<mesh><vertices>{}</vertices><triangles>{}</triangles></mesh>".format(
    "".join(f'<vertex x="{x}" y="{y}" z="{z}"/>' for x, y, z in CUBE.vertices),
    "".join(f'<triangle v1="{a}" v2="{b}" v3="{c}"/>' for a, b, c in CUBE.faces),
)
ONE = f'<object id="1">{MESH}</object>'
ITEM = '<item objectid="1"/>'
MOVED = 'transform="1 0 0 0 1 0 0 0 1 5 0 0"'


def model(objects=ONE, build=ITEM, attributes=""):
    return (
        f'<model xmlns="{SCHEMAS}/core/2015/02" xmlns:p="{SCHEMAS}/production/2015/06" '
        f'xmlns:b="{SCHEMAS}/beamlattice/2017/02" xmlns:s="{SCHEMAS}/slice/2015/07" xmlns:x="urn:new" {attributes}>'
        f"<resources>{objects}</resources><build>{build}</build></model>"
    )


def package(root, others=None):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        for name, text in ({"3D/3dmodel.model": root} | (others or {})).items():
            archive.writestr(name, text)
    return buffer.getvalue()


def group(number, *components):
    listed = "".join(f"<component {component}/>" for component in components)
    return f'<object id="{number}"><components>{listed}</components></object>'


def bambu(*roles):
    """Two components that share one mesh in a part of its own."""
    cube = 'objectid="1" p:path="/3D/Objects/Cube%201.model"'
    parts = "".join(f'<part id="1" subtype="{role}"/>' for role in roles)
    return package(
        model(group(2, cube, f"{cube} {MOVED}"), '<item objectid="2"/>', 'requiredextensions="p"'),
        {
            "3D/Objects/cube 1.model": model(build=""),
            "Metadata/model_settings.config": f'<config><object id="2">{parts}</object></config>',
        },
    )


@pytest.mark.parametrize("name", ["slicer_helper_volume", "unprintable_item", "same_partnumber", "item_in_other_part"])
def test_the_chair_is_what_would_be_printed(name, made_up, assert_chair):
    assert_chair(made_up(f"{name}.3mf"))


@pytest.mark.parametrize(("name", "cause"), [("slicer_negative_volume", "negative volume.*STL"), ("nested", "limit")])
def test_cutters_and_billions_of_copies_are_refused(name, cause, made_up):
    with pytest.raises(InputError, match=cause):
        made_up(f"{name}.3mf")


@pytest.mark.parametrize(("unit", "mm"), [("micron", 0.001), ("centimeter", 10), ("inch", 25.4), ("meter", 1000)])
def test_vertices_and_translations_come_out_in_millimetres(unit, mm, load):
    shape = load("a.3mf", package(model(build=f'<item objectid="1" {MOVED}/>', attributes=f'unit="{unit}"')))
    assert shape.points == pytest.approx((CUBE.vertices + np.array([5, 0, 0])) * mm)


def test_nested_transforms_apply_inside_out_and_a_mirror_keeps_the_volume(load):
    mirrored = '<item objectid="2" transform="0 2 0 1 0 0 0 0 1 0 0 7"/>'
    shape = load("a.3mf", package(model(ONE + group(2, f'objectid="1" {MOVED}'), mirrored)))
    assert shape.mesh.volume == pytest.approx(2)
    assert shape.points.min(0) == pytest.approx([0, 10, 7])


def test_the_root_model_is_the_one_that_the_package_names(load):
    named = f'<Relationships><Relationship Target="/real.model" Type="{SCHEMAS}/2013/01/3dmodel"/></Relationships>'
    assert load("a.3mf", package(model(build=""), {"_rels/.rels": named, "real.model": model()})).mesh.area == 6


@pytest.mark.parametrize("role", ["modifier_part", "support_blocker", "support_enforcer"])
def test_bambu_and_orca_helpers_are_left_out(role, load):
    assert load("a.3mf", bambu(role, "normal_part")).mesh.centroid == pytest.approx([5.5, 0.5, 0.5])


def test_prusaslicer_3_helpers_are_left_out(load):
    objects = ONE + f'<object id="2">{MESH}</object>' + group(3, 'objectid="1"', f'objectid="2" {MOVED}')
    volumes = [{"id": 1, "type": "ModelPart"}, {"id": 2, "type": "ParameterModifier"}]
    settings = {"Metadata/PrusaSlicer3_project.json": json.dumps({"objects": [{"id": 3, "volumes": volumes}]})}
    assert load("a.3mf", package(model(objects, '<item objectid="3"/>'), settings)).points.max() == 1


@pytest.mark.parametrize(
    "start",
    [
        'type="support">',
        'type="solidsupport">',
        '><metadatagroup><metadata name="cura:anti_overhang_mesh">True</metadata></metadatagroup>',
        '><metadatagroup><metadata name="cura:cutting_mesh">True</metadata></metadatagroup>',
        '><settings><setting key="infill_mesh">True</setting></settings>',
    ],
)
def test_supports_and_cura_helpers_are_left_out(start, load):
    root = model(f'{ONE}<object id="2" {start}{MESH}</object>', f'{ITEM}<item objectid="2" {MOVED}/>')
    assert load("a.3mf", package(root)).points.max() == 1


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (package(model(ONE.replace("</mesh>", "<b:beamlattice/></mesh>"))), "beam lattice.*STL"),
        (package(model('<object id="1"><x:booleanshape/></object>')), "boolean"),
        (package(model('<object id="1"><x:cloud/></object>')), "neither a mesh"),
        (package(model(f'<object id="1" s:slicestackid="9">{MESH}</object>')), "slices"),
        (package(model(attributes='requiredextensions="x"')), "urn:new"),
        (package(model(attributes='unit="yard"')), "yard"),
        (package(model(build='<item objectid="1" printable="0"/>')), "no printable mesh"),
        (package(model(build=ITEM + '<item objectid="7"/>')), "object 7"),
        (package(model(build='<item objectid="1" p:path="/gone.model"/>')), "gone.model is missing"),
        (package(model(ONE + group(2, 'objectid="1"', 'objectid="2"'), '<item objectid="2"/>')), "contains itself"),
        (package(model(ONE.replace('v1="1"', 'v1="8"'), ITEM * 2)), "out of range"),
        (package('<!DOCTYPE model [<!ENTITY a "b">]>' + model()), "DTD"),
        (bambu("normal_part", "negative_part"), "negative volume"),
        (bambu("normal_part", "new_part"), "new_part"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_what_is_not_supported_is_refused_by_name(content, cause, load):
    with pytest.raises(InputError, match=cause):
        load("a.3mf", content)
