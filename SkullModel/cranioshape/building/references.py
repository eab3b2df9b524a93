"""What a build starts from: a model, a folder of atlas bones, or one mesh or mask of any bone."""

from dataclasses import asdict, fields, replace
from pathlib import Path
from typing import Any

import numpy as np
from scipy.spatial import cKDTree
from vtkmodules.vtkFiltersCore import vtkQuadricDecimation

from cranioshape.arrays import Indices
from cranioshape.building.cache import Cache, digest_of
from cranioshape.building.cases import find_cases
from cranioshape.building.template import Template
from cranioshape.errors import InputError
from cranioshape.fitting.landmarks import positions_of
from cranioshape.geometry.polydata import from_polydata, to_polydata
from cranioshape.geometry.surface import Surface
from cranioshape.gp.approximation import farthest_points
from cranioshape.gp.lowrank import LowRankProcess
from cranioshape.head.anatomy import Anatomy
from cranioshape.head.craniometry import cranial_landmarks, hinge_between, mandibular_landmarks
from cranioshape.head.reference import BONES, Reference, make_reference
from cranioshape.head.regions import REGIONS, regions_of
from cranioshape.io.meshes import MESH_READERS, read_mesh
from cranioshape.io.models import DEFAULT_MODEL, MODEL_ENDINGS, load_model
from cranioshape.model.shape import Joint, Landmark, ShapeModel
from cranioshape.workflows.inputs import File, labelled_points
from cranioshape.workflows.things import Thing

MOST_VERTICES, THINNED_VERTICES = 50_000, 20_000
_LABELS = {"bone", "region", *(field.name for field in fields(Anatomy))}  # other arrays may be of one subject
_PATCHES = 8
_LANDMARK_SD_PER_SIZE = 1 / 50


def load_reference(source: File | None, cache: Cache) -> tuple[ShapeModel, str]:
    """A model whose parts are those of `Template`s, and a digest of what it was made from."""
    path = DEFAULT_MODEL if source is None else Path(source)
    if path.name.lower().endswith(MODEL_ENDINGS) and not path.is_dir():
        return _of_model(load_model(path)), digest_of([path])
    bones = sorted(file for file in path.iterdir() if file.suffix.lower() in MESH_READERS) if path.is_dir() else []
    if not bones:
        return _of_bone(path)
    stored = cache.file("reference", digest := digest_of(bones, *(file.stem for file in bones)))
    if not cache.holds(stored):
        Template(_of_atlas({file.stem: read_mesh(file) for file in bones})).save(stored)
    return Template.load(stored).model, digest


def _of_model(model: ShapeModel) -> ShapeModel:
    if model.mean.dimension != 3:
        raise InputError("The reference is 2D. Give a 3D one, or learn from curves with ShapeModel.from_shapes.")
    if model.joint is not None:
        cranium, mandible = map(_of_model, model.parts.values())
        return Joint(cranium, mandible, model.joint.hinge).whole(model.info)
    data = {name: values for name, values in model.point_data.items() if name in _LABELS}
    residual = model.residual
    if residual is not None and (residual.twin != np.arange(len(residual.twin))).any():
        data["twin"] = residual.twin
    elif Anatomy.describes(data):
        raise InputError("The skull model lacks its symmetry, which only .npz keeps. Give that file as the reference.")
    if "region" in data and "regions" in model.info:
        return replace(model, point_data=data)
    region, names = _patches(model.mean)
    return replace(model, point_data=data | {"region": region}, info=model.info | {"regions": names})


def _of_atlas(bones: dict[str, Surface]) -> ShapeModel:
    cranium, mandible = make_reference(bones)

    def bare(reference: Reference, data: dict[str, Any], landmarks: dict[str, Landmark]) -> ShapeModel:
        labels = {"bone": reference.bone, "twin": reference.twin, "region": regions_of(reference)}
        return _without_modes(reference.surface, data | labels, landmarks, {})

    upper = bare(cranium, asdict(Anatomy.of_reference(cranium)), cranial_landmarks(cranium))
    lower = bare(mandible, {}, mandibular_landmarks(mandible))
    info = {"bones": list(BONES), "regions": dict.fromkeys(REGIONS, 0), "atlas": True}
    return Joint(upper, lower, hinge_between(cranium, mandible)).whole(info)


def _of_bone(path: Path) -> tuple[ShapeModel, str]:
    if not path.exists():
        raise InputError(f"The reference {path} does not exist. Check the path.")
    if len(found := find_cases([path])) != 1:
        raise InputError(f"{path} is no reference. Give a model, one mesh or mask, or a folder with a mesh per bone.")
    if (case := found[0]).problem:
        raise InputError(f"The reference cannot be used. {case.problem}")
    thing = Thing.load(case.load(), "reference")
    if thing.dimension != 3 or not thing.is_shape:
        raise InputError("The reference must be a 3D mesh or mask of the bone alone. Segment it first.")
    surface = thing.surface.part(thing.surface.areas > 0)
    if thing.mesh is None:
        surface = surface.part(surface.largest_patch())
    if len(surface.points) > (THINNED_VERTICES if thing.mesh is None else MOST_VERTICES):
        surface = _thinned(surface)
    labels, points = positions_of(labelled_points(case.landmarks), 3)
    gaps, vertices = cKDTree(surface.points).query(points)
    if (gaps > surface.size / 8).any():
        raise InputError(
            f"The reference's landmark {labels[gaps.argmax()]!r} is {gaps.max():.0f} mm from its surface. "
            "Move it, or check whether the points are RAS or LPS."
        )
    sd = round(_LANDMARK_SD_PER_SIZE * surface.size, 2)
    landmarks = {label: Landmark(int(vertex), sd) for label, vertex in zip(labels, vertices, strict=True)}
    region, names = _labels(thing, surface) or _patches(surface)
    return _without_modes(surface, {"region": region}, landmarks, {"regions": names}), case.digest()


def _without_modes(
    surface: Surface, data: dict[str, Any], landmarks: dict[str, Landmark], info: dict[str, Any]
) -> ShapeModel:
    modes = LowRankProcess(surface.points.astype(float), np.empty((len(surface.points), 3, 0), np.float32))
    return ShapeModel(surface.cells, modes, None, data, landmarks, info)


def _thinned(surface: Surface) -> Surface:
    decimation = vtkQuadricDecimation()
    decimation.SetInputData(to_polydata(surface))
    decimation.SetTargetReduction(1 - THINNED_VERTICES / len(surface.points))
    decimation.VolumePreservationOn()
    decimation.Update()
    return from_polydata(decimation.GetOutput())


def _labels(thing: Thing, surface: Surface) -> tuple[Indices, dict[str, int]] | None:
    """The labels of a mask that has several."""
    if thing.image is None:
        return None
    values, grid = thing.volume.values, thing.volume.grid
    filled = np.argwhere(values > values.min())
    nearest = cKDTree(grid.to_world(filled), balanced_tree=False).query(surface.points)[1]
    labels, region = np.unique(values[tuple(filled[nearest].T)], return_inverse=True)
    return (region.astype(np.uint8), {f"label {label:g}": 0 for label in labels}) if len(labels) > 1 else None


def _patches(surface: Surface) -> tuple[Indices, dict[str, int]]:
    """Compact regions of like size, for a reference that names none."""
    centres = surface.points[farthest_points(surface.points, _PATCHES)]
    for _ in range(10):
        region = np.unique(cKDTree(centres).query(surface.points)[1], return_inverse=True)[1]
        centres = np.array([surface.points[region == label].mean(0) for label in range(region.max() + 1)])
    return region.astype(np.uint8), {f"patch {number + 1}": 0 for number in range(len(centres))}
