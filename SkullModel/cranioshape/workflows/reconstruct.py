"""From a scan of a defective skull to its implants."""

from collections.abc import Sequence
from dataclasses import replace as changed
from numbers import Integral
from typing import get_args

import numpy as np
import SimpleITK as sitk
from numpy.typing import ArrayLike

from cranioshape.checks import as_numbers
from cranioshape.errors import InputError
from cranioshape.fitting.landmarks import Labelled
from cranioshape.geometry.slices import Modality
from cranioshape.geometry.surface import join
from cranioshape.geometry.volume import Volume
from cranioshape.geometry.voxelize import voxelize
from cranioshape.head.editing import Piece, edited
from cranioshape.head.fragment import sheet_in
from cranioshape.head.implant import Implant
from cranioshape.head.landmarks import Placed
from cranioshape.head.patient import Patient
from cranioshape.head.plan import BeyondScan, Plan
from cranioshape.head.restored import restored_skull
from cranioshape.model.shape import ShapeModel
from cranioshape.progress import Progress, silent, stage
from cranioshape.threads import begun
from cranioshape.workflows.account import report_of
from cranioshape.workflows.bone_labels import Labels
from cranioshape.workflows.edits import Regions, edits_of, listed
from cranioshape.workflows.heads import head_of, skull_model_beside
from cranioshape.workflows.inputs import File, Landmarks, Source, files_among
from cranioshape.workflows.reading import Reading
from cranioshape.workflows.result import Reconstruction

_ON_IMPLANT_MM = 15.0


def reconstruct(
    source: Source,
    *,
    modality: Modality | None = None,
    model: File | ShapeModel | None = None,
    landmarks: Landmarks | None = None,
    defects: Regions = None,
    replace: Regions = None,
    displaced: Regions = None,
    drop: Sequence[int | ArrayLike] = (),
    beyond_scan: BeyondScan = "leave",
    fragment: bool = False,
    move_stumps: bool = True,
    units: str = "mm",
    labels: Labels = None,
    flip_landmarks: bool = False,
    progress: Progress | None = None,
) -> Reconstruction:
    """Find the defects of a cranium, a mandible or both, and predict the missing bone with its uncertainty.

    `source`, `modality`, `units`, `labels` and `flip_landmarks` are those of `segment`.
    Hardware is not taken for bone. A result from MR is never "ok".
    `landmarks` are labelled LPS points: those named as the model's are correspondences, and any other is a point of
    the outer surface. `progress(fraction, message)` is called between steps; raise from it to cancel.

    `defects` outline what is missing, `replace` marks bone that is to be taken out, and `displaced` pieces that are to
    be put back. Each is an `Outline`, a mask, a closed surface or a file of one, or a list or a mapping by name of
    such; `replace` also takes a `Resection`. `drop` has the numbers of defects that get no implant, or points on them.
    `beyond_scan` may "complete" what was not scanned, or also make an "implant" of the vault there. `fragment` says
    that the input is a small piece of a cranium; a mesh of one table always is. Without `move_stumps`, those of a
    mandible stay as scanned.

    Raises `InputError` if an input is unreadable or no skull. Always look at the result's `status`.
    """
    if beyond_scan not in get_args(BeyondScan):
        raise InputError(f"beyond_scan must be leave, complete or implant, not {beyond_scan!r}.")
    tell = progress or silent
    tell(0.0, "Reading the input")
    inputs = files_among(source, model, landmarks, *listed(defects), *listed(replace), *listed(displaced))
    given = Reading(source, modality, units, labels, landmarks, flip_landmarks)
    edits, skull = edits_of(defects, replace, displaced), skull_model_beside(given, model)
    cranium, fingerprint = skull.parts.get("cranium", skull), given.fingerprinting()

    def fit(points: Labelled) -> tuple[Placed, Patient, list[Piece], list[str]]:
        placed = Placed.of(points, skull.landmarks)
        if sheet := sheet_in(given.scan):
            tell(0.1, "Finding where the fragment belongs")
            patient, reasons = Patient.of_fragment(cranium, sheet, placed), []
        else:
            head = head_of(given, skull, [placed.named_in(cranium.landmarks)], False, stage(tell, 0.02, 0.15))
            tell(0.15, "Finding the skull and fitting the model")
            meshed = begun(lambda: head.bone.surface)  # for the result, while the fit leaves a core idle
            patient = (
                Patient.of_fragment(cranium, head.bone, placed) if fragment else Patient.of(skull, head.bone, placed)
            )
            meshed()
            reasons = head.from_mr.doubts if head.from_mr else []
        patient, pieces = edited(patient, edits, move_stumps)
        return placed, patient.guided(placed), pieces, reasons

    placed, patient, pieces, reasons = given.fitted(fit)
    plan = Plan.of(patient, pieces, beyond_scan, stage(tell, 0.45, 0.9))

    tell(0.9, "Assembling the result")
    numbered, dropped = plan.implants, _dropped(plan.implants, drop)
    plan = changed(plan, implants=[implant for implant in numbered if implant not in dropped])
    restored, mask = begun(lambda: restored_skull(plan)), begun(lambda: _mask(plan))
    report = report_of(patient, plan, numbered, placed, skull, reasons)
    report["input"], report["model"] = fingerprint(), skull.info
    report["settings"] |= {"beyond_scan": beyond_scan, "move_stumps": move_stumps, "edits": edits.names}
    shells, volume = [implant.shell for implant in plan.implants], given.scan if patient.bone.has_densities else None
    result = Reconstruction(report["status"], report, mask(), shells, *restored(), plan, skull, inputs, volume)
    tell(1.0, "Done")
    return result


def _dropped(implants: list[Implant], drop: Sequence[int | ArrayLike]) -> list[Implant]:
    """A number must be a defect's. A point that is on none drops none, since an edit may have removed its defect."""
    dropped = []
    for which in drop:
        if isinstance(which, Integral):
            if not 1 <= int(which) <= len(implants):
                raise InputError(f"There is no defect {which} to drop: {len(implants)} were found or marked.")
            dropped.append(implants[int(which) - 1])
        elif (point := as_numbers(which, "points to drop")).shape != (3,):
            raise InputError("Give each defect to drop as its number, or as a point (x, y, z) on it.")
        elif implants:
            gaps = [np.linalg.norm(implant.shell.points - point, axis=1).min() for implant in implants]
            dropped += [implants[np.argmin(gaps)]] * bool(min(gaps) < _ON_IMPLANT_MM)
    return dropped


def _mask(plan: Plan) -> sitk.Image:
    grid = plan.grid
    mask = np.zeros(grid.shape, bool)
    if plan.implants:
        surface = join([implant.shell for implant in plan.implants])
        box = grid.box_around(surface.points, 1.0)
        mask[box] = voxelize(surface, grid.crop(box))
    return Volume(mask, grid).to_image()
