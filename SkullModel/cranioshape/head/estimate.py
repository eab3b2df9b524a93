"""A patient's cranium or mandible as the model's mesh: on the scanned surface where there is one, else predicted."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from cranioshape.arrays import Flags, Floats
from cranioshape.fitting.registration import Fit
from cranioshape.fitting.samples import NORMAL_WEIGHT_MM
from cranioshape.fitting.snapping import offset_smoothly
from cranioshape.geometry.sampling import even_vertices
from cranioshape.geometry.surface import Surface, dot, nearby_weights
from cranioshape.gp.regression import Observations
from cranioshape.head.belief import Belief
from cranioshape.model.shape import ShapeModel

LEAST_JAW_SEEN = 0.3  # with less of a mandible, nothing says how far the mouth is open
_OBSERVED_APART, _ASKED_APART = 1 / 30, 1 / 45  # as shares of the root of the bone's area
_MEASURED_MM = 0.5  # a surface this well observed gains nothing from the model
_ROUGHNESS_MM = 0.3


@dataclass(frozen=True, eq=False)
class Estimate:
    """The `surface` in the patient's frame, which of its vertices were `seen`, and their `sd` along the normals.

    `fit` is that of the modes alone, and `belief` the posterior around it.
    """

    fit: Fit
    surface: Surface
    seen: Flags
    sd: Floats
    belief: Belief

    @classmethod
    def of(cls, model: ShapeModel, fit: Fit, offsets: Floats, noise: Floats) -> Estimate:
        """From `offsets` (N,) along the normals of a rigid fit, NaN where unknown, and their `noise` (N,) in mm."""
        shape, seen, width = fit.shape, np.isfinite(offsets), np.sqrt(model.mean.area)
        observed = even_vertices(shape, _OBSERVED_APART * width, seen)
        asked = even_vertices(shape, _ASKED_APART * width, doubtful := ~seen | (noise > _MEASURED_MM))
        values = dot(shape.points[observed], shape.normals[observed]) + offsets[observed]
        variances = noise[observed] ** 2 + _ROUGHNESS_MM**2
        belief = Belief.of(
            model,
            shape,
            asked,
            Observations(observed, shape.normals[observed], values, variances),
            model.open_covariance,
        )

        weights = seen * np.minimum(_MEASURED_MM / noise, 1) ** 2
        predicted = dot(belief.surface(offsets).points - shape.points, shape.normals)
        offsets, unseen = np.where(seen, offsets, predicted), asked[~seen[asked]]
        weights[unseen] = 1.0
        surface = offset_smoothly(shape, offsets, weights, 0.5)

        sd, oriented = np.where(seen, noise, np.inf), np.column_stack([shape.points, NORMAL_WEIGHT_MM * shape.normals])
        if len(asked):
            index, shares = nearby_weights(oriented[asked], oriented[doubtful])
            sd[doubtful] = np.minimum(sd[doubtful], (np.sqrt(belief.variance(asked))[index] * shares).sum(1))
        return cls(fit, surface.moved_to(fit.pose.apply(surface.points)), seen, sd, belief)

    @property
    def model(self) -> ShapeModel:
        return self.belief.model
