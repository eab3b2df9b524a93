"""Registering a pair under any Gaussian process, from coarse to fine (thesis 4.2 and 4.3).

The kernel's leading eigenfunctions are fitted together with the pose. B-spline terms with too many knots for that
then each fit what is left, by sparse regression.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from cranioshape.arrays import Floats, Indices
from cranioshape.fitting.intensity import IntensityTerm
from cranioshape.fitting.landmarks import LandmarkPairs
from cranioshape.fitting.matching import SurfaceTerm
from cranioshape.fitting.pairs import ImagePair, Layout, SurfacePair, loose
from cranioshape.fitting.registration import Fit, Freedom, Prior, Term, conditioning, descend, last, observe
from cranioshape.fitting.start import Start, choose_image_start, choose_start
from cranioshape.fitting.warp import Warp
from cranioshape.geometry.surface import Surface, dot, join, spread
from cranioshape.geometry.volume import Grid
from cranioshape.gp.fields import Field, SmoothField
from cranioshape.gp.finite import Expansion
from cranioshape.gp.kernels import Kernel, Sum
from cranioshape.gp.lowrank import IsotropicProcess, LowRankProcess
from cranioshape.gp.process import GaussianProcess
from cranioshape.gp.regression import Observations, regress_weights
from cranioshape.gp.splines import BSpline, Multiscale
from cranioshape.threads import begun

Pair = SurfacePair | ImagePair

RANK = 600
_TOLERANCE = 1e-5  # fine modes hold next to none of the variance, and yet all of the detail
_QUADRATURE_POINTS = 1000
_MOST_DENSE_CELLS = 350
SITES, _MOST_SITES = {2: 1200, 3: 3500}, 50_000
_DENSE_SITES = 20_000
_FEWEST_MODES = 30
_MOST_VOXELS = 1.1e6
_SHARES = 0.04, 0.25, 1.0  # of the rank, in each stage
# Per stage, its first and last scale as the source's size over these numbers, and its steps. Then their momentum.
_IN_PLANE = ((8, 20, 15), (24, 60, 15), (80, 300, 20)), 0.0
_ON_SURFACES = ((8, 16, 3), (20, 100, 9), (150, 400, 5)), 0.85
_IN_VOLUMES = ((10, 25, 10), (25, 60, 6), (60, 60, 3)), 0.0


@dataclass(frozen=True, eq=False)
class Solution:
    """The `warp`, how it began, and the `rank` and `lost` share of variance of the kernel's expansion."""

    warp: Warp
    start: Start
    rank: int
    lost: float


def default_kernel(pair: Pair) -> Kernel:
    """B-splines from two thirds of the source's size down to a hundredth; a fiftieth for curves, a 25th for images."""
    levels = 4 + pair.source.dimension if isinstance(pair, SurfacePair) else 5
    return Multiscale(0.64 * pair.size, pair.size / 25, levels, 0.6)


def solve(
    pair: Pair,
    process: GaussianProcess,
    landmarks: LandmarkPairs,
    freedom: Freedom,
    rank: int,
    tell: Callable[[float], None],
) -> Solution:
    size, dimension = pair.size, pair.extent.shape[1]
    layout = first_layout(pair)
    fine = [k for k in process.kernel.terms if isinstance(k, BSpline) and _cells(layout.sites, k) > _MOST_DENSE_CELLS]
    coarse = Sum(tuple(term for term in process.kernel.terms if term not in fine))
    expansion = _expanded(coarse, layout.sites, landmarks, rank) if coarse.terms else None
    prior = _prior(process, expansion, with_landmarks(layout, landmarks)[0].points)
    in_space = isinstance(pair, SurfacePair) and dimension == 3
    # It does not depend on the fit, so it is made meanwhile.
    dense = begun(partial(_dense_prior, pair, process, expansion, landmarks)) if expansion and in_space else None

    tell(0.2)
    fit, start, pair = fit_modes(pair, layout, prior, landmarks, freedom, lambda: tell(0.3))

    smooth = SmoothField(process.mean_at, coarse.finest if coarse.terms else 0)
    mean = [] if process.mean is None else [process.mean if isinstance(process.mean, Field) else smooth]
    warp = unmoved = Warp.of_levels(mean, fit.pose, _domain(pair, process.kernel, landmarks))
    if expansion is not None:
        warp = unmoved.plus(*expansion.levels(fit.coefficients))
    fine.sort(key=lambda kernel: -kernel.spacing)
    layouts = [begun(partial(_fine_layout, pair, kernel)) for kernel in fine]
    if expansion is not None and dense is not None:
        # One step at many more sites averages out the roughness of the surfaces.
        layout, sites, many = dense()
        seen = _look(warp, layout, landmarks, size / 300)[1]
        if len(seen):
            seen = replace(seen, sites=np.searchsorted(sites, seen.sites))
            design = many.design(seen.sites, seen.directions)
            warp = unmoved.plus(*expansion.levels(regress_weights(design, many.centred(seen), seen.variances)[0]))
    for done, (kernel, laid_out) in enumerate(zip(fine, layouts, strict=True)):
        tell(0.7 + 0.3 * done / len(fine))
        warp = _refined(warp, laid_out(), kernel, landmarks, 1 if in_space else 3)
    return Solution(warp, start, prior.rank, 0.0 if expansion is None else expansion.lost)


def _expanded(kernel: Kernel, sites: Floats, landmarks: LandmarkPairs, rank: int) -> Expansion:
    points = np.concatenate([np.random.default_rng(0).permutation(sites)[:_QUADRATURE_POINTS], landmarks.source])
    process = GaussianProcess(kernel, components=sites.shape[1]).low_rank(points, tolerance=_TOLERANCE, rank=rank)
    assert isinstance(process.kernel, Expansion)
    return process.kernel


def _prior(process: GaussianProcess, expansion: Expansion | None, points: Floats) -> Prior:
    """Over where the points come to lie."""
    basis = np.empty((len(points), 0)) if expansion is None else expansion.basis(points)
    mean, basis = points + process.mean_at(points), basis.astype(np.float32 if points.shape[1] == 3 else float)
    return IsotropicProcess(mean, basis) if basis.ndim == 2 else LowRankProcess(mean, basis)


def _dense_prior(
    pair: Pair, process: GaussianProcess, expansion: Expansion | None, landmarks: LandmarkPairs
) -> tuple[Layout, Indices, Prior]:
    """The dense layout, those of its probes that can be observed, and the prior over them."""
    probes = with_landmarks(layout := pair.lay_out(_DENSE_SITES, pair.size / 12), landmarks)[0]
    sites = np.setdiff1d(np.arange(len(probes.points)), probes.cells[:, 1:], assume_unique=True)
    return layout, sites, _prior(process, expansion, probes.points[sites])


def fit_modes(
    pair: Pair,
    layout: Layout,
    prior: Prior,
    landmarks: LandmarkPairs,
    freedom: Freedom,
    placed: Callable[[], None] = lambda: None,
) -> tuple[Fit, Start, Pair]:
    """Find the start, call `placed`, and fit a prior that is over the layout's probes and then the landmarks."""
    probes, pinned = with_landmarks(layout, landmarks)
    fit = Fit(probes.moved_to(prior.mean), np.zeros(0), landmarks.pose(freedom))
    start, pair = _find_start(pair, prior, fit, layout.terms[0], pinned, freedom, not landmarks.fix_the_pose)
    terms = (first_layout(pair) if start.inside_out else layout).terms
    placed()
    return coarse_to_fine(prior, replace(fit, pose=start.pose), terms, pinned, pair.size, freedom), start, pair


def first_layout(pair: Pair) -> Layout:
    return pair.lay_out(SITES[pair.extent.shape[1]], pair.size / 12)


def _find_start(
    pair: Pair, prior: Prior, fit: Fit, term: Term, pinned: Sequence[Term], freedom: Freedom, search: bool
) -> tuple[Start, Pair]:
    """Surfaces are searched in all orientations. Images are searched near how they lie.

    The pair comes back with its target facing as the source does.
    """
    search, start = search and freedom != "fixed", Start(fit.pose)
    if isinstance(pair, SurfacePair) and isinstance(term, SurfaceTerm):
        start = choose_start(
            prior, fit, term, pinned, size=pair.size, freedom=freedom, search=search, two_sided=pair.two_sided
        )
        return start, pair.inside_out() if start.inside_out else pair
    if search and isinstance(pair, ImagePair) and isinstance(term, IntensityTerm):
        start = choose_image_start(prior, fit, term, pinned, freedom)
    return start, pair


def coarse_to_fine(
    prior: Prior,
    fit: Fit,
    terms: Sequence[Term],
    pinned: Sequence[Term],
    size: float,
    freedom: Freedom,
    first_stage: int = 0,
) -> Fit:
    """Fit ever more modes at ever finer scales, from the prior's mean given the landmarks."""
    if pinned and not first_stage:
        fit = last(descend(prior, fit, pinned, [size], "fixed"))
    # Too few modes could not keep the landmarks, and would bend everything in trying.
    fewest = max(_FEWEST_MODES, 3 * sum(len(term(fit, size)) for term in pinned))
    stages, momentum = _IN_PLANE if fit.shape.dimension == 2 else _ON_SURFACES if len(fit.shape.cells) else _IN_VOLUMES
    for share, stage in zip(_SHARES[first_stage:], stages[first_stage:], strict=True):
        count = max(int(share * prior.rank), fewest)
        modes = prior.truncated(count) if count < prior.rank else prior
        fit = last(descend(modes, fit, [*terms, *pinned], size / np.geomspace(*stage), freedom, momentum))
    return fit


def _fine_layout(pair: Pair, kernel: BSpline) -> Layout:
    return pair.lay_out(min(pair.count_for(kernel.spacing), _MOST_SITES), kernel.spacing / 2)


def _refined(warp: Warp, layout: Layout, kernel: BSpline, landmarks: LandmarkPairs, rounds: int) -> Warp:
    refined = warp
    for _ in range(rounds):
        points, seen = _look(refined, layout, landmarks, kernel.spacing / 4)
        if len(seen):
            before = points[seen.sites] + warp.field.at(points[seen.sites])
            refined = warp.plus(
                kernel.regress(points, replace(seen, values=seen.values - dot(before, seen.directions)), rough=True)
            )
    return refined


def _look(warp: Warp, layout: Layout, landmarks: LandmarkPairs, scale: float) -> tuple[Floats, Observations]:
    """Points of the source, and where the terms would have them before the warp's pose."""
    probes, pinned = with_landmarks(layout, landmarks)
    fit = Fit(probes.moved_to(probes.points + warp.field.at(probes.points)), np.zeros(0), warp.pose)
    return probes.points, observe(fit, [*layout.terms, *pinned], scale)


def with_landmarks(layout: Layout, landmarks: LandmarkPairs) -> tuple[Surface, list[Term]]:
    sites = len(layout.probes.points) + np.arange(len(landmarks))
    pinned = conditioning(Observations.of_vectors(sites, landmarks.target, landmarks.covariances))
    return join([layout.probes, loose(landmarks.source)]), pinned


def _cells(points: Floats, kernel: BSpline) -> int:
    return len(spread(points, kernel.spacing))


def _domain(pair: Pair, kernel: Kernel, landmarks: LandmarkPairs) -> Grid:
    points, margin = np.concatenate([pair.extent, landmarks.source]), pair.size / 12
    dimension = points.shape[1]
    coarsest = pair.size / (75 if dimension == 3 else 300)
    finest = (np.prod(np.ptp(points, axis=0) + 2 * margin) / _MOST_VOXELS) ** (1 / dimension)
    return Grid.around(points, max(min(kernel.finest / 2, coarsest), finest), margin)
