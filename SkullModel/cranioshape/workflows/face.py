"""From a skull to a face."""

from dataclasses import dataclass
from itertools import compress
from pathlib import Path
from typing import Any

import numpy as np
from scipy.spatial import cKDTree

from cranioshape.arrays import Floats
from cranioshape.errors import InputError
from cranioshape.fitting.landmarks import Labelled
from cranioshape.geometry.slices import Modality
from cranioshape.head.beyond import completed
from cranioshape.head.blocks import Nearness
from cranioshape.head.bone import Bone
from cranioshape.head.estimate import Estimate
from cranioshape.head.face.depths import pierced, places_on
from cranioshape.head.face.predictor import FacePredictor
from cranioshape.head.face.prior import FacePrior
from cranioshape.head.face.skull import WholeSkull
from cranioshape.head.findings import describe_input
from cranioshape.head.fragment import sheet_in
from cranioshape.head.landmarks import Placed
from cranioshape.head.measurements import frankfort
from cranioshape.head.patient import Patient
from cranioshape.head.regions import among_teeth
from cranioshape.model.shape import ShapeModel
from cranioshape.progress import Progress, silent, stage
from cranioshape.workflows.bone_labels import Labels
from cranioshape.workflows.face_result import Attribute, Build, Face, attribute_values, build_in_sd
from cranioshape.workflows.heads import head_of, skull_model, skull_model_beside
from cranioshape.workflows.inputs import File, Landmarks, Source, files_among
from cranioshape.workflows.predictors import load_face_prior, load_predictor
from cranioshape.workflows.reading import Reading
from cranioshape.workflows.result import Reconstruction
from cranioshape.workflows.saving import SOFTWARE

APPROXIMATION = "This is an approximation from the skull. It cannot identify a person."
_ON_SKULL_MM, _TEETH_MM = 2.5, 13.0
_LEAST_FACE_SEEN = 0.25


@dataclass(frozen=True, eq=False)
class Under:
    """All that a face is predicted from: the `skull`, more `bone` (n, 3) in its frame, and entries for the `report`."""

    skull: WholeSkull
    bone: Floats
    report: dict[str, Any]


def predict_face(
    source: Source | Reconstruction,
    *,
    build: Build = None,
    predictor: File | FacePredictor | None = None,
    prior: File | ShapeModel | FacePrior | None = None,
    age: Attribute = None,
    sex: Attribute = None,
    weight: Attribute = None,
    modality: Modality | None = None,
    landmarks: Landmarks | None = None,
    units: str = "mm",
    labels: Labels = None,
    flip_landmarks: bool = False,
    progress: Progress | None = None,
) -> Face:
    """Predict the skin over a skull, with its uncertainty. It is an approximation, and cannot identify a person.

    `source` and the arguments from `modality` on are those of `segment`, or `source` is a `Reconstruction`. Only the
    bone counts, also where a scan shows skin. Defects and a missing mandible are completed first. `build` is "lean",
    "neutral", "heavy" or a number of SD.

    `predictor` is one from `train_face_predictor`. If it has learned them, it takes an `age` in years, a `sex` and a
    `weight` in kg. `prior` is a folder of ICT FaceKit or any model of faces, and gives the features their form.

    Raises `InputError` if an input is unreadable or no cranium.
    """
    tell, in_sd, attributes = progress or silent, build_in_sd(build), {"age": age, "sex": sex, "weight": weight}
    inputs = source.inputs if isinstance(source, Reconstruction) else files_among(source, landmarks)
    inputs += files_among(predictor, prior)
    predictor = predictor if isinstance(predictor, FacePredictor) else load_predictor(predictor)
    attribute_values(attributes, predictor.attributes)
    if prior is not None and not isinstance(prior, FacePrior):
        tell(0.0, "Fitting the face prior")
        prior = load_face_prior(prior, predictor)
    if isinstance(source, Reconstruction):
        model = skull_model(None)
        under = _under_plan(model, source)
    else:
        given = Reading(source, modality, units, labels, landmarks, flip_landmarks)
        model = skull_model_beside(given, None)
        under = skull_under(model, given, stage(tell, 0.1, 0.8))
    tell(0.8, "Predicting the face")
    face = face_on(model, predictor, under, prior, inputs).with_build(in_sd).with_attributes(**attributes)
    tell(1.0, "Done")
    return face


def face_on(
    model: ShapeModel,
    predictor: FacePredictor,
    under: Under,
    prior: FacePrior | None = None,
    inputs: tuple[Path, ...] = (),
) -> Face:
    skull, (names, vertices, needles) = under.skull, places_on(model)
    placed = skull.surface.moved_to(skull.pose.apply(skull.surface.points))
    report = {"status": "unreliable" if under.report["reasons"] else "ok", "message": APPROXIMATION} | under.report
    report |= {"model": predictor.info, "prior": prior and prior.info, "software": SOFTWARE}
    marks = {name: placed.points[mark.vertex] for name, mark in model.landmarks.items()}
    upright = frankfort(marks, skull.pose.translation, skull.pose.rotation[:, 0])
    skin = predictor.skin_on(model.mean, skull, under.bone, prior)
    needles = np.stack([placed.points[vertices], skull.pose.turn(needles)], axis=1)
    covered = np.isfinite(pierced(skin.surface, *needles.swapaxes(0, 1))[1])
    return Face(placed, upright, dict(compress(zip(names, needles, strict=True), covered)), skin, report, inputs)


def skull_under(model: ShapeModel, given: Reading, tell: Progress = silent) -> Under:
    def fit(points: Labelled) -> Under:
        placed = Placed.of(points, model.landmarks).only_named()
        if sheet := sheet_in(given.scan):
            patient = Patient.of_fragment(model.part("cranium"), sheet, placed)
        else:
            own = [placed.named_in(part.landmarks) for part in model.parts.values()]
            head = head_of(given, model, own, False, stage(tell, 0.05, 0.9))
            if head.from_mr:
                for part, named in zip(head.from_mr.parts, own, strict=False):
                    named.check_named(part.fit.points, ~part.seen)
                return _under(model, head.from_mr.parts, head.bone, head.from_mr.doubts, fingerprint())
            tell(0.2, "Finding the skull and fitting the model")
            patient = Patient.of(model, head.bone, placed)
        parts = [completed(part, patient.bone).estimate for part in patient.guided(placed).parts]
        return _under(model, parts, patient.bone, patient.doubts(), fingerprint())

    tell(0.0, "Reading the input")
    _, fingerprint = given.points, given.fingerprinting()
    return given.fitted(fit)


def _under_plan(model: ShapeModel, result: Reconstruction) -> Under:
    plan, report = result.plan, result.report
    if not all(np.array_equal(part.model.cells, model.part(part.name).cells) for part in plan.parts):
        raise InputError("The reconstruction is on a mesh other than the default model's. Give its scan instead.")
    parts = [completed(part, plan.bone).estimate for part in plan.parts]
    return _under(model, parts, plan.bone, report["reasons"], report["input"])


def _under(model: ShapeModel, parts: list[Estimate], bone: Bone, doubts: list[str], given: dict[str, str]) -> Under:
    cranium = parts[0]
    if "inner" not in cranium.model.point_data:
        raise InputError("The input is a mandible alone, and a face needs a cranium. Give both in one scan or mesh.")
    skull, bones = WholeSkull.of(model, parts), cranium.model.point_data["bone"]
    points = skull.pose.inverse().apply(bone.target.points)
    gaps = Nearness(skull.surface)(points)[1]
    teeth = among_teeth(points, cranium.fit.shape, bones) & (gaps < _TEETH_MM)
    # The even samples pass over a tooth's sharp edge, which a lean lip would then cut.
    dense = skull.pose.inverse().apply(bone.surface.points)
    dense = dense[among_teeth(dense, cranium.fit.shape, bones)]
    edges = dense[np.isfinite(cKDTree(points[teeth]).query(dense, distance_upper_bound=_ON_SKULL_MM)[0])]
    front = ~cranium.model.point_data["inner"] & (cranium.model.mean.points[:, 1] < -60)
    notes = {
        "The mandible was not scanned whole, or not found. It is predicted, with the mouth closed.": not skull.has_jaw,
        "Little of the facial skeleton was seen, so the face is close to the average one.": (
            cranium.seen[front].mean() < _LEAST_FACE_SEEN
        ),
        "The skull was estimated from MR, in which the bones of the face are partly the model's.": bone.sd is not None,
    }
    warnings = [note for note, applies in notes.items() if applies]
    report = {"reasons": list(doubts), "warnings": warnings, "input": given, "settings": describe_input(bone)}
    return Under(skull, np.concatenate([points[(gaps < _ON_SKULL_MM) | teeth], edges]), report)
