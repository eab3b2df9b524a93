"""Registering a population of skulls, in rounds that move the reference to their mean."""

import hashlib
import logging
from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path

import numpy as np

from cranioshape.arrays import Floats
from cranioshape.geometry.alignment import generalised_procrustes
from cranioshape.geometry.remesh import symmetrized
from cranioshape.geometry.surface import Surface
from cranioshape.gp.lowrank import LowRankProcess
from cranioshape.head.anatomy import Anatomy
from cranioshape.head.bone import bone_from_image
from cranioshape.head.correspondence import Subject, generic_modes, register_subject
from cranioshape.head.reference import Reference
from cranioshape.io.folder import write_together
from cranioshape.io.volumes import read_volume
from cranioshape.model.learning import principal_modes, with_mirror_images

# Per round: how many skulls at most, how many modes it takes from the last round, and the size of the generic prior.
ROUNDS = ((24, 0, 1.0), (40, 20, 0.5), (80, 30, 0.4), (None, 50, 0.35))

log = logging.getLogger(__name__)


def register_population(reference: Reference, files: Sequence[Path], cache: Path) -> list[Subject]:
    """Register every file. Each result is kept in `cache`, so a stopped run resumes; empty it when the code changes."""
    mean, subjects = reference.surface, list[Subject]()
    key = hashlib.sha256(repr(ROUNDS).encode() + reference.surface.cells.tobytes())
    for number, (count, rank, size) in enumerate(ROUNDS, 1):
        anatomy = Anatomy.of_reference(reference, mean)
        learned = np.empty((len(mean.points), 3, 0), np.float32)
        if subjects:
            shapes = aligned_shapes(subjects, reference, mean, anatomy)
            mean = mean.moved_to(symmetrized(shapes.mean(0, dtype=float), reference.twin))
            anatomy, learned = Anatomy.of_reference(reference, mean), principal_modes(shapes, mean.areas, rank).basis
        prior = LowRankProcess(mean.points, learned).augmented(generic_modes(mean, size))
        subjects = []
        for file in files[:count]:
            key.update(file.read_bytes())  # a result depends on all that went before it
            stored = cache / f"round{number}-{file.stem}-{key.hexdigest()[:12]}.npz"
            if not stored.exists():
                _store(stored, register_subject(mean, prior, anatomy, bone_from_image(read_volume(file)).target))
            with np.load(stored) as arrays:
                subjects.append(Subject(**arrays))
            log.info("round %d: %s, surface found at %.0f %%", number, file.name, 100 * subjects[-1].seen.mean())
    return subjects


def aligned_shapes(subjects: Sequence[Subject], reference: Reference, mean: Surface, anatomy: Anatomy) -> Floats:
    """The subjects and then their mirror images (2 S, N, 3), aligned on the wall, which every scan holds."""
    shapes = with_mirror_images(np.array([subject.points for subject in subjects]), reference.twin)
    return generalised_procrustes(shapes, mean.areas * anatomy.wall, start=mean.points)


def _store(path: Path, subject: Subject) -> None:
    write_together(path.parent, {path.name: lambda staged: np.savez(staged, **asdict(subject))})
