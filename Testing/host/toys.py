"""A whole "skull" of two ellipsoids, with all that the panel can show: a joint, bones, regions and landmarks."""

import numpy as np

import cranioshape
from cases import ball
from cranioshape.model.hinge import Hinge
from cranioshape.model.shape import Joint, Landmark

INFO = {
    "name": "Toy <b>skull</b>",
    "subjects": 12,
    "terms": "none",
    "bones": ["frontal_bone", "unused", "occipital", "mandible"],
    "regions": {"upper": 12, "lower": 7},
}


def _ellipsoid(radii, centre, rank, sd):
    surface = ball(8).isosurface(0)
    points = surface.points - surface.points.mean(0)
    surface = surface.moved_to(points / np.linalg.norm(points, axis=1, keepdims=True) * radii + centre)
    return cranioshape.ShapeModel.from_kernel(surface, cranioshape.Gaussian(60, sd), rank=rank)


def _furthest(model, direction):
    return int((model.mean.points @ direction).argmax())


def toy_skull():
    """In LPS. The cranium has 21 modes, and the mandible 6 of its own."""
    left, right, front = (1, 0, 0), (-1, 0, 0), (0, -1, 0)
    upper, lower = _ellipsoid((60, 80, 50), (5, 10, 20), 21, 3.0), _ellipsoid((50, 60, 12), (5, -5, -45), 6, 4.0)
    back = upper.mean.points[:, 1] > 10
    upper.point_data.update(bone=2 * back.astype(np.uint8), region=np.zeros(len(back), np.uint8))
    lower.point_data.update(bone=np.full(len(lower.mean.points), 3), region=np.ones(len(lower.mean.points), np.uint8))
    upper.landmarks.update(nasion=Landmark(_furthest(upper, front), 1), left_side=Landmark(_furthest(upper, left), 1))
    lower.landmarks.update(chin=Landmark(_furthest(lower, front), 1))
    sockets, pins = (np.array([_furthest(part, way) for way in (left, right, front)]) for part in (upper, lower))
    hinge = Hinge(sockets, pins, lower.mean.points[pins] - upper.mean.points[sockets])
    return Joint(upper, lower, hinge).whole(dict(INFO))
