"""The default face, on synthetic skulls and on a real head that it has not learned from."""

import csv
import json
from itertools import product

import numpy as np
import pytest
import SimpleITK as sitk
from scipy.spatial import ConvexHull
from scipy.spatial.transform import Rotation

import cranioshape
import measures
from cranioshape import InputError, Pose
from cranioshape.cli.main import main
from cranioshape.geometry.surface import join
from cranioshape.head.face.skull import WholeSkull
from cranioshape.workflows.face import Under, face_on
from cranioshape.workflows.predictors import DEFAULT_FACE

REPORT = {"reasons": [], "warnings": [], "settings": {}}


@pytest.fixture(scope="module")
def on(skull):
    """The face on a skull that is known exactly."""
    predictor = cranioshape.load_predictor()

    def face(surface, bone=None):
        known = WholeSkull(surface, np.zeros(len(surface.points)), Pose.identity(3))
        return face_on(skull, predictor, Under(known, np.empty((0, 3)) if bone is None else bone, REPORT))

    return face


@pytest.fixture(scope="module")
def mean_face(on, skull):
    return on(skull.mean)


def test_depths_and_their_spread_are_those_of_the_table(shared, mean_face):
    with (shared / "data/tables/tissue_depth_adult.csv").open() as file:
        table = {row["landmark"]: (float(row["mean_mm"]), float(row["sd_mm"])) for row in csv.DictReader(file)}
    means, sds = np.array([table[name.split("_")[0]] for name in mean_face.depths]).T
    sites = [mark.vertex for mark in cranioshape.load_model(DEFAULT_FACE).landmarks.values()]
    assert len(means) == 36
    assert np.abs((list(mean_face.depths.values()) - means) / sds).max() < 0.7
    assert np.median(mean_face.point_arrays["sd_mm"][sites] / sds) == pytest.approx(1, abs=0.2)


def test_the_skin_follows_an_odd_skull_and_no_face_cuts_through_it_or_a_tooth(on, skull, mean_face):
    odd = skull.sample(5)
    tooth = odd.points[skull.landmarks["prosthion"].vertex] + np.array([[x, -13.0, -3] for x in range(-3, 4)])
    face = on(odd, tooth)
    changes = np.subtract(list(face.depths.values()), list(mean_face.depths.values()))
    lean, bone = face.with_build(-3), np.concatenate([odd.points[::4], tooth])
    assert np.median(np.abs(changes)) < 0.8
    assert [measures.count_outside(bone, each) for each in (lean.surface, *map(lean.sample, range(2)))] == [0] * 3
    assert measures.count_outside(bone, mean_face.surface) > 0


def test_the_controls_move_the_face_and_narrow_its_band(mean_face):
    lean, heavy = (mean_face.with_build(build).depths["mid-ramus_left"] for build in ("lean", "Heavy"))
    neutral = mean_face.depths["mid-ramus_left"]
    assert heavy - neutral > neutral - lean > 2
    assert mean_face.with_build("neutral").point_arrays["sd_mm"].mean() < 0.95 * mean_face.point_arrays["sd_mm"].mean()
    measured = mean_face.with_depths({"Zygion L": 12})
    assert measured.depths["zygion_left"] == pytest.approx(12, abs=0.5)
    assert measured.depths["zygion_right"] > mean_face.depths["zygion_right"] + 2
    tip = mean_face.surface.points[:, 1].argmin()
    point = mean_face.surface.points[tip] + (0, -4, 0)
    pinned = measured.with_points([point])
    assert np.linalg.norm(pinned.surface.points - point, axis=1).min() < 1
    assert pinned.point_arrays["sd_mm"][tip] < 0.3 * measured.point_arrays["sd_mm"][tip]
    assert pinned.depths["zygion_left"] == pytest.approx(12, abs=0.5)


@pytest.mark.parametrize(
    ("control", "words"),
    [
        (lambda face: face.picture("back"), "front, profile, gallery"),
        (lambda face: face.with_build("fat"), "lean, neutral, heavy"),
        (lambda face: face.with_build(float("nan")), "lean, neutral, heavy"),
        (lambda face: face.with_depths({"zygion": 8}), "no depth landmark 'zygion'"),
        (lambda face: face.with_depths({"nasion": 0.6}), "between 1 and 60"),
        (lambda face: face.with_points([[0, 200, 0]]), "RAS or LPS"),
        (lambda face: face.with_attributes(age=40), "has not learned the effect of age"),
    ],
)
def test_a_control_that_cannot_be_meant_is_refused(mean_face, control, words):
    with pytest.raises(InputError, match=words):
        control(mean_face)


@pytest.mark.slow
def test_a_reconstruction_without_a_jaw_gets_a_wider_band_there_and_a_jaw_alone_no_face(
    synthetic_result, skull, mean_face
):
    face = cranioshape.predict_face(synthetic_result)
    chin = cranioshape.load_model(DEFAULT_FACE).landmarks["pogonion"].vertex
    assert face.point_arrays["sd_mm"][chin] > 1.3 * mean_face.point_arrays["sd_mm"][chin]
    assert "mandible was not scanned" in face.report["warnings"][0]
    with pytest.raises(InputError, match="mandible alone"):
        cranioshape.predict_face(skull.part("mandible").mean)


def test_every_depth_that_is_fixed_is_met(mean_face):
    for name, depth in mean_face.depths.items():
        assert mean_face.with_depths({name: depth + 5}).depths[name] == pytest.approx(depth + 5, abs=0.8), name


@pytest.mark.slow
def test_upper_teeth_are_covered_though_there_is_no_mandible(model, skull):
    hull = ConvexHull(list(product([-6.0, 6], [-13, 3], [-6, 2])))
    box = cranioshape.Surface(hull.points, hull.simplices)
    outward = ((box.cell_vectors * hull.equations[:, :3]).sum(1) > 0)[:, None]
    box = cranioshape.Surface(box.points, np.where(outward, box.cells, box.cells[:, ::-1]))
    teeth = box.moved_to(box.points + model.mean.points[model.landmarks["prosthion"].vertex])
    face = cranioshape.predict_face(join([model.mean, teeth]), build=-3)
    assert "mandible was not scanned" in face.report["warnings"][0]
    assert measures.count_outside(0.9 * teeth.points + 0.1 * teeth.centroid, face.surface) == 0


def test_pictures_are_upright_however_the_head_lay_and_a_later_save_leaves_none_stale(skull, mean_face, tmp_path):
    pose = Pose(Rotation.from_rotvec([0.9, -0.4, 2.0]).as_matrix(), np.array([30.0, -200, 80]))
    under = Under(WholeSkull(skull.mean, np.zeros(len(skull.mean.points)), pose), np.empty((0, 3)), REPORT)
    turned = face_on(skull, cranioshape.load_predictor(), under)
    own, other = (np.asarray(face.picture("profile", 200), float) for face in (mean_face, turned))
    assert np.abs(own - other).mean() < 0.5
    head = (own[20:190] < 250).all(2)
    assert 80 < np.argmax(head[:, np.argmax(head.any(0))]) < 120, "the nose is not at the left, at half height"
    marks = [skull.landmarks[name].vertex for name in ("porion_left", "porion_right", "orbitale_left")]
    assert np.abs(turned.upright.apply(turned.skull.points[marks])[:, 2]).max() < 0.1

    turned.save(tmp_path, meshes=True)
    assert cranioshape.read_mesh(tmp_path / "sample-2.stl").centroid == pytest.approx(
        turned.sample(2).centroid, abs=0.01
    )
    turned.save(tmp_path)
    assert sorted(file.name for file in tmp_path.iterdir()) == ["face.vtp", "report.json"]


def test_samples_keep_what_was_measured_and_spread_as_the_map_says(mean_face):
    face = mean_face.with_build("heavy").with_depths({"pogonion": 14})
    samples = [face.sample(seed) for seed in range(60)]
    assert [face.depths_of(each)["pogonion"] for each in samples[:3]] == pytest.approx([14] * 3, abs=0.7)
    spread = np.linalg.norm(np.std([each.points for each in samples], axis=0), axis=1)
    assert np.median(spread / face.point_arrays["sd_mm"]) == pytest.approx(0.95, abs=0.15)
    assert face.with_depths({"pogonion": None}).settings["measured_depths_mm"] == {}


def test_the_command_gives_a_real_head_s_face_in_its_own_coordinates(shared, tmp_path, capsys):
    ct = shared / "data/ct/frontal_defect.nrrd"
    assert main(["face", str(ct), "-o", str(tmp_path), "--build", "neutral"]) == 0
    points, _, arrays = measures.read_surface(tmp_path / "face.vtp")
    report, image = json.loads((tmp_path / "report.json").read_bytes()), sitk.ReadImage(ct)
    nasion = np.array(report["depths"]["nasion"]["bone_lps_mm"])
    front = np.linalg.norm(points - nasion, axis=1) < 45
    errors = measures.distance_to(measures.level_surface(image, sitk.GetArrayFromImage(image), -450), points[front])
    assert errors.mean() < 2
    assert np.mean(errors < 1.96 * arrays["sd_mm"][front]) > 0.85
    assert "cannot identify a person" in capsys.readouterr().out
