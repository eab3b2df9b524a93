"""Fitting a shape model to a mesh, a mask or a CT, and completing a partial surface with it."""

import os
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
from scipy.spatial import cKDTree

from cranioshape.arrays import Flags, Floats
from cranioshape.checks import require_positive
from cranioshape.errors import InputError
from cranioshape.fitting.landmarks import LandmarkPairs
from cranioshape.fitting.mandible import fit_mandible
from cranioshape.fitting.matching import Loss
from cranioshape.fitting.pairs import TARGET_SAMPLES
from cranioshape.fitting.registration import Fit, Freedom
from cranioshape.fitting.samples import Samples
from cranioshape.fitting.start import Start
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
from cranioshape.progress import Progress, silent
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
from cranioshape.workflows.inputs import File, Landmarks, Source, files_among
from cranioshape.workflows.pairing import named_pairs, paired
from cranioshape.workflows.register import check_options
from cranioshape.workflows.saving import REPORT, SOFTWARE, save_result
from cranioshape.workflows.things import Thing

MESH = "fit.vtp"
FILES = MESH, REPORT
_MOST_BANDWIDTHS_ACROSS = 35
BANDWIDTH_PER_SIZE = {2: 1 / 4, 3: 1 / 15}


@dataclass(frozen=True, eq=False)
class ModelFit:
    """The model's mesh as a `surface` on the target. That is `pose` of the instance at `coefficients`, if global.

    Of a whole skull those two are the cranium's. A mandible that the target holds has its own, in the report.
    """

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
    result, whole, parts = _fit(partial, model, sets, landmark_sd, False, pose, "geman-mcclure", tell)
    if result.report["match"]["target_matched"] < 0.3:
        raise InputError("The model does not fit this surface. Check its unit, give landmarks, or use another model.")
    (posterior, missing), *jaw = (fitting.completed(fitted, pose != "fixed") for fitting, fitted in parts)
    if whole.joint is None:
        return Completion(posterior, missing, result)
    if jaw:
        modes, lacking = posterior.modes.beside(jaw[0][0].modes), jaw[0][1]
    else:
        hinge, mandible = whole.joint.hinge, whole.joint.mandible.modes
        modes = replace(hinge, gaps=result.pose.turn(hinge.gaps)).joined(posterior.modes, mandible)
        lacking = np.ones(len(mandible.mean), bool)
    return Completion(whole.with_modes(modes), np.concatenate([missing, lacking]), result)


def _fit(
    target: Source,
    source: File | ShapeModel | None,
    landmarks: tuple[Landmarks | None, Landmarks | None],
    landmark_sd: float | None,
    local: bool | float,
    pose: Freedom,
    loss: Loss,
    tell: Progress,
) -> tuple[ModelFit, ShapeModel, list[tuple[SurfaceFitting, Fit]]]:
    """Also the model, and how each of its parts that the target holds was fitted."""
    check_options(pose, loss)
    tell(0.0, "Reading the input")
    if isinstance(source, DeformationModel):
        raise InputError("A deformation model has no surface. Fit it with fit_image, or give a shape model.")
    whole = source if isinstance(source, ShapeModel) else load_model(source)
    model = whole.parts.get("cranium", whole)
    thing, mean = Thing.load(target, "input"), model.mean
    if thing.dimension != mean.dimension:
        raise InputError(f"The model is {mean.dimension}D and the input {thing.dimension}D.")
    bandwidth = bandwidth_for(local, mean.size, mean.dimension)
    given, warnings = _pairs(whole, *landmarks, landmark_sd)
    pairs, lower = _by_part(whole, given)
    fitting = SurfaceFitting(model, _samples(model, thing, pose), pairs, loss)

    tell(0.2, "Finding the pose")
    start, fitted = _start(fitting, thing, pose)
    fitting = replace(fitting, target=fitting.target.flipped()) if start.inside_out else fitting
    tell(0.5, "Fitting")
    fitted = fitting.globally(fitted, pose, first_stage=int(len(fitted.coefficients) > 0))
    if bandwidth is not None:
        tell(0.7, "Fitting locally")
        fitted = fitting.locally(fitted, bandwidth)

    parts, points, jaw = [(fitting, fitted)], fitted.points, dict[str, Any]()
    if whole.joint is not None:
        below = replace(fitting, model=whole.joint.mandible, landmarks=lower)
        found = fit_mandible(whole.joint, fitted, below)
        if found is not None:
            parts.append((below, found := found if bandwidth is None else below.locally(found, bandwidth)))
        points, jaw = _with_mandible(whole, fitted, found)
        warnings += ["No mandible was found, so the landmarks on it had no effect."] * bool(len(lower) and not found)

    report = summed_up(
        assess_surface(fitting.term(), fitted, mean.size, pose == "fixed" or pairs.fix_the_pose),
        assess_landmarks(given, points[replace(fitting, model=whole, landmarks=given).landmark_vertices], mean.size),
        assess_placing(pairs, mean.points, mean.size),
        assess_coefficients(fitted.coefficients),
        assess_start(start),
        Findings(doubts=warnings + thing.doubts),
    )
    if whole.joint is not None and report["match"]["poor"]:
        report["warnings"].append("If the input is a mandible alone, fit that part of the model alone.")
    report |= {
        "coefficients": fitted.coefficients.tolist(),
        "pose": describe_pose(fitted.pose),
        **jaw,
        "model": model.info,
        "settings": {"pose": pose, "loss": loss, "local_bandwidth_mm": bandwidth},
        "software": SOFTWARE,
    }
    tell(1.0, "Done")
    inputs = files_among(target, source, *landmarks)
    return ModelFit(whole.mean.moved_to(points), fitted.coefficients, fitted.pose, report, inputs), whole, parts


def _with_mandible(whole: ShapeModel, cranium: Fit, mandible: Fit | None) -> tuple[Floats, dict[str, Any]]:
    """The whole skull's points, and the report's entry. A mandible that was not found follows the cranium."""
    if mandible is None:
        carried = whole.modes.instance(cranium.coefficients)[len(cranium.points) :]
        return np.concatenate([cranium.points, cranium.pose.apply(carried)]), {"mandible": None}
    entry = {"coefficients": mandible.coefficients.tolist(), "pose": describe_pose(mandible.pose)}
    return np.concatenate([cranium.points, mandible.points]), {"mandible": entry}


def _by_part(whole: ShapeModel, pairs: LandmarkPairs) -> tuple[LandmarkPairs, LandmarkPairs]:
    """The pairs on the cranium, or on any other model, and those on the mandible, moved to that part's own mean."""
    if whole.joint is None or not len(pairs):
        return pairs, pairs
    vertices = cKDTree(whole.mean.points).query(pairs.source)[1] - len(whole.joint.cranium.mean.points)
    return pairs[vertices < 0], replace(
        pairs[vertices >= 0], source=whole.joint.mandible.mean.points[vertices[vertices >= 0]]
    )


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
    if (pairs := named_pairs(model, given, sd)) is None:
        known = ", ".join(model.landmarks) or "it has none"
        raise InputError(f"No landmark is named as the model's ({known}). Rename them, or place the same on its mean.")
    return pairs


def _samples(model: ShapeModel, thing: Thing, pose: Freedom) -> Samples:
    """In the scan of a skull, sinuses and the faces where the scan ends must not attract the model."""
    if thing.image is None or not Anatomy.describes(model.point_data):
        size = (thing.surface if pose == "similarity" else model.mean).size
        return Samples.on(thing.surface, TARGET_SAMPLES[thing.dimension], size, thing.edges)
    return bone_from_image(thing.image).target.uncut().as_samples()


def _start(fitting: SurfaceFitting, thing: Thing, freedom: Freedom) -> tuple[Start, Fit]:
    model, search = fitting.model, not fitting.landmarks.fix_the_pose
    two_sided = thing.mesh is not None and (thing.mesh.is_open or model.mean.is_open)
    if search and Anatomy.describes(model.point_data) and not two_sided and freedom == "rigid":
        location = locate(model.mean, model.modes, fitting.target)
        return Start(location.fit.pose, rival=location.rival), location.fit
    return fitting.placed(freedom, two_sided)
