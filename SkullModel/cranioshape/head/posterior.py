"""The lost surface, predicted by exact regression along the normals of the fit (thesis 3.4 and 6.2)."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
from scipy.spatial import cKDTree

from cranioshape.arrays import Flags, Floats, Indices
from cranioshape.geometry.surface import Surface, dot, nearby_weights, spread, tangents
from cranioshape.gp.regression import Observations, Regression
from cranioshape.head.anatomy import Anatomy
from cranioshape.head.belief import Belief
from cranioshape.head.part import Part
from cranioshape.head.prediction import GUIDE_NOISE_MM
from cranioshape.head.survey import Survey
from cranioshape.model.covariance import Probes
from cranioshape.threads import begun

MOST_OBSERVATIONS = 1500, 3000  # for the largest defects and for others
_MOST_PAIRS = 8e6  # of a lost vertex and an observation. In held-out skulls, more gained a large defect under 1 %
SURFACE_NOISE_MM = 0.12  # of a thresholded surface about the smooth one, at voxels of about 0.5 mm
MARGIN_RINGS = 3  # the posterior goes this far onto intact bone, so that the implant's surfaces run into it
_RIM_REACH_MM, _FACE_SPACING_MM = 2.2, 3.0
_TABLES_APART = 1000.0  # added to the inner table's coordinates, it keeps each table's points to themselves

BoneSd = Callable[[Floats], Floats] | None


@dataclass(frozen=True, eq=False)
class Posterior:
    """The most probable `surface`, in the patient's frame, with `sd` along its normals and `variability`, in mm.

    All three hold only at the `predicted` vertices. `surprises` tells for each guide how far it lies from what the
    bone alone predicts, in standard deviations of that prediction. `unguided` is what `believe` gave.
    """

    surface: Surface
    predicted: Flags
    sd: Floats
    variability: Floats
    surprises: Floats
    unguided: Belief


def predict(part: Part, bone_sd: BoneSd) -> tuple[Surface, Callable[[], Posterior]]:
    """The outer surface passes through those of the part's landmarks that lie over a defect."""
    return posterior_of(part, believe(part, bone_sd), part.placed.points)


def believe(part: Part, bone_sd: BoneSd) -> Belief:
    """What the bone alone says of the lost surface.

    `bone_sd` is that of bone that is itself an estimate. Its errors are alike over wide areas and do not average out.
    """
    model, anatomy, survey, shape = part.model, part.anatomy, part.survey, part.survey.fit.shape
    sites, to_lost = np.flatnonzero(shape.grow(survey.lost, MARGIN_RINGS)), _to_lost(anatomy, survey)
    scanned = _scanned(anatomy, survey, _placed(anatomy, shape), to_lost, model.require_residual().twin)
    unsure = np.zeros(len(to_lost)) if bone_sd is None else bone_sd(survey.points)
    scanned = replace(scanned, variances=scanned.variances + unsure[scanned.sites] ** 2)
    belief = Belief.of(model, shape, sites, scanned, part.prior)
    rim = _rim(survey, belief.surface(survey.offsets))
    common = float(np.median(unsure[scanned.sites[to_lost[scanned.sites] <= max(25, to_lost[scanned.sites].min())]]))
    belief = belief.given(replace(rim, variances=rim.variances + common**2))
    return replace(belief, floor=float(np.hypot(_noise(survey), common)))


def posterior_of(part: Part, unguided: Belief, guides: Floats) -> tuple[Surface, Callable[[], Posterior]]:
    """The most probable surface at once, and a function that waits for all of the posterior."""
    anatomy, survey, shape, sites = part.anatomy, part.survey, unguided.shape, unguided.sites
    placed, scanned = _placed(anatomy, shape), unguided.seen.sites[~survey.lost[unguided.seen.sites]]
    guided, surprises = _guided(anatomy, survey, guides), np.zeros(len(guides))
    used = survey.lost[guided.sites]  # intact bone needs no guide
    guided = guided[used]
    departures = guided.values - dot(unguided.surface(survey.offsets).points[guided.sites], guided.directions)
    surprises[used] = np.abs(departures) / np.sqrt(unguided.variance(guided.sites) + guided.variances)
    belief = unguided.given(guided)
    surface = shape.moved_to(survey.fit.pose.apply(belief.surface(survey.offsets).points))

    def with_spread() -> Posterior:
        # Variance costs most and changes slowly, but for close to an observation.
        to_seen, _ = cKDTree(placed[belief.seen.sites]).query(placed[sites])
        some = sites[spread(placed[sites], np.where(survey.lost[sites] & (to_seen < 5), 1.0, 6.0))]
        sd = _interpolated(placed, some, np.sqrt(belief.variance(some) + belief.floor**2), sites)
        sd[sites] = np.hypot(sd, part.pose_sd)[sites]
        variability = np.sqrt(sd**2 + sliding_variance(part, sites, scanned))
        return Posterior(surface, np.isin(np.arange(len(sd)), sites), sd, variability, surprises, unguided)

    return surface, begun(with_spread)


def _placed(anatomy: Anatomy, shape: Surface) -> Floats:
    return shape.points + _TABLES_APART * anatomy.inner[:, None]


def _to_lost(anatomy: Anatomy, survey: Survey) -> Floats:
    middle = anatomy.middle(survey.fit.shape.points, survey.fit.shape.normals)
    return cKDTree(middle[survey.lost]).query(middle, distance_upper_bound=40, workers=-1)[0]


def _noise(survey: Survey) -> float:
    return SURFACE_NOISE_MM * max(1.0, float(survey.target.solid.field.grid.spacing.mean()) / 0.6)


def _scanned(anatomy: Anatomy, survey: Survey, placed: Floats, to_lost: Floats, twin: Indices) -> Observations:
    """The scanned surface: dense at the rim, fairly dense opposite the defect, sparse elsewhere."""
    shape, found = survey.fit.shape, np.isfinite(survey.offsets) & ~survey.lost
    offsets = np.where(found, survey.offsets, 0)
    around = shape.adjacency @ found
    # A match that its neighbours do not bear out is on a sinus, a tube or the wrong side of a thin wall.
    dissent = np.abs(offsets - shape.adjacency @ offsets / np.maximum(around, 1))
    variances = _noise(survey) ** 2 + np.maximum(dissent - 0.4, 0) ** 2 * 4 + np.where(anatomy.wall, 0, 0.3**2)
    usable = np.flatnonzero(found & (around >= 2) & (dissent < 1.5))
    zones = [to_lost < 3.5, to_lost < 12, (to_lost < 25) | (to_lost[twin] < 8)]
    spacing = np.select(zones, [1.0, 6.0, 10.0], np.where(anatomy.braincase, 20.0, 14.0))
    # The face and the jaw bend sharply, and their two sides of a crest are close together.
    spacing = np.where(~anatomy.braincase & zones[2], np.minimum(spacing, _FACE_SPACING_MM), spacing)[usable]
    most = np.clip(_MOST_PAIRS / survey.lost.sum(), *MOST_OBSERVATIONS)
    while len(sites := usable[spread(placed[usable], spacing)]) > most:
        spacing = spacing * 1.1
    values = dot(shape.points, shape.normals) + offsets
    return Observations(sites, shape.normals[sites], values[sites], variances[sites])


def _rim(survey: Survey, first: Surface) -> Observations:
    """The last millimetres of scanned surface, which only a first prediction can tell from the cut face.

    A cut only takes bone away. So surface that lies level with the prediction, or above it, is the patient's own.
    """
    back, target, lost = survey.fit.pose.inverse(), survey.target, np.flatnonzero(survey.lost & ~survey.sheets)
    points, normals = back.apply(target.points), back.turn(target.normals)
    tree = cKDTree(points, balanced_tree=False)
    pairs = cKDTree(first.points[lost]).sparse_distance_matrix(tree, _RIM_REACH_MM, output_type="ndarray")
    vertex, sample = lost[pairs["i"]], pairs["j"]
    # Above a tangent plane, a vault lies 0.03 mm too low. Along a whole rim, that would flatten the implant by 0.1.
    arms, facing = points[sample] - first.points[vertex], first.normals[vertex]
    height = dot(arms, first.halfway_normals(vertex, arms))
    own = (height > -2.5 * _noise(survey)) & (dot(normals[sample], facing) > 0.9)
    sites, owner, counts = np.unique(vertex[own], return_inverse=True, return_counts=True)
    directions = survey.fit.shape.normals[sites]
    values = dot(first.points[sites], directions) + np.bincount(owner, height[own]) / counts
    return Observations(sites, directions, values, _noise(survey) ** 2 * (1 + 1 / counts))


def _guided(anatomy: Anatomy, survey: Survey, guides: Floats) -> Observations:
    """Each guide as an observation of the nearest outer vertex."""
    shape, points = survey.fit.shape, survey.fit.pose.inverse().apply(guides)
    sites = anatomy.nearest_outer(shape.points, points)
    noise = np.full(len(sites), GUIDE_NOISE_MM**2)
    return Observations(sites, shape.normals[sites], dot(points, shape.normals[sites]), noise)


def sliding_variance(part: Part, sites: Indices, scanned: Indices) -> Floats:
    """The summed variance (N,) within the surface at the sites, given the correspondence of intact bone."""
    covariance, shape = part.prior, part.survey.fit.shape
    placed = _placed(part.anatomy, shape)
    by_rim = np.isfinite(cKDTree(placed[sites]).query(placed[scanned], distance_upper_bound=3.0)[0])
    known = scanned[spread(placed[scanned], np.where(by_rim, 8.0, 30.0))]
    few = sites[spread(placed[sites], 8.0 * max(1.0, len(sites) / 10_000))]

    def in_plane(vertices: Indices) -> tuple[Probes, Probes]:
        return covariance.sides(np.tile(vertices, 2), np.concatenate(tangents(shape.normals[vertices])))

    given, asked, count = in_plane(known), in_plane(few), 2 * len(known)
    regression = Regression(covariance.between(given[0], given, True), np.zeros(count), np.full(count, 0.3**2))
    variance = regression.variance(covariance.between(asked[0], given), covariance.diagonal(asked))
    return _interpolated(placed, few, variance.reshape(2, -1).sum(0), sites)


def _interpolated(placed: Floats, known: Indices, values: Floats, sites: Indices) -> Floats:
    index, weights = nearby_weights(placed[known], placed[sites])
    everywhere = np.zeros(len(placed))
    everywhere[sites] = (values[index] * weights).sum(1)
    return everywhere
