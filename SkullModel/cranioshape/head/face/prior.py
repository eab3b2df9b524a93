"""Any model of faces as the prior of a prediction.

It is fitted once to the default face, which tells its frame, its unit and where its vertices lie. On a skull, it is
conditioned on the predicted skin wherever tissue is thin enough to say something. So the depths keep their mean and
their spread, and the model gives the form of the nose, the lips, the eyes and the ears.
"""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy import sparse
from scipy.spatial import cKDTree

from cranioshape.arrays import Flags, Floats, Indices
from cranioshape.errors import InputError
from cranioshape.fitting.landmarks import LandmarkPairs
from cranioshape.fitting.matching import match
from cranioshape.fitting.registration import Fit, descend, last
from cranioshape.fitting.samples import Samples
from cranioshape.fitting.surfaces import SurfaceFitting
from cranioshape.geometry.alignment import Pose, motion_design
from cranioshape.geometry.sampling import even_vertices, thinned
from cranioshape.geometry.surface import Surface, dot, nearby_weights, unit
from cranioshape.gp.approximation import expand
from cranioshape.gp.kernels import Gaussian
from cranioshape.gp.lowrank import LowRankProcess, isotropic
from cranioshape.gp.regression import Observations
from cranioshape.head.face.skin import Modes
from cranioshape.model.shape import ShapeModel

_MOST_MODES, _KEPT_MODES = 150, 50
_SAMPLES, _STAGES = 30_000, ((10, (10, 8, 6, 5, 4, 4)), (_MOST_MODES, (4, 3, 3, 2, 2, 2)))  # modes, and scales in mm
_MATCH_MM, _LEAST_MATCHED = 3.0, 0.6
_SITE_MM, _REACH_MM, _NECK_MM = 8.0, 5.0, 15.0
_DEPTH_NOISE_MM, _NOISE_PER_FREE_SD, _SLIDING_MM = 1.0, 6.0, 12.0
# What a model cannot express, such as an uneven skull: as any move, and along the normals.
_BEND, _BEND_MODES, _SWELL, _SWELL_MODES = Gaussian(90.0, 3.0), 16, Gaussian(35.0, 1.0), 90
_POSE_SD_MM = 10.0
_NEIGHBOURS = 30  # so many keep a neck smooth, though it lies far from the default face


@dataclass(frozen=True, eq=False)
class FacePrior:
    """A model in the frame of the default face, made by `of`. `info` says where it came from."""

    info: dict[str, Any]
    variance: Floats
    """What the depths leave of it at each vertex of the default face."""
    _cells: Indices
    _process: LowRankProcess
    _left: Floats
    _sites: Indices
    _on_face: Floats
    _noise: Floats
    _face: Surface
    _weights: sparse.csr_array

    @classmethod
    def of(cls, model: ShapeModel, face: ShapeModel) -> FacePrior:
        """Raises `InputError` if the model is not one of faces."""
        model, fitted = _fitted(model, face)
        model, fitted = _above(face.mean.points[:, 2].min() - _NECK_MM, model, fitted)
        index, shares = nearby_weights(face.mean.points, fitted.points, _NEIGHBOURS)
        rows = np.arange(0, index.size + 1, index.shape[1])
        weights = sparse.csr_array((shares.ravel(), index.ravel(), rows), (len(index), len(face.mean.points)))

        nearest = index[:, 0]
        normals, gaps = face.mean.normals[nearest], face.mean.points[nearest] - fitted.points
        outer = (dot(normals, fitted.normals) > 0.7) & (np.linalg.norm(gaps, axis=1) < _REACH_MM)
        sites = even_vertices(fitted, _SITE_MM, outer)
        normals, outward = normals[sites], normals[sites, :, None] * normals[sites, None]
        sd = np.hypot(_DEPTH_NOISE_MM, _NOISE_PER_FREE_SD * face.point_data["free_sd_mm"][nearest[sites]])
        noise = sd[:, None, None] ** 2 * outward + _SLIDING_MM**2 * (np.eye(3) - outward)
        on_face = fitted.points[sites] + dot(gaps[sites], normals)[:, None] * normals

        directions = unit(weights @ face.point_data["direction"])
        process = model.modes.augmented(_slack(fitted, directions))
        posterior = process.posterior(Observations.of_vectors(sites, on_face, noise))
        left = posterior.principal(fitted.areas * (outer + 0.01)).truncated(_KEPT_MODES).basis
        variance = (np.einsum("ndr,nd->nr", left, directions) ** 2).sum(1)
        variance = face.mean.smooth(variance[cKDTree(fitted.points).query(face.mean.points)[1]], 10)
        return cls(model.info, variance, fitted.cells, process, left, sites, on_face, noise, face.mean, weights)

    def suits(self, face: ShapeModel) -> bool:
        return np.array_equal(face.mean.points, self._face.points)

    def given(self, skin: Surface) -> Surface:
        """The most probable face, if the default's mesh lies there."""
        points = self._on_face + self._weights[self._sites] @ (skin.points - self._face.points)
        weights = self._process.weight_posterior(Observations.of_vectors(self._sites, points, self._noise))[0]
        return Surface(self._process.instance(weights), self._cells)

    def modes_for(self, modes: Modes) -> Modes:
        """Those on the default's mesh, and the model's own."""
        directions, along, across, rest = map(
            self.taken_over, (modes.directions, modes.along, modes.across, modes.rest)
        )
        return Modes(unit(directions), along, across, rest).plus(self._left)

    def taken_over(self, values: Floats) -> Floats:
        """Values (N, ...) at the default's vertices, at the model's."""
        flat = self._weights.astype(values.dtype) @ values.reshape(len(values), values[0].size)
        return flat.reshape(len(flat), *values.shape[1:])


def front_of(face: ShapeModel) -> Flags:
    """The vertices of the default face that lie before the ears, from the forehead to the chin."""
    (_, y, z), marks = face.mean.points.T, face.landmarks
    front = y < y[marks["zygion_left"].vertex] + 10
    return front & (z < z[marks["glabella"].vertex] + 45) & (face.mean.normals[:, 2] > -0.8)


def _fitted(model: ShapeModel, face: ShapeModel) -> tuple[ShapeModel, Surface]:
    """The model in the face's frame, and its instance on that face. It may be of a whole head, or of its front."""
    if model.mean.dimension != 3:
        raise InputError("The face prior is a model of 2D outlines. Give a model of faces in 3D.")
    model, front, tried = model.with_modes(model.modes).truncated(_MOST_MODES), front_of(face), []
    whole, probes = Samples.on(face.mean, _SAMPLES, face.mean.size), even_vertices(face.mean, 4.0, front)
    for target in (face.mean, face.mean.part(front)):
        fitting = SurfaceFitting(
            model, Samples.on(target, _SAMPLES, target.size), LandmarkPairs.none(3), "geman-mcclure"
        )
        start, fit = fitting.placed("similarity", two_sided=True)
        moved = replace(model, cells=model.cells[:, ::-1] if start.inside_out else model.cells).moved(fit.pose)
        term = replace(replace(fitting, model=moved, target=whole).term(2500), site_spacing=np.inf, adaptive=False)
        fit = Fit(moved.mean, np.zeros(0), Pose.identity(3))
        for rank, scales in _STAGES:
            fit = last(descend(moved.modes.truncated(rank), fit, [term], scales, "similarity"))
        surface = fit.shape.moved_to(fit.points)
        samples = Samples.on(surface, _SAMPLES, face.mean.size)
        gaps = match(face.mean.points[probes], face.mean.normals[probes], samples, _MATCH_MM)[1]
        tried.append((float(np.mean(gaps < _MATCH_MM / 2)), moved.moved(fit.pose), surface))
        if tried[-1][0] > 0.85:
            break
    matched, model, surface = max(tried, key=lambda each: each[0])
    if matched < _LEAST_MATCHED:
        raise InputError(f"The face prior fits only {matched:.0%} of an average face. Give a model of faces or heads.")
    return model, surface


def _above(level: float, model: ShapeModel, fitted: Surface) -> tuple[ShapeModel, Surface]:
    """Without shoulders. A vertex just below the level is drawn up along an edge, so that the cut is straight."""
    heights, cells = fitted.points[:, 2] - level, fitted.cells
    cells = cells[(heights[cells] > 0).any(1)]
    kept, upper = np.unique(cells), np.arange(len(heights))
    upper[cells] = cells[np.arange(len(cells)), heights[cells].argmax(1), None]
    shares = (heights[kept] / (heights[kept] - heights[upper[kept]]).clip(max=-1e-9)).clip(0)

    def cut(values: Floats) -> Floats:
        share = shares.reshape(-1, *[1] * (values.ndim - 1)).astype(values.dtype)
        return values[kept] + share * (values[upper[kept]] - values[kept])

    cells, modes = np.searchsorted(kept, cells), LowRankProcess(cut(model.modes.mean), cut(model.modes.basis))
    return ShapeModel(cells, modes, info=model.info), Surface(cut(fitted.points), cells)


def _slack(surface: Surface, directions: Floats) -> Floats:
    sites, areas = thinned(surface, 1200)
    bend, swell = (
        expand(kernel, surface.points[sites], areas, 1e-3, rank).basis(surface.points).astype(np.float32)
        for kernel, rank in ((_BEND, _BEND_MODES), (_SWELL, _SWELL_MODES))
    )
    arms, axes = np.broadcast_arrays(((surface.points - surface.centroid) / surface.size)[:, None], np.eye(3))
    pose = _POSE_SD_MM * np.dstack([motion_design(arms, axes), arms[:, 0]])
    return np.dstack([pose, isotropic(bend, 3), directions[:, :, None] * swell[:, None]])
