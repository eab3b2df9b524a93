"""Parallel slices, each at its own position, as one image that remembers what its grid cannot show."""

import json
from collections.abc import Callable
from functools import lru_cache
from typing import Literal

import numpy as np
import SimpleITK as sitk
from scipy import ndimage

from cranioshape.arrays import Floats
from cranioshape.errors import InputError
from cranioshape.geometry.surface import unit
from cranioshape.geometry.volume import Grid, Volume

Modality = Literal["ct", "mr"]
MODALITY_KEY = "0008|0060"  # DICOM's tag, as SimpleITK names it
MOST_VOXELS = 1.5e9  # a whole body in 0.5 mm slices has 1e9
ON_GRID_MM = 0.06  # some scanners round positions to 0.1 mm
_FINEST_STEP_MM = 0.2  # of a resampled grid; a smaller step is an overlap of two slabs
_RESAMPLED_STEP_MM = 0.8  # at most, where slices fall between the grid's; thinner than any wall of the vault
_WIDEST_STEP, _SIDES = "cranioshape_widest_step_mm", "cranioshape_scan_sides"


def stack_slices(
    read: Callable[[int], Floats],
    positions: Floats,
    steps: Floats,
    shape: tuple[int, int],
    outside: float,
    dtype: type[np.number],
) -> sitk.Image:
    """An image of this `dtype`, from the slices `read(i)` of this `shape`, which are asked for in order.

    Pixel `index` of slice i lies at `positions[i] + index @ steps`, with `steps` (2, 3) at right angles. The
    positions (n, 3) ascend along `cross(steps[1], steps[0])`. Slices that lie on an orthogonal grid keep it. Others
    are interpolated linearly onto one that is parallel to them, so that the first and the last remain its border.
    """
    axes = np.vstack([unit(np.cross(steps[1], steps[0])), steps])
    offsets = (positions - positions[0]) @ np.linalg.inv(axes)
    heights, shifts = offsets[:, 0], offsets[:, 1:]  # in mm, and in pixels
    is_sheared = np.linalg.norm(shifts @ steps, axis=1).max() > ON_GRID_MM
    shifts = shifts * is_sheared
    is_even = np.abs(heights - np.linspace(0, heights[-1], len(heights))).max() <= ON_GRID_MM
    count = len(heights) if is_even else _level_count(heights)
    corner = np.floor(shifts.min(0) + 0.5)
    size = np.floor(shifts.max(0) + 0.5) - corner + shape
    if count * size.prod() > MOST_VOXELS:
        raise InputError(
            f"The slices span {count * size.prod():.2g} voxels, and the limit is {MOST_VOXELS:.2g}. "
            "Check their positions, or export the head alone."
        )
    shifts -= corner
    axes[0] *= heights[-1] / (count - 1)
    grid = Grid((count, int(size[0]), int(size[1])), positions[0] + corner @ steps, axes)
    levels = np.arange(count)
    places = levels if is_even else np.interp(np.linspace(0, heights[-1], count), heights, np.arange(len(heights)))

    @lru_cache(maxsize=2)
    def placed(index: int) -> Floats:
        if not is_sheared:
            return read(index)
        return ndimage.affine_transform(read(index), np.eye(2), -shifts[index], grid.shape[1:], order=1, mode="nearest")

    values = np.full(grid.shape, outside, dtype)
    for level, place in enumerate(places):
        below, above, weight = int(place), int(np.ceil(place)), float(place % 1)
        layer = placed(below) if below == above else (1 - weight) * placed(below) + weight * placed(above)
        row, column = np.floor((1 - weight) * shifts[below] + weight * shifts[above] + 0.5).astype(int)
        scanned = np.s_[row : row + shape[0], column : column + shape[1]]
        values[level][scanned] = layer[scanned] if values.dtype.kind == "f" else np.rint(layer[scanned])
    image = Volume(values, grid).to_image()
    if not is_even:
        image.SetMetaData(_WIDEST_STEP, str(np.diff(heights).max()))
    if is_sheared:
        image.SetMetaData(_SIDES, json.dumps(_sides(heights / heights[-1] * (count - 1), shifts, shape)))
    return image


def widest_step(image: sitk.Image) -> float:
    """The largest distance in mm between neighbouring samples of the scan, before any resampling by `stack_slices`."""
    return max(*image.GetSpacing(), float(image.GetMetaData(_WIDEST_STEP)) if image.HasMetaDataKey(_WIDEST_STEP) else 0)


def slanted_sides(image: sitk.Image) -> Floats:
    """Planes (k, 4) inside the grid at which a tilted scan ends. `plane[:3] @ x + plane[3]` is the mm beyond one."""
    planes = np.reshape(json.loads(image.GetMetaData(_SIDES)) if image.HasMetaDataKey(_SIDES) else [], (-1, 4))
    grid = Grid.of(image)
    normals = planes[:, :3] @ np.linalg.inv(grid.steps).T
    return np.column_stack([normals, planes[:, 3] - normals @ grid.origin]) / np.linalg.norm(normals, axis=1)[:, None]


def _level_count(heights: Floats) -> int:
    """Where slices are merely missing, the others stay on the grid. Else it is finer, so as not to blur them."""
    gaps = np.diff(heights)
    thin = np.quantile(gaps, 0.1, method="lower")
    step = max(gaps[np.abs(gaps - thin) < 0.2 * thin].mean(), _FINEST_STEP_MM)
    count = max(round(heights[-1] / step), 1)
    step = heights[-1] / count
    if np.abs(heights - step * np.rint(heights / step)).max() > ON_GRID_MM:
        count *= int(np.ceil(step / _RESAMPLED_STEP_MM))
    return count + 1


def _sides(levels: Floats, shifts: Floats, shape: tuple[int, int]) -> list[list[float]]:
    """Planes through the slices' outermost pixels, in voxel indices, which stay true if the image is moved."""
    planes = []
    for axis in np.flatnonzero(np.ptp(shifts, axis=0) > 0.5):
        slope = (shifts[-1, axis] - shifts[0, axis]) / levels[-1]
        starts = shifts[:, axis] - slope * levels
        normal = np.array([-slope, axis == 0, axis == 1], float)
        planes += [[*-normal, starts.max()], [*normal, -(starts.min() + shape[axis] - 1)]]
    return planes
