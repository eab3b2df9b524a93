"""The places at which soft tissue is measured, and the depth of a face there."""

import numpy as np
from scipy.spatial import cKDTree

from cranioshape.arrays import Floats, Indices
from cranioshape.geometry.remesh import FLIP_X
from cranioshape.geometry.surface import Surface, dot, unit
from cranioshape.model.shape import ShapeModel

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
    """The vertex at which each ray first leaves the skin, and how far along the ray the skin is."""
    steps = np.arange(-3.0, 50.0, 0.5)
    gaps, nearest = cKDTree(skin.points).query(points[:, None] + steps[:, None] * directions[:, None])
    leaves = dot(skin.normals[nearest], directions[:, None]) > 0.2
    first = np.where(leaves, np.maximum(gaps, 1.6) + 0.01 * steps, np.inf).argmin(1)
    vertex = nearest[np.arange(len(points)), first]
    along = points + steps[first, None] * directions
    return vertex, steps[first] + dot(skin.points[vertex] - along, skin.normals[vertex]) / dot(
        directions, skin.normals[vertex]
    )
