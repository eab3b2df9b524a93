"""Our own model files: a zip of plain arrays and one JSON header, with nothing that could run. See docs/formats.md."""

from dataclasses import fields
from pathlib import Path
from typing import Any

import numpy as np

from cranioshape.geometry.volume import Grid
from cranioshape.gp.lowrank import LowRankProcess
from cranioshape.io.hdf import under
from cranioshape.io.model_header import annotations_in, annotations_of, header_text, parse_header
from cranioshape.model.covariance import Residual
from cranioshape.model.deformation import DeformationModel
from cranioshape.model.shape import ShapeModel

_CELLS = {2: "segments", 3: "triangles"}


def read_npz(path: Path) -> ShapeModel | DeformationModel:
    with path.open("rb") as stream:
        arrays = dict(np.load(stream, allow_pickle=False))
    header = parse_header(arrays["header"].tobytes(), path.name)
    basis = arrays["basis"].astype(np.float32, copy=False)
    if arrays["basis"].dtype == np.int8:
        basis *= arrays["basis_step"].astype(np.float32)
    modes = LowRankProcess(arrays["mean"].astype(float), basis)
    if grid := under(arrays, "grid"):
        return DeformationModel(Grid(tuple(grid["shape"].tolist()), grid["origin"], grid["steps"]), modes)
    residual = Residual(**parts) if (parts := under(arrays, "residual")) else None
    cells = arrays[_CELLS[modes.mean.shape[1]]]
    return ShapeModel(cells, modes, residual, under(arrays, "point_data"), **annotations_in(header))


def write_npz(path: Path, model: ShapeModel | DeformationModel, compact: bool) -> None:
    mean, basis = model.modes.mean, model.modes.basis
    arrays: dict[str, Any]
    if compact:
        step = np.maximum(np.abs(basis).max(axis=(0, 1)) / 127, 1e-12)
        arrays = {"mean": mean.astype(np.float32), "basis": np.rint(basis / step).astype(np.int8), "basis_step": step}
    else:
        arrays = {"mean": mean, "basis": basis.astype(np.float32, copy=False)}
    if isinstance(model, DeformationModel):
        header = header_text()
        arrays |= _fields_of(model.grid, "grid")
    else:
        header = header_text(**annotations_of(model))
        arrays[_CELLS[mean.shape[1]]] = model.cells.astype(np.int32)
        arrays |= {} if model.residual is None else _fields_of(model.residual, "residual")
        arrays |= {f"point_data/{name}": values for name, values in model.point_data.items()}
    with path.open("wb") as stream:
        # Floating-point modes hardly compress.
        (np.savez_compressed if compact else np.savez)(
            stream, header=np.frombuffer(header.encode(), np.uint8), **arrays
        )


def _fields_of(part: Grid | Residual, group: str) -> dict[str, Any]:
    return {f"{group}/{field.name}": getattr(part, field.name) for field in fields(part)}
