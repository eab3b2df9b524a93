"""From a scan of a defective skull to its implant."""

from dataclasses import asdict, replace
from typing import Any

import numpy as np
import SimpleITK as sitk

from cranioshape.geometry.slices import Modality
from cranioshape.geometry.surface import Surface, join
from cranioshape.geometry.volume import Grid, Volume
from cranioshape.geometry.voxelize import voxelize
from cranioshape.head import findings
from cranioshape.head.anatomy import Anatomy
from cranioshape.head.bone import COARSEST_SLICES_MM, MESH_VOXEL_MM, Bone, not_a_skull
from cranioshape.head.defects import SMALLEST_DEFECT_MM2
from cranioshape.head.examination import examine
from cranioshape.head.implant import CLEARANCE_MM, THINNEST_MM, Implant, make_implants
from cranioshape.head.landmarks import Placed
from cranioshape.head.plan import Plan
from cranioshape.head.posterior import predict
from cranioshape.head.restored import restored_skull
from cranioshape.model.shape import ShapeModel
from cranioshape.progress import Progress, silent, stage
from cranioshape.workflows.heads import read_head, skull_model
from cranioshape.workflows.inputs import File, Landmarks, Source, files_among, fingerprint, labelled_points
from cranioshape.workflows.result import Reconstruction, Status
from cranioshape.workflows.saving import SOFTWARE


def reconstruct(
    source: Source,
    *,
    modality: Modality | None = None,
    model: File | ShapeModel | None = None,
    landmarks: Landmarks | None = None,
    progress: Progress | None = None,
) -> Reconstruction:
    """Find the defects of a braincase, and predict the missing bone with its uncertainty.

    `source` and `modality` are those of `segment`. Hardware is not taken for bone. A result from MR is never "ok".
    `landmarks` are labelled LPS points: those named as the model's are correspondences, and any other is a point of
    the outer surface. `progress(fraction, message)` is called between steps; raise from it to cancel.

    Raises `InputError` if an input is unreadable or no skull. Always look at the result's `status`.
    """
    tell = progress or silent
    inputs = files_among(source, model, landmarks)
    tell(0.0, "Reading the input")
    skull = skull_model(model)
    model = skull.parts.get("cranium", skull)
    anatomy, placed = Anatomy.of_point_data(model.point_data), Placed.of(labelled_points(landmarks), model.landmarks)
    head = read_head(source, modality, skull, [placed.only_named()], False, stage(tell, 0.02, 0.15))

    tell(0.15, "Finding the skull and fitting the model")
    examined = examine(model, head.bone, placed, face=False)
    bone, found, quality = examined.bone, examined.survey, examined.quality
    if not quality.is_skull:
        what = findings.name_of(bone)
        raise not_a_skull(f"{what} does not have the shape of a human braincase, or is too little of one")
    placed.check(found.fit, anatomy, found.lost)
    reasons = (head.from_mr.doubts if head.from_mr else []) + examined.doubts(whole=True)
    if bone.sd is not None:
        reasons.append("The bone was estimated from MR, to about a millimetre. A rim that fits needs a CT.")
    if bone.step > COARSEST_SLICES_MM:
        reasons.append(f"The slices are {bone.step:.1f} mm apart; a rim needs {COARSEST_SLICES_MM:.0f} mm or less.")

    implants, defects, grid = list[Implant](), [], bone.grid
    if found.defects:
        tell(0.45, "Computing the posterior")
        posterior = predict(model, anatomy, found, placed.points, bone.sd)
        tell(0.7, "Making the implant")
        if bone.kind == "mesh":  # an implant may bulge beyond what is left of the skull
            grid = Grid.around(np.concatenate([grid.corners, posterior.surface.points[found.lost]]), MESH_VOXEL_MM, 2.0)
        room = bone if examined.hardware is None else replace(bone, solid=examined.hardware.occupied)
        implants = make_implants(anatomy, room, found, posterior, grid)
        defects = [findings.describe(implant, model.mean, anatomy, posterior) for implant in implants]
        reasons += findings.implant_doubts(anatomy, bone, found, posterior, implants) + placed.doubts(
            posterior.surprises
        )

    tell(0.9, "Assembling the result")
    status: Status = "unreliable" if reasons else "ok" if implants else "no_defect_found"
    uses = placed.describe(found.fit, anatomy, found.lost)
    warnings = findings.cautions(model.mean, anatomy, bone, found, implants)
    if examined.hardware is not None:
        warnings.append("Metal or a shunt was found and left out of the bone. Check any rim that lies under it.")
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
        "input": fingerprint(source),
        "model": model.info,
        "settings": _settings(bone),
        "software": SOFTWARE,
    }
    shells = [implant.shell for implant in implants]
    surface = posterior.surface if found.defects else found.fit.shape.moved_to(found.points)
    marks = {name: surface.points[mark.vertex] for name, mark in model.landmarks.items()}
    plan = Plan(bone, implants, surface, found.fit.pose, marks)
    shown = restored_skull(bone, found, implants)
    result = Reconstruction(status, report, _mask(shells, grid), shells, *shown, plan, inputs)
    tell(1.0, "Done")
    return result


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
    return findings.describe_input(bone) | {
        "smallest_defect_cm2": SMALLEST_DEFECT_MM2 / 100,
        "thinnest_implant_mm": THINNEST_MM,
        "clearance_mm": CLEARANCE_MM,
    }
