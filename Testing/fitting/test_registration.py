"""Registration to synthetic skulls, for which the true correspondence is known."""

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from cranioshape.fitting.matching import fit_surface
from cranioshape.fitting.snapping import snap, surface_offsets
from cranioshape.geometry.alignment import Pose
from cranioshape.geometry.surface import join, spread
from cranioshape.geometry.volume import Grid, Volume
from cranioshape.geometry.voxelize import voxelize
from cranioshape.head.bone import bone_from_image
from cranioshape.head.locate import locate


def scan(surface, keep=lambda points: points[:, 0] > -np.inf):
    grid = Grid.around(surface.points, 0.9, 5.0)
    mask = voxelize(surface, grid)
    mask[mask] = keep(grid.to_world(np.argwhere(mask)))
    return bone_from_image(Volume(mask, grid).to_image()).target


def fitted(model, target):
    start = locate(model.mean, model.modes, target).fit
    return fit_surface(model.modes, start, target, spread(model.mean.points, 6.0), [5, 4, 3, 3, 2, 2, 2, 2])


@pytest.mark.parametrize("seed", range(3))
def test_a_known_shape_is_recovered_in_any_pose_despite_a_hole_and_clutter(model, seed):
    rng = np.random.default_rng(seed)
    shape, pose = model.sample(rng), Pose(Rotation.random(random_state=rng).as_matrix(), rng.normal(0, 200, 3))
    true = shape.moved_to(pose.apply(shape.points))
    clutter = shape.moved_to(pose.apply(shape.points * 0.4 + [0, 30, -110]))
    target = scan(join([true, clutter]), lambda points: np.linalg.norm(points - pose.apply([60, 0, 40]), axis=1) > 40)
    assert np.linalg.norm(fitted(model, target).points - true.points, axis=1).mean() < 1.0


def test_snapping_adds_a_bump_that_the_modes_lack(model):
    mean = model.mean
    top = mean.points[mean.points[:, 2].argmax()]
    height = 2.5 * np.exp(-((mean.points - top) ** 2).sum(1) / 10**2)
    target = scan(mean.moved_to(mean.points + height[:, None] * [0, 0, 1]))
    before = fitted(model, target)
    after = snap(before, target, np.ones(len(height), bool), [(2.0, 10.0), (1.0, 0.5)])
    gaps = [np.abs(surface_offsets(f.points, f.normals, target, 4.0))[height > 1.5].mean() for f in (before, after)]
    assert gaps[0] > 0.8
    assert gaps[1] < 0.25


def test_a_flat_cut_is_found_and_an_uncut_skull_has_none(model):
    normal = np.array([0.0, 0.28, -0.96])
    (cut,) = scan(model.mean, lambda points: points @ normal < 10).flat_cuts()
    assert cut[:3] @ normal > 0.999
    assert cut[3] == pytest.approx(-10, abs=0.7)
    assert not len(scan(model.mean).flat_cuts())
