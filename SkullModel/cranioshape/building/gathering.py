"""From cases to the screened subjects of each part of a model."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from cranioshape.building.cases import Case
from cranioshape.building.crania import TOO_LITTLE
from cranioshape.building.population import Population, Registrar
from cranioshape.building.screening import Findings, screen
from cranioshape.building.subject import Subject
from cranioshape.building.template import Template
from cranioshape.fitting.mandible import hinged_starts
from cranioshape.model.shape import ShapeModel
from cranioshape.progress import Progress, stage

FEWEST_SUBJECTS = 3
_LEAST_SCANNED = 0.85  # of a mandible in a head. Its rami alone, fused to skull and teeth, are fitted poorly
_MOST_CORRUPTED = 0.7  # of what was seen, or of the regions


@dataclass(frozen=True)
class Gathered:
    """The `files` of all registered cases, the `findings` on each, and the `refusals` of any cases, by name."""

    template: Template
    files: dict[str, Path]
    findings: dict[str, Findings]
    refusals: dict[str, str]

    @property
    def usable(self) -> list[str]:
        return [name for name in self.files if name not in self.refusals]


def gather(
    reference: ShapeModel, origin: str, cases: Sequence[Case], registrar: Registrar, tell: Progress
) -> dict[str, Gathered]:
    """By part. Each case is used or refused in at least one."""
    if (joint := reference.joint) is None:
        template = Template(reference)
        part = "bone" if template.anatomy is None else "cranium"
        return {part: _screened(registrar.register(template, origin, cases, {}, tell))}

    crania = registrar.register(Template(joint.cranium), origin + "cranium", cases, {}, stage(tell, 0, 0.85))
    upper = _screened(crania)
    subjects = zip(upper.usable, (Subject.load(upper.files[name]) for name in upper.usable), strict=True)
    starts = {
        name: hinged_starts(joint, each.points.astype(float), each.pose, each.edges, _LEAST_SCANNED)
        for name, each in subjects
    }
    jaws = [case for case in cases if starts.get(case.name) or case.name in crania.refusals]
    mandibles = registrar.register(Template(joint.mandible), origin + "mandible", jaws, starts, stage(tell, 0.85, 1))
    lower = _screened(mandibles)
    # A mandible alone is no failed cranium, and what failed as a cranium need not be told that it is no mandible.
    for name in crania.refusals:
        if name in lower.files:
            del upper.refusals[name]
        elif name in lower.refusals:
            why = lower.refusals.pop(name)
            upper.refusals[name] += f" Nor is it a mandible: {why[0].lower()}{why[1:]}" * (
                upper.refusals[name] == TOO_LITTLE
            )
    return {"cranium": upper, "mandible": lower}


def _screened(population: Population) -> Gathered:
    template, files, refusals = population.template, population.files, dict(population.refusals)
    findings, areas = screen(template, files) if files else {}, template.mean.areas
    for name, found in findings.items():
        seen = areas * Subject.load(files[name]).seen
        shares = seen[found.vertices].sum() / seen.sum(), len(found.causes) / max(len(template.regions), 5)
        if found.repeats is not None:
            refusals[name] = f"It shows the same subject as {found.repeats}."
        elif found.alien:
            refusals[name] = "Its shape is unlike all the others. Check that it is the same bone."
        elif max(shares) > _MOST_CORRUPTED:
            refusals[name] = f"Most of it is corrupted or abnormal: {', '.join(found.causes)}."
    usable = [name for name in files if name not in refusals]
    if len(usable) < FEWEST_SUBJECTS:
        refusals |= dict.fromkeys(usable, f"Fewer than {FEWEST_SUBJECTS} usable cases show this bone.")
    return Gathered(template, files, findings, refusals)
