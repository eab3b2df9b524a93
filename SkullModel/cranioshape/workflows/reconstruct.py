"""From a scan of a defective skull to its implant."""

import os
from collections.abc import Callable, Mapping, Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np
import SimpleITK as sitk

from cranioshape import __version__
from cranioshape.errors import InputError
from cranioshape.geometry.surface import Surface, join
from cranioshape.geometry.volume import Grid, Volume
from cranioshape.geometry.voxelize import voxelize
from cranioshape.head import findings
from cranioshape.head.anatomy import Anatomy
from cranioshape.head.bone import BONE_HU, MESH_VOXEL_MM, Bone, bone_from_image, bone_from_mesh, not_a_skull
from cranioshape.head.defects import SMALLEST_DEFECT_MM2
from cranioshape.head.implant import CLEARANCE_MM, THINNEST_MM, Implant, make_implants
from cranioshape.head.landmarks import Placed
from cranioshape.head.posterior import predict
from cranioshape.head.restored import restored_skull
from cranioshape.head.survey import survey
from cranioshape.head.verdict import Quality
from cranioshape.io.landmarks import read_landmarks
from cranioshape.io.meshes import MESH_READERS, read_mesh
from cranioshape.io.models import load_model
from cranioshape.io.volumes import read_volume
from cranioshape.model.shape import ShapeModel
from cranioshape.workflows.result import SOFTWARE, Reconstruction, Status

File = str | os.PathLike[str]
Landmarks = File | Mapping[str, Sequence[float]] | Sequence[tuple[str, Sequence[float]]]
Progress = Callable[[float, str], None]

COARSEST_SLICES_MM = 2.0


def reconstruct(
    source: File | sitk.Image | Surface,
    *,
    model: File | ShapeModel | None = None,
    landmarks: Landmarks | None = None,
    progress: Progress | None = None,
) -> Reconstruction:
    """Find the defects of a braincase, and predict the missing bone with its uncertainty.

    `source` is a CT in Hounsfield units, a bone mask or a closed mesh, in any orientation, as a file or in memory.
    `landmarks` are labelled LPS points: those named as the model's are correspondences, and any other is a point of
    the outer surface. `progress(fraction, message)` is called between steps; raise from it to cancel.

    Raises `InputError` if an input is unreadable or no skull. Always look at the result's `status`.
    """
    tell = progress or (lambda fraction, message: None)
    inputs = tuple(Path(file).resolve() for file in (source, model, landmarks) if isinstance(file, str | os.PathLike))
    tell(0.0, "Reading the input")
    model = model if isinstance(model, ShapeModel) else load_model(model)
    anatomy = Anatomy.of_point_data(model.point_data)
    placed = Placed.of(_labelled_points(landmarks), model.landmarks)
    bone = _bone(source)

    tell(0.15, "Finding the skull and fitting the model")
    found = survey(model, anatomy, bone, placed.correspondences())
    quality = Quality.of(model, anatomy, found)
    if not quality.is_skull:
        what = "the mask, with all its labels taken as bone," if bone.kind == "mask" else "the bone"
        raise not_a_skull(f"{what} does not have the shape of a human braincase, or is too little of one")
    placed.check(found.fit, anatomy, found.lost)
    reasons = quality.doubts()
    if (step := bone.grid.spacing.max()) > COARSEST_SLICES_MM + 0.01:
        reasons.append(f"The slices are {step:.1f} mm apart; a rim needs {COARSEST_SLICES_MM:g} mm or less.")

    implants, defects, grid = list[Implant](), [], bone.grid
    if found.defects:
        tell(0.45, "Computing the posterior")
        posterior = predict(model, anatomy, found, placed.points)
        tell(0.7, "Making the implant")
        if bone.kind == "mesh":  # an implant may bulge beyond what is left of the skull
            grid = Grid.around(np.concatenate([grid.corners, posterior.surface.points[found.lost]]), MESH_VOXEL_MM, 2.0)
        implants = make_implants(anatomy, bone, found, posterior, grid)
        defects = [findings.describe(implant, model.mean, anatomy, posterior) for implant in implants]
        reasons += findings.implant_doubts(anatomy, bone, found, posterior, implants) + placed.doubts(
            posterior.surprises
        )

    tell(0.9, "Assembling the result")
    status: Status = "unreliable" if reasons else "ok" if implants else "no_defect_found"
    uses = placed.describe(found.fit, anatomy, found.lost)
    warnings = findings.cautions(model.mean, anatomy, bone, found, implants)
    if unused := ", ".join(repr(use["label"]) for use in uses if use["use"] == "unused"):
        warnings.append(f"Landmarks that are neither named as the model's nor over a defect had no effect: {unused}.")
    report = {
        "status": status,
        "message": _message(status, len(implants)),
        "reasons": reasons,
        "warnings": warnings,
        "defects": defects,
        "fit": {name: round(value, 3) for name, value in asdict(quality).items()},
        "landmarks": uses,
        "model": model.info,
        "settings": _settings(bone),
        "software": {"name": SOFTWARE, "version": __version__, "use": "Research software, not a medical device."},
    }
    shells = [implant.shell for implant in implants]
    result = Reconstruction(status, report, _mask(shells, grid), shells, *restored_skull(bone, found, implants), inputs)
    tell(1.0, "Done")
    return result


def _labelled_points(landmarks: Landmarks | None) -> Sequence[tuple[str, Sequence[float]]]:
    if isinstance(landmarks, str | os.PathLike):
        return read_landmarks(Path(landmarks))
    if isinstance(landmarks, Mapping):
        return list(landmarks.items())
    return [] if landmarks is None else landmarks


def _bone(source: File | sitk.Image | Surface) -> Bone:
    if isinstance(source, str | os.PathLike):
        path = Path(source)
        if path.is_dir():
            raise InputError(f"{path} is a folder. Load DICOM in 3D Slicer and reconstruct there, or save it as NRRD.")
        source = read_mesh(path) if path.suffix.lower() in MESH_READERS else read_volume(path)
    if isinstance(source, Surface):
        return bone_from_mesh(source)
    if isinstance(source, sitk.Image):
        return bone_from_image(source)
    raise TypeError(f"source must be a path, a SimpleITK image or a Surface, not {type(source).__name__}")


def _mask(shells: list[Surface], grid: Grid) -> sitk.Image:
    mask = np.zeros(grid.shape, bool)
    if shells:
        surface = join(shells)
        box = grid.box_around(surface.points, 1.0)
        mask[box] = voxelize(surface, grid.crop(box))
    return Volume(mask, grid).to_image()


def _message(status: Status, count: int) -> str:
    scope = "Fractures are not assessed, nor are the face, the orbits and the jaw."
    return {
        "ok": f"Reconstructed {count} defect{'s' * (count != 1)} of the braincase. {scope}",
        "no_defect_found": f"The scanned braincase has no hole of {SMALLEST_DEFECT_MM2 / 100:g} cm² or more. {scope}",
        "unreliable": f"This result is unreliable. Check it against the scan before you use any of it. {scope}",
    }[status]


def _settings(bone: Bone) -> dict[str, Any]:
    return {
        "input": bone.kind,
        "voxel_mm": bone.grid.spacing[::-1].round(4).tolist(),
        "bone_threshold_hu": BONE_HU if bone.kind == "ct" else None,
        "smallest_defect_cm2": SMALLEST_DEFECT_MM2 / 100,
        "thinnest_implant_mm": THINNEST_MM,
        "clearance_mm": CLEARANCE_MM,
        "coordinates": "LPS",
    }
