"""Learning one bone's model from its registered and screened cases."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import closing
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
from scipy.spatial import cKDTree

from cranioshape.arrays import Flags, Floats
from cranioshape.building.screening import Findings
from cranioshape.building.subject import Subject
from cranioshape.building.template import Template
from cranioshape.building.validation import Trial
from cranioshape.gp.kernels import Matern
from cranioshape.gp.lowrank import LowRankProcess
from cranioshape.head.defects import RELIABLE_RATE
from cranioshape.io.stack import Stack
from cranioshape.model.calibration import Roughness
from cranioshape.model.missing import Examples, Learner
from cranioshape.model.shape import ShapeModel

RANK = 100
_SITES = 3000
_NUMBERS_AT_ONCE = 400_000  # shapes times vertices
_TRUST_MM = 12.0  # about how far into a missing part the registration's own filling is better than the population's


@dataclass(frozen=True)
class Trained:
    """A `model`, its `quality` for the report, and each subject's `scores` on its modes."""

    model: ShapeModel
    quality: dict[str, Any]
    scores: dict[str, list[float]]


class _Tally:
    """Per vertex, in how many subjects it was seen, judged and bare."""

    def __init__(self, template: Template) -> None:
        self.counts, self.roughness = np.zeros((3, len(template.mean.points))), Roughness(template.mean, template.unit)
        self.by_region = dict.fromkeys(template.regions, 0)


def train(
    template: Template,
    files: Mapping[str, Path],
    findings: Mapping[str, Findings],
    *,
    scale: bool,
    rank: int,
    tell: Callable[[float, str], None],
) -> Trained:
    """On a symmetric mesh every subject counts twice, once mirrored, so that each side informs the other."""
    tell(0.0, "Aligning the shapes")
    for _ in range(2):
        template = template.moved_to(_mean(template, files, scale))
    tally = _Tally(template)
    with closing(Stack(_rows(template, files, findings, scale, tally), next(iter(files.values())).parent)) as stack:
        tell(0.15, "Learning the modes")
        sites, areas = template.sites(_SITES)
        examples = Examples(stack.at(sites), template.twin is not None)
        learner = Learner.of(examples, areas, rank)
        modes = _everywhere(learner, stack, examples, len(template.mean.points))
        template = _with_bare_rate(template, tally, len(stack)).moved_to(modes.mean, modes.basis)

        trial = Trial(template, stack, examples, sites, areas, rank, len(files))
        tell(0.3, "Calibrating the residual")
        residual, covered = trial.calibrated(tally.roughness)
        tell(0.8, "Measuring the model")
        quality = trial.quality() | {"coverage": round(covered, 3)}

    data = {name: values for name, values in template.model.point_data.items() if name != "twin"}
    data["subjects"] = tally.counts[0].astype(np.int32)
    model = replace(template.model, residual=residual, point_data=data, info={"regions": tally.by_region})
    scores = learner.mixing[: len(examples) : len(examples) // len(files)] * (len(examples) - 1)
    return Trained(model, quality, dict(zip(files, scores.round(3).tolist(), strict=True)))


def _mean(template: Template, files: Mapping[str, Path], scale: bool) -> Floats:
    """With `scale`, it keeps the subjects' average size."""
    total, size = np.zeros_like(template.mean.points), 0.0
    for subject in map(Subject.load, files.values()):
        pose = template.seat(subject.points, scale)
        total, size = total + pose.apply(subject.points), size + 1 / pose.scale
    centre = template.mean.centroid
    return centre + (total / len(files) - centre) * size / len(files)


def _rows(
    template: Template, files: Mapping[str, Path], findings: Mapping[str, Findings], scale: bool, tally: _Tally
) -> Iterator[Floats]:
    mean = template.mean
    for name, file in files.items():
        subject, corrupt = Subject.load(file), np.zeros(len(mean.points), bool)
        corrupt[findings[name].vertices] = True
        pose, seen = template.seat(subject.points, scale), subject.seen & ~corrupt
        points, judged = pose.apply(subject.points), subject.judged & ~corrupt
        tally.counts += seen, judged, subject.bare & judged
        tally.roughness.add(points, seen)
        for region, vertices in template.regions.items():
            tally.by_region[region] += bool(np.average(judged[vertices], weights=mean.areas[vertices] + 1e-9) > 0.5)
        trust = _trust(template, seen, corrupt)
        parts = points, pose.turn(subject.doubt.astype(float)), np.minimum(mean.smooth(seen * 1.0, 2), trust), trust
        yield from (Examples.row(*side) for side in zip(*map(template.with_mirror, parts), strict=True))


def _trust(template: Template, seen: Flags, corrupt: Flags) -> Floats:
    """It fades into what is merely missing, and is gone before what is corrupted begins."""
    points, reach = template.mean.points, _TRUST_MM * template.unit
    # Bone that is seen behind a missing table says little of it, so the two are kept apart.
    placed = np.column_stack([points, reach / 3 * template.mean.normals])
    trust = seen * 1.0
    if seen.any():
        rim = seen & template.mean.grow(~seen)
        gaps = cKDTree(placed[rim if rim.any() else seen]).query(placed[~seen], distance_upper_bound=5 * reach)[0]
        trust[~seen] = Matern(reach).of_distance(gaps.clip(max=10 * reach))
    if corrupt.any():
        gaps = cKDTree(placed[corrupt]).query(placed, distance_upper_bound=reach)[0].clip(max=reach)
        trust *= np.sin(np.pi / 2 * gaps / reach) ** 2
    return trust


def _everywhere(learner: Learner, stack: Stack, examples: Examples, count: int) -> LowRankProcess:
    mean, basis = np.empty((count, 3)), np.empty((count, 3, learner.mixing.shape[1]), np.float32)
    for block in np.array_split(np.arange(count), max(count * len(stack) // _NUMBERS_AT_ONCE, count // 4000) + 1):
        modes = learner.modes(replace(examples, table=stack.at(block)))
        mean[block], basis[block] = modes.mean, modes.basis
    return LowRankProcess(mean, basis)


def _with_bare_rate(template: Template, tally: _Tally, shapes: int) -> Template:
    if template.anatomy is None:
        return template
    _, judged, bare = (np.sum(template.with_mirror(counts), axis=0) for counts in tally.counts)
    # One pseudo-subject without bone keeps rarely scanned places from counting as reliable. Among few skulls it
    # counts for less, or no place would.
    doubt = min(1.0, shapes * RELIABLE_RATE / 2)
    rate = ((bare + doubt) / (judged + doubt)).astype(np.float32)
    return Template(replace(template.model, point_data=template.model.point_data | {"bare_rate": rate}))
