"""From a folder of whatever a hospital has to a model of its population."""

import tempfile
from collections.abc import Sequence
from concurrent.futures import Executor, ThreadPoolExecutor
from contextlib import ExitStack, suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from cranioshape.building.assembly import BUILT_WITH, assemble, cautions
from cranioshape.building.cache import Cache
from cranioshape.building.cases import CACHE, Case, find_cases
from cranioshape.building.destination import PAGE, save_beside, work_folder
from cranioshape.building.gathering import FEWEST_SUBJECTS, Gathered, gather
from cranioshape.building.outcomes import DOUBTFUL, Outcome, commonest_refusals, doubts_about
from cranioshape.building.page import page_of
from cranioshape.building.population import Registrar
from cranioshape.building.references import load_reference
from cranioshape.building.training import RANK, train
from cranioshape.checks import require_count
from cranioshape.errors import InputError
from cranioshape.io.models import load_model, save_model
from cranioshape.model.shape import ShapeModel
from cranioshape.pool import Workers
from cranioshape.progress import Progress, silent, stage
from cranioshape.workflows.inputs import File, files_among, labelled_points
from cranioshape.workflows.pairing import named_pairs
from cranioshape.workflows.saving import SOFTWARE


@dataclass(frozen=True, eq=False)
class Build:
    """The `model`, and the `report` on each case and on the model's quality. `page` is that report with pictures."""

    model: ShapeModel
    report: dict[str, Any]
    page: str


def build_model(
    source: File | Sequence[File],
    output: File | None = None,
    *,
    reference: File | None = None,
    scale: bool = False,
    rank: int = RANK,
    keep_subjects: bool = False,
    executor: Executor | None = None,
    progress: Progress | None = None,
) -> Build:
    """Learn a model from a folder, or a list of files and folders, of CTs, DICOM series, masks and meshes (thesis 6.1).

    `reference` is a model, a folder of atlas bones, or a mesh or mask of any bone; by default the skull that ships.
    `scale` removes size. `keep_subjects` puts each case's name and scores into the model.

    With an `output` (.npz), the model is written there. The folder beside it, with the ending .build, gets the report
    and every finished step, so that the same call resumes or updates the build. `executor` runs the registrations; by
    default one process per core does. `progress(fraction, message)` may raise to cancel.

    Raises `InputError` if an argument is wrong or too few cases are usable. A bad case is only refused in the report.
    """
    tell = progress or silent
    require_count(rank=rank)
    with ExitStack() as stack:
        file = None if output is None else Path(output)
        work = (
            Path(stack.enter_context(tempfile.TemporaryDirectory())) if file is None else _work_folder(file, reference)
        )
        tell(0.0, "Looking for cases")
        cases = find_cases(source, skip=[work, *files_among(file)])
        outcomes = {case.name: Outcome(case.name) for case in cases}
        distinct, digests = _distinct(cases, outcomes)
        if len(distinct) < FEWEST_SUBJECTS:
            raise _too_few(outcomes)
        cache = Cache(work / CACHE)
        start, origin = load_reference(reference, cache)
        _note_unknown_landmarks(start, distinct, outcomes)

        registrar = Registrar(executor or stack.enter_context(Workers()), cache, digests)
        gathered = gather(start, origin, distinct, registrar, stage(tell, 0.02, 0.8))
        _enter(gathered, outcomes)
        if not (usable := {part: each for part, each in gathered.items() if each.usable}):
            raise _too_few(outcomes)
        trained = {}
        for number, (part, each) in enumerate(usable.items()):
            files, step = {name: each.files[name] for name in each.usable}, 0.15 / len(usable)
            report_step = stage(tell, 0.8 + number * step, 0.8 + (number + 1) * step)
            trained[part] = train(each.template, files, each.findings, scale=scale, rank=rank, tell=report_step)

        tell(0.95, "Writing the report")
        model = assemble(start, trained, sum(bool(outcome.parts) for outcome in outcomes.values()), scale)
        report = {
            "cases": [outcome.as_json() for outcome in outcomes.values()],
            "warnings": doubts_about(outcomes.values()) + cautions(model, trained),
            "model": model.info,
            "quality": {part: each.quality for part, each in trained.items()},
            "settings": {"scale": scale, "rank": rank, "keep_subjects": keep_subjects},
            "software": SOFTWARE,
        }
        if keep_subjects:
            info = model.info | {"scores": {part: each.scores for part, each in trained.items()}}
            model = replace(model, info=info) if model.joint is None else model.joint.whole(info)
        build = Build(model, report, page_of(report, {part: each.model for part, each in trained.items()}, gathered))
        if file is not None:
            writers = {PAGE: lambda path: path.write_text(build.page, encoding="utf-8")}
            save_beside(work, lambda: save_model(file, build.model), writers, report)
            cache.prune()
    tell(1.0, "Done")
    return build


def _work_folder(output: Path, reference: File | None) -> Path:
    work = work_folder(output, "built models", _is_built, [PAGE])
    if output.resolve() in files_among(reference):
        raise InputError(f"The model would replace its reference {output}. Choose another name.")
    return work


def _is_built(path: Path) -> bool:
    with suppress(InputError):
        return str(load_model(path).info.get("name")).startswith(BUILT_WITH)
    return False


def _distinct(cases: Sequence[Case], outcomes: dict[str, Outcome]) -> tuple[list[Case], dict[str, str]]:
    """The cases that are worth reading, and their digests."""
    sound = [case for case in cases if not case.problem]
    with ThreadPoolExecutor(4) as threads:
        digests = dict(zip((case.name for case in sound), threads.map(Case.digest, sound), strict=True))
    firsts = {digests[name]: name for name in reversed(sorted(digests, key=len))}  # noqa: C413  (ties go to the first)
    for case in cases:
        if case.problem or firsts[digests[case.name]] != case.name:
            outcomes[case.name].refusals["file"] = case.problem or f"It is a copy of {firsts[digests[case.name]]}."
    return [case for case in sound if not outcomes[case.name].refusals], digests


def _enter(gathered: dict[str, Gathered], outcomes: dict[str, Outcome]) -> None:
    for part, each in gathered.items():
        for name, why in each.refusals.items():
            outcomes[name].refusals[part] = why
        for name in each.usable:
            outcomes[name].parts.append(part)
            outcomes[name].repairs |= each.findings[name].causes
            outcomes[name].notes += [DOUBTFUL] * each.findings[name].doubtful


def _note_unknown_landmarks(reference: ShapeModel, cases: Sequence[Case], outcomes: dict[str, Outcome]) -> None:
    for case in cases:
        with suppress(InputError):  # the registration refuses the case for it
            if case.landmarks and named_pairs(reference, labelled_points(case.landmarks), None) is None:
                outcomes[case.name].notes.append("Its landmarks had no effect: none is named as the reference's.")


def _too_few(outcomes: dict[str, Outcome]) -> InputError:
    refused = [outcome for outcome in outcomes.values() if outcome.refusals]
    return InputError(
        f"A model needs {FEWEST_SUBJECTS} usable cases. Found: {len(outcomes)}, of which {len(refused)} refused."
        + commonest_refusals(refused)
    )
