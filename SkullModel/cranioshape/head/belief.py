"""Exact regression of a bone's surface along the normals of its fit, under the model's calibrated covariance."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from cranioshape.arrays import Floats, Indices
from cranioshape.geometry.surface import Surface, dot
from cranioshape.gp.regression import Observations, Regression
from cranioshape.model.covariance import Covariance
from cranioshape.model.shape import ShapeModel
from cranioshape.threads import begun


@dataclass(frozen=True, eq=False)
class Belief:
    """A regression, and the covariance `cross` of its observations with the normals of `shape` at `sites`.

    `floor` is the SD that no observation takes away. The variances here are without it.
    """

    model: ShapeModel
    shape: Surface
    sites: Indices
    regression: Regression
    cross: Floats
    seen: Observations
    prior: Covariance
    floor: float = 0.0

    @classmethod
    def of(
        cls, model: ShapeModel, shape: Surface, sites: Indices, seen: Observations, prior: Covariance | None = None
    ) -> Belief:
        """The `prior` is the model's, unless it is to have more room for poses."""
        covariance = prior or model.covariance
        sides = covariance.sides(seen.sites, seen.directions)
        cross = begun(lambda: covariance.between(covariance.probes(sites, shape.normals[sites]), sides))
        regression = Regression(covariance.between(sides[0], sides, True), model.modes.centred(seen), seen.variances)
        return cls(model, shape, sites, regression, cross(), seen, covariance)

    def given(self, more: Observations) -> Belief:
        """Add observations along the normals at some of the sites."""
        if not len(more):
            return self
        covariance, rows = self.prior, np.searchsorted(self.sites, more.sites)
        queries = covariance.probes(self.sites, self.shape.normals[self.sites])
        to_more = covariance.between(queries, covariance.sides(more.sites, more.directions))
        values = self.model.modes.centred(more)
        regression = self.regression.extended(self.cross[rows], to_more[rows], values, more.variances)
        return replace(self, regression=regression, cross=np.column_stack([self.cross, to_more]), seen=self.seen + more)

    def surface(self, offsets_elsewhere: Floats) -> Surface:
        shape, offsets = self.shape, np.nan_to_num(offsets_elsewhere)
        fitted = dot(shape.points - self.model.mean.points, shape.normals)
        offsets[self.sites] = self.regression.mean(self.cross) - fitted[self.sites]
        return shape.moved_to(shape.points + offsets[:, None] * shape.normals)

    def variance(self, sites: Indices) -> Floats:
        prior = self.prior.diagonal(self.prior.sides(sites, self.shape.normals[sites]))
        return self.regression.variance(self.cross[np.searchsorted(self.sites, sites)], prior)

    def covariance(self, sites: Indices, directions: Floats) -> Floats:
        """The posterior covariance (n, n) of how far any vertices lie along any directions, in the model's frame."""
        asked, seen = self.prior.sides(sites, directions), self.prior.sides(self.seen.sites, self.seen.directions)
        explained = self.regression.whiten(self.prior.between(asked[0], seen).T.astype(float))
        return self.prior.between(asked[0], asked) - explained.T @ explained

    def towards(self, some: Indices) -> Floats:
        """The posterior covariance (m, k) along the normals, between all of the sites and some of them."""
        normals, weights = self.shape.normals, self.regression.solve(self.cross[np.searchsorted(self.sites, some)].T)
        prior = self.prior.between(
            self.prior.probes(self.sites, normals[self.sites]), self.prior.sides(some, normals[some])
        )
        return prior - self.cross @ weights.astype(self.cross.dtype)
