"""Registering a cranium, in a scan that may hold much else (thesis 6.1.3)."""

import numpy as np
import SimpleITK as sitk

from cranioshape.arrays import Flags
from cranioshape.building.correspondence import LEAST_SEEN, check_landmarks, require_share, subject_of
from cranioshape.building.subject import Subject
from cranioshape.building.template import Template
from cranioshape.errors import InputError
from cranioshape.fitting.landmarks import LandmarkPairs
from cranioshape.fitting.matching import fit_surface
from cranioshape.fitting.snapping import snap, surface_offsets
from cranioshape.fitting.surfaces import SurfaceFitting
from cranioshape.geometry.surface import Surface, spread, unit
from cranioshape.head.anatomy import Anatomy
from cranioshape.head.defects import bare_vertices, find_holes, lost_surface
from cranioshape.head.locate import CLOSEST_RIVAL, locate
from cranioshape.head.meshes import bone_from

SURGICAL_HOLE_MM2 = 1000.0  # smaller holes in a braincase may be natural, and are left to the comparison with others
LEAST_CRANIUM_MM2 = 40_000.0  # a quarter of a cranium's surface, and twice a mandible's
LEAST_WALL_MATCHED, LEAST_BASE_MATCHED = 0.75, 0.4  # of what is scanned and no defect
COARSEST_MM = 3.0
TOO_LITTLE = "It holds too little bone for a cranium."


def register_cranium(template: Template, source: sitk.Image | Surface, landmarks: LandmarkPairs) -> Subject:
    mean, prior, anatomy = template.mean, template.prior, template.anatomy
    assert anatomy is not None
    bone = bone_from(source)
    target = bone.target.uncut()
    if target.area < LEAST_CRANIUM_MM2:
        raise InputError(TOO_LITTLE)
    location = locate(mean, prior, target, landmarks.pose("rigid") if landmarks.fix_the_pose else None)
    start, doubtful = location.fit, location.rival >= CLOSEST_RIVAL
    sites = spread(mean.points, np.where(anatomy.wall, 7.0, 4.0))
    fitting = SurfaceFitting(template.model, target, landmarks, "geman-mcclure")
    fit = fit_surface(prior, start, target, sites, np.geomspace(6, 1.8, 14).tolist(), fitting.observations)
    bare = bare_vertices(fit, anatomy, target)
    offsets, lost = surface_offsets(fit.points, fit.normals, target, 4.0), np.zeros(len(bare), bool)
    for hole in find_holes(fit, anatomy, bare & anatomy.braincase):
        if hole.area > SURGICAL_HOLE_MM2:
            lost |= mean.grow(lost_surface(fit, anatomy, target, hole.vertices, offsets))
    fit = snap(fit, target, ~lost, [(2.0, 20.0), (1.5, 3.0), (1.0, 0.5)])
    seen = ~lost & (np.abs(surface_offsets(fit.points, fit.normals, target, 2.0)) < 1.0)
    judged = ~lost & target.scanned(fit.points, 8.0)
    check_landmarks(fitting, fit)
    _check_cranium(mean, anatomy, seen, judged, doubtful)
    if bone.step > COARSEST_MM:  # thick slices blur what lies along them, which would teach too thick a crown
        axis = unit(np.linalg.inv(bone.grid.steps)[:, bone.grid.spacing.argmax()])
        sharp = np.abs(fit.normals @ axis) * bone.step < COARSEST_MM
        seen, judged = seen & sharp, judged & sharp
    return subject_of(template, fit, target, target.solid, (seen, judged, lost, bare & judged))


def _check_cranium(mean: Surface, anatomy: Anatomy, seen: Flags, judged: Flags, doubtful: bool) -> None:
    require_share(mean, seen, anatomy.wall, LEAST_SEEN, "Only {:.0%} of a braincase was found in it.")
    require_share(mean, seen, judged & anatomy.wall, LEAST_WALL_MATCHED, "The braincase fits poorly: {:.0%} matched.")
    if doubtful:
        raise InputError("Its pose is doubtful, as it holds too little of the base. Give three landmarks or more.")
    if mean.areas @ (base := judged & ~anatomy.wall) > 0.05 * mean.area:
        require_share(mean, seen, base, LEAST_BASE_MATCHED, "The base and the face fit poorly: {:.0%} matched.")
