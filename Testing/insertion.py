"""Whether a mesh slides out of bone, and how thick it is. Like `measures`, this shares no code with the product.

Meshes are pairs of points and triangles. A direction is the one along which the implant goes in.
"""

import numpy as np
from scipy.linalg import null_space
from scipy.spatial import cKDTree

import measures

SLIDES_MM = 0, 0.4, 1, 2, 4, 8, 16


def crossings_ahead(mesh, points, direction):
    """For each point that has any, the distances at which its ray along a direction crosses the mesh."""
    frame = np.column_stack([null_space([direction]), direction])
    corners, points = (mesh[0] @ frame)[mesh[1]], points @ frame
    low, high = corners.min((0, 1)), corners.max((0, 1))
    index = np.flatnonzero((points[:, :2] > low[:2]).all(1) & (points < high).all(1))
    centres = corners.mean(1)[:, :2]
    reach = np.linalg.norm(corners[..., :2] - centres[:, None], axis=2).max()
    tree, found = cKDTree(centres), {}
    for batch in np.array_split(index, len(index) // 20_000 + 1):
        pairs = cKDTree(points[batch, :2]).sparse_distance_matrix(tree, reach, output_type="ndarray")
        x, y, z = (corners[pairs["j"]] - points[batch[pairs["i"]], None]).T
        shares = x[[1, 2, 0]] * y[[2, 0, 1]] - x[[2, 0, 1]] * y[[1, 2, 0]]
        hit = (shares > 0).all(0) | (shares < 0).all(0)
        distances = (shares * z).sum(0)[hit] / shares.sum(0)[hit]
        for point, distance in zip(batch[pairs["i"][hit]][distances > 0], distances[distances > 0], strict=True):
            found.setdefault(point, []).append(distance)
    return found


def collisions(mesh, bone, direction):
    """How many points of bone the mesh passes through, on an endless straight way in."""
    return len(crossings_ahead(mesh, bone, np.asarray(direction)))


def clearance(mesh, bone, direction=None):
    """The least distance from points of bone to the mesh: in place, and at some stations of its way if given one."""
    slides = [np.zeros(3)] if direction is None else np.outer(SLIDES_MM, direction)
    tree, near = cKDTree(mesh[0]), []
    for slide in slides:
        moved = bone + slide
        moved = moved[((moved > mesh[0].min(0) - 4) & (moved < mesh[0].max(0) + 4)).all(1)]
        apart = tree.query(moved, distance_upper_bound=4.0 if direction is None else 1.5)[0]
        near.append(moved[np.isfinite(apart) & (apart < apart.min(initial=np.inf) + 0.4)])
    return measures.distance_to(mesh, np.concatenate(near)).min()


def thicknesses(mesh, starts, inward):
    """The length of the first run through the mesh of each ray from outside it, or zero."""
    corners, lengths = mesh[0][mesh[1]], []
    tree = cKDTree(corners.mean(1))
    for start, direction in zip(starts, inward, strict=True):
        near = np.unique(np.concatenate(tree.query_ball_point(start + np.outer(np.arange(30), direction), 1.2)))
        part = corners[near.astype(int)].reshape(-1, 3), np.arange(3 * len(near)).reshape(-1, 3)
        found = sorted(crossings_ahead(part, start[None], direction).get(0, [])) if len(near) else []
        lengths.append(found[1] - found[0] if len(found) > 1 else 0.0)
    return np.array(lengths)
