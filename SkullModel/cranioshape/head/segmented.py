"""A skull whose bones have names, whatever the scan that it came from."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from cranioshape.arrays import Floats, Indices
from cranioshape.fitting.target import Solid
from cranioshape.geometry.surface import Surface, dot
from cranioshape.geometry.volume import Volume
from cranioshape.head.blocks import Nearness
from cranioshape.head.bone import Bone
from cranioshape.head.defects import Hole
from cranioshape.head.estimate import Estimate
from cranioshape.head.reference import BONES
from cranioshape.head.segments import HARDWARE, THIN_BONE, value_of


@dataclass(frozen=True, eq=False)
class Segmented:
    """`labels` hold the values of `SEGMENTS`. `solid`, on the same grid, is all of them but hardware.

    `parts` are the cranium and, if the scan has one, the mandible.
    """

    labels: Volume
    solid: Solid
    parts: list[Estimate]
    holes: list[Hole]
    quality: dict[str, float]
    doubts: list[str]
    left_out: float = 0.0
    """The mm³ of solid, loose pieces near the skull that got no name."""
    rim_covered: bool = False

    def surface(self, bone: Bone) -> tuple[Surface, dict[str, Floats]]:
        """The closed surface of the solid, and each point's `sd_mm` and `segment`."""
        surface, cranium = self.solid.field.pad(0).isosurface(self.solid.level), self.parts[0]
        # A vertex lies on the edge between two voxels, of which one is the bone's.
        index = self.labels.grid.to_index(surface.points)
        last = np.subtract(self.labels.grid.shape, 1)
        ends = (end.astype(np.intp).clip(0, last) for end in (index + 1e-6, np.ceil(index - 1e-6)))
        segment = np.maximum(
            *(np.where((end := self.labels.values[tuple(at.T)]) == HARDWARE.value, 0, end) for at in ends)
        )
        sd = bone.noise_on(surface).astype(np.float32)
        if (filled := segment == THIN_BONE.value).any():
            sd[filled] = cranium.sd[Nearness(cranium.surface)(surface.points[filled])[0]].clip(1.0)
        if bone.kind == "mr":  # the voxels were cut from the fitted tables, and their steps mean nothing
            vertex, gap = Nearness(cranium.surface)(surface.points)
            normals, wall = cranium.surface.normals[vertex], cranium.model.point_data["wall"][vertex]
            on_table = wall & (np.abs(gap) < 0.8) & (dot(normals, surface.normals) > 0.6)
            surface = surface.moved_to(surface.points - (gap * on_table)[:, None] * normals)
        return surface, {"sd_mm": sd, "segment": segment}


def segment_values(parts: Sequence[Estimate]) -> Indices:
    """For each vertex of the parts in turn, the value of its bone's segment."""
    by_side = np.array([[value_of(bone, left) for bone in BONES] for left in (False, True)], np.uint8)
    models = [part.model for part in parts]
    return np.concatenate([by_side[(model.mean.points[:, 0] > 0) * 1, model.point_data["bone"]] for model in models])
