"""What lies beyond the end of a scan. It is no defect unless the user says so."""

from dataclasses import dataclass, replace

import numpy as np

from cranioshape.arrays import Flags, Floats
from cranioshape.fitting.matching import EDGE_MARGIN_MM
from cranioshape.geometry.surface import Surface
from cranioshape.head.bone import Bone
from cranioshape.head.defects import RELIABLE_RATE, SMALLEST_DEFECT_MM2, holes_among
from cranioshape.head.estimate import Estimate
from cranioshape.head.part import Part
from cranioshape.head.posterior import sliding_variance
from cranioshape.head.surgery import closed_off

_VAULT_MM = -20.0  # the height in the model's frame above which the wall is vault


@dataclass(frozen=True, eq=False)
class Completion:
    """The `estimate` of a whole bone, which of its vertices are `beyond` the scan, and their `sd` and `variability`."""

    estimate: Estimate
    beyond: Flags
    sd: Floats
    variability: Floats

    @property
    def surface(self) -> Surface:
        return self.estimate.surface.part(self.beyond)


def unscanned(part: Part) -> Flags:
    survey = part.survey
    if part.unseen is not None:
        return part.unseen
    return ~survey.target.scanned(survey.fit.points, EDGE_MARGIN_MM)


def unscanned_vault(part: Part) -> Flags:
    anatomy = part.anatomy
    vault = anatomy.wall & ~anatomy.inner & (part.model.mean.points[:, 2] > _VAULT_MM)
    return vault & (anatomy.bare_rate < RELIABLE_RATE) & ~part.survey.target.scanned(part.survey.fit.points)


def completed(part: Part, bone: Bone) -> Completion:
    survey, shape = part.survey, part.survey.fit.shape
    offsets = np.where(survey.lost | survey.sheets, np.nan, survey.offsets)
    estimate = Estimate.of(part.model, survey.fit, offsets, bone.noise_on(part.surface))
    sd = np.hypot(estimate.sd, part.pose_sd)
    beyond = shape.grow(unscanned(part) & ~survey.lost)
    sliding = sliding_variance(part, np.flatnonzero(beyond), estimate.belief.seen.sites) if beyond.any() else 0 * sd
    return Completion(estimate, beyond, sd[beyond], np.sqrt(sd**2 + sliding)[beyond])


def as_defect(part: Part, bone: Bone) -> tuple[Part, Bone]:
    """The vault that an upper or a side edge of the scan cuts off becomes a defect. The lower edge stays an edge."""
    survey, anatomy, shape = part.survey, part.anatomy, part.survey.fit.shape
    edges = survey.target.edges
    target = replace(survey.target, edges=edges[edges[:, :3] @ survey.fit.pose.rotation[:, 2] < -0.5])
    cut_off = unscanned(part) & target.scanned(survey.fit.points) & shape.grow(anatomy.wall, 2)
    outer = cut_off & ~anatomy.inner
    found = [hole for hole in holes_among(shape, outer, outer & anatomy.wall) if hole.area > SMALLEST_DEFECT_MM2]
    defects = survey.defects + [replace(hole, marked=True) for hole in found]
    lost = survey.lost | shape.grow(cut_off)
    return replace(part, survey=replace(survey, target=target, lost=lost, defects=defects)), closed_off(bone)
