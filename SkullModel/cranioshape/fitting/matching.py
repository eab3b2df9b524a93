"""The terms of the cost that compare surfaces: signed distance and mean curvature (thesis 4.1.1)."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cache
from typing import Literal

import numpy as np

from cranioshape.arrays import Floats, Indices
from cranioshape.fitting.registration import Fit, Term, conditioning, descend, last
from cranioshape.fitting.samples import Samples
from cranioshape.geometry.surface import Surface, dot, unit
from cranioshape.gp.lowrank import LowRankProcess
from cranioshape.gp.regression import Observations

Loss = Literal["geman-mcclure", "squared"]

# Neighbouring matches err together, so matches count by the area that they stand for, and not by their number.
INDEPENDENT_AREA_MM2 = 150.0
EDGE_MARGIN_MM = 1.5  # blur and smoothing distort the solid this close to the edge of a scan
_LENIENCE = 2.5
_CURVATURE_OCTAVES = 2, 4  # curvature is taken over a quarter to a sixteenth of the size
_MOST_CURVATURE_SAMPLES = 200_000
_SCALE_PER_MEDIAN = 4.0  # a robust scale below this many median residuals would reject sound matches


def geman_mcclure_weight(residuals: Floats, scale: float) -> Floats:
    """The weights with which least squares descends on the loss `r² / (r² + scale²)`."""
    return 1 / (1 + (residuals / scale) ** 2) ** 2


def weigh(residuals: Floats, scale: float, loss: Loss) -> Floats:
    return geman_mcclure_weight(residuals, scale) if loss == "geman-mcclure" else np.isfinite(residuals) * 1.0


def match(points: Floats, normals: Floats, target: Samples, reach: float) -> tuple[Indices, Floats]:
    """Each point's nearest like-facing sample, and the distance to it: infinite if there is none."""
    index = np.full(len(points), -1)
    scanned = target.scanned(points, EDGE_MARGIN_MM)
    index[scanned] = target.nearest(points[scanned], normals[scanned], reach)
    return index, np.where(index >= 0, target.distances(points, index), np.inf)


@dataclass(frozen=True, eq=False)
class SurfaceTerm:
    """The signed distance of `sites` from the target's nearest like-facing piece, with normals that both share.

    `redundancy` sites count as one observation. With a `site_spacing`, the target pulls on the sites as well, for as
    long as the scale is too coarse to tell them apart; that keeps a shape from shrinking onto a part of its target.
    An `adaptive` scale does not fall below what the residuals allow, and the loss gives up on a match only at a
    multiple of it: a part that lags behind the rest must not be taken for an outlier.
    """

    target: Samples
    sites: Indices
    redundancy: float | Floats
    loss: Loss = "geman-mcclure"
    site_spacing: float = np.inf
    adaptive: bool = False

    @classmethod
    def over(cls, target: Samples, sites: Indices, area: float) -> SurfaceTerm:
        """For sites that are spread evenly over this much of a skull, in mm²."""
        return cls(target, sites, max(1.0, INDEPENDENT_AREA_MM2 * len(sites) / area))

    def __call__(self, fit: Fit, scale: float) -> Observations:
        moving, target, scale = self.moving(fit), self.target, scale * fit.pose.scale
        sample, distances = match(moving.points, moving.normals, target, self._reach(scale))
        site, lenience = np.arange(len(self.sites)), _LENIENCE if self.adaptive else 1
        if self.adaptive and np.isfinite(distances).any():
            scale = max(scale, _SCALE_PER_MEDIAN * float(np.median(distances[np.isfinite(distances)])))
        if scale > self.site_spacing * fit.pose.scale / 2:
            pulling, pulled, gaps = self.pulls(moving, scale)
            site, sample, distances = map(np.concatenate, ((site, pulled), (sample, pulling), (distances, gaps)))
        weights, directions = (
            weigh(distances, lenience * scale, self.loss),
            unit(moving.normals[site] + target.normals[sample]),
        )
        variances = (
            np.broadcast_to(self.redundancy, len(self.sites))[site] * (scale / 3) ** 2 / np.maximum(weights, 1e-9)
        )
        seen = Observations(self.sites[site], directions, dot(target.points[sample], directions), variances)
        return seen[weights > 0.01]

    def moving(self, fit: Fit) -> Samples:
        """The sites where the fit has them."""
        points, normals = fit.pose.apply(fit.shape.points[self.sites]), fit.pose.turn(fit.shape.normals_at(self.sites))
        spacing = self.site_spacing * fit.pose.scale if np.isfinite(self.site_spacing) else 0.0
        return Samples(points, normals, self.target.edges[:0], spacing=spacing, normal_weight=self.target.normal_weight)

    def pulls(self, moving: Samples, scale: float) -> tuple[Indices, Indices, Floats]:
        """Some of the target's samples, the site nearest to each, and the distances."""
        some = self.target.some(len(self.sites) // 2)
        return some, *match(self.target.points[some], self.target.normals[some], moving, self._reach(scale))

    def agreement(self, fit: Fit, scale: float) -> tuple[float, float]:
        """The shares of the sites and of the target that lie within about `scale` of the other."""
        robust, moving, scale = replace(self, loss="geman-mcclure"), self.moving(fit), scale * fit.pose.scale
        distances = match(moving.points, moving.normals, self.target, 3 * scale)[1], robust.pulls(moving, scale)[2]
        own, other = (float(geman_mcclure_weight(gaps, scale).mean()) for gaps in distances)
        return own, other

    def _reach(self, scale: float) -> float:
        if self.loss == "squared":
            return np.inf
        return max(2 * _LENIENCE * scale, self.target.normal_weight) if self.adaptive else 3 * scale


def curvature_term(term: SurfaceTerm, source: Surface, target: Surface, start: Surface, weight: float) -> Term:
    """Slide the sites of a surface term to where the target is curved as the source is at them in `start`."""
    points, normals = start.points[term.sites], start.normals[term.sites]

    @cache
    def dense(surface: Surface, octave: int) -> Samples:
        per_area = (2 / 2.0**octave) ** 2 if surface.dimension == 3 else 12 / 2.0**octave
        return Samples.on(surface, min(int(surface.area * per_area) + 8, _MOST_CURVATURE_SAMPLES), source.size)

    @cache
    def own(radius: float) -> Floats:
        return dense(source, int(np.log2(radius) // 1)).curvature(points, normals, radius)[0]

    def observe(fit: Fit, scale: float) -> Observations:
        radius = source.size / 2 ** int(np.clip(np.log2(source.size / (3 * scale)), *_CURVATURE_OCTAVES))
        moving, wanted, radius = term.moving(fit), own(radius) / fit.pose.scale, radius * fit.pose.scale
        samples = dense(target, int(np.log2(radius) // 1))
        index, distances = match(moving.points, moving.normals, term.target, radius)
        found, slopes = samples.curvature(term.target.points[index], term.target.normals[index], radius)
        typical = max(float(wanted.std()), 0.1 / source.size / fit.pose.scale)
        weights = weight * geman_mcclure_weight(distances, radius) * weigh(wanted - found, 2 * typical, term.loss)
        values = dot(slopes, term.target.points[index]) + wanted - found
        variances = term.redundancy * (typical / 2.5) ** 2 / np.maximum(weights, 1e-9)
        return Observations(term.sites, slopes, values, variances)[weights > 0.01 * weight]

    return observe


def fit_surface(
    prior: LowRankProcess,
    start: Fit,
    target: Samples,
    sites: Indices,
    scales: Sequence[float],
    landmarks: Observations | None = None,
    momentum: float = 0.0,
) -> Fit:
    """Fit a skull, at evenly spread `sites`, to a scan that holds much else: only the skull is matched to the scan."""
    terms: list[Term] = [SurfaceTerm.over(target, sites, start.shape.area), *conditioning(landmarks)]
    return last(descend(prior, start, terms, scales, momentum=momentum))
