"""Segmenting real CT and MR, and synthetic scans made from them."""

import json

import numpy as np
import pytest
import SimpleITK as sitk

import cranioshape
import measures
import scans
import segmentations as against
from cases import dice, like, voxel_centres
from cranioshape import InputError
from cranioshape.cli.main import main
from cranioshape.head.bone import bone_from_image
from cranioshape.head.modality import recognise
from cranioshape.io.segmentations import segments_in


@pytest.fixture(scope="module")
def frontal(shared, skull):
    ct = sitk.ReadImage(shared / "data/ct/frontal_defect.nrrd")
    return ct, cranioshape.segment(ct, model=skull, fill_thin_bone=True)


@pytest.fixture(scope="module")
def colin(shared):
    return [sitk.ReadImage(shared / f"data/mr/colin27_{name}.nii.gz") for name in ("T1", "labels")]


def test_a_ct_keeps_its_bone_and_its_defect_and_loses_the_holder(frontal):
    ct, result = frontal
    assert (result.status, result.report["modality"]) == ("ok", "ct")
    assert [(hole["side"], hole["region"]) for hole in result.report["defects"]] == [("right", "frontal")]
    hu, bone = scans.values_of(ct), scans.values_of(result.mask()) > 0
    x, y, z = np.moveaxis(result.frankfort.apply(voxel_centres(ct)), -1, 0)
    assert hu[bone].min() > 250
    assert bone[(hu > 250) & (z > 0) & (np.hypot(x / 76, y / 105) < 1)].mean() > 0.99
    assert np.abs(x[bone]).max() < 80 < np.abs(x[hu > 250]).max()
    assert "hardware" not in [entry["name"] for entry in result.report["segments"]]


def test_thin_bone_is_apart_from_measured_bone_and_less_sure(frontal):
    ct, result = frontal
    thin = scans.values_of(result.mask("thin bone (from the model)")) > 0
    assert np.mean(scans.values_of(ct)[thin] > 250) < 0.01
    x, y, z = result.frankfort.apply(voxel_centres(ct)[thin]).T
    assert np.mean((np.abs(x) < 50) & (y < -35) & (z > -10) & (z < 42)) > 0.8
    assert z[y < -50].max() < 50  # the defect starts above
    filled = result.point_arrays["segment"] == 23
    assert result.point_arrays["sd_mm"][filled].min() > 2 * np.median(result.point_arrays["sd_mm"][~filled])


@pytest.mark.slow
def test_a_cone_beam_of_the_face_agrees_with_the_ct(frontal, skull):
    ct, first = frontal
    scan = scans.cone_beam(ct, first.frankfort.inverse().apply([0, -45, -10]), 150, 110)
    result = cranioshape.segment(scan, model=skull)
    assert (result.status, result.report["modality"]) == ("ok", "cbct")
    assert dice(result.mask(), like(scan, against.on_grid(first.mask(), scan)) & (scan > 0)) > 0.93
    assert np.median(against.landmark_shifts(result, first)) < 1.5


@pytest.mark.slow
def test_a_synthetic_t1_keeps_the_defect_and_gives_no_stl(frontal, skull, tmp_path):
    ct, first = frontal
    sitk.WriteImage(scans.mr_from(scans.regridded(ct, 1.0, outside=-1000), seed=1), tmp_path / "t1.nii")
    assert main(["segment", str(tmp_path / "t1.nii"), "-o", str(tmp_path / "bone")]) == 0
    report = json.loads((tmp_path / "bone/report.json").read_text())
    assert (report["modality"], [hole["side"] for hole in report["defects"]]) == ("mr", ["right"])
    for name, source in (("scan", "t1.nii"), ("mask", "bone/skull.seg.nrrd"), ("mesh", "bone/skull.vtp")):
        result = cranioshape.reconstruct(tmp_path / source, model=skull)
        result.save(tmp_path / name)
        assert any("estimated from MR" in reason for reason in result.report["reasons"])
        assert not (tmp_path / name / "implant.stl").exists()
        assert against.share_covered(first.mask(), result.implant_mask) < 0.3
        assert 8 < result.report["defects"][0]["area_cm2"] < 25
        assert result.point_arrays["sd_mm"][result.point_arrays["missing"] == 1].min() > 0.5


@pytest.mark.slow
def test_skull_and_mandible_are_split_and_the_spine_dropped(shared, skull):
    labels = sitk.ReadImage(shared / "data/ct/spl_labels.nrrd")
    result = cranioshape.segment(like(labels, np.isin(scans.values_of(labels), [10, 11, 12, 13, 14, 25])), model=skull)
    assert dice(result.mask("mandible"), labels == 25) > 0.95
    assert dice(result.mask() - result.mask("mandible"), labels == 10) > 0.98
    assert against.share_covered(result.mask(), labels == 12) < 0.01


@pytest.mark.slow
def test_a_t1_s_vault_is_found_and_a_spoilt_copy_agrees(shared, colin, skull):
    result = cranioshape.segment(colin[0], model=skull)
    scores = against.vault_scores(shared, result.mask(), against.true_skull(shared, "colin27"))
    assert (result.status, result.report["defects"]) == ("ok", [])
    assert scores["dsc"] > 0.86
    assert scores["msd"] < 0.85
    vault, sd = against.in_vault(result)(result.surface.points), result.point_arrays["sd_mm"]
    assert np.median(sd[~vault]) > 1.5 * np.median(sd[vault])
    assert result.report["landmarks"]["prosthion"]["source"] == "model"
    assert "menton" not in result.landmarks
    assert [each.tags["CranioShape.Source"] for each in segments_in(result.mask())] == ["mr"]

    thick = sitk.DICOMOrient(scans.thick_sliced(scans.biased(colin[0], 2)) / 50 - 3, "SAR")
    copy = cranioshape.segment(thick, model=skull)
    assert copy.labels.IsSameImageGeometryAs(thick)
    assert against.apart(against.surface_of(copy), against.surface_of(result), against.in_vault(result), 2000) < 0.8
    assert np.median(copy.point_arrays["sd_mm"][against.in_vault(copy)(copy.surface.points)]) > np.median(sd[vault])


@pytest.mark.slow
def test_a_t1_s_mandible_is_found_and_a_resection_stays_open(shared, skull):
    image = sitk.ReadImage(shared / "data/mr/fnndsc_T1.nii.gz")
    first = cranioshape.segment(image, model=skull)
    values, points = scans.values_of(image), voxel_centres(image)
    jaw = sitk.BinaryDilate(first.mask("mandible"), [4] * 3)
    cut = (scans.values_of(jaw) > 0) & (np.linalg.norm(points - first.landmarks["gonion_left"], axis=-1) < 32)
    ramus = measures.value_at(image, first.surface.points[first.point_arrays["segment"] == 22], 1)
    assert np.median(ramus) < np.median(values[cut & (scans.values_of(first.mask("mandible")) == 0)])
    values[cut] = np.quantile(values[cut], 0.75)
    result = cranioshape.segment(like(image, values), model=skull)
    assert against.share_covered(result.mask(), like(image, cut) & first.mask("mandible")) < 0.3
    assert dice(result.mask("mandible"), first.mask("mandible") & ~like(image, cut)) > 0.75


@pytest.mark.parametrize(("make", "words"), [(scans.as_t2, "not T1-weighted"), (scans.brain_only, "brain only")])
def test_other_mr_is_refused_by_name(colin, skull, make, words):
    with pytest.raises(InputError, match=words):
        cranioshape.segment(make(*colin), model=skull)


def test_the_modality_does_not_depend_on_the_scale(shared, colin):
    ct = sitk.Cast(sitk.ReadImage(shared / "data/ct/frontal_defect.nrrd"), sitk.sitkFloat32)
    t1 = sitk.Cast(colin[0], sitk.sitkFloat32)
    kinds = [recognise(image).kind for image in (ct, ct + 1024, (ct + 1024) / 4096, t1, t1 * 12 - 1000, t1 / 255)]
    assert kinds == ["ct", "cbct", "cbct", "mr", "mr", "mr"]
    assert (recognise(t1, "ct").kind, recognise(ct, "mr").kind) == ("cbct", "mr")


@pytest.mark.parametrize("window", [(-200, 3000), (-450, 1550)])
def test_a_window_that_cuts_off_the_air_does_not_lower_the_threshold(frontal, window):
    ct, (low, high) = frontal[0], window
    values = scans.values_of(ct).clip(low, high)
    bone = bone_from_image(
        like(ct, values if high > 2000 else ((values - low) * (255 / (high - low))).astype(np.uint8))
    )
    solid = bone.solid
    assert (solid.field.values > solid.level).sum() == pytest.approx((values > 250).sum(), rel=0.05)


@pytest.mark.slow
def test_a_box_of_raw_values_keeps_a_fragment_that_was_pushed_into_the_brain(frontal, skull):
    ct, first = frontal
    values, points = scans.values_of(ct), voxel_centres(ct)
    piece = (scans.values_of(first.mask()) > 0) & (
        np.linalg.norm(points - first.landmarks["euryon_left"], axis=-1) < 17
    )
    sunk, bone = np.roll(piece, -22, axis=2), values[piece]
    values[piece], values[sunk] = 40, bone
    result = cranioshape.segment(like(ct, (values + 1024).astype(np.uint16))[30:230, 5:200, :85], model=skull)
    assert against.share_covered(result.mask(), like(ct, sunk)) > 0.95
    assert {hole["side"] for hole in result.report["defects"]} == {"left", "right"}
