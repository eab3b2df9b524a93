"""Landmarks in a table: Scalismo's and Statismo's `label,x,y,z`, Slicer's export, or a spreadsheet with a header."""

import csv
import io
import re
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from cranioshape.arrays import Floats
from cranioshape.io.marks import Mark, mm_per, position_of, signs_of
from cranioshape.io.marks_slicer import settings_in

_AXES = {"xyz": None, "lps": "LPS", "ras": "RAS", "xy": None}
_LABELS = ("label", "name", "landmark", "point", "id")
_HEADING = re.compile(r"([xyzlpsra])(?:[\s_(\[]+(\w+)[)\]]?)?")
_NUMBER = re.compile(r"[-+\N{MINUS SIGN}]?(\d+[.,]?\d*|[.,]\d+)(e[-+]?\d+)?", re.IGNORECASE)
_AS_TYPED = str.maketrans(",\N{MINUS SIGN}", ".-")
_NAME_THEM = "name the columns in a first line, such as label,x,y,z"
Row = tuple[int, list[str]]


@dataclass(frozen=True)
class _Columns:
    """Where a row has what, with the mm in each axis's unit, and the coordinate system if the axes name it."""

    axes: list[int]
    units: Floats
    width: int
    label: int | None = None
    space: str | None = None
    description: int | None = None
    defined: int | None = None


def parse_table(text: str) -> list[Mark]:
    stated = settings_in(text).get("coordinatesystem")
    rows = _rows(text)
    if not rows:
        return []
    # Whatever stands above a header is a title.
    headed = next(((place, found) for place, (_, row) in enumerate(rows) if (found := _named(row))), None)
    columns, rows = (headed[1], rows[headed[0] + 1 :]) if headed else (_unnamed(rows), rows)
    signs = signs_of(columns.space or stated or "LPS")
    if stated and not np.array_equal(signs, signs_of(stated)):
        raise ValueError(f"it states the coordinate system {stated}, but its columns are named as in {columns.space}")
    if not (columns.space or stated) and re.search(r"(?<![a-z])RAS(?![a-z])", text, re.IGNORECASE):
        raise ValueError("it mentions RAS; name its columns r,a,s if they are RAS, or l,p,s if they are LPS")
    marks = []
    for number, row in rows:
        if len(row) > columns.width:
            raise ValueError(f"line {number} has {len(row)} columns, not {columns.width}")
        cells: dict[int | None, str] = dict(enumerate(row))
        if cells.get(columns.defined, "").lower() not in ("0", "false"):
            numbers = [cells.get(axis, "").translate(_AS_TYPED) for axis in columns.axes]
            position = position_of(numbers, f"line {number}", columns.units * signs[: len(numbers)])
            marks.append(Mark(cells.get(columns.label, ""), position, cells.get(columns.description, "")))
    return marks


def table_text(marks: Sequence[Mark]) -> str:
    """Without a header, which Scalismo would take for a point."""
    for mark in marks:
        if mark.label.lstrip().startswith("#"):
            raise ValueError(f"the label {mark.label!r} would be read as a comment")
        if re.match(r"\s*([=@]|[-+].*[^\d.])", mark.label):
            raise ValueError(f"a spreadsheet would run the label {mark.label!r} as a formula")
    text = io.StringIO()
    text.write("# CoordinateSystem = LPS\n")
    csv.writer(text, lineterminator="\n").writerows([mark.label, *mark.in_space] for mark in marks)
    return text.getvalue()


def _rows(text: str) -> list[Row]:
    """The numbered lines that are neither empty nor comments, without their trailing empty cells."""
    lines = ["" if line.lstrip(' "').startswith("#") else line for line in text.split("\n")]
    last = next((line for line in reversed(lines) if re.search(r"\d", line)), text)
    bare = re.sub(r'"[^"]*"', "", last).strip()
    delimiter = next((each for each in "\t;," if bare.count(each) >= 2), "," if "," in bare else " ")
    reader = csv.reader((line.strip(" ") + "\n" for line in lines), delimiter=delimiter, skipinitialspace=True)
    rows = []
    for row in reader:
        cells = [cell.strip() for cell in row]
        while cells and not cells[-1]:
            cells.pop()
        if cells:
            rows.append((reader.line_num, cells))
    return rows


def _named(row: list[str]) -> _Columns | None:
    """The columns, if this row is a header."""
    names = [cell.lower() for cell in row]
    headings = [(place, match) for place, name in enumerate(names) if (match := _HEADING.fullmatch(name))]
    letters = [match[1] for _, match in headings]
    present = [axes for axes in _AXES if set(axes) <= set(letters)]
    if not present:
        return None
    axes = present[0]
    if any(letters.count(axis) > 1 for axis in axes) or len(set(present) - {"xy"}) > 1:
        raise ValueError("its header names more than one set of coordinates")
    places, matches = zip(*(headings[letters.index(axis)] for axis in axes), strict=True)
    if axes == "xy" and any(name.startswith("z") for name in names):
        raise ValueError("its third coordinate is not named as the other two")

    def place_of(*wanted: str) -> int | None:
        return next((names.index(name) for name in wanted if name in names), None)

    label = place_of(*_LABELS)
    return _Columns(
        list(places),
        np.array([mm_per(match[2] or "mm") for match in matches]),
        len(row),
        0 if label is None and 0 not in places else label,
        _AXES[axes],
        place_of("description", "desc"),
        place_of("defined"),
    )


def _unnamed(rows: list[Row]) -> _Columns:
    """A label and two or three coordinates, or coordinates alone."""
    number, first = rows[0]
    firsts, width = [row[0] for _, row in rows], len(first)
    if not 2 <= width <= 4 or not all(map(_NUMBER.fullmatch, first[1:])):
        raise ValueError(f"line {number} is not a label and coordinates, but {first}; correct it, or {_NAME_THEM}")
    numeric = all(map(_NUMBER.fullmatch, firsts))
    whole = all(cell.isdecimal() for cell in firsts)
    if numeric and width == 3 and whole and (np.diff([int(cell) for cell in firsts]) > 0).all():
        raise ValueError(f"its first column may be labels or x; {_NAME_THEM}")
    if numeric and width == 4 and not whole:
        raise ValueError(f"line {number} has four numbers and no label; {_NAME_THEM}")
    labelled = not numeric or width == 4
    if width - labelled < 2:
        raise ValueError(f"line {number} has one coordinate; {_NAME_THEM}")
    return _Columns(list(range(labelled, width)), np.ones(width - labelled), width, 0 if labelled else None)
