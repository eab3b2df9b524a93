"""A face over a skull, as a posterior that follows its controls at once and never sinks into the bone."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy.spatial import cKDTree

from cranioshape.arrays import Floats
from cranioshape.geometry.surface import Surface, dot
from cranioshape.head.face.carrying import Ties
from cranioshape.head.face.skull import WholeSkull
from cranioshape.head.face.tissue import BUILD_SHARE, carried, directions_of, tissue_modes
from cranioshape.head.prediction import Prediction
from cranioshape.model.shape import ShapeModel

THINNEST_MM = 1.0
_THINNEST_MEAN_MM = 2.0
_BUILD_LEFT_SD = 0.6  # what a word for the build leaves open
_MOST_SPREAD = 0.35  # of the build, relative to the depth
_FLOOR_MM = 0.4


@dataclass(frozen=True, eq=False)
class Skin:
    """A `neutral` face, whose first mode is the build, and its `depth` to the nearest bone."""

    neutral: Prediction
    depth: Floats

    @classmethod
    def on(cls, face: ShapeModel, mean_skull: Surface, skull: WholeSkull, bone: Floats) -> Skin:
        """`bone` (n, 3) is more of it in the skull's frame, such as teeth, which the skin must cover too."""
        skin, bone = carried(face.mean, mean_skull, skull.surface), np.concatenate([skull.surface.points, bone])
        directions = directions_of(skin)
        skin = _covering(skin, directions, bone)
        ties = Ties.between(face.mean, mean_skull)
        bone_sd = skin.smooth(skull.sd[ties.bone][cKDTree(skin.points[ties.skin]).query(skin.points)[1]], 60)
        modes, rest = tissue_modes(face, bone_sd)
        build, everywhere = BUILD_SHARE**0.5 * face.point_data["depth_sd_mm"], np.ones(len(rest), bool)
        neutral = Prediction(
            skin.moved_to(skull.pose.apply(skin.points)),
            skull.pose.turn(directions),
            np.column_stack([build, modes]).astype(np.float32),
            rest,
            np.full(len(rest), _FLOOR_MM),
            np.zeros(len(rest)),
            everywhere,
            everywhere,
        )
        return cls(neutral, cKDTree(bone, balanced_tree=False).query(skin.points, workers=-1)[0])

    @cached_property
    def _smooth_depth(self) -> Floats:
        return self.neutral.surface.smooth(self.depth, 60)

    def of_build(self, build: float | None) -> Prediction:
        """In SD, or None if it is unknown. Depth is skewed: a heavy face gains more, and varies more."""
        if build is None:
            return self.neutral
        neutral, modes = self.neutral, self.neutral.modes.copy()
        spread = np.minimum(modes[:, 0] / self._smooth_depth, _MOST_SPREAD)
        offsets = modes[:, 0] * np.expm1(build * spread) / spread
        modes *= np.exp(build * spread, dtype=np.float32)[:, None]
        modes[:, 0] *= _BUILD_LEFT_SD
        surface = neutral.surface.moved_to(neutral.surface.points + offsets[:, None] * neutral.normals)
        return replace(neutral, surface=surface, modes=modes)

    def off_bone(self, surface: Surface) -> Surface:
        """A move of the neutral face, slowed smoothly where it would come within `THINNEST_MM` of bone."""
        start, directions = self.neutral.surface.points, self.neutral.normals
        offsets, room = dot(surface.points - start, directions), (self.depth - THINNEST_MM).clip(0.01)
        free = 0.6 * room
        beyond = (-offsets - free).clip(0)
        offsets += beyond - (room - free) * np.tanh(beyond / (room - free))
        return surface.moved_to(start + offsets[:, None] * directions)


def _covering(skin: Surface, directions: Floats, bone: Floats) -> Surface:
    """Lifted in wide, low mounds wherever bone stands out that the smooth field did not follow."""
    for _ in range(4):
        distance, vertex = cKDTree(skin.points).query(bone, distance_upper_bound=8.0, workers=-1)
        near = np.isfinite(distance)
        lift, vertex = np.zeros(len(directions)), vertex[near]
        np.maximum.at(lift, vertex, _THINNEST_MEAN_MM - dot(skin.points[vertex] - bone[near], skin.normals[vertex]))
        if lift.max() < 0.3:
            break
        mound = lift
        for _ in range(25):
            mound = np.maximum(skin.smooth(mound), lift)
        skin = skin.moved_to(skin.points + skin.smooth(mound, 2)[:, None] * directions)
    return skin
