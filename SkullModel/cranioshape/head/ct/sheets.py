"""A titanium mesh is thinner than a voxel, and may be no brighter than bone. Its shape gives it away."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from scipy.spatial import cKDTree

from cranioshape.arrays import Flags, Floats
from cranioshape.fitting.registration import Fit
from cranioshape.geometry.surface import Surface, dot
from cranioshape.geometry.volume import Volume
from cranioshape.head.anatomy import Anatomy
from cranioshape.head.survey import Survey

_ALONG_MM = np.arange(-14, 9, 0.4)
_DENSE_HU, _UNDER_FAT_HU = 550, -160  # above streaks; air, even if a window has cut it off
_THICK_WALL_MM, _BASE_MM = 5.5, -40.0
_LEAST_BRIGHT_MM2, _LEAST_DIM_MM2 = 80.0, 200.0


@dataclass(frozen=True, eq=False)
class Wall:
    """Per vertex, along its normal through the outer wall: the `peak` in HU, its `height`, and the `extent` of
    what is dense, in mm.

    A `lone` vertex has just one thin layer, at the outer table. An `empty` one has none.
    """

    peak: Floats
    height: Floats
    extent: Floats
    lone: Flags
    empty: Flags
    over_air: Flags
    cortex: float
    """The patient's own compact bone, in HU."""

    @classmethod
    def of(cls, anatomy: Anatomy, field: Volume, survey: Survey) -> Wall:
        points, normals = survey.fit.points, survey.fit.normals
        read = anatomy.wall & ~anatomy.inner & survey.target.scanned(points, 3.0)
        lines = field.along(points[read], normals[read], _ALONG_MM)
        peak, extent, height = np.zeros((3, len(points)))
        peak[read], height[read] = lines.max(1), _ALONG_MM[lines.argmax(1)]
        dense = lines > np.maximum(0.3 * peak[read], _DENSE_HU)[:, None]
        extent[read] = (_ALONG_MM[-1 - dense[:, ::-1].argmax(1)] - _ALONG_MM[dense.argmax(1)] + 0.4) * dense.any(1)
        # A sheet looks about twice as wide as the scanner makes an edge. A voxel's size alone may understate that.
        flank = [_ALONG_MM[-1 - (lines > share * peak[read, None])[:, ::-1].argmax(1)] for share in (0.8, 0.2)]
        blur = float(np.quantile(np.subtract(*flank[::-1])[dense.any(1)], 0.3)) if dense.any() else 0.0
        thin = extent < np.maximum(1.6 + 1.1 * np.linalg.norm(normals @ field.grid.steps.T, axis=1), 0.9 + 2 * blur)
        lone = read & thin & (extent > 0) & (height > -np.maximum(anatomy.thickness / 2, 2))
        over_air = np.zeros_like(read)
        over_air[read] = ((lines < _UNDER_FAT_HU) & (height[read, None] > _ALONG_MM)).any(1)
        sound = peak[read & ~thin]
        return cls(
            peak,
            height,
            extent,
            lone,
            read & (extent == 0),
            over_air,
            float(np.quantile(sound, 0.75)) if len(sound) else 1500.0,
        )

    def sheet(self, anatomy: Anatomy, shape: Surface, metal: float) -> Flags:
        """The vertices under a mesh. It is wide, unlike the lip of a cut; and bright, or framed by far thicker bone."""
        sheet, open_ = np.zeros(len(self.peak), bool), shape.smooth((self.lone | self.empty) * 1.0, 2)
        bright, inside = self.lone & (self.peak > metal), open_ > 0.75
        # The front of a sinus and the floor of the base are thin sheets too.
        thin = self.lone & (anatomy.thickness > _THICK_WALL_MM) & ~self.over_air
        x, y, z = shape.points.T
        thin &= (z > _BASE_MM) & ~((np.abs(x) < 25) & (y < 0) & (z < 5))
        patches, weights = (
            shape.patches(inside),
            shape.areas * np.maximum(bright / _LEAST_BRIGHT_MM2, thin / _LEAST_DIM_MM2),
        )
        for patch in np.flatnonzero(np.bincount(patches[inside], weights[inside]) > 1):
            here = patches == patch
            telling, rim = here & (bright | thin), shape.grow(here, 4) & ~here
            frame = rim & ~shape.grow(here, 2) & (self.peak > 0)
            framed = frame.any() and np.median(self.extent[frame]) > 2.2 * np.median(self.extent[telling])
            # Blur may dim a mesh to the level of bone, but not where it overlaps some.
            flanged = np.median(self.peak[telling]) > 0.9 * self.cortex and np.mean(self.peak[rim] > metal) > 0.05
            if self.lone[here].mean() > 0.4 and (framed or flanged or bright[telling].mean() > 0.5):
                sheet |= shape.grow(here, 2) & (open_ > 0.3) & ((open_ > 0.6) | self.lone | self.empty)
        return self._spread(anatomy, shape, sheet) if sheet.any() else sheet

    def _spread(self, anatomy: Anatomy, shape: Surface, sheet: Flags) -> Flags:
        """Streaks widen a mesh in places. It goes on for as long as it stays about as thin, with no wall beneath."""
        widest = np.minimum(1.5 * np.median(self.extent[sheet & self.lone]), 0.6 * anatomy.thickness)
        alike = (self.extent > 0) & (self.extent < widest) & (self.height > -anatomy.thickness / 2)
        wide = ~shape.grow(shape.smooth((alike | sheet) * 1.0, 2) < 0.6)
        patches = shape.patches(wide)
        return sheet | (shape.grow(wide & np.isin(patches, patches[sheet & wide]), 2) & alike)

    def too_bright(self, anatomy: Anatomy) -> Flags:
        """Thinner than the wall should be, yet as bright as the patient's thickest bone, in spite of the blur."""
        thin = self.lone | ((self.extent < 0.6 * anatomy.thickness) & (self.peak > 1.15 * self.cortex))
        return thin & (self.peak > self.cortex) & (anatomy.thickness > _THICK_WALL_MM - 0.5)

    def voxels(self, sheet: Flags, fit: Fit, field: Volume) -> Flags:
        """Those of the one layer over the sheet's vertices, and not the cut face or the streaks beneath it."""
        lone, normals = sheet & (self.extent > 0), fit.normals
        lone &= self.extent < 1.5 * np.median(self.extent[sheet & self.lone])
        sheet = sheet & fit.shape.grow(lone, 2)
        layer = fit.points[sheet] + fit.shape.smooth_among(self.height, lone, 2)[sheet, None] * normals[sheet]
        index = np.nonzero(field.values > _DENSE_HU)
        points = field.grid.to_world(np.column_stack(index))
        distance, nearest = cKDTree(layer).query(points, distance_upper_bound=2.6, workers=-1)
        nearest = np.minimum(nearest, len(layer) - 1)
        height = np.abs(dot(points - layer[nearest], normals[sheet][nearest]))
        found = np.zeros(field.values.shape, bool)
        found[index] = np.isfinite(distance) & (height < np.median(self.extent[lone]) / 2 + 0.4)
        return found
