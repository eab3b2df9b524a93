"""Describing a model file, and converting models, landmarks and meshes between formats."""

from pathlib import Path
from typing import Any

import numpy as np

from cranioshape.errors import InputError
from cranioshape.head.anatomy import Anatomy
from cranioshape.io.conventions import ending_of, require_file
from cranioshape.io.landmarks import LANDMARK_ENDINGS, read_marks, write_marks
from cranioshape.io.meshes import MESH_READERS, read_mesh, write_mesh
from cranioshape.io.models import MODEL_ENDINGS, read_model, save_model
from cranioshape.model.shape import ShapeModel


def describe(path: Path) -> dict[str, Any]:
    """A model's size, provenance and terms. `total_variance` is the trace of the modes' covariance, in mm²."""
    model = read_model(path)
    basis = model.modes.basis
    facts = {
        "file": str(path),
        "kind": "shape" if isinstance(model, ShapeModel) else "deformation",
        "dimension": basis.shape[1],
        "points": len(basis),
        "modes": model.rank,
        "total_variance": float(np.einsum("ndr,ndr->", basis, basis, dtype=float)),
    }
    if not isinstance(model, ShapeModel):
        return facts | {"provenance": {}, "terms": None}
    cranium = model.parts.get("cranium", model)
    return facts | {
        "parts": list(model.parts),
        "cells": len(model.cells),
        "landmarks": list(model.landmarks),
        "can_reconstruct": Anatomy.describes(cranium.point_data) and cranium.residual is not None,
        "provenance": {key: value for key, value in model.info.items() if key != "terms"},
        "terms": model.info.get("terms"),
    }


def convert(
    source: Path, output: Path, *, group: str | None = None, part: str | None = None, replace: bool = False
) -> str:
    """Write a file again in the format that the output's name asks for. Returns what it held, in words."""
    require_file(source)
    # In this order, since a model's .h5.json also ends as Scalismo's landmarks do.
    ending = ending_of(output, (*MODEL_ENDINGS, *LANDMARK_ENDINGS, *MESH_READERS), "models, landmarks or meshes")
    if output.exists() and output.samefile(source):
        raise InputError(f"The output would replace the input {source}. Choose another name.")
    if output.is_file() and not replace:
        raise InputError(f"{output} exists. Choose another name, or replace it with --force.")
    if ending in MODEL_ENDINGS:
        model = read_model(source, group)
        model = model.part(part) if isinstance(model, ShapeModel) else model
        save_model(output, model)
        terms = model.info.get("terms") if isinstance(model, ShapeModel) else None
        return f"a model of {len(model.modes.mean):,} points. Its terms: {terms or 'not stated.'}"
    if group is not None or part is not None:
        raise InputError(f"--group and --part pick a model, but {output.name} is not named as one. Leave them out.")
    if ending in LANDMARK_ENDINGS:
        write_marks(output, marks := read_marks(source))
        return f"{len(marks)} landmarks, in LPS. An input that names no coordinate system is taken as LPS."
    write_mesh(output, mesh := read_mesh(source))
    return f"a mesh of {len(mesh.points):,} points, in LPS, without any point arrays or colours."
