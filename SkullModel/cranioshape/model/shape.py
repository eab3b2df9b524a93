"""Statistical shape models."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from cranioshape.arrays import Floats, Indices
from cranioshape.geometry.surface import Surface
from cranioshape.gp.lowrank import LowRankProcess
from cranioshape.model.covariance import Covariance, Residual


@dataclass(frozen=True)
class Landmark:
    """A named place on a model, and how far from it, in mm, the same name lies on a patient's fitted surface."""

    vertex: int
    sd_mm: float


@dataclass(frozen=True, eq=False)
class ShapeModel:
    """A Gaussian process over the vertices of one mesh (thesis 3.2).

    `modes` is the learned, low-rank part and `residual` the full-rank rest. `point_data` holds per-vertex labels,
    and `info` says where the model came from and on what terms.
    """

    triangles: Indices
    modes: LowRankProcess
    residual: Residual
    point_data: dict[str, Floats]
    landmarks: dict[str, Landmark]
    info: dict[str, Any]

    @cached_property
    def mean(self) -> Surface:
        return Surface(self.modes.mean, self.triangles)

    @property
    def rank(self) -> int:
        return self.modes.rank

    @property
    def covariance(self) -> Covariance:
        return Covariance(self.modes, self.residual)

    def instance(self, coefficients: ArrayLike) -> Surface:
        """The shape with these coefficients, in standard deviations. Those left off the end are zero."""
        return self.mean.moved_to(self.modes.instance(np.asarray(coefficients)))

    def sample(self, rng: np.random.Generator) -> Surface:
        """A random shape from the modes."""
        return self.mean.moved_to(self.modes.sample(rng))

    def variability(self) -> Floats:
        """The root of each vertex's summed variance under the modes, in mm (thesis 3.4.2)."""
        return np.sqrt(self.modes.summed_variance())
