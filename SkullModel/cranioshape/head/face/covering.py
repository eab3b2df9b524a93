"""Keeping a mean face outside the bone."""

import numpy as np
from scipy.spatial import cKDTree

from cranioshape.arrays import Floats
from cranioshape.geometry.surface import Surface, dot

_THINNEST_MEAN_MM, _REACH_MM = 2.0, 8.0
_FACING = 0.3  # the inside of a lip or a lid faces the bone, and need not cover it


def covering(skin: Surface, directions: Floats, bone: Floats) -> Surface:
    """Lifted in wide, low mounds wherever some of the `bone` (n, 3) stands out that a smooth field did not follow."""
    outer = np.flatnonzero(dot(skin.normals, directions) > _FACING)
    for _ in range(4):
        tree = cKDTree(skin.points[outer], balanced_tree=False)
        distance, vertex = tree.query(bone, distance_upper_bound=_REACH_MM, workers=-1)
        near = np.isfinite(distance)
        lift, vertex, bone = np.zeros(len(directions)), outer[vertex[near]], bone[near]
        np.maximum.at(lift, vertex, _THINNEST_MEAN_MM - dot(skin.points[vertex] - bone, skin.normals[vertex]))
        if lift.max() < 0.3:
            break
        mound = lift
        for _ in range(25):
            mound = np.maximum(skin.smooth(mound), lift)
        skin = skin.moved_to(skin.points + skin.smooth(mound, 2)[:, None] * directions)
    return skin
