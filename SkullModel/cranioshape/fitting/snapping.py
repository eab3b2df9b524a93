"""The detail that few modes cannot hold, as offsets of the vertices along their normals."""

from collections.abc import Sequence

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import cg

from cranioshape.arrays import Flags, Floats
from cranioshape.fitting.matching import EDGE_MARGIN_MM, geman_mcclure_weight
from cranioshape.fitting.registration import Fit
from cranioshape.fitting.target import Target
from cranioshape.geometry.surface import Surface, dot
from cranioshape.threads import blocks, on_cores

_RAYS_AT_ONCE = 4200


def surface_offsets(points: Floats, normals: Floats, target: Target, reach: float) -> Floats:
    """How far along each normal the target's surface lies, in mm; NaN where none within reach faces the same way."""
    parts = blocks(len(points), _RAYS_AT_ONCE)
    return np.concatenate(on_cores(lambda block: _offsets(points[block], normals[block], target, reach), parts))


def _offsets(points: Floats, normals: Floats, target: Target, reach: float) -> Floats:
    offsets = np.full(len(points), np.nan)
    index = np.flatnonzero(target.scanned(points, EDGE_MARGIN_MM))
    offsets[index] = target.solid.exits(points[index], normals[index], reach)
    index = np.flatnonzero(np.isfinite(offsets))
    found = points[index] + offsets[index, None] * normals[index]
    trusted = (dot(target.solid.normals_at(found), normals[index]) > 0.7) & target.scanned(found, EDGE_MARGIN_MM)
    offsets[index[~trusted | target.solid.faces_cavity(found, normals[index])]] = np.nan
    return offsets


def offset_smoothly(shape: Surface, offsets: Floats, weights: Floats, stiffness: float) -> Surface:
    """Move vertices along their normals, by `offsets` (N,) as far as their `weights` say, and the others with them.

    The prior on the offsets penalises their bending on the mesh, so the regression is sparse and has full rank.
    """
    bending, diagonal = shape.bending, (weights + stiffness * 2e-3).astype(np.float32)
    system = sparse.diags_array(diagonal, format="csr") + np.float32(stiffness) * bending
    step, _ = cg(system, (weights * np.nan_to_num(offsets)).astype(np.float32), rtol=1e-3, maxiter=200)
    # Smoothed normals keep neighbouring vertices from crossing in tight curves.
    return shape.moved_to(shape.points + step[:, None] * shape.smooth(shape.normals, 2))


def snap(fit: Fit, target: Target, usable: Flags, stages: Sequence[tuple[float, float]]) -> Fit:
    """Move a fit onto a scanned solid. Each stage is a robust scale in mm and a stiffness."""
    for scale, stiffness in stages:
        offsets = surface_offsets(fit.points, fit.normals, target, 2 * scale)
        weights = np.nan_to_num(geman_mcclure_weight(offsets, scale)) * usable
        fit = Fit(offset_smoothly(fit.shape, offsets, weights, stiffness), fit.coefficients, fit.pose)
    return fit
