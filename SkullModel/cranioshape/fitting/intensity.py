"""The term of the cost that compares images (thesis 4.2.4), and their smoothed copies (4.3.2)."""

from __future__ import annotations

from dataclasses import dataclass, field, replace

import numpy as np
from scipy import ndimage

from cranioshape.arrays import Floats, Indices
from cranioshape.fitting.matching import Loss, weigh
from cranioshape.fitting.registration import Fit
from cranioshape.geometry.surface import dot
from cranioshape.geometry.volume import Volume
from cranioshape.gp.regression import Observations

_LEAST_NOISE = 0.05  # in contrast: interpolation errs this much even between equal images
_WINDOW, _PATCH = 10.0, 4.0  # in SDs of a level's smoothing: the surroundings of a voxel, and what errs together
_FINEST_SCALE = {2: 1 / 200, 3: 1 / 60}  # of the source's size


@dataclass(frozen=True, eq=False)
class Pyramid:
    """An image and ever smoother copies, made when they are first needed."""

    volume: Volume
    _levels: dict[int, Volume] = field(default_factory=dict)
    _contrasts: dict[int, Volume] = field(default_factory=dict)

    def smoothed(self, octave: int) -> Volume:
        """With a Gaussian of SD 2 ** `octave` mm, on voxels not much smaller than that."""
        if octave not in self._levels:
            sigma, first = 2.0**octave, 2.0 ** (octave - 1) < self.volume.grid.spacing.min()
            finer = self.volume if first else self.smoothed(octave - 1)
            voxels = sigma / finer.grid.spacing
            strides = np.maximum(voxels + 1e-6, 1).astype(int)
            self._levels[octave] = finer.coarsened(voxels * (1 if first else 0.75**0.5), strides)
        return self._levels[octave]

    def contrast(self, octave: int) -> Volume:
        """A level less its local mean, over its local SD. Gain, offset and a bias field leave that nearly alone."""
        if octave not in self._contrasts:
            level = self.smoothed(octave)
            window = (2 * np.round(_WINDOW / 2 * 2.0**octave / level.grid.spacing) + 1).astype(int).tolist()
            detail = level.values - ndimage.uniform_filter(level.values, window, mode="nearest")
            power = ndimage.uniform_filter(detail**2, window, mode="nearest").clip(0)
            # Where the image is flat, its noise must not be raised to the level of anatomy.
            floor = 0.1 * (power**2).mean(dtype=float) / (power.mean(dtype=float) + 1e-30) + 1e-30
            self._contrasts[octave] = Volume(detail / np.sqrt(power + np.float32(floor)), level.grid)
        return self._contrasts[octave]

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
    """The difference in contrast between the source at `points` and the target at those `sites`.

    At least `redundancy` sites count as one observation, and more on a level too smooth to tell them apart over the
    source's `size`.
    """

    source: Pyramid
    target: Pyramid
    sites: Indices
    points: Floats
    redundancy: float
    size: float
    loss: Loss

    def __call__(self, fit: Fit, scale: float) -> Observations:
        octave, moved = self._octave(scale), self._moved(fit)
        inside, own, other = self._values(moved, octave)
        noise = max(1.5 * np.median(np.abs(own - other)) if len(own) else 0, _LEAST_NOISE)
        slopes, residuals = self.target.contrast(octave).gradient_at(moved[inside]) / noise, (own - other) / noise
        redundancy = max(self.redundancy, len(moved) * (_PATCH * 2.0**octave / self.size) ** moved.shape[1])
        variances = redundancy / weigh(residuals, 4.0, self.loss).clip(1e-9)
        return Observations(self.sites[inside], slopes, dot(slopes, moved[inside]) + residuals, variances)

    def thinned(self, count: int) -> IntensityTerm:
        some = slice(None, None, len(self.sites) // count + 1)
        return replace(self, sites=self.sites[some], points=self.points[some], redundancy=1.0)

    def correlation(self, fit: Fit, scale: float) -> tuple[float, float]:
        """That of the two images' contrast, and the share of the sites that lie inside the target."""
        inside, own, other = self._values(self._moved(fit), self._octave(scale))
        varied = len(own) > 2 and own.std() > 0 and other.std() > 0
        return float(np.corrcoef(own, other)[0, 1]) if varied else 0.0, len(inside) / len(self.sites)

    def _octave(self, scale: float) -> int:
        scale = max(scale, self.size * _FINEST_SCALE[self.points.shape[1]])
        return max(self.source.octave_for(scale), self.target.octave_for(scale))

    def _moved(self, fit: Fit) -> Floats:
        return fit.pose.apply(fit.shape.points[self.sites])

    def _values(self, moved: Floats, octave: int) -> tuple[Indices, Floats, Floats]:
        inside = np.flatnonzero(self.target.volume.grid.holds(moved) & self.source.volume.grid.holds(self.points))
        own = self.source.contrast(octave).at(self.points[inside])
        return inside, own.astype(float), self.target.contrast(octave).at(moved[inside]).astype(float)
