"""Fitting the model to a patient, and reading off what is there and what is not."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np
from scipy.spatial import cKDTree

from cranioshape.arrays import Flags, Floats, Indices
from cranioshape.fitting.matching import fit_surface, match
from cranioshape.fitting.registration import Fit
from cranioshape.fitting.samples import Samples
from cranioshape.fitting.snapping import surface_offsets
from cranioshape.fitting.target import FLAT_CUT_AREA_MM2, SAMPLE_AREA_MM2, Target
from cranioshape.geometry.surface import spread
from cranioshape.head.anatomy import Anatomy
from cranioshape.head.bone import Bone
from cranioshape.head.clutter import find_sheets
from cranioshape.head.defects import (
    SMALLEST_DEFECT_MM2,
    Hole,
    bare_vertices,
    find_holes,
    holes_among,
    is_defect,
    lost_surface,
    through_face,
)
from cranioshape.head.landmarks import Placed
from cranioshape.head.locate import Location, locate
from cranioshape.head.zones import UNMARKED, Marks
from cranioshape.model.shape import ShapeModel
from cranioshape.threads import begun

REACH_MM = 4.5  # how far from the fit the scanned surface is looked for
_ROUGH_SCALES_MM, _MOMENTUM = (5.0, 4.0, 3.0, 2.5), 0.5
_SCALES_MM = (2.5, 2.0, 2.0, 2.0)
_REFIT_SCALES_MM = (3.0, 2.5, 2.0)
_OVERHANG_MM, _MARK_MM = 4.0, 1.0
_SMALL_CUT_MM2 = 200.0
_CUT_FACE_MM, _HARMLESS_SITES = 10.0, 10  # of some 5,000


@dataclass(frozen=True, eq=False)
class Survey:
    """The `fit` of a model to a `target`, and for each of its vertices what the scan shows.

    `offsets` lead along the normals to the scanned surface, NaN where there is none. `sheets` lie under a strap or
    the like. `lost` vertices are those of the `defects`, cut faces included. `small_holes` fall short of a defect.
    `rival` is that of the pose search. `marks` are the user's.
    """

    target: Target
    fit: Fit
    rival: float
    offsets: Floats
    sheets: Flags
    lost: Flags
    defects: list[Hole]
    small_holes: list[Hole]
    marks: Marks = UNMARKED
    left_open: float = 0.0
    """How much of the defects that were found lies outside the outlines that took their place, in mm²."""

    @property
    def points(self) -> Floats:
        """The vertices on the scanned surface, or where there is none, on the fit."""
        return self.fit.points + np.nan_to_num(self.offsets)[:, None] * self.fit.normals

    @property
    def matched(self) -> float:
        """How much of the fit lies close to the scanned surface, in mm²."""
        return float(self.fit.shape.areas @ (np.abs(self.offsets) < 1.5))

    @property
    def holes(self) -> Flags:
        """The outer vertices under which a defect goes right through."""
        return np.any([hole.vertices for hole in self.defects], axis=0)

    @property
    def cores(self) -> Flags:
        """Those of them that an implant must cover."""
        return np.any([hole.core for hole in self.defects], axis=0)

    def marking(self, marks: Marks, outer: Flags) -> Survey:
        """With marked surface as lost. An outline takes the place of any defect that was found there."""
        if not (zone := marks.outlined + marks.removed):
            return self
        shape, depth = self.fit.shape, np.maximum(zone.depth(self.fit.points), zone.depth(self.points))
        inside, outlined = (depth > -_MARK_MM) & outer, marks.outlined.depth(self.fit.points) > 0
        marked = [replace(hole, marked=True) for hole in holes_among(shape, inside, inside & (depth > 0))]
        found = [hole for hole in self.defects if not (hole.vertices & outlined).any()]
        left_open = sum(shape.areas @ (hole.core & ~inside) for hole in self.defects if hole not in found)
        # Surface that taking bone out has made is not the patient's.
        target = self.target.only(marks.removed.depth(self.target.points) < -_MARK_MM)
        lost = self.lost | shape.grow(depth > -_MARK_MM)
        return replace(self, target=target, lost=lost, defects=found + marked, marks=marks, left_open=float(left_open))


def survey(
    model: ShapeModel,
    anatomy: Anatomy,
    bone: Bone,
    placed: Placed,
    start: Location | None = None,
    marks: Marks = UNMARKED,
) -> Survey:
    """Without a `start`, the braincase is searched for."""
    cuts, landmarks = bone.target.flat_cuts(), placed.correspondences()
    if len(cuts) and bone.kind == "mesh":  # a second cut has less to go through
        cuts = bone.target.flat_faces(FLAT_CUT_AREA_MM2 / 2 / SAMPLE_AREA_MM2)
    uncut = bone.target.ended_at(cuts)
    location = start or locate(model.mean, model.modes, uncut, placed.pose(model.mean))
    few, sites = (spread(model.mean.points, np.where(anatomy.wall, 7.5, 5.0) * apart) for apart in (1.6, 1.0))
    fit = fit_surface(model.modes, location.fit, uncut, few, _ROUGH_SCALES_MM, landmarks, _MOMENTUM)
    sites = sites[~_by_open_wall(fit, anatomy, uncut, sites)]
    fit = fit_surface(model.modes, fit, uncut, sites, _SCALES_MM, landmarks, _MOMENTUM)
    cuts = cuts[(fit.points @ cuts[:, :3].T + cuts[:, 3]).max(0) > _OVERHANG_MM]  # the others are flat anatomy
    ends_scan = _ends_scan(cuts, fit, bone)
    target = ended_below(bone.target.without_faces(cuts).bounded_by(cuts[ends_scan]), fit)

    first = _read(model, anatomy, target, fit, location.rival, cuts[~ends_scan]).marking(marks, ~anatomy.inner)
    if not first.defects or (first.lost | first.sheets)[sites].sum() <= _HARMLESS_SITES:
        return first
    # Cut faces have pulled on the first fit.
    sites = sites[~model.mean.grow(first.lost | first.sheets)[sites]]
    fit = fit_surface(model.modes, fit, uncut, sites, _REFIT_SCALES_MM, landmarks)
    return _read(model, anatomy, target, fit, location.rival, cuts[~ends_scan]).marking(marks, ~anatomy.inner)


def _by_open_wall(fit: Fit, anatomy: Anatomy, target: Target, sites: Indices) -> Flags:
    """Which sites lie in or next to a plain hole in the wall. To leave them out at once mostly spares a second fit."""
    bare = bare_vertices(fit, anatomy, target, anatomy.braincase & ~anatomy.inner)
    holes = [hole.vertices for hole in find_holes(fit, anatomy, bare) if hole.area > SMALLEST_DEFECT_MM2]
    if not holes:
        return np.zeros(len(sites), bool)
    middle = anatomy.middle(fit.shape.points, fit.shape.normals)
    tree = cKDTree(middle[np.any(holes, axis=0)])
    return np.isfinite(tree.query(middle[sites], distance_upper_bound=_CUT_FACE_MM)[0])


def ended_below(target: Target, fit: Fit, above_too: bool = False) -> Target:
    """A scan that ends in the face or the neck leaves only small flat faces, about level, which the fit passes."""
    if len(target.points) < 1000:
        return target
    cuts = target.flat_faces(_SMALL_CUT_MM2 / SAMPLE_AREA_MM2)
    upward = cuts[:, :3] @ fit.pose.rotation[:, 2]
    level = (upward < -0.7) | (above_too & (upward > 0.7))
    inside = fit.points[target.scanned(fit.points)]
    cuts = cuts[level & ((inside @ cuts[:, :3].T + cuts[:, 3]).max(0, initial=0) > _OVERHANG_MM)]
    if not len(cuts):
        return target
    # The side of half a mandible is flat too, and the other half passes it. But the fit lies on it.
    own, areas = Samples(fit.points, fit.normals, cuts[:0], spacing=1.5), []
    for cut in cuts:
        face = target.only(target.on_or_beyond(target.points, cut[None]) & (target.normals @ cut[:3] > 0.85))
        areas.append(SAMPLE_AREA_MM2 * np.sum(match(face.points, face.normals, own, 3.0)[1] > 2.5))
    return target.ended_at(cuts[np.array(areas) > _SMALL_CUT_MM2 / 2])


def _ends_scan(cuts: Floats, fit: Fit, bone: Bone) -> Flags:
    """Which flat cuts are ends of the scan. On a mesh there is no telling, so all are.

    In a volume, a scan is a slab of roughly axial slices: its top is parallel to its bottom, or to the grid.
    """
    normals = cuts[:, :3]
    upward = normals @ fit.pose.rotation[:, 2]
    bottom = upward < -0.5
    slices = np.concatenate([normals[bottom], bone.target.edges[:, :3]])
    top = (upward > 0.5) & (np.abs(normals @ slices.T).max(1, initial=0) > np.cos(np.radians(4)))
    return bottom | top | (bone.kind == "mesh")


def _read(model: ShapeModel, anatomy: Anatomy, target: Target, fit: Fit, rival: float, saw_cuts: Floats) -> Survey:
    """`saw_cuts` are planes that took a cap off the skull. Their faces can lie too flat to be told by their slope."""
    offsets = surface_offsets(fit.points, fit.normals, target, REACH_MM)
    unroofed = begun(lambda: bare_vertices(fit, anatomy, target))
    sheets, hollow = find_sheets(fit, anatomy, target.solid, offsets)
    found = fit.points + np.nan_to_num(offsets)[:, None] * fit.normals
    sawn = target.on_or_beyond(found, saw_cuts) & anatomy.braincase
    sheets &= ~fit.shape.grow(sawn, 4)
    offsets[sheets | sawn] = np.nan
    bare = unroofed()
    holes = find_holes(fit, anatomy, bare | hollow)
    # A sheet with no gap beside it is as likely to be thin bone.
    defects = [hole for hole in holes if is_defect(fit.shape, hole, bare)]
    lost = np.zeros(len(offsets), bool)
    if defects:
        gone = np.any([sawn, *(hole.vertices for hole in defects)], axis=0)
        gone = through_face(fit, anatomy, target, gone, offsets, model.require_residual().twin)
        lost = lost_surface(fit, anatomy, target, gone, offsets)
    return Survey(target, fit, rival, offsets, sheets, lost, defects, [hole for hole in holes if hole not in defects])
