"""Each form of a file gives the same bone, or a message that names the option. A benchmark compares the implants."""

import json

import numpy as np
import pytest
import SimpleITK as sitk

import cranioshape
import forms
import measures
from cranioshape import InputError
from cranioshape.cli.main import main
from cranioshape.geometry.volume import Grid, Volume
from cranioshape.head.landmarks import Placed
from cranioshape.head.meshes import bone_from
from cranioshape.io.volumes import read_volume
from cranioshape.workflows.reading import Reading

CENTRE = np.array([21.0, -13, 40])


@pytest.fixture(scope="module")
def sources():
    """A synthetic head with no symmetry: an egg of bone, open at one place, in soft tissue."""
    grid = Grid((70, 84, 74), CENTRE - (55, 62, 52), np.eye(3)[::-1] * 1.5)
    arms = grid.points - CENTRE
    radius = (np.linalg.norm(arms / (1, 1.15, 0.95), axis=1) + 0.08 * arms[:, 0]).reshape(grid.shape)
    wall = np.minimum(3.5 - np.abs(radius - 36), np.linalg.norm(arms - (22, 30, 14), axis=1).reshape(grid.shape) - 14)
    values = 1030 * (0.5 + (46 - radius) / 3).clip(0, 1) - 1000 + 900 * (0.25 + wall / 4).clip(0, 1)
    mask = Volume(wall > 0, grid).to_image()
    return {"ct": Volume(values.astype(np.int16), grid).to_image(), "mask": mask, "mesh": forms.mesh_of(mask, 6000)}


def surface_of(source, **options):
    solid = bone_from(Reading(source, **options).scan).solid
    return solid.field.isosurface(solid.level)


@pytest.fixture(scope="module")
def usual(sources):
    return {kind: surface_of(source) for kind, source in sources.items()}


def gap(found, usual):
    """Both ways, near the head."""
    near = found.points[np.linalg.norm(found.points - CENTRE, axis=1) < 50]
    pairs = (usual, near), (found, usual.points)
    return max(
        measures.distance_to((to.points, to.cells), points[:: len(points) // 500]).mean() for to, points in pairs
    )


FORMS = {"ct": forms.CT, "mask": forms.MASK, "mesh": forms.MESH}


@pytest.mark.parametrize(("kind", "name"), [(kind, name) for kind, each in FORMS.items() for name in each])
def test_the_bone_is_the_same(kind, name, sources, usual, tmp_path):
    assert gap(surface_of(FORMS[kind][name](sources[kind], tmp_path)), usual[kind]) < 0.3


@pytest.mark.slow
def test_a_real_head_gives_one_implant_on_oblique_axes_and_in_any_order(shared, tmp_path):
    """Interpolation takes away the paper-thin wall of the orbit, beside this defect."""
    ct = sitk.ReadImage(shared / "data/ct/frontal_defect.nrrd")
    (usual,) = cranioshape.reconstruct(ct).implants
    for name in ("oblique axes", "sagittal axis order"):
        result = cranioshape.reconstruct(forms.CT[name](ct, tmp_path))
        assert result.status == "ok"
        assert measures.distance_to((usual.points, usual.cells), result.implants[0].points).mean() < 0.3


def test_a_chest_is_cropped_away_before_the_work(shared, tmp_path):
    ct = sitk.ReadImage(shared / "data/ct/visible_human_female.nrrd")[::3, ::3, ::3]
    usual, bone = surface_of(ct), surface_of(forms.with_body(ct, tmp_path))
    assert np.ptp(bone.points[:, 2]) < 380
    assert measures.distance_to((bone.points, bone.cells), usual.points[::50]).mean() < 0.1


def test_the_measure_tells_a_mirrored_bone(usual):
    mirrored = usual["ct"].moved_to(CENTRE + (usual["ct"].points - CENTRE) * (-1, 1, 1))
    assert gap(mirrored, usual["ct"]) > 1


def test_a_cropped_segmentation_gets_its_scan_s_extent_back(sources, tmp_path):
    scan = Reading(forms.MASK["segments, cropped by Slicer"](sources["mask"], tmp_path)).scan
    assert Grid.of(scan).corners == pytest.approx(Grid.of(sources["mask"]).corners)


@pytest.mark.parametrize(("unit", "mm"), [("m", 1000), ("cm", 10), ("in", 25.4), ("um", 0.001)])
def test_another_unit_is_named_and_then_settled(unit, mm, sources, usual):
    large = sources["mesh"].moved_to(sources["mesh"].points * 2.2 / mm)
    with pytest.raises(InputError, match=f"--units {unit} "):
        cranioshape.reconstruct(large)
    given = Reading(large.moved_to(large.points / 2.2), units=unit, landmarks={"a": CENTRE / mm})
    assert given.scan.points == pytest.approx(sources["mesh"].points)
    assert given.points[0][1] == pytest.approx(CENTRE)


def test_an_image_in_metres_is_named_and_then_settled(sources, usual):
    small = sitk.Image(sources["mask"])
    small.SetSpacing([0.0015] * 3)
    small.SetOrigin(np.divide(small.GetOrigin(), 1000))
    with pytest.raises(InputError, match="--units m "):
        cranioshape.segment(small)
    assert gap(surface_of(small, units="m"), usual["mask"]) < 0.01


@pytest.mark.parametrize(
    "names",
    [
        ("skull", "Schädel", "brain"),
        ("skull", "jaw", "skull implant"),
        ("skin", "air", "eye"),
        ("skull", "jaw", "Craniectomy"),
    ],
)
def test_segments_whose_names_leave_the_bone_open_are_named_and_then_settled(names, sources, usual, tmp_path):
    file = forms.segmentation(sources["mask"], tmp_path, names)
    with pytest.raises(InputError, match=f"unclear which.*{names[2]}.*--labels"):
        cranioshape.predict_face(file)
    assert gap(surface_of(file, labels=[names[0].upper(), "2"]), usual["mask"]) < 0.01
    with pytest.raises(InputError, match="2 segments have the label 1"):
        surface_of(file, labels=1)


def test_labels_of_a_mask_are_chosen_by_number(sources, usual):
    mask = sources["mask"] * 7 + (sources["ct"] > -500) * (sources["mask"] == 0) * 3
    assert gap(surface_of(mask, labels=7), usual["mask"]) < 0.01
    with pytest.raises(InputError, match="no label 'skull'"):
        surface_of(mask, labels="skull")


@pytest.mark.parametrize(
    ("options", "words"),
    [({"s_code": 0}, "does not say how it is oriented"), ({"q_code": 1, "hand": -1}, "mirror images")],
)
def test_a_nifti_that_leaves_left_and_right_open_is_refused(sources, tmp_path, options, words):
    with pytest.raises(InputError, match=words):
        read_volume(forms.nifti(Volume.of(sources["ct"]), tmp_path / "a.nii", **options))


def test_an_sform_that_leads_to_an_atlas_does_not_shear_the_patient(sources, tmp_path):
    read = read_volume(forms.nifti(forms.tilted(sources["ct"]), tmp_path / "a.nii", q_code=1, s_code=4))
    assert np.abs(read.GetDirection()) == pytest.approx(np.eye(3).ravel())


def test_landmarks_are_known_however_they_are_written(skull):
    written = {
        "N": "nasion", "L": "lambda", "Glabella (g)": "glabella", "ZyL": "zygion_left", "zy_r": "zygion_right",
        "R Porion": "porion_right", "PorionLeft": "porion_left", "or": None, "OrR": "orbitale_right", "F-1": None,
        "Lt. gonion": "gonion_left", "CDL-L": "condylion_laterale_left", "ANS": "acanthion", "Pog": "pogonion",
    }  # fmt: skip
    placed = Placed.of([(label, (0, 0, 0)) for label in written], skull.landmarks)
    assert placed.matches == [skull.landmarks.get(name) for name in written.values()]
    with pytest.raises(InputError, match="nasion is given 2 times"):
        Placed.of([("n", (0, 0, 0)), ("Nasion", (0, 0, 0))], skull.landmarks)


@pytest.mark.slow
@pytest.mark.parametrize("command", ["reconstruct", "segment", "face"])
def test_landmarks_in_ras_and_metres_are_named_and_then_settled(command, skull, tmp_path, capsys):
    mesh = skull.sample(2)
    mesh = mesh.moved_to((mesh.points + np.array([15, -30, 0])) / 1000)
    cranioshape.write_mesh(tmp_path / "a.stl", mesh)
    names = {"Zy L": "zygion_left", "n": "nasion", "po_r": "porion_right", "B": "bregma"}
    rows = [[label, *mesh.points[skull.landmarks[name].vertex] * forms.FLIP] for label, name in names.items()]
    (tmp_path / "a.csv").write_text("\n".join(";".join(map(str, row)).replace(".", ",") for row in rows))
    line = [command, str(tmp_path / "a.stl"), "-o", str(tmp_path / "out"), "--landmarks", str(tmp_path / "a.csv")]
    for option in (["--units", "m"], ["--flip-landmarks"]):
        assert main(line) == 2
        assert " ".join(option) in capsys.readouterr().err
        line += option
    assert main(line) == 0
    assert json.loads((tmp_path / "out/report.json").read_bytes())["warnings"] == []
