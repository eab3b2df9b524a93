"""Thirion's Demons, from coarse to fine, with a curvature term and any regulariser (thesis appendix A)."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np
import SimpleITK as sitk

from cranioshape.arrays import Floats
from cranioshape.fitting.intensity import Pyramid
from cranioshape.fitting.regularisers import (
    GAUSSIAN_TAIL,
    GAUSSIAN_VOXELS,
    Regulariser,
    Smoothness,
    Statistical,
    smoother,
)
from cranioshape.geometry.distance import mean_curvature
from cranioshape.geometry.volume import Grid, Volume
from cranioshape.model.deformation import DeformationModel

Feature = tuple[Volume, Volume]
"""An image of the source, and its counterpart of the target."""

# Tuned on hand outlines. Far from two shapes their distance maps disagree under any warp, and would fold the field.
_BAND_VOXELS = 3.0
_CURVATURE_VOXELS = 4.0  # its square turns a curvature into a distance


@dataclass(frozen=True, eq=False)
class Demons:
    """The method's settings. `spacing` and `smoothing` are mm at the finest level, and double with each coarser one.

    `iterations` go from coarse to fine. `distances` says that the images are signed distance maps, and `curvature`
    weighs their mean curvature. The rest is passed on to the regularisers.
    """

    distances: bool
    regulariser: Smoothness
    spacing: float
    smoothing: float
    iterations: Sequence[int]
    curvature: float
    poisson_ratio: float
    model: DeformationModel | None
    mean_weight: float
    residual_weight: float

    def run(self, source: Pyramid, target: Pyramid, domain: Grid, tell: Callable[[float], None]) -> Volume:
        """The field u, over the domain, with which `target(x + u(x))` resembles `source(x)`."""
        field = None
        for level, count in enumerate(self.iterations):
            tell(level / len(self.iterations))
            coarseness = 2 ** (len(self.iterations) - 1 - level)
            spacing, smoothing = coarseness * self.spacing, coarseness * self.smoothing
            grid = coarsened(domain, spacing)
            features = self._features(source, target, spacing)
            steps = [smoother(self.regulariser, grid, smoothing, self.poisson_ratio)]
            start = np.zeros((len(grid.shape), *grid.shape), np.float32)
            if self.model is not None:
                statistical = Statistical.of(self.model, grid, self.mean_weight, self.residual_weight)
                steps, start = [*steps, statistical], statistical.mean
            field = Volume(np.moveaxis(start, 0, -1), grid) if field is None else onto(field, grid)
            plain = self.regulariser == "gaussian" and len(features) == len(steps) == 1
            if plain and target.volume.grid.holds(grid.corners).all():
                field = plain_demons(features[0], field, smoothing, count)
            else:
                field = iterate(features, field, steps, count)
        assert field is not None
        return field

    def _features(self, source: Pyramid, target: Pyramid, spacing: float) -> list[Feature]:
        octave = max(source.octave_for(spacing), target.octave_for(spacing))
        own, other = (self._seen(pyramid, octave, spacing) for pyramid in (source, target))
        return list(zip(own, other, strict=True))

    def _seen(self, pyramid: Pyramid, octave: int, spacing: float) -> Iterator[Volume]:
        image, band = pyramid.smoothed(octave), _BAND_VOXELS * spacing
        yield replace(image, values=image.values.clip(-band, band)) if self.distances else image
        if self.curvature:
            smooth = pyramid.smoothed(octave + 1)  # second derivatives need a smoother map
            gain = self.curvature**0.5 * (_CURVATURE_VOXELS * spacing) ** 2
            near = np.maximum(1 - (smooth.values / band) ** 2, 0) ** 2
            yield replace(smooth, values=(gain * near * mean_curvature(smooth).values).astype(np.float32))


def plain_demons(feature: Feature, field: Volume, smoothing: float, count: int) -> Volume:
    """What `iterate` does with one feature and a Gaussian, by SimpleITK, for which the target must fill the grid."""
    method = sitk.FastSymmetricForcesDemonsRegistrationFilter()
    method.SetNumberOfIterations(count)
    method.SetMaximumRMSError(0)
    method.SetIntensityDifferenceThreshold(0)
    method.SetStandardDeviations((smoothing / field.grid.spacing[::-1]).tolist())
    method.SetMaximumError(GAUSSIAN_TAIL)
    method.SetMaximumKernelWidth(GAUSSIAN_VOXELS)
    start = Volume(np.ascontiguousarray(field.values, float), field.grid).to_image()
    found = method.Execute(*(onto(image, field.grid).to_image() for image in feature), start)
    return Volume(sitk.GetArrayFromImage(found).astype(np.float32), field.grid)


def iterate(features: Sequence[Feature], field: Volume, regularisers: Sequence[Regulariser], count: int) -> Volume:
    """Alternate the Demons step (A.7, A.8) and the regularisers, `count` times.

    With each feature's difference r and the mean g of its two gradients, the step is `Σ r g / Σ (|g|² + r² / h²)`.
    It is never longer than half of the voxel size h, and zero where the field leads out of the target.
    """
    grid, values = field.grid, np.ascontiguousarray(np.moveaxis(field.values, -1, 0), np.float32)
    points = grid.points.T.reshape(values.shape).astype(np.float32)
    to_world, squared_size = np.linalg.inv(grid.steps).astype(np.float32), float(np.mean(grid.spacing**2))
    wanted = [onto(own, grid).values for own, _ in features]
    for _ in range(count):
        moved, pull, norm = points + values, np.zeros_like(values), np.full(grid.shape, 1e-12, np.float32)
        for own, (_, other) in zip(wanted, features, strict=True):
            found, inside = _sampled(other, moved)
            gap, slope = (own - found) * inside, np.tensordot(to_world / 2, np.gradient(own + found), 1)
            pull += gap * slope
            norm += (slope**2).sum(0) + gap**2 / squared_size
        values = values + pull / norm
        for regulariser in regularisers:
            values = regulariser(values)
    return Volume(np.moveaxis(values, 0, -1), grid)


def coarsened(grid: Grid, spacing: float) -> Grid:
    """Over the same extent, with voxels of at least about `spacing`, but no fewer than four along an axis."""
    gaps = np.subtract(grid.shape, 1)
    counts = np.minimum(np.maximum(np.rint(gaps * grid.spacing / spacing), 3), gaps)
    return grid.rescaled(gaps / counts)


def onto(volume: Volume, grid: Grid) -> Volume:
    """Interpolate linearly. Beyond the volume, the value at its border holds."""
    frame = Volume(np.zeros(grid.shape, np.uint8), grid).to_image()
    image = Volume(np.ascontiguousarray(volume.values), volume.grid).to_image()
    return Volume(sitk.GetArrayFromImage(sitk.Resample(image, frame, useNearestNeighborExtrapolator=True)), grid)


def _sampled(volume: Volume, points: Floats) -> tuple[Floats, Floats]:
    points = np.moveaxis(points, 0, -1)
    return volume.at(points), volume.grid.holds(points)
