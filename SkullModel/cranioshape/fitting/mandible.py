"""Finding a mandible once its cranium is found. It has a pose of its own, near one that the hinge allows."""

from dataclasses import replace

import numpy as np

from cranioshape.arrays import Floats
from cranioshape.fitting.registration import Fit
from cranioshape.fitting.samples import beyond
from cranioshape.fitting.surfaces import SurfaceFitting
from cranioshape.geometry.alignment import Pose
from cranioshape.model.shape import Joint

OPENINGS_DEGREES = (0.0, 8.0, 16.0, 24.0)  # from the teeth in contact to a mouth held open by a block or a tube
_LEAST_SCANNED, _LEAST_MATCHED = 0.6, 0.4


def hinged_starts(joint: Joint, cranium: Floats, pose: Pose, edges: Floats, least: float) -> list[Pose]:
    """Poses of the mean mandible at each opening, for a cranium's points (N, 3) that `pose` takes to a scan.

    There are none if less than the share `least` of the mandible lies within the scan's `edges`.
    """
    mean = joint.mandible.mean.points
    seat = pose.after(joint.hinge.seat(cranium, mean))
    if np.mean(beyond(seat.apply(mean), edges) < 0) < least:
        return []
    return [seat.after(joint.hinge.swing(mean, degrees)) for degrees in OPENINGS_DEGREES]


def fit_mandible(joint: Joint, cranium: Fit, fitting: SurfaceFitting) -> Fit | None:
    """None if the target has no mandible."""
    poses = hinged_starts(joint, cranium.shape.points, cranium.pose, fitting.target.edges, _LEAST_SCANNED)
    if not poses:
        return None
    begun = Fit(joint.mandible.mean, np.zeros(0), cranium.pose)
    matched, fit = fitting.best_of([replace(begun, pose=pose) for pose in poses])
    return fitting.globally(fit, "rigid", first_stage=1) if matched > _LEAST_MATCHED else None
