"""Whether a series is in Hounsfield units or in grey values of its own, and the array that holds them unharmed."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from cranioshape.arrays import Floats
from cranioshape.io.dicom_headers import Header

LOWEST_HU = -1024  # air, and all that a scanner writes below it for what it did not see
_HIGHEST_HU = np.iinfo(np.int16).max
_BELOW_NOISE_HU = -1500  # the noise of air stays above this, even with a sharp kernel
_MOST_BELOW, _MOST_ABOVE = 0.1, 0.001  # of the pixels; streaks from metal reach far down, but nothing reaches so far up


@dataclass(frozen=True)
class Scale:
    dtype: type[np.number]
    background: float
    """For padding, and for what was not scanned."""
    is_hounsfield: bool = False

    def limited(self, values: Floats) -> Floats:
        return values.clip(LOWEST_HU, _HIGHEST_HU) if self.is_hounsfield else values


def scale_of(headers: Sequence[Header], sample: Floats) -> Scale:
    """`sample` is a few of the slices, rescaled, with NaN for padding."""
    values = sample[~np.isnan(sample)]
    frames = [frame for header in headers for frame in header.frames]
    is_unsigned = not any(header.is_signed for header in headers)
    lacks_air = is_unsigned and all(frame.slope > 0 and frame.intercept >= 0 for frame in frames)
    if headers[0].kind != "mr" and not lacks_air and not _overflows(values):
        return Scale(np.int16, LOWEST_HU, is_hounsfield=True)
    is_stored = is_unsigned and all((frame.slope, frame.intercept) == (1, 0) for frame in frames)
    fits = is_stored and all(header.bits <= 16 for header in headers)
    return Scale(np.uint16 if fits else np.float32, float(values.min()) if values.size else 0.0)


def _overflows(values: Floats) -> bool:
    """Whether Hounsfield units' limits would cut into the scan. One value beyond may be undeclared padding."""
    for beyond, most in ((values < _BELOW_NOISE_HU, _MOST_BELOW), (values > _HIGHEST_HU, _MOST_ABOVE)):
        counts = np.unique(values[beyond], return_counts=True)[1]
        if counts.sum() - counts.max(initial=0) > most * values.size:
            return True
    return False
