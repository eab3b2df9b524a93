"""Segmenting synthetic heads, whose truth is known: names, files, landmarks, measurements and hardware."""

import json

import numpy as np
import pytest
import SimpleITK as sitk
from scipy.spatial.transform import Rotation

import cranioshape
import measures
import scans
import segmentations as against
from cases import dice, like, moved, voxel_centres
from cranioshape import InputError
from cranioshape.geometry.volume import Grid, Volume
from cranioshape.geometry.voxelize import voxelize
from cranioshape.io.segmentations import segments_in

TURN, SHIFT = Rotation.from_euler("xyz", [70, -20, 130], degrees=True).as_matrix(), np.array([40, -300, 90])


@pytest.fixture(scope="module")
def head(skull):
    """A random skull with its mouth open and a column under its condyles, lying askew; its shape, and the column."""
    shape = skull.instance(np.random.default_rng(4).standard_normal(30), jaw_degrees=12)
    grid = Grid.around(shape.points, 1.0, 12.0)
    bone = voxelize(shape, grid)
    x, y, z = (grid.points - shape.points[skull.landmarks["basion"].vertex]).T.reshape(3, *grid.shape)
    column = (np.hypot(np.abs(x) - 16, y - 6) < 6) & (z < -3) & ~bone
    (mask, motion), (column, _) = (moved(Volume(m, grid).to_image(), TURN, SHIFT) for m in (bone | column, column))
    return mask, shape.moved_to(motion(shape.points)), column


@pytest.fixture(scope="module")
def result(head, skull):
    return cranioshape.segment(head[0], model=skull)


def test_each_bone_gets_its_name_on_its_own_side_and_the_spine_none(head, result, skull):
    _, shape, column = head
    assert (result.status, result.report["modality"], result.report["defects"]) == ("ok", "mask", [])
    names = {entry["value"]: entry["name"] for entry in result.report["segments"]}
    assert len(names) == 22
    inside = shape.points - 0.9 * shape.normals
    found = np.array([names.get(value, "") for value in measures.value_at(result.labels, inside).astype(int)])
    bones, left = np.array(skull.info["bones"])[skull.point_data["bone"]], skull.mean.points[:, 0] > 0
    for name, vertices in {
        "frontal bone": bones == "frontal",
        "left parietal bone": (bones == "parietal") & left,
        "right zygomatic bone": (bones == "zygomatic") & ~left,
        "mandible": bones == "mandible",
    }.items():
        assert np.mean(found[vertices] == name) > 0.9
    assert against.share_covered(result.mask(), column) < 0.1


def test_landmarks_and_planes_are_those_of_the_true_shape(head, result, skull):
    shape = head[1]
    true = {name: shape.points[mark.vertex] for name, mark in skull.landmarks.items()}
    errors = [np.linalg.norm(result.landmarks[name] - point) for name, point in true.items()]
    assert np.mean(errors) < 1
    upright = {name: result.frankfort.apply(point) for name, point in true.items()}
    assert upright["porion_left"][0] > 40 > -40 > upright["porion_right"][0]
    assert upright["bregma"][2] > 100
    assert upright["nasion"][1] < -60
    assert abs(upright["nasion"][0]) < 2
    for name in ("porion", "orbitale"):
        assert abs(upright[f"{name}_left"][2] + upright[f"{name}_right"][2]) < 2
    plane = result.report["midsagittal_plane"]
    assert abs((true["basion"] - plane["point_lps_mm"]) @ plane["normal"]) < 2
    assert all(np.linalg.eigvalsh(covariance)[0] > 0 for covariance in result.uncertainties.values())
    sds = {name: mark["sd_mm"] for name, mark in result.report["landmarks"].items()}
    assert sds["bregma"] > 2 * sds["nasion"]
    height = result.report["distances"]["basion_bregma_height"]
    assert height["mm"] == pytest.approx(np.linalg.norm(true["basion"] - true["bregma"]), abs=1)
    assert height["z"] == pytest.approx((height["mm"] - height["model_mean_mm"]) / height["model_sd_mm"], abs=0.05)


@pytest.mark.slow
def test_the_volume_is_that_of_the_cavity_and_a_fragment_s_interval_holds_it(head, result, skull):
    mask, whole = head[0], result.report["intracranial_volume"]
    assert whole["cm3"] == pytest.approx(scans.cavity_of(scans.values_of(mask) > 0, mask).sum() / 1000, rel=0.02)
    x, y, z = np.moveaxis(result.frankfort.apply(voxel_centres(mask)), -1, 0)
    half = cranioshape.segment(like(mask, (scans.values_of(mask) > 0) & (x > 5 * np.sin(y / 12) + z / 9)), model=skull)
    part = half.report["intracranial_volume"]
    assert part["interval_cm3"][0] < whole["cm3"] < part["interval_cm3"][1]
    assert np.ptp(part["interval_cm3"]) > 1.5 * np.ptp(whole["interval_cm3"])
    marks, distances = half.report["landmarks"], half.report["distances"]
    assert (marks["zygion_left"]["source"], marks["zygion_right"]["source"]) == ("scan", "model")
    assert (distances["left_orbital_height"]["measured"], distances["cranial_breadth"]["measured"]) == (True, False)


def test_the_files_hold_the_result_in_the_input_s_frame(head, result, tmp_path):
    result.save(tmp_path)
    labels, report = sitk.ReadImage(tmp_path / "skull.seg.nrrd"), json.loads((tmp_path / "report.json").read_text())
    assert labels.IsSameImageGeometryAs(head[0])
    assert [(each.name, each.value) for each in segments_in(labels)] == [
        (e["name"], e["value"]) for e in report["segments"]
    ]
    points, _, arrays = measures.read_surface(tmp_path / "skull.vtp")
    assert (arrays["sd_mm"] > 0).all()
    assert set(arrays["segment"]) == {entry["value"] for entry in report["segments"]}
    assert result.surface.volume == pytest.approx(1000 * sum(e["volume_cm3"] for e in report["segments"]), rel=0.03)
    assert np.allclose(points, result.surface.points, atol=1e-3)
    marks = dict(cranioshape.read_landmarks(tmp_path / "landmarks.mrk.json"))
    assert np.allclose(marks["nasion"], result.landmarks["nasion"])
    resampling = sitk.ReadTransform(tmp_path / "frankfort.tfm")
    assert np.allclose(resampling.TransformPoint(result.frankfort.apply(marks["nasion"]).tolist()), marks["nasion"])
    with pytest.raises(InputError, match="no segment 'skull'"):
        result.mask("skull")


@pytest.mark.slow
def test_given_landmarks_are_kept_and_swapped_sides_are_refused(head, result, skull):
    given = {"Nasion": result.landmarks["nasion"] + 1, "gonion L": result.landmarks["gonion_left"], "F-1": [0, 0, 0]}
    guided = cranioshape.segment(head[0], model=skull, landmarks=given)
    assert np.allclose(guided.landmarks["nasion"], given["Nasion"])
    assert guided.report["landmarks"]["gonion_left"]["source"] == "user"
    assert "'F-1'" in guided.report["warnings"][-1]
    with pytest.raises(InputError, match=r"zygion_left.*other side of the head"):
        cranioshape.segment(head[0], model=skull, landmarks={"zygion_left": result.landmarks["zygion_right"]})


@pytest.mark.slow
def test_a_mesh_with_streaks_is_hardware_and_the_defect_under_it_is_found(synthetic, skull, tmp_path):
    complete = synthetic.defective | synthetic.implant
    plain, _ = scans.ct_around(complete, synthetic.defective, spacing=0.9)
    scan, mesh = scans.with_mesh(plain, complete, synthetic.implant)
    found = cranioshape.segment(scan, model=skull)
    assert against.share_covered(found.mask("hardware"), mesh) > 0.9
    assert against.share_covered(found.mask(), synthetic.implant) < 0.05
    assert [hole["side"] for hole in found.report["defects"]] == ["left"]
    found.save(tmp_path)
    renamed = sitk.ReadImage(tmp_path / "skull.seg.nrrd")
    renamed.SetMetaData(f"Segment{len(found.report['segments']) - 1}_Name", "titanium")
    for source in (scan, renamed):
        patch = cranioshape.reconstruct(source, model=skull)
        assert dice(patch.implant_mask, synthetic.implant) > 0.8
        assert against.share_covered(synthetic.defective, patch.implant_mask) < (0.03 if source is scan else 0.1)
        assert not any("labels" in warning for warning in patch.report["warnings"])
    without = cranioshape.reconstruct(found.mask(), model=skull)
    assert any("Hardware hid the rim" in reason for reason in without.report["reasons"])


@pytest.mark.slow
def test_a_shunt_and_a_plate_are_hardware(synthetic, skull):
    complete = synthetic.defective | synthetic.implant
    scan, *parts = scans.with_shunt_and_plate(*scans.ct_around(complete, spacing=0.9))
    found = cranioshape.segment(scan, model=skull)
    assert [against.share_covered(found.mask("hardware"), part) > 0.75 for part in parts] == [True, True]
    assert against.share_covered(found.mask("hardware"), complete) < 0.005
    assert found.report["defects"] == []


@pytest.mark.parametrize("weighting", ["CT", "T1"])
@pytest.mark.slow
def test_a_limb_is_refused(weighting, skull):
    with pytest.raises(InputError, match="No skull was found"):
        cranioshape.segment(scans.limb(weighting), model=skull)


def test_an_unknown_modality_is_refused_and_progress_can_cancel(head, skull):
    with pytest.raises(InputError, match="no modality 'pet'"):
        cranioshape.segment(head[0], model=skull, modality="pet")
    fractions = []

    def cancel(fraction, message):
        fractions.append(fraction)
        if fraction > 0.1:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        cranioshape.segment(head[0], model=skull, progress=cancel)
    assert fractions == sorted(fractions)
