"""The places at which soft tissue is measured, and the depth of a face there."""

import numpy as np

from cranioshape.arrays import Floats, Indices
from cranioshape.geometry.remesh import FLIP_X
from cranioshape.geometry.surface import Surface, dot, unit
from cranioshape.gp.kernels import distances
from cranioshape.model.shape import ShapeModel

_NEAR_MM, _WIDEST_MM, _LONGEST_MM = 1.6, 7.0, 70.0  # a vertex this near is on a ray; a coarse mesh may have none
_FRONT, _SIDE = (0, -1, 0), (1, 0, 0)
# By name: a landmark of the skull model, the way from it in mm, and the direction of the needle. All are the left's.
PLACES = {
    "opisthocranion": ("opisthocranion", (0, 0, 0), (0, 1, 0)),
    "vertex": ("bregma", (0, 35, 10), (0, 0, 1)),
    "glabella": ("glabella", (0, 0, 0), _FRONT),
    "nasion": ("nasion", (0, 0, 0), (0, -1, 0.15)),
    "mid-nasal": ("rhinion", (0, 6, 10), (0, -1, 0.5)),
    "rhinion": ("rhinion", (0, 0, 2), (0, -1, 0.7)),
    "subspinale": ("acanthion", (0, 3, -5), (0, -1, -0.2)),
    "mid-philtrum": ("prosthion", (0, 0, 5), _FRONT),
    "prosthion": ("prosthion", (0, 0, 0), (0, -1, -0.2)),
    "infradentale": ("infradentale", (0, 0, 0), (0, -1, 0.2)),
    "supramentale": ("infradentale", (0, 0, -9), _FRONT),
    "pogonion": ("pogonion", (0, 0, 0), _FRONT),
    "gnathion": ("gnathion", (0, 0, 0), (0, -1, -1)),
    "menton": ("menton", (0, 0, 0), (0, 0, -1)),
    "mid-supraorbital": ("supraconchion_left", (0, -2, 3), (0.2, -1, 0)),
    "mid-infraorbital": ("orbitale_left", (-2, -2, -2), (0.2, -1, 0)),
    "alar curvature": ("alare_left", (4, 0, 0), (0.5, -1, 0)),
    "gonion": ("gonion_left", (2, -2, 3), (1, 0, -0.2)),
    "zygion": ("zygion_left", (0, 0, 0), _SIDE),
    "supra-canine": ("prosthion", (17, 5, 3), (0.6, -1, 0)),
    "infra-canine": ("infradentale", (14, 3, -3), (0.6, -1, 0)),
    "supra-M2": ("prosthion", (32, 38, 4), (1, -0.2, 0)),
    "infra-M2": ("infradentale", (35, 35, 6), (1, -0.2, 0)),
    "mid-ramus": ("gonion_left", (2, -14, 24), _SIDE),
    "mid-mandibular border": ("menton", (35, 30, 12), (1, -0.4, -0.6)),
}


def places_on(model: ShapeModel) -> tuple[list[str], Indices, Floats]:
    """Names with their sides, vertices of the whole skull, and directions (n, 3)."""
    names, vertices, directions, mean = [], [], [], model.mean
    for name, (landmark, way, direction) in PLACES.items():
        point, needle = mean.points[model.landmarks[landmark].vertex] + way, unit(np.array(direction, float))
        sides = {f"{name}_left": 1, f"{name}_right": FLIP_X} if point[0] > 3 else {name: 1}
        for full, flip in sides.items():
            facing = np.flatnonzero(mean.normals @ (needle * flip) > 0.3)
            names.append(full)
            vertices.append(facing[np.linalg.norm(mean.points[facing] - point * flip, axis=1).argmin()])
            directions.append(needle * flip)
    return names, np.array(vertices), np.array(directions)


def pierced(skin: Surface, points: Floats, directions: Floats) -> tuple[Indices, Floats]:
    """The vertex at which each ray first leaves the skin, and how far along the ray that is: NaN if it misses."""
    centre = points.mean(0)
    own, starts, ways = (each.astype(np.float32) for each in (skin.points - centre, points - centre, directions))
    along = ways @ own.T - dot(starts, ways)[:, None]
    aside = distances(starts, own) ** 2 - along**2
    ray, vertex = near = np.nonzero((aside < _WIDEST_MM**2) & (along > -3) & (along < _LONGEST_MM))
    cost = np.full(along.shape, np.inf, np.float32)
    cost[near] = np.sqrt(aside[near].clip(_NEAR_MM**2)) + 0.01 * along[near] + 0.001 * aside[near]
    cost[near] += np.where(dot(skin.normals[vertex], directions[ray]) > 0.2, 0, np.inf)
    vertex = cost.argmin(1)
    normals = skin.normals[vertex]
    depths = dot(skin.points[vertex] - points, normals) / dot(directions, normals).clip(0.2)
    return vertex, np.where(np.isfinite(cost.min(1)), depths, np.nan)
