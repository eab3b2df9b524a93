"""A source and a target to register: two surfaces, two images, or surfaces with their images."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from cranioshape.arrays import Floats
from cranioshape.fitting.intensity import IntensityTerm, Pyramid
from cranioshape.fitting.matching import Loss, SurfaceTerm, curvature_term
from cranioshape.fitting.registration import Term
from cranioshape.fitting.samples import Samples
from cranioshape.geometry.sampling import even_samples, spacing_for
from cranioshape.geometry.surface import Surface, join, tangents
from cranioshape.threads import begun

TARGET_SAMPLES = {2: 6000, 3: 80_000}
_INDEPENDENT_VOXELS = {2: 300, 3: 3000}  # an image holds about this many independent looks at a smooth warp


@dataclass(frozen=True, eq=False)
class Layout:
    """The `probes` of a source that are to move, and the `terms` that move them. `sites` stand for all of them."""

    probes: Surface
    terms: list[Term]
    sites: Floats


@dataclass(frozen=True, eq=False)
class SurfacePair:
    """`edges` bound the target's scan. `curvature` weighs that term, and `images` add their intensities."""

    source: Surface
    target: Surface
    edges: Floats | None = None
    loss: Loss = "geman-mcclure"
    curvature: float = 0.0
    images: ImagePair | None = None
    two_sided: bool = False
    """Whether it is unknown which side of the target is the outside."""
    scalable: bool = False
    """Whether the target may have any size."""

    @property
    def size(self) -> float:
        return self.source.size

    @property
    def extent(self) -> Floats:
        """Points whose bounding box holds the source."""
        return np.array([self.source.points.min(0), self.source.points.max(0)])

    @cached_property
    def samples(self) -> Samples:
        size = self.target.size if self.scalable else self.size
        return Samples.on(self.target, TARGET_SAMPLES[self.source.dimension], size, self.edges)

    def inside_out(self) -> SurfacePair:
        return replace(self, target=self.target.flipped())

    def count_for(self, spacing: float) -> int:
        """How many sites a lattice of splines needs."""
        return int(
            self.source.area / spacing ** (self.source.dimension - 1) * (1.5 if self.source.dimension == 3 else 4)
        )

    def lay_out(self, count: int, patch: float) -> Layout:
        """About `count` sites, of which those within a `patch` mm wide count as one. The first term is the surface's.

        Each site is the corner of a small cell, so that its normal follows the warp.
        """
        target = begun(lambda: self.samples)
        points, normals = even_samples(self.source, count)
        spacing, dimension = spacing_for(self.source, count), self.source.dimension
        arms = [points + self.size / 100 * tangent for tangent in tangents(normals)]
        probes = Surface(np.concatenate([points, *arms]), np.arange(dimension * count).reshape(dimension, count).T)
        redundancy = max((patch / spacing) ** (dimension - 1), 1.0)
        surface = SurfaceTerm(target(), np.arange(count), redundancy, self.loss, spacing, adaptive=True)
        terms: list[Term] = [surface]
        if self.curvature:
            terms.append(curvature_term(surface, self.source, self.target, probes, self.curvature))
        if self.images:
            band = points + normals * np.random.default_rng(0).normal(0, self.size / 25, (count, 1))
            terms.append(self.images.term(band, len(probes.points), redundancy))
            probes = join([probes, loose(band)])
        return Layout(probes, terms, points)


@dataclass(frozen=True, eq=False)
class ImagePair:
    source: Pyramid
    target: Pyramid
    loss: Loss = "geman-mcclure"

    @cached_property
    def size(self) -> float:
        """As `Surface.size`, of what the source shows."""
        width = float(np.ptp(self.extent, axis=0).max())
        return 2 * float(np.sqrt(self.source.structure(4000, width / 30).var(0).sum()))

    @property
    def extent(self) -> Floats:
        return self.source.volume.grid.corners

    def count_for(self, spacing: float) -> int:
        return int(4 * (self.size / spacing) ** self.extent.shape[1])

    def lay_out(self, count: int, patch: float) -> Layout:
        dimension = self.extent.shape[1]
        points = self.source.structure(3 * count, self.size / 25)
        independent = _INDEPENDENT_VOXELS[dimension] * (self.size / 12 / patch) ** (dimension - 1)
        return Layout(loose(points), [self.term(points, 0, max(len(points) / independent, 1.0))], points)

    def term(self, points: Floats, first: int, redundancy: float) -> IntensityTerm:
        return IntensityTerm(
            self.source, self.target, first + np.arange(len(points)), points, redundancy, self.size, self.loss
        )


def loose(points: Floats) -> Surface:
    """Points that belong to no cell."""
    return Surface(points, np.empty((0, points.shape[1]), int))
