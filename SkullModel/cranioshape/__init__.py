"""Skull reconstruction with Gaussian-process shape models. Lengths are mm and coordinates are LPS throughout."""

from importlib import import_module
from typing import Any

__version__ = "0.1.0"

# Slicer imports this package as it starts, so nothing heavy loads until it is used. `__init__.pyi` has the same names.
_EXPORTS = {
    "building.build": ["Build", "build_model"],
    "building.faces.train": ["FaceTraining", "train_face_predictor"],
    "errors": ["InputError"],
    "fitting.warp": ["Warp"],
    "geometry.alignment": ["Pose", "align", "generalised_procrustes", "procrustes_distance"],
    "geometry.surface": ["Surface"],
    "gp.derived": ["MatrixValued", "Symmetric", "Varying"],
    "gp.finite": ["Empirical", "Expansion"],
    "gp.kernels": ["Gaussian", "Kernel", "Matern", "Wu"],
    "gp.lowrank": ["LowRankProcess"],
    "gp.process": ["GaussianProcess"],
    "gp.regression": ["Observations"],
    "gp.splines": ["BSpline", "Multiscale"],
    "head.design.settings": ["Design"],
    "head.edits": ["Outline", "Resection"],
    "head.face.predictor": ["FacePredictor"],
    "head.face.prior": ["FacePrior"],
    "head.prediction": ["Prediction"],
    "io.facekit": ["download_facekit"],
    "io.landmarks": ["read_landmarks", "read_uncertainties", "write_landmarks"],
    "io.meshes": ["read_mesh", "write_mesh"],
    "io.models": ["load_deformation_model", "load_model", "save_model"],
    "model.deformation": ["DeformationModel"],
    "model.shape": ["ShapeModel"],
    "workflows.demons": ["demons"],
    "workflows.design": ["design"],
    "workflows.export": ["DesignedImplants"],
    "workflows.face": ["predict_face"],
    "workflows.face_result": ["Face"],
    "workflows.fit": ["Completion", "ModelFit", "complete", "fit"],
    "workflows.fit_image": ["fit_image"],
    "workflows.maps": ["with_maps"],
    "workflows.predictors": ["load_face_prior", "load_predictor", "save_predictor"],
    "workflows.reconstruct": ["reconstruct"],
    "workflows.register": ["Registration", "register"],
    "workflows.result": ["Reconstruction"],
    "workflows.segment": ["segment"],
    "workflows.segmentation": ["Segmentation"],
}
_HOMES = {name: home for home, names in _EXPORTS.items() for name in names}
__all__ = sorted(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'cranioshape' has no attribute {name!r}")
    return getattr(import_module(f"cranioshape.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
