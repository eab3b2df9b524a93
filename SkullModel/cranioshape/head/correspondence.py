"""Bringing one training skull into correspondence with the reference."""

from dataclasses import dataclass

import numpy as np

from cranioshape.arrays import Flags, Floats
from cranioshape.fitting.matching import fit_surface
from cranioshape.fitting.registration import last
from cranioshape.fitting.snapping import snap, surface_offsets
from cranioshape.fitting.target import Target
from cranioshape.geometry.surface import Surface, spread
from cranioshape.gp.approximation import through_nodes
from cranioshape.gp.kernels import Gaussian
from cranioshape.gp.lowrank import LowRankProcess, isotropic
from cranioshape.head.anatomy import Anatomy
from cranioshape.head.defects import bare_vertices, find_holes, lost_surface
from cranioshape.head.locate import locate

SURGICAL_HOLE_MM2 = 1000.0  # smaller holes in a training skull are taken as natural, and learned as such


@dataclass(frozen=True, eq=False)
class Subject:
    """A registered skull: `points` (N, 3) in the model's frame, and flags (N,) for what the scan showed of each.

    `seen` vertices lie on scanned surface; the rest follow the prior. `judged` ones are in the scan and outside any
    defect, and `bare` ones have no bone under them. `rival` is that of the pose search.
    """

    points: Floats
    seen: Flags
    judged: Flags
    bare: Flags
    rival: float


def generic_modes(mean: Surface, size: float) -> Floats:
    """Smooth deformations and changes of thickness that owe nothing to examples. At `size` 1 they span all skulls."""
    nodes = mean.points[spread(mean.points, 11.0)]
    bend = Gaussian(150, 7 * size) + Gaussian(60, 3 * size) + Gaussian(22, 1.5 * size**0.5)
    swell = Gaussian(150, 0.8 * size) + Gaussian(25, 0.7 * size**0.5)
    bending, swelling = (
        through_nodes(kernel, nodes, nodes, np.full(len(nodes), 1 / len(nodes))).truncated(rank).basis(mean.points)
        for kernel, rank in ((bend, 170), (swell, 110))
    )
    swelling = swelling[:, None] * mean.smooth(mean.normals, 3)[:, :, None]
    return np.concatenate([isotropic(bending, 3), swelling], axis=2, dtype=np.float32)


def register_subject(mean: Surface, prior: LowRankProcess, anatomy: Anatomy, target: Target) -> Subject:
    cuts = target.flat_cuts()
    target = target.without_faces(cuts).bounded_by(cuts)
    location = locate(mean, prior, target)
    sites = spread(mean.points, np.where(anatomy.wall, 7.0, 4.0))
    fit = last(fit_surface(prior, location.fit, target, sites, np.geomspace(6, 1.8, 14).tolist()))
    bare = bare_vertices(fit, anatomy, target)
    offsets, lost = surface_offsets(fit.points, fit.normals, target, 4.0), np.zeros(len(bare), bool)
    for hole in find_holes(fit, anatomy, bare):
        if hole.area > SURGICAL_HOLE_MM2:
            lost |= mean.grow(lost_surface(fit, anatomy, target, hole.vertices, offsets))
    fit = snap(fit, target, ~lost, [(2.0, 20.0), (1.5, 3.0), (1.0, 0.5)])
    seen = ~lost & (np.abs(surface_offsets(fit.points, fit.normals, target, 2.0)) < 1.0)
    judged = ~lost & target.scanned(fit.points, 8.0)
    return Subject(fit.shape.points.astype(np.float32), seen, judged, bare & judged, location.rival)
