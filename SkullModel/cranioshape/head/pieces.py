"""Pieces of bone that are out of place, and the rigid move that puts each onto the surface that the rest predicts."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.spatial import cKDTree
from scipy.spatial.transform import Rotation

from cranioshape.arrays import Flags, Floats, Indices
from cranioshape.fitting.matching import geman_mcclure_weight, match
from cranioshape.fitting.samples import Samples
from cranioshape.geometry.alignment import Pose, motion_design
from cranioshape.geometry.surface import dot, spread, unit
from cranioshape.gp.regression import Regression
from cranioshape.head.belief import Belief
from cranioshape.head.part import Part
from cranioshape.head.posterior import believe

_ROOM_MM = 20.0
_USUAL_MOVE = np.repeat([0.25, 8.0], 3)  # SD in radians and mm. It settles what the surface leaves free to slide
_SCALES_MM = (8.0, 7.0, 6.0, 5.0, 4.0, 4.0, 3.0, 3.0, 2.5, 2.5, 2.0, 2.0)
_SHIFTED_STARTS_MM = 6.0
_SAMPLES, _OBSERVATIONS, _NOISE_MM = 1200, 350, 0.35
_SLIDE_MM = 0.3  # per axis, what matching leaves beyond the posterior; from zygomas of the training skulls
_LEAST_MATCHED = 0.45  # the rest of a piece's surface is broken faces and the lining of sinuses
_JAW_WIDENING = 2.0  # stumps in their place depart by twice the variance that 27 subjects have taught
_SURELY_MOVED = 12.6  # chi squared with 6 degrees of freedom, at 5 %


@dataclass(frozen=True, eq=False)
class Move:
    """The `pose` that puts a piece back, its `centre` as scanned, and the `covariance` (6, 6) of its turn and shift.

    `home` are the vertices that it then lies on, and `matched` is the share of its surface that does.
    """

    pose: Pose
    centre: Floats
    covariance: Floats
    home: Indices
    matched: float

    @property
    def turn(self) -> Floats:
        return Rotation.from_matrix(self.pose.rotation).as_rotvec()

    @property
    def shift(self) -> Floats:
        return self.pose.apply(self.centre) - self.centre

    @property
    def fits(self) -> bool:
        return self.matched >= _LEAST_MATCHED

    @property
    def is_sure(self) -> bool:
        """Whether the piece is unlikely to be in its place already."""
        motion = np.concatenate([self.turn, self.shift])
        return bool(motion @ np.linalg.solve(self.covariance, motion) > _SURELY_MOVED)


def put_back(part: Part, piece: Samples, room: Flags, unseen: Flags | None = None) -> Move:
    """`part` was surveyed without the piece, which belongs among the vertices of `room`. More may be `unseen`."""
    # Around a fracture, surface that looks sound may be a broken face, or where the piece lay.
    lost = part.model.mean.grow(room, 2) | part.survey.lost | (room if unseen is None else unseen)
    survey, frame = replace(part.survey, lost=lost), part.survey.fit.pose
    belief = believe(replace(part, survey=survey), None)
    predicted, sites = belief.surface(survey.offsets), np.flatnonzero(room)
    home = Samples(predicted.points[sites], predicted.normals[sites], piece.edges[:0], spacing=1.5)
    some = piece.some(_SAMPLES)
    points, normals = frame.inverse().apply(piece.points[some]), frame.inverse().turn(piece.normals[some])

    shifts = _SHIFTED_STARTS_MM * np.concatenate([np.zeros((1, 3)), np.eye(3), -np.eye(3)])
    tried = [_closest(points, normals, home, Pose(np.eye(3), shift)) for shift in shifts]
    # Of two poses that fit alike, the first start's is the nearer.
    pose = tried[np.argmax([score * (1 if number else 1.05) for number, (score, _) in enumerate(tried)])][1]
    for _ in range(6):
        pose, covariance = _likeliest(belief, sites, home, points, normals, pose)
    covariance = covariance * (_JAW_WIDENING if part.name == "mandible" else 1) + np.diag(
        np.repeat([0, _SLIDE_MM**2], 3)
    )
    index, gaps = match(pose.apply(points), pose.turn(normals), home, 4.0)
    turned = np.kron(np.eye(2), frame.rotation)
    return Move(
        frame.after(pose).after(frame.inverse()),
        frame.apply(points.mean(0)),
        turned @ covariance @ turned.T,
        np.unique(sites[index[gaps < 2.5]]),
        float(np.mean(gaps < 2.5)),
    )


def room_for(part: Part, piece: Samples) -> Flags:
    """The vertices near a piece that show no bone of their own."""
    distance, _ = cKDTree(piece.points).query(part.survey.fit.points, distance_upper_bound=_ROOM_MM)
    return np.isfinite(distance) & (part.survey.lost | np.isnan(part.survey.offsets))


def _closest(points: Floats, normals: Floats, home: Samples, pose: Pose) -> tuple[float, Pose]:
    """Robust point-to-plane alignment, and how much of the piece it matches."""
    for scale in _SCALES_MM:
        moved = pose.apply(points)
        index, distances = match(moved, pose.turn(normals), home, 3 * scale)
        weights, facing = geman_mcclure_weight(distances, scale), home.normals[index]
        design = motion_design(moved - moved.mean(0), facing)
        weighted = design.T * weights / len(points) * 200 / scale**2
        pose, _ = _stepped(pose, points, weighted @ design, weighted @ dot(home.points[index] - moved, facing))
    return float(weights.mean()), pose


def _likeliest(
    belief: Belief, sites: Indices, home: Samples, points: Floats, normals: Floats, pose: Pose
) -> tuple[Pose, Floats]:
    """One step that weighs the gaps by the posterior: where it is unsure, or errs all one way, they count for less."""
    moved = pose.apply(points)
    index, distances = match(moved, pose.turn(normals), home, 5.0)
    used = np.flatnonzero((distances < 5.0) & (dot(pose.turn(normals), home.normals[index]) > 0.75))
    if len(used) < 12:
        return pose, np.diag(_USUAL_MOVE**2)
    used, spacing = used[np.unique(index[used], return_index=True)[1]], 2.0
    while len(kept := used[spread(moved[used], spacing)]) > _OBSERVATIONS:
        spacing *= 1.15
    facing, between = home.normals[index[kept]], unit(home.normals[index[kept]] + pose.turn(normals[kept]))
    gaps = dot(home.points[index[kept]] - moved[kept], between)
    design, covariance = (
        motion_design(moved[kept] - moved.mean(0), facing),
        belief.covariance(sites[index[kept]], facing),
    )
    # A match that the others do not bear out is on a broken face, or in a sinus.
    free, noise = covariance + (design * _USUAL_MOVE**2) @ design.T, np.full(len(kept), _NOISE_MM**2)
    for _ in range(3):
        precision = Regression(free, gaps, noise).solve(np.eye(len(kept)))
        unexplained = precision @ gaps / np.diagonal(precision)
        noise = _NOISE_MM**2 + unexplained**4 / (2 * _NOISE_MM) ** 2
    weighted = Regression(covariance, gaps, noise).solve(design).T
    return _stepped(pose, points, weighted @ design, weighted @ gaps)


def _stepped(pose: Pose, points: Floats, precision: Floats, pull: Floats) -> tuple[Pose, Floats]:
    """The pose after a Gauss-Newton step about the piece's centre, and the covariance of its turn and shift."""
    centre = pose.apply(points.mean(0))
    so_far = np.concatenate([Rotation.from_matrix(pose.rotation).as_rotvec(), centre - points.mean(0)])
    covariance = np.linalg.inv(precision + np.diag(_USUAL_MOVE**-2))
    step = covariance @ (pull - so_far / _USUAL_MOVE**2)
    return Pose.about(centre, step[:3], step[3:]).after(pose), covariance
