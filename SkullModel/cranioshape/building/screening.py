"""Finding what is corrupted in each registered case, region by region, and which cases repeat others (thesis 6.1.2)."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from cranioshape.arrays import Flags, Floats, Indices
from cranioshape.building.correspondence import MISFIT_REACH_MM
from cranioshape.building.subject import Subject
from cranioshape.building.template import Template
from cranioshape.geometry.alignment import align, motion_design, procrustes_distance
from cranioshape.geometry.sampling import thinned
from cranioshape.geometry.surface import Surface, dot
from cranioshape.gp.kernels import Gaussian, distances
from cranioshape.model.outliers import pcout, robust_scores

HOLE, SPIKE, ODD = "missing bone", "a spike or foreign body", "an abnormal shape"
FEWEST_COMPARED = 12  # shapes of a region, mirror images included, among which one can be called abnormal

# Lengths and areas are a skull's, and scale with the bone. They were set on training skulls with synthetic damage.
_USUAL_QUANTILE, _BINS = 0.9, 24
_LEAST_MM, _MARGIN_MM = np.array([3.0, 7.0]), np.array([1.0, 6.0])  # of a hole and of a spike
_LEAST_HOLE_MM2, _LEAST_LOST_MM2 = 45.0, 150.0
_BROAD_MM, _NARROW_MM, _DENT_SD = 30.0, 6.0, 4.1  # deformities lie between the two widths
_LENIENCE, _REJECTED = 1.4, 0.05  # of PCOut: both its tests must reject a shape, or a tenth of sound ones would go
_ALIEN = 3.5
_SITES = 4000
_SAME_SUBJECT, _SAME_MM = 0.6, 0.6  # a correlation, which no two of 154 skulls have over 0.45, and a median distance


@dataclass
class Findings:
    """Of one case: the cause of each corrupted region, its corrupted vertices, and the case that it repeats, if any."""

    causes: dict[str, str] = field(default_factory=dict)
    vertices: Indices = field(default_factory=lambda: np.zeros(0, np.int32))
    repeats: str | None = None
    doubtful: bool = False
    """Whether another pose fits as well."""
    alien: bool = False
    """Whether its whole shape is far from all others."""


def screen(template: Template, files: Mapping[str, Path]) -> dict[str, Findings]:
    """It holds one subject at a time, and of the others only a few thousand numbers."""

    def subjects() -> Iterator[Subject]:
        return map(Subject.load, files.values())

    limits, sites = _limits(template, subjects()), thinned(template.mean, _SITES)[0]
    findings, rows, details = {}, [], []
    for name, subject in zip(files, subjects(), strict=True):
        findings[name] = found = _lesions(template, subject, limits)
        seen, found.doubtful = subject.seen.copy(), bool(subject.doubtful)
        seen[found.vertices] = False
        points = template.seat(subject.points).apply(subject.points)
        sides = zip(template.with_mirror(points), template.with_mirror(seen), strict=True)
        rows.append([np.column_stack([each[sites], shown[sites]]).astype(np.float32) for each, shown in sides])
        details.append(_detail(template, points, seen)[sites])
    table, names = np.array(rows), list(files)
    for repeat, original in _repeats(np.array(details), table[:, 0], template, sites):
        findings[names[repeat]].repeats = names[original]
    distinct = np.flatnonzero([found.repeats is None for found in findings.values()])
    for alien in distinct[_alien(table[distinct, 0])]:
        findings[names[alien]].alien = True
    for region, vertices in template.regions.items():
        within = np.flatnonzero(np.isin(sites, vertices))
        for odd in distinct[_odd(table[:, :, within][distinct], template, sites[within])]:
            found = findings[names[odd]]
            found.causes.setdefault(region, ODD)
            found.vertices = np.union1d(found.vertices, vertices)
    return findings


def _limits(template: Template, subjects: Iterator[Subject]) -> Floats:
    """The most misfit (N, 2) that is natural at each vertex: orbits lack bone, and vertebrae stick out of the base."""
    mean, step = template.mean, MISFIT_REACH_MM * template.unit / _BINS
    tally = np.zeros((len(mean.points), 2, _BINS + 1), np.int32)
    for subject in subjects:
        nearby = np.ceil(_widened(mean, subject.misfit.astype(np.float32), 3) / step).clip(0, _BINS).astype(int)
        for kind in range(2):
            for bins, judged in zip(*map(template.with_mirror, (nearby[:, kind], subject.judged)), strict=True):
                tally[np.flatnonzero(judged), kind, bins[judged]] += 1
    below = tally.cumsum(2)
    usual = step * (below <= np.floor(_USUAL_QUANTILE * (below[..., -1:] - 1))).sum(2)
    return np.maximum(usual + _MARGIN_MM * template.unit, _LEAST_MM * template.unit)


def _widened(mean: Surface, values: Floats, rings: int) -> Floats:
    neighbours = mean.adjacency
    for _ in range(rings):
        starts = neighbours.indptr[:-1].clip(max=neighbours.nnz - 1)
        values = np.maximum(values, np.maximum.reduceat(values[neighbours.indices], starts))
    return values


def _lesions(template: Template, subject: Subject, limits: Floats) -> Findings:
    mean, scale, region = template.mean, template.unit**2, template.model.point_data["region"]
    holes, spikes = ((subject.misfit > limits) & subject.judged[:, None]).T
    patches = mean.patches(holes)
    holes = np.isin(patches, np.flatnonzero(np.bincount(patches[holes], mean.areas[holes]) > _LEAST_HOLE_MM2 * scale))
    causes = {}
    for name, vertices in template.regions.items():
        absent, lost = (mean.areas[vertices] @ flags[vertices] / scale for flags in (holes, subject.lost))
        if absent > _LEAST_HOLE_MM2 or lost > _LEAST_LOST_MM2:
            causes[name] = HOLE
        elif spikes[vertices].any():
            causes[name] = SPIKE
    named = np.isin(region, [region[template.regions[name][0]] for name in causes])
    return Findings(causes, np.flatnonzero(mean.grow((holes | spikes) & named, 3)).astype(np.int32))


def _alien(table: Floats) -> Flags:
    """Of subjects (S, n, 4), those that are several times as far from the median shape as is usual, size apart."""
    middle, gaps = np.median(table[..., :3], axis=0), []
    for row in table:
        gaps.append(procrustes_distance(row[:, :3], middle, row[:, 3] + 1e-3, scale=True))
    usual = max(np.median(gaps), 0.005 * np.sqrt(middle.var(0).sum()))
    return (np.array(gaps) > _ALIEN * usual) & (len(table) > 3)


def _odd(table: Floats, template: Template, sites: Indices) -> Flags:
    """Of subjects and their mirror images (S, 1 or 2, n, 4) in one region: which subjects are outliers in shape."""
    shown = table[..., 3].mean(2) if len(sites) else np.zeros(table.shape[:2])
    compared, odd = shown > 0.6 * shown.max(), np.zeros(table.shape[:2], bool)
    if compared.sum() >= FEWEST_COMPARED and len(sites) >= 10:
        points, normals = template.mean.points[sites], template.mean.normals[sites]
        rows = [dot(align(part, points, scale=True).apply(part) - points, normals) for part in table[compared][..., :3]]
        apart, facing = distances(points, points) / template.unit, normals @ normals.T > 0
        broad, narrow = (Gaussian(width).of_distance(apart) * facing for width in (_BROAD_MM, _NARROW_MM))
        relief = rows - rows @ (broad / broad.sum(0))
        # PCOut weighs the whole region, in which one dent is easily lost.
        dents = np.sort(np.abs(robust_scores(relief @ (narrow / narrow.sum(0)), 0.1 * template.unit)))[:, -3]
        doubt = 1 + 4 / compared.any(1).sum()  # few subjects tell the usual spread only roughly
        odd[compared] = (pcout(relief, doubt * _LENIENCE) < _REJECTED) | (dents > doubt * _DENT_SD)
    return odd[:, 0]


def _detail(template: Template, points: Floats, seen: Flags) -> Floats:
    """The fine relief, which tells one person from another. NaN where it was not seen."""
    mean = template.mean
    departures = dot(points - mean.points, mean.normals)
    return np.where(mean.grow(~seen), np.nan, departures - mean.smooth(departures, 12)).astype(np.float32)


def _repeats(details: Floats, table: Floats, template: Template, sites: Indices) -> list[tuple[int, int]]:
    """Pairs of a repeat and its original, which is the one that shows more."""
    seen = np.isfinite(details).astype(np.float32)
    # A few rough places must not decide.
    values = np.nan_to_num(
        np.tanh(details / np.maximum(np.nanmedian(np.abs(details), axis=1, keepdims=True), 1e-6) / 2)
    )
    if len(values) > 5:
        values -= seen * values.sum(0) / (seen.sum(0) + 1)
    energy, overlap = values**2 @ seen.T, seen @ seen.T
    alike = values @ values.T / np.sqrt(energy * energy.T + 1e-12)
    same = (alike > _SAME_SUBJECT) & (overlap > 0.1 * details.shape[1])

    def coincide(a: Floats, b: Floats) -> bool:
        """Two small, smooth bones can have a like relief by chance."""
        both = (a[:, 3] * b[:, 3]) > 0
        gaps, normals = a[both, :3] - b[both, :3], template.mean.normals[sites[both]]
        motion, across = motion_design(a[both, :3], normals), dot(gaps, normals)
        return bool(np.median(np.abs(across - motion @ np.linalg.lstsq(motion, across)[0])) < _SAME_MM * template.unit)

    kept, pairs = list[int](), []
    for case in np.argsort(-seen.sum(1), kind="stable").tolist():
        if originals := [other for other in kept if same[case, other] and coincide(table[case], table[other])]:
            pairs.append((case, originals[0]))
        else:
            kept.append(case)
    return pairs
