"""Model files: a zip of plain arrays and one JSON header, with nothing that could run. See docs/formats.md."""

import json
import os
import zipfile
import zlib
from dataclasses import asdict, fields
from pathlib import Path

import numpy as np

from cranioshape.errors import InputError
from cranioshape.gp.lowrank import LowRankProcess
from cranioshape.io.conventions import require_file
from cranioshape.io.folder import write_together
from cranioshape.model.covariance import FIELDS, Residual
from cranioshape.model.shape import Landmark, ShapeModel

DEFAULT_MODEL = Path(__file__).resolve().parents[1] / "data" / "skull_model.npz"
FORMAT, VERSION = "cranioshape-model", 1


def load_model(path: str | os.PathLike[str] | None = None) -> ShapeModel:
    """Read a model file; without a path, the skull model that ships with the package."""
    file = DEFAULT_MODEL if path is None else Path(path)
    require_file(file)
    try:
        with file.open("rb") as stream:
            arrays = dict(np.load(stream, allow_pickle=False))
        header = json.loads(arrays["header"].tobytes())
        if header["format"] == FORMAT and header["version"] > VERSION:
            raise InputError(
                f"{file.name} has model format {header['version']}, from a newer release. Update CranioShape."
            )
        if header["format"] != FORMAT:
            raise ValueError("another format")
        model = ShapeModel(
            arrays["triangles"],
            LowRankProcess(arrays["mean"].astype(float), arrays["basis"] * arrays["basis_step"].astype(np.float32)),
            Residual(*(arrays[f"residual/{field.name}"] for field in fields(Residual))),
            {name.removeprefix("point_data/"): a for name, a in arrays.items() if name.startswith("point_data/")},
            {name: Landmark(**landmark) for name, landmark in header["landmarks"].items()},
            dict(header["info"]),
        )
        _check(model)
    except InputError:
        raise
    except (ValueError, LookupError, TypeError, AttributeError, EOFError, zipfile.BadZipFile, zlib.error) as error:
        raise InputError(
            f"{file.name} is damaged or not a CranioShape model. Copy it again, or leave it out."
        ) from error
    return model


def save_model(path: Path, model: ShapeModel) -> None:
    """Write a model. Each mode is rounded to 255 levels, an error of at most 0.4 % of its largest value."""
    landmarks = {name: asdict(landmark) for name, landmark in model.landmarks.items()}
    header = json.dumps({"format": FORMAT, "version": VERSION, "landmarks": landmarks, "info": model.info})
    step = np.maximum(np.abs(model.modes.basis).max(axis=(0, 1)) / 127, 1e-12)
    arrays = {
        "header": np.frombuffer(header.encode(), np.uint8),
        "triangles": model.cells.astype(np.int32),
        "mean": model.modes.mean.astype(np.float32),
        "basis": np.rint(model.modes.basis / step).astype(np.int8),
        "basis_step": step,
        **{f"residual/{name}": values for name, values in asdict(model.residual).items()},
        **{f"point_data/{name}": values for name, values in model.point_data.items()},
    }

    def write(staged: Path) -> None:
        with staged.open("wb") as stream:
            np.savez_compressed(stream, **arrays)

    write_together(path.parent, {path.name: write})


def _check(model: ShapeModel) -> None:
    count, residual = len(model.modes.mean), model.residual
    levels = len(residual.scales)
    shapes = [
        (model.modes.mean, (count, 3)),
        (model.modes.basis, (count, 3, model.rank)),
        (model.cells, (len(model.cells), 3)),
        (residual.weights, (levels, FIELDS, 2)),
        (residual.amplitudes, (count, levels)),
        (residual.anchors, (count, 3)),
        *((values, (count,)) for values in (residual.sheet, residual.twin, *model.point_data.values())),
    ]
    if any(values.shape != shape or not np.isfinite(values).all() for values, shape in shapes):
        raise ValueError("an array has the wrong shape, or holds something that is not a number")
    vertices = np.concatenate([model.cells.ravel(), residual.twin, [lm.vertex for lm in model.landmarks.values()]])
    if vertices.min() < 0 or vertices.max() >= count:
        raise ValueError("a vertex number is out of range")
