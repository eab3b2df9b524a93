"""Holes in the cranium, and where their cut faces end and anatomy begins.

No bone can mean outside the scan, too thin for the scanner, or a defect. Only the last is found here.
"""

from dataclasses import dataclass

import numpy as np
from scipy.spatial import cKDTree

from cranioshape.arrays import Flags, Floats, Indices
from cranioshape.fitting.matching import EDGE_MARGIN_MM
from cranioshape.fitting.registration import Fit
from cranioshape.fitting.target import Target
from cranioshape.geometry.surface import Surface, tangents
from cranioshape.head.anatomy import Anatomy

SMALLEST_DEFECT_MM2 = 200.0
SEARCH_MM = 5.0  # bone this far outside either table still counts as the wall's, which allows for a poor fit
RELIABLE_RATE, PASSABLE_RATE = 0.03, 0.15  # of intact skulls without bone there: a defect starts, and may spread

_RIDGE_MM, _LARGEST_FONTANELLE_MM2 = 12.0, 2000.0
RIM_MM = 14.0  # how far a bevelled cut can run from the hole that it bounds
_NEXT_TO_MM = 4.0  # off the wall, where surface is often absent, a hole spreads only this far
_FACE_FROM_MM, _FACE_RINGS = -30.0, 16  # in front of this in the model's frame, and how far a hole spreads there
_TOUCHING_MM2, _FACE_MM2_PER_RING = 100.0, 10.0
_SHALLOW_MM, _SHAVED_MM = 2.4, 1.2
_PROBE_MM, _STEEPEST_DROP_MM = 1.5, 0.5  # a fall of 18 degrees, twice what the steps of the voxels cause


@dataclass(frozen=True, eq=False)
class Hole:
    """Connected `vertices` with no bone under them, the `core` of those that count, and its `area` in mm²."""

    vertices: Flags
    core: Flags
    area: float
    marked: bool = False
    """By the user, as opposed to found."""


def bare_vertices(fit: Fit, anatomy: Anatomy, target: Target, among: Flags | bool = True) -> Flags:
    """Vertices inside the scan whose normal meets no bone on its way through the wall."""
    points, normals = fit.points, fit.normals
    behind = points - normals * anatomy.thickness.clip(max=6.0)[:, None]
    bare = among & target.scanned(points, EDGE_MARGIN_MM) & target.scanned(behind, EDGE_MARGIN_MM)
    bare &= target.solid.depth_at(points - normals * 2) < 0
    index = np.flatnonzero(bare)
    depth, offsets = target.solid.profiles(points[index], normals[index], -10 - SEARCH_MM, SEARCH_MM)
    bare[index] = ~((depth > 0) & (offsets > -anatomy.thickness[index, None] - SEARCH_MM)).any(1)
    return bare


def find_holes(fit: Fit, anatomy: Anatomy, bare: Flags) -> list[Hole]:
    """Every bare patch that includes some of the wall or the face where intact skulls have bone, largest first.

    The ridge that holds the teeth goes when they do, so it does not count.
    """
    bare, heights = bare & ~anatomy.inner & (anatomy.bare_rate < PASSABLE_RATE), fit.shape.points[:, 2]
    face = ~anatomy.braincase & (heights > heights[~anatomy.braincase].min(initial=np.inf) + _RIDGE_MM)
    return holes_among(fit.shape, bare, bare & (anatomy.wall | face) & (anatomy.bare_rate < RELIABLE_RATE))


def is_defect(shape: Surface, hole: Hole, bare: Flags) -> bool:
    """Whether enough of it is `bare`, and it is wider than an open suture or a fracture."""
    wide = hole.vertices & ~shape.grow(~hole.vertices)
    areas = hole.area, shape.areas @ (hole.vertices & bare), 4 * shape.areas @ wide
    return all(area >= SMALLEST_DEFECT_MM2 for area in areas)


def without_fontanelles(mean: Surface, holes: list[Hole], meetings: list[int]) -> list[Hole]:
    """For an infant's skull. A fontanelle is a small gap at one of the vertices at which sutures meet."""

    def is_soft(hole: Hole) -> bool:
        gaps = cKDTree(mean.points[hole.vertices]).query(mean.points[meetings])[0]
        return not hole.marked and hole.area < _LARGEST_FONTANELLE_MM2 and gaps.min() < RIM_MM

    return [hole for hole in holes if not is_soft(hole)]


def holes_among(shape: Surface, bare: Flags, counts: Flags) -> list[Hole]:
    """The patches of bare vertices, largest first by the area of those of them that count."""
    patches = shape.patches(bare)
    areas = np.bincount(patches[counts], shape.areas[counts])
    largest = [patch for patch in np.argsort(-areas) if areas[patch] > 0]
    return [Hole(patches == patch, (patches == patch) & counts, float(areas[patch])) for patch in largest]


def lost_surface(fit: Fit, anatomy: Anatomy, target: Target, hole: Flags, offsets: Floats) -> Flags:
    """The vertices of both tables whose surface went with a hole, including those over its bevelled cut faces.

    The hole spreads wherever the scanned surface, at `offsets` along the normals, is absent or falls away.
    """
    middle = anatomy.middle(fit.points, fit.normals)
    distance, _ = cKDTree(middle[hole]).query(middle, distance_upper_bound=RIM_MM)
    near, absent = distance < np.where(anatomy.wall, RIM_MM, _NEXT_TO_MM), np.isnan(offsets)
    index = np.flatnonzero(near & ~absent)
    normals = fit.normals[index]
    across, along = tangents(normals)
    surface = fit.points[index] + (offsets[index, None] - _STEEPEST_DROP_MM) * normals
    falls = np.zeros(len(offsets), bool)
    for angle in np.linspace(0, 2 * np.pi, 8, endpoint=False):
        falls[index] |= (
            target.solid.depth_at(surface + _PROBE_MM * (np.cos(angle) * across + np.sin(angle) * along)) < 0
        )
    low = near & (absent | falls)
    # Narrow strips are grooves of vessels and sutures, and would lead the hole far into sound bone.
    patches = fit.shape.patches(low & fit.shape.grow(~fit.shape.grow(~low), 2) | hole)
    return (patches >= 0) & np.isin(patches, patches[hole | absent & (distance < _NEXT_TO_MM)])


def through_face(fit: Fit, anatomy: Anatomy, target: Target, hole: Flags, offsets: Floats, twin: Indices) -> Flags:
    """In the face one wall stands behind another, and a cut may only shave one.

    So a hole there goes on for as long as the nearest surface is gone, or lies well below that of the other side.
    """
    face = ~anatomy.inner & ~anatomy.wall & (fit.shape.points[:, 1] < _FACE_FROM_MM)
    if not (hole & face).any():
        return hole
    # One that barely touches the face would run on into walls that are merely too thin for the scan.
    rings = min(int((fit.shape.areas @ (hole & face) - _TOUCHING_MM2) / _FACE_MM2_PER_RING), _FACE_RINGS)
    face &= (anatomy.bare_rate < PASSABLE_RATE) & fit.shape.grow(hole, rings)
    face &= target.scanned(fit.points, EDGE_MARGIN_MM)
    gone = face & np.isnan(offsets)
    gone[gone] = target.solid.profiles(fit.points[gone], fit.normals[gone], -_SHALLOW_MM, _SHALLOW_MM)[0].max(1) < 0
    gone |= face & np.isfinite(offsets[twin]) & ~hole[twin] & ~(offsets > offsets[twin] - _SHAVED_MM)
    patches = fit.shape.patches(hole | fit.shape.grow(~fit.shape.grow(~(gone | hole))))
    return np.isin(patches, patches[hole])
