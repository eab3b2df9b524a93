"""Alignment against closed forms: complex regression in the plane, and scipy's Wahba solver in space."""

import numpy as np
import pytest
from scipy.spatial.transform import Rotation
from scipy.stats import special_ortho_group

import cranioshape as cs


@pytest.fixture(params=range(3))
def rng(request):
    return np.random.default_rng(request.param)


def centred(points, weights):
    return points - np.average(points, axis=0, weights=weights)


def random_pose(rng, dimension, scale):
    rotation = special_ortho_group.rvs(dimension, random_state=rng) if dimension > 1 else np.eye(1)
    return cs.Pose(rotation, rng.normal(0, 30, dimension), rng.uniform(0.5, 2) if scale else 1.0)


@pytest.mark.parametrize("dimension", [1, 2, 3])
@pytest.mark.parametrize("scale", [False, True])
def test_a_known_motion_is_found_from_the_points_that_count(rng, dimension, scale):
    source, pose = rng.normal(size=(8, dimension)), random_pose(rng, dimension, scale)
    target = pose.apply(source)
    target[0] += 50
    matrix = cs.align(source.tolist(), target, [0] + [1] * 7, scale=scale).matrix
    assert np.allclose(matrix @ [*source[1], 1], [*target[1], 1])
    assert np.allclose(matrix, pose.matrix)


@pytest.mark.parametrize("scale", [False, True])
def test_in_the_plane_alignment_is_complex_regression(rng, scale):
    (a, b), weights = rng.normal(size=(2, 12, 2)), rng.uniform(0.1, 2, 12)
    z, w = centred(a, weights) @ (1, 1j), centred(b, weights) @ (1, 1j)
    factor = (weights * z.conj()) @ w / (weights @ abs(z) ** 2)
    factor /= 1 if scale else abs(factor)
    pose = cs.align(a, b, weights, scale=scale)
    assert pose.scale * pose.rotation[:, 0] @ (1, 1j) == pytest.approx(factor)
    distance = np.sqrt(np.average(abs(factor * z - w) ** 2, weights=weights))
    assert cs.procrustes_distance(a, b, weights, scale=scale) == pytest.approx(distance)


@pytest.mark.parametrize("mirror", [1, -1])
def test_in_space_the_turn_is_the_best_proper_one(rng, mirror):
    a, weights = rng.normal(size=(12, 3)), rng.uniform(0.1, 2, 12)
    b = random_pose(rng, 3, False).apply(a * (mirror, 1, 1) + rng.normal(0, 0.2, a.shape))
    turn, left = Rotation.align_vectors(centred(b, weights), centred(a, weights), weights)
    assert np.allclose(cs.align(a, b, weights).rotation, turn.as_matrix())
    assert cs.procrustes_distance(a, b, weights) == pytest.approx(left / weights.sum() ** 0.5)


def test_points_on_a_line_have_a_distance_though_no_pose():
    line = np.outer([-1, 0, 1], [1, 2, 2]) / 3
    assert cs.procrustes_distance(line, 2 * line[:, ::-1]) == pytest.approx((2 / 3) ** 0.5)


def test_with_scale_the_mean_in_the_plane_is_the_leading_eigenvector(rng):
    base, weights = rng.normal(size=(10, 2)), rng.uniform(0.1, 2, 10)
    shapes = np.array([random_pose(rng, 2, True).apply(base + rng.normal(0, 0.3, base.shape)) for _ in range(6)])
    mean = cs.generalised_procrustes(shapes, weights, scale=True).mean(0)
    z = np.array([centred(shape, weights) @ (1, 1j) for shape in (mean, *shapes)]) * np.sqrt(weights)
    sizes = np.linalg.norm(z, axis=1)
    z /= sizes[:, None]
    assert abs(np.linalg.eigh(z[1:].T @ z[1:].conj())[1][:, -1].conj() @ z[0]) == pytest.approx(1, abs=1e-9)
    assert sizes[0] == pytest.approx(sizes[1:].mean())


def test_without_scale_shapes_move_rigidly_until_none_can_come_closer(rng):
    base, weights = rng.normal(size=(10, 3)), rng.uniform(0.1, 2, 10)
    shapes = [random_pose(rng, 3, True).apply(base + rng.normal(0, 0.3, base.shape)) for _ in range(6)]
    moved = cs.generalised_procrustes(shapes, weights)
    for before, after in zip(shapes, moved, strict=True):
        assert np.allclose(
            centred(before, None) @ centred(before, None).T, centred(after, None) @ centred(after, None).T
        )
        turn, _ = Rotation.align_vectors(centred(moved.mean(0), weights), centred(after, weights), weights)
        assert turn.magnitude() < 1e-5
        assert np.allclose(weights @ after, weights @ shapes[0])


X = np.eye(3)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: cs.align(X, X[:2]), "do not pair up"),
        (lambda: cs.align(X, X * np.nan), "finite"),
        (lambda: cs.align(X[:2], X[1:]), "turn open"),
        (lambda: cs.align(X[:, :2] * 0 + 0.1, X[:, :2]), "turn open"),
        (lambda: cs.align(X, X, [1, 1, -1]), "not be negative"),
        (lambda: cs.align(X[:, :1], -X[:, :1], scale=True), "No positive scale"),
        (lambda: cs.procrustes_distance(X * 0 + 0.1, X, scale=True), "No positive scale"),
        (lambda: cs.generalised_procrustes([X, X[:2]]), "rows of one length"),
        (lambda: cs.generalised_procrustes(X), r"\(S, N, d\)"),
        (lambda: cs.Pose.identity(2).apply(X), "moves points"),
    ],
)
def test_bad_input_is_refused_in_one_line(call, message):
    with pytest.raises(cs.InputError, match=rf"\A.*{message}.*\Z"):
        call()
