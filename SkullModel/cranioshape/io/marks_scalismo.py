"""Scalismo's landmark files: a JSON list. They state no coordinate system, and are taken as LPS like its meshes."""

import json
from collections.abc import Sequence
from typing import Any

import numpy as np

from cranioshape.arrays import Floats
from cranioshape.io.marks import Mark, position_of


def parse_scalismo(document: list[Any]) -> list[Mark]:
    marks = []
    for entry in document:
        where, uncertainty = f"the point {entry['id']!r}", entry.get("uncertainty")
        position = position_of(entry["coordinates"], where)
        covariance = _covariance(uncertainty, len(position), where) if uncertainty else None
        marks.append(Mark(str(entry["id"]), position, entry.get("description") or "", covariance))
    return marks


def scalismo_text(marks: Sequence[Mark]) -> str:
    entries = []
    for mark in marks:
        entry: dict[str, Any] = {"id": mark.label, "coordinates": mark.position}
        if mark.description:
            entry["description"] = mark.description
        if mark.covariance is not None:
            axes, variances, _ = np.linalg.svd(mark.covariance, hermitian=True)
            entry["uncertainty"] = {"stddevs": np.sqrt(variances).tolist(), "pcvectors": axes.T.tolist()}
        entries.append(entry)
    return json.dumps(entries, indent=2) + "\n"


def _covariance(uncertainty: dict[str, Any], dimension: int, where: str) -> Floats:
    deviations, axes = (np.array(uncertainty[key], float) for key in ("stddevs", "pcvectors"))
    if (
        deviations.shape != (dimension,)
        or axes.shape != (dimension, dimension)
        or not (np.isfinite(deviations) & (deviations >= 0)).all()
        or not np.allclose(axes @ axes.T, np.eye(dimension), atol=0.02)  # typed with two decimals
    ):
        raise ValueError(f"the uncertainty of {where} is not {dimension} SDs along orthonormal axes")
    return (axes.T * deviations**2) @ axes
