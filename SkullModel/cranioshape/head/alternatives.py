"""From the exact posterior of each part to a `Prediction`: its leading modes, found at a few hundred vertices."""

import numpy as np
from scipy.linalg import block_diag

from cranioshape.arrays import Floats
from cranioshape.geometry.sampling import even_vertices
from cranioshape.geometry.surface import join
from cranioshape.gp.approximation import nystrom_modes
from cranioshape.head.plan import Repair
from cranioshape.head.posterior import posterior_of
from cranioshape.head.prediction import Prediction

_NODES, _MODES = 500, 120


def prediction_of(repairs: list[Repair]) -> Prediction:
    """From the bone and the named landmarks. Points of the outer surface are for `Prediction.given`."""
    each = [_predicted(repair) for repair in repairs]
    arrays = {name: np.concatenate([p.arrays()[name] for p in each]) for name in each[0].arrays() if name != "modes"}
    modes: Floats = block_diag(*(p.modes for p in each))
    order = np.argsort(-(modes[arrays["missing"] > 0] ** 2).sum(0))
    return Prediction.of_arrays(join([p.surface for p in each]), arrays | {"modes": modes[:, order]})


def _predicted(repair: Repair) -> Prediction:
    part, belief = repair.part, repair.posterior.unguided
    finished = None if part.placed.named.all() else posterior_of(part, belief, part.placed.only_named().points)[1]
    shape, lost = belief.shape, part.survey.lost
    shown, spacing = shape.grow(lost), 2.0
    while len(nodes := even_vertices(shape, spacing, shown)) > _NODES:
        spacing *= 1.15
    towards = belief.towards(nodes)
    modes = nystrom_modes(towards[shown[belief.sites]], towards[np.searchsorted(belief.sites, nodes)], _MODES, 1e-4)

    posterior = finished() if finished else repair.posterior
    sd, floors = posterior.sd[shown], np.broadcast_to(np.hypot(belief.floor, part.pose_sd), len(lost))[shown]
    wanted, held = (sd**2 - floors**2).clip(1e-6), np.einsum("nr,nr->n", modes, modes)
    modes *= np.sqrt(np.minimum(wanted / held.clip(1e-9), 1))[:, None].astype(np.float32)
    return Prediction(
        posterior.surface.part(shown),
        part.survey.fit.normals[shown],
        modes,
        np.sqrt((wanted - held).clip(0)),
        floors,
        np.sqrt((posterior.variability[shown] ** 2 - sd**2).clip(0)),
        ~part.anatomy.inner[shown],
        lost[shown],
    )
