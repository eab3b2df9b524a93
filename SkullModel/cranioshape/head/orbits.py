"""The orbits of a skull model, about an axis that runs backward and inward from the middle of each rim."""

import numpy as np

from cranioshape.arrays import Flags, Floats
from cranioshape.geometry.surface import dot, unit
from cranioshape.head.anatomy import Anatomy
from cranioshape.model.shape import ShapeModel

_APEX_MM = 32.0  # behind this depth lie the fissures and the optic canal, which the model's surface closes
_AXIS = unit(np.array([-0.35, 1, 0.1]))


def orbit_walls(model: ShapeModel, anatomy: Anatomy) -> Flags:
    depth, radial, normals = _about_axis(model)
    facing = dot(unit(radial), normals) < -0.3
    return facing & ~anatomy.inner & (depth > 3) & (depth < _APEX_MM) & (np.linalg.norm(radial, axis=1) < 23)


def orbit_apex(model: ShapeModel) -> Flags:
    """Where the nerves and vessels of the eye pass, on either table."""
    depth, radial, _ = _about_axis(model)
    return (depth > _APEX_MM + 3) & (depth < _APEX_MM + 25) & (np.linalg.norm(radial, axis=1) < 10)


def _about_axis(model: ShapeModel) -> tuple[Floats, Floats, Floats]:
    """Each vertex's depth, arm and normal, with the right side mirrored onto the left."""
    mean = model.mean
    top, bottom = (mean.points[model.landmarks[f"{name}_left"].vertex] for name in ("supraconchion", "orbitale"))
    sides = np.column_stack([np.where(mean.points[:, 0] < 0, -1, 1), np.ones((len(mean.points), 2))])
    arms = mean.points * sides - (top + bottom) / 2
    depth = arms @ _AXIS
    return depth, arms - depth[:, None] * _AXIS, mean.normals * sides
