"""Reading an array between its entries. It takes half the time of `ndimage.map_coordinates`."""

import numpy as np
from numpy.lib.stride_tricks import as_strided

from cranioshape.arrays import Floats, Indices


def linear(values: Floats, index: Floats) -> Floats:
    """Interpolate in single precision at `index` (d, ...). Beyond the array, the value at its border holds.

    Any further axis of the values comes first in the result.
    """
    (flat, strides), last, further = _in_memory(values), np.subtract(values.shape, 1), values.shape[len(index) :]
    place, shares = np.zeros(index.shape[1:], np.intp), []
    for position, stride, end in zip(index, strides.tolist(), last.tolist(), strict=False):
        position = position.clip(0, end)
        below = np.floor(position).clip(max=max(end - 1, 0))
        place += below.astype(np.intp) * stride
        shares.append((position - below).astype(np.float32, copy=False))
    corners = np.empty((2,) * len(index) + further + place.shape, np.float32)
    for corner in np.ndindex(corners.shape[: values.ndim]):
        corners[corner] = flat[np.minimum(corner, last) @ strides :].take(place, mode="clip")
    for share in shares:
        corners, upper = corners
        upper -= corners
        upper *= share
        corners += upper
    return corners.copy()


def nearest(values: Floats, index: Floats) -> Floats:
    """The entries nearest to `index` (d, ...), and zero beyond the array."""
    (flat, strides), place = _in_memory(values), np.zeros(index.shape[1:], np.intp)
    inside = np.ones(place.shape, bool)
    for position, stride, size in zip(index, strides.tolist(), values.shape, strict=True):
        inside &= (position >= 0) & (position <= size - 1)
        place += (position + 0.5).astype(np.intp) * stride
    return flat.take(place, mode="clip") * inside


def _in_memory(values: Floats) -> tuple[Floats, Indices]:
    """The memory that an array spans, and its strides in that. `ravel` would copy a whole crop for every look."""
    values = values if min(values.strides) >= 0 else values.copy()
    strides = np.array(values.strides) // values.itemsize
    span = int(strides @ np.subtract(values.shape, 1)) + 1
    return as_strided(values, (span,), (values.itemsize,), writeable=False), strides
