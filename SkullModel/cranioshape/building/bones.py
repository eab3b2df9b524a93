"""Registering any bone but a cranium."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import SimpleITK as sitk

from cranioshape.arrays import Floats
from cranioshape.building.correspondence import LEAST_SEEN, check_landmarks, require_share, subject_of
from cranioshape.building.subject import Subject
from cranioshape.building.template import Template
from cranioshape.errors import InputError
from cranioshape.fitting.landmarks import LandmarkPairs
from cranioshape.fitting.pairs import TARGET_SAMPLES
from cranioshape.fitting.registration import Fit
from cranioshape.fitting.samples import Samples, beyond
from cranioshape.fitting.snapping import offset_smoothly
from cranioshape.fitting.start import choose_start
from cranioshape.fitting.surfaces import SurfaceFitting
from cranioshape.geometry.alignment import Pose
from cranioshape.geometry.surface import Surface
from cranioshape.head.bone import bone_from
from cranioshape.model.shape import ShapeModel
from cranioshape.workflows.things import Thing

LEAST_MATCHED, LEAST_EXPLAINED = 0.6, 0.8  # of the reference's scanned surface, or else of the case's
_LEAST_CUT_SHARE, _OVERHANG_SHARE = 0.005, 0.05  # of the area
_SUSPECT_STRETCH, _MOST_STRETCH = 0.25, 0.8  # sound mandibles reach 0.2, toothless ones 0.45, a collapsed one 1.2


def register_bone(
    template: Template, source: sitk.Image | Surface, landmarks: LandmarkPairs, starts: Sequence[Pose] = ()
) -> Subject:
    """With `starts`, the bone lies at about one of them in the scan of a head. Else it is about all of the case."""
    mean, solid, cuts = template.mean, None, np.empty((0, 4))
    model = replace(template.model, modes=template.prior)
    if starts:
        head = bone_from(source).target.uncut()
        fitting, solid = SurfaceFitting(model, head.as_samples(), landmarks, "geman-mcclure"), head.solid
        fit = fitting.globally(fitting.best_of([Fit(mean, np.zeros(0), pose) for pose in starts])[1], "rigid", 1)
    else:
        fitting, start, cuts = _found(model, Thing.load(source, "case"), landmarks)
        fit = fitting.globally(start, "rigid")
        if (stretch := _stretch(mean, fit)) > _SUSPECT_STRETCH:
            wary = fitting.warily(start)
            fit = wary if _stretch(mean, wary) < 0.6 * stretch else fit
    if _stretch(mean, fit) > _MOST_STRETCH:
        raise InputError("The reference had to be distorted to fit it. Check that it is the same bone and side.")
    for stiffness in (20.0, 2.0):
        offsets, seen = fitting.offsets(mean.moved_to(fit.points))
        fit = replace(fit, shape=offset_smoothly(fit.shape, offsets, seen * 1.0, stiffness))
    offsets, seen = fitting.offsets(mean.moved_to(fit.points))
    seen &= np.abs(offsets) < template.unit
    judged, none = fitting.target.scanned(fit.points, 4 * template.unit), np.zeros(len(seen), bool)
    check_landmarks(template, fit, landmarks)
    require_share(mean, seen, ~none, LEAST_SEEN, "Only {:.0%} of the bone was found in it.")
    if fitting.term().agreement(fit, mean.size / 50)[1] < LEAST_EXPLAINED:
        require_share(
            mean, seen, judged, LEAST_MATCHED, "The reference does not fit it: {:.0%} matched. Landmarks may help."
        )
    return subject_of(template, fit, fitting.target, solid, (seen, judged, beyond(fit.points, cuts) > 0, none))


def _found(model: ShapeModel, thing: Thing, landmarks: LandmarkPairs) -> tuple[SurfaceFitting, Fit, Floats]:
    """The pose of a bone that is about all of a case, the case without its cut faces, and their planes."""
    mean = model.mean
    if thing.dimension != 3:
        raise InputError("It is 2D. Give a volume or a surface.")
    if not 0.2 < (ratio := thing.surface.size / mean.size) < 8:
        raise InputError(f"It is {ratio:.2g} times the size of the reference. Check that both are in mm.")
    count = int(np.clip(TARGET_SAMPLES[3] * thing.surface.area / mean.area, TARGET_SAMPLES[3], 300_000))
    fitting = SurfaceFitting(
        model, Samples.on(thing.surface, count, mean.size, thing.edges), landmarks, "geman-mcclure"
    )
    fit, two_sided = Fit(mean, np.zeros(0), landmarks.pose("rigid")), thing.mesh is not None and thing.mesh.is_open
    start = choose_start(
        model.modes,
        fit,
        fitting.term(),
        fitting.pinned,
        size=mean.size,
        freedom="rigid",
        search=not landmarks.fix_the_pose,
        two_sided=two_sided or mean.is_open,
    )
    target, fit = fitting.target.flipped() if start.inside_out else fitting.target, replace(fit, pose=start.pose)
    if len(cuts := target.flat_faces(_LEAST_CUT_SHARE * mean.area / target.spacing**2)):
        rough = replace(fitting, target=target.ended_at(cuts)).warily(fit, finely=False)
        overhang = mean.areas @ (rough.points @ cuts[:, :3].T + cuts[:, 3] > mean.size / 40) / mean.area
        cuts = cuts[overhang > _OVERHANG_SHARE]  # the others are flat anatomy
    return replace(fitting, target=target.ended_at(cuts)), fit, cuts


def _stretch(mean: Surface, fit: Fit) -> float:
    """How unevenly the fit has grown and shrunk the mesh: the SD of the log of the ratio of areas."""
    after, before = mean.smooth(np.column_stack([fit.shape.areas, mean.areas]), 10).T + 1e-9
    return float(np.sqrt(np.cov(np.log(after / before), aweights=mean.areas)))
