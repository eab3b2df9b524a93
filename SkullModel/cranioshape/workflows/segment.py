"""From a scan of a head to its named bones, landmarks and measurements."""

from collections.abc import Callable
from typing import Any

import numpy as np
import SimpleITK as sitk

from cranioshape.arrays import Floats
from cranioshape.fitting.landmarks import Labelled
from cranioshape.geometry.slices import Modality
from cranioshape.geometry.volume import Volume
from cranioshape.head import findings
from cranioshape.head.anatomy import Anatomy
from cranioshape.head.bone import COARSEST_SLICES_MM, Bone, not_a_skull
from cranioshape.head.ct.skull import estimate_parts, name_bones
from cranioshape.head.estimate import LEAST_JAW_SEEN, Estimate
from cranioshape.head.examination import examine
from cranioshape.head.landmarks import Placed
from cranioshape.head.measurements import Marks, frankfort, intracranial_volume, midsagittal_plane
from cranioshape.head.segmented import Segmented
from cranioshape.head.segments import HARDWARE, SEGMENTS, THIN_BONE
from cranioshape.io.meshes import Tagged
from cranioshape.io.segmentations import describe_segments
from cranioshape.model.shape import ShapeModel
from cranioshape.progress import Progress, silent, stage
from cranioshape.threads import begun
from cranioshape.workflows.bone_labels import Labels
from cranioshape.workflows.heads import Head, head_of, skull_model_beside
from cranioshape.workflows.inputs import File, Landmarks, Source, files_among
from cranioshape.workflows.reading import Reading
from cranioshape.workflows.saving import SOFTWARE
from cranioshape.workflows.segmentation import Segmentation


def segment(
    source: Source,
    *,
    modality: Modality | None = None,
    model: File | ShapeModel | None = None,
    landmarks: Landmarks | None = None,
    fill_thin_bone: bool = False,
    units: str = "mm",
    labels: Labels = None,
    flip_landmarks: bool = False,
    progress: Progress | None = None,
) -> Segmentation:
    """Segment the skull into its bones, and place and measure the model's landmarks on it.

    `source` is a CT, a cone-beam CT, a T1-weighted MR, a bone mask or a closed mesh, in any orientation, as a file or
    in memory, or a DICOM folder. `modality` is recognised when not given. `landmarks` are LPS points named as the
    model's. `fill_thin_bone` adds what the scan missed of the orbits and other thin walls, as a segment of its own.

    `units` are those of the source and the landmarks: "mm", "cm", "m", "in" or "um". Results are in mm. `labels` are
    the numbers or names of the bone in a mask or a segmentation. `flip_landmarks` turns RAS into LPS, or back.

    A defect stays open, but in MR one that is as dark as bone, or small and outside the vault, may be drawn as bone.

    Raises `InputError` if an input is unreadable or no head. Always look at the result's `status`.
    """
    tell = progress or silent
    tell(0.0, "Reading the input")
    given = Reading(source, modality, units, labels, landmarks, flip_landmarks)
    inputs, skull = files_among(source, model, landmarks), skull_model_beside(given, model)
    cranium = skull.parts.get("cranium", skull)
    anatomy = Anatomy.of_point_data(cranium.point_data)

    def fit(points: Labelled) -> tuple[list[Placed], Head, list[Estimate], Callable[[], Segmented]]:
        placed = [Placed.of(points, part.landmarks).only_named() for part in skull.parts.values() or [skull]]
        head = head_of(given, skull, placed, fill_thin_bone, stage(tell, 0.05, 0.85))
        parts, named = _parts_of(head, skull, placed, fill_thin_bone, stage(tell, 0.15, 0.85))
        for part, own in zip(parts, placed, strict=False):
            own.check_named(part.fit.points, ~part.seen)
        return placed, head, parts, named

    placed, head, parts, named = given.fitted(fit)
    tell(0.85, "Measuring, and naming the bones")
    naming = begun(named)
    shown = begun(lambda: naming().surface(head.bone))
    cavity = intracranial_volume(parts[0], anatomy.inner)
    marks = [Marks.of(part, own) for part, own in zip(parts, placed, strict=False)]
    points, covariances, described = _landmarks(marks)
    centre, left = midsagittal_plane(parts[0])
    upright = frankfort(dict(zip(marks[0].names, marks[0].points, strict=True)), centre, left)
    distances = {name: value for each in marks for name, value in each.distances(set(points)).items()}
    found = naming()

    tell(0.92, "Assembling the result")
    voxels, volumes = _labels(found, head)
    used = {label for own in placed[: len(marks)] for label in own.labels}
    warnings = _warnings(head.bone, found.left_out, volumes, [label for label, _ in given.points if label not in used])
    report = {
        "status": "unreliable" if found.doubts else "ok",
        "message": _message(found, head.bone),
        "modality": head.bone.kind,
        "reasons": found.doubts,
        "warnings": warnings,
        "segments": [
            {"name": each.name, "value": each.value, "volume_cm3": round(volumes[each.value] / 1000, 2)}
            for each in SEGMENTS
            if volumes[each.value]
        ],
        "defects": [findings.describe_hole(hole, cranium.mean, anatomy) for hole in found.holes],
        "landmarks": described,
        "midsagittal_plane": {"point_lps_mm": centre.round(2).tolist(), "normal": left.round(5).tolist()},
        "frankfort": {"matrix_lps": upright.matrix.round(6).tolist()},
        "distances": distances,
        "intracranial_volume": cavity,
        "fit": {name: round(value, 3) for name, value in found.quality.items()},
        "model": skull.info,
        "settings": findings.describe_input(head.bone) | {"fill_thin_bone": fill_thin_bone},
        "software": SOFTWARE,
    }
    surface, arrays = shown()
    tagged = Tagged(surface.points, surface.cells, head.tags(found))
    result = Segmentation(report, voxels, tagged, arrays, points, covariances, upright, inputs)
    tell(1.0, "Done")
    return result


def _parts_of(
    head: Head, skull: ShapeModel, placed: list[Placed], fill: bool, tell: Progress
) -> tuple[list[Estimate], Callable[[], Segmented]]:
    """The fitted parts, and a function that names the bones by them."""
    if (from_mr := head.from_mr) is not None:
        return from_mr.parts, lambda: from_mr
    tell(0.0, "Finding the skull")
    found = examine(skull, bone := head.bone, placed[0], face=True)
    if not (found.quality.is_skull or found.quality.is_face):
        raise not_a_skull(f"{findings.name_of(bone)} does not have the shape of a human skull, or is too little of one")
    tell(0.55, "Fitting the cranium and the mandible")
    parts = estimate_parts(skull.parts.get("cranium", skull), skull.joint, found, placed)
    return parts, lambda: name_bones(found, parts, skull.joint is not None, fill)


def _landmarks(marks: list[Marks]) -> tuple[dict[str, Floats], dict[str, Floats], dict[str, Any]]:
    """By name: positions, covariances, and the report's entries."""
    points, covariances, described = dict[str, Floats](), dict[str, Floats](), dict[str, Any]()
    for each in marks:
        for place, (name, source) in enumerate(zip(each.names, each.sources, strict=True)):
            if each is marks[0] or source != "model" or each.part.seen.mean() > LEAST_JAW_SEEN:
                points[name], covariances[name] = each.points[place], each.covariance_of(place)
                widest = float(np.linalg.eigvalsh(covariances[name])[-1])
                described[name] = {
                    "lps_mm": points[name].round(2).tolist(),
                    "sd_mm": round(widest**0.5, 1),
                    "covariance_mm2": covariances[name].round(3).tolist(),
                    "source": source,
                }
    return points, covariances, described


def _labels(found: Segmented, head: Head) -> tuple[sitk.Image, dict[int, float]]:
    """On the input's grid, and each segment's volume there in mm³."""
    grid = head.bone.grid
    values = found.labels.nearest_on(grid)
    box = values[grid.box_around(found.labels.grid.corners, 0.0)]
    counts = np.bincount(box[box > 0], minlength=len(SEGMENTS) + 1)
    if not counts.any():
        raise not_a_skull("no bone lies where the model fits")
    image = Volume(values, grid).to_image()
    describe_segments(image, [each for each in SEGMENTS if counts[each.value]], head.tags(found))
    return image, dict(enumerate((counts * grid.voxel_volume).tolist()))


def _message(found: Segmented, bone: Bone) -> str:
    what = "the cranium and the mandible" if len(found.parts) > 1 else "the cranium"
    if found.doubts:
        return f"This segmentation of {what} is unreliable. Check it against the scan before you use any of it."
    return f"Segmented {what} from {findings.KINDS[bone.kind]}."


def _warnings(bone: Bone, left_out: float, volumes: dict[int, float], unused: list[str]) -> list[str]:
    notes = findings.input_cautions(bone)
    if bone.step > COARSEST_SLICES_MM and bone.sd is None:
        notes.append(f"The slices are {bone.step:.1f} mm apart. Where they graze the bone, it comes out too thick.")
    if left_out > 500:
        notes.append(
            f"{left_out / 1000:.1f} cm³ of loose, dense matter near the skull were left out. Check for a fragment."
        )
    if volumes[THIN_BONE.value]:
        notes.append("The thin bone is the model's. It also covers any real defect of an orbit's wall.")
    if volumes[HARDWARE.value]:
        notes.append("Next to hardware, streaks and bloom make the bone's surface less sure.")
    if unused:
        notes.append(
            "Landmarks that are not named as the model's, or lie on a mandible that was not found, had no effect: "
            f"{', '.join(map(repr, unused))}."
        )
    return notes
