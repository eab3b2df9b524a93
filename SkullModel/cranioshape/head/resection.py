"""Which part of a mandible lies between two planes. A plane would cut the other side too, so each cuts only once."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from cranioshape.arrays import Flags, Floats, Indices
from cranioshape.errors import InputError
from cranioshape.geometry.surface import Surface, dot

_FARTHEST_MM = 25.0  # from a plane's point to the bone


@dataclass(frozen=True, eq=False)
class Resected:
    """The `vertices` of a `surface` between the rings of its `cuts`. The normals of the `planes` point at them."""

    name: str
    surface: Surface
    condyles: Indices
    planes: Floats
    cuts: list[Flags]
    vertices: Flags

    @classmethod
    def between(cls, name: str, surface: Surface, condyles: Indices, planes: Floats) -> Resected:
        (origins, normals), jaw = planes.swapaxes(0, 1), (bones := surface.patches()) == bones[condyles[0]]
        heights = dot(surface.points[:, None] - origins, normals).T
        cuts = [_cut(name, surface, jaw, condyles, *plane) for plane in zip(heights, origins, strict=True)]
        patches, borders = surface.patches(jaw & ~np.any(cuts, axis=0)), [surface.grow(cut) & ~cut for cut in cuts]
        if len(cuts) == 1:
            between = np.unique(patches[borders[0] & (heights[0] > 0)])
        else:
            between = np.intersect1d(patches[borders[0]], patches[borders[1]])
        if not len(between := between[between >= 0]):
            raise InputError(f"No bone lies between the planes of {name}. Each must cut right through the mandible.")
        gaps = [np.linalg.norm(surface.points[patches == patch].mean(0) - origins.mean(0)) for patch in between]
        vertices = patches == between[np.argmin(gaps)]
        sides = [[np.sign(height[border & vertices].mean())] for height, border in zip(heights, borders, strict=True)]
        return cls(name, surface, condyles, np.stack([origins, normals * sides], axis=1), cuts, vertices)

    def widened(self, margin: float) -> Resected:
        """With each plane moved outward along its normal."""
        if not margin:
            return self
        origins, normals = self.planes.swapaxes(0, 1)
        middles = np.array([self.surface.points[cut].mean(0) for cut in self.cuts])
        middles -= (dot(middles - origins, normals) + margin)[:, None] * normals
        name = f"{self.name}, once moved by the margin,"
        return self.between(name, self.surface, self.condyles, np.stack([middles, normals], axis=1))


def _cut(name: str, surface: Surface, jaw: Flags, condyles: Indices, heights: Floats, origin: Floats) -> Flags:
    """The ring of vertices at which a plane parts the mandible nearest to its point."""
    crossing = jaw & surface.grow(heights > 0) & surface.grow(heights <= 0)
    gaps, rings = np.where(crossing, np.linalg.norm(surface.points - origin, axis=1), np.inf), surface.patches(crossing)
    if gaps.min() > _FARTHEST_MM:
        raise InputError(f"A plane of {name} misses the mandible. Put its centre on the bone.")
    cut = rings == rings[gaps.argmin()]
    # A plane that only shaves the chin would leave all the other side between the two.
    if np.ptp(surface.patches(jaw & ~cut)[condyles]) == 0:
        raise InputError(f"A plane of {name} does not cut right through the mandible. Turn it to lie across the bone.")
    return cut
