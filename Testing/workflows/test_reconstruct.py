"""The workflow's promises, on synthetic skulls."""

import json
from dataclasses import replace

import numpy as np
import pytest
import SimpleITK as sitk
from scipy.spatial import cKDTree

import measures
from cases import ball, dice, like, reoriented, voxel_centres
from cranioshape import InputError, Surface, reconstruct
from cranioshape.geometry.volume import Volume
from cranioshape.workflows.demo import run_demo
from cranioshape.workflows.result import FILES


@pytest.fixture(scope="module")
def complete(synthetic):
    return synthetic.defective | synthetic.implant


@pytest.fixture(scope="module")
def true_shape(model):
    return model.sample(np.random.default_rng(0))


def drilled(image, *balls):
    centres, bone = voxel_centres(image), sitk.GetArrayFromImage(image) > 0
    for centre, radius in balls:
        bone[bone] = np.linalg.norm(centres[bone] - centre, axis=1) > radius
    return like(image, bone)


def on_vault(shape, direction):
    return shape.points[(shape.points @ direction).argmax()]


def test_the_files_hold_what_the_manual_says(synthetic, synthetic_result, tmp_path):
    synthetic_result.save(tmp_path)
    report = json.loads((tmp_path / "report.json").read_bytes())
    mask, (defect,) = sitk.ReadImage(tmp_path / "implant.nrrd"), report["defects"]
    assert sorted(path.name for path in tmp_path.iterdir()) == sorted(FILES)
    assert (report["status"], defect["side"]) == ("ok", "left")
    assert dice(mask, synthetic.implant) > 0.93
    assert defect["volume_cm3"] == pytest.approx(sitk.GetArrayFromImage(mask).sum() * 0.7**3 / 1000, rel=0.02)
    points, _, arrays = measures.read_surface(tmp_path / "reconstruction.vtp")
    missing = arrays["missing"] == 1
    assert (arrays["variability_mm"][missing] > arrays["sd_mm"][missing]).all()
    assert arrays["sd_mm"][missing].min() > 0.1
    assert not arrays["sd_mm"][~missing].any()
    assert measures.value_at(synthetic.defective, points[~missing], 1) == pytest.approx(0.5, abs=0.5 - 1e-3)


@pytest.mark.slow
def test_the_same_input_gives_the_same_result(synthetic, synthetic_result):
    assert np.array_equal(reconstruct(synthetic.defective).implants[0].points, synthetic_result.implants[0].points)


@pytest.mark.slow
def test_orientation_and_axis_order_do_not_matter(synthetic, synthetic_result):
    def stored_otherwise(image):
        return sitk.Flip(sitk.PermuteAxes(reoriented(image, 5), [2, 0, 1]), [True, False, False])

    result = reconstruct(stored_otherwise(synthetic.defective))
    assert result.report["defects"][0]["side"] == "left"
    assert result.implants[0].volume > 0
    assert dice(result.implant_mask, stored_otherwise(synthetic_result.implant_mask)) > 0.98


@pytest.mark.slow
def test_a_mesh_gives_the_same_implant_and_is_returned_untouched(synthetic, synthetic_result):
    mesh = Surface(*measures.mask_surface(synthetic.defective))
    result = reconstruct(mesh)
    assert result.status == "ok"
    assert dice(result.implant_mask, synthetic_result.implant_mask) > 0.96
    assert np.array_equal(result.skull.points[result.point_arrays["missing"] == 0], mesh.points)


@pytest.mark.slow
def test_each_defect_gets_one_shell_and_a_burr_hole_a_warning(complete, true_shape, tmp_path):
    holes = [([1, 0.3, 1], 25), ([-0.6, -1, 0.8], 16), ([-0.6, 1, 0.3], 7.5)]
    result = reconstruct(drilled(complete, *((0.96 * on_vault(true_shape, way), radius) for way, radius in holes)))
    result.save(tmp_path)
    assert [(d["side"], d["region"]) for d in result.report["defects"]] == [("left", "parietal"), ("right", "frontal")]
    assert len(measures.solid_report(tmp_path / "implant.stl")["shell_volumes"]) == 2
    assert any("was left open" in warning for warning in result.report["warnings"])


def test_a_later_result_leaves_no_stale_implant(complete, synthetic_result, tmp_path):
    synthetic_result.save(tmp_path)
    result = reconstruct(complete)
    result.save(tmp_path)
    assert result.status == "no_defect_found"
    assert "Fractures are not assessed" in result.report["message"]
    assert not (tmp_path / "implant.stl").exists()
    assert not sitk.GetArrayFromImage(sitk.ReadImage(tmp_path / "implant.nrrd")).any()


def test_a_tilde_is_the_home_folder(synthetic_result, tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    monkeypatch.chdir(tmp_path)
    synthetic_result.save("~/out")
    assert (tmp_path / "home/out/implant.stl").exists()
    assert not (tmp_path / "~").exists()


def test_saving_never_replaces_an_input_or_a_file_of_the_users(synthetic_result, tmp_path):
    (tmp_path / "implant.stl").write_text("designed elsewhere")
    with pytest.raises(InputError, match="would be lost"):
        synthetic_result.save(tmp_path)
    assert (tmp_path / "implant.stl").read_text() == "designed elsewhere"
    synthetic_result.save(tmp_path / "first")
    with pytest.raises(InputError, match="demo would replace"):
        run_demo(tmp_path / "first")
    with pytest.raises(InputError, match="replace the input"):
        replace(synthetic_result, inputs=(tmp_path / "first/reconstruction.vtp",)).save(tmp_path / "first")
    (tmp_path / "first/implant.stl").write_text("edited since")
    with pytest.raises(InputError, match="would be lost"):
        synthetic_result.save(tmp_path / "first")


def test_the_outer_surface_passes_through_a_surface_point(synthetic, synthetic_result):
    shell = synthetic_result.implants[0]
    apex = (shell.points @ [0.75, -0.25, 0.6]).argmax()
    point = shell.points[apex] + 2.0 * shell.normals[apex]
    result = reconstruct(synthetic.defective, landmarks={"F-1": point})
    guided = result.implants[0]
    assert measures.distance_to((guided.points, guided.cells), point[None]) < 0.5
    assert result.report["landmarks"] == [{"label": "F-1", "use": "surface point"}]
    before, after = (
        r.point_arrays["sd_mm"][cKDTree(r.skull.points).query(point)[1]] for r in (synthetic_result, result)
    )
    assert after < 0.7 * before


def test_named_landmarks_are_used_and_swapped_sides_are_refused(model, synthetic, synthetic_result, true_shape):
    at = {name: true_shape.points[landmark.vertex] for name, landmark in model.landmarks.items()}
    result = reconstruct(synthetic.defective, landmarks={"Nasion": at["nasion"], "Left Zygion": at["zygion_left"]})
    assert [landmark["use"] for landmark in result.report["landmarks"]] == ["correspondence"] * 2
    assert dice(result.implant_mask, synthetic_result.implant_mask) > 0.98
    assert result.implants[0].volume != synthetic_result.implants[0].volume
    with pytest.raises(InputError, match="'zygion_right' is 1"):
        reconstruct(synthetic.defective, landmarks={"zygion_right": at["zygion_left"]})


@pytest.mark.slow
def test_a_round_shell_with_a_hole_is_no_skull():
    field = ball(75, 1.5)
    shell = Volume((field.values > 0) & (field.values < 7), field.grid).to_image()
    with pytest.raises(InputError, match="No skull was found"):
        reconstruct(drilled(shell, ([0, 0, 72], 30)))


def test_progress_rises_and_can_cancel(synthetic):
    def cancel(fraction, message):
        seen.append(fraction)
        if fraction > 0.3:
            raise KeyboardInterrupt

    seen = []
    with pytest.raises(KeyboardInterrupt):
        reconstruct(synthetic.defective, progress=cancel)
    assert seen == sorted(seen)
    assert seen[0] == 0 < seen[-1] < 1


@pytest.mark.parametrize(("gap", "status"), [(3.0, "ok"), (None, "unreliable")])
@pytest.mark.slow
def test_a_strap_over_the_defect_does_not_lift_the_implant(synthetic, synthetic_result, complete, gap, status):
    height = sitk.GetArrayFromImage(sitk.SignedMaurerDistanceMap(complete, False, False, True))
    x, y, z = np.moveaxis(voxel_centres(complete), -1, 0)
    band = (np.abs(z - 40) < 12) & (x > 15) & (np.sqrt(x**2 + y**2 + z**2) > 72)
    # Without a gap, one end of the strap is pressed onto the bone.
    strap = band & (height < 4.2) & (height > (gap or np.where(y > 45, 0, 3.0)))
    result = reconstruct(synthetic.defective | like(complete, strap))
    assert result.status == status
    assert dice(result.implant_mask, synthetic_result.implant_mask) > 0.95


@pytest.mark.slow
def test_the_face_of_a_shallow_saw_cut_is_not_taken_for_the_outer_table(complete, true_shape):
    way = np.array([0.48, 0.6, 0.64])
    cap = like(complete, voxel_centres(complete) @ way > on_vault(true_shape, way) @ way - 12) & complete
    assert dice(reconstruct(complete - cap).implant_mask, cap) > 0.9


@pytest.mark.slow
def test_noise_in_a_ct_leaves_no_pits(synthetic):
    bone = sitk.SmoothingRecursiveGaussian(sitk.Cast(synthetic.defective, sitk.sitkFloat32), 0.4)
    ct = np.random.default_rng(0).normal(30 + 900 * sitk.GetArrayFromImage(bone), 80)
    ct[:, :, :2] = -1000
    (shell,) = reconstruct(like(bone, ct.astype(np.int16))).implants
    radial = shell.points / np.linalg.norm(shell.points, axis=1, keepdims=True)
    central = radial @ [0.75, -0.25, 0.6] > 0.92
    assert np.abs((shell.normals * radial).sum(1))[central].min() > 0.8


@pytest.mark.slow
def test_a_click_on_the_scalp_makes_the_result_unreliable(synthetic, true_shape):
    result = reconstruct(synthetic.defective, landmarks=[("F-1", 1.1 * on_vault(true_shape, [0.75, -0.25, 0.6]))])
    assert result.status == "unreliable"
    assert "'F-1' bends the implant" in result.report["reasons"][0]


def test_a_gap_in_a_mesh_gives_no_confident_implant(model, true_shape):
    gap = np.linalg.norm(true_shape.points - on_vault(true_shape, [1, 0.6, 1]), axis=1) < 30
    result = reconstruct(true_shape.part(~gap | model.point_data["inner"]))
    assert result.status == "unreliable"
    assert any("mesh is open" in reason for reason in result.report["reasons"])


def test_an_implant_that_the_end_of_the_scan_cuts_through_is_unreliable(synthetic):
    result = reconstruct(synthetic.defective[:, :, :-35])
    assert result.status == "unreliable"
    assert any("cuts right through" in reason for reason in result.report["reasons"])


@pytest.mark.parametrize(
    "arguments",
    [
        {"source": Surface([[0, 0, 0], [100, 0, 0], [0, 100, 0]], [[0, 1, 3]])},
        {"source": "skull.nrrd", "landmarks": np.zeros((2, 3))},
        {"source": "sch\udce4del.nrrd"},
    ],
)
def test_malformed_arguments_are_input_errors(arguments):
    with pytest.raises(InputError, match=r"triangles|3 numbers|UTF-8"):
        reconstruct(**arguments)
