"""A titanium mesh is thinner than a voxel, and may be no brighter than bone. Its shape gives it away."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from cranioshape.arrays import Flags, Floats
from cranioshape.geometry.surface import Surface
from cranioshape.geometry.volume import Volume
from cranioshape.head.anatomy import Anatomy
from cranioshape.head.survey import Survey

_ALONG_MM = np.arange(-14, 9, 0.4)
_DENSE_HU = 550  # above streaks
_THICK_WALL_MM, _LEAST_SHEET_MM2 = 5.5, 100.0


@dataclass(frozen=True, eq=False)
class Wall:
    """Per vertex, along its normal through the outer wall: the `peak` in HU, and the `extent` of what is dense, in mm.

    A `lone` vertex has just one thin layer, at the outer table. An `empty` one has none.
    """

    peak: Floats
    extent: Floats
    lone: Flags
    empty: Flags
    cortex: float
    """The patient's own compact bone, in HU."""

    @classmethod
    def of(cls, anatomy: Anatomy, field: Volume, survey: Survey) -> Wall:
        points, normals = survey.fit.points, survey.fit.normals
        read = anatomy.wall & ~anatomy.inner & survey.target.scanned(points, 3.0)
        lines = field.at(points[read, None] + _ALONG_MM[:, None] * normals[read, None])
        peak, extent, height = np.zeros((3, len(points)))
        peak[read], height[read] = lines.max(1), _ALONG_MM[lines.argmax(1)]
        dense = lines > np.maximum(0.3 * peak[read], _DENSE_HU)[:, None]
        extent[read] = (_ALONG_MM[-1 - dense[:, ::-1].argmax(1)] - _ALONG_MM[dense.argmax(1)] + 0.4) * dense.any(1)
        thin = extent < 1.6 + 1.1 * np.linalg.norm(normals @ field.grid.steps.T, axis=1)
        lone = read & thin & (extent > 0) & (height > -np.maximum(anatomy.thickness / 2, 2))
        sound = peak[read & ~thin]
        return cls(peak, extent, lone, read & (extent == 0), float(np.quantile(sound, 0.75)) if len(sound) else 1500.0)

    def sheet(self, anatomy: Anatomy, shape: Surface, metal: float) -> Flags:
        """The vertices under a mesh. It is wide, unlike the lip of a cut; and bright, or framed by far thicker bone."""
        sheet, open_ = np.zeros(len(self.peak), bool), self.lone | self.empty
        telling = self.lone & ((anatomy.thickness > _THICK_WALL_MM) | (self.peak > metal))
        inside = ~shape.grow(~open_)
        patches = shape.patches(inside)
        for patch in np.flatnonzero(np.bincount(patches[inside], (shape.areas * telling)[inside]) > _LEAST_SHEET_MM2):
            here = patches == patch
            frame = shape.grow(here, 4) & ~shape.grow(here, 2) & (self.peak > 0)
            framed = frame.any() and np.median(self.extent[frame]) > 2.2 * np.median(self.extent[here & telling])
            if self.lone[here].mean() > 0.4 and (framed or np.median(self.peak[here & telling]) > metal):
                sheet |= shape.grow(here, 2) & open_
        return sheet
