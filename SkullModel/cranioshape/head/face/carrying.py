"""How skin follows the bone under it: as a smooth field, conditioned on the moves of the skull's outer surface."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from scipy.spatial import cKDTree

from cranioshape.arrays import Floats, Indices
from cranioshape.geometry.sampling import even_vertices
from cranioshape.geometry.surface import Surface, dot, unit
from cranioshape.gp.fields import in_blocks
from cranioshape.gp.kernels import Matern, distances
from cranioshape.gp.regression import Regression

_SPACING_MM, _DEEPEST_MM = 10.0, 30.0
_NOISE_MM, _NOISE_PER_DEPTH = 0.6, 0.12  # thick tissue passes less of the bone's form on
_BEND, _STRETCH, _SHIFT_MM = Matern(60.0, 4.0), 0.1, 20.0


@dataclass(frozen=True, eq=False)
class Ties:
    """Vertices of the `skin`, each over one of the `bone` at a `depth` in mm."""

    skin: Indices
    bone: Indices
    depth: Floats

    @classmethod
    def between(cls, skin: Surface, skull: Surface) -> Ties:
        """Dense over all skin that faces away from bone nearby. Ears and the tip of the nose have none."""
        sites = even_vertices(skin, _SPACING_MM)
        depth, nearest = cKDTree(skull.points, balanced_tree=False).query(skin.points[sites])
        over = dot(unit(skin.points[sites] - skull.points[nearest]), skin.normals[sites]) > 0.6
        kept = np.flatnonzero(over & (depth < _DEEPEST_MM))
        kept = kept[np.argsort(depth[kept])]
        kept = np.sort(kept[np.unique(nearest[kept], return_index=True)[1]])
        return cls(sites[kept], nearest[kept], depth[kept])

    def carried(self, skin: Surface, skull: Surface, onto: Surface) -> Surface:
        """The skin of these ties, moved from its `skull` `onto` another with the same mesh."""
        nodes, noise = skin.points[self.skin], (_NOISE_MM + _NOISE_PER_DEPTH * self.depth) ** 2
        weights = Regression(_covariance(nodes, nodes), (onto.points - skull.points)[self.bone], noise).weights
        points, nodes, weights = (each.astype(np.float32) for each in (skin.points, nodes, weights))
        moves = in_blocks(lambda block: _covariance(block, nodes) @ weights, points, 2 * len(nodes))
        return skin.moved_to(skin.points + moves)


def carried(skin: Surface, skull: Surface, onto: Surface) -> Surface:
    return Ties.between(skin, skull).carried(skin, skull, onto)


def _covariance(a: Floats, b: Floats) -> Floats:
    return _BEND.of_distance(distances(a, b)) + _STRETCH**2 * a @ b.T + _SHIFT_MM**2
