"""Ridge regression from skulls to faces (thesis 6.4), its leave-one-out errors, and the spread that those imply.

What is regressed is a face's departure from the default's. So few heads leave a predictor near the default, and each
part of the face learns from just those heads that show it.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import product

import numpy as np
from scipy import linalg
from scipy.spatial import cKDTree

from cranioshape.arrays import Flags, Floats, Indices
from cranioshape.building.faces.heads import Head
from cranioshape.geometry.sampling import even_vertices, thinned
from cranioshape.geometry.surface import Surface, dot
from cranioshape.gp.kernels import Gaussian
from cranioshape.gp.regression import Regression
from cranioshape.head.face.prior import front_of
from cranioshape.head.face.relation import Relation, coefficients_of
from cranioshape.model.shape import ShapeModel

# For inputs whose variances add up to one. At infinity they are left out.
_SKULL_PENALTIES = (np.inf, 100, 30, 10, 3, 1, 0.3, 0.1, 0.03, 0.01)
_ATTRIBUTE_PENALTIES = (np.inf, 10, 1, 0.1, 0.01)
_GENERIC_HEADS = 4.0  # the default's covariance counts as so many; its mean counts as one
_PATCH, _PATCH_MM, _SHOWN = Gaussian(30.0), 45.0, 0.6
_PROBE_MM, _SITES, _MOST_MODES = 16.0, 1500, 40


@dataclass(frozen=True, eq=False)
class Lesson:
    """The `relation`, the chosen `penalties`, and each head's `left_out` departure (n, N, 3), learned without it."""

    relation: Relation
    penalties: dict[str, float]
    left_out: Floats


@dataclass(frozen=True, eq=False)
class _Patch:
    """Flags of the `heads` that show it, and its `shares` of some `vertices`."""

    heads: Flags
    vertices: Indices
    shares: Floats

    def left_out(self, kernel: Floats) -> Floats:
        """(n, n): how each head is predicted from the others."""
        inverse, own = self.inverse(kernel), np.flatnonzero(self.heads)
        matrix = kernel @ inverse
        matrix[own] = np.eye(len(kernel))[own] - inverse[own] / inverse[own, own][:, None]
        return matrix

    def inverse(self, kernel: Floats) -> Floats:
        inverse, own, count = np.zeros_like(kernel), np.ix_(self.heads, self.heads), self.heads.sum()
        inverse[own] = Regression(kernel[own], np.zeros(count), np.ones(count)).solve(np.eye(count))
        return inverse


def learn(model: ShapeModel, face: ShapeModel, heads: Sequence[Head], attributes: Floats) -> Lesson:
    """`attributes` are (n, k), and NaN where one is unknown."""
    probed = model.modes.marginal(even_vertices(model.mean, _PROBE_MM))
    skulls = np.array([coefficients_of(model.mean.moved_to(head.skull), model.mean, probed) for head in heads])
    inputs = np.column_stack([np.zeros(len(heads)), skulls, attributes])
    centre, own = np.nanmean(inputs, axis=0), 1 + skulls.shape[1]
    inputs = np.nan_to_num(inputs - centre)
    inputs[:, 0] = 1
    sizes = np.sqrt(probed.variances())  # so that a mode counts by the mm that it moves
    units = np.concatenate([[1], sizes / np.linalg.norm(sizes), 1 / inputs[:, own:].std(0)])

    def scales(skull: float, attribute: float) -> Floats:
        return units / np.sqrt(np.repeat([1, skull, attribute], [1, own - 1, len(units) - own]))

    departures, seen = np.array([head.departure for head in heads]), np.array([head.seen for head in heads])
    sites, areas = thinned(face.mean, _SITES)
    offsets, patches = dot(departures[:, sites], face.mean.normals[sites]), list(_patches(face.mean, seen, sites))
    counts = seen[:, sites] * areas * np.where(front_of(face)[sites], 1, 0.2)

    def error(penalties: tuple[float, float]) -> float:
        scaled = inputs * scales(*penalties)
        return float((counts * (offsets - _left_out(patches, scaled @ scaled.T, offsets)) ** 2).sum())

    chosen = min(product(_SKULL_PENALTIES, _ATTRIBUTE_PENALTIES[: None if attributes.size else 1]), key=error)
    scale, patches = scales(*chosen), list(_patches(face.mean, seen, np.arange(seen.shape[1])))
    scaled = inputs * scale
    kernel = scaled @ scaled.T
    left_out = _left_out(patches, kernel, departures)
    effects = _blended(patches, [scaled.T @ patch.inverse(kernel) for patch in patches], departures)
    faces, weights = _factored(effects, np.sqrt((scaled**2).mean(0)), face.mean.areas)

    leverage = np.linalg.inv(scaled.T @ scaled + np.eye(len(scale))) * np.outer(scale, scale)
    leverage[0, 0] += 1
    leverage /= np.mean(1 / np.diagonal(np.linalg.inv(kernel + np.eye(len(kernel)))))
    relation = Relation(
        probed.mean,
        probed.basis,
        centre,
        faces,
        weights * scale,
        leverage,
        *_attributes_from_skulls(inputs[:, :own], units[:own], inputs[:, own:]),
        *_spread(face.mean, departures - left_out, seen),
    )
    return Lesson(relation, dict(zip(("skull", "attributes"), chosen, strict=True)), left_out)


def errors_of(head: Head, departure: Floats, mesh: Surface) -> Floats:
    """From each point of a predicted face to the head's skin, at right angles to that; NaN where it was not seen."""
    skin, points = mesh.moved_to(head.default + head.departure), head.default + departure
    nearest = cKDTree(skin.points, balanced_tree=False).query(points, workers=-1)[1]
    errors = np.abs(dot(skin.points[nearest] - points, skin.normals[nearest]) + head.gaps[nearest])
    return np.where(head.seen & head.seen[nearest], errors, np.nan)


def _patches(face: Surface, seen: Flags, sites: Indices) -> Iterator[_Patch]:
    """Over some `sites`. Those that the same heads show are one, and those that none shows stay the default's."""
    near = _PATCH(face.points, face.points[even_vertices(face, _PATCH_MM)]).astype(np.float32)
    near = (near - 0.01 * near.max(1, keepdims=True)).clip(0)
    near /= near.sum(1, keepdims=True)
    patterns, group = np.unique(seen @ near > _SHOWN * near.sum(0), axis=1, return_inverse=True)
    for number, heads in enumerate(patterns.T):
        shares = near[sites][:, group.ravel() == number].sum(1)
        if heads.any():
            yield _Patch(heads, np.flatnonzero(shares), shares[shares > 0])


def _left_out(patches: Sequence[_Patch], kernel: Floats, values: Floats) -> Floats:
    return _blended(patches, [patch.left_out(kernel) for patch in patches], values)


def _blended(patches: Sequence[_Patch], matrices: Sequence[Floats], values: Floats) -> Floats:
    """Each patch's matrix (m, n) times the heads' values (n, N, ...)."""
    total = np.zeros((len(matrices[0]), *values.shape[1:]), np.float32)
    for patch, matrix in zip(patches, matrices, strict=True):
        shares = patch.shares.reshape(-1, *[1] * (values.ndim - 2))
        total[:, patch.vertices] += shares * np.tensordot(matrix.astype(np.float32), values[:, patch.vertices], 1)
    return total


def _factored(fields: Floats, sizes: Floats, areas: Floats) -> tuple[Floats, Floats]:
    """Fields (m, N, 3), which count by their `sizes`, as a few modes (N, 3, q) times weights (q, m)."""
    flat = (fields * np.sqrt(areas, dtype=np.float32)[:, None]).reshape(len(fields), -1)
    variances, ways = np.linalg.eigh((flat @ flat.T) * np.outer(sizes, sizes))
    ways = ways[:, variances > 1e-6 * variances[-1]][:, : -_MOST_MODES - 1 : -1]
    modes = np.tensordot(fields, (sizes[:, None] * ways).astype(np.float32), (0, 0))
    return modes, ways.T / np.where(sizes > 0, sizes, np.inf)


def _spread(face: Surface, residuals: Floats, seen: Flags) -> tuple[Floats, Floats, Floats]:
    """The leading modes of the errors, the SD that those leave out, and the share of the default's SD to add."""
    counted = face.smooth(seen.T.astype(np.float32), 30).T
    total = _GENERIC_HEADS + (counted**2).sum(0, dtype=np.float32)
    residuals *= (counted / np.sqrt(total))[:, :, None].astype(np.float32)
    modes = _factored(residuals, np.ones(len(residuals)), face.areas)[0]
    held = (np.einsum("ndr,nd->nr", modes, face.normals) ** 2).sum(1)
    rest = np.sqrt(((dot(residuals, face.normals.astype(np.float32)) ** 2).sum(0) - held).clip(0))
    return modes, rest, np.sqrt(_GENERIC_HEADS / total)


def _attributes_from_skulls(inputs: Floats, units: Floats, attributes: Floats) -> tuple[Floats, Floats]:
    """A skull hints at sex and age: the weights (k, m) of that, and a root (k, k) of the covariance that it leaves."""
    everyone = _Patch(np.ones(len(inputs), bool), np.zeros(0, int), np.zeros(0))
    scales = [units * (np.arange(len(units)) > 0) / np.sqrt(penalty) for penalty in _SKULL_PENALTIES]
    kernels = [(inputs * scale) @ (inputs * scale).T for scale in scales]
    errors = np.array([attributes - everyone.left_out(kernel) @ attributes for kernel in kernels])
    best, weights, left = (errors**2).sum(1).argmin(0), np.zeros((attributes.shape[1], len(units))), attributes.copy()
    for column, choice in enumerate(best):
        pulls = everyone.inverse(kernels[choice]) @ attributes[:, column]
        weights[column], left[:, column] = pulls @ inputs * scales[choice] ** 2, errors[choice, :, column]
    # Few heads make attributes look tied to each other.
    covariance = (left.T @ left + np.diag(attributes.var(0))) / len(left)
    return weights, linalg.cholesky(covariance, lower=True) if covariance.size else covariance
