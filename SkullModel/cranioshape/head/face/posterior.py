"""A skin, given what is known of the person. It is quick enough to follow a slider or a dragged point."""

from collections.abc import Mapping

import numpy as np

from cranioshape.arrays import Floats, Indices
from cranioshape.geometry.surface import Surface, dot, unit
from cranioshape.gp.kernels import distances
from cranioshape.gp.regression import Regression
from cranioshape.head.face.depths import pierced
from cranioshape.head.face.skin import Skin
from cranioshape.head.prediction import GUIDE_NOISE_MM, rest_between

_BUILD_LEFT_SD = 0.6  # what a word for the build leaves open
_FLOOR_MM, _AROUND_MM = 0.4, 8.0
_ATTRIBUTE_NOISE = 1e-3


class Posterior:
    """`build` is in SD, `attributes` are values by their place among the skin's, and `points` (k, 3) lie on it.

    `needles` (m, 2, 3) each lead from a point of the bone to one of the skin.

    Depth is skewed: a heavy face gains more than a lean one loses, and varies more. So the build scales the modes.
    """

    def __init__(
        self, skin: Skin, build: float | None, attributes: Mapping[int, float], points: Floats, needles: Floats
    ) -> None:
        modes, self._skin = skin.modes, skin
        count, rank = modes.along.shape
        self._gain, self._sizes = np.exp((build or 0) * skin.spread), np.ones(rank)
        self._sizes[0] = 1 if build is None else _BUILD_LEFT_SD
        self._built = modes.along[:, 0] * (self._gain - 1) / skin.spread

        known, self._sites = list(attributes), np.zeros(0, int)
        self._design = np.pad(skin.root[known], ((0, 0), (rank - len(skin.root), 0)))
        self._values = np.array(list(attributes.values())) - skin.expected[known]
        self._local = np.zeros((count, len(known)), np.float32)
        if len(points) or len(needles):
            self._observe(points, needles)

    def surface(self) -> Surface:
        return self._skin.moved(self._moves(np.zeros(len(self._sizes))))

    def sample(self, rng: np.random.Generator | int) -> Surface:
        return self._skin.moved(self._moves(np.random.default_rng(rng).standard_normal(len(self._sizes))))

    def sd(self) -> Floats:
        modes = self._skin.modes
        prior = self._gain**2 * (modes.variance - (1 - self._sizes[0] ** 2) * modes.along[:, 0] ** 2) + modes.rest**2
        if len(self._values):
            cross = self._gain[:, None] * (modes.along @ (self._design * self._sizes).T.astype(np.float32))
            prior = self._regression().variance(cross + self._local, prior)
        return np.sqrt(prior + _FLOOR_MM**2)

    def _observe(self, points: Floats, needles: Floats) -> None:
        """Each point is an offset of the vertex that the build and the attributes bring nearest to it."""
        modes, start = self._skin.modes, self._skin.surface.points
        expected = start + self._moves(np.zeros(len(self._sizes))) if len(points) else start
        nearest = distances(points, expected).argmin(1)
        self._sites = sites = np.concatenate([nearest, self._met_by(needles)]) if len(needles) else nearest
        design = self._gain[sites, None] * modes.along[sites] * self._sizes
        facing = np.vstack([modes.directions[nearest], self._skin.surface.normals[sites[len(points) :]]])
        heights = dot(np.vstack([points, needles[:, 1]]) - start[sites], facing)
        values = heights / dot(facing, modes.directions[sites]).clip(0.5) - self._built[sites]
        self._design, self._values = np.vstack([self._design, design]), np.concatenate([self._values, values])
        self._local = np.hstack([self._local, rest_between(start, modes.rest, sites)], dtype=np.float32)

    def _met_by(self, needles: Floats) -> Indices:
        """Around where each pierces the skin, the vertex that heads for its end. The nearest to a chin's is a lip's."""
        surface, directions = self._skin.surface, self._skin.modes.directions
        sites = pierced(surface, needles[:, 0], unit(needles[:, 1] - needles[:, 0]))[0]
        for number, around in enumerate(distances(surface.points[sites], surface.points) < _AROUND_MM):
            near = np.flatnonzero(around)
            near = near[surface.normals[near] @ surface.normals[sites[number]] > 0.5]
            aside = np.cross(needles[number, 1] - surface.points[near], directions[near])
            sites[number] = near[dot(aside, aside).argmin()]
        return sites

    def _regression(self) -> Regression:
        """On the attributes, and then the points."""
        covariance, known = self._design @ self._design.T, len(self._values) - len(self._sites)
        covariance[known:] += self._local[self._sites]
        noise = np.repeat([_ATTRIBUTE_NOISE, GUIDE_NOISE_MM], [known, len(self._sites)])
        return Regression(covariance, self._values, noise**2)

    def _moves(self, weights: Floats) -> Floats:
        """Matheron's rule: a draw from the prior, corrected by regression on what it leaves unexplained."""
        modes, offsets = self._skin.modes, self._built
        if len(self._values):
            pulls = self._regression().solve(self._values - self._design @ weights)
            weights, offsets = weights + pulls @ self._design, offsets + self._local @ pulls
        moves = modes.moves(weights * self._sizes) * self._gain[:, None] if weights.any() else 0
        return moves + offsets[:, None] * modes.directions
