import numpy as np
import pytest
import SimpleITK as sitk
from scipy import ndimage
from scipy.spatial import cKDTree
from scipy.spatial.transform import Rotation

from cases import ball
from cranioshape.geometry.alignment import Pose, align
from cranioshape.geometry.lookup import linear, nearest
from cranioshape.geometry.morphology import BLURRED_FULL, blur, dilate
from cranioshape.geometry.remesh import FLIP_X, symmetric_mesh
from cranioshape.geometry.surface import Surface, dot, join, spread
from cranioshape.geometry.volume import Grid, Volume
from cranioshape.geometry.voxelize import voxelize


@pytest.fixture(params=range(6))
def rng(request):
    return np.random.default_rng(request.param)


def odd_grid(rng, shape):
    """Oblique, sheared, uneven, and left-handed half of the time."""
    steps = (np.diag(rng.uniform(0.4, 2, 3)) + rng.normal(0, 0.05, (3, 3))) @ Rotation.random(
        random_state=rng
    ).as_matrix()
    return Grid(shape, rng.normal(0, 100, 3), steps * rng.choice([-1, 1]))


def test_lookups_agree_with_scipy_in_any_view_and_beyond_it(rng):
    whole = rng.integers(-1000, 3000, (9, 8, 7, 2)).astype(np.int16)
    for values in (whole[..., 0], whole[2:, ::2, 1:4, 1], whole[::-1, :, :1, 0], whole[3, :, :, 1].T):
        index = rng.uniform(-2, 10, (values.ndim, 40, 5))
        expected = ndimage.map_coordinates(values, index, float, order=1, mode="nearest")
        assert linear(values, index) == pytest.approx(expected, abs=0.01)
        assert np.array_equal(nearest(values, index), ndimage.map_coordinates(values, index, order=0))


def round_field(rng, radius):
    grid = odd_grid(rng, (61, 61, 61))
    centre = grid.corners.mean(0)
    return Volume(radius - np.linalg.norm(grid.points - centre, axis=1).reshape(grid.shape), grid), centre


def test_crossings_lie_on_a_ball_and_add_up_to_its_area(rng):
    field, centre = round_field(rng, 9.0)
    points, sections = field.crossings(0.0, 1.2)
    assert np.linalg.norm(points - centre, axis=1) == pytest.approx(9.0, abs=0.08)
    assert np.abs(dot((points - centre) / 9, sections)).sum() == pytest.approx(4 * np.pi * 81, rel=0.06)


def test_a_ball_has_no_height_over_itself_along_halfway_normals(rng):
    grid, centre = Grid.around(np.zeros((1, 3)), 0.7, 11.0), np.zeros(3)
    surface = symmetric_mesh(Volume(9 - np.linalg.norm(grid.points, axis=1).reshape(grid.shape), grid), 1.5)[0]
    sites = rng.integers(len(surface.points), size=2000)
    beside = surface.points[sites] - centre + np.cross(surface.normals[sites], rng.normal(size=(2000, 3)))
    arms = beside * np.linalg.norm(surface.points[sites] - centre, axis=1, keepdims=True)
    arms = centre + arms / np.linalg.norm(beside, axis=1, keepdims=True) - surface.points[sites]
    flat, curved = (dot(arms, ways).mean() for ways in (surface.normals[sites], surface.halfway_normals(sites, arms)))
    assert flat < -0.08
    assert abs(curved) < abs(flat) / 8


def test_align_recovers_a_motion_and_never_mirrors(rng):
    points, pose = rng.normal(0, 50, (10, 3)), Pose(Rotation.random(random_state=rng).as_matrix(), rng.normal(0, 50, 3))
    assert align(points, pose.apply(points)).after(pose.inverse()).apply(points) == pytest.approx(points)
    assert np.linalg.det(align(points, points * FLIP_X).rotation) == pytest.approx(1)


def test_a_grid_places_voxels_as_simpleitk_does(rng):
    grid = odd_grid(rng, (3, 4, 5))
    image = Volume(np.zeros(grid.shape), grid).to_image()
    for placed in (grid, Grid.of(image)):
        assert placed.to_world(np.array([2, 1, 4])) == pytest.approx(image.TransformIndexToPhysicalPoint((4, 1, 2)))


def test_a_surface_faces_outward_and_voxelises_back_to_its_mask(rng):
    field = np.pad(ndimage.gaussian_filter(rng.normal(size=(18, 20, 22)), 2), 1, constant_values=-1)
    volume = Volume(np.sign(field) * np.maximum(np.abs(field), 0.01), odd_grid(rng, field.shape))
    surface = volume.isosurface(0)
    assert surface.is_watertight
    assert surface.volume > 0
    assert np.array_equal(voxelize(surface, volume.grid), field > 0)


def test_voxelising_survives_holes_overlaps_and_inversion():
    field = ball(10)
    sphere, inside = field.isosurface(0), field.values > 0
    assert np.array_equal(voxelize(Surface(sphere.points, sphere.cells[:, ::-1]), field.grid), inside)
    assert np.array_equal(voxelize(join([sphere, sphere.moved_to(sphere.points / 2)]), field.grid), inside)
    assert (voxelize(sphere.part(sphere.points[:, 2] < 9.5), field.grid) != inside).sum() < 0.005 * inside.sum()


def test_resampling_agrees_with_simpleitk(rng):
    volume = Volume(rng.normal(size=(9, 10, 11)).astype(np.float32), odd_grid(rng, (9, 10, 11)))
    fine = volume.grid.crop((slice(1, 8), slice(0, 10), slice(3, 9))).rescaled(1 / rng.integers(1, 4, 3))
    expected = sitk.Resample(volume.to_image(), Volume(np.zeros(fine.shape), fine).to_image())
    assert volume.resampled(fine).values == pytest.approx(sitk.GetArrayFromImage(expected), abs=1e-4)


def test_the_quick_filters_agree_with_scipy(rng):
    mask = rng.random((9, 10, 11)) < 0.05
    assert np.array_equal(dilate(mask), ndimage.binary_dilation(mask, np.ones((3, 3, 3))))
    for rounds, weights in ((1, [1, 2, 1]), (3, [1, 6, 15, 20, 15, 6, 1])):
        expected = dilate(mask) * float(BLURRED_FULL)
        for axis in range(3):
            expected = ndimage.convolve1d(expected, np.divide(weights, sum(weights)), axis, mode="nearest")
        assert blur(dilate(mask), rounds) == pytest.approx(expected, abs=1)


def test_spread_thins_points_and_leaves_no_gap(rng):
    points = rng.uniform(-20, 20, (3000, 3))
    kept = spread(points, 5.0)
    assert 450 < len(kept) <= 8**3
    assert cKDTree(points[kept]).query(points)[0].max() < 5 * 3**0.5


def test_a_symmetric_mesh_is_closed_even_and_on_its_level_set():
    surface, twin = symmetric_mesh(ball(15), 2.5)
    edges = np.linalg.norm(surface.points[surface.cells[:, 0]] - surface.points[surface.cells[:, 1]], axis=1)
    assert surface.is_watertight
    assert np.array_equal(surface.points[twin], surface.points * FLIP_X)
    assert np.linalg.norm(surface.points, axis=1) == pytest.approx(15, abs=0.1)
    assert 1.5 < edges.min() < edges.max() < 4
