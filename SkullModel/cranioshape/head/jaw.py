"""Finding the mandible of a fitted cranium, of which a scan may hold no more than the condyles."""

from collections.abc import Callable, Sequence

import numpy as np

from cranioshape.arrays import Floats
from cranioshape.fitting.mandible import hinged_starts
from cranioshape.fitting.registration import Fit, Term, conditioning, descend, last
from cranioshape.gp.regression import Observations
from cranioshape.model.shape import Joint

_JOINT_PLAY_MM = 2.5  # a condyle slides forward as the mouth opens
_ROUGH_MODES = 12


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
    poses = hinged_starts(joint, cranium.shape.points, cranium.pose, np.empty((0, 4)), 0.0)
    starts, few = [Fit(mandible.mean, np.zeros(0), pose) for pose in poses], mandible.modes.truncated(_ROUGH_MODES)
    fit = max((last(descend(few, start, [term_at(start), *held], stages[0])) for start in starts), key=score)
    for scales in stages[1:]:
        fit = last(descend(mandible.modes, fit, [term_at(fit), *held], scales))
    return fit
