"""Measuring a designed implant along the normals of the anatomical outer surface."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from cranioshape.arrays import Flags, Floats
from cranioshape.geometry.volume import Volume
from cranioshape.head.design.patch import Patch

WIDEST_GAP_MM = 2.0  # beyond the clearance; about the kerf of a craniotome, which heals
_THICKEST_MM = 50.0  # a mandible, from its crest to its lower border
_ABOVE_MM = 1.0


@dataclass(frozen=True, eq=False)
class Gauge:
    """For each site of a patch, in mm: the depth of the `entry` into the implant, and its `thickness` from there.

    Where the implant has left the surface, the thickness is zero.
    """

    entry: Floats
    thickness: Floats

    @classmethod
    def of(cls, field: Volume, patch: Patch, bulk: Floats) -> Gauge:
        step, points = float(field.grid.spacing.min()), patch.points
        entry, leaving = np.full((2, len(points)), np.nan)
        depth, before, going = -bulk - _ABOVE_MM, np.full(len(points), -1.0), np.arange(len(points))
        while len(going):
            value = field.at(points[going] - depth[going, None] * patch.normals[going])
            crossed = (value > 0) != (before[going] > 0)
            place = depth[going] - step * value / np.where(crossed, value - before[going], 1)
            entry[going[crossed & (value > 0)]] = place[crossed & (value > 0)]
            ended = (crossed & (value <= 0)) | ((value > 0) & (depth[going] > _THICKEST_MM))
            leaving[going[ended]] = place[ended]
            before[going] = value
            depth[going] += step
            going = going[~ended & ((value > 0) | (depth[going] < WIDEST_GAP_MM + step))]
        return cls(np.nan_to_num(entry), np.nan_to_num(leaving - entry))

    def is_open(self, patch: Patch, clearance: float) -> Flags:
        """The sites that the implant does not cover, other than in a narrow gap along the rim."""
        return (self.thickness == 0) & (patch.from_edge > clearance + WIDEST_GAP_MM)
