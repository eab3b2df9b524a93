"""Finding a shape's pose in a target from any orientation, by many rigid fits at once."""

import numpy as np
from scipy import ndimage
from scipy.spatial.transform import Rotation

from cranioshape.arrays import Floats
from cranioshape.fitting.registration import geman_mcclure_weight
from cranioshape.fitting.target import Target
from cranioshape.geometry.alignment import Pose, motion_design
from cranioshape.geometry.surface import Surface, dot, spread
from cranioshape.geometry.volume import Grid

DISTINCT_DEGREES = 25.0  # poses closer than this end in the same fit
SIZES = (0.6, 1.3)  # the search also scales the shape within these bounds, so that an odd size cannot mislead it
_LOOKUP_MM = 3.0
# Spacing of the matched points (mm), robust scales (mm), and the share of starts that go on.
_STAGES = ((26.0, (20, 16, 13, 10, 8, 8, 6, 6), 0.15), (13.0, (8, 6, 6, 5, 4, 4, 3, 3), 1.0))


def search_poses(shape: Surface, target: Target, centre: Floats, count: int) -> list[tuple[Pose, float]]:
    """The best few distinct poses, each with its size factor, that put the shape's origin near `centre`.

    The shape is matched to the target, never the reverse, so whatever else is in the scan cannot pull on it.
    """
    reach = SIZES[1] * np.linalg.norm(shape.points, axis=1).max()
    grid, nearest = _lookup(target, centre, reach)
    # The turns of an icosahedron leave no orientation more than 45 degrees away; four tilts of them, about 30.
    tilts = Rotation.from_rotvec([[0, 0, 0], [0.63, 0, 0.1], [0.1, 0.63, 0], [0, 0.1, 0.63]]).as_matrix()
    rotations = (Rotation.create_group("I").as_matrix()[:, None] @ tilts).reshape(-1, 3, 3)
    centres, sizes = np.tile(centre, (len(rotations), 1)), np.ones(len(rotations))
    for spacing, scales, share in _STAGES:
        sites = spread(shape.points, spacing)
        for scale in scales:
            arms = sizes[:, None, None] * shape.points[sites] @ rotations.mT
            points = arms + centres[:, None]
            index = nearest[grid.nearest(points)]
            gaps, normals = target.points[index] - points, target.normals[index]
            weights = geman_mcclure_weight(np.sqrt(dot(gaps, gaps)), scale) * target.scanned(points)
            weights *= dot(normals, shape.normals[sites] @ rotations.mT) ** 2
            design = np.concatenate([motion_design(arms, normals), dot(arms, normals)[..., None]], axis=-1)
            weighted = (design * weights[..., None]).mT
            system = weighted @ design + np.diag([100, 100, 100, 0.1, 0.1, 0.1, 3e4])
            step = np.linalg.solve(system, weighted @ dot(gaps, normals)[..., None])[..., 0]
            rotations = Rotation.from_rotvec(1.5 * step[:, :3]).as_matrix() @ rotations
            centres, sizes = centres + step[:, 3:6], (sizes * (1 + step[:, 6])).clip(*SIZES)
        best = np.argsort(-weights.sum(1) * sizes)[: int(share * len(sizes))]
        rotations, centres, sizes = rotations[best], centres[best], sizes[best]
    found: list[tuple[Pose, float]] = []
    for pose, size in zip(map(Pose, rotations, centres), sizes, strict=True):
        if all(degrees_between(pose, other) > DISTINCT_DEGREES for other, _ in found):
            found.append((pose, float(size)))
    return found[:count]


def degrees_between(a: Pose, b: Pose) -> float:
    return float(np.degrees(Rotation.from_matrix(a.rotation.T @ b.rotation).magnitude()))


def _lookup(target: Target, centre: Floats, reach: float) -> tuple[Grid, Floats]:
    """A coarse grid around the centre that holds, in each voxel, the index of the nearest sample."""
    near = np.flatnonzero(np.abs(target.points - centre).max(1) < reach)
    grid = Grid.around(target.points[near], _LOOKUP_MM, 4 * _LOOKUP_MM)
    owner = np.full(grid.shape, -1, np.int32)
    owner[grid.nearest(target.points[near])] = near
    return grid, owner[tuple(ndimage.distance_transform_edt(owner < 0, return_distances=False, return_indices=True))]
