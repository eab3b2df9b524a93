"""The choices of an implant's design. Nothing heavy is imported, so a panel or `--help` can read the defaults."""

import math
from dataclasses import dataclass
from numbers import Real
from typing import Any

from cranioshape.errors import InputError

RANGES_MM = {
    "thickness_mm": (1.0, 15.0),
    "minimum_thickness_mm": (0.0, 15.0),
    "clearance_mm": (0.1, 3.0),  # less is within the error of the distance fields
    "hole_diameter_mm": (1.5, 10.0),  # a narrower hole is not round on the lattice
    "hole_spacing_mm": (3.0, 100.0),
    "hole_margin_mm": (2.0, 50.0),
    "temporal_bulk_mm": (0.0, 15.0),
    "flatten_mm": (0.0, 20.0),
}
_OPTIONAL = "thickness_mm", "hole_diameter_mm"


@dataclass(frozen=True, kw_only=True)
class Design:
    """How an implant is to be made. Thickness, holes, bulk and flattening apply to the vault only."""

    thickness_mm: float | None = None
    """A constant thickness under the outer surface, or None for that of the predicted bone."""
    minimum_thickness_mm: float = 2.0
    """Where the predicted bone is thinner, the implant grows inward. A rim that bone leaves less room stays thinner."""
    clearance_mm: float = 0.3
    """The least distance to bone, in place and on the way in."""
    remove_undercuts: bool = True
    direction: tuple[float, float, float] | None = None
    """Which way the implant moves as it goes in, in LPS; None for the way that loses least of it."""
    hole_diameter_mm: float | None = None
    """Of the drainage holes, or None for no holes."""
    hole_spacing_mm: float = 15.0
    """From centre to centre."""
    hole_margin_mm: float = 8.0
    """From a hole's edge to the rim."""
    temporal_bulk_mm: float = 0.0
    """The height of a swelling over the temporal fossa, to make up for wasted muscle."""
    flatten_mm: float = 0.0
    """How far the top of the implant's dome is lowered, for a scalp that has shrunk."""

    def __post_init__(self) -> None:
        for name, (low, high) in RANGES_MM.items():
            value = getattr(self, name)
            if value is None and name in _OPTIONAL:
                continue
            if not (_is_number(value) and low <= value <= high):
                words = name.removesuffix("_mm").replace("_", " ").replace("flatten", "flattening")
                raise InputError(f"The {words} must be from {low:g} to {high:g} mm, not {value!r}.")
            object.__setattr__(self, name, float(value))
        if not isinstance(self.remove_undercuts, bool):
            raise InputError(f"remove_undercuts must be True or False, not {self.remove_undercuts!r}.")
        if self.thickness_mm is not None and self.thickness_mm < self.minimum_thickness_mm:
            raise InputError(
                f"The thickness of {self.thickness_mm:g} mm is below the minimum thickness of "
                f"{self.minimum_thickness_mm:g} mm. Change one of them."
            )
        if self.hole_diameter_mm is not None and self.hole_spacing_mm < 2 * self.hole_diameter_mm:
            raise InputError(f"Holes of {self.hole_diameter_mm:g} mm need a spacing of at least twice that.")
        if self.direction is not None:
            if not self.remove_undercuts:
                raise InputError("An insertion direction has no effect if undercuts are kept. Leave out one of them.")
            object.__setattr__(self, "direction", _as_direction(self.direction))


def _is_number(value: Any) -> bool:
    return isinstance(value, Real) and not isinstance(value, bool) and math.isfinite(value)


def _as_direction(given: Any) -> tuple[float, ...]:
    try:
        parts = tuple(given)
    except TypeError:
        parts = ()
    if len(parts) != 3 or not all(map(_is_number, parts)) or not 0 < math.hypot(*parts) < math.inf:
        raise InputError("The insertion direction must be three finite numbers in LPS that are not all zero.")
    return tuple(map(float, parts))
