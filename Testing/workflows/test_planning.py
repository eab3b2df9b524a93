"""What a surgeon can mark, and what lies beyond the vault, on synthetic bone."""

import json

import numpy as np
import pytest
import SimpleITK as sitk
from scipy.spatial import cKDTree

import cuts
import measures
from cases import dice, like, moved, scaled, voxel_centres
from cranioshape import InputError, Outline, Resection, Surface, reconstruct, with_maps
from cranioshape.cli.main import main
from cranioshape.geometry.surface import tangents, unit
from cranioshape.geometry.volume import Grid, Volume
from cranioshape.geometry.voxelize import voxelize
from cranioshape.head.reference import BONES

LEFT, RIGHT = unit(np.array([1, 0.1, 0.7])), unit(np.array([-0.8, 0.5, 0.6]))


class Skull:
    """A sample of a model as a mask, with its landmarks."""

    def __init__(self, model, seed, spacing):
        self.shape, self.model = model.sample(seed), model
        grid = Grid.around(self.shape.points, spacing, 12.0)
        self.mask = Volume(voxelize(self.shape, grid), grid).to_image()
        self.centres = voxel_centres(self.mask)
        self.at = {name: self.shape.points[mark.vertex] for name, mark in model.landmarks.items()}

    def where(self, flags):
        return like(self.mask, flags) & self.mask

    def cone(self, way, degrees):
        return self.where(unit(self.centres) @ way > np.cos(np.radians(degrees)))

    def ring(self, way, degrees, count=40):
        """Points on the outer table, around a direction from the centre."""
        angles, outer = (
            np.linspace(0, 2 * np.pi, count, endpoint=False),
            self.shape.points[~self.model.point_data["inner"]],
        )
        rays = unit(
            way + np.tan(np.radians(degrees)) * np.c_[np.cos(angles), np.sin(angles)] @ np.vstack(tangents(way[None]))
        )
        return rays * np.linalg.norm(outer[(unit(outer) @ rays.T).argmax(0)], axis=1, keepdims=True)

    def bone(self, name, side):
        bone = sitk.GetArrayFromImage(self.mask) > 0
        nearest = cKDTree(self.shape.points).query(self.centres[bone], eps=1)[1]
        bone[bone] = (self.model.point_data["bone"][nearest] == BONES.index(name)) & (
            side * self.centres[bone][:, 0] > 0
        )
        return like(self.mask, bone)


@pytest.fixture(scope="module")
def head(model):
    return Skull(model, 3, 1.1)


@pytest.fixture(scope="module")
def jaw(skull):
    return Skull(skull.part("mandible"), 1, 0.9)


@pytest.fixture(scope="module")
def plan(skull):
    return lambda source, **options: reconstruct(source, model=skull, **options)


@pytest.fixture(scope="module")
def two_holes(head):
    return head.mask - head.cone(LEFT, 24) - head.cone(RIGHT, 15)


@pytest.fixture(scope="module")
def both(plan, two_holes):
    return plan(two_holes)


def markups(path, kind, points, system="LPS", **more):
    points = [{"position": list(map(float, point))} for point in points]
    path.write_text(
        json.dumps({"markups": [{"type": kind, "coordinateSystem": system, "controlPoints": points, **more}]})
    )
    return str(path)


@pytest.mark.slow
def test_a_defect_is_dropped_by_its_number_or_by_a_point_and_stays_listed(plan, head, two_holes, both):
    assert [(each["number"], each["side"]) for each in both.report["defects"]] == [(1, "left"), (2, "right")]
    result = plan(two_holes, drop=[both.report["defects"][0]["point_lps_mm"], (0, 0, 500)])
    assert [[each["number"] for each in result.report[key]] for key in ("defects", "dropped")] == [[2], [1]]
    assert dice(result.implant_mask, head.cone(RIGHT, 15)) > 0.9
    with pytest.raises(InputError, match="no defect 3 to drop"):
        plan(two_holes, drop=[3])


@pytest.mark.slow
def test_an_outline_takes_the_place_of_the_defect_that_it_overlaps_and_of_no_other(plan, head, two_holes):
    result = plan(two_holes, defects=Outline(head.ring(LEFT, 18)))
    assert [(each["side"], each["origin"]) for each in result.report["defects"]] == [
        ("left", "marked"),
        ("right", "found"),
    ]
    assert dice(result.implant_mask, head.cone(LEFT, 18) | head.cone(RIGHT, 15)) > 0.9


@pytest.mark.slow
def test_a_loose_outline_and_a_thin_segment_give_the_implant_that_was_found(plan, head, two_holes, both):
    depth = sitk.GetArrayFromImage(sitk.SignedMaurerDistanceMap(head.mask, True, False, True))
    painted = head.cone(RIGHT, 15) & like(head.mask, depth > 1.0)
    result = plan(two_holes, defects=[Outline(head.ring(LEFT, 28)[::-1]), painted])
    assert dice(result.implant_mask, both.implant_mask) > 0.97


@pytest.mark.slow
def test_replaced_bone_is_gone_with_its_tumour_and_adds_to_the_defect_beside_it(plan, head):
    beside = unit(LEFT + np.array([0, 0.5, 0]))
    tumour = like(head.mask, np.linalg.norm(head.centres - head.ring(beside, 1).mean(0), axis=-1) < 13)
    result = plan((head.mask - head.cone(LEFT, 20)) | tumour, replace={"osteoma": Outline(head.ring(beside, 16))})
    assert (result.status, len(result.implants)) == ("ok", 1)
    assert dice(result.implant_mask, head.cone(LEFT, 20) | head.cone(beside, 16)) > 0.9
    assert result.plan.bone.solid.depth_at(measures.voxels_of(tumour)).max() < 0
    assert result.report["settings"]["edits"] == ["the bone to replace 'osteoma'"]


def test_a_lost_zygoma_is_found_and_a_toothless_ridge_and_an_open_suture_are_not(plan, head):
    zygoma, (x, _, z) = head.bone("zygomatic", -1), np.moveaxis(head.centres, -1, 0)
    ridge = (z < head.at["prosthion"][2] + 7) & (head.centres[..., 1] < -45)
    result = plan(head.mask & (zygoma == 0) & like(head.mask, ~ridge & ~((np.abs(x) < 1.7) & (z > 20))))
    (defect,) = result.report["defects"]
    assert (result.status, defect["side"], defect["site"]) == ("ok", "right", "face")
    assert dice(result.implant_mask, zygoma) > 0.8


@pytest.mark.slow
def test_a_fontanelle_is_no_defect_in_a_small_skull_only(plan, head):
    holed = head.mask - head.cone(unit(head.at["bregma"]), 11)
    assert len(plan(holed).implants) == 1
    infant = plan(scaled(holed, 0.75))
    assert (infant.status, infant.implants) == ("unreliable", [])
    assert any("fontanelles" in warning for warning in infant.report["warnings"])


@pytest.mark.slow
def test_a_displaced_zygoma_gets_the_move_that_puts_it_back(plan, head):
    zygoma = head.bone("zygomatic", 1)
    points = measures.voxels_of(zygoma)
    broken, piece, pose = cuts.turned(head.mask, zygoma, 10, 5, points.mean(0), 0)
    result = plan(broken, displaced=piece)
    (move,) = result.report["fragments"]
    back = np.array(move["matrix_lps"])
    assert (result.status, move["side"]) == ("ok", "left")
    assert np.linalg.norm(pose.apply(points) @ back[:3, :3].T + back[:3, 3] - points, axis=1).mean() < 1.0
    assert (move["shift_mm"], move["turn_degrees"]) == (pytest.approx(5, abs=1), pytest.approx(10, abs=2.5))
    assert np.mean(result.plan.bone.solid.depth_at(points) > 0) > 0.75


@pytest.mark.slow
def test_what_is_beyond_the_scan_is_completed_or_made_an_implant_only_by_choice(plan, head):
    top = int(np.flatnonzero(sitk.GetArrayViewFromImage(head.mask).any((1, 2)))[-1]) - 20
    clipped, cap = head.mask[:, :, :top], head.where(head.centres[..., 2] > head.centres[top - 1, 0, 0, 2])
    completed = plan(clipped, beyond_scan="complete")
    beyond = completed.point_arrays["beyond_scan"] == 1
    errors = measures.distance_to((head.shape.points, head.shape.cells), completed.skull.points[beyond])
    assert (completed.status, completed.implants) == ("no_defect_found", [])
    assert completed.skull.points[beyond, 2].max() == pytest.approx(head.shape.points[:, 2].max(), abs=2)
    assert np.mean(errors < 1.96 * completed.point_arrays["sd_mm"][beyond]) > 0.9
    assert dice(plan(clipped, beyond_scan="implant").implant_mask, cap) > 0.88


def test_a_resection_takes_the_bone_between_its_planes_and_the_margin(plan, jaw):
    planes = cuts.jaw_planes(jaw.at, "body", "left")
    true = cuts.jaw_segment(jaw.mask, jaw.at, "body", "left")
    narrow = [(point + 4 * normal, -normal) for point, normal in planes]
    result = plan(jaw.mask, replace=Resection(*narrow, margin_mm=4))
    assert (result.status, result.report["bones"], result.report["fragments"]) == ("ok", ["mandible"], [])
    assert dice(result.implant_mask, true.taken) > 0.92
    assert any("Occlusion is not planned" in warning for warning in result.report["warnings"])


@pytest.mark.slow
def test_planes_on_both_sides_take_the_chin_and_one_plane_takes_the_condyle(plan, jaw):
    planes = [cuts.jaw_planes(jaw.at, "body", side)[1] for side in ("left", "right")]
    (chin,) = plan(jaw.mask, replace=Resection(*planes)).implants
    (side,) = plan(jaw.mask, replace=Resection(*cuts.jaw_planes(jaw.at, "side", "right"))).implants
    assert cKDTree(chin.points).query(jaw.at["menton"])[0] < 3
    assert cKDTree(chin.points).query(jaw.at["coronion_left"])[0] > 20
    assert cKDTree(side.points).query(jaw.at["condylion_right"])[0] < 6
    assert side.points[:, 0].max() < 0


@pytest.mark.slow
def test_a_turned_stump_is_put_back_unless_it_is_to_stay(plan, jaw):
    cut = cuts.jaw_segment(jaw.mask, jaw.at, "body", "right")
    assert plan(cut.left).report["fragments"] == []
    swung, _, _ = cuts.with_stump_turned(cut, jaw.at, "right", 0)
    result = plan(swung)
    (move,) = result.report["fragments"]
    assert (move["name"], move["turn_degrees"]) == ("the right stump", pytest.approx(10, abs=3))
    assert dice(result.implant_mask, cut.taken) > 0.88
    assert plan(swung, move_stumps=False).report["fragments"] == []


@pytest.mark.slow
def test_what_is_resected_from_a_stump_stays_gone_when_the_stump_is_put_back(plan, jaw):
    cut = cuts.jaw_segment(jaw.mask, jaw.at, "body", "right")
    swung, _, _ = cuts.with_stump_turned(cut, jaw.at, "right", 0)
    planes = cuts.jaw_planes(jaw.at, "body", "right")
    result = plan(swung, replace=Resection(*planes, margin_mm=8))
    point, normal = planes[1]
    beside = measures.voxels_of(cut.left)
    beside = beside[(np.abs((beside - point) @ normal + 3) < 1.5) & (beside[:, 0] < 0)]
    assert (result.status, len(result.report["fragments"])) == ("ok", 1)
    assert np.mean(result.plan.bone.solid.depth_at(beside) > 0) < 0.1
    assert np.mean(measures.value_at(result.implant_mask, beside)) > 0.7


def test_a_margin_that_takes_a_plane_off_the_chin_is_refused(plan, jaw):
    with pytest.raises(InputError, match="once moved by the margin, does not cut right through"):
        plan(jaw.mask, replace=Resection(*cuts.jaw_planes(jaw.at, "body", "left"), margin_mm=15))


@pytest.mark.slow
def test_a_mark_without_effect_and_an_outline_in_mid_air_are_unreliable(plan, head, two_holes):
    sound = head.cone(unit(np.array([0, 1, 0.3])), 10)
    result = plan(two_holes, defects={"sound": sound, "small": Outline(head.ring(LEFT, 10))})
    assert "No implant was made for the marked defect 'sound'" in result.report["reasons"][0]
    assert "meets no bone" in result.report["reasons"][1]
    assert any("lie outside its outline" in warning for warning in result.report["warnings"])


@pytest.mark.slow
def test_the_command_takes_curves_and_planes_as_slicer_saves_them(head, jaw, tmp_path, capsys):
    def run(image, *options):
        sitk.WriteImage(image, tmp_path / "bone.nrrd")
        assert main(["reconstruct", str(tmp_path / "bone.nrrd"), "-o", str(tmp_path / "out"), *options]) == 0
        return sitk.ReadImage(tmp_path / "out/implant.nrrd")

    curve = markups(tmp_path / "flap.mrk.json", "ClosedCurve", head.ring(LEFT, 20, 6) * (-1, -1, 1), "RAS")
    assert dice(run(head.mask, "--replace", curve, "--case", "A 1"), head.cone(LEFT, 20)) > 0.9
    assert (tmp_path / "out/A_1_left_implant-1.stl").exists() or list(tmp_path.glob("out/A*1_left_implant-1.stl"))
    planes = [
        markups(tmp_path / f"{number}.mrk.json", "Plane", [point], center=point.tolist(), normal=normal.tolist())
        for number, (point, normal) in enumerate(cuts.jaw_planes(jaw.at, "angle", "left"))
    ]
    assert (
        dice(run(jaw.mask, "--resect", *planes, "--maps"), cuts.jaw_segment(jaw.mask, jaw.at, "angle", "left").taken)
        > 0.88
    )
    assert "mirror_mm" in measures.read_surface(tmp_path / "out/reconstruction.vtp")[2]
    assert not list(tmp_path.glob("out/A*"))
    assert "Defect 1: left mandible" in capsys.readouterr().out


@pytest.mark.parametrize(
    ("options", "words"),
    [
        (lambda at: {"replace": Resection((at["menton"] + 90, (0, 1, 0)))}, "misses the mandible"),
        (lambda at: {"defects": Resection((at["menton"], (1, 0, 0)))}, "Give it as bone to replace"),
        (lambda at: {"defects": Outline(np.eye(3) * 20 + 100)}, "does not lie on the skull"),
        (
            lambda at: {"defects": Outline(at["pogonion"] + [[-8, 0, 0], [8, 0, 9], [8, 0, 0], [-8, 0, 9]])},
            "crosses itself",
        ),
        (lambda at: {"replace": sitk.Image(9, 9, 9, sitk.sitkUInt8)}, "is empty"),
        (lambda at: {"replace": sitk.Image(9, 9, 9, sitk.sitkUInt8) + 1}, "does not overlap the skull"),
        (lambda at: {"replace": sitk.Image(9, 9, 9, sitk.sitkInt16) - 1000}, "is no mask"),
        (lambda at: {"displaced": Surface(np.eye(3), np.array([[0, 1, 2]]))}, "is not closed"),
        (lambda at: {"replace": [[1, 2, 3]]}, "as an Outline"),
        (lambda at: {"beyond_scan": "yes"}, "leave, complete or implant"),
        (lambda at: {"landmarks": {"gonion_left": at["gonion_right"]}}, "other side"),
    ],
)
def test_a_mark_that_cannot_be_meant_is_refused_with_its_cause(plan, jaw, options, words):
    with pytest.raises(InputError, match=words):
        plan(jaw.mask, **options(jaw.at))


class TestPrediction:
    @pytest.mark.slow
    def test_it_follows_a_point_as_a_whole_run_does(self, plan, two_holes, both):
        before = both.prediction
        vertex = (before.sd_mm * before.outer).argmax()
        point = before.surface.points[vertex] + 1.5 * before.normals[vertex]
        after, exact = before.given([point]), plan(two_holes, landmarks={"F-1": point}).plan.repairs[0]
        shown = exact.posterior.surface.grow(exact.part.survey.lost)
        assert np.linalg.norm(after.surface.points[vertex] - point) < 0.4
        assert after.sd_mm[vertex] < 0.7 * before.sd_mm[vertex]
        assert np.abs(after.surface.points - exact.posterior.surface.points[shown]).max() < 0.1
        assert after.sd_mm == pytest.approx(exact.posterior.sd[shown], abs=0.08)
        assert before.given([point * 3]) is before

    def test_alternatives_spread_as_the_sd_says_and_stay_on_the_rim(self, both):
        prediction = type(both.prediction).of_arrays(both.prediction.surface, both.prediction.arrays())
        moves = [
            np.linalg.norm(prediction.sample(seed).points - prediction.surface.points, axis=1) for seed in range(300)
        ]
        spread, unsure = np.sqrt(np.mean(np.square(moves), axis=0)), prediction.sd_mm > 0.45
        assert spread[unsure] / prediction.sd_mm[unsure] == pytest.approx(0.9, abs=0.2)
        assert np.median(spread[~prediction.missing]) < 0.15
        first, last = (np.abs(prediction.mode(k).points - prediction.surface.points).max() for k in (0, 50))
        assert first > 3 * last
        thin, thick = prediction.envelope()
        assert np.linalg.norm(thick.points - thin.points, axis=1) == pytest.approx(3.92 * prediction.sd_mm, abs=1e-3)


class TestMaps:
    @pytest.mark.slow
    def test_a_bump_departs_from_normal_from_the_mirror_and_from_an_earlier_scan(self, plan, head):
        middle = head.ring(RIGHT, 1).mean(0)
        swelling = 4 * np.exp(-((head.shape.points - middle) ** 2).sum(1) / 18**2) * ~head.model.point_data["inner"]
        grid = Grid.of(head.mask)
        swollen = Volume(voxelize(head.shape.moved_to(head.shape.points + swelling[:, None] * RIGHT), grid), grid)
        earlier, _ = moved(head.mask, np.eye(3)[[1, 2, 0]], np.array([40, 0, -70]))
        result = with_maps(plan(swollen.to_image() - head.cone(unit(np.array([0, -1, 0.8])), 15)), earlier=earlier)
        maps, points = result.point_arrays, result.skull.points
        top, far = cKDTree(points).query(middle + 4 * RIGHT)[1], (points[:, 2] > 0) & (points[:, 1] < -25)
        assert maps["earlier_mm"][top] == pytest.approx(4, abs=0.6)
        around = cKDTree(points).query(head.ring(RIGHT, 25))[1]
        assert maps["mirror_mm"][top] - np.nanmean(maps["mirror_mm"][around]) == pytest.approx(4, abs=1.2)
        assert (maps["departure_mm"][top], maps["departure_sd"][top] > 3) == (pytest.approx(4, abs=1.2), True)
        assert np.nanquantile(np.abs(maps["earlier_mm"][far]), 0.9) < 0.5
        assert np.nanquantile(np.abs(maps["departure_sd"][far]), 0.9) < 1.5
        assert np.isfinite(maps["earlier_mm"][maps["missing"] == 1]).mean() > 0.95
        assert not result.report["warnings"]

    @pytest.mark.slow
    def test_a_ct_shows_a_bulging_brain_on_one_side_and_a_sunken_scalp_on_the_other(self, plan, head):
        outer, rays = (
            head.shape.points[~head.model.point_data["inner"] & head.model.point_data["wall"]],
            unit(head.centres),
        )
        height = np.linalg.norm(head.centres, axis=-1)
        height -= np.linalg.norm(outer, axis=1)[cKDTree(unit(outer)).query(rays, eps=2, workers=-1)[1]]
        hollow, other = (np.clip((rays @ way - 0.92) / 0.05, 0, 1) for way in (LEFT, RIGHT))
        holes = sitk.GetArrayFromImage(head.cone(LEFT, 26) | head.cone(RIGHT, 26)) > 0
        values = np.where(height < 6 - 15 * hollow + 3 * other, 30, -1000).astype(np.int16)
        values[(sitk.GetArrayFromImage(head.mask) > 0) & ~holes] = 1000
        result = with_maps(plan(sitk.SmoothingRecursiveGaussian(like(head.mask, values), 0.5)))
        maps, tree = result.point_arrays, cKDTree(result.skull.points)
        sunken, bulging = (tree.query(head.ring(way, 1).mean(0))[1] for way in (LEFT, RIGHT))
        assert (maps["scalp_lifted_mm"][sunken], maps["brain_pressed_mm"][sunken]) == (pytest.approx(15, abs=2), 0)
        assert maps["scalp_lifted_mm"][bulging] == 0
        assert 6 < maps["brain_pressed_mm"][bulging] < 14


class TestFragments:
    def piece(self, head, way, degrees):
        return head.shape.part(
            ~head.model.point_data["inner"] & (unit(head.shape.points) @ way > np.cos(np.radians(degrees)))
        )

    def errors(self, head, result):
        predicted = result.point_arrays["missing"] == 1
        errors = measures.distance_to((head.shape.points, head.shape.cells), result.skull.points[predicted])
        return errors.mean(), np.mean(errors < 1.96 * result.point_arrays["sd_mm"][predicted])

    @pytest.mark.slow
    def test_an_outer_table_is_completed_whichever_way_it_faces_and_gets_no_implant(self, plan, head):
        piece = self.piece(head, unit(np.array([0.7, -0.7, 0.1])), 60).flipped()
        result = plan(piece)
        (error, held), volume = self.errors(head, result), result.report["intracranial_volume"]["interval_cm3"]
        assert (result.status, result.implants) == ("ok", [])
        assert (error < 1.5, held > 0.9) == (True, True)
        assert volume[0] < -head.shape.part(head.model.point_data["inner"]).volume / 1000 < volume[1]
        assert np.array_equal(result.skull.points[result.point_arrays["missing"] == 0], piece.points)

    @pytest.mark.slow
    def test_a_smooth_piece_asks_for_landmarks_which_settle_it_unless_their_sides_are_swapped(self, plan, head):
        piece = self.piece(head, unit(np.array([0.45, 0.1, 1])), 33)
        lost = plan(piece)
        assert lost.status == "unreliable"
        assert "named landmarks" in lost.report["reasons"][0]
        named = {name: head.at[name] for name in ("bregma", "lambda", "euryon_left", "pterion_left")}
        settled = plan(piece, landmarks=named)
        assert settled.status == "ok"
        assert settled.point_arrays["sd_mm"].max() < lost.point_arrays["sd_mm"].max()
        swapped = {name.replace("left", "right"): point for name, point in named.items()}
        with pytest.raises(InputError, match="left and right swapped"):
            plan(piece, landmarks=swapped)

    @pytest.mark.slow
    def test_a_marked_hole_in_a_surface_scan_gets_an_implant(self, plan, head):
        result = plan(self.piece(head, -LEFT, 160), defects=Outline(head.ring(LEFT, 21)))
        assert result.status == "ok"
        assert dice(result.implant_mask, head.cone(LEFT, 20)) > 0.75
