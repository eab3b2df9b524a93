"""Shape models of synthetic circles and spheres, against dense covariances and closed forms."""

from dataclasses import replace

import numpy as np
import pytest
from scipy import linalg, special, stats
from scipy.spatial import ConvexHull

import cranioshape as cs
from cranioshape.model import generic
from cranioshape.model.shape import Landmark


def sphere(dimension, count, crowd=0):
    """Of radius 10. A `crowd` of further vertices meshes the side x > 6 finer."""

    def even(count):
        share = (np.arange(count) + 0.5) / count
        if dimension == 2:
            return np.column_stack([np.cos(2 * np.pi * share), np.sin(2 * np.pi * share)])
        angle, ring = np.arange(count) * np.pi * (3 - 5**0.5), 2 * np.sqrt(share - share**2)
        return np.column_stack([ring * np.cos(angle), ring * np.sin(angle), 1 - 2 * share])

    points = even(count)
    if crowd:
        points = np.concatenate([points, even(crowd)[even(crowd)[:, 0] > 0.6]])
    cells = ConvexHull(points).simplices
    inward = np.linalg.det(points[cells]) < 0
    cells[inward] = cells[inward, ::-1]
    return cs.Surface(10 * points, cells)


def population(reference, posed=True):
    """The same eight smooth changes of shape, whatever the mesh."""
    rng, d, shapes = np.random.default_rng(0), reference.dimension, []
    for _ in range(8):
        points = reference.points + np.sin(reference.points @ rng.normal(0, 0.15, (d, d)) + rng.normal(size=d))
        pose = cs.Pose(stats.special_ortho_group.rvs(d, random_state=rng), rng.normal(0, 20, d))
        shapes.append(reference.moved_to(pose.apply(points) if posed else points))
    return shapes


def lost_share(added, surface, variance):
    return 1 - np.average(added.variability() ** 2, weights=surface.areas) / (surface.dimension * variance)


@pytest.fixture(params=[2, 3], ids="{}D".format)
def dimension(request):
    return request.param


@pytest.fixture
def shapes(dimension):
    return population(sphere(dimension, 40), posed=False)


@pytest.fixture
def learned(shapes):
    return cs.ShapeModel.from_shapes(shapes, align=False)


@pytest.fixture
def covariance(shapes):
    return np.cov([shape.points.ravel() for shape in shapes], rowvar=False)


def test_a_learned_model_has_the_sample_covariance_and_its_spectrum_by_area(learned, shapes, covariance, dimension):
    assert np.allclose(learned.mean.points, np.mean([shape.points for shape in shapes], axis=0))
    assert np.allclose(learned.modes.covariance(), covariance)
    assert np.allclose(cs.GaussianProcess(learned.kernel).covariance(learned.mean.points), covariance)
    assert np.allclose(learned.variability() ** 2, np.diag(covariance).reshape(-1, dimension).sum(1))
    roots = np.repeat(np.sqrt(learned.mean.areas / learned.mean.areas.sum()), dimension)
    spectrum = np.linalg.eigvalsh(roots[:, None] * covariance * roots)[:-8:-1]
    assert np.allclose(learned.variances, spectrum)
    assert np.allclose(learned.truncated(3).variances, spectrum[:3])


def test_examples_and_modes_are_instances(learned, shapes):
    assert np.allclose(learned.project(shapes[2]).points, shapes[2].points)
    assert np.allclose(learned.coefficients(learned.mode(1, -2)), [0, -2, 0, 0, 0, 0, 0])
    assert np.allclose(np.cov([learned.coefficients(shape) for shape in shapes], rowvar=False), np.eye(7))
    assert learned.log_density([1, 2]) == pytest.approx(stats.norm.logpdf([1, 2, 0, 0, 0, 0, 0]).sum())


@pytest.mark.parametrize("scale", [False, True])
def test_poses_do_not_reach_the_model_nor_sizes_with_scale(shapes, dimension, scale):
    posed = population(sphere(dimension, 40))
    if scale:
        posed = [shape.moved_to(shape.points * (1 + number / 4)) for number, shape in enumerate(posed)]
    plain, moved = (cs.ShapeModel.from_shapes(examples, scale=scale) for examples in (shapes, posed))
    growth = moved.mean.size / plain.mean.size if scale else 1
    assert np.allclose(moved.variances, plain.variances * growth**2, rtol=1e-4)


@pytest.mark.parametrize("scale", [False, True])
def test_meshing_a_part_finer_does_not_change_the_model(dimension, scale):
    meshes = sphere(dimension, 400), sphere(dimension, 400, crowd=5001)
    even, crowded = (cs.ShapeModel.from_shapes(population(mesh), scale=scale, rank=3) for mesh in meshes)
    assert np.allclose(crowded.variances, even.variances, rtol=0.02)
    assert np.allclose(crowded.variability()[:400], even.variability(), atol=0.03)
    on_even, on_crowded = (
        model.coefficients(model.mean.moved_to(model.mean.points + np.cos(mesh.points / 5)))
        for model, mesh in zip((even, crowded), meshes, strict=True)
    )
    assert np.allclose(np.abs(on_crowded), np.abs(on_even), atol=0.03)


@pytest.mark.parametrize("crowd", [0, 20_001])
def test_a_gaussian_kernel_on_a_sphere_has_the_spectrum_of_its_harmonics(dimension, crowd):
    model = cs.ShapeModel.from_kernel(sphere(dimension, 1000, crowd), cs.Gaussian(12, 2), tolerance=1e-3)
    z, degree = 2 * 10**2 / 12**2, np.arange(4)
    if dimension == 2:
        expected = np.repeat(special.ive(degree, z), 2 * np.minimum(degree + 1, 2))
    else:
        expected = np.repeat(np.exp(-z) * special.spherical_in(degree, z), 3 * (2 * degree + 1))
    assert np.allclose(model.variances[: len(expected)], 4 * expected, rtol=0.02)


def test_the_tolerance_holds_between_the_vertices_that_were_used(monkeypatch):
    monkeypatch.setattr(generic, "_QUADRATURE_POINTS", 60)
    reference = sphere(3, 1500)
    model = cs.ShapeModel.from_kernel(reference, cs.Matern(8, 2), tolerance=0.05)
    assert 0.02 < lost_share(model, reference, 4) <= 0.05
    with pytest.raises(cs.InputError, match="still lack"):
        cs.ShapeModel.from_kernel(reference, cs.Gaussian(0.3))


def test_augmenting_adds_the_kernel_to_the_covariance(learned, covariance, dimension):
    kernel, points = cs.Gaussian(9, 0.5), learned.mean.points
    augmented = learned.augmented(kernel, tolerance=1e-7)
    assert np.allclose(
        augmented.modes.covariance(), covariance + np.kron(kernel(points, points), np.eye(dimension)), atol=1e-5
    )
    assert np.array_equal(augmented.mean.points, points)
    assert (np.diff(augmented.variances) < 1e-9).all()


def test_a_posterior_is_the_conditional_normal(learned, covariance, dimension):
    rng, vertices = np.random.default_rng(1), np.array([30, 4])
    roots, offsets = rng.normal(0, 0.3, (2, dimension, dimension)), rng.normal(size=(2, dimension))
    rows = (vertices[:, None] * dimension + np.arange(dimension)).ravel()
    gain = covariance[:, rows] @ np.linalg.inv(covariance[np.ix_(rows, rows)] + linalg.block_diag(*roots @ roots.mT))
    posterior = learned.posterior(vertices, learned.mean.points[vertices] + offsets, roots @ roots.mT)
    assert np.allclose((posterior.mean.points - learned.mean.points).ravel(), gain @ offsets.ravel())
    assert np.allclose(posterior.modes.covariance(), covariance - gain @ covariance[rows])
    assert (np.diff(posterior.variances) < 0).all()


def test_an_exact_landmark_takes_its_modes_from_a_model_in_single_precision(shapes, dimension):
    model, place = cs.ShapeModel.from_kernel(shapes[0], cs.Gaussian(15)), shapes[0].points[[5]] + 1
    posterior = model.posterior([5], place)
    assert posterior.rank == model.rank - dimension
    assert np.allclose(posterior.project(shapes[1]).points[5], place, atol=1e-4)


def test_a_marginal_keeps_its_part_of_the_covariance_and_its_landmarks(learned, covariance, dimension):
    keep = learned.mean.points[:, 0] < 2
    inside, outside, rows = np.flatnonzero(keep)[-1], np.flatnonzero(~keep)[0], np.repeat(keep, dimension)
    part = replace(learned, landmarks={"in": Landmark(inside, 1), "out": Landmark(outside, 1)}).marginal(keep)
    assert np.allclose(part.modes.covariance(), covariance[np.ix_(rows, rows)])
    assert part.landmarks == {"in": Landmark(keep.sum() - 1, 1)}


def test_a_marginal_of_loose_vertices_is_still_a_model(learned):
    loose, place = learned.marginal([0, 20]), learned.mean.points[[0]] + 1
    assert not len(loose.cells)
    expected = learned.posterior([0], place, 0.1).variability()[[0, 20]]
    assert np.allclose(loose.posterior([0], place, 0.1).variability(), expected)
    assert loose.variances.sum() == pytest.approx((loose.variability() ** 2).mean())


def test_a_moved_model_gives_moved_shapes(learned, dimension):
    pose = cs.Pose(stats.special_ortho_group.rvs(dimension, random_state=0), np.ones(dimension), 1.5)
    assert np.allclose(learned.moved(pose).sample(3).points, pose.apply(learned.sample(3).points))


RING = sphere(2, 12)
MODEL = cs.ShapeModel.from_shapes(population(RING))


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: cs.ShapeModel.from_shapes([RING]), "at least two"),
        (lambda: cs.ShapeModel.from_shapes([RING, sphere(2, 13)]), "another mesh"),
        (lambda: cs.ShapeModel.from_shapes([RING.points] * 2), "type Surface"),
        (lambda: cs.ShapeModel.from_shapes([RING, RING.moved_to(RING.points * np.nan)]), "shape 2 has"),
        (lambda: cs.ShapeModel.from_shapes([RING, RING.moved_to(RING.points @ [[0.6, 0.8], [-0.8, 0.6]])]), "the same"),
        (lambda: cs.ShapeModel.from_shapes(population(RING), rank=-1), "whole number"),
        (lambda: cs.ShapeModel.from_kernel(RING, cs.MatrixValued(cs.Gaussian(5), np.eye(3))), "3 components, not 2"),
        (lambda: cs.ShapeModel.from_kernel(RING, 5), "type Kernel"),
        (lambda: MODEL.posterior([12], [[0, 0]]), "from 0 to 11"),
        (lambda: MODEL.posterior([1], [[0, 0, 0]]), r"shape \(1, 2\)"),
        (lambda: MODEL.marginal(np.zeros(12, bool)), "one or more vertices"),
        (lambda: MODEL.coefficients(sphere(2, 13)), "fit it instead"),
        (lambda: MODEL.mode(7), "from 0 to 6"),
        (lambda: MODEL.truncated(0), "whole number"),
        (lambda: MODEL.moved(cs.Pose.identity(3)), "moves points"),
    ],
)
def test_bad_input_is_refused_in_one_line(call, message):
    with pytest.raises(cs.InputError, match=rf"\A.*{message}.*\Z"):
        call()
