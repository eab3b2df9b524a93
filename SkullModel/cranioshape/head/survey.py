"""Fitting the model to a patient, and reading off what is there and what is not."""

from collections import deque
from dataclasses import dataclass

import numpy as np

from cranioshape.arrays import Flags, Floats
from cranioshape.fitting.registration import Fit, register, surface_offsets
from cranioshape.fitting.target import Target
from cranioshape.geometry.surface import spread
from cranioshape.gp.regression import Observations
from cranioshape.head.anatomy import Anatomy
from cranioshape.head.bone import Bone
from cranioshape.head.clutter import find_sheets
from cranioshape.head.defects import SMALLEST_DEFECT_MM2, Hole, bare_vertices, find_holes, lost_surface
from cranioshape.head.locate import locate
from cranioshape.model.shape import ShapeModel

REACH_MM = 4.5  # how far from the fit the scanned surface is looked for
_SCALES_MM = (5.0, 4.0, 3.0, 2.5, 2.5, 2.0, 2.0, 2.0)
_REFIT_SCALES_MM = (3.0, 2.5, 2.0)
_OVERHANG_MM = 4.0


@dataclass(frozen=True, eq=False)
class Survey:
    """The `fit` of a model to a `target`, and for each of its vertices what the scan shows.

    `offsets` lead along the normals to the scanned surface, NaN where there is none. `sheets` lie under a strap or
    the like. `lost` vertices are those of the `defects`, cut faces included. `small_holes` fall short of a defect.
    `rival` is that of the pose search.
    """

    target: Target
    fit: Fit
    rival: float
    offsets: Floats
    sheets: Flags
    lost: Flags
    defects: list[Hole]
    small_holes: list[Hole]

    @property
    def holes(self) -> Flags:
        """The outer vertices under which a defect goes right through."""
        return np.any([hole.vertices for hole in self.defects], axis=0)


def survey(model: ShapeModel, anatomy: Anatomy, bone: Bone, landmarks: Observations | None = None) -> Survey:
    cuts = bone.target.flat_cuts()
    uncut = bone.target.bounded_by(cuts)
    location = locate(model.mean, model.modes, uncut)
    sites = spread(model.mean.points, np.where(anatomy.wall, 7.5, 5.0))
    (fit,) = deque(register(model.modes, location.fit, uncut, sites, _SCALES_MM, landmarks), maxlen=1)
    target = bone.target.bounded_by(cuts[_are_scan_edges(cuts, fit, bone)])

    first = _read(anatomy, target, fit, location.rival)
    if not first.defects:
        return first
    # Cut faces have pulled on the first fit.
    sites = sites[~model.mean.grow(first.lost | first.sheets)[sites]]
    (fit,) = deque(register(model.modes, fit, uncut, sites, _REFIT_SCALES_MM, landmarks), maxlen=1)
    return _read(anatomy, target, fit, location.rival)


def _read(anatomy: Anatomy, target: Target, fit: Fit, rival: float) -> Survey:
    offsets = surface_offsets(fit.points, fit.normals, target, REACH_MM)
    sheets, hollow = find_sheets(fit, anatomy, target.solid, offsets)
    offsets[sheets] = np.nan
    bare = bare_vertices(fit, anatomy, target)
    holes = find_holes(fit, anatomy, bare | hollow)
    # A sheet with no gap beside it is as likely to be thin bone.
    defects = [
        hole for hole in holes if fit.shape.areas[hole.vertices & bare].sum() >= SMALLEST_DEFECT_MM2 <= hole.area
    ]
    lost = np.zeros(len(offsets), bool)
    if defects:
        lost = lost_surface(fit, anatomy, target, np.any([hole.vertices for hole in defects], axis=0), offsets)
    return Survey(target, fit, rival, offsets, sheets, lost, defects, [h for h in holes if h not in defects])


def _are_scan_edges(cuts: Floats, fit: Fit, bone: Bone) -> Flags:
    """A flat face ends the scan if the skull goes on beyond it. In a volume it must also lie roughly as slices do."""
    overhang = (fit.points @ cuts[:, :3].T + cuts[:, 3]).max(0, initial=-np.inf)
    upright = np.abs(cuts[:, :3] @ fit.pose.rotation[:, 2]) > np.cos(np.radians(50))
    return (overhang > _OVERHANG_MM) & (upright | (bone.kind == "mesh"))
