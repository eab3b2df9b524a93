"""Fitting a shape model to a mesh, a mask or a CT, and completing a partial surface with it."""

import os
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from cranioshape.arrays import Flags, Floats
from cranioshape.checks import require_positive
from cranioshape.errors import InputError
from cranioshape.fitting.landmarks import LandmarkPairs, pair_labels, positions_of
from cranioshape.fitting.matching import Loss
from cranioshape.fitting.pairs import TARGET_SAMPLES
from cranioshape.fitting.registration import Fit, Freedom
from cranioshape.fitting.samples import Samples
from cranioshape.fitting.start import Start, choose_start
from cranioshape.fitting.surfaces import SurfaceFitting
from cranioshape.geometry.alignment import Pose
from cranioshape.geometry.surface import Surface
from cranioshape.head.anatomy import Anatomy
from cranioshape.head.bone import bone_from_image
from cranioshape.head.locate import locate
from cranioshape.io.meshes import write_vtp
from cranioshape.io.models import load_model
from cranioshape.model.deformation import DeformationModel
from cranioshape.model.shape import ShapeModel
from cranioshape.workflows.assessment import (
    Findings,
    assess_coefficients,
    assess_landmarks,
    assess_placing,
    assess_start,
    assess_surface,
    describe_pose,
    summed_up,
)
from cranioshape.workflows.inputs import File, Landmarks, Progress, Source, files_among, silent
from cranioshape.workflows.pairing import labelled, paired
from cranioshape.workflows.register import check_options
from cranioshape.workflows.saving import REPORT, SOFTWARE, save_result
from cranioshape.workflows.things import Thing

MESH = "fit.vtp"
FILES = MESH, REPORT
_MOST_BANDWIDTHS_ACROSS = 35
BANDWIDTH_PER_SIZE = {2: 1 / 4, 3: 1 / 15}


@dataclass(frozen=True, eq=False)
class ModelFit:
    """The model's mesh as a `surface` on the target. That is `pose` of the instance at `coefficients`, if global."""

    surface: Surface
    coefficients: Floats
    pose: Pose
    report: dict[str, Any]
    _inputs: tuple[Path, ...] = ()

    def save(self, folder: str | os.PathLike[str]) -> None:
        save_result(folder, {MESH: lambda path: write_vtp(path, self.surface)}, self.report, self._inputs)


@dataclass(frozen=True, eq=False)
class Completion:
    """The `posterior`, a model in the target's frame; its `missing` vertices (N,); and the `fit` behind it."""

    posterior: ShapeModel
    missing: Flags
    fit: ModelFit

    @property
    def surface(self) -> Surface:
        """The posterior's mean: on the target but for the `missing` vertices, and there the likeliest shape."""
        return self.posterior.mean


def fit(
    target: Source,
    *,
    model: File | ShapeModel | None = None,
    landmarks: Landmarks | None = None,
    model_landmarks: Landmarks | None = None,
    landmark_sd: float | None = None,
    local: bool | float = False,
    pose: Freedom = "rigid",
    loss: Loss = "geman-mcclure",
    progress: Progress | None = None,
) -> ModelFit:
    """Find the likeliest shape of a model on a target, and its pose, from any orientation (thesis 5.1.1).

    `landmarks` lie on the target. They pair with the model's own, or with `model_landmarks` on its mean. `local`
    refines the fit by local fitting (5.2.1), and may be its bandwidth in mm.
    """
    return _fit(target, model, (model_landmarks, landmarks), landmark_sd, local, pose, loss, progress or silent)[0]


def complete(
    partial: Source,
    *,
    model: File | ShapeModel | None = None,
    landmarks: Landmarks | None = None,
    model_landmarks: Landmarks | None = None,
    landmark_sd: float | None = None,
    pose: Freedom = "rigid",
    progress: Progress | None = None,
) -> Completion:
    """Predict all of a model's surface from a part of it (thesis 6.2). The arguments are those of `fit`."""
    sets, tell = (model_landmarks, landmarks), progress or silent
    result, fitting, fitted = _fit(partial, model, sets, landmark_sd, False, pose, "geman-mcclure", tell)
    if result.report["match"]["target_matched"] < 0.3:
        raise InputError("The model does not fit this surface. Check its unit, give landmarks, or use another model.")
    return Completion(*fitting.completed(fitted, pose != "fixed"), result)


def _fit(
    target: Source,
    source: File | ShapeModel | None,
    landmarks: tuple[Landmarks | None, Landmarks | None],
    landmark_sd: float | None,
    local: bool | float,
    pose: Freedom,
    loss: Loss,
    tell: Progress,
) -> tuple[ModelFit, SurfaceFitting, Fit]:
    check_options(pose, loss)
    tell(0.0, "Reading the input")
    if isinstance(source, DeformationModel):
        raise InputError("A deformation model has no surface. Fit it with fit_image, or give a shape model.")
    model = source if isinstance(source, ShapeModel) else load_model(source)
    thing, mean = Thing.load(target, "input"), model.mean
    if thing.dimension != mean.dimension:
        raise InputError(f"The model is {mean.dimension}D and the input {thing.dimension}D.")
    bandwidth = bandwidth_for(local, mean.size, mean.dimension)
    pairs, warnings = _pairs(model, *landmarks, landmark_sd)
    fitting = SurfaceFitting(model, _samples(model, thing, pose), pairs, loss)

    tell(0.2, "Finding the pose")
    start, fitted = _start(fitting, thing, pose)
    fitting = replace(fitting, target=fitting.target.flipped()) if start.inside_out else fitting
    tell(0.5, "Fitting")
    fitted = fitting.globally(fitted, pose, first_stage=int(len(fitted.coefficients) > 0))
    if bandwidth is not None:
        tell(0.7, "Fitting locally")
        fitted = fitting.locally(fitted, bandwidth)

    report = summed_up(
        assess_surface(fitting.term(), fitted, mean.size, pose == "fixed" or pairs.fix_the_pose),
        assess_landmarks(pairs, fitted.points[fitting.landmark_vertices], mean.size),
        assess_placing(pairs, mean.points, mean.size),
        assess_coefficients(fitted.coefficients),
        assess_start(start),
        Findings(doubts=warnings + thing.doubts),
    )
    report |= {
        "coefficients": fitted.coefficients.tolist(),
        "pose": describe_pose(fitted.pose),
        "model": model.info,
        "settings": {"pose": pose, "loss": loss, "local_bandwidth_mm": bandwidth},
        "software": SOFTWARE,
    }
    tell(1.0, "Done")
    inputs = files_among(target, source, *landmarks)
    return ModelFit(mean.moved_to(fitted.points), fitted.coefficients, fitted.pose, report, inputs), fitting, fitted


def bandwidth_for(local: bool | float, size: float, dimension: int) -> float | None:
    if isinstance(local, bool):
        return BANDWIDTH_PER_SIZE[dimension] * size if local else None
    require_positive(bandwidth=local)
    if local < (least := size / _MOST_BANDWIDTHS_ACROSS):
        raise InputError(f"A bandwidth of {local:g} mm would tear the model apart. Give {least * 1.05:.2g} mm or more.")
    return min(float(local), 100 * size)


def _pairs(
    model: ShapeModel, own: Landmarks | None, given: Landmarks | None, sd: float | None
) -> tuple[LandmarkPairs, list[str]]:
    mean = model.mean
    if given is None or own is not None:
        if own is not None and given is None:
            raise InputError("There are landmarks on the model but none on the input. Give both.")
        return paired(None if own is None or given is None else (own, given), mean.dimension, mean.size, sd)
    names = list(model.landmarks)
    places = pair_labels(names, positions_of(labelled(given), mean.dimension)[0])
    if not places:
        known = ", ".join(names) or "it has none"
        raise InputError(f"No landmark is named as the model's ({known}). Rename them, or place the same on its mean.")
    matches = {names[place]: model.landmarks[names[place]] for place, _ in places}
    points = {name: mean.points[landmark.vertex] for name, landmark in matches.items()}
    return paired((points, given), mean.dimension, mean.size, sd, {name: each.sd_mm for name, each in matches.items()})


def _samples(model: ShapeModel, thing: Thing, pose: Freedom) -> Samples:
    """In the scan of a skull, sinuses and the faces where the scan ends must not attract the model."""
    if thing.image is None or not Anatomy.describes(model.point_data):
        size = (thing.surface if pose == "similarity" else model.mean).size
        return Samples.on(thing.surface, TARGET_SAMPLES[thing.dimension], size, thing.edges)
    target = bone_from_image(thing.image).target
    cuts = target.flat_cuts()
    return target.without_faces(cuts).bounded_by(cuts).as_samples()


def _start(fitting: SurfaceFitting, thing: Thing, freedom: Freedom) -> tuple[Start, Fit]:
    model, search = fitting.model, freedom != "fixed" and not fitting.landmarks.fix_the_pose
    begun = Fit(model.mean, np.zeros(0), fitting.landmarks.pose(freedom))
    two_sided = thing.mesh is not None and (thing.mesh.is_open or model.mean.is_open)
    if search and Anatomy.describes(model.point_data) and not two_sided and freedom == "rigid":
        location = locate(model.mean, model.modes, fitting.target)
        return Start(location.fit.pose, rival=location.rival), location.fit
    start = choose_start(
        model.modes,
        begun,
        fitting.term(),
        fitting.pinned,
        size=fitting.size,
        freedom=freedom,
        search=search,
        two_sided=two_sided,
    )
    return start, replace(begun, pose=start.pose)
