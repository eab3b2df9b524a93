"""From cases to the screened subjects of each part of a model."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from cranioshape.building.cases import Case
from cranioshape.building.correspondence import TOO_LITTLE
from cranioshape.building.outcomes import Outcome
from cranioshape.building.population import Population, Registrar
from cranioshape.building.screening import Findings, screen
from cranioshape.building.subject import Subject
from cranioshape.building.template import Template
from cranioshape.fitting.mandible import hinged_starts
from cranioshape.model.shape import ShapeModel
from cranioshape.workflows.inputs import Progress, stage

FEWEST_SUBJECTS = 3
_MOST_CORRUPTED = 0.6


@dataclass(frozen=True)
class Gathered:
    """The `files` of all registered cases, the `findings` on each, and the names of those that are `usable`."""

    template: Template
    files: dict[str, Path]
    findings: dict[str, Findings]
    usable: list[str]


def gather(
    reference: ShapeModel,
    origin: str,
    cases: Sequence[Case],
    registrar: Registrar,
    outcomes: dict[str, Outcome],
    tell: Progress,
) -> dict[str, Gathered]:
    """By part. It enters in `outcomes` what it decides."""
    if (joint := reference.joint) is None:
        template = Template(reference)
        part = "bone" if template.anatomy is None else "cranium"
        return {part: _screened(part, registrar.register(template, origin, cases, {}, tell), outcomes)}

    crania = registrar.register(Template(joint.cranium), f"{origin} cranium", cases, {}, stage(tell, 0, 0.85))
    subjects = zip(crania.files, map(Subject.load, crania.files.values()), strict=True)
    starts = {name: hinged_starts(joint, each.points.astype(float), each.pose, each.edges) for name, each in subjects}
    jaws = [case for case in cases if starts.get(case.name) or case.name in crania.refusals]
    mandibles = registrar.register(Template(joint.mandible), f"{origin} mandible", jaws, starts, stage(tell, 0.85, 1))
    # A mandible alone is no failed cranium, and what failed as a cranium need not be told that it is no mandible.
    for name in set(crania.refusals) & set(mandibles.files):
        del crania.refusals[name]
    for name in set(crania.refusals) & set(mandibles.refusals):
        if (why := mandibles.refusals.pop(name)) != crania.refusals[name] and crania.refusals[name] == TOO_LITTLE:
            crania.refusals[name] += f" Nor is it a mandible: {why[0].lower()}{why[1:]}"
    return {"cranium": _screened("cranium", crania, outcomes), "mandible": _screened("mandible", mandibles, outcomes)}


def _screened(part: str, population: Population, outcomes: dict[str, Outcome]) -> Gathered:
    template, files, refusals = population.template, population.files, dict(population.refusals)
    findings, areas = screen(template, files) if files else {}, template.mean.areas
    for name, found in findings.items():
        seen = areas * Subject.load(files[name]).seen
        if found.repeats is not None:
            refusals[name] = f"It shows the same subject as {found.repeats}."
        elif seen[found.vertices].sum() > _MOST_CORRUPTED * seen.sum():
            refusals[name] = f"Most of it is corrupted or abnormal: {', '.join(found.causes)}."
    usable = [name for name in files if name not in refusals]
    if len(usable) < FEWEST_SUBJECTS:
        refusals |= dict.fromkeys(usable, f"Fewer than {FEWEST_SUBJECTS} cases show a usable {part}.")
        usable = []
    for name, why in refusals.items():
        outcomes[name].refusals[part] = why
    for name in usable:
        outcomes[name].parts.append(part)
        outcomes[name].repairs |= findings[name].causes
    return Gathered(template, files, findings, usable)
