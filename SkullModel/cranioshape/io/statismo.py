"""Statismo's layout of a shape model, which Scalismo shares. See docs/exchange.md."""

import tempfile
import time
from pathlib import Path
from typing import Any

import numpy as np

from cranioshape import __version__
from cranioshape.arrays import Floats, Indices
from cranioshape.errors import InputError
from cranioshape.geometry.curves import oriented_curve
from cranioshape.geometry.surface import Surface
from cranioshape.gp.lowrank import LowRankProcess
from cranioshape.io.conventions import UnsupportedError
from cranioshape.io.hdf import Tree, text_of, under
from cranioshape.io.meshes import read_mesh
from cranioshape.io.model_header import annotations_in, annotations_of, header_text, parse_header
from cranioshape.model.shape import ShapeModel

_BASIS = "model/pcaBasis"
_OURS = "cranioshape"
_BUILDER = "modelinfo/modelBuilder-0"
_NOTICES = ("name", "population", "terms")
_ROUNDING = 1e-4  # of a sum over single-precision numbers, relative to its terms


def model_in(whole: Tree, name: str, group: str | None = None) -> ShapeModel:
    """The model of a file that messages call `name`. Its coefficients mean what they do in Statismo and Scalismo."""
    tree = whole.under(_group(whole, name, group))
    dimension, cells = _mesh(tree, name)
    mean, basis = tree.datasets["model/mean"].astype(float).reshape(-1, dimension), tree.datasets[_BASIS]
    if not _holds_deviations(tree, whole, name):
        variances = np.ravel(tree.datasets["model/pcaVariance"])
        if variances.shape != basis.shape[1:] or not variances.min() >= -_ROUNDING * variances.max():
            raise ValueError("its variances do not suit its modes")
        basis = basis * np.sqrt(variances.clip(min=0))
    modes = LowRankProcess(mean, basis.astype(np.float32, copy=False).reshape(*mean.shape, basis.shape[1]))
    if cells.shape[1] == 2 and dimension == 3:
        modes = _in_the_plane(modes, name)
    surface = Surface(modes.mean, cells)
    if not surface.is_valid:
        raise ValueError("its cells do not suit its points")
    if surface.dimension == 2:
        surface = oriented_curve(surface.points, cells)
    elif not surface.is_open and surface.volume < 0:
        surface = surface.flipped()
    return ShapeModel(surface.cells, modes, **_annotations(tree, name))


def tree_of(model: ShapeModel, *, plane_in_space: bool) -> Tree:
    """A model whose modes are orthogonal. With `plane_in_space`, a 2D model gets z = 0, as C++ Statismo needs."""
    added = int(plane_in_space and model.mean.dimension == 2)
    mean = np.pad(model.modes.mean, ((0, 0), (0, added))).astype(np.float32)
    basis = np.pad(model.modes.basis, ((0, 0), (0, added), (0, 0))).astype(np.float32, copy=False)
    basis = basis.reshape(mean.size, -1)
    variances = np.einsum("nr,nr->r", basis, basis, dtype=float)
    basis /= np.sqrt(variances).astype(np.float32)
    now, point_data = time.asctime(), model.point_data
    flags = [key for key, values in point_data.items() if values.dtype == bool]
    notices = {key: str(model.info[key]) for key in _NOTICES if key in model.info}
    notices |= {"credits": "\n".join(np.atleast_1d(model.info["credits"]))} if model.info.get("credits") else {}
    # Scalismo casts to exactly these number types.
    datasets = {
        "version/majorVersion": np.int32(0),
        "version/minorVersion": np.int32(9),
        "representer/points": mean.T,
        "representer/cells": model.cells.T.astype(np.int32),
        "model/mean": mean.ravel(),
        _BASIS: basis,
        "model/pcaVariance": variances.astype(np.float32),
        "model/noiseVariance": np.float32(model.info.get("noise_variance", 0)),
        "modelinfo/build-time": now,
        "modelinfo/scores": np.zeros((1, 1), np.float32),  # Statismo's sign for none
        f"{_BUILDER}/builderName": f"CranioShape {__version__}",
        f"{_BUILDER}/buildTime": now,
        # Statismo shows these, and keeps them in the models that it derives.
        **{f"{_BUILDER}/parameters/{key}": text for key, text in notices.items()},
        f"{_OURS}/header": header_text(**annotations_of(model), flags=flags),
        **{f"{_OURS}/point_data/{key}": a.astype(np.uint8) if key in flags else a for key, a in point_data.items()},
    }
    kind = "POLYGON_MESH" if mean.shape[1] == 3 else "LINE_MESH"
    representer = {"name": "vtkStandardMeshRepresenter", "version": "1.0", "datasetType": kind}
    empty = ("representer/pointData", "representer/cellData", f"{_BUILDER}/dataInfo", f"{_BUILDER}/parameters")
    return Tree(datasets, {"representer": representer} | {group: {} for group in empty})


def is_orthogonal(modes: LowRankProcess) -> bool:
    """Whether the modes can be scaled to an orthonormal basis over the vertices, with the largest variance first."""
    flat = modes.basis.reshape(modes.mean.size, -1)
    gram = (flat.T @ flat).astype(float)
    lengths = np.sqrt(np.diag(gram))
    if not lengths.all() or (np.diff(lengths) > _ROUNDING * lengths[:-1]).any():
        return False
    return np.allclose(gram / np.outer(lengths, lengths), np.eye(modes.rank), atol=_ROUNDING)


def _group(tree: Tree, name: str, wanted: str | None) -> str:
    found = [path.removesuffix(_BASIS).rstrip("/") for path in tree.datasets if f"/{path}".endswith(f"/{_BASIS}")]
    if not found:
        raise ValueError(f"it has no {_BASIS}")
    # A face model keeps colour and expression beside its shape.
    for group in ["", "shape", *found * (len(found) == 1)] if wanted is None else [wanted.strip("/")]:
        if group in found:
            return group
    listed = ", ".join(f"/{group}" for group in sorted(found))
    raise UnsupportedError(f'{name} holds models under {listed}. Take one out with "cranioshape convert --group".')


def _mesh(tree: Tree, name: str) -> tuple[int, Indices]:
    """The number of coordinates of a point, and the cells."""
    if "representer/reference" in tree.datasets and "representer/points" not in tree.datasets:
        with tempfile.TemporaryDirectory() as folder:  # Statismo before 0.9 embeds a whole VTK file
            (file := Path(folder, f"{name}.vtk")).write_bytes(tree.datasets["representer/reference"].tobytes())
            try:
                return 3, read_mesh(file).cells
            except InputError as error:
                raise _no_surface(name, "something other than a readable mesh") from error
    if "representer/cells" not in tree.datasets:
        kind = text_of(tree.groups["representer"].get("datasetType", ""))
        raise _no_surface(name, "an image" if kind == "IMAGE" else "points without cells")
    (dimension, count), cells = tree.datasets["representer/points"].shape, tree.datasets["representer/cells"].T
    # The type that a file states is no guide: Scalismo has called tetrahedra a POLYGON_MESH.
    if (corners := cells.shape[1]) > dimension:
        raise _no_surface(name, "tetrahedra or other cells of 4 corners" if corners == 4 else f"filled {corners}-gons")
    if tree.datasets["model/mean"].size != dimension * count or cells.dtype.kind not in "iu":
        raise ValueError("its mean does not suit its mesh")
    return dimension, np.ascontiguousarray(cells, np.int32)


def _no_surface(name: str, what: str) -> UnsupportedError:
    return UnsupportedError(
        f"{name} is a model of {what}, not of a surface. Give one of triangles, or of a 2D outline."
    )


def _holds_deviations(tree: Tree, whole: Tree, name: str) -> bool:
    """Whether the basis is already scaled by the standard deviations, as it was until version 0.8."""
    stated = under(tree.datasets, "version") or under(whole.datasets, "version")
    if not stated:
        return True
    major, minor = (int(np.asarray(stated[part]).item()) for part in ("majorVersion", "minorVersion"))
    if major != 1 and (major, minor) not in ((0, 8), (0, 9)):
        raise UnsupportedError(
            f"{name} has Statismo's format {major}.{minor}, which is unknown. Save it in format 0.9."
        )
    return (major, minor) == (0, 8)


def _in_the_plane(modes: LowRankProcess, name: str) -> LowRankProcess:
    def flat(values: Floats) -> bool:
        return bool(np.abs(values[:, 2]).max() <= _ROUNDING * np.abs(values).max())

    if not (flat(modes.mean) and flat(modes.basis)):
        raise _no_surface(name, "a curve that leaves the plane z = 0")
    return LowRankProcess(np.ascontiguousarray(modes.mean[:, :2]), np.ascontiguousarray(modes.basis[:, :2]))


def _annotations(tree: Tree, name: str) -> dict[str, Any]:
    ours = under(tree.datasets, _OURS)
    if not ours:
        return {"info": _provenance(tree, name)}
    header = parse_header(text_of(ours["header"]), name)
    point_data = {key: a.astype(bool) if key in header["flags"] else a for key, a in under(ours, "point_data").items()}
    return {"point_data": point_data, **annotations_in(header)}


def _provenance(tree: Tree, name: str) -> dict[str, Any]:
    """The names of the training files are left out: they may name patients, and `info` goes into every report."""
    info: dict[str, Any] = {"source": name, "builders": []}
    records = tree.under("modelinfo")
    if "build-time" in records.datasets:
        info["built"] = text_of(records.datasets["build-time"])
    for group in sorted(group for group in records.groups if group.startswith("modelBuilder") and "/" not in group):
        builder = under(records.datasets, group)
        parameters = {key.strip(): text_of(value) for key, value in under(builder, "parameters").items()}
        info |= {key: parameters.pop(key) for key in _NOTICES if key in parameters}
        if "credits" in parameters:
            info["credits"] = parameters.pop("credits").splitlines()
        if subjects := sum(key.startswith("dataInfo/URI") for key in builder):
            info["subjects"] = subjects
        info["builders"].append({"name": text_of(builder.get("builderName", "")), "parameters": parameters})
    if noise := np.asarray(tree.datasets.get("model/noiseVariance", 0)).item():
        info["noise_variance"] = noise
    return info
