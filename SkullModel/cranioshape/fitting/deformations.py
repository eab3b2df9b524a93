"""Fitting a deformation model to a pair of images or shapes, globally and locally (thesis 5.1.2 and 5.2)."""

from dataclasses import replace

import numpy as np

from cranioshape.arrays import Floats
from cranioshape.fitting.landmarks import LandmarkPairs
from cranioshape.fitting.local import CENTRES_PER_BANDWIDTH, Neighbourhoods, blend_in_space, blended, descend_locally
from cranioshape.fitting.nonrigid import SITES, Pair, first_layout, fit_modes, with_landmarks
from cranioshape.fitting.registration import Freedom
from cranioshape.fitting.start import Start
from cranioshape.fitting.warp import Warp
from cranioshape.geometry.surface import spread
from cranioshape.geometry.volume import Grid, Volume
from cranioshape.gp.fields import in_blocks
from cranioshape.model.deformation import DeformationModel

_LOCAL_STEPS = {2: 12, 3: 5}


def fit_deformations(
    model: DeformationModel, pair: Pair, landmarks: LandmarkPairs, freedom: Freedom, bandwidth: float | None
) -> tuple[Warp, Floats, Start]:
    """The warp, the coefficients of the global fit, and how that began."""
    size, dimension = pair.size, len(model.grid.shape)
    layout = first_layout(pair)
    probes, pinned = with_landmarks(layout, landmarks)
    prior = model.process.marginal(probes.points)
    prior = replace(prior, mean=probes.points + prior.mean)
    fit, start, pair = fit_modes(pair, layout, prior, landmarks, freedom)
    field = model.modes.instance(fit.coefficients)
    if bandwidth is not None:
        spacing = max(bandwidth / CENTRES_PER_BANDWIDTH[dimension], size / (80 if dimension == 2 else 20))
        centres = Grid.around(probes.points[spread(probes.points, spacing)], spacing, min(bandwidth, size)).points
        near = Neighbourhoods.in_space(centres, probes.points, bandwidth, spacing)
        terms = pair.lay_out(SITES[dimension], min(bandwidth, size) / 12).terms
        scales = size * np.geomspace(1 / 30, 1 / 150, _LOCAL_STEPS[dimension])
        *_, (_, changes) = descend_locally(prior, fit, [*terms, *pinned], scales, near)
        voxels = model.grid.points

        def change(index: np.ndarray) -> Floats:
            return blended(model.modes.basis[index], blend_in_space(centres, voxels[index], spacing), changes)

        field += in_blocks(change, np.arange(len(voxels)), 8)
    return Warp(Volume(field.reshape(*model.grid.shape, -1), model.grid), fit.pose), fit.coefficients, start
