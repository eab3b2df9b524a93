"""Blurring, growing, shrinking and picking among the pieces of 3D masks."""

from collections.abc import Sequence
from functools import reduce

import numpy as np
from scipy import ndimage

from cranioshape.arrays import Box, Flags, Floats, Indices
from cranioshape.threads import blocks, on_cores

BLURRED_FULL = 64
_VOXELS_AT_ONCE = 2_000_000


def bounding_box(mask: Flags, margin: int = 0) -> Box:
    """The smallest box that holds a non-empty 3D mask, widened by `margin` voxels where the array allows."""
    plane = np.asarray(mask.any(axis=0))
    used = [np.flatnonzero(line) for line in (mask.any(axis=(1, 2)), plane.any(axis=1), plane.any(axis=0))]
    return tuple(
        slice(max(int(index[0]) - margin, 0), min(int(index[-1]) + 1 + margin, size))
        for index, size in zip(used, mask.shape, strict=True)
    )


def neighbours(values: Floats, axis: int) -> tuple[Floats, Floats]:
    """Two views of an array, shifted by one voxel against each other along an axis."""
    lead = (slice(None),) * axis
    return values[(*lead, slice(None, -1))], values[(*lead, slice(1, None))]


def blur(mask: Flags, rounds: int = 1) -> Indices:
    """Blur a mask with weights 1, 2, 1 along each axis, in whole numbers from 0 to `BLURRED_FULL` (in 3D)."""
    padded = np.pad(mask.view(np.uint8), rounds, mode="edge")

    def blurred(slab: slice) -> Indices:
        values = padded[slab.start : slab.stop + 2 * rounds]
        for done in range(rounds):
            values = values.astype(np.uint16) if done == 1 else values
            for axis in np.repeat(range(mask.ndim), 2).tolist():
                values = np.add(*neighbours(values, axis))
            if done:
                values += BLURRED_FULL // 2
                values //= BLURRED_FULL
        return values

    return np.concatenate(on_cores(blurred, blocks(len(mask), max(_VOXELS_AT_ONCE / padded[0].size, 12 * rounds))))


def dilate(mask: Flags, axes: tuple[int, ...] = (0, 1, 2)) -> Flags:
    """Grow a mask by one voxel along each of the axes in turn. Shifted views are 30 times as fast as `ndimage`."""
    for axis in axes:
        (before, after), mask = neighbours(mask, axis), mask.copy()
        grown_before, grown_after = neighbours(mask, axis)
        grown_before |= after
        grown_after |= before
    return mask


def grown(mask: Flags, steps: int) -> Flags:
    """Grow by about a ball of so many voxels: every third step is to all 26 neighbours, the others to 6."""
    for step in range(steps):
        mask = dilate(mask) if step % 3 == 1 else dilate(mask, (0,)) | dilate(mask, (1,)) | dilate(mask, (2,))
    return mask


def shrunk(mask: Flags, steps: int) -> Flags:
    """The array's border takes nothing away."""
    return ~grown(~mask, steps)


def closed(mask: Flags, steps: int) -> Flags:
    inside = (slice(steps, -steps),) * 3
    return shrunk(grown(np.pad(mask, steps), steps), steps)[inside]


def largest_piece(mask: Flags) -> Flags:
    pieces, count = ndimage.label(mask)
    return pieces == 1 + np.bincount(pieces[mask], minlength=count + 2)[1:].argmax()


def pieces_with(mask: Flags, seeds: Flags) -> Flags:
    """The pieces of a mask, joined by faces, edges or corners, that hold a seed."""
    pieces, count = ndimage.label(mask, np.ones((3, 3, 3)))
    return (np.bincount(pieces[seeds & mask], minlength=count + 1) > 0)[pieces]


def filled(mask: Flags) -> Flags:
    """With all that it encloses in any slice, so that a cavity is filled even where the array's border opens it."""
    whole = mask.copy()
    for axis in range(3):
        in_slice = ndimage.generate_binary_structure(3, 1)
        np.moveaxis(in_slice, axis, 0)[[0, 2]] = False
        pieces, count = ndimage.label(~mask, in_slice)
        enclosed, slices = np.ones(count + 1, bool), np.moveaxis(pieces, axis, 0)
        enclosed[slices[:, [0, -1]]] = enclosed[slices[:, :, [0, -1]]] = False
        whole |= enclosed[pieces]
    return whole


def pooled(mask: Flags, sizes: Sequence[int], combine: np.ufunc) -> Flags:
    """One value per block of so many voxels. What is left over at the far ends is dropped."""
    for axis, size in enumerate(sizes):
        lead, end = (slice(None),) * axis, mask.shape[axis] // size * size
        mask = reduce(combine, (mask[(*lead, slice(start, end, size))] for start in range(size)))
    return mask


def within(mask: Flags, spacing: Floats, reach: float) -> Flags:
    """Grow by a box that reaches about so many mm along each axis, and at least one voxel along the finest."""
    for axis, count in enumerate(np.rint(np.maximum(reach, spacing.min()) / spacing).astype(int).tolist()):
        if count > 4:
            mask = ndimage.maximum_filter1d(mask, 2 * count + 1, axis)
        for _ in range(count * (count <= 4)):
            mask = dilate(mask, (axis,))
    return mask
