"""Robust registration of a deformable surface, with its pose, to a target (thesis 4.2 and 5.1).

Each step matches points, weighs the matches by the Geman-McClure loss, and regresses on them.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import cg
from scipy.spatial.transform import Rotation

from cranioshape.arrays import Flags, Floats, Indices
from cranioshape.fitting.target import Target
from cranioshape.geometry.alignment import Pose, motion_design
from cranioshape.geometry.surface import Surface, dot, unit
from cranioshape.gp.lowrank import LowRankProcess
from cranioshape.gp.regression import Observations, regress_weights

# Neighbouring matches err together, so matches count by the area that they stand for, and not by their number.
INDEPENDENT_AREA_MM2 = 150.0
EDGE_MARGIN_MM = 1.5  # blur and smoothing distort the solid this close to the edge of a scan
_POSE_DAMPING = np.array([1.0, 1.0, 1.0, 1e-3, 1e-3, 1e-3])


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


def geman_mcclure_weight(residuals: Floats, scale: float) -> Floats:
    """The weights with which least squares descends on the loss `r² / (r² + scale²)`."""
    return 1 / (1 + (residuals / scale) ** 2) ** 2


def match(fit: Fit, target: Target, sites: Indices, scale: float) -> tuple[Observations, Floats]:
    """Point-to-plane matches of the given vertices, in the model's frame, and their robust weights (0 for none)."""
    points, normals = fit.pose.apply(fit.shape.points[sites]), fit.pose.turn(fit.shape.normals[sites])
    index = np.full(len(sites), -1)
    scanned = target.scanned(points, EDGE_MARGIN_MM)
    index[scanned] = target.nearest(points[scanned], normals[scanned], 3 * scale)
    weights = geman_mcclure_weight(np.linalg.norm(target.points[index] - points, axis=1), scale) * (index >= 0)
    back = fit.pose.inverse()
    directions = back.turn(unit(normals + target.normals[index]))
    values = dot(back.apply(target.points[index]), directions)
    return Observations(sites, directions, values, np.ones(len(sites))), weights


def register(
    prior: LowRankProcess,
    start: Fit,
    target: Target,
    sites: Indices,
    scales: Sequence[float],
    landmarks: Observations | None = None,
) -> Iterator[Fit]:
    """Yield one better fit per robust scale (mm), which should shrink from coarse to fine.

    `prior` is over the vertices' positions, and `sites` are the evenly spread vertices to match. `landmarks` are in
    the target's frame; they enter every regression at full weight, which conditions the prior on them.
    """
    fit, redundancy = start, max(1.0, INDEPENDENT_AREA_MM2 * len(sites) / start.shape.areas.sum())
    for scale in scales:
        seen, weights = match(fit, target, sites, scale)
        variances = redundancy * (scale / 3) ** 2 / np.maximum(weights, 1e-9)
        seen = Observations(seen.sites, seen.directions, seen.values, variances)[weights > 0.01]
        if landmarks is not None:
            seen += in_frame(landmarks, fit.pose)
        motion = motion_design(fit.shape.points[seen.sites], seen.directions).astype(prior.basis.dtype)
        design = np.column_stack([motion, prior.design(seen.sites, seen.directions)])
        precision = np.concatenate([_POSE_DAMPING, np.ones(prior.rank)])
        step, _ = regress_weights(design, prior.centred(seen), seen.variances, precision)
        pose = fit.pose.after(Pose(Rotation.from_rotvec(step[:3]).as_matrix(), step[3:6]))
        fit = Fit(fit.shape.moved_to(prior.instance(step[6:])), step[6:], pose)
        yield fit


def in_frame(positions: Observations, pose: Pose) -> Observations:
    """Observations of position in the target's frame, restated in the model's."""
    values = positions.values - positions.directions @ pose.translation
    return Observations(positions.sites, pose.inverse().turn(positions.directions), values, positions.variances)


def surface_offsets(points: Floats, normals: Floats, target: Target, reach: float) -> Floats:
    """How far along each normal the target's surface lies, in mm; NaN where none within reach faces the same way."""
    offsets = np.full(len(points), np.nan)
    index = np.flatnonzero(target.scanned(points, EDGE_MARGIN_MM))
    offsets[index] = target.solid.exits(points[index], normals[index], reach)
    index = np.flatnonzero(np.isfinite(offsets))
    found = points[index] + offsets[index, None] * normals[index]
    trusted = (dot(target.solid.normals_at(found), normals[index]) > 0.7) & target.scanned(found, EDGE_MARGIN_MM)
    offsets[index[~trusted | target.solid.faces_cavity(found, normals[index])]] = np.nan
    return offsets


def snap(fit: Fit, target: Target, usable: Flags, stages: Sequence[tuple[float, float]]) -> Fit:
    """Add the detail that few modes cannot hold, by moving vertices along their normals.

    The prior on these offsets penalises their bending on the mesh, so the regression is sparse and has full rank.
    Each stage is a robust scale in mm and a stiffness.
    """
    shape = fit.shape
    identity = sparse.eye_array(len(shape.points))
    laplacian = identity - sparse.diags_array(1 / shape.adjacency.sum(axis=1)) @ shape.adjacency
    bending = (laplacian.T @ laplacian + 2e-3 * identity).tocsr()
    for scale, stiffness in stages:
        offsets = surface_offsets(fit.points, fit.normals, target, 2 * scale)
        weights = np.nan_to_num(geman_mcclure_weight(offsets, scale)) * usable
        system = sparse.diags_array(weights) + stiffness * bending
        step, _ = cg(system, weights * np.nan_to_num(offsets), rtol=1e-3, maxiter=200)
        # Smoothed normals keep neighbouring vertices from crossing in tight curves.
        moved = fit.shape.points + step[:, None] * shape.smooth(fit.shape.normals, 2)
        fit = Fit(shape.moved_to(moved), fit.coefficients, fit.pose)
    return fit
