"""The usual way to fill a defect, as a peer: mirror the bone, and align the mirror image rigidly."""

import numpy as np
from scipy.spatial import cKDTree
from scipy.spatial.transform import Rotation

import measures


def mirrored(bone, across, gap):
    """Two mirror images of a surface: one aligned to all of it, and one to the 25 mm around the `gap`'s points.

    `across` is a point and the normal of a first mirror.
    """
    points, triangles = bone
    normals, (centre, left) = measures.vertex_normals(*bone), across
    image = points - 2 * np.outer((points - centre) @ left, left)
    facing = normals - 2 * np.outer(normals @ left, left)
    some = np.arange(0, len(points), len(points) // 150_000 + 1)
    tree, images = cKDTree(np.column_stack([points[some], 3 * normals[some]]), balanced_tree=False), []
    near = np.isfinite(cKDTree(gap[:: len(gap) // 3000 + 1]).query(image[some], distance_upper_bound=25)[0])
    for used, scales in ((some, np.geomspace(6, 1, 15)), (some[near], np.geomspace(2, 1, 10))):
        used, turn, shift = used[:: len(used) // 4000 + 1], np.eye(3), np.zeros(3)
        for scale in scales:
            moved = image[used] @ turn.T + shift
            distance, nearest = tree.query(np.column_stack([moved, 3 * facing[used] @ turn.T]), distance_upper_bound=20)
            nearest = some[nearest.clip(max=len(some) - 1)]
            weights, middle = 1 / (1 + (distance / 2 / scale) ** 2), moved.mean(0)
            design = np.column_stack([np.cross(moved - middle, normals[nearest]), normals[nearest]]) * weights[:, None]
            step = np.linalg.lstsq(design, ((points[nearest] - moved) * normals[nearest]).sum(1) * weights)[0]
            rotation = Rotation.from_rotvec(step[:3]).as_matrix()
            turn, shift = rotation @ turn, rotation @ (shift - middle) + middle + step[3:]
        image, facing = image @ turn.T + shift, facing @ turn.T
        images.append((image, triangles))
    return images
