"""Finding the mandible of a fitted cranium, of which a scan may hold no more than the condyles."""

from collections.abc import Callable, Sequence

import numpy as np

from cranioshape.arrays import Flags, Floats
from cranioshape.fitting.mandible import hinged_starts
from cranioshape.fitting.matching import SurfaceTerm, geman_mcclure_weight, match
from cranioshape.fitting.registration import Fit, Term, conditioning, descend, last
from cranioshape.fitting.samples import NO_PLANES, Samples
from cranioshape.fitting.target import Target
from cranioshape.geometry.sampling import even_vertices
from cranioshape.geometry.surface import Surface, dot
from cranioshape.gp.regression import Observations
from cranioshape.head.blocks import Nearness
from cranioshape.model.shape import Joint

_JOINT_PLAY_MM = 2.5  # a condyle slides forward as the mouth opens
_ROUGH_MODES = 12
STAGES_MM = ((7.0, 6.0, 5.0, 4.0, 3.0), (4.0, 3.0, 3.0, 2.5, 2.5, 2.5, 2.5, 2.5))
_LEAST_MM2, _LEAST_MATCHED = 200.0, 0.2


def beside(cranium: Surface, target: Target) -> Target:
    """Without the surface that a fitted cranium explains, so that it cannot attract the mandible."""
    vertex, gap = Nearness(cranium)(target.points)
    return target.only(~((gap < 1.5) & (dot(cranium.normals[vertex], target.normals) > 0)))


def jaw_term(mean: Surface, target: Samples, among: Flags | None = None) -> SurfaceTerm:
    return SurfaceTerm(target, even_vertices(mean, 3.5, among), 8.0)


def find_jaw(joint: Joint, cranium: Fit, target: Target, landmarks: Observations) -> Fit | None:
    if len(target.points) < 100:
        return None
    term = jaw_term(joint.mandible.mean, target)
    sites = term.sites

    def matched(fit: Fit) -> float:
        return float(geman_mcclure_weight(match(fit.points[sites], fit.normals[sites], target, 6.0)[1], 2.0).sum())

    fit = hung(joint, cranium, landmarks, lambda _: term, matched, STAGES_MM)
    scanned = target.scanned(fit.points[sites], 1.5).sum()
    least = max(_LEAST_MM2 / joint.mandible.mean.area * len(sites), _LEAST_MATCHED * min(scanned, len(sites) / 4))
    return fit if matched(fit) >= least else None


def hung(
    joint: Joint,
    cranium: Fit,
    landmarks: Observations,
    term_at: Callable[[Fit], Term],
    score: Callable[[Fit], float],
    stages: Sequence[Sequence[float]],
) -> Fit:
    """The mandible at the opening with the best score, with its condyles held near their sockets.

    Each of the `stages` is a series of scales, for which the term is made anew. The first is run from every opening.
    """
    hinge, mandible = joint.hinge, joint.mandible
    sockets: Floats = cranium.pose.apply(cranium.shape.points[hinge.sockets[:2]] + hinge.gaps[:2])
    held = conditioning(Observations.of_vectors(hinge.pins[:2], sockets, _JOINT_PLAY_MM**2) + landmarks)
    poses = hinged_starts(joint, cranium.shape.points, cranium.pose, NO_PLANES, 0.0)
    starts, few = [Fit(mandible.mean, np.zeros(0), pose) for pose in poses], mandible.modes.truncated(_ROUGH_MODES)
    fit = max((last(descend(few, start, [term_at(start), *held], stages[0])) for start in starts), key=score)
    for scales in stages[1:]:
        fit = last(descend(mandible.modes, fit, [term_at(fit), *held], scales))
    return fit
