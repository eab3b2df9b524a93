"""Where a fit of one surface or image to another begins (thesis 4.3.1)."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from cranioshape.arrays import Floats
from cranioshape.fitting.intensity import IntensityTerm
from cranioshape.fitting.matching import SurfaceTerm
from cranioshape.fitting.pose import DISTINCT_DEGREES, degrees_between, search_poses
from cranioshape.fitting.registration import Fit, Freedom, Prior, Term, descend, last
from cranioshape.fitting.samples import SKULL_SIZE_MM, Samples
from cranioshape.geometry.alignment import Pose
from cranioshape.geometry.surface import dot

_SITES, _MODES, _CANDIDATES = 800, 24, 3
_SCALES_MM = (12.0, 9.0, 7.0, 5.0, 4.0, 4.0)
AS_GOOD = 0.93  # a pose that matches this share of what the best one does is as good


@dataclass(frozen=True, eq=False)
class Start:
    """A `pose`, whether the target is `inside_out`, and the `rival`: how well the best other pose does, relatively."""

    pose: Pose
    inside_out: bool = False
    rival: float = 0.0
    others: tuple[Pose, ...] = ()
    """Starts that end elsewhere, and match about as well."""


def choose_start(
    prior: Prior,
    fit: Fit,
    term: SurfaceTerm,
    landmarks: Sequence[Term],
    *,
    size: float,
    freedom: Freedom,
    search: bool,
    two_sided: bool,
) -> Start:
    """Deform the shape a little from each likely pose, and keep the pose from which it matches best.

    The pose in which it ends is no start: it holds only together with that deformation.

    Of several as good, the fit's own wins. Without `search` there is no other, and only the facing of a `two_sided`
    target, one that does not enclose anything, is in question.
    """
    if not search and not two_sided:
        return Start(fit.pose)
    unit, moving = size / SKULL_SIZE_MM, term.moving(fit)
    few = moving.some(_SITES)
    share = (len(few) / len(term.sites)) ** (1 / (fit.shape.dimension - 1))
    quick = replace(
        term, sites=term.sites[few], redundancy=1.0, loss="geman-mcclure", site_spacing=term.site_spacing / share
    )
    poses = [pose.after(fit.pose) for pose in _searched(moving, term.target, unit, freedom)] if search else []
    coarse, scales, tried = prior.truncated(_MODES), [unit * scale for scale in _SCALES_MM], []
    for inside_out in (False, True)[: 1 + two_sided]:
        facing = replace(quick, target=quick.target.flipped()) if inside_out else quick
        for pose in (fit.pose, *poses):
            fitted = last(descend(coarse, replace(fit, pose=pose), [facing, *landmarks], scales, freedom))
            tried.append((sum(facing.agreement(fitted, scales[-1])), Start(pose, inside_out), fitted.pose))
    best = max(score for score, *_ in tried)
    score, start, ended = tried[0] if tried[0][0] >= AS_GOOD * best else max(tried, key=lambda each: each[0])
    others = [other for other, _, pose in tried if degrees_between(pose, ended) > DISTINCT_DEGREES]
    ends, rivals = [ended], list[Pose]()
    for other, begun, pose in sorted(tried, key=lambda each: -each[0]):
        distinct = all(degrees_between(pose, end) > DISTINCT_DEGREES for end in ends)
        if distinct and other > AS_GOOD * score and begun.inside_out == start.inside_out:
            ends, rivals = [*ends, pose], [*rivals, begun.pose]
    return replace(start, rival=max(others, default=0.0) / max(score, 1e-9), others=tuple(rivals))


def choose_image_start(
    prior: Prior, fit: Fit, term: IntensityTerm, landmarks: Sequence[Term], freedom: Freedom
) -> Start:
    """As `choose_start`, from how the images lie and from shifts around their centres, since fields of view differ."""
    quick, size, ways = term.thinned(2 * _SITES), term.size, np.eye(fit.shape.dimension)
    centred = term.target.structure(4000, size / 25).mean(0) - fit.points[term.sites].mean(0)
    shifts = [0 * centred, centred, *(centred + size / 6 * way for way in (*ways, *-ways))]
    coarse, scales = prior.truncated(_MODES), size * np.geomspace(1 / 10, 1 / 25, 10)
    starts = (replace(fit, pose=Pose(ways, shift).after(fit.pose)) for shift in shifts)

    def score(start: Fit) -> float:
        fitted = last(descend(coarse, start, [quick, *landmarks], scales, freedom))
        correlation, overlap = quick.correlation(fitted, scales[-1])
        return correlation * overlap**0.5

    return Start(max(starts, key=score).pose)


def _searched(shape: Samples, target: Samples, unit: float, freedom: Freedom) -> Iterator[Pose]:
    dimension = shape.points.shape[1]
    growth = _radius(target) / _radius(shape) if freedom == "similarity" else 1.0
    pairs = [(shape.points.mean(0), target.points.mean(0))]
    if freedom != "similarity" and _radius(target) < 0.93 * _radius(shape):  # a part has its centroid elsewhere
        pairs.append((focus(shape), focus(target)))
    for origin, centre in pairs:
        centred = Pose(np.eye(dimension), -growth * origin, growth)
        yield Pose(np.eye(dimension), centre).after(centred)
        for pose, size in search_poses(
            centred.apply(shape.points), shape.normals, target, centre, _CANDIDATES, unit * growth
        ):
            yield replace(pose, scale=size if freedom == "similarity" else 1.0).after(centred)


def _radius(samples: Samples) -> float:
    return float(np.sqrt(samples.points.var(0).sum()))


def focus(samples: Samples) -> Floats:
    """Where the normals most nearly meet. A cap has about the same one as the whole."""
    centroid, normals = samples.points.mean(0), samples.normals
    arms = samples.points - centroid
    system = 1.01 * np.eye(len(centroid)) - normals.T @ normals / len(normals)
    return centroid + np.linalg.solve(system, (arms - dot(arms, normals)[:, None] * normals).mean(0))
