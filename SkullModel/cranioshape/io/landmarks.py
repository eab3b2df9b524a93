"""Landmark files of every format: read by their content, written by their name. See docs/exchange.md."""

import csv
import json
import os
import warnings
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike

from cranioshape.arrays import Floats
from cranioshape.errors import InputError
from cranioshape.io.conventions import LossWarning, cause_of, ending_of, require_file
from cranioshape.io.folder import write_file
from cranioshape.io.limits import require_within
from cranioshape.io.marks import Mark, position_of
from cranioshape.io.marks_scalismo import parse_scalismo, scalismo_text
from cranioshape.io.marks_slicer import fcsv_text, is_fcsv, markups_text, parse_fcsv, parse_markups
from cranioshape.io.marks_table import parse_table, table_text

Points = list[tuple[str, list[float]]]
_WRITERS = {".mrk.json": markups_text, ".fcsv": fcsv_text, ".json": scalismo_text, ".csv": table_text}
LANDMARK_ENDINGS = tuple(_WRITERS)


def read_landmarks(path: str | os.PathLike[str]) -> Points:
    """The labels and LPS positions of the placed points in a `.mrk.json`, `.fcsv`, Scalismo `.json` or `.csv` file."""
    return [(mark.label, mark.position) for mark in read_marks(Path(path))]


def read_uncertainties(path: str | os.PathLike[str]) -> dict[str, Floats]:
    """By label, the covariance (d, d) in mm² of each point that has one. Only Scalismo's format holds them."""
    marks = read_marks(Path(path))
    covariances = {mark.label: mark.covariance for mark in marks if mark.covariance is not None}
    for label in covariances:
        if sum(mark.label == label for mark in marks) > 1:
            raise InputError(f"{Path(path).name} has more than one point called {label!r}. Keep one.")
    return covariances


def write_landmarks(
    path: str | os.PathLike[str],
    landmarks: Mapping[str, ArrayLike] | Iterable[tuple[str, ArrayLike]],
    uncertainties: Mapping[str, ArrayLike] | None = None,
) -> None:
    """Write labelled LPS points as `.mrk.json`, `.fcsv`, Scalismo's `.json` or `.csv`.

    `uncertainties` are covariances (d, d) in mm², by label.
    """
    given, marks = uncertainties or {}, []
    try:
        for label, values in landmarks.items() if isinstance(landmarks, Mapping) else landmarks:
            position = position_of(np.asarray(values).tolist(), repr(label))
            covariance = _covariance(given[label], len(position), label) if label in given else None
            marks.append(Mark(str(label), position, covariance=covariance))
        if strays := set(map(str, given)) - {mark.label for mark in marks}:
            raise ValueError(f"{min(strays)!r} has an uncertainty but no position")
    except (TypeError, ValueError) as error:
        raise InputError(f"The landmarks cannot be written ({error}). Give each as (label, (x, y, z)).") from error
    write_marks(Path(path), marks)


def read_marks(path: Path) -> list[Mark]:
    require_file(path)
    ending = ending_of(path, (*LANDMARK_ENDINGS, ".tsv", ".txt"), "landmarks")
    require_within(path.name, path.stat().st_size, "bytes of text")
    try:
        text = path.read_text(encoding="utf-8-sig")
        if ending.endswith(".json"):
            document = json.loads(text)
            marks = parse_scalismo(document) if isinstance(document, list) else parse_markups(document)
        else:
            marks = parse_fcsv(text) if is_fcsv(text) else parse_table(text)
        _require_one_dimension(marks)
    except UnicodeDecodeError as error:
        raise InputError(f"{path.name} is not UTF-8 text. Save it again as UTF-8.") from error
    except (ValueError, LookupError, TypeError, AttributeError, ArithmeticError, RecursionError, csv.Error) as error:
        cause = cause_of(error)
        raise InputError(f"{path.name} cannot be read as landmarks ({cause}). Correct it, or save it again.") from error
    if not marks:
        raise InputError(f"{path.name} holds no placed point. Place some, or leave the file out.")
    return marks


def write_marks(path: Path, marks: Sequence[Mark]) -> None:
    as_text = _WRITERS[ending_of(path, LANDMARK_ENDINGS, "landmarks")]
    try:
        if not marks:
            raise ValueError("there is no point")
        _require_one_dimension(marks)
        text = as_text(marks)
    except ValueError as error:
        raise InputError(f"{path.name} cannot be written ({error}). Correct the landmarks.") from error
    write_file(path, lambda staged: staged.write_text(text, encoding="utf-8"))
    if as_text is not scalismo_text and any(mark.covariance is not None for mark in marks):
        warnings.warn(
            f"{path.name} lacks the uncertainties. Only Scalismo's .json holds them.", LossWarning, stacklevel=3
        )
    if as_text is table_text and any(mark.description for mark in marks):
        warnings.warn(f"{path.name} lacks the descriptions. The other formats hold them.", LossWarning, stacklevel=3)


def _require_one_dimension(marks: Sequence[Mark]) -> None:
    if len({len(mark.position) for mark in marks}) > 1:
        raise ValueError("some points have 2 coordinates and some 3")


def _covariance(values: ArrayLike, dimension: int, label: str) -> Floats:
    matrix = np.asarray(values, float)
    if (
        matrix.shape != (dimension, dimension)
        or not np.allclose(matrix, matrix.T)
        or not np.linalg.eigvalsh(matrix)[0] >= -1e-9 * matrix.trace()
    ):
        raise ValueError(f"the uncertainty of {label!r} is not a covariance of shape {(dimension, dimension)}")
    return matrix
