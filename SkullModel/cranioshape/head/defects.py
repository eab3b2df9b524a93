"""Holes in the braincase, and where their cut faces end and anatomy begins.

No bone can mean outside the scan, too thin for the scanner, or a defect. Only the last is found here.
"""

from dataclasses import dataclass

import numpy as np
from scipy.spatial import cKDTree

from cranioshape.arrays import Flags, Floats
from cranioshape.fitting.matching import EDGE_MARGIN_MM
from cranioshape.fitting.registration import Fit
from cranioshape.fitting.target import Target
from cranioshape.geometry.surface import Surface, tangents
from cranioshape.head.anatomy import Anatomy

SMALLEST_DEFECT_MM2 = 200.0
SEARCH_MM = 5.0  # bone this far outside either table still counts as the wall's, which allows for a poor fit
RELIABLE_RATE, PASSABLE_RATE = 0.03, 0.15  # of intact skulls without bone there: a defect starts, and may spread

RIM_MM = 14.0  # how far a bevelled cut can run from the hole that it bounds
_NEXT_TO_MM = 4.0  # off the wall, where surface is often absent, a hole spreads only this far
_PROBE_MM, _STEEPEST_DROP_MM = 1.5, 0.5  # a fall of 18 degrees, twice what the steps of the voxels cause


@dataclass(frozen=True, eq=False)
class Hole:
    """Connected `vertices` with no bone under them, and their `area` on the outer wall, in mm²."""

    vertices: Flags
    area: float


def bare_vertices(fit: Fit, anatomy: Anatomy, target: Target) -> Flags:
    """Vertices inside the scan whose normal meets no bone on its way through the wall."""
    points, normals = fit.points, fit.normals
    behind = points - normals * anatomy.thickness.clip(max=6.0)[:, None]
    bare = target.scanned(points, EDGE_MARGIN_MM) & target.scanned(behind, EDGE_MARGIN_MM)
    bare &= target.solid.depth_at(points - normals * 2) < 0
    index = np.flatnonzero(bare)
    depth, offsets = target.solid.profiles(points[index], normals[index], -10 - SEARCH_MM, SEARCH_MM)
    bare[index] = ~((depth > 0) & (offsets > -anatomy.thickness[index, None] - SEARCH_MM)).any(1)
    return bare


def find_holes(fit: Fit, anatomy: Anatomy, bare: Flags) -> list[Hole]:
    """Every bare patch that includes some of the outer wall where intact skulls always have bone, largest first."""
    bare = bare & ~anatomy.inner & anatomy.braincase & (anatomy.bare_rate < PASSABLE_RATE)
    return holes_among(fit.shape, bare, bare & anatomy.wall & (anatomy.bare_rate < RELIABLE_RATE))


def holes_among(shape: Surface, bare: Flags, counts: Flags) -> list[Hole]:
    """The patches of bare vertices, largest first by the area of those of them that count."""
    patches = shape.patches(bare)
    areas = np.bincount(patches[counts], shape.areas[counts])
    return [Hole(patches == patch, float(areas[patch])) for patch in np.argsort(-areas) if areas[patch] > 0]


def lost_surface(fit: Fit, anatomy: Anatomy, target: Target, hole: Flags, offsets: Floats) -> Flags:
    """The vertices of both tables whose surface went with a hole, including those over its bevelled cut faces.

    The hole spreads wherever the scanned surface, at `offsets` along the normals, is absent or falls away.
    """
    middle = anatomy.middle(fit.points, fit.normals)
    distance, _ = cKDTree(middle[hole]).query(middle, distance_upper_bound=RIM_MM)
    near, absent = anatomy.braincase & (distance < np.where(anatomy.wall, RIM_MM, _NEXT_TO_MM)), np.isnan(offsets)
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
