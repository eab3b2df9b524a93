"""Registering all cases, in rounds that move a bare reference to their mean, on any executor."""

from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import Executor
from dataclasses import dataclass, field
from functools import lru_cache, partial
from pathlib import Path

import numpy as np

from cranioshape.building.batch import run_cached
from cranioshape.building.bones import register_bone
from cranioshape.building.cache import Cache
from cranioshape.building.cases import Case
from cranioshape.building.crania import TOO_LITTLE, register_cranium
from cranioshape.building.subject import Subject
from cranioshape.building.template import Template
from cranioshape.errors import InputError
from cranioshape.fitting.landmarks import LandmarkPairs
from cranioshape.geometry.alignment import Pose
from cranioshape.model.learning import principal_modes
from cranioshape.progress import Progress
from cranioshape.workflows.inputs import labelled_points
from cranioshape.workflows.pairing import named_pairs, paired

# Before all cases are registered to a bare reference: how many are, and how loose the generic prior then is.
EARLY_ROUNDS = ((16, 1.0), (32, 0.5), (64, 0.4))
PRIOR_RANK = 50
_LOOSENESS, _FEW_MODES = 0.35, 2.4  # in the last round; over the root of their number, it stands in for lacking modes


@dataclass
class Population:
    """For each case, by name, the file of its `Subject` or why there is none."""

    template: Template
    files: dict[str, Path] = field(default_factory=dict)
    refusals: dict[str, str] = field(default_factory=dict)


@dataclass(frozen=True)
class Registrar:
    executor: Executor
    cache: Cache
    digests: Mapping[str, str]
    """Of the cases, by name."""

    def register(
        self, template: Template, origin: str, cases: Sequence[Case], starts: Mapping[str, list[Pose]], tell: Progress
    ) -> Population:
        """`origin` stands for the template in the cache. A model needs one round, and so redoes no finished case."""
        if not cases:
            return Population(template)
        early = [] if template.model.rank else EARLY_ROUNDS
        rounds = [each for number, each in enumerate(early) if not number or each[0] <= len(cases) / 2]
        planned, done = len(cases) + sum(min(count, len(cases)) for count, _ in rounds), 0

        def advance(name: str) -> None:
            nonlocal done
            done += 1
            tell(min(done / planned, 1), f"Registered {name}")

        for count, looseness in rounds:
            stored, population, tried = self._stored(template, origin, looseness), Population(template), 0
            while (lacking := count - len(population.files)) and tried < len(cases):
                self._run(stored, cases[tried : tried + lacking], starts, population, advance)
                tried += lacking
            if len(population.files) < 2:
                return population
            origin, template = " ".join(file.name for file in population.files.values()), _learned(population)
        looseness = min(max(_LOOSENESS, _FEW_MODES / np.sqrt(template.model.rank + 1)), 1.0)
        population = Population(template)
        self._run(self._stored(template, origin, round(looseness, 2)), cases, starts, population, advance)
        return population

    def _stored(self, template: Template, origin: str, looseness: float) -> Path:
        path = self.cache.file("template", origin, looseness)
        if not self.cache.holds(path):
            few = template.moved_to(template.mean.points, template.model.modes.basis[:, :, :PRIOR_RANK])
            few.loosened(looseness).save(path)
        return path

    def _run(
        self,
        template: Path,
        cases: Sequence[Case],
        starts: Mapping[str, list[Pose]],
        population: Population,
        advance: Callable[[str], None],
    ) -> None:
        tasks = {}
        for case in cases:
            poses = starts.get(case.name, [])
            where = [pose.matrix.round(1).tolist() for pose in poses]
            file = self.cache.file("case", template.name, self.digests[case.name], where)
            tasks[case.name] = file, partial(_registered, template, case, poses)
        files, refusals = run_cached(self.executor, tasks, advance)
        population.files.update(files)
        population.refusals.update(refusals)


def _registered(stored: Path, case: Case, starts: list[Pose]) -> Subject | str:
    """The subject, or the verdict against it."""
    template = _template(stored)
    source, landmarks = case.load(), _landmarks(template, case)
    try:
        if template.anatomy is not None:
            return register_cranium(template, source, landmarks)
        return register_bone(template, source, landmarks, starts)
    except InputError as error:
        verdict = str(error)
        if len(landmarks) and "landmark" not in verdict and verdict != TOO_LITTLE:
            verdict += " Check the names and sides of its landmarks, and whether they are RAS or LPS."
        return verdict


@lru_cache(maxsize=1)
def _template(stored: Path) -> Template:
    return Template.load(stored)


def _landmarks(template: Template, case: Case) -> LandmarkPairs:
    """A file may hold those of the skull's other part too, or none of this one."""
    given = labelled_points(case.landmarks)
    return (named_pairs(template.model, given, None) or paired(None, 3, template.mean.size, None))[0]


def _learned(population: Population) -> Template:
    """A better template. It need not be right where the cases lack bone, as it only guides the next round."""
    template, subjects = population.template, [Subject.load(file) for file in population.files.values()]
    for _ in range(2):
        seated = (template.seat(subject.points).apply(subject.points).astype(np.float32) for subject in subjects)
        shapes = np.array([shape for points in seated for shape in template.with_mirror(points)])
        template = template.moved_to(shapes.mean(0, dtype=float))
    modes = principal_modes(shapes, template.mean.areas, min(PRIOR_RANK, 2 * len(shapes) // 3 + 1))
    return template.moved_to(modes.mean, modes.basis)
