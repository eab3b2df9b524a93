"""How soft tissue may vary on a skull: a generic kernel, scaled to the SDs of a table of depths."""

import numpy as np

from cranioshape.arrays import Floats
from cranioshape.geometry.sampling import even_vertices
from cranioshape.gp.approximation import nystrom_modes
from cranioshape.gp.kernels import Gaussian, distances
from cranioshape.head.face.skin import Modes
from cranioshape.model.shape import ShapeModel
from cranioshape.threads import blocks

# Shares of the variance of depth. They are estimates: the table has no correlations.
BUILD_SHARE, _WIDE_SHARE = 0.55, 0.45
_WIDE, _FEATURE, _BONE = Gaussian(60.0), Gaussian(26.0), Gaussian(80.0)
_BOTH_SIDES = 0.9
_NODE_MM, _MODES, _FEATURE_SD_MM = 22.0, 90, 1.5
_IN_CACHE = 250  # pairs of vertices whose covariance with the nodes fits the processor's cache


def tissue_modes(face: ShapeModel, depth_sd: Floats, free_sd: Floats, bone_sd: Floats) -> Modes:
    """From SDs (N,): of the depth, of features whose form no depth gives, and of the bone under each vertex."""
    points, twin = face.mean.points.astype(np.float32), face.point_data["twin"]
    features = face.point_data["free_sd_mm"] > _FEATURE_SD_MM
    nodes = np.union1d(even_vertices(face.mean, _NODE_MM), even_vertices(face.mean, _NODE_MM / 2, features))
    apart = np.linalg.norm(points - points[twin], axis=1)
    terms = {_WIDE: _WIDE_SHARE**0.5 * depth_sd, _FEATURE: free_sd, _BONE: bone_sd}
    sizes = {k: (sd / np.sqrt(1 + _BOTH_SIDES * k.of_distance(apart))).astype(np.float32) for k, sd in terms.items()}

    cross, half = np.zeros((len(points), len(nodes)), np.float32), np.flatnonzero(twin >= np.arange(len(twin)))
    for block in blocks(len(half), _IN_CACHE):
        pair = np.stack([half[block], twin[half[block]]])
        gaps, total = distances(points[pair.ravel()], points[nodes]).reshape(*pair.shape, -1), np.float32(0)
        for kernel, size in sizes.items():
            own = kernel.of_distance(gaps)
            total = total + (own + _BOTH_SIDES * own[::-1]) * size[pair, None] * size[nodes]
        cross[pair] = total
    modes = nystrom_modes(cross, cross[nodes], _MODES)
    rest = np.sqrt((sum(sd**2 for sd in terms.values()) - (modes**2).sum(1)).clip(0))
    along = np.column_stack([(BUILD_SHARE**0.5 * depth_sd).astype(np.float32), modes])
    return Modes(face.point_data["direction"].astype(float), along, np.zeros((len(rest), 3, 0), np.float32), rest)
