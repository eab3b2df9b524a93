"""Face predictors and face priors, from files and into them. See docs/formats.md."""

import os
from dataclasses import fields
from pathlib import Path

import numpy as np

from cranioshape.errors import InputError
from cranioshape.head.face.predictor import FacePredictor
from cranioshape.head.face.prior import FacePrior
from cranioshape.head.face.relation import Relation
from cranioshape.io.attributes import NAMES
from cranioshape.io.conventions import ending_of, require_file
from cranioshape.io.facekit import read_facekit
from cranioshape.io.folder import write_file
from cranioshape.io.models import DEFAULT_MODEL, check_model, load_model, reading
from cranioshape.io.npz import read_with_shape, write_with_shape
from cranioshape.model.shape import ShapeModel
from cranioshape.workflows.inputs import File

DEFAULT_FACE = DEFAULT_MODEL.with_name("face_model.npz")
_FORMAT, _VERSION = "cranioshape-face-predictor", 1
_IN_MM = "faces", "residuals"  # large, and half precision keeps a hundredth of a mm


def load_predictor(path: File | None = None) -> FacePredictor:
    """Read what `train_face_predictor` wrote; without a path, the default predictor."""
    if path is None:
        return FacePredictor(face := load_model(DEFAULT_FACE), face.info)
    require_file(file := Path(path))
    with reading(file, "a face predictor of face-train"):
        face, info, arrays = read_with_shape(file, _FORMAT, _VERSION)
        check_model(face)
        relation = Relation(
            *(arrays[f.name].astype(np.float32 if f.name in _IN_MM else float) for f in fields(Relation))
        )
        relation.check(len(face.mean.points), len(info["attributes"]))
        twin = face.point_data["twin"]
        if not set(info["attributes"]) <= set(NAMES) or (twin[twin] != np.arange(len(twin))).any():
            raise ValueError("its attributes or its mesh are not a predictor's")
        return FacePredictor(face, info, relation)


def save_predictor(path: File, predictor: FacePredictor) -> None:
    """Write a learned predictor as `.npz`."""
    ending_of(file := Path(path), [".npz"], "face predictors")
    if predictor.relation is None:
        raise InputError("The default predictor comes with CranioShape, and needs no file.")
    arrays = {k: v.astype(np.float16) if k in _IN_MM else v for k, v in vars(predictor.relation).items()}
    write_file(file, lambda staged: write_with_shape(staged, _FORMAT, _VERSION, predictor.face, predictor.info, arrays))


def load_face_prior(source: File | ShapeModel, predictor: FacePredictor | None = None) -> FacePrior:
    """Prepare a folder of ICT FaceKit, or a model of faces in any frame and unit, for many predictions."""
    if isinstance(source, str | os.PathLike):
        source = read_facekit(Path(source)) if Path(source).is_dir() else load_model(source)
    return FacePrior.of(source, (predictor or load_predictor()).face)
