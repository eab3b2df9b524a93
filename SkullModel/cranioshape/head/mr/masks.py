"""Scalp, brain and a rough skull between them, by thresholds and morphology (thesis 6.3), and the bias field."""

from dataclasses import dataclass

import numpy as np
from scipy import ndimage

from cranioshape.arrays import Flags, Floats
from cranioshape.errors import InputError
from cranioshape.geometry.morphology import (
    BLURRED_FULL,
    blur,
    bounding_box,
    closed,
    filled,
    grown,
    largest_piece,
    shrunk,
)
from cranioshape.geometry.surface import Surface
from cranioshape.geometry.volume import Volume
from cranioshape.head.bone import not_a_skull

VOXEL_MM = 2.0
NO_HEAD = "the image is neither a CT nor a mask, and as an MR scan it shows no human head"
_LEAST_BRAIN_CM3, _MOST_LITRES, _COARSEST_MM = 300.0, 250.0, 9.0
_TISSUE = 0.2  # of a head's typical bright value, above noise and ghosts
_BRAIN_BAND = (0.52, 1.3)  # of white matter: without CSF and bone below, and fat above
_DARK = 0.45
_BIAS_MM = 20.0  # the width of the Gaussian under which the bias is taken to be even


@dataclass(frozen=True, eq=False)
class Masks:
    """On the coarse grid of `image`, in which white matter is 1: the scan was less `floor`, over `gain`."""

    image: Volume
    floor: float
    gain: Volume
    head: Flags
    brain: Flags
    """Closed over its sulci."""

    def surface_of(self, mask: Flags) -> Surface:
        return Volume(blur(mask, 2), self.image.grid).isosurface(BLURRED_FULL / 2 - 0.5)

    @property
    def rough_skull(self) -> Flags:
        """The thesis's first estimate. It takes air and CSF for bone, and misses marrow."""
        return largest_piece(shrunk(self.head, 2) & ~self.brain & (self.image.values < _DARK))


def find_masks(scan: Volume) -> Masks:
    """Raises `InputError` if there is nothing like a brain in a head."""
    extent = scan.grid.spacing * scan.grid.shape
    if extent.prod() > 1e6 * _MOST_LITRES or scan.grid.spacing.max() > _COARSEST_MM or np.median(extent) < 60:
        sizes = " x ".join(f"{size:.3g}" for size in extent[::-1])
        raise InputError(
            f"The scan spans {sizes} mm in voxels of up to {scan.grid.spacing.max():.3g} mm. Check that its unit is "
            f"mm. An MR of the head needs voxels of {_COARSEST_MM:g} mm or less, and at most {_MOST_LITRES:g} litres."
        )
    image = scan.at_spacing(VOXEL_MM)
    floor = float(np.quantile(image.values[::2, ::2, ::2], 0.02))
    image.values[:] -= floor
    bright = _bright(image.values)
    image = image.crop(bounding_box(largest_piece(image.values > _TISSUE * bright / 2), margin=10))
    # Weighted by itself, the local mean follows the brightest large tissue. That is white matter where there is some.
    gain = _local_mean(image, image.values, image.values.clip(0, 1.5 * bright) ** 2).clip(bright / 4)
    head = filled(closed(largest_piece(image.values > _TISSUE * 1.2 * gain), 3))
    depth = ndimage.distance_transform_edt(np.pad(head[::2, ::2, ::2], 1))[1:-1, 1:-1, 1:-1]
    gain *= np.quantile((image.values / gain)[::2, ::2, ::2][depth > 0.35 * depth.max()], 0.8)
    brain = _brain(image.values / gain, head)
    for _ in range(3 * int(brain.any())):
        values = image.values / gain
        white = brain & (values > np.quantile(values[brain], 0.6)) & (values < _BRAIN_BAND[1])
        gain = _local_mean(image, np.where(white, image.values, gain), white + np.float32(0.002))
    values = image.values / gain
    brain = _brain(values, head)
    if head.mean() > 0.95:
        raise not_a_skull(f"{NO_HEAD} against a dark background. Mask the noise around an MP2RAGE first")
    if brain.sum() * image.grid.voxel_volume < 1000 * _LEAST_BRAIN_CM3:
        raise not_a_skull(NO_HEAD)
    return Masks(Volume(values, image.grid), floor, Volume(gain, image.grid), head, brain)


def _bright(values: Floats) -> float:
    some = values[::2, ::2, ::2]
    return float(np.quantile(some[some >= some.mean()], 0.7))


def _local_mean(image: Volume, values: Floats, weights: Floats) -> Floats:
    sigmas, strides = np.full(3, _BIAS_MM / VOXEL_MM), np.full(3, 4)
    total, weight = (Volume(part, image.grid).coarsened(sigmas, strides) for part in (values * weights, weights))
    return Volume(total.values / weight.values.clip(1e-20), total.grid).resampled(image.grid).values


def _brain(values: Floats, head: Flags) -> Flags:
    """An opening parts the brain from the scalp and the neck, and it then grows back within its own intensities."""
    band = (values > _BRAIN_BAND[0]) & (values < _BRAIN_BAND[1]) & shrunk(head, 4)
    brain = largest_piece(shrunk(band, 2))
    for _ in range(4):
        brain = grown(brain, 1) & band
    return filled(closed(brain, 5))
