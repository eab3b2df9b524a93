"""The files of a designed case, and what saving them may replace."""

import argparse
import base64
import io
import json
import re
from dataclasses import replace

import numpy as np
import pytest
import SimpleITK as sitk
from PIL import Image
from scipy.spatial.transform import Rotation

import cranioshape
import insertion
import measures
from cranioshape import Design, InputError
from cranioshape.cli.design import add_design_options, design_of, design_summary, save_case
from cranioshape.geometry.alignment import Pose
from cranioshape.io import pictures
from cranioshape.progress import silent
from cranioshape.workflows import export
from cranioshape.workflows.export_names import file_stem
from cranioshape.workflows.result import FILES
from cranioshape.workflows.saving import save_result
from patches import as_reconstruction, bore, dome


def names_in(folder):
    return {path.name for path in folder.iterdir()}


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


def images_in(html):
    found = re.findall(r'base64,([^"]*)', html)
    return [np.asarray(Image.open(io.BytesIO(base64.b64decode(each)))).astype(int) for each in found]


def blue_column(view):
    """Where the implant is, from -1 at the picture's left to 1 at its right."""
    return 2 * np.nonzero(view[..., 2] - view[..., 0] > 60)[1].mean() / view.shape[1] - 1


@pytest.fixture(scope="module")
def two(synthetic_result):
    """Two synthetic defects on the left of a dome, and a holder above it."""
    cuts = [bore(9, 0.2, (0.6, 0.5, 1)), bore(7, 0.2, (0.6, -0.5, 1))]
    plan = dome(cuts, clutter=lambda x, y, z: 2 - np.hypot(x + 20, z - 50))
    return as_reconstruction(synthetic_result, plan, ("left", "left"))


@pytest.fixture(scope="module")
def designed(two):
    return cranioshape.design(two)


def test_a_synthetic_skull_gets_an_implant_that_goes_in_and_is_restored(synthetic, synthetic_result, tmp_path):
    steps = []
    cranioshape.design(synthetic_result, progress=lambda done, _: steps.append(done)).save(tmp_path, case="A")
    own = "A_left_implant-1.stl", "A_left_restored-skull.stl", "A_left_restored-skull.nrrd", "A_left_report.html"
    assert names_in(tmp_path) == {*FILES, *own}
    assert steps == sorted(steps)
    assert steps[-1] == 1

    report, solid = json.loads((tmp_path / "report.json").read_bytes()), measures.solid_report(tmp_path / own[0])
    (entry,), mesh = report["implants"], measures.read_surface(tmp_path / own[0])[:2]
    assert (solid["watertight"], solid["crossings"]) == (True, 0)
    assert solid["shell_volumes"] == pytest.approx([1000 * entry["volume_cm3"]], rel=0.002)
    assert entry["volume_cm3"] > 0.93 * report["defects"][0]["volume_cm3"]
    assert insertion.collisions(mesh, measures.mask_surface(synthetic.defective)[0], entry["direction_lps"]) == 0

    labels = sitk.ReadImage(tmp_path / own[2])
    assert labels.IsSameImageGeometryAs(synthetic.defective)
    bone, patch = (sitk.GetArrayFromImage(i) != 0 for i in (synthetic.defective, synthetic_result.implant_mask))
    assert np.array_equal(sitk.GetArrayFromImage(labels) == 2, patch)
    assert np.mean(sitk.GetArrayFromImage(labels)[bone] == 1) > 0.999
    skull = measures.solid_report(tmp_path / own[1], crossings=False)
    assert skull["watertight"]
    assert sum(skull["shell_volumes"]) == pytest.approx((bone | patch).sum() * np.prod(labels.GetSpacing()), rel=0.02)
    assert report["input"]["sha256"] in (tmp_path / own[3]).read_text("utf-8")


def test_the_restored_skull_has_no_seam_and_no_holder(designed):
    skull = designed.restored_skull
    assert len(skull.points) - len(skull.cells) // 2 == 2  # one piece, without a tunnel
    assert skull.points[:, 2].max() == pytest.approx(40, abs=0.2)
    assert designed.report["restored_skull"]["left_out_cm3"] == pytest.approx(np.pi * 4 * 88 / 1000, abs=0.1)
    assert measures.value_at(designed.restored_labels, np.array([[-20.0, 0, 50], [0, 0, 37]])).tolist() == [0, 1]
    centres = np.array([shell.centroid for shell in designed.implants])
    assert measures.value_at(designed.restored_labels, centres).tolist() == [2, 3]


def test_each_implant_may_have_its_own_design(two):
    entries = cranioshape.design(two, [Design(thickness_mm=2), Design(remove_undercuts=False)]).report["implants"]
    assert [entry["thickness_mm"]["median"] for entry in entries] == pytest.approx([2, 5], abs=0.1)
    assert [entry["insertable"] for entry in entries] == [True, False]
    for wrong in ([Design()], {"clearance_mm": 1}):
        with pytest.raises(InputError, match="Design"):
            cranioshape.design(two, wrong)


def test_the_pictures_go_by_the_patient_s_sides_however_the_head_lay(two, designed):
    front, above = (images_in(row)[0][:, :380] for row in designed.pictures.overview)
    assert blue_column(front) > 0.05 > -0.05 > blue_column(above)
    about = Pose(Rotation.from_euler("z", 180, degrees=True).as_matrix(), np.zeros(3))
    turned = cranioshape.design(replace(two, plan=replace(two.plan, upright=about)))
    assert blue_column(images_in(turned.pictures.overview[0])[0][:, :380]) < -0.05


@pytest.mark.parametrize(
    ("towards", "letters"),
    [
        ((0, -1, 0), "RL"),
        ((0, 1, 0), "LR"),
        ((0, 0, 1), "LR"),
        ((0, 0, -1), "RL"),
        ((1, 0, 0), "LAP"),
        ((-1, 0, 0), "RPA"),
    ],
)
def test_the_letters_stand_on_their_sides(monkeypatch, towards, letters):
    drawn = []
    monkeypatch.setattr(
        pictures.ImageDraw.ImageDraw, "text", lambda _, at, letter, *a, **k: drawn.append((letter, at[0]))
    )
    left_or_behind = np.array([[0.0, 30, 0] if towards[0] else [30.0, 0, 0]])
    picture = pictures.dotted(
        left_or_behind, np.array([towards]), np.zeros((1, 3)), np.array(towards, float), 100, 100, 1
    )
    column = np.nonzero(np.asarray(picture)[..., 0] == 0)[1].mean()
    assert "".join(letter for letter, _ in drawn) == letters
    assert abs(dict(drawn)["P" if towards[0] else "L"] - column) < 20


def test_the_page_escapes_the_label_and_shows_fragments_and_dropped_defects(designed, tmp_path):
    fragment = {"name": "<i>arch", "side": "left", "shift_mm": 4.21, "turn_degrees": 7.5, "shift_sd_mm": 0.4}
    fragment |= {"turn_sd_degrees": 1.0, "centre_lps_mm": [1, 2, 3], "matrix_lps": np.eye(4).tolist()}
    dropped = designed.report["defects"][0] | {"area_cm2": 77.7}
    report = designed.report | {"fragments": [fragment], "dropped": [dropped], "warnings": ["a < b"]}
    names = replace(designed, report=report).save(tmp_path, case="<script>Zoë/李")
    assert names[:2] == ["script-Zoë-李_left_implant-1.stl", "script-Zoë-李_left_implant-2.stl"]
    page = (tmp_path / names[-1]).read_text("utf-8")
    for words in ("&lt;script&gt;Zoë/李: left", "&lt;i&gt;arch", "4.2 mm", "7.5°", "77.7 cm²", "a &lt; b"):
        assert words in page
    assert not re.search(r'<script|<i>|(src|href)="(?!data:)', page)
    assert len(images_in(page)) == 4


@pytest.mark.parametrize(
    ("label", "stem"), [(' a:b*c?"d|e\\. ', "a-b-c-d-e"), ("../x", "x"), ("Zoe\u0308", "Zoë"), ("रोगी 7", "रोगी-7")]
)
def test_a_label_is_safe_in_a_file_s_name(label, stem):
    assert file_stem(label) == stem


@pytest.mark.parametrize("label", ["", " ./", "a\nb", "x" * 51, "\udcff", None])
def test_a_bad_label_writes_nothing(designed, tmp_path, label):
    with pytest.raises(InputError, match="case label"):
        designed.save(tmp_path, case=label)
    assert not names_in(tmp_path)


def test_an_unreliable_result_has_no_stl_until_confirmed(two, designed, tmp_path):
    report = designed.report | {"status": "unreliable", "reasons": ["It is skewed."]}
    doubted = replace(designed, reconstruction=replace(two, status="unreliable"), report=report)
    doubted.save(tmp_path, case="A", confirm=True)
    assert [b"UNRELIABLE" in file.read_bytes()[:80] for file in tmp_path.glob("*.stl")] == [True] * 4
    doubted.save(tmp_path, case="A")
    assert not list(tmp_path.glob("*.stl"))
    assert re.search(
        "No STL was written.*It is skewed", (tmp_path / "A_left_report.html").read_text("utf-8"), re.DOTALL
    )


def test_a_rerun_leaves_no_stale_implant(two, designed, tmp_path):
    (tmp_path / "notes_left_implant-1.stl").write_text("mine")
    designed.save(tmp_path, case="A")
    one = as_reconstruction(two, replace(two.plan, implants=two.plan.implants[1:]), ("right",))
    names = cranioshape.design(one, Design(remove_undercuts=False)).save(tmp_path, case="B")
    assert names[0] == "B_right_implant-1_undercut.stl"
    assert names_in(tmp_path) == {*FILES, *names, "notes_left_implant-1.stl"}
    two.save(tmp_path)
    assert names_in(tmp_path) == {*FILES, "notes_left_implant-1.stl"}


def test_a_skull_without_a_defect_is_still_exported(two, tmp_path):
    intact = as_reconstruction(two, replace(two.plan, implants=[]), (), status="no_defect_found")
    assert cranioshape.design(intact).save(tmp_path, case="A") == [
        "A_restored-skull.stl",
        "A_restored-skull.nrrd",
        "A_report.html",
    ]


@pytest.mark.parametrize("name", ["A_left_implant-2.stl", "B_left_implant-1.stl"])
def test_an_edited_or_foreign_file_is_never_lost(designed, tmp_path, name):
    designed.save(tmp_path, case="A")
    (tmp_path / name).write_text("edited")
    before = contents(tmp_path)
    with pytest.raises(InputError, match=name):
        designed.save(tmp_path, case="B")
    with pytest.raises(InputError, match="another kind"):
        save_result(tmp_path, {"fit.vtp": lambda path: path.touch()}, {}, ())
    assert contents(tmp_path) == before


def test_a_failed_write_leaves_the_earlier_case(designed, tmp_path, monkeypatch):
    designed.save(tmp_path, case="A")
    before = contents(tmp_path)
    monkeypatch.setattr(export, "write_volume", lambda path, image: (path / "nowhere").touch())
    with pytest.raises(FileNotFoundError):
        designed.save(tmp_path, case="B")
    assert contents(tmp_path) == before


def test_a_report_cannot_have_a_file_outside_its_folder_removed(two, designed, tmp_path):
    designed.save(folder := tmp_path / "out", case="A")
    report = json.loads((folder / "report.json").read_bytes())
    (tmp_path / "kept").write_bytes((folder / "A_left_report.html").read_bytes())
    report["files"]["../kept"] = report["files"]["A_left_report.html"]
    report["case_files"].append("../kept")
    (folder / "report.json").write_text(json.dumps(report))
    with pytest.raises(InputError):
        two.save(folder)
    assert (tmp_path / "kept").exists()


def parsed(line, output=None):
    parser = argparse.ArgumentParser()
    add_design_options(parser)
    return parser.parse_args(line.split(), argparse.Namespace(output=output, confirm_unreliable=False))


def test_every_setting_has_an_option():
    line = "--thickness 4 --minimum-thickness 3 --clearance 0.5 --direction -1 0 0.5 --hole-diameter 2 "
    line += "--hole-spacing 9 --hole-margin 7 --temporal-bulk 5 --flatten 6"
    assert list(vars(design_of(parsed(f"--case A {line}"))).values()) == [4, 3, 0.5, True, (-1, 0, 0.5), 2, 9, 7, 5, 6]
    assert design_of(parsed("--case A --keep-undercuts")) == Design(remove_undercuts=False)


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ("--flatten 0", "need --case"),
        ("--keep-undercuts", "need --case"),
        ("--case A --hole-spacing 9", "need --hole-diameter"),
        ("--case A --clearance nan", "clearance"),
        ("--case ...", "case label"),
    ],
)
def test_a_mistake_on_the_command_line_shows_before_any_work(line, words):
    with pytest.raises(InputError, match=words):
        design_of(parsed(line))


def test_the_command_designs_only_for_a_case(two, tmp_path):
    lines = design_summary(save_case(two, parsed("--case A --keep-undercuts", tmp_path), silent))
    assert [line.startswith(f"Implant {n}: left") and "NOT INSERTABLE" in line for n, line in enumerate(lines, 1)] == [
        True
    ] * 2
    assert len(list(tmp_path.glob("A_*.stl"))) == 3
    assert design_summary(save_case(two, parsed("", tmp_path), silent)) == []
    assert names_in(tmp_path) == set(FILES)
