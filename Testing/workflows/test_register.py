"""Registration of synthetic shapes and images, whose true warp is known."""

import json

import numpy as np
import pytest
import SimpleITK as sitk

import cranioshape as cs
import measures
from blobs import bend, blob, grid_of, mask, mean_gap, some_pose, texture, unbend
from cranioshape.geometry.volume import Volume
from thesis.hands import load_hands

SMOOTH = {"kernel": cs.Gaussian(45, 3.0), "rank": 120}
both = pytest.mark.parametrize("dimension", [2, 3])


def bent(dimension, pose=None):
    shape = blob(dimension)
    points = shape.points + bend(shape.points)
    return shape.moved_to(pose.apply(points) if pose else points)


def inner_points(dimension):
    return np.random.default_rng(0).uniform(-25, 30, (300, dimension))


@both
@pytest.mark.parametrize(("pose", "scale"), [("rigid", 1.0), ("similarity", 10.0)])
def test_a_mesh_is_found_in_any_pose(dimension, pose, scale):
    target = bent(dimension, some_pose(dimension, 1, scale))
    result = cs.register(blob(dimension), target, pose=pose, **SMOOTH)
    assert mean_gap(result.surface.points, target.points) < 0.6 * scale
    assert result.report["warnings"] == []


def test_a_prior_that_says_next_to_nothing_still_gives_a_result():
    result = cs.register(blob(3), bent(3), kernel=cs.Gaussian(45, 1e4), rank=120, pose="fixed")
    assert result.report["match"]["target_matched"] > 0.95


def test_the_default_kernel_follows_the_unit():
    source, target = blob(2), bent(2)
    small = cs.register(*(shape.moved_to(shape.points / 1000) for shape in (source, target)), pose="fixed")
    assert mean_gap(1000 * small.surface.points, target.points) < 0.9
    assert small.report["match"]["target_matched"] == 1


def test_masks_match_with_the_default_kernel_and_carry_labels():
    source, target = mask(3), mask(3, unbend)
    result = cs.register(source, target)
    assert mean_gap(result.warp(blob(3).points), bent(3).points) < 1.0
    moved, true = (sitk.GetArrayFromImage(image) for image in (result.transfer(source * 7), target))
    assert set(np.unique(moved)) == {0, 7}
    assert ((moved > 0) != true).sum() < 0.05 * true.sum()


@both
def test_images_match_whatever_their_gain_and_bias(dimension):
    target = Volume.of(texture(dimension, lambda points: unbend(points - 9)))
    bias = np.exp(target.grid.points[:, 0] / 80).reshape(target.grid.shape)
    result = cs.register(texture(dimension), Volume(300 * bias * target.values + 1000, target.grid).to_image())
    points = inner_points(dimension)
    assert mean_gap(result.warp(points), points + bend(points) + 9) < 0.4
    assert result.report["warnings"] == []


def test_intensities_settle_what_a_circle_leaves_open():
    def swirl(points, sign):
        return cs.Pose(np.array([[0.99, -0.141 * sign], [0.141 * sign, 0.99]]), np.zeros(2)).apply(points)

    angles = np.linspace(0, 2 * np.pi, 200, endpoint=False)
    circle = cs.Surface.of_polygon(25 * np.column_stack([np.cos(angles), np.sin(angles)]))
    images = texture(2), texture(2, lambda points: swirl(points, -1))
    gaps = [
        mean_gap(cs.register(circle, circle, images=given, **SMOOTH).surface.points, swirl(circle.points, 1))
        for given in (None, images)
    ]
    assert gaps[1] < 0.4 < 3 < gaps[0]


@pytest.mark.slow
def test_curvature_slides_a_low_bump_onto_its_twin():
    def bumpy(towards):
        grid = grid_of(3, 1.0)
        radii = np.linalg.norm(grid.points, axis=1)
        height = 1.5 * np.exp(-((grid.points / radii.clip(1)[:, None] - towards) ** 2).sum(1) / 0.3**2)
        return Volume((30 + height - radii).reshape(grid.shape), grid).isosurface(0)

    here, there = np.array([[0, 0, 1.0], [np.sin(0.15), 0, np.cos(0.15)]])
    warps = [cs.register(bumpy(here), bumpy(there), pose="fixed", curvature=w, rank=300).warp for w in (0, 1)]
    without, with_it = (np.linalg.norm(warp(31.5 * here) - 31.5 * there) for warp in warps)
    assert with_it < 1 < 2 < without


def test_landmarks_alone_give_the_posterior_mean():
    """Where the target is out of reach, only the landmarks speak, and the closed form is known."""
    source, kernel = blob(2), cs.Gaussian(30, 4.0)
    here = source.points[[0, 40, 90]]
    shifts = np.array([[3.0, 0], [0, -2], [1, 1]])
    far = source.moved_to(source.points + 1e4)
    result = cs.register(source, far, kernel=kernel, landmarks=(here, here + shifts), landmark_sd=0.5, pose="fixed")
    expected = kernel(source.points, here) @ np.linalg.solve(kernel(here, here) + 0.25 * np.eye(3), shifts)
    assert np.abs(result.surface.points - source.points - expected).max() < 0.02
    assert result.report["match"]["poor"]


def test_a_scalismo_file_says_how_sure_a_landmark_is(tmp_path):
    source = blob(2)
    here, far = source.points[0], source.moved_to(source.points + 1e4)
    cs.write_landmarks(tmp_path / "to.json", {"a": here + 5}, {"a": np.diag([0.01, 12.0])})
    landmarks = {"a": here}, tmp_path / "to.json"
    warp = cs.register(source, far, kernel=cs.Gaussian(30, 2.0), landmarks=landmarks, pose="fixed").warp
    assert warp(here) - here == pytest.approx([5 * 4 / 4.01, 5 * 4 / 16], abs=0.02)


def test_a_process_brings_its_mean():
    process = cs.GaussianProcess(cs.Gaussian(45, 1e-3), mean=bend)
    result = cs.register(blob(2), bent(2), kernel=process, pose="fixed")
    assert mean_gap(result.surface.points, bent(2).points) < 0.01


def test_a_symmetric_kernel_keeps_the_warp_symmetric():
    warp = cs.register(blob(2), bent(2), kernel=cs.Symmetric(cs.Gaussian(45, 3.0)), pose="fixed", rank=60).warp
    points = blob(2).points / 2
    assert np.abs(warp(points) - points).max() > 0.5
    assert np.allclose(warp(points * (-1, 1)), warp(points) * (-1, 1), atol=0.02)


def test_an_open_part_of_either_facing_is_matched():
    target = bent(3)
    for part in (target.part(target.points[:, 2] > -12), target.part(target.points[:, 2] > -12).flipped()):
        result = cs.register(blob(3), part, **SMOOTH)
        assert mean_gap(result.surface.points, target.points) < 0.8


def test_real_hands_keep_their_fingers_in_any_pose(shared):
    hands = load_hands(shared / "data")
    for number in (0, 5, 8, 13):
        target = hands[number].moved_to(some_pose(2, number).apply(hands[number].points))
        result = cs.register(hands[1], target, rank=300)
        assert mean_gap(result.surface.points, target.points) < 13  # a finger is 35 wide


def test_an_outline_is_matched_to_a_silhouette_with_a_soft_edge(shared):
    result = cs.register(load_hands(shared / "data")[0], shared / "data/hands/images/hand-2.vtk", rank=300)
    assert result.report["match"]["target_matched"] > 0.95


@pytest.mark.parametrize(("factor", "shift", "pose"), [(0.001, 0, "rigid"), (10, 0, "rigid"), (1, 1e4, "fixed")])
def test_another_unit_or_place_is_a_poor_match(factor, shift, pose):
    result = cs.register(blob(3), blob(3).moved_to(blob(3).points * factor + shift), pose=pose, **SMOOTH)
    assert result.report["match"]["poor"]


def test_landmarks_of_the_wrong_side_or_frame_are_named():
    here = blob(3).points[np.r_[blob(3).points.argmax(0), blob(3).points[:, 0].argmin()]]
    mirrored = cs.register(blob(3), blob(3), landmarks=(here, here * (-1, 1, 1)), **SMOOTH).report
    assert mirrored["match"]["poor"]
    assert any("mirror image" in warning for warning in mirrored["warnings"])
    assert "far from" in cs.register(blob(3), blob(3), landmarks=(here + 90, here + 90), **SMOOTH).report["warnings"][0]


def test_several_labels_are_one_shape_and_stray_ones_are_refused():
    source = mask(2)
    source[100:, :] *= 2
    result = cs.register(source, mask(2, unbend), **SMOOTH)
    assert "2 labels" in result.report["warnings"][0]
    source.SetOrigin((1e3, 1e3))
    with pytest.raises(cs.InputError, match="drawn on the source"):
        result.transfer(source)


def test_folding_is_reported():
    source = blob(2)
    here = np.array([[-6.0, 0], [6, 0]])
    result = cs.register(source, source, kernel=cs.Gaussian(8, 8.0), landmarks=(here, here[::-1]), pose="fixed")
    assert result.report["folding"]["folds"]
    assert any("folds" in warning for warning in result.report["warnings"])


def test_the_jacobian_and_the_inverse_of_a_linear_field():
    grid, matrix = grid_of(3, 3.0), np.array([[0.9, 0.2, 0], [0, -0.3, 0.1], [0.1, 0, 0.2]])
    warp = cs.Warp.from_image(Volume((grid.points @ matrix.T).reshape(*grid.shape, 3), grid).to_image())
    points = inner_points(3) / 2
    assert np.allclose(warp.jacobian.values, np.linalg.det(np.eye(3) + matrix), atol=1e-4)
    assert np.allclose(warp.inverse(points), np.linalg.solve(np.eye(3) + matrix, points.T).T, atol=0.05)


@both
def test_the_saved_transforms_and_mesh_agree(dimension, tmp_path):
    source = blob(dimension)
    result = cs.register(source, bent(dimension, some_pose(dimension, 2)), **SMOOTH)
    result.save(tmp_path)
    forth, back = (sitk.ReadTransform(tmp_path / name) for name in ("point_transform.h5", "transform.h5"))
    here, there = source.points[::50], result.surface.points[::50]
    assert np.allclose([forth.TransformPoint(point) for point in here], there, atol=1e-3)
    assert np.allclose([back.TransformPoint(point) for point in there], here, atol=0.05)
    assert np.allclose(measures.read_surface(tmp_path / "registered.vtp")[0][::50, :dimension], there, atol=1e-3)
    assert json.loads((tmp_path / "report.json").read_bytes())["folding"]["folds"] is False


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ({"target": blob(3)}, "2D and the target 3D"),
        ({"target": texture(2)}, "neither a mask nor a CT"),
        ({"target": sitk.Image(9, 9, sitk.sitkUInt8)}, "same value"),
        ({"pose": "affine"}, "rigid"),
        ({"curvature": -1}, "zero or more"),
        ({"rank": 0}, "rank"),
        ({"landmarks": (np.zeros((2, 2)), np.zeros((3, 2)))}, "share no label"),
        ({"landmarks": ({"a": (0, 0, 1)}, {"a": (0, 0, 1)})}, "landmarks are 3D"),
        ({"source": texture(2), "target": texture(2), "curvature": 1}, "go with surfaces"),
    ],
)
def test_bad_input_names_its_cause(arguments, cause):
    with pytest.raises(cs.InputError, match=cause):
        cs.register(**{"source": blob(2), "target": blob(2)} | arguments)
