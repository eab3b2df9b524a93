"""Changes to the contour of a vault: a flatter dome, and bulk over the temple. Both fade to nothing at the rim."""

from dataclasses import replace

import numpy as np
from scipy.spatial.distance import cdist

from cranioshape.arrays import Floats
from cranioshape.geometry.surface import dot, spread, unit
from cranioshape.gp.fields import in_blocks
from cranioshape.head.design.fields import tree_of
from cranioshape.head.design.patch import Patch
from cranioshape.head.implant import Implant
from cranioshape.head.plan import Plan

# The middle of the fossa, as a blend of landmarks: behind and below the pterion, where a wasted muscle shows most.
_FOSSA = {"pterion": 0.7, "zygion": 0.15, "porion": 0.15}
_FOSSA_RADII_MM = np.array([45.0, 55.0, 50.0])  # sideways, from front to back, and upward: about the muscle's fan
_BULK_FADE_MM = 15.0
_LEAST_BUMP = 0.3  # an implant that only grazes the fossa gets less than the full height
_RIM_SITE_MM = 3.0


def flattened(implant: Implant, patch: Patch, depth: float) -> tuple[Implant, float]:
    """Lower both tables by `depth` mm at the top of the dome. Also gives the depth used: it stops short of a hollow.

    Over a round rim, w = 1 / sum(1 / r²) is a paraboloid like the dome itself. The drop is `depth` w², which leaves
    the slope at the rim as it is, and makes the top flat when it is half the dome's height.
    """
    if not patch.edge.any():
        return implant, 0.0
    points, axis = implant.shell.points, unit(patch.facing)
    # The inner table moves as the outer one over it, so the thickness stays.
    over = tree_of(patch.points).query(points, eps=0.1)[1]
    lifted = points + dot(patch.points[over] - points, patch.normals[over])[:, None] * patch.normals[over]
    bump = _soft_distance(lifted, _rim(patch), 2) ** 2
    top = patch.sites[bump[patch.sites].argmax()]
    weights = 1 / ((points[patch.edge] - points[top]) ** 2).sum(1)
    height = (points[top] - np.average(points[patch.edge], axis=0, weights=weights)) @ axis
    depth = float(np.clip(height / 2, 0, depth))
    drop = depth * (bump / bump[top]) ** 2 * ~patch.wall
    return replace(implant, shell=implant.shell.moved_to(points - drop[:, None] * axis)), depth


def temporal_bulk(patch: Patch, plan: Plan, height: float) -> Floats:
    """How far the outer surface rises at each site, in mm."""
    bulk = np.zeros(len(patch.sites))
    if not height:
        return bulk
    fade = np.ones(len(bulk))
    if patch.edge.any():
        fade = _ease((_soft_distance(patch.points, _rim(patch), 8) - _RIM_SITE_MM / 2) / _BULK_FADE_MM)
    for side in ("left", "right"):
        if all(f"{name}_{side}" in plan.landmarks for name in _FOSSA):
            centre = sum(share * plan.landmarks[f"{name}_{side}"] for name, share in _FOSSA.items())
            offsets = plan.upright.inverse().turn(patch.points - centre)
            bump = fade * _ease(1 - np.linalg.norm(offsets / _FOSSA_RADII_MM, axis=1))
            bulk += height * bump / max(bump.max(), _LEAST_BUMP)
    return bulk


def _rim(patch: Patch) -> Floats:
    points = patch.shell.points[patch.edge]
    return points[spread(points, _RIM_SITE_MM)]


def _soft_distance(points: Floats, rim: Floats, power: int) -> Floats:
    """Tends to the least distance as the power grows, but has no crease where two parts of the rim are as near."""

    def summed(block: Floats) -> Floats:
        return ((1 / (cdist(block, rim, "sqeuclidean") + 1e-3)) ** (power // 2)).sum(1)

    return in_blocks(summed, points, len(rim)) ** (-1 / power)


def _ease(share: Floats) -> Floats:
    """From 0 to 1, level at both ends."""
    return np.sin(np.pi / 2 * share.clip(0, 1)) ** 2
