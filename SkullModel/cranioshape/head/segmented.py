"""A skull whose bones have names, whatever the scan that it came from."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from cranioshape.arrays import Flags, Indices
from cranioshape.fitting.target import Solid
from cranioshape.geometry.volume import Volume
from cranioshape.head.defects import Hole
from cranioshape.head.estimate import Estimate
from cranioshape.head.reference import BONES
from cranioshape.head.segments import value_of


@dataclass(frozen=True, eq=False)
class Segmented:
    """`labels` hold the values of `SEGMENTS`. `solid`, on the same grid, is all of them but hardware.

    `parts` are the cranium and, if the scan has one, the mandible. `lost` are the cranium's vertices over `holes`.
    """

    labels: Volume
    solid: Solid
    parts: list[Estimate]
    holes: list[Hole]
    lost: Flags
    quality: dict[str, float]
    doubts: list[str]


def segment_values(parts: Sequence[Estimate]) -> Indices:
    """For each vertex of the parts in turn, the value of its bone's segment."""
    by_side = np.array([[value_of(bone, left) for bone in BONES] for left in (False, True)], np.uint8)
    models = [part.model for part in parts]
    return np.concatenate([by_side[(model.mean.points[:, 0] > 0) * 1, model.point_data["bone"]] for model in models])
