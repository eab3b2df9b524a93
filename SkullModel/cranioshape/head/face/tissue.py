"""The default face on a skull, and how its soft tissue may vary: a generic kernel, scaled to the table's SDs."""

import numpy as np

from cranioshape.arrays import Floats
from cranioshape.geometry.sampling import even_vertices
from cranioshape.geometry.surface import Surface, unit
from cranioshape.gp.kernels import Gaussian, distances
from cranioshape.head.face.carrying import Ties
from cranioshape.model.shape import ShapeModel

# Shares of the variance of depth. They are estimates: the table has no correlations.
BUILD_SHARE, _WIDE_SHARE = 0.45, 0.55
_WIDE, _FEATURE, _BONE = Gaussian(50.0), Gaussian(24.0), Gaussian(60.0)
_BOTH_SIDES = 0.9
_NODE_MM, _MODES, _FEATURE_SD_MM = 20.0, 120, 1.5


def directions_of(skin: Surface) -> Floats:
    """In which tissue thickens. Along the normals themselves, it would turn an ear or a nostril inside out."""
    return unit(skin.smooth(skin.normals, 30))


def carried(skin: Surface, mean_skull: Surface, skull: Surface) -> Surface:
    ties = Ties.between(skin, mean_skull)
    return skin.moved_to(skin.points + ties.carry(skin.points, (skull.points - mean_skull.points)[ties.bone]))


def tissue_modes(face: ShapeModel, bone_sd: Floats) -> tuple[Floats, Floats]:
    """Moves (N, r) at one SD, beside those of the build, and the SD (N,) that they leave out.

    `bone_sd` (N,) is that of the bone under each vertex.
    """
    points, twin = face.mean.points.astype(np.float32), face.point_data["twin"]
    features = face.point_data["free_sd_mm"] > _FEATURE_SD_MM
    nodes = np.union1d(even_vertices(face.mean, _NODE_MM), even_vertices(face.mean, _NODE_MM / 2, features))
    own, mirrored = distances(points, points[nodes]), distances(points, points[twin[nodes]])
    apart = np.linalg.norm(points - points[twin], axis=1)
    terms = {
        _WIDE: _WIDE_SHARE**0.5 * face.point_data["depth_sd_mm"],
        _FEATURE: face.point_data["free_sd_mm"],
        _BONE: bone_sd,
    }
    cross = np.zeros_like(own)
    for kernel, sd in terms.items():
        size = (sd / np.sqrt(1 + _BOTH_SIDES * kernel.of_distance(apart))).astype(np.float32)
        cross += (kernel.of_distance(own) + _BOTH_SIDES * kernel.of_distance(mirrored)) * size[:, None] * size[nodes]
    variances, ways = np.linalg.eigh((cross[nodes] + cross[nodes].T).astype(float) / 2)
    modes = cross @ (ways[:, : -_MODES - 1 : -1] / np.sqrt(variances[: -_MODES - 1 : -1])).astype(np.float32)
    return modes, np.sqrt((sum(sd**2 for sd in terms.values()) - (modes**2).sum(1)).clip(0))
