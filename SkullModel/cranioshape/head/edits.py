"""What a surgeon marks on a skull, in LPS mm."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from cranioshape.arrays import Floats
from cranioshape.checks import as_numbers
from cranioshape.errors import InputError
from cranioshape.geometry.surface import Surface, unit
from cranioshape.geometry.volume import Volume

WIDEST_MARGIN_MM = 30.0


@dataclass(frozen=True, eq=False, init=False)
class Outline:
    """A closed curve on the bone's outer surface, as straight steps through `points` (n, 3).

    It stands for the wall within it, right through.
    """

    points: Floats

    def __init__(self, points: ArrayLike) -> None:
        points = as_numbers(points, "outline's points")
        if points.ndim != 2 or points.shape[1] != 3 or len(points) < 3:
            raise InputError(f"An outline needs three or more points (n, 3), not {points.shape}.")
        object.__setattr__(self, "points", points)


@dataclass(frozen=True, eq=False, init=False)
class Resection:
    """The part of a mandible between two `planes`, each a point near the bone and a normal, and a margin beyond each.

    With one plane it is all that lies on the side to which the normal points, up to the condyle.
    """

    planes: Floats
    margin_mm: float

    def __init__(self, *planes: ArrayLike, margin_mm: float = 0.0) -> None:
        given = as_numbers(list[Any](planes), "resection's planes")
        if given.shape not in ((1, 2, 3), (2, 2, 3)) or not given[:, 1].any(1).all():
            raise InputError("A resection needs one or two planes, each a point and a normal that is not zero.")
        if not 0 <= margin_mm <= WIDEST_MARGIN_MM:
            raise InputError(f"A resection's margin must be from 0 to {WIDEST_MARGIN_MM:g} mm, not {margin_mm}.")
        object.__setattr__(self, "planes", np.stack([given[:, 0], unit(given[:, 1])], axis=1))
        object.__setattr__(self, "margin_mm", float(margin_mm))


Mark = Outline | Resection | Volume | Surface
"""A `Volume` is a mask, and a `Surface` stands for what it encloses."""


@dataclass(frozen=True, eq=False)
class Edits:
    """Marks by name: of `defects`, of bone to `replace`, and of `displaced` pieces."""

    defects: dict[str, Mark]
    replace: dict[str, Mark]
    displaced: dict[str, Mark]

    @property
    def names(self) -> list[str]:
        return [*self.defects, *self.replace, *self.displaced]
