"""The levels of air and soft tissue in a scan of unknown scale, and where its field of view ends."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property
from itertools import product

import numpy as np
from scipy import ndimage
from scipy.spatial import ConvexHull

from cranioshape.arrays import Flags, Floats
from cranioshape.fitting.matching import geman_mcclure_weight
from cranioshape.fitting.samples import NO_PLANES, most_touched
from cranioshape.geometry.morphology import filled, grown, largest_piece, shrunk
from cranioshape.geometry.volume import Volume

AIR_HU, HIGHEST_HU = -500, 3000
SOFT_TISSUE_HU = 20.0  # between fat and muscle
_SAMPLE_MM, _MOST_SAMPLES_ACROSS = 2.5, 128
_SHADING_DEGREE, _SHADING_POINTS = 3, 20_000
_CORTEX, _BONE, _DARK = 2.3, 1.45, 0.55  # relative to soft tissue
_DRY_BONE_HU = 1500.0  # which puts the threshold half-way from air to bone
_SLAB = 32
_SAME_SIDE = np.cos(np.radians(12))


@dataclass(frozen=True, eq=False)
class Tissue:
    """A coarse `sample` of a scan, the level of its `air`, and the voxels that only hold its lowest value."""

    sample: Volume
    air: float
    soft: float
    """The commonest level well above air. In a scan of dry bone, it is the bone's."""
    padding: Flags

    @classmethod
    def of(cls, scan: Volume) -> Tissue:
        strides = np.maximum(np.rint(_SAMPLE_MM / scan.grid.spacing), np.divide(scan.grid.shape, _MOST_SAMPLES_ACROSS))
        sample = scan.strided(strides.clip(1).astype(int))
        values = sample.values.astype(np.float32)
        known = np.isfinite(values)
        lowest = values[known].min() if known.any() else 0.0
        values[~known] = lowest
        padding = values == lowest
        air, top = np.quantile(values[~padding] if not padding.all() else lowest, [0.01, 0.99]).tolist()
        soft = float(values.clip(min=min(air, -1000)).mean())  # padding may lie far below air
        for _ in range(4):
            above = values[values >= min((air + soft) / 2, top)]
            soft = float(np.median(above[:: len(above) // 50_000 + 1]))
        dark = values < air + 0.3 * (soft - air)
        if soft - air <= 0.25 * (top - soft) or (padding & filled(~padding)).sum() > 0.2 * (dark & ~padding).sum():
            air = max(float(lowest), -1000.0)  # the air, that of the sinuses too, has the padding's value
        else:
            air = float(np.median(values[dark & ~padding]))
        return cls(Volume(values, sample.grid), air, soft, padding)

    @cached_property
    def relative(self) -> Floats:
        """With air at 0 and soft tissue at 1."""
        return (self.sample.values - self.air) / max(self.soft - self.air, 1e-30)

    @cached_property
    def shading(self) -> Volume:
        """How the `relative` level of soft tissue varies: a robust polynomial in its logarithm."""
        values = self.relative
        even = np.argwhere(shrunk((values > _DARK) & (values < 2) & ~self.padding, 1))
        even = even[:: len(even) // _SHADING_POINTS + 1]
        powers = np.array(
            [each for each in product(range(_SHADING_DEGREE + 1), repeat=3) if sum(each) <= _SHADING_DEGREE]
        )
        axes = [np.linspace(-1, 1, size)[:, None] ** powers[:, axis] for axis, size in enumerate(values.shape)]
        design = np.prod([axis[index] for axis, index in zip(axes, even.T, strict=True)], axis=0)
        logs, terms = np.log(values[tuple(even.T)]), np.zeros(len(powers))
        for scale in np.geomspace(0.35, 0.12, 8):
            weighted = design.T * geman_mcclure_weight(logs - design @ terms, scale)
            terms = np.linalg.solve(weighted @ design + np.eye(len(terms)), weighted @ logs)
        field = np.einsum("t,it,jt,kt->ijk", terms, *axes, optimize=True)
        fitted = design @ terms
        return Volume(np.exp(field.clip(fitted.min(initial=0), fitted.max(initial=0))), self.sample.grid)

    @cached_property
    def _body(self) -> Flags:
        return filled(largest_piece(grown(self.relative > _DARK, 1)))

    @property
    def is_dry(self) -> bool:
        """Whether it is bone with nothing but air in it."""
        deep = self.relative[shrunk(self._body, 3)]
        return not deep.size or bool(np.mean(deep < _DARK / 2) > 0.7)

    @property
    def shows_bone_bright(self) -> bool:
        """A little under the skin, a CT is at most 5 % dark and an MR of the head at least 20 %."""
        values = self.relative / self.shading.values
        under = values[shrunk(self._body, 3) & ~shrunk(self._body, 8)]
        return bool(under.size and np.mean(under < _DARK) < 0.14 and np.mean(under > _BONE) > 0.01)

    @property
    def is_hounsfield(self) -> bool:
        """Whether air is near -1000, and soft tissue near 0 all over."""
        if not -1100 < self.air < -900:
            return False
        if self.soft > 300 and self.is_dry:
            return True
        levels = self.air + (self.soft - self.air) * self.shading.values[np.abs(self.relative - 1) < 0.3]
        low, high = np.quantile(levels, [0.02, 0.98]) if levels.size else (np.nan, np.nan)
        return bool(low > -220 and high < 190 and abs(self.soft) < 130)

    def unclipped(self) -> Tissue:
        """A window that cuts off the dark end brings air close to soft tissue. The bright end then gives the scale."""
        dense = self.relative[self.relative > _BONE]
        if self.is_dry or not dense.size or self.air > self.sample.values.min():
            return self
        contrast = (np.quantile(dense, 0.95) - 1) * (self.soft - self.air) / (_CORTEX - 1)
        return replace(self, air=min(self.air, float(self.soft - contrast)))

    def in_hounsfield(self, scan: Volume) -> Volume:
        """A scan, or a crop of it, with air at -1000 and soft tissue at its usual value all over."""
        if self.is_dry:
            gain = Volume(np.full_like(self.relative, _DRY_BONE_HU + 1000), self.sample.grid)
        else:
            gain = Volume((SOFT_TISSUE_HU + 1000) / self.shading.values, self.sample.grid)
        values = np.empty(scan.grid.shape, np.int16)
        for start in range(0, len(values), _SLAB):
            box = (slice(start, min(start + _SLAB, len(values))), *(slice(0, size) for size in values.shape[1:]))
            slab = scan.crop(box)
            relative = (np.nan_to_num(slab.values.astype(np.float32), nan=self.air) - self.air) / (self.soft - self.air)
            values[box] = (relative * gain.resampled(slab.grid).values - 1000).clip(-1000, HIGHEST_HU)
        return Volume(values, scan.grid)

    def sides(self) -> Floats:
        """Planes (k, 4) at which padding cuts through bone, as around the cylinder of a cone beam."""
        grid, outside = self.sample.grid, self.padding & ~filled(~self.padding)
        cut = grid.to_world(np.argwhere(grown(outside, 1) & (self.relative > _BONE)))
        if len(cut) < 10:
            return NO_PLANES
        rim = grid.to_world(np.argwhere(~outside & ndimage.binary_dilation(outside, border_value=1)))
        planes = ConvexHull(rim, qhull_options="QJ").equations
        touch = cut @ planes[:, :3].T + planes[:, 3] > -grid.spacing.max()
        return most_touched(planes, touch.sum(0), 4, _SAME_SIDE)
