"""The term of the cost that compares images (thesis 4.2.4), and their smoothed copies (4.3.2)."""

from __future__ import annotations

from dataclasses import dataclass, field

import numpy as np
from scipy import ndimage

from cranioshape.arrays import Floats, Indices
from cranioshape.fitting.matching import Loss, weigh
from cranioshape.fitting.registration import Fit
from cranioshape.geometry.surface import dot
from cranioshape.geometry.volume import Grid, Volume
from cranioshape.gp.regression import Observations

_LEAST_NOISE = 0.05  # of the intensities' SD: interpolation errs this much even between equal images


@dataclass(frozen=True, eq=False)
class Pyramid:
    """An image and ever smoother copies, made when they are first needed."""

    volume: Volume
    _levels: dict[int, Volume] = field(default_factory=dict)

    def smoothed(self, octave: int) -> Volume:
        """With a Gaussian of SD 2 ** `octave` mm, on voxels not much smaller than that."""
        if octave not in self._levels:
            sigma, first = 2.0**octave, 2.0 ** (octave - 1) < self.volume.grid.spacing.min()
            finer = self.volume if first else self.smoothed(octave - 1)
            values, grid = finer.values, finer.grid
            strides = np.maximum(sigma / grid.spacing + 1e-6, 1).astype(int)
            for axis, stride in enumerate(strides):
                width = sigma * (1 if first else 0.75**0.5) / grid.spacing[axis]
                values = ndimage.gaussian_filter1d(values, width, axis, output=np.float32, mode="nearest", truncate=3)
                values = values[(slice(None),) * axis + (slice(None, None, stride),)]
            coarse = Grid(values.shape, grid.origin, grid.steps * strides[:, None])
            self._levels[octave] = Volume(np.ascontiguousarray(values), coarse)
        return self._levels[octave]

    def octave_for(self, scale: float) -> int:
        """The level on which a displacement of `scale` mm can be seen."""
        return round(np.log2(max(scale / 2, 0.7 * self.volume.grid.spacing.min())))

    def structure(self, count: int, scale: float) -> Floats:
        """Points (count, d) that are the denser the more the image changes around them. Always the same ones."""
        level, rng = self.smoothed(self.octave_for(scale)), np.random.default_rng(0)
        slopes = np.gradient(level.values, *level.grid.spacing)
        total = np.cumsum(np.sqrt(sum(slope**2 for slope in slopes)), dtype=float)
        voxels = np.searchsorted(total, (np.arange(count) + rng.random(count)) * total[-1] / count)
        index = np.column_stack(np.unravel_index(voxels, level.grid.shape))
        return level.grid.to_world(
            (index + rng.uniform(-0.5, 0.5, index.shape)).clip(0, np.subtract(level.grid.shape, 1))
        )


@dataclass(frozen=True, eq=False)
class IntensityTerm:
    """The difference between the source at `points` and the target at those `sites`, once gain and offset agree."""

    source: Pyramid
    target: Pyramid
    sites: Indices
    points: Floats
    redundancy: float
    loss: Loss

    def __call__(self, fit: Fit, scale: float) -> Observations:
        octave, moved = max(self.source.octave_for(scale), self.target.octave_for(scale)), self._moved(fit)
        inside, own, other = self._values(moved, octave)
        gain = other.std() / max(own.std(), 1e-30) if len(own) else 1.0
        residuals = gain * own - other
        residuals -= np.median(residuals) if len(own) else 0
        noise = max(1.5 * np.median(np.abs(residuals)), _LEAST_NOISE * other.std(), 1e-30) if len(own) else 1.0
        slopes = self.target.smoothed(octave).gradient_at(moved[inside]) / noise
        weights = weigh(residuals / noise, 4.0, self.loss).clip(1e-9)
        values = dot(slopes, moved[inside]) + residuals / noise
        return Observations(self.sites[inside], slopes, values, self.redundancy / weights)

    def correlation(self, fit: Fit, scale: float) -> tuple[float, float]:
        """That of the two images' values, and the share of the sites that lie inside the target."""
        octave = max(self.source.octave_for(scale), self.target.octave_for(scale))
        inside, own, other = self._values(self._moved(fit), octave)
        varied = len(own) > 2 and own.std() > 0 and other.std() > 0
        return float(np.corrcoef(own, other)[0, 1]) if varied else 0.0, len(inside) / len(self.sites)

    def _moved(self, fit: Fit) -> Floats:
        return fit.pose.apply(fit.shape.points[self.sites])

    def _values(self, moved: Floats, octave: int) -> tuple[Indices, Floats, Floats]:
        inside = np.flatnonzero(self.target.volume.grid.holds(moved) & self.source.volume.grid.holds(self.points))
        own, other = (
            self.source.smoothed(octave).at(self.points[inside]),
            self.target.smoothed(octave).at(moved[inside]),
        )
        return inside, own.astype(float), other.astype(float)
