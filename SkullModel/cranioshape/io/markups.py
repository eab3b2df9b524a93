"""Slicer's closed curves and planes, from `.mrk.json`. Its points are in `landmarks`."""

import json
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

from cranioshape.arrays import Floats
from cranioshape.errors import InputError
from cranioshape.io.conventions import cause_of, require_file
from cranioshape.io.marks_slicer import parse_markups, scale_of

_STEPS = 10  # between two control points, as Slicer draws a curve


def is_markups_file(path: Path) -> bool:
    return path.suffix.lower() == ".json"


def read_curves(path: Path) -> list[Floats]:
    """Each closed curve as LPS points (n, 3), on a spline through its control points. The file holds only those."""
    return _read(path, "ClosedCurve", "closed curve", _curve)


def read_planes(path: Path) -> list[Floats]:
    """Each plane's centre and normal (2, 3), in LPS."""
    return _read(path, "Plane", "plane", _plane)


def _read(path: Path, kind: str, what: str, parse: Callable[[dict[str, Any]], Floats]) -> list[Floats]:
    require_file(path)
    try:
        markups = json.loads(path.read_bytes())["markups"]
        found = [parse(markup) for markup in markups if markup["type"] == kind]
    except (ValueError, LookupError, TypeError, AttributeError) as error:
        raise InputError(f"{path.name} cannot be read as a {what} ({cause_of(error)}). Save it again.") from error
    if not found:
        raise InputError(f"{path.name} holds no {what}. Draw one in Slicer's Markups, and save it as .mrk.json.")
    return found


def _curve(markup: dict[str, Any]) -> Floats:
    from scipy.interpolate import CubicSpline  # slow to import

    points = np.array([mark.position for mark in parse_markups({"markups": [markup]})])
    if len(points) < 3:
        raise ValueError("a curve has fewer than three placed points")
    spline = CubicSpline(np.arange(len(points) + 1), [*points, points[0]], bc_type="periodic")
    return spline(np.arange(len(points) * _STEPS) / _STEPS)


def _plane(markup: dict[str, Any]) -> Floats:
    if not parse_markups({"markups": [markup]}):
        raise ValueError("a plane has not been placed")
    return np.array([markup["center"], markup["normal"]], float).reshape(2, 3) * scale_of(markup)
