"""Slicer's landmark files: `.mrk.json`, and the older `.fcsv`."""

import csv
import io
import json
import re
from collections.abc import Sequence
from typing import Any

from cranioshape.arrays import Floats
from cranioshape.io.marks import Mark, mm_per, position_of, signs_of

_SCHEMA = (
    "https://raw.githubusercontent.com/slicer/slicer/master/Modules/Loadable/Markups/Resources/Schema/"
    "markups-schema-v1.0.3.json#"
)
_STATUSES = ("defined", "undefined", "preview", "missing")
_FCSV_COLUMNS = "id,x,y,z,ow,ox,oy,oz,vis,sel,lock,label,desc,associatedNodeID"


def parse_markups(document: dict[str, Any]) -> list[Mark]:
    marks = []
    for markup in document["markups"]:
        scale = scale_of(markup)
        for number, point in enumerate(markup.get("controlPoints", []), 1):
            if (status := point.get("positionStatus", "defined")) not in _STATUSES:
                raise ValueError(f"point {number} has the status {status!r}, which is none of {', '.join(_STATUSES)}")
            if status == "defined":
                position = position_of(point["position"], f"point {number}", scale)
                marks.append(Mark(str(point.get("label") or ""), position, point.get("description") or ""))
    return marks


def scale_of(markup: dict[str, Any]) -> Floats:
    """The factors (3,) that take its coordinates to LPS mm."""
    units = markup.get("coordinateUnits", "mm")
    return signs_of(markup.get("coordinateSystem", "LPS")) * mm_per(units if isinstance(units, str) else units[0])


def markups_text(marks: Sequence[Mark]) -> str:
    points = [
        {
            "id": str(number),
            "label": mark.label,
            "description": mark.description,
            "position": mark.in_space,
            "positionStatus": "defined",
        }
        for number, mark in enumerate(marks, 1)
    ]
    markup = {"type": "Fiducial", "coordinateSystem": "LPS", "coordinateUnits": "mm", "controlPoints": points}
    return json.dumps({"@schema": _SCHEMA, "markups": [markup]}, indent=2, ensure_ascii=False) + "\n"


def settings_in(text: str) -> dict[str, str]:
    """The lines `# key = value`, with the quotes and empty cells that a spreadsheet adds taken off."""
    found = re.findall(r'^[ \t"]*#\s*(\w+)\s*=[ \t]*(.*?)[ \t",;]*$', text, re.MULTILINE)
    return {key.lower(): value for key, value in found}


def is_fcsv(text: str) -> bool:
    """Whether a table names its columns as Slicer does, or has as many as Slicer writes, without a header."""
    rows = [line for line in text.splitlines() if line.strip() and not line.lstrip(' "').startswith("#")]
    return "columns" in settings_in(text) or bool(rows and re.match(r"[^,]*(,[-+.\deE ]+){10},", rows[0]))


def parse_fcsv(text: str) -> list[Mark]:
    settings = settings_in(text)
    columns = [name.strip(' "').lower() for name in settings.get("columns", _FCSV_COLUMNS).split(",")]
    if not {"label", "x", "y", "z"} <= set(columns):
        raise ValueError("its columns are not label, x, y and z with commas between them")
    # Slicer 3 names no system and wrote RAS; its rows begin with the label.
    scale = signs_of(settings.get("coordinatesystem", "RAS" if columns[0] == "label" else "LPS"))
    marks = []
    for number, row in enumerate(csv.reader(io.StringIO(text), skipinitialspace=True), 1):
        if not "".join(row).strip() or row[0].lstrip().startswith("#"):
            continue
        if len(row) <= columns.index("label") or len(row) <= columns.index("z"):
            raise ValueError(f"line {number} has {len(row)} of {len(columns)} comma-separated columns")
        # The column after those that the header names is the status, of which 2 means placed.
        status = "".join(row[len(columns) :][:1]).strip()
        if status not in ("", "0", "1", "2", "3"):
            raise ValueError(f"line {number} has more than {len(columns)} comma-separated columns")
        if status in ("", "2"):
            cells = dict(zip(columns, row, strict=False))
            position = position_of([cells[axis] for axis in "xyz"], f"line {number}", scale)
            marks.append(Mark(cells["label"].strip(), position, cells.get("desc", "").strip()))
    return marks


def fcsv_text(marks: Sequence[Mark]) -> str:
    text = io.StringIO()
    text.write(f"# Markups fiducial file version = 4.11\n# CoordinateSystem = LPS\n# columns = {_FCSV_COLUMNS}\n")
    csv.writer(text, lineterminator="\n").writerows(
        [number, *mark.in_space, 0, 0, 0, 1, 1, 1, 0, mark.label, " ".join(mark.description.splitlines()), ""]
        for number, mark in enumerate(marks, 1)
    )
    return text.getvalue()
