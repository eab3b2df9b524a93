"""Behaviour on real skulls that the model has not seen. The benchmark measures all of them; these guard a few."""

import numpy as np
import pytest
import SimpleITK as sitk

import cranioshape
import cuts
import measures
from cases import dice, reoriented, resampled_upright, scaled


@pytest.fixture(scope="module")
def validation(shared):
    return lambda part, number: sitk.ReadImage(shared / f"data/skullfix/validation/{part}/{number}.nrrd")


def assert_sound(folder, shells=1):
    solid = measures.solid_report(folder / "implant.stl")
    assert solid["watertight"]
    assert solid["crossings"] == 0
    assert len(solid["shell_volumes"]) == shells
    assert min(solid["shell_volumes"]) > 0


@pytest.mark.parametrize("kind", ["skullfix", pytest.param("hemicraniectomy", marks=pytest.mark.slow)])
def test_an_implant_matches_the_truth_and_meets_the_rim(shared, validation, tmp_path, kind):
    defective, implant = validation("defective", "043"), validation("implant", "043")  # it has a rotated header
    if kind != "skullfix":
        defective, implant = measures.load_tool(shared, "cut_defect").cut(validation("complete", "043"), kind, 43)
    result = cranioshape.reconstruct(defective)
    result.save(tmp_path)
    mask = sitk.ReadImage(tmp_path / "implant.nrrd")
    assert result.status == "ok"
    assert mask.IsSameImageGeometryAs(defective)
    assert dice(mask, implant) > 0.9
    assert dice(mask, defective) == 0
    assert_sound(tmp_path)
    truth = measures.Truth(defective, implant, result.implants[0].points)
    assert all(np.percentile(mm, 95) < 0.5 for mm in truth.rim(tmp_path / "implant.stl").values())
    points = truth.errors(tmp_path / "reconstruction.vtp")
    assert np.mean(points["error"] < 1.96 * points["sd"]) > 0.8
    assert points["sd"][points["from_rim"] > 20].mean() > 1.5 * points["sd"][points["from_rim"] < 3].mean()


@pytest.mark.parametrize("number", ["023", "083"])  # long scans, whose jaw and spine mislead a pose search
@pytest.mark.slow
def test_an_intact_skull_has_no_defect_however_it_lies(validation, number):
    skull = reoriented(validation("complete", number), int(number))
    for image in (skull, resampled_upright(skull, 0.9)):
        assert cranioshape.reconstruct(image).status == "no_defect_found"


@pytest.mark.slow
def test_the_top_of_a_clipped_scan_is_no_defect_and_is_mentioned(validation):
    skull = validation("complete", "008")
    top = np.flatnonzero(sitk.GetArrayViewFromImage(skull).any(axis=(1, 2)))[-1]
    clipped = skull[:, :, : top - 25]
    for image in (clipped, sitk.ConstantPad(clipped, [0, 0, 40], [0, 0, 40])):
        result = cranioshape.reconstruct(image)
        assert result.status == "no_defect_found"
        assert any("beyond the end of the scan" in warning for warning in result.report["warnings"])


def test_a_real_frontal_defect_is_closed_from_raw_hu(shared, tmp_path):
    ct = sitk.ReadImage(shared / "data/ct/frontal_defect.nrrd")
    result = cranioshape.reconstruct(ct)
    result.save(tmp_path)
    (defect,) = result.report["defects"]
    assert (result.status, defect["side"], defect["region"]) == ("ok", "right", "frontal")
    assert 9 < defect["area_cm2"] < 20
    assert_sound(tmp_path)
    covered = sitk.GetArrayFromImage(ct)[sitk.GetArrayFromImage(result.implant_mask) > 0]
    assert np.mean(covered > 250) < 0.002, "only loose specks of bone may be enclosed"
    assert np.mean(covered < -500) < 0.1, "the opened frontal sinus must stay open"
    assert np.ptp(result.skull.points[:, 0]) < 165, "the head holder is 230 mm wide"


@pytest.mark.slow
def test_a_whole_head_with_spine_and_tubes_has_no_defect_and_loses_only_its_mandible_to_a_resection(shared):
    ct = sitk.ReadImage(shared / "data/ct/visible_human_female.nrrd")
    whole = cranioshape.reconstruct(ct)
    assert (whole.status, whole.report["bones"]) == ("no_defect_found", ["cranium", "mandible"])
    result = cranioshape.reconstruct(
        ct, replace=cranioshape.Resection(*cuts.jaw_planes(whole.plan.landmarks, "body", "left"))
    )
    (defect,), cranium = result.report["defects"], whole.plan.surfaces[0]
    assert (result.status, defect["side"], defect["site"]) == ("ok", "left", "mandible")
    inside = cranium.points - cranium.normals
    assert np.array_equal(*(each.plan.bone.solid.depth_at(inside) > 0 for each in (whole, result)))


def test_a_real_mandible_gets_its_missing_side(shared, tmp_path):
    result = cranioshape.reconstruct(shared / "data/mandibles/real_missing_side.nrrd")
    result.save(tmp_path)
    (defect,), marks = result.report["defects"], result.plan.landmarks
    assert (result.status, defect["side"]) == ("ok", "left")
    assert 95 < np.linalg.norm(marks["condylion_laterale_left"] - marks["condylion_laterale_right"]) < 135
    assert defect["max_sd_mm"] > 2
    assert_sound(tmp_path)


@pytest.mark.slow
def test_the_flat_side_of_half_a_mandible_is_no_end_of_the_scan(shared, skull):
    whole = sitk.ReadImage(shared / "data/mandibles/validation/0522c0659.nrrd") != 0
    half = cuts.Cut.of(
        whole, lambda points: points[:, 0] < cranioshape.reconstruct(whole, model=skull).plan.landmarks["menton"][0]
    )
    assert dice(cranioshape.reconstruct(half.left, model=skull).implant_mask, half.taken) > 0.5


@pytest.mark.slow
def test_a_zygoma_and_an_outlined_orbital_floor_are_restored_around_an_open_sinus(validation, skull):
    whole = validation("complete", "018") != 0
    found = cranioshape.segment(whole, model=skull)
    zygoma, floor = cuts.zygoma(whole, found, "left"), cuts.orbital_floor(whole, found, "right")
    result = cranioshape.reconstruct(zygoma.left & floor.left, model=skull, **floor.given)
    assert [(each["side"], each["origin"]) for each in result.report["defects"]] == [
        ("left", "found"),
        ("right", "marked"),
    ]
    assert dice(result.implant_mask, zygoma.taken) > 0.8
    sheet = result.implants[1]
    assert measures.distance_to((sheet.points, sheet.cells), measures.voxels_of(floor.taken)).mean() < 0.7
    assert sheet.volume < 2.5 * np.pi * 8 * 10


@pytest.mark.parametrize(("factors", "words"), [(0.75, "smaller than"), ((0.8, 1.2, 1.0), "shape is unlike")])
@pytest.mark.slow
def test_a_skull_unlike_the_population_is_unreliable(validation, factors, words):
    result = cranioshape.reconstruct(scaled(validation("defective", "008"), factors))
    assert result.status == "unreliable"
    assert any(words in reason for reason in result.report["reasons"])


@pytest.mark.parametrize(
    "file",
    [
        "mr/colin27_labels.nii.gz",
        "skullfix/validation/implant/003.nrrd",
    ],
)
@pytest.mark.slow
def test_other_anatomy_is_no_skull(shared, file):
    with pytest.raises(cranioshape.InputError, match="No skull was found"):
        cranioshape.reconstruct(shared / "data" / file)


@pytest.mark.slow
def test_a_t1_is_read_but_never_trusted(shared, model):
    result = cranioshape.reconstruct(shared / "data/mr/colin27_T1.nii.gz", model=model)
    assert result.status == "unreliable"
    assert any("estimated from MR" in reason for reason in result.report["reasons"])
