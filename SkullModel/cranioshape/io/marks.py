"""A landmark as files hold it, and what the landmark formats share."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np

from cranioshape.arrays import Floats
from cranioshape.io.conventions import RAS_TO_LPS

_SPACES = {"LPS": np.ones(3), "1": np.ones(3), "RAS": RAS_TO_LPS, "0": RAS_TO_LPS}
MM_PER_UNIT = {"mm": 1.0, "um": 0.001, "µm": 0.001, "cm": 10.0, "m": 1000.0}


@dataclass(frozen=True, eq=False)
class Mark:
    """A `position` of 2 or 3 numbers in LPS and mm, and perhaps its `covariance` (d, d) in mm²."""

    label: str
    position: list[float]
    description: str = ""
    covariance: Floats | None = None

    @property
    def in_space(self) -> list[float]:
        """A point of the plane lies in z = 0."""
        return [*self.position, 0.0][:3]


def signs_of(space: str) -> Floats:
    """The factors (3,) that take a coordinate system to LPS."""
    if (name := str(space).strip().upper()) not in _SPACES:
        raise ValueError(f"the coordinate system {space!r} is neither LPS nor RAS")
    return _SPACES[name]


def mm_per(unit: str) -> float:
    if unit not in MM_PER_UNIT:
        raise ValueError(f"the unit {unit!r} is none of {', '.join(MM_PER_UNIT)}")
    return MM_PER_UNIT[unit]


def position_of(values: Iterable[Any], where: str, scale: Floats | None = None) -> list[float]:
    """Two or three finite numbers; or, with a `scale`, one for each of its factors."""
    counts = (2, 3) if scale is None else (len(scale),)
    try:
        numbers = np.array(values, float)
    except (TypeError, ValueError):
        numbers = np.zeros(0)
    if numbers.ndim != 1 or len(numbers) not in counts or not np.isfinite(numbers).all():
        raise ValueError(f"{where} has {values!r} where {' or '.join(map(str, counts))} numbers belong")
    return (numbers if scale is None else numbers * scale).tolist()
