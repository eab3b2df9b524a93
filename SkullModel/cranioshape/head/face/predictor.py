"""The one interface of the default predictor and of learned ones: from a whole skull to its skin."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy.spatial import cKDTree

from cranioshape.arrays import Floats
from cranioshape.errors import InputError
from cranioshape.geometry.surface import Surface
from cranioshape.head.face.carrying import Ties
from cranioshape.head.face.covering import covering
from cranioshape.head.face.prior import FacePrior
from cranioshape.head.face.relation import Relation
from cranioshape.head.face.skin import Modes, Skin
from cranioshape.head.face.skull import WholeSkull
from cranioshape.head.face.tissue import tissue_modes
from cranioshape.model.shape import ShapeModel

_SPREADS = 1e-3, 0.35  # of the build, relative to the depth


@dataclass(frozen=True, eq=False)
class FacePredictor:
    """The mean `face` on the mean skull, and the `relation` by which some heads were found to depart from it.

    `info` says where it came from and on what terms.
    """

    face: ShapeModel
    info: dict[str, Any]
    relation: Relation | None = None

    @property
    def attributes(self) -> dict[str, list[float]]:
        """Those that it has learned, each with the range of its heads."""
        return self.info.get("attributes", {})

    def skin_on(self, mean_skull: Surface, skull: WholeSkull, bone: Floats, prior: FacePrior | None = None) -> Skin:
        """`bone` (n, 3) is more of it in the skull's frame, such as teeth, which the skin must cover too."""
        face, ties = self.face, Ties.between(self.face.mean, mean_skull)
        if prior is not None and not prior.suits(face):
            raise InputError("The face prior was prepared for another predictor. Give both to load_face_prior.")
        skin = ties.carried(face.mean, mean_skull, skull.surface)
        under = ties.bone[cKDTree(face.mean.points[ties.skin]).query(face.mean.points)[1]]
        depth_sd, free_sd = face.point_data["depth_sd_mm"], face.point_data["free_sd_mm"]
        free_sd = free_sd if prior is None else np.sqrt((free_sd**2 - prior.variance).clip(0))

        learned = self.relation and self.relation.on(mean_skull, skull.surface)
        share = learned.generic if learned else 1
        modes = tissue_modes(face, share * depth_sd, share * free_sd, face.mean.smooth(skull.sd[under], 60))
        effects, expected, root = np.zeros((len(skin.points), 3, 0)), np.zeros(0), np.zeros((0, 0))
        if learned:
            skin, modes = skin.moved_to(skin.points + learned.departure), modes.plus(learned.residuals)
            modes = replace(modes, rest=np.hypot(modes.rest, learned.rest))
            modes = _build_first(modes, face.mean.areas * depth_sd)
            effects, expected, root = learned.effects, learned.expected, learned.root

        bone = np.concatenate([skull.surface.points, bone])
        skin = covering(skin, modes.directions, bone)
        if prior is not None:
            modes, effects = prior.modes_for(modes), prior.taken_over(effects)
            skin = covering(prior.given(skin), modes.directions, bone)
        depth = cKDTree(bone, balanced_tree=False).query(skin.points, workers=-1)[0]
        spread = (modes.along[:, 0] / skin.smooth(depth, 60)).clip(*_SPREADS)
        placed = skin.moved_to(skull.pose.apply(skin.points))
        return Skin(placed, modes.plus(effects).turned(skull.pose), depth, spread, expected, root)


def _build_first(modes: Modes, weights: Floats) -> Modes:
    """The same spread, with a first mode that holds all the variance of a weighted mean of the depth."""
    way = weights.astype(np.float32) @ modes.along
    way /= np.linalg.norm(way)
    build = modes.along @ way
    return replace(modes, along=np.column_stack([build, modes.along - np.outer(build, way)]))
