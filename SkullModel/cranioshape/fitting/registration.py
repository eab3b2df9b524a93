"""Registration and fitting as repeated regression (thesis 4.2 and 5.1).

Each term of the cost says, about the current fit, where it would have points move and how surely. Regressing the
prior on that is one Gauss-Newton step, for the deformation and the pose together.
"""

from __future__ import annotations

from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import reduce
from operator import add
from typing import Literal

import numpy as np

from cranioshape.arrays import Floats
from cranioshape.geometry.alignment import Pose, motion_design
from cranioshape.geometry.surface import Surface, dot
from cranioshape.gp.lowrank import IsotropicProcess, LowRankProcess
from cranioshape.gp.regression import Observations, regress_weights

Freedom = Literal["fixed", "rigid", "similarity"]
Prior = LowRankProcess | IsotropicProcess
# Prior precisions of one step's radians, mm and share.
_TURN_DAMPING, _SHIFT_DAMPING, _GROWTH_DAMPING = 1.0, 1e-3, 100.0


@dataclass(frozen=True, eq=False)
class Fit:
    """A shape in the model's frame, its `coefficients`, and the `pose` that takes it to the target."""

    shape: Surface
    coefficients: Floats
    pose: Pose

    @property
    def points(self) -> Floats:
        return self.pose.apply(self.shape.points)

    @property
    def normals(self) -> Floats:
        return self.pose.turn(self.shape.normals)


Term = Callable[[Fit, float], Observations]
"""From a fit and a scale in the model's mm, observations of its vertices' positions in the target's frame."""


def descend(
    prior: Prior,
    start: Fit,
    terms: Sequence[Term],
    scales: Iterable[float],
    freedom: Freedom = "rigid",
    momentum: float = 0.0,
) -> Iterator[Fit]:
    """Yield one better fit per scale, which should shrink from coarse to fine. `prior` is over vertex positions.

    Rough normals make each step slide only a little along a surface. `momentum` is the share of the last step by which
    the next one looks ahead.
    """
    fit, dimension, earlier = start, start.shape.dimension, None
    turns = dimension * (dimension - 1) // 2
    damping = np.array([_TURN_DAMPING] * turns + [_SHIFT_DAMPING] * dimension + [_GROWTH_DAMPING])
    free = {"fixed": 0, "rigid": len(damping) - 1, "similarity": len(damping)}[freedom]
    for scale in scales:
        seen, pivot = observe(fit, terms, scale), fit.shape.points.mean(0)
        arms, modes = fit.shape.points[seen.sites] - pivot, prior.design(seen.sites, seen.directions)
        motion = np.column_stack([motion_design(arms, seen.directions), dot(arms, seen.directions)])[:, :free]
        design = np.column_stack([motion.astype(modes.dtype), modes])
        precision = np.concatenate([damping[:free], np.ones(prior.rank)])
        step, _ = regress_weights(design, prior.centred(seen), seen.variances, precision)
        turn, shift, growth = np.split(np.pad(step[:free], (0, len(damping) - free)), [turns, -1])
        move = Pose.about(pivot, turn, shift, float(np.exp(growth[0])))
        fit = Fit(fit.shape.moved_to(prior.instance(step[free:])), step[free:], fit.pose.after(move))
        yield fit
        ahead, earlier = fit if earlier is None or not momentum else _beyond(earlier, fit, momentum), fit
        fit = ahead


def _beyond(earlier: Fit, fit: Fit, share: float) -> Fit:
    """Only for where to match. The next regression puts the shape back into the prior's span."""
    step = fit.shape.points - fit.pose.inverse().apply(earlier.points)
    return replace(fit, shape=fit.shape.moved_to(fit.shape.points + share * step))


def last(fits: Iterable[Fit]) -> Fit:
    return deque(fits, maxlen=1)[0]


def observe(fit: Fit, terms: Sequence[Term], scale: float) -> Observations:
    """What all terms say, in the model's frame."""
    seen, pose = reduce(add, (term(fit, scale) for term in terms)), fit.pose
    values = (seen.values - seen.directions @ pose.translation) / pose.scale
    return Observations(seen.sites, pose.inverse().turn(seen.directions), values, seen.variances / pose.scale**2)


def conditioning(landmarks: Observations | None) -> list[Term]:
    """Landmarks enter every regression at full weight, whatever the loss. That conditions the prior on them (4.2.2)."""
    return [] if landmarks is None or not len(landmarks) else [lambda fit, scale: landmarks]
