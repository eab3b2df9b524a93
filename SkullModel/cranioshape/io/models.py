"""Model files of every format: read by their content, written by their name. See docs/exchange.md."""

import math
import os
import warnings
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from tokenize import TokenError

import numpy as np

from cranioshape.errors import InputError
from cranioshape.io.conventions import LossWarning, UnsupportedError, cause_of, ending_of
from cranioshape.io.folder import write_file
from cranioshape.io.hdf import read_hdf, write_hdf
from cranioshape.io.hdf_json import read_hdf_json, write_hdf_json
from cranioshape.io.limits import require_within
from cranioshape.io.meshes import is_mesh_file
from cranioshape.io.npz import read_npz, write_npz
from cranioshape.io.statismo import is_orthogonal, model_in, tree_of
from cranioshape.model.covariance import FIELDS
from cranioshape.model.deformation import DeformationModel
from cranioshape.model.shape import ShapeModel

DEFAULT_MODEL: Path = Path(__file__).resolve().parents[1] / "data" / "skull_model.npz"
MODEL_ENDINGS = (".npz", ".h5", ".hdf5", ".h5.json")
_DAMAGE = (ValueError, LookupError, TypeError, AttributeError, ArithmeticError, EOFError, OSError, RuntimeError)


def load_model(path: str | os.PathLike[str] | None = None, *, group: str | None = None) -> ShapeModel:
    """Read a shape model of ours, of Statismo or of Scalismo; without a path, the skull model that ships.

    `group` picks one where a Statismo or Scalismo file holds several.
    """
    file = DEFAULT_MODEL if path is None else Path(path)
    if not isinstance(model := read_model(file, group), ShapeModel):
        raise InputError(f"{file.name} is a deformation model, which has no surface. Give a shape model.")
    return model


def load_deformation_model(path: str | os.PathLike[str]) -> DeformationModel:
    """Read a deformation model that `save_model` wrote."""
    if not isinstance(model := read_model(Path(path)), DeformationModel):
        raise InputError(f"{Path(path).name} is a shape model, not a deformation model. Read it with load_model.")
    return model


def read_model(path: Path, group: str | None = None) -> ShapeModel | DeformationModel:
    if is_mesh_file(path):
        raise InputError(f"{path.name} is a mesh, not a model. Give a .npz, Statismo .h5 or Scalismo .h5.json file.")
    require_within(path.name, path.stat().st_size, "bytes of model")
    with path.open("rb") as stream:
        start = stream.read(64)
    with reading(path, "a model of CranioShape, Statismo or Scalismo"):
        # Not by the name: Scalismo 0.92 writes JSON into a file called .h5.
        if start.startswith(b"PK"):
            model = read_npz(path)
        elif start.startswith(b"\x89HDF"):
            model = model_in(read_hdf(path), path.name, group)
        else:
            model = model_in(read_hdf_json(path), path.name, group)
        check_model(model)
    return model


@contextmanager
def reading(path: Path, what: str) -> Iterator[None]:
    """Turn whatever a damaged file makes its reader raise into one line."""
    try:
        yield
    except UnsupportedError:
        raise
    except (*_DAMAGE, zipfile.BadZipFile, zlib.error, TokenError, SyntaxError) as error:
        raise InputError(
            f"{path.name} is damaged or not {what} ({cause_of(error)}). Copy it again, or give another."
        ) from error


def save_model(path: str | os.PathLike[str], model: ShapeModel | DeformationModel, *, compact: bool = False) -> None:
    """Write a model as our `.npz`, Statismo's `.h5` or Scalismo's `.h5.json`. A warning names what is lost.

    `compact` makes a `.npz` a quarter of the size, by rounding each mode by up to 0.4 % of its largest value.
    """
    file = Path(path)
    ending = ending_of(file, MODEL_ENDINGS, "models")
    try:
        check_model(model)
    except ValueError as error:
        raise InputError(f"The model cannot be saved: {error}. Check how it was built.") from error
    if ending == ".npz":
        write_file(file, lambda staged: write_npz(staged, model, compact))
        return
    if compact or not isinstance(model, ShapeModel):
        raise InputError(f"Only .npz holds a {'compact' if compact else 'deformation'} model. Rename {file.name}.")
    kept = is_orthogonal(model.modes)
    tree = tree_of(
        model if kept else replace(model, modes=model.modes.principal()), plane_in_space=ending != ".h5.json"
    )
    write_file(file, lambda staged: (write_hdf_json if ending == ".h5.json" else write_hdf)(staged, tree))
    if not kept:
        message = (
            f"The modes in {file.name} were made orthonormal: the covariance is the same, the coefficients are not."
        )
        warnings.warn(message, LossWarning, stacklevel=2)
    if model.residual is not None or model.joint is not None:
        lost = "the calibrated covariance that reconstruct needs" + " and the hinge" * (model.joint is not None)
        message = f"{file.name} lacks {lost}. Only .npz holds all."
        warnings.warn(message, LossWarning, stacklevel=2)


def check_model(model: ShapeModel | DeformationModel) -> None:
    if isinstance(model, ShapeModel) and model.joint is not None:
        for part in model.parts.values():
            check_model(part)
        if not np.isfinite(model.modes.mean).all():
            raise ValueError("its hinge holds something that is not a number")
        return
    mean, basis = model.modes.mean, model.modes.basis
    count, dimension = mean.shape
    shapes = [(mean, (count, dimension)), (basis, (count, dimension, model.rank))]
    vertices = []
    if isinstance(model, DeformationModel):
        grid = model.grid
        shapes += [(mean, (math.prod(grid.shape), len(grid.shape))), (grid.origin, (dimension,))]
        shapes += [(grid.steps, (dimension, dimension))]
    else:
        if not model.mean.is_valid or not model.mean.areas.any():
            raise ValueError("its mean is not a mesh of finite points")
        shapes += [(values, (count, *values.shape[1:])) for values in model.point_data.values()]
        vertices = [landmark.vertex for landmark in model.landmarks.values()]
        if (residual := model.residual) is not None:
            levels = len(residual.scales)
            shapes += [(residual.weights, (levels, FIELDS, 2)), (residual.amplitudes, (count, levels))]
            shapes += [(residual.anchors, (count, 3)), (residual.sheet, (count,)), (residual.twin, (count,))]
            vertices += [residual.twin.min(), residual.twin.max()]
    if any(a.shape != shape or a.dtype.kind not in "biuf" or not np.isfinite(a).all() for a, shape in shapes):
        raise ValueError("an array has the wrong shape, or holds something that is not a number")
    if not all(0 <= vertex < count for vertex in vertices):
        raise ValueError("a vertex number is out of range")
    if not basis.any():
        raise ValueError("it has no variation")
