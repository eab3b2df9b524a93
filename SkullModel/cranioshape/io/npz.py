"""Our own model files: a zip of plain arrays and one JSON header, with nothing that could run. See docs/formats.md."""

import math
import zipfile
from dataclasses import fields, replace
from pathlib import Path
from typing import IO, Any

import numpy as np

from cranioshape.geometry.volume import Grid
from cranioshape.gp.lowrank import LowRankProcess
from cranioshape.io.hdf import under
from cranioshape.io.limits import require_within
from cranioshape.io.model_header import annotations_in, annotations_of, header_text, parse_header
from cranioshape.model.covariance import Residual
from cranioshape.model.deformation import DeformationModel
from cranioshape.model.hinge import Hinge
from cranioshape.model.shape import Joint, ShapeModel

Arrays = dict[str, Any]
_CELLS = {2: "segments", 3: "triangles"}


def read_npz(path: Path) -> ShapeModel | DeformationModel:
    arrays = _read(path)
    header = parse_header(arrays["header"].tobytes(), path.name)
    if grid := under(arrays, "grid"):
        return DeformationModel(Grid(tuple(grid["shape"].tolist()), grid["origin"], grid["steps"]), _modes_in(arrays))
    if hinge := under(arrays, "hinge"):
        cranium, mandible = (_shape_in(under(arrays, name), header["parts"][name]) for name in ("cranium", "mandible"))
        return Joint(cranium, mandible, Hinge(**hinge), float(header.get("jaw_degrees", 0))).whole(dict(header["info"]))
    return _shape_in(arrays, header)


def read_with_shape(path: Path, kind: str, version: int) -> tuple[ShapeModel, dict[str, Any], Arrays]:
    """The inverse of `write_with_shape`."""
    arrays = _read(path)
    header = parse_header(arrays["header"].tobytes(), path.name, kind, version)
    return _shape_in(under(arrays, "shape"), header["shape"]), dict(header["info"]), arrays


def write_with_shape(
    path: Path, kind: str, version: int, model: ShapeModel, info: dict[str, Any], more: Arrays
) -> None:
    """A file of another `kind`, which holds a shape model among its arrays."""
    header = header_text(format=kind, version=version, info=info, shape=annotations_of(model))
    _write(path, header, _below("shape", _of_shape(model, False)) | more, False)


def _read(path: Path) -> Arrays:
    with zipfile.ZipFile(path) as archive:
        require_within(path.name, sum(member.file_size for member in archive.infolist()), "bytes of model")
        for member in archive.infolist():
            with archive.open(member) as array:
                _require_as_declared(array, member.file_size)
    with np.load(path, allow_pickle=False) as arrays:
        return dict(arrays)


def _require_as_declared(array: IO[bytes], size: int) -> None:
    """NumPy allocates whatever a header asks for."""
    forms = np.lib.format
    read_header = forms.read_array_header_1_0 if forms.read_magic(array) == (1, 0) else forms.read_array_header_2_0
    shape, _, kind = read_header(array)
    if not kind.hasobject and math.prod(shape) * kind.itemsize > size:
        raise ValueError("an array is shorter than its header says")


def _modes_in(arrays: Arrays) -> LowRankProcess:
    basis = arrays["basis"].astype(np.float32, copy=False)
    if arrays["basis"].dtype == np.int8:
        basis *= arrays["basis_step"].astype(np.float32)
    return LowRankProcess(arrays["mean"].astype(float), basis)


def _shape_in(arrays: Arrays, header: dict[str, Any]) -> ShapeModel:
    modes, residual = _modes_in(arrays), Residual(**parts) if (parts := under(arrays, "residual")) else None
    cells = arrays[_CELLS[modes.mean.shape[1]]]
    return ShapeModel(cells, modes, residual, under(arrays, "point_data"), **annotations_in(header))


def write_npz(path: Path, model: ShapeModel | DeformationModel, compact: bool) -> None:
    if isinstance(model, DeformationModel):
        header, arrays = header_text(), _of_modes(model.modes, compact) | _fields_of(model.grid, "grid")
    elif model.joint is None:
        header, arrays = header_text(**annotations_of(model)), _of_shape(model, compact)
    else:
        parts = {name: annotations_of(replace(part, info={})) for name, part in model.parts.items()}
        header, arrays = (
            header_text(info=model.info, parts=parts, jaw_degrees=model.joint.degrees),
            _fields_of(model.joint.hinge, "hinge"),
        )
        for name, part in model.parts.items():
            arrays |= _below(name, _of_shape(part, compact))
    _write(path, header, arrays, compact)


def _write(path: Path, header: str, arrays: Arrays, compact: bool) -> None:
    with path.open("wb") as stream:
        # Floating-point modes hardly compress.
        (np.savez_compressed if compact else np.savez)(
            stream, header=np.frombuffer(header.encode(), np.uint8), **arrays
        )


def _of_modes(modes: LowRankProcess, compact: bool) -> Arrays:
    mean, basis = modes.mean, modes.basis
    if not compact:
        return {"mean": mean, "basis": basis.astype(np.float32, copy=False)}
    step = np.maximum(np.abs(basis).max(axis=(0, 1)) / 127, 1e-12)
    return {"mean": mean.astype(np.float32), "basis": np.rint(basis / step).astype(np.int8), "basis_step": step}


def _of_shape(model: ShapeModel, compact: bool) -> Arrays:
    arrays = _of_modes(model.modes, compact) | {_CELLS[model.mean.dimension]: model.cells.astype(np.int32)}
    arrays |= {} if model.residual is None else _fields_of(model.residual, "residual")
    return arrays | _below("point_data", model.point_data)


def _fields_of(part: Grid | Residual | Hinge, group: str) -> Arrays:
    return _below(group, {field.name: getattr(part, field.name) for field in fields(part)})


def _below(group: str, arrays: Arrays) -> Arrays:
    return {f"{group}/{name}": values for name, values in arrays.items()}
