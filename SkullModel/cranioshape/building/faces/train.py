"""From a folder of heads to a predictor of faces, and a report on how well it does."""

import tempfile
from collections.abc import Mapping, Sequence
from concurrent.futures import Executor
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from functools import partial
from itertools import count
from pathlib import Path
from typing import Any

import numpy as np

from cranioshape.arrays import Floats
from cranioshape.building.batch import run_cached
from cranioshape.building.cache import Cache, digest_of
from cranioshape.building.cases import CACHE
from cranioshape.building.destination import PAGE, save_beside, work_folder
from cranioshape.building.faces.heads import Head, head_of
from cranioshape.building.faces.page import Comparison, page_of
from cranioshape.building.faces.pairs import Pair, find_pairs, listed, rows_for
from cranioshape.building.faces.ridge import errors_of, learn
from cranioshape.errors import InputError
from cranioshape.geometry.surface import Surface
from cranioshape.head.face.predictor import FacePredictor
from cranioshape.head.face.prior import front_of
from cranioshape.io.attributes import NAMES, read_attributes
from cranioshape.io.meshes import write_vtp
from cranioshape.io.models import DEFAULT_MODEL, load_model
from cranioshape.model.shape import ShapeModel
from cranioshape.pool import Workers
from cranioshape.progress import Progress, silent, stage
from cranioshape.workflows.inputs import File, files_among
from cranioshape.workflows.predictors import DEFAULT_FACE, load_predictor, save_predictor
from cranioshape.workflows.saving import SOFTWARE

FEWEST_HEADS = 5
ERRORS = "errors.vtp"
_FEWEST_VALUES, _FEWEST_OF_A_SEX = 5, 2
_MANY_HEADS = 20
_SAME_MM = 0.3  # two scans of one skull are fitted about this alike


@dataclass(frozen=True, eq=False)
class FaceTraining:
    """The `predictor` and its `report`. `errors` is the leave-one-out error at each vertex of the mean `face`."""

    predictor: FacePredictor
    report: dict[str, Any]
    face: Surface
    errors: Floats
    page: str


def train_face_predictor(
    source: File | Sequence[File],
    output: File | None = None,
    *,
    attributes: File | None = None,
    executor: Executor | None = None,
    progress: Progress | None = None,
) -> FaceTraining:
    """Learn to predict faces from a folder of heads (thesis 6.4): CTs, T1 MRs, or NAME_skull beside NAME_skin.

    `attributes` is a table with a column of subjects, and any of age, sex and weight. `output`, `executor` and
    `progress` are those of `build_model`.

    Raises `InputError` if files or rows do not match, or too few heads are usable.
    """
    tell = progress or silent
    with ExitStack() as stack:
        file = None if output is None else Path(output)
        if file is None:
            work = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        else:
            work = work_folder(file, "face predictors", _is_predictor, [ERRORS, PAGE])
        tell(0.0, "Looking for heads")
        pairs, refusals = find_pairs(source, skip=[work, *files_among(file, attributes)])
        rows, warnings = _rows(pairs, attributes)
        _require_enough([pair.name for pair in pairs], refusals)
        cache = Cache(work / CACHE)
        heads, refused = _heads(pairs, cache, executor or stack.enter_context(Workers()), stage(tell, 0.02, 0.9))
        _require_enough(list(heads), refused | refusals)
        tell(0.9, "Learning, and leaving out each head")
        training = learned_from(load_model(), load_model(DEFAULT_FACE), heads, rows, refused | refusals, warnings)
        if file is not None:
            writers = {
                ERRORS: lambda path: write_vtp(path, training.face, {"error_mm": training.errors}),
                PAGE: lambda path: path.write_text(training.page, encoding="utf-8"),
            }
            save_beside(work, partial(save_predictor, file, training.predictor), writers, training.report)
            cache.prune()
    tell(1.0, "Done")
    return training


def learned_from(
    model: ShapeModel,
    face: ShapeModel,
    heads: Mapping[str, Head],
    rows: Mapping[str, Mapping[str, float]],
    refusals: Mapping[str, str] | None = None,
    warnings: Sequence[str] = (),
) -> FaceTraining:
    columns, notes = _columns({name: rows.get(name, {}) for name in heads})
    lesson = learn(model, face, list(heads.values()), np.reshape(list(columns.values()), (-1, len(heads))).T)
    weights = face.mean.areas * front_of(face)

    def mean(errors: Floats) -> float:
        return round(float(np.nansum(errors * weights) / weights[np.isfinite(errors)].sum()), 2)

    left_out = dict(zip(heads, lesson.left_out, strict=True))
    errors = {name: errors_of(head, left_out[name], face.mean) for name, head in heads.items()}
    cases: list[dict[str, Any]] = [
        {
            "name": name,
            "outcome": "used",
            "face_seen": round(float(np.average(head.seen, weights=weights)), 2),
            "error_mm": mean(errors[name]),
            "default_error_mm": mean(errors_of(head, 0 * head.departure, face.mean)),
        }
        for name, head in heads.items()
    ]
    best, worst = (pick(cases, key=lambda case: case["error_mm"]) for pick in (min, max))
    means = {key: round(float(np.mean([case[key] for case in cases])), 2) for key in ("error_mm", "default_error_mm")}
    known = np.isfinite(list(errors.values())).sum(0)
    pooled = np.nansum(list(errors.values()), axis=0) / np.where(known, known, np.nan)
    ranges = {name: _range(name, values) for name, values in columns.items()}
    info = face.info | {"name": "A face predictor, trained with CranioShape", "heads": len(heads), "attributes": ranges}
    info = {key: value for key, value in (info | means).items() if key != "weight_of_a_head"}

    notes += [f"{len(heads)} heads are few, so the errors below are rough."] * (len(heads) < _MANY_HEADS)
    if means["error_mm"] >= means["default_error_mm"]:
        notes.append("It predicts these heads no better than the default predictor does. Add more.")
    report = {
        "cases": cases
        + [{"name": name, "outcome": "refused", "detail": why} for name, why in (refusals or {}).items()],
        "leave_one_out": means | {"best": best["name"], "worst": worst["name"]},
        "penalties": {name: penalty if np.isfinite(penalty) else None for name, penalty in lesson.penalties.items()},
        "warnings": [*warnings, *notes],
        "predictor": info,
        "software": SOFTWARE,
    }
    shown = [Comparison(heads[name], left_out[name], errors[name]) for name in (best["name"], worst["name"])]
    page = page_of(report, face.mean, pooled, *shown)
    return FaceTraining(FacePredictor(face, info, lesson.relation), report, face.mean, pooled.astype(np.float32), page)


def _rows(pairs: Sequence[Pair], table: File | None) -> tuple[dict[str, dict[str, float]], list[str]]:
    if table is None:
        return {}, []
    name = Path(table).name
    rows, strays = rows_for([pair.name for pair in pairs], read_attributes(Path(table)), name)
    return rows, [f"{name} has rows for no head: {listed(strays)}."] * bool(strays)


def _heads(
    pairs: Sequence[Pair], cache: Cache, executor: Executor, tell: Progress
) -> tuple[dict[str, Head], dict[str, str]]:
    """A second scan of a head would predict the first, and flatter the errors."""
    models, done = digest_of([DEFAULT_MODEL, DEFAULT_FACE]), count(1)
    firsts, refusals = dict[Path, Pair](), {}
    for pair in pairs:
        if (first := firsts.setdefault(cache.file("head", models, pair.digest()), pair)) is not pair:
            refusals[pair.name] = f"It is a copy of {first.name}."
    tasks = {pair.name: (file, partial(head_of, pair)) for file, pair in firsts.items()}
    files, failures = run_cached(executor, tasks, lambda name: tell(next(done) / len(tasks), f"Fitted {name}"))
    heads = dict[str, Head]()
    for name, file in files.items():
        head = Head.load(file)
        gaps = {
            other: np.median(np.linalg.norm((head.skull - each.skull)[::100], axis=1)) for other, each in heads.items()
        }
        if same := [other for other, gap in gaps.items() if gap < _SAME_MM]:
            refusals[name] = f"It shows the same skull as {same[0]}."
        else:
            heads[name] = head
    return heads, refusals | failures


def _columns(rows: Mapping[str, Mapping[str, float]]) -> tuple[dict[str, Floats], list[str]]:
    """Those from which something can be learned, and warnings."""
    columns, notes = {}, []
    for name in NAMES:
        values = np.array([row.get(name, np.nan) for row in rows.values()])
        if not any(name in row for row in rows.values()):
            continue
        kinds = np.unique(values[np.isfinite(values)], return_counts=True)[1]
        if kinds.sum() < _FEWEST_VALUES or kinds.sum() - kinds.max() < _FEWEST_OF_A_SEX:
            notes.append(f"Too few heads differ in {name}, so it was not learned.")
            continue
        columns[name] = values
        if blank := [head for head, value in zip(rows, values, strict=True) if np.isnan(value)]:
            notes.append(f"No {name} is given for {listed(blank)}. The others' mean stands in.")
    return columns, notes


def _range(name: str, values: Floats) -> list[float]:
    """Rounded outward, so that it is no one's own."""
    step = 1 if name == "sex" else 5
    return [float(step * np.floor(np.nanmin(values) / step)), float(step * np.ceil(np.nanmax(values) / step))]


def _require_enough(usable: Sequence[str], refusals: Mapping[str, str]) -> None:
    if len(usable) < FEWEST_HEADS:
        why = "".join(f" {name}: {reason}" for name, reason in list(refusals.items())[:FEWEST_HEADS])
        raise InputError(f"A face predictor needs {FEWEST_HEADS} usable heads. Found: {listed(usable) or 'none'}.{why}")


def _is_predictor(path: Path) -> bool:
    with suppress(InputError):
        return bool(load_predictor(path))
    return False
