"""A mandible hung on a cranium. The two are learned apart, from any subjects, and tied at three places."""

from dataclasses import dataclass

import numpy as np

from cranioshape.arrays import Floats, Indices
from cranioshape.geometry.alignment import Pose, align, motion_design, rotations_of
from cranioshape.geometry.surface import unit
from cranioshape.gp.lowrank import LowRankProcess

# Estimates, for want of paired data: the joint space varies by about a millimetre, and the bite by several.
_PLAY_MM = np.repeat([1.0, 1.0, 3.0], 3)
_FREE_POSE = np.array([0.3, 0.3, 0.3, 30.0, 30.0, 30.0])  # radians and mm, so wide that the ties alone set the pose


@dataclass(frozen=True, eq=False)
class Hinge:
    """Three ties: the left joint, the right joint, and the front of the jaws.

    Each is a vertex among the `sockets` on the cranium and one among the `pins` on the mandible. With the mouth
    closed, the pins lie at `gaps` (3, 3) from their sockets.
    """

    sockets: Indices
    pins: Indices
    gaps: Floats

    def seat(self, cranium: Floats, mandible: Floats) -> Pose:
        """The motion that best hangs a mandible's points on a cranium's, with the mouth closed."""
        return align(mandible[self.pins], cranium[self.sockets] + self.gaps, 1 / _PLAY_MM[::3] ** 2)

    def swing(self, mandible: Floats, degrees: float) -> Pose:
        """The turn about the line through both condyles that opens the mouth."""
        left, right, _ = mandible[self.pins]
        rotation = rotations_of(np.radians(degrees) * unit(left - right))
        return Pose(rotation, left - rotation @ left)

    def joined(self, cranium: LowRankProcess, mandible: LowRankProcess, degrees: float = 0.0) -> LowRankProcess:
        """One process over both. The mandible follows the cranium's modes, and its own come after those.

        It is the mandible's posterior, given that its pins lie at the sockets: a wide skull gets a wide jaw.
        """
        seat, count, rank = self.seat(cranium.mean, mandible.mean), len(cranium.mean), cranium.rank
        points = seat.apply(mandible.mean)
        arms, axes = np.broadcast_arrays((points - points[self.pins].mean(0))[:, None], np.eye(3))
        free = np.concatenate([seat.rotation @ mandible.basis, motion_design(arms, axes) * _FREE_POSE], axis=2)
        tied = free[self.pins].reshape(9, -1)
        gain = np.linalg.solve(tied @ tied.T + np.diag(_PLAY_MM**2), tied).T
        spreads, ways = np.linalg.eigh(np.eye(len(gain)) - gain @ tied)
        own = LowRankProcess(points, free @ (ways * np.sqrt(spreads.clip(0)))).principal().basis
        follows = free @ gain
        points = points + follows @ (cranium.mean[self.sockets] + self.gaps - points[self.pins]).ravel()
        moves = np.concatenate([follows @ cranium.basis[self.sockets].reshape(9, -1), own], axis=2)
        swing, pivot = self.swing(points, degrees), moves[self.pins[:2]].mean(0)
        basis = np.zeros((count + len(points), 3, moves.shape[2]), np.float32)
        basis[:count, :, :rank], basis[count:] = cranium.basis, swing.rotation @ (moves - pivot) + pivot
        return LowRankProcess(np.concatenate([cranium.mean, swing.apply(points)]), basis)
