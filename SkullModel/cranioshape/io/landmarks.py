"""Landmark files as Slicer writes them."""

import csv
import json
import re
from pathlib import Path

import numpy as np

from cranioshape.errors import InputError
from cranioshape.io.conventions import RAS_TO_LPS, require_file

Points = list[tuple[str, list[float]]]
_FCSV_COLUMNS = "id,x,y,z,ow,ox,oy,oz,vis,sel,lock,label,desc,associatedNodeID"
_SPACES = {"LPS": np.ones(3), "1": np.ones(3), "RAS": RAS_TO_LPS, "0": RAS_TO_LPS}
_MM_PER_UNIT = {"mm": 1.0, "um": 0.001}


def read_landmarks(path: Path) -> Points:
    """The labels and LPS positions of the placed points in a `.mrk.json` or `.fcsv` file."""
    require_file(path)
    parse = {".json": _parse_markups, ".fcsv": _parse_fcsv}.get(path.suffix.lower())
    if parse is None:
        raise InputError(f"{path.name} is not a landmark file. Save the points from Slicer as .mrk.json or .fcsv.")
    try:
        points = parse(path.read_text(encoding="utf-8-sig"))
    except (ValueError, LookupError, TypeError, AttributeError, csv.Error) as error:
        cause = f"no {error}" if isinstance(error, KeyError) else str(error).splitlines()[0]
        raise InputError(f"{path.name} cannot be read as landmarks ({cause}). Save it again from Slicer.") from error
    if not points:
        raise InputError(f"{path.name} holds no placed point. Place some, or leave the file out.")
    return points


def _parse_markups(text: str) -> Points:
    points = []
    for markup in json.loads(text)["markups"]:
        units = markup.get("coordinateUnits", "mm")
        scale = (
            _space(markup.get("coordinateSystem", "LPS")) * _MM_PER_UNIT[units if isinstance(units, str) else units[0]]
        )
        for point in markup.get("controlPoints", []):
            if point.get("positionStatus", "defined") == "defined":
                points.append((point.get("label", ""), _position(point["position"], scale)))
    return points


def _parse_fcsv(text: str) -> Points:
    header = {
        key.lower(): value for key, value in re.findall(r'^[\s"]*#\s*(\w+)\s*=\s*(.*?)[\s",]*$', text, re.MULTILINE)
    }
    columns = [name.strip(' "') for name in header.get("columns", _FCSV_COLUMNS).split(",")]
    # Slicer 3 names no system and wrote RAS; its rows begin with the label.
    scale = _space(header.get("coordinatesystem", "RAS" if columns[0] == "label" else "LPS"))
    points = []
    for number, row in enumerate(csv.reader(text.splitlines(), skipinitialspace=True), 1):
        if not "".join(row).strip() or row[0].lstrip().startswith("#"):
            continue
        if len(row) <= columns.index("label") or len(row) <= columns.index("z"):
            raise ValueError(f"line {number} has {len(row)} of {len(columns)} comma-separated columns")
        # The column after those that the header names is the status, of which 2 means placed.
        if len(row) == len(columns) or "".join(row[len(columns) :][:1]).strip() in ("", "2"):
            cells = dict(zip(columns, row, strict=False))
            points.append((cells["label"].strip(), _position([cells[axis] for axis in "xyz"], scale)))
    return points


def _space(name: str) -> np.ndarray:
    if name.upper() not in _SPACES:
        raise ValueError(f"the coordinate system {name!r} is neither LPS nor RAS")
    return _SPACES[name.upper()]


def _position(values: list[str] | list[float], scale: np.ndarray) -> list[float]:
    x, y, z = map(float, values)
    return list(scale * (x, y, z))
