"""Where scanned bone departs from normal anatomy: from what the rest of the same bone predicts for it."""

import numpy as np

from cranioshape.arrays import Floats
from cranioshape.fitting.snapping import surface_offsets
from cranioshape.geometry.sampling import even_vertices
from cranioshape.geometry.surface import dot, nearby_weights, spread
from cranioshape.gp.kernels import distances
from cranioshape.gp.regression import Observations, Regression
from cranioshape.head.part import Part

_SITES, _NOISE_MM = 2200, 0.3
_HIDDEN_MM, _CENTRES_MM = 30.0, 14.0  # each patch is predicted without the bone this near its centre
_REACH_MM, _ODD_SD, _ROUNDS = 12.0, 2.5, 3


def departure(part: Part) -> tuple[Floats, Floats]:
    """How far the surface lies outside its prediction, in mm and in SD. Odd bone is left out of the next round."""
    survey, shape, residual = part.survey, part.survey.fit.shape, part.model.require_residual()
    offsets = survey.offsets.copy()
    if part.unseen is None:
        far = np.isnan(offsets) & part.anatomy.wall & ~survey.sheets
        offsets[far] = surface_offsets(survey.fit.points[far], survey.fit.normals[far], survey.target, _REACH_MM)
    seen = np.isfinite(offsets) & ~survey.lost
    sites = even_vertices(shape, max(3.0, float(np.sqrt(1.4 * shape.areas @ seen / _SITES))), seen)
    normals, noise = shape.normals[sites], np.full(len(sites), _NOISE_MM**2)
    values = part.model.modes.centred(
        Observations(sites, normals, dot(shape.points[sites], normals) + offsets[sites], noise)
    )
    sides = part.prior.sides(sites, normals)
    covariance, anchors = part.prior.between(sides[0], sides, True), residual.anchors[sites]
    apart = distances(anchors[spread(anchors, _CENTRES_MM)], anchors)
    errors, sd, doubt = np.zeros((3, len(sites)))
    for _ in range(_ROUNDS):
        precision = Regression(covariance, values, noise + doubt).solve(np.eye(len(sites)))
        pulls = precision @ values
        for centre, hidden in enumerate(apart < _HIDDEN_MM):
            unsure, own = np.linalg.inv(precision[np.ix_(hidden, hidden)]), hidden & (apart.argmin(0) == centre)
            errors[own] = (unsure @ pulls[hidden])[own[hidden]]
            sd[own] = np.sqrt(np.diagonal(unsure)[own[hidden]] - doubt[own])
        doubt = np.where(np.abs(errors) > _ODD_SD * sd, 100.0, 0.0)
        if not doubt.any():
            break
    oriented = np.column_stack([shape.points, 6 * shape.normals])
    index, weights = nearby_weights(oriented[sites], oriented)
    normal, spreads = ((each[index] * weights).sum(1) for each in (offsets[sites] - errors, sd))
    mm = offsets - normal
    return np.where(seen, mm, np.nan), np.where(seen, mm / spreads, np.nan)
