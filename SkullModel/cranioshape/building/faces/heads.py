"""A training head: the skull's model and the face's, each fitted."""

from __future__ import annotations

from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

import numpy as np
import SimpleITK as sitk
from scipy.spatial import cKDTree

from cranioshape.arrays import Flags, Floats
from cranioshape.building.faces.pairs import Pair
from cranioshape.errors import InputError
from cranioshape.fitting.matching import SurfaceTerm, match
from cranioshape.fitting.registration import Fit, descend, last
from cranioshape.fitting.samples import Samples
from cranioshape.geometry.alignment import Pose
from cranioshape.geometry.sampling import thinned
from cranioshape.geometry.surface import Surface, dot
from cranioshape.gp.approximation import expand
from cranioshape.gp.kernels import Gaussian
from cranioshape.gp.lowrank import IsotropicProcess
from cranioshape.head.face.carrying import carried
from cranioshape.head.face.prior import front_of
from cranioshape.head.face.scanned import head_solid
from cranioshape.head.face.skull import WholeSkull
from cranioshape.head.modality import recognise
from cranioshape.io.models import load_model
from cranioshape.model.shape import ShapeModel
from cranioshape.workflows.face import skull_under
from cranioshape.workflows.predictors import DEFAULT_FACE
from cranioshape.workflows.reading import Reading
from cranioshape.workflows.things import Thing

_KERNEL = Gaussian(80.0, 5.0) + Gaussian(35.0, 2.5) + Gaussian(18.0, 1.0)
# Modes for each coordinate, sites, and robust scales in mm.
_STAGES = ((30, 1500, (14, 12, 10, 8, 6)), (100, 3000, (6, 5, 4, 3)), (300, 6000, (3, 2.5, 2, 2)))
_INDEPENDENT_MM2, _SAMPLE_MM2, _FLAT_CUT_MM2 = 60.0, 1.5, 4000.0
_ON_SKIN_MM, _EDGE_MM = 2.0, 4.0
_LEAST_SEEN, _MOST_BARE = 0.25, 0.1  # of the face; of the skull, outside the skin
_DEEPEST_SCALP_MM, _SUNKEN_RINGS = 14.0, 6


@dataclass(frozen=True, eq=False)
class Head:
    """In the frame of the skull's model, and on the default face's N vertices."""

    skull: Floats
    """The points of the model's mesh."""
    default: Floats
    """(N, 3): the default face on that skull."""
    departure: Floats
    """(N, 3): the smooth move from there to the skin."""
    gaps: Floats
    """(N,): how much further out the skin still lies."""
    seen: Flags

    @classmethod
    def load(cls, path: Path) -> Head:
        with np.load(path) as arrays:
            return cls(**arrays)

    @classmethod
    def fitted(cls, face: ShapeModel, mean_skull: Surface, skull: WholeSkull, skin: Surface) -> Head:
        """`skin` is in the patient's frame. Raises `InputError` if it does not lie on this skull."""
        default, skin = (
            carried(face.mean, mean_skull, skull.surface),
            skin.moved_to(skull.pose.inverse().apply(skin.points)),
        )
        target = _samples(skin, default)
        fit = Fit(default, np.zeros(0), Pose.identity(3))
        for rank, count, scales in _STAGES:
            sites, areas = thinned(face.mean, count)
            term = SurfaceTerm(target, sites, np.maximum(_INDEPENDENT_MM2 / areas, 1))
            prior = IsotropicProcess(default.points, np.ascontiguousarray(_modes(face)[:, :rank]))
            fit = last(descend(prior, fit, [term], scales, "fixed"))
        points = fit.shape.points
        index, distances = match(points, fit.shape.normals, target, 2 * _ON_SKIN_MM)
        seen = face.mean.smooth((distances < _ON_SKIN_MM) * 1.0, 6) > 0.6
        seen &= np.isfinite(distances) & target.scanned(points, _EDGE_MM)
        seen &= ~face.mean.grow(_sunken(skull.surface, fit.shape, seen), _SUNKEN_RINGS)
        if (share := seen[front_of(face)].mean()) < _LEAST_SEEN:
            raise InputError(f"Only {share:.0%} of a face was found on its skull. Check that both are of one scan.")
        gaps = np.where(seen, -target.gaps(points, index)[0], 0).astype(np.float32)
        bone, start, end = (each.astype(np.float32) for each in (skull.surface.points, default.points, points))
        return cls(bone, start, end - start, gaps, seen)


def head_of(pair: Pair) -> Head | str:
    """Or the verdict against it."""
    model, face = _models()
    bone, skin = pair.skull.load(), pair.skin and pair.skin.load()
    try:
        if skin is None and (not isinstance(bone, sitk.Image) or recognise(bone).kind == "mask"):
            return "It is bone alone. Give a scan that shows the skin, or NAME_skull beside NAME_skin."
        under = skull_under(model, Reading(bone, landmarks=pair.skull.landmarks))
        if reasons := under.report["reasons"]:
            return f"Its skull is unreliable. {' '.join(reasons)}"
        return Head.fitted(face, model.mean, under.skull, _skin_in(bone if skin is None else skin))
    except InputError as error:
        return str(error)


def _skin_in(source: sitk.Image | Surface) -> Surface:
    if isinstance(source, Surface) or (scan := recognise(source)).kind == "mask":
        return Thing.load(source, "skin").surface
    solid = head_solid(scan)
    return solid.field.isosurface(solid.level)


def _samples(skin: Surface, near: Surface) -> Samples:
    """Facing out, and without the flat faces at which a scan ends."""
    skin = skin.flipped() if dot(skin.points - near.centroid, skin.normals) @ skin.areas < 0 else skin
    count = int(np.clip(skin.area / _SAMPLE_MM2, 1000, 500_000))
    samples = Samples.on(skin, count, near.size)
    return samples.ended_at(samples.flat_faces(_FLAT_CUT_MM2 * count / skin.area))


def _sunken(skull: Surface, skin: Surface, seen: Flags) -> Flags:
    """Vertices that lie under bone, as where a scan was defaced. Many show a skin from another scan or frame."""
    gaps, vertex = cKDTree(skin.points).query(skull.points[::2], distance_upper_bound=_DEEPEST_SCALP_MM)
    near = np.flatnonzero(np.isfinite(gaps))
    near = near[seen[vertex[near]]]
    outside = dot(skull.points[::2][near] - skin.points[vertex[near]], skin.normals[vertex[near]]) > 0
    if not len(near) or outside.mean() > _MOST_BARE:
        raise InputError("Its skin does not lie around its skull. Check that both are of one scan, in one frame.")
    return np.isin(np.arange(len(seen)), vertex[near[outside]])


@lru_cache(maxsize=1)
def _models() -> tuple[ShapeModel, ShapeModel]:
    return load_model(), load_model(DEFAULT_FACE)


@lru_cache(maxsize=1)
def _modes(face: ShapeModel) -> Floats:
    """Most of them are spent on the front."""
    sites, areas = thinned(face.mean, 4000)
    weights, rank = areas * np.where(front_of(face)[sites], 1, 0.1), _STAGES[-1][0]
    return expand(_KERNEL, face.mean.points[sites], weights, 1e-6, rank).basis(face.mean.points).astype(np.float32)
