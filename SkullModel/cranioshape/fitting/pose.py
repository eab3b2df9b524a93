"""Finding a shape's pose in a target from any orientation, by many rigid fits at once."""

from collections.abc import Sequence
from functools import partial

import numpy as np
from scipy import ndimage
from scipy.spatial.transform import Rotation

from cranioshape.arrays import Floats, Indices
from cranioshape.fitting.matching import geman_mcclure_weight
from cranioshape.fitting.samples import Samples
from cranioshape.geometry.alignment import Pose, motion_design, rotations_of
from cranioshape.geometry.surface import dot, spread
from cranioshape.geometry.volume import Grid
from cranioshape.threads import blocks, on_cores

DISTINCT_DEGREES = 25.0  # poses closer than this end in the same fit
SIZES = (0.6, 1.3)  # the search also scales the shape within these bounds, so that an odd size cannot mislead it
_LOOKUP_MM, _PAIRS_AT_ONCE = 3.0, 30_000
# Spacing of the matched points (mm), robust scales (mm), and the share of starts that go on.
_STAGES = ((26.0, (20, 16, 13, 10, 8, 8, 6, 6), 0.15), (13.0, (8, 6, 6, 5, 4, 4, 3, 3), 1.0))


def search_poses(
    points: Floats, normals: Floats, target: Samples, centre: Floats, count: int, unit: float = 1.0
) -> list[tuple[Pose, float]]:
    """The best few distinct poses, each with its size factor, that put the origin of a shape's points near `centre`.

    The shape is matched to the target, never the reverse, so whatever else is in the scan cannot pull on it.
    `unit` is the shape's size relative to a skull's.
    """
    rotations = _orientations(points.shape[1])
    return refine_poses(points, normals, target, rotations, np.tile(centre, (len(rotations), 1)), unit)[:count]


def refine_poses(
    points: Floats,
    normals: Floats,
    target: Samples,
    rotations: Floats,
    centres: Floats,
    unit: float,
    bounds: tuple[float, float] = SIZES,
) -> list[tuple[Pose, float]]:
    """From many starts to the distinct poses that the better of them reach, best first, with sizes within `bounds`."""
    dimension, sizes = points.shape[1], np.ones(len(rotations))
    turns = dimension * (dimension - 1) // 2
    reach = bounds[1] * np.linalg.norm(points, axis=1).max() + np.ptp(centres, axis=0).max() / 2
    grid, nearest = _lookup(target, (centres.min(0) + centres.max(0)) / 2, reach, _LOOKUP_MM * unit)
    damping = np.diag([100 * unit**2] * turns + [0.1] * dimension + [3e4 * unit**2 if bounds[0] < bounds[1] else 1e12])

    def advanced(sites: Indices, scales: Sequence[float], starts: tuple[Floats, ...]) -> tuple[Floats, ...]:
        rotations, centres, sizes = starts
        for scale in scales:
            arms = sizes[:, None, None] * points[sites] @ rotations.mT
            moved = arms + centres[:, None]
            index = nearest[grid.nearest(moved)]
            gaps, facing = target.points.take(index, 0) - moved, target.normals.take(index, 0)
            weights = geman_mcclure_weight(np.sqrt(dot(gaps, gaps)), scale * unit) * target.scanned(moved)
            weights *= dot(facing, normals[sites] @ rotations.mT) ** 2
            design = np.concatenate([motion_design(arms, facing), dot(arms, facing)[..., None]], axis=-1)
            weighted = (design * weights[..., None]).mT
            step = np.linalg.solve(weighted @ design + damping, weighted @ dot(gaps, facing)[..., None])[..., 0]
            rotations = rotations_of(1.5 * step[:, :turns]) @ rotations
            centres, sizes = centres + step[:, turns:-1], (sizes * (1 + step[:, -1])).clip(*bounds)
        return rotations, centres, sizes, weights.sum(1)

    for spacing, scales, share in _STAGES:
        sites = spread(points, spacing * unit / (1 if dimension == 3 else 4))
        batches = blocks(len(sizes), _PAIRS_AT_ONCE / len(sites))
        starts = [(rotations[batch], centres[batch], sizes[batch]) for batch in batches]
        ends = on_cores(partial(advanced, sites, scales), starts)
        rotations, centres, sizes, matched = map(np.concatenate, zip(*ends, strict=True))
        best = np.argsort(-matched * sizes)[: int(share * len(sizes))]
        rotations, centres, sizes = rotations[best], centres[best], sizes[best]
    found: list[tuple[Pose, float]] = []
    for pose, size in zip(map(Pose, rotations, centres), sizes, strict=True):
        if all(degrees_between(pose, other) > DISTINCT_DEGREES for other, _ in found):
            found.append((pose, float(size)))
    return found


def degrees_between(a: Pose, b: Pose) -> float:
    cosine = ((a.rotation * b.rotation).sum() - len(a.rotation) + 2) / 2
    return float(np.degrees(np.arccos(np.clip(cosine, -1, 1))))


def _orientations(dimension: int) -> Floats:
    if dimension == 2:
        return rotations_of(np.linspace(0, 2 * np.pi, 72, endpoint=False)[:, None])
    # The turns of an icosahedron leave no orientation more than 45 degrees away; four tilts of them, about 30.
    tilts = rotations_of(np.array([[0, 0, 0], [0.63, 0, 0.1], [0.1, 0.63, 0], [0, 0.1, 0.63]]))
    return (Rotation.create_group("I").as_matrix()[:, None] @ tilts).reshape(-1, 3, 3)


def _lookup(target: Samples, centre: Floats, reach: float, spacing: float) -> tuple[Grid, Floats]:
    """A coarse grid around the centre that holds, in each voxel, the index of the nearest sample."""
    away = np.abs(target.points - centre).max(1)
    near = np.flatnonzero(away < reach) if away.min() < reach else away.argmin(keepdims=True)
    grid = Grid.around(target.points[near], spacing, 4 * spacing)
    owner = np.full(grid.shape, -1, np.int32)
    owner[grid.nearest(target.points[near])] = near
    return grid, owner[tuple(ndimage.distance_transform_edt(owner < 0, return_distances=False, return_indices=True))]
