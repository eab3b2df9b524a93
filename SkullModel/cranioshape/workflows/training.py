"""Learning a skull model from registered skulls."""

import logging
from collections.abc import Sequence
from dataclasses import asdict, replace
from itertools import compress
from typing import Any

import numpy as np
from scipy.spatial import cKDTree

from cranioshape.arrays import Flags, Floats, Indices
from cranioshape.geometry.remesh import symmetrized
from cranioshape.geometry.surface import Surface, dot, spread
from cranioshape.gp.lowrank import LowRankProcess
from cranioshape.head.anatomy import Anatomy
from cranioshape.head.correspondence import Subject
from cranioshape.head.defects import RELIABLE_RATE
from cranioshape.head.landmarks import place_landmarks
from cranioshape.head.reference import Reference
from cranioshape.model.calibration import SCALES_MM, Fold, fit_weights, local_amplitudes
from cranioshape.model.covariance import BAND_STARTS, FIELDS, SHEET_FIELDS, Residual
from cranioshape.model.learning import principal_modes, with_unseen_variance
from cranioshape.model.shape import ShapeModel
from cranioshape.workflows.population import aligned_shapes

RANK = 100
FOLDS = 5
OFF_WALL_WEIGHT = 0.1  # the base and face are rough and often unscanned, and would otherwise take most of the modes

log = logging.getLogger(__name__)


def learn_model(reference: Reference, subjects: Sequence[Subject], info: dict[str, Any]) -> ShapeModel:
    """Every subject counts twice, once mirrored, so the mean is symmetric and each side informs the other."""
    twin, mean = reference.twin, reference.surface
    for _ in range(2):
        shapes = aligned_shapes(subjects, reference, mean, Anatomy.of_reference(reference, mean))
        mean = mean.moved_to(symmetrized(shapes.mean(0, dtype=float), twin))
    sound = _free_of_cliffs(mean, Anatomy.of_reference(reference, mean), shapes[: len(subjects)])
    log.info("left out for artefacts on the vault: subjects %s", np.flatnonzero(~sound).tolist())
    subjects, shapes = list(compress(subjects, sound)), shapes[np.tile(sound, 2)]
    mean = mean.moved_to(symmetrized(shapes.mean(0, dtype=float), twin))
    seen, judged, bare = (
        _both_sides([getattr(s, name) for s in subjects], twin) for name in ("seen", "judged", "bare")
    )
    # One pseudo-subject without bone keeps rarely scanned places from counting as reliable. Among few skulls it
    # counts for less, or no place would.
    doubt = min(1.0, len(bare) * RELIABLE_RATE / 2)
    bare_rate = (bare.sum(0) + doubt) / (judged.sum(0) + doubt)
    anatomy = replace(Anatomy.of_reference(reference, mean), bare_rate=bare_rate.astype(np.float32))
    modes = _modes(mean, anatomy, shapes, seen)

    log.info("calibrating the residual covariance")
    departures = dot(shapes - mean.points, mean.normals).astype(np.float32)
    start = np.full((len(SCALES_MM), FIELDS, 2), 0.02)
    start[0, SHEET_FIELDS:], start[-1, :SHEET_FIELDS], start[-1, :, 1] = 0, 0, 0
    amplitudes = local_amplitudes(mean, departures, seen, anatomy.wall).astype(np.float32)
    anchors = anatomy.middle(mean.points, mean.smooth(mean.normals, 2)).astype(np.float32)
    residual = Residual(SCALES_MM, start, amplitudes, anchors, anatomy.inner, twin.astype(np.int32))
    residual = fit_weights(residual, mean.normals, _folds(mean, anatomy, shapes, seen))

    landmarks = place_landmarks(mean, anatomy, twin)
    info = info | {"subjects": len(subjects)}
    return ShapeModel(mean.cells, modes, residual, asdict(anatomy), landmarks, info)


def _modes(mean: Surface, anatomy: Anatomy, shapes: Floats, seen: Flags) -> LowRankProcess:
    modes = principal_modes(shapes, mean.areas * np.where(anatomy.wall, 1, OFF_WALL_WEIGHT), RANK)
    return with_unseen_variance(modes, mean, shapes, seen, BAND_STARTS[-1])


def _free_of_cliffs(mean: Surface, anatomy: Anatomy, shapes: Floats) -> Flags:
    """A head strap that touches the bone draws the outer table onto itself, and leaves steps that no vault has."""
    departures = dot(shapes - mean.points, mean.normals).T
    vault = anatomy.wall & ~anatomy.inner & (mean.points[:, 2] > 0)
    steps = np.percentile(np.abs(departures - mean.smooth(departures, 2))[vault], 99.5, axis=0)
    return steps < 2.5 * np.median(steps)


def _both_sides(flags: list[Flags], twin: Indices) -> Flags:
    return np.concatenate([flags, np.array(flags)[:, twin]])


def _folds(mean: Surface, anatomy: Anatomy, shapes: Floats, seen: Flags) -> list[Fold]:
    """Split by subject, never between mirror images. Only skulls that were seen nearly whole are held out."""
    rng, count = np.random.default_rng(0), len(shapes) // 2
    shown = seen[:count, anatomy.wall].mean(1)
    whole = np.flatnonzero(shown >= np.quantile(shown, 0.7))
    region = np.flatnonzero(anatomy.wall & (seen[whole].mean(0) > 0.9))
    middle = anatomy.middle(mean.points, mean.normals)[region]
    folds = []
    for held_out in np.array_split(rng.permutation(whole), FOLDS):
        others = ~np.isin(np.arange(2 * count) % count, held_out)
        modes = _modes(mean, anatomy, shapes[others], seen[others])
        # Sparse sites tell the long scales, and a few dense clusters the short ones.
        distance, _ = cKDTree(middle[rng.choice(len(region), 8)]).query(middle)
        spacing = np.select([distance < 7, distance < 18], [2.0, 6.0], 14.0)
        jittered = middle + rng.uniform(0, 14, 3) + 1000 * anatomy.inner[region, None]
        folds.append(Fold(modes, shapes[held_out], region[spread(jittered, spacing)]))
    return folds
