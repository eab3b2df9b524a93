"""What a T1 scan says about the vertices of a fitted bone, as observations along their normals."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
import SimpleITK as sitk
from scipy import sparse

from cranioshape.arrays import Flags, Floats, Indices
from cranioshape.fitting.registration import Fit
from cranioshape.fitting.samples import SKULL_SIZE_MM, Samples, beyond, grid_edges
from cranioshape.geometry.slices import slanted_sides
from cranioshape.geometry.surface import Surface, dot, unit
from cranioshape.geometry.volume import Volume
from cranioshape.head.anatomy import Anatomy
from cranioshape.head.mr import reader
from cranioshape.head.mr.masks import Masks, find_masks
from cranioshape.head.mr.reader import ABSENT, ALONG_MM, ELSEWHERE, OFFSETS_MM, Site

_THIN_BASE_MM = 9.0
_USUAL_THICKNESS_MM = 6.0
_MISREAD = 0.02  # the share of lines that are like nothing that the reader has seen
_LEAST_GAIN = 0.3
_SAMPLE_MM2, _CUT_MM2 = 8.0, 2000.0  # no head has so large a flat side, but a defaced or cropped one has


@dataclass(frozen=True, eq=False)
class Scan:
    """A T1 `image`, its `masks`, and the `edges` at which it ends."""

    image: Volume
    masks: Masks
    edges: Floats

    @classmethod
    def of(cls, image: sitk.Image) -> Scan:
        volume = Volume.of(image).finite()
        masks, grid = find_masks(volume), volume.grid
        skin = masks.surface_of(masks.head)
        samples = Samples.on(skin, int(skin.area / _SAMPLE_MM2) + 100, SKULL_SIZE_MM)
        edges = np.concatenate([grid_edges(grid), slanted_sides(image), samples.flat_faces(_CUT_MM2 / _SAMPLE_MM2)])
        return cls(volume, masks, edges)

    def along(self, points: Floats, directions: Floats) -> Floats:
        """Lines (n, 65) through points, with white matter at 1."""
        values = self.image.along(points, directions, ALONG_MM)
        return (values - self.masks.floor) / self.masks.gain.at(points)[:, None]

    def voxel_along(self, directions: Floats) -> Floats:
        return np.linalg.norm(directions @ self.image.grid.steps.T, axis=1)

    def in_head(self, points: Floats) -> Flags:
        return self.masks.head[self.masks.image.grid.nearest(points)]


@dataclass(frozen=True, eq=False)
class Layout:
    """For each vertex of a bone's model, its kind of `site` and the `thickness` to expect there."""

    sites: Indices
    thickness: Floats

    @classmethod
    def of_cranium(cls, anatomy: Anatomy) -> Layout:
        wall, inner = anatomy.wall, anatomy.inner
        kinds = {
            Site.INNER_WALL: wall & inner,
            Site.OUTER_WALL: wall,
            Site.INNER_BASE: inner,
            Site.OUTER_BASE: anatomy.thickness < _THIN_BASE_MM,
        }
        sites = np.select(list(kinds.values()), list(kinds), Site.FACE)
        return cls(sites, np.where(sites == Site.FACE, _USUAL_THICKNESS_MM, anatomy.thickness.clip(2.5)))

    @classmethod
    def of_mandible(cls, mean: Surface) -> Layout:
        return cls(np.full(len(mean.points), Site.MANDIBLE), np.full(len(mean.points), _USUAL_THICKNESS_MM))

    @property
    def noise(self) -> Floats:
        """The error of a surface that the reader is sure of, in mm. Off the wall, its lines are less like real ones."""
        return np.where(self.sites <= Site.INNER_WALL, 0.5, 1.1)


@dataclass(frozen=True, eq=False)
class Reading:
    """At `points` of some `vertices`, the `odds` (n, 25) of the surface lying at each offset along the `normals`.

    Odds of 1 say nothing. `answers` are the reader's own, and `inside` tells whether a line lies in the scan.
    """

    vertices: Indices
    points: Floats
    normals: Floats
    odds: Floats
    answers: Floats
    inside: Flags

    @classmethod
    def of(cls, scan: Scan, layout: Layout, fit: Fit, vertices: Indices | None = None) -> Reading:
        """Of all vertices by default. Then each line is averaged with its neighbours', which follow the same layers.

        They also vote on the odds, so that a gyrus that reaches the bone speaks for the sulcus beside it.
        """
        chosen = np.arange(len(layout.sites)) if vertices is None else vertices
        points, normals = fit.points[chosen], fit.pose.turn(unit(fit.shape.smooth(fit.shape.normals, 2)[chosen]))
        lines, alike = scan.along(points, normals), _alike(fit.shape, normals) if vertices is None else None
        lines = lines if alike is None else alike @ lines
        answers = reader.read(
            reader.features(lines, layout.sites[chosen], layout.thickness[chosen], scan.voxel_along(normals))
        )
        inside = (beyond(points + 2 * normals, scan.edges) < 0) & (beyond(points - 3 * normals, scan.edges) < 0)
        trusted = inside & scan.in_head(points)
        odds = ELSEWHERE * answers[:, :ELSEWHERE] + answers[:, ELSEWHERE:].sum(1, keepdims=True) + _MISREAD
        odds = np.where(trusted[:, None], odds, 1)
        odds = odds if alike is None else np.exp(alike @ (alike @ np.log(odds)))
        return cls(chosen, points, normals, odds, answers, inside)

    def support(self, fit: Fit) -> Floats:
        """The log of the odds that the surface lies within a millimetre or two of each vertex."""
        _, prior = self._around(fit, 1.2)
        return np.log(dot(prior, self.odds) / prior.sum(1))

    def absence(self, fit: Fit, doubt: float) -> Floats:
        """The log of the odds that there is no bone, against bone whose surface lies within `doubt` mm of a fit."""
        _, prior = self._around(fit, doubt)
        near = ELSEWHERE * dot(prior, self.answers[:, :ELSEWHERE]) / prior.sum(1)
        return np.log((self.answers[:, ABSENT] + _MISREAD / 10) / (near + _MISREAD))

    def offsets(self, fit: Fit, doubt: float) -> tuple[Floats, Floats]:
        """How far to move each vertex along its normal, and the variance of that, for a fit that is off by `doubt`.

        They are the Gaussian observation that would turn that doubt into the mean and the variance that the odds do.
        """
        gaps, prior = self._around(fit, doubt)
        (before, spread), (after, left) = (_moments(gaps, weights) for weights in (prior, prior * self.odds))
        gain = (1 - left / spread).clip(1e-4, 1)
        gain = np.maximum(gain, ((after - before) ** 2 / spread).clip(0, _LEAST_GAIN))
        return before + (after - before) / gain.clip(_LEAST_GAIN), spread * (1 - gain) / gain

    def _around(self, fit: Fit, doubt: float) -> tuple[Floats, Floats]:
        gaps = OFFSETS_MM - dot(fit.points[self.vertices] - self.points, self.normals).astype(np.float32)[:, None]
        return gaps, np.exp(-((gaps / doubt) ** 2) / 2) + 1e-12


def _moments(values: Floats, weights: Floats) -> tuple[Floats, Floats]:
    total = weights.sum(1)
    mean = dot(values, weights) / total
    return mean, dot((values - mean[:, None]) ** 2, weights) / total + 1e-6


def _alike(shape: Surface, normals: Floats) -> sparse.csr_array:
    """Weights that average a vertex with those of its neighbours that face as it does."""
    row, column = shape.adjacency.nonzero()
    weights = sparse.csr_array(
        (dot(normals[row], normals[column]).clip(0) ** 8 / 2, (row, column)), (len(normals),) * 2
    )
    weights = weights + sparse.eye_array(len(normals))
    return (sparse.diags_array(1 / weights.sum(axis=1)) @ weights).astype(np.float32)
