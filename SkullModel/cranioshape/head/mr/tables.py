"""Fitting the model to a T1 scan: to its rough skull, then to the scan itself, cranium and mandible apart."""

from dataclasses import replace

import numpy as np

from cranioshape.arrays import Flags
from cranioshape.fitting.matching import SurfaceTerm
from cranioshape.fitting.registration import Fit, Term, conditioning, descend, last
from cranioshape.fitting.samples import Samples
from cranioshape.fitting.snapping import offset_smoothly
from cranioshape.geometry.morphology import closed, filled, grown
from cranioshape.geometry.sampling import even_vertices
from cranioshape.geometry.surface import dot, join
from cranioshape.gp.regression import Observations
from cranioshape.head.anatomy import Anatomy
from cranioshape.head.estimate import Estimate
from cranioshape.head.jaw import hung
from cranioshape.head.landmarks import Placed
from cranioshape.head.locate import Location, locate
from cranioshape.head.mr.lines import Layout, Reading, Scan
from cranioshape.model.shape import Joint, ShapeModel

_ROUGH_SCALES_MM = (8.0, 6.0, 5.0, 5.0, 4.0, 4.0)
# Per reading of the scan, how far off the fit is taken to be in each step, in mm; for the tables, with a stiffness.
_DOUBTS_MM = ((4.0, 3.0), (3.0, 2.5), (2.0, 2.0, 1.5))
_TABLE_STAGES = (((2.0, 60.0), (1.5, 30.0)), ((1.5, 10.0), (1.0, 4.0)))
_REDUNDANCY = 4.0
_UNSEEN_MM = 2.5


def rough_fit(model: ShapeModel, anatomy: Anatomy, scan: Scan, placed: Placed) -> Location:
    """The inner table goes onto the brain, and the outer wall onto the outside of the rough skull."""
    masks = scan.masks
    inner, outer = (
        masks.surface_of(mask) for mask in (grown(masks.brain, 1), filled(closed(masks.rough_skull | masks.brain, 2)))
    )
    target = Samples.on(join([inner.flipped(), outer]), 30_000, model.mean.size, scan.edges)
    location, sites = locate(model.mean, model.modes, target, placed.pose(model.mean)), even_vertices(model.mean, 6.0)
    term = SurfaceTerm(target, sites[(anatomy.inner | anatomy.wall)[sites]], 2 * _REDUNDANCY)
    terms: list[Term] = [term, *conditioning(placed.correspondences())]
    return replace(location, fit=last(descend(model.modes, location.fit, terms, _ROUGH_SCALES_MM, "similarity")))


def fit_cranium(
    model: ShapeModel, layout: Layout, scan: Scan, start: Fit, landmarks: Observations, usable: Flags
) -> Fit:
    """The size is free, since templates and children lie far outside the model's."""
    fit, sites = start, even_vertices(model.mean, 6.0)
    sites = sites[usable[sites]]
    for doubts in _DOUBTS_MM:
        terms = [_term(Reading.of(scan, layout, fit, sites), layout), *conditioning(landmarks)]
        fit = last(descend(model.modes, fit, terms, np.divide(doubts, fit.pose.scale), "similarity"))
    return fit


def rigid(fit: Fit) -> Fit:
    """With its size as part of the shape."""
    return Fit(fit.shape.moved_to(fit.shape.points * fit.pose.scale), fit.coefficients, replace(fit.pose, scale=1.0))


def fit_mandible(joint: Joint, layout: Layout, scan: Scan, cranium: Fit, landmarks: Observations) -> Fit:
    sites = even_vertices(joint.mandible.mean, 5.0)
    return hung(
        joint,
        cranium,
        landmarks,
        lambda fit: _term(Reading.of(scan, layout, fit, sites), layout),
        lambda fit: float(Reading.of(scan, layout, fit, sites).support(fit).sum()),
        ((4.0, 3.0, 2.5), *_DOUBTS_MM),
    )


def refine(model: ShapeModel, layout: Layout, scan: Scan, modes: Fit, reading: Reading, lost: Flags) -> Estimate:
    """Move every vertex along its normal onto its table, as far as the scan shows one. `reading` is that at `modes`."""
    fit = modes
    for stage in _TABLE_STAGES:
        reading = reading if fit is modes else Reading.of(scan, layout, fit)
        for doubt, stiffness in stage:
            offsets, variances = reading.offsets(fit, doubt)
            weights = ~lost * 0.25 / (variances + layout.noise**2)
            fit = replace(fit, shape=offset_smoothly(fit.shape, offsets, weights, stiffness))
    noise = np.sqrt(reading.offsets(fit, 2.0)[1] + layout.noise**2)
    offsets = dot(fit.shape.points - modes.shape.points, modes.shape.normals)
    found = Estimate.of(model, modes, np.where((noise < _UNSEEN_MM) & ~lost, offsets, np.nan), noise)
    # The errors of neighbouring lines are alike, so no number of them brings the SD under the layout's noise.
    return replace(found, sd=np.hypot(found.sd, layout.noise))


def _term(reading: Reading, layout: Layout) -> Term:
    def observe(fit: Fit, doubt: float) -> Observations:
        offsets, variances = reading.offsets(fit, doubt * fit.pose.scale)
        values = dot(fit.points[reading.vertices], reading.normals) + offsets
        variances = _REDUNDANCY * (variances + 2 * layout.noise[reading.vertices] ** 2)
        return Observations(reading.vertices, reading.normals, values, variances)

    return observe
