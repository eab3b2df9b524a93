"""Registering any bone but a cranium."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import SimpleITK as sitk

from cranioshape.arrays import Floats
from cranioshape.building.correspondence import LEAST_SEEN, check_landmarks, require_share, subject_of
from cranioshape.building.subject import Subject
from cranioshape.building.template import Template
from cranioshape.errors import InputError
from cranioshape.fitting.landmarks import LandmarkPairs
from cranioshape.fitting.pairs import TARGET_SAMPLES
from cranioshape.fitting.pose import DISTINCT_DEGREES, degrees_between
from cranioshape.fitting.registration import Fit
from cranioshape.fitting.samples import NO_PLANES, Samples, beyond
from cranioshape.fitting.snapping import offset_smoothly
from cranioshape.fitting.surfaces import SurfaceFitting
from cranioshape.geometry.alignment import Pose, rotations_of
from cranioshape.geometry.remesh import FLIP_X
from cranioshape.geometry.surface import Surface
from cranioshape.head.meshes import bone_from
from cranioshape.model.shape import ShapeModel
from cranioshape.workflows.things import Thing

LEAST_MATCHED, LEAST_EXPLAINED = 0.6, 0.8  # of the reference's scanned surface, or else of the case's
_LEAST_CUT_SHARE, _OVERHANG_SHARE = 0.005, 0.05  # of the area
_COST_OF_NO_MATCH = 1000.0  # in squared SD, for all of the case
_SLENDER = 5.0  # length over width
_AS_CHEAP, _OTHER_SIDE = 1.05, 1.4  # ratios of costs
_SUSPECT_STRETCH, _MOST_STRETCH = 0.25, 0.8  # sound mandibles reach 0.2, toothless ones 0.45, a collapsed one 1.2


@dataclass(frozen=True, eq=False)
class _Found:
    """A `fit`, its `fitting`, the planes at which the case was cut off, and whether another pose is as good."""

    fitting: SurfaceFitting
    fit: Fit
    cuts: Floats
    doubtful: bool = False

    @cached_property
    def cost(self) -> float:
        """A loose prior reaches any pose's surface, so what tells them apart is mostly how far it had to bend."""
        unexplained = 1 - self.fitting.term().agreement(self.fit, self.fitting.size / 75)[1]
        return float(self.fit.coefficients @ self.fit.coefficients) + _COST_OF_NO_MATCH * unexplained


def register_bone(
    template: Template, source: sitk.Image | Surface, landmarks: LandmarkPairs, starts: Sequence[Pose] = ()
) -> Subject:
    """With `starts`, the bone lies at about one of them in the scan of a head. Else it is about all of the case."""
    mean, solid = template.mean, None
    model = replace(template.model, modes=template.prior)
    if starts:
        head = bone_from(source).target.uncut()
        fitting, solid = SurfaceFitting(model, head.as_samples(), landmarks, "geman-mcclure"), head.solid
        rough = fitting.best_of([Fit(mean, np.zeros(0), pose) for pose in starts])[1]
        found = _Found(fitting, fitting.globally(rough, "rigid", 1), NO_PLANES)
    else:
        found = _alone(model, Thing.load(source, "case"), landmarks, one_sided=template.twin is None)
    fitting, fit = found.fitting, found.fit
    if _stretch(mean, fit) > _MOST_STRETCH:
        raise InputError("The reference had to be distorted to fit it. Check that it is the same bone and side.")
    for stiffness in (20.0, 2.0):
        offsets, seen = fitting.offsets(mean.moved_to(fit.points))
        fit = replace(fit, shape=offset_smoothly(fit.shape, offsets, seen * 1.0, stiffness))
    offsets, seen = fitting.offsets(mean.moved_to(fit.points))
    seen &= np.abs(offsets) < template.unit
    judged, none = fitting.target.scanned(fit.points, 4 * template.unit), np.zeros(len(seen), bool)
    check_landmarks(fitting, fit)
    require_share(mean, seen, ~none, LEAST_SEEN, "Only {:.0%} of the bone was found in it.")
    if fitting.term().agreement(fit, mean.size / 50)[1] < LEAST_EXPLAINED:
        require_share(mean, seen, judged, LEAST_MATCHED, "The reference does not fit it: {:.0%} matched.")
    subject = subject_of(template, fit, fitting.target, solid, (seen, judged, beyond(fit.points, found.cuts) > 0, none))
    return replace(subject, doubtful=found.doubtful)


def _alone(model: ShapeModel, thing: Thing, landmarks: LandmarkPairs, one_sided: bool) -> _Found:
    mean = model.mean
    if thing.dimension != 3:
        raise InputError("It is 2D. Give a volume or a surface.")
    if not 0.2 < (ratio := thing.surface.size / mean.size) < 8:
        raise InputError(f"It is {ratio:.2g} times the size of the reference. Check that both are in mm.")
    count = int(np.clip(TARGET_SAMPLES[3] * thing.surface.area / mean.area, TARGET_SAMPLES[3], 300_000))
    target = Samples.on(thing.surface, count, mean.size, thing.edges)
    fitting = SurfaceFitting(model, target, landmarks, "geman-mcclure")
    two_sided = mean.is_open or (thing.mesh is not None and thing.mesh.is_open)
    found = _best(fitting, two_sided)
    if one_sided and not len(landmarks):
        points, normals = target.points * FLIP_X, target.normals * FLIP_X
        mirrored = replace(target, points=points, normals=normals, edges=target.edges * [*FLIP_X, 1])
        if _OTHER_SIDE * _best(replace(fitting, target=mirrored), two_sided).cost < found.cost:
            raise InputError("Its mirror image fits far better, so it is from the other side. Mirror it first.")
    return found


def _best(fitting: SurfaceFitting, two_sided: bool) -> _Found:
    """A long bone fits roughly in several poses, so each is fitted in full. Of two as good, the first wins."""
    start, begun = fitting.placed("rigid", two_sided)
    fitting = replace(fitting, target=fitting.target.flipped()) if start.inside_out else fitting
    tried = [_from(fitting, replace(begun, pose=pose)) for pose in (start.pose, *start.others)]
    if not fitting.landmarks.fix_the_pose:
        placed = min(tried, key=lambda each: each.cost).fit.pose
        tried += [_from(fitting, replace(begun, pose=placed.after(spin))) for spin in _spins(fitting.model.mean)]
    best, *rest = (found for found in tried if found.cost < _AS_CHEAP * min(each.cost for each in tried) + 1e-9)
    return replace(
        best, doubtful=any(degrees_between(best.fit.pose, other.fit.pose) > DISTINCT_DEGREES for other in rest)
    )


def _spins(mean: Surface) -> list[Pose]:
    """Turns of a slender bone about its length, which a search of poses hardly tells apart."""
    variances, axes = np.linalg.eigh(np.cov(mean.points.T, aweights=mean.areas))
    turns = rotations_of(np.pi / 2 * np.arange(1, 4)[:, None] * axes[:, 2])
    slender = variances[2] > _SLENDER**2 * variances[1]
    return [Pose(turn, mean.centroid - turn @ mean.centroid) for turn in turns if slender]


def _from(fitting: SurfaceFitting, start: Fit) -> _Found:
    mean, target = fitting.model.mean, fitting.target
    if len(cuts := target.flat_faces(_LEAST_CUT_SHARE * mean.area / target.spacing**2)):
        rough = replace(fitting, target=target.ended_at(cuts)).warily(start, finely=False)
        overhang = mean.areas @ (rough.points @ cuts[:, :3].T + cuts[:, 3] > mean.size / 40) / mean.area
        cuts = cuts[overhang > _OVERHANG_SHARE]  # the others are flat anatomy
    fitting = replace(fitting, target=target.ended_at(cuts)) if len(cuts) else fitting
    fit = fitting.globally(start, "rigid")
    if (stretch := _stretch(mean, fit)) > _SUSPECT_STRETCH:
        wary = fitting.warily(start)
        fit = wary if _stretch(mean, wary) < 0.6 * stretch else fit
    return _Found(fitting, fit, cuts)


def _stretch(mean: Surface, fit: Fit) -> float:
    """How unevenly the fit has grown and shrunk the mesh: the SD of the log of the ratio of areas."""
    after, before = mean.smooth(np.column_stack([fit.shape.areas, mean.areas]), 10).T + 1e-9
    return float(np.sqrt(np.cov(np.log(after / before), aweights=mean.areas)))
