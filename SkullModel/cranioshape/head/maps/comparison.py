"""How far a restored bone lies outside its own mirror image, or outside the bone of an earlier scan."""

import numpy as np

from cranioshape.arrays import Flags, Floats
from cranioshape.fitting.matching import geman_mcclure_weight, match
from cranioshape.fitting.snapping import surface_offsets
from cranioshape.geometry.alignment import Pose, align, motion_design
from cranioshape.geometry.remesh import FLIP_X
from cranioshape.geometry.surface import Surface, dot
from cranioshape.head.part import Part

_REACH_MM = 10.0
_SCALES_MM = (2.0, 1.5, 1.0, 1.0, 0.7, 0.7)


def from_mirror(part: Part, surface: Surface) -> Floats:
    """`surface` is the part's mesh, restored. Where the other side is lost too, there is nothing to compare with."""
    twin, seen = part.model.require_residual().twin, _seen(part)
    pose = align(surface.points * FLIP_X, surface.points[twin], surface.areas * ((seen & seen[twin]) + 1e-3))
    image = Surface(surface.points * FLIP_X, surface.cells[:, ::-1])
    return np.where(part.survey.lost[twin], np.nan, _outside(image, part, pose, seen & seen[twin]))


def from_earlier(part: Part, surface: Surface, earlier: Part) -> Floats:
    """The two are aligned rigidly, on the bone that both show."""
    both = _seen(part) & _seen(earlier)
    pose = align(surface.points, earlier.survey.points, surface.areas * (both + 1e-6))
    return np.where(earlier.survey.lost, np.nan, _outside(surface, earlier, pose, both))


def _seen(part: Part) -> Flags:
    return np.isfinite(part.survey.offsets) & ~part.survey.lost


def _outside(surface: Surface, other: Part, pose: Pose, shared: Flags) -> Floats:
    target, sites = other.survey.target, np.flatnonzero(shared)[:: shared.sum() // 5000 + 1]
    for scale in _SCALES_MM if len(sites) > 100 else ():
        points, normals = pose.apply(surface.points[sites]), pose.turn(surface.normals[sites])
        index, gaps = match(points, normals, target, 3.0)
        facing, centre = target.normals[index], points.mean(0)
        weights = np.sqrt(geman_mcclure_weight((gaps - 1).clip(0), scale))
        design = motion_design(points - centre, facing) * weights[:, None]
        step = np.linalg.lstsq(design, dot(target.points[index] - points, facing) * weights)[0]
        pose = Pose.about(centre, step[:3], step[3:]).after(pose)
    return -surface_offsets(pose.apply(surface.points), pose.turn(surface.normals), target, _REACH_MM)
