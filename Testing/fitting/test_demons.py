"""Demons and its regularisers, against dense algebra, SimpleITK and synthetic warps."""

import json
from functools import reduce

import numpy as np
import pytest
import SimpleITK as sitk
from matplotlib.figure import Figure
from scipy import special
from scipy.spatial.transform import Rotation

import cranioshape
from cranioshape import DeformationModel, InputError, Pose, Surface, demons
from cranioshape.fitting.demons import iterate, plain_demons
from cranioshape.fitting.regularisers import Statistical, differential, elastic, gaussian, smoother
from cranioshape.geometry.alignment import rotations_of
from cranioshape.geometry.distance import enclosed, mean_curvature, signed_distance
from cranioshape.geometry.volume import Grid, Volume
from thesis.variational import missing_finger

KINDS = "gaussian", "diffusion", "curvature", "elastic"
QUICK = {"spacing": 1.5, "iterations": (60, 40, 20)}


def oblique(shape, spacing=(1.5, 0.7, 1.1)):
    """An anisotropic, turned grid, centred on the origin."""
    turn = rotations_of(np.array([0.5] if len(shape) == 2 else [0.3, -0.5, 0.4]))
    steps = np.array(spacing)[: len(shape), None] * turn
    return Grid(shape, -np.subtract(shape, 1) / 2 @ steps, steps)


def noise(grid, seed=0):
    return np.random.default_rng(seed).normal(size=(len(grid.shape), *grid.shape))


def difference(grid, axis, stencil, parity=1):
    """A dense three-point stencil along an axis. Beyond a face lies `parity` times the value before it."""
    count = grid.shape[axis]
    padded = np.vstack([parity * np.eye(count)[0], np.eye(count), parity * np.eye(count)[-1]])
    line = sum(weight * padded[shift : shift + count] for shift, weight in enumerate(stencil))
    return reduce(np.kron, [line if a == axis else np.eye(n) for a, n in enumerate(grid.shape)])


def second(grid, axis, parity=1):
    return difference(grid, axis, (1, -2, 1), parity) / grid.spacing[axis] ** 2


def first(grid, axis, parity=1):
    return difference(grid, axis, (-1, 0, 1), parity) / (2 * grid.spacing[axis])


@pytest.mark.parametrize("shape", [(7, 9), (4, 6, 5)])
@pytest.mark.parametrize("order", [1, 2])
def test_diffusion_and_curvature_solve_the_dense_equations(shape, order):
    grid = oblique(shape)
    field, laplacian = noise(grid), sum(second(grid, axis) for axis in range(len(shape)))
    system = np.eye(len(laplacian)) + 1.7 * np.linalg.matrix_power(-laplacian, order)
    expected = np.linalg.solve(system, field.reshape(len(shape), -1).T).T.reshape(field.shape)
    np.testing.assert_allclose(differential(grid, 1.7, order)(field), expected, atol=1e-6)


@pytest.mark.parametrize("shape", [(7, 9), (4, 6, 5)])
def test_elasticity_solves_the_dense_navier_lame_equations(shape):
    grid, axes, mu, lame = oblique(shape), range(len(shape)), 0.8, 2.1

    def block(i, j):
        if i != j:
            return (lame + mu) * first(grid, i) @ first(grid, j, -1)
        return mu * sum(second(grid, a, -1 if a == i else 1) for a in axes) + (lame + mu) * second(grid, i, -1)

    operator, frame = np.block([[block(i, j) for j in axes] for i in axes]), grid.steps / grid.spacing[:, None]
    field = noise(grid).reshape(len(shape), -1)
    mean = field.mean(1, keepdims=True)
    solved = np.linalg.solve(np.eye(len(operator)) - operator, (frame @ (field - mean)).ravel())
    expected = mean + frame.T @ solved.reshape(field.shape)
    np.testing.assert_allclose(elastic(grid, mu, lame)(noise(grid)).reshape(field.shape), expected, atol=1e-5)


def test_the_gaussian_is_the_discrete_one_in_mm():
    grid, impulse = oblique((21, 41)), np.zeros((2, 21, 41))
    impulse[0, 10, 20] = 1
    lines = [special.ive(np.arange(n) - n // 2, (2.0 / h) ** 2) for n, h in zip(grid.shape, grid.spacing, strict=True)]
    np.testing.assert_allclose(gaussian(grid, 2.0)(impulse)[0], np.outer(*lines), atol=1e-3)


@pytest.mark.parametrize("kind", KINDS)
def test_a_translation_costs_nothing(kind):
    grid = oblique((6, 8, 7))
    shift = np.ones((3, *grid.shape)) * np.reshape([3.0, -1.0, 2.0], (3, 1, 1, 1))
    np.testing.assert_allclose(smoother(kind, grid, 3.0, 0.3)(shift), shift, atol=1e-5)


def test_a_nearly_incompressible_material_resists_swelling_but_not_swirling():
    grid = oblique((61, 61), (1.0, 1.0))
    swelling = (grid.points * np.exp(-(grid.points**2).sum(1) / 30)[:, None]).T.reshape(2, 61, 61)
    swirling = np.stack([-swelling[1], swelling[0]])
    soft, stiff = (smoother("elastic", grid, 2.0, ratio) for ratio in (0.0, 0.49))
    assert np.abs(stiff(swelling)).max() < 0.2 * np.abs(soft(swelling)).max()
    assert np.abs(stiff(swirling)).max() > 0.85 * np.abs(soft(swirling)).max()


@pytest.mark.parametrize("shape", [(6, 5), (4, 5, 4)])
def test_the_statistical_regulariser_minimises_the_dense_functional(shape):
    grid, mean_weight, residual_weight = oblique(shape), 0.2, 3.0
    examples = np.array([2 + noise(grid, seed) for seed in range(1, 6)])
    model = DeformationModel.from_fields([Volume(np.moveaxis(each, 0, -1), grid).to_image() for each in examples])
    flat, field = examples.reshape(5, -1), noise(grid)
    covariance = np.cov(flat.T) / np.prod(shape)
    precision, identity = np.linalg.pinv(covariance, 1e-9), np.eye(len(covariance))
    system = identity + mean_weight * precision + residual_weight * (identity - covariance @ precision)
    expected = flat.mean(0) + np.linalg.solve(system, field.ravel() - flat.mean(0))
    np.testing.assert_allclose(
        Statistical.of(model, grid, mean_weight, residual_weight)(field).ravel(), expected, atol=1e-4
    )


@pytest.mark.parametrize("dimension", [2, 3])
def test_a_ball_has_its_distance_and_curvature(dimension):
    grid = oblique((50,) * dimension, (0.6, 0.6, 0.6))
    radii = np.linalg.norm(grid.points, axis=1).reshape(grid.shape)
    inside = enclosed(Volume(-radii, grid).isosurface(-10), grid)
    assert np.array_equal(inside[np.abs(radii - 10) > 0.05], (radii < 10)[np.abs(radii - 10) > 0.05])
    distance, near = signed_distance(Volume(inside, grid)), np.abs(radii - 10) < 2
    assert np.abs(distance.values - (radii - 10))[near].mean() < 0.22
    curvature = mean_curvature(Volume(radii - 10, grid))
    assert (curvature.values * radii)[near].mean() == pytest.approx(dimension - 1, rel=0.01)


def bend(points):
    """A synthetic warp of up to 3 mm along each axis."""
    return points + 3 * np.sin(np.roll(points, 1, -1) / 16 + 0.5)


def texture(points):
    """A synthetic image: waves that fade out 30 mm from the origin."""
    waves = np.random.default_rng(0).normal(0, 0.25, (points.shape[1], 12))
    return (6 + np.sin(points @ waves + np.arange(12)).sum(1)) * special.expit(30 - np.linalg.norm(points, axis=1))


def picture(grid, values):
    return Volume(values.reshape(grid.shape).astype(np.float32), grid)


def error_of(result, points, truth):
    return np.linalg.norm(result.warp(points) - truth, axis=1).mean()


@pytest.mark.parametrize("shape", [(56, 110), (28, 36, 32)])
def test_the_iteration_agrees_with_simpleitk(shape):
    grid = oblique(shape, (1.5, 0.7) if len(shape) == 2 else (3.0, 2.2, 2.6))
    feature = picture(grid, texture(bend(grid.points))), picture(grid, texture(grid.points))
    start, inner = Volume(np.zeros((*shape, len(shape))), grid), np.linalg.norm(grid.points, axis=1) < 28
    ours, theirs = (
        field.values.reshape(-1, len(shape))[inner]
        for field in (iterate([feature], start, [gaussian(grid, 2.0)], 10), plain_demons(feature, start, 2.0, 10))
    )
    assert np.linalg.norm(ours - theirs) < 0.02 * np.linalg.norm(theirs)
    assert np.abs(theirs).max() > 2


@pytest.mark.parametrize("kind", KINDS)
def test_a_synthetic_warp_of_an_image_is_recovered_across_grids_and_gains(kind):
    own, other = oblique((60, 120)), Grid.around(np.array([[-45, -45], [45, 45]]), 0.9, 0)
    source, target = picture(own, texture(bend(own.points))), picture(other, 40 * texture(other.points) - 100)
    result = demons(source.to_image(), target.to_image(), regulariser=kind, pose="fixed", iterations=(40, 30, 20))
    points = own.points[np.linalg.norm(own.points, axis=1) < 24]
    assert error_of(result, points, bend(points)) < 0.3
    assert result.report["match"]["correlation"] > 0.99
    assert result.report["settings"]["regulariser"] == kind


def test_a_synthetic_warp_of_a_3d_image_is_recovered_with_its_pose():
    grid, shift = oblique((32, 40, 36), (2.6, 2.0, 2.3)), np.array([60.0, -20.0, 5.0])
    source = picture(grid, texture(bend(grid.points)))
    target = picture(Grid(grid.shape, grid.origin + shift, grid.steps), texture(grid.points))
    result = demons(source.to_image(), target.to_image(), regulariser="elastic", smoothing=1.5, iterations=(30, 20))
    points = grid.points[np.linalg.norm(grid.points, axis=1) < 22]
    assert error_of(result, points, bend(points) + shift) < 0.6


def star(scale=1.0):
    angles = np.linspace(0, 2 * np.pi, 300, endpoint=False)
    radii = scale * (40 + 9 * np.sin(5 * angles) + 6 * np.cos(2 * angles + 1) + 4 * np.sin(3 * angles))
    return Surface.of_polygon(radii[:, None] * np.column_stack([np.cos(angles), np.sin(angles)]))


def mask_of(surface, grid):
    return Volume(enclosed(surface, grid), grid).to_image()


def test_the_defaults_scale_with_the_object():
    errors = []
    for scale in (1 / 64, 16):
        source, truth = star(scale), scale * bend(star().points)
        result = demons(source, source.moved_to(truth), regulariser="diffusion", pose="fixed", iterations=(40, 20, 10))
        errors.append(error_of(result, source.points, truth) / scale)
    assert errors[0] == pytest.approx(errors[1], rel=0.1)
    assert errors[0] < 0.5 * np.linalg.norm(bend(star().points) - star().points, axis=1).mean()


def test_landmarks_set_a_pose_with_scale_between_a_mesh_and_a_mask():
    source = star()
    truth = Pose(rotations_of(np.array([2.0])), np.array([10.0, -5.0]), 1.6).apply(bend(source.points))
    target = mask_of(source.moved_to(truth), oblique((240, 400), (1.0, 0.6)))
    result = demons(source, target, pose="similarity", landmarks=(source.points[::75], truth[::75]), **QUICK)
    assert error_of(result, source.points, truth) < 1.6
    assert result.warp.pose.scale == pytest.approx(1.6, rel=0.05)
    assert not result.report["warnings"]


def test_3d_masks_register_transfer_labels_and_save(tmp_path):
    def lumps(points):
        centres, radii = np.array([[0, 0, 0], [17, 0, 3], [-3, 16, 0], [0, -8, -16]]), np.array([16, 10, 8, 7])
        gaps = np.linalg.norm(points[:, None] - centres, axis=2) - radii
        return ((gaps.min(1) < 0) * (1 + gaps.argmin(1))).astype(np.uint8).reshape(grid.shape)

    grid, turn = oblique((50, 64, 56), (1.6, 1.2, 1.4)), Rotation.from_rotvec([0.2, 0.5, -0.3]).as_matrix()
    source, target = (Volume(lumps(points), grid).to_image() for points in (bend(grid.points), grid.points @ turn))
    steps = []
    result = demons(source, target, spacing=1.5, iterations=(20, 10), progress=lambda done, _: steps.append(done))
    moved, true = (sitk.GetArrayFromImage(image) for image in (result.transfer(source), target))
    assert (moved == true)[(moved > 0) | (true > 0)].mean() > 0.88
    assert not result.report["folding"]["folds"]
    assert steps == sorted(steps)
    assert steps[-1] == 1
    result.save(tmp_path)
    assert json.loads((tmp_path / "report.json").read_text())["settings"]["method"] == "demons"
    point = result.surface.points[0]
    assert sitk.ReadTransform(tmp_path / "point_transform.h5").TransformPoint(result.warp.inverse([point])[0]) == (
        pytest.approx(point, abs=0.05)
    )


def test_a_target_cut_off_by_its_scan_does_not_squash_the_source():
    source, whole = star(), Grid.around(star().points, 0.5, 10)
    target = mask_of(source, whole)[: whole.shape[1] * 2 // 3]
    assert error_of(demons(source, target, pose="fixed", **QUICK), source.points, source.points) < 0.5


def test_curvature_puts_corners_on_corners():
    def polygon(angles):
        return Surface.of_polygon(40 * np.column_stack([np.cos(angles), np.sin(angles)]))

    angles = np.arange(6) * np.pi / 3
    source, target = polygon(angles), polygon(angles + 0.14 * (-1) ** np.arange(6))
    without, with_term = (
        error_of(demons(source, target, curvature=weight, pose="fixed", **QUICK), source.points, target.points)
        for weight in (0, 3)
    )
    assert with_term < 0.6 * without


def test_folding_is_reported():
    source = star()
    ring = Surface.of_polygon(20 * source.points / np.linalg.norm(source.points, axis=1)[:, None])
    report = demons(source, ring, smoothing=0.3, pose="fixed", **QUICK).report
    assert report["folding"]["folds"]
    assert any("folds" in warning for warning in report["warnings"])


@pytest.mark.slow
def test_the_statistical_regulariser_survives_a_missing_finger(shared):
    experiment = missing_finger(shared / "data")
    found = experiment.findings
    assert found["plain_finger_area"] < 0.3
    assert found["residual_finger_area"] > 0.7
    assert found["residual_finger_error"] < 0.5 * found["plain_finger_error"]
    assert found["residual_rest_error"] < 0.6 * found["unfitted_rest_error"]
    assert found["mean_from_mean"] < 0.6 * found["residual_from_mean"]
    experiment.draw(Figure())


def elsewhere():
    grid = Grid((5, 5), np.array([500.0, 500.0]), np.eye(2))
    return DeformationModel.from_fields([Volume(np.moveaxis(noise(grid, n), 0, -1), grid).to_image() for n in range(3)])


def image(origin=0.0):
    grid = oblique((50, 100))
    return picture(Grid(grid.shape, grid.origin + origin, grid.steps), texture(grid.points)).to_image()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"regulariser": "fluid"}, "gaussian, diffusion, curvature, elastic"),
        ({"pose": "affine"}, "pose must be one of"),
        ({"smoothing": 0}, "smoothing must be a length"),
        ({"spacing": np.nan}, "spacing must be a length"),
        ({"spacing": 0.001}, "Give a larger one"),
        ({"spacing": 50}, "fewer levels"),
        ({"iterations": 30}, "per level"),
        ({"iterations": ()}, "per level"),
        ({"iterations": (10, 2.5)}, "per level"),
        ({"curvature": -1}, "curvature must be zero or more"),
        ({"poisson_ratio": 0.5}, "below 0.5"),
        ({"residual_weight": -1}, "residual weight"),
        ({"mean_weight": np.inf}, "mean weight"),
        ({"model": elsewhere()}, "do not cover the source"),
        ({"target": Surface.of_polygon(star().points[:150], closed=False)}, "open mesh"),
        ({"target": star(1000)}, "its unit"),
        ({"target": star().moved_to(star(0.0001).points + 0.05)}, "encloses nothing"),
        ({"target": image()}, "Segment it"),
        ({"source": image(), "target": image(), "curvature": 1}, "go with surfaces"),
        ({"source": image(), "target": image(500)}, "hardly overlap"),
    ],
)
def test_bad_input_is_refused_in_one_line(options, message):
    with pytest.raises(InputError, match=message) as caught:
        demons(**({"source": star(), "target": star(), "pose": "fixed"} | options))
    assert "\n" not in str(caught.value)


def test_a_shape_model_is_not_a_deformation_model():
    with pytest.raises(InputError, match="DeformationModel"):
        demons(star(), star(), model=cranioshape.load_model())
