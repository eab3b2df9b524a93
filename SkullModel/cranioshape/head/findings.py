"""What a surgeon is told about each defect, and about what was left alone."""

from typing import Any

import numpy as np
from scipy.spatial import cKDTree

from cranioshape.arrays import Flags
from cranioshape.geometry.surface import Surface
from cranioshape.head.anatomy import Anatomy
from cranioshape.head.bone import BONE_HU, Bone
from cranioshape.head.defects import RELIABLE_RATE, SMALLEST_DEFECT_MM2, Hole
from cranioshape.head.implant import Implant
from cranioshape.head.posterior import Posterior
from cranioshape.head.reference import BONES
from cranioshape.head.survey import Survey

NOTABLE_HOLE_MM2 = 50.0
UNCERTAIN_SD_MM = 3.0
KINDS = {"ct": "a CT", "cbct": "a cone-beam or uncalibrated CT", "mr": "a T1 scan", "mask": "a mask", "mesh": "a mesh"}


def describe(implant: Implant, mean: Surface, anatomy: Anatomy, posterior: Posterior) -> dict[str, Any]:
    """One entry of the report's `defects`. The area is that of the implant's outer surface."""
    areas, under = implant.shell.areas, anatomy.nearest_outer(posterior.surface.points, implant.shell.points[::20])
    tables = implant.outer | implant.inner
    return {
        **_place(np.isin(np.arange(len(mean.points)), under), mean, anatomy),
        "area_cm2": round(float(areas[implant.outer].sum()) / 100, 2),
        "volume_cm3": round(implant.shell.volume / 1000, 2),
        "centre_lps_mm": np.average(implant.shell.points, axis=0, weights=areas).round(1).tolist(),
        "mean_sd_mm": round(float(implant.sd @ areas / max(areas[tables].sum(), 1.0)), 2),
        "max_sd_mm": round(float(implant.sd.max()), 2),
    }


def describe_hole(hole: Hole, mean: Surface, anatomy: Anatomy) -> dict[str, Any]:
    return {**_place(hole.vertices, mean, anatomy), "area_cm2": round(hole.area / 100, 1)}


def describe_input(bone: Bone) -> dict[str, Any]:
    return {
        "input": bone.kind,
        "voxel_mm": bone.grid.spacing[::-1].round(4).tolist(),
        "bone_threshold_hu": BONE_HU if bone.has_densities else None,
        "coordinates": "LPS",
    }


def name_of(bone: Bone) -> str:
    return "the mask, with all its labels taken as bone," if bone.kind == "mask" else "the bone"


def _place(vertices: Flags, mean: Surface, anatomy: Anatomy) -> dict[str, str]:
    left = np.mean(mean.points[vertices, 0] > 0)
    shares = np.bincount(anatomy.bone[vertices]) / vertices.sum()
    return {
        "side": "left" if left > 0.85 else "right" if left < 0.15 else "bilateral",
        "region": ", ".join(BONES[i].replace("_bone", "") for i in np.argsort(-shares) if shares[i] > 0.1),
    }


def implant_doubts(
    anatomy: Anatomy, bone: Bone, survey: Survey, posterior: Posterior, implants: list[Implant]
) -> list[str]:
    """Reasons not to trust implants, however good the fit."""
    doubts, holes = [], survey.holes & anatomy.wall
    surface, areas = posterior.surface, survey.fit.shape.areas[holes]
    solid = np.concatenate([survey.target.points, *(implant.shell.points[::3] for implant in implants)])
    distance, _ = cKDTree(solid, balanced_tree=False).query(surface.points[holes], distance_upper_bound=3.0)
    if not implants or areas @ np.isinf(distance) > NOTABLE_HOLE_MM2:
        doubts.append("A defect was found, but no implant could be made that closes all of it.")
    if bone.undecided is not None:
        inside_wall = anatomy.middle(surface.points, surface.normals)[holes]
        if areas @ bone.undecided[bone.grid.nearest(inside_wall)] > NOTABLE_HOLE_MM2:
            doubts.append("The mesh is open at a defect, which may be a gap in the mesh and not in the bone. Close it.")
    for number, implant in enumerate(implants, 1):
        if not survey.target.scanned(implant.shell.points[implant.inner], 1.0).all():
            doubts.append(
                f"The end of the scan cuts right through implant {number}, so it does not close its defect. "
                "If the volume was cropped, use the whole of it."
            )
    return doubts


def input_cautions(bone: Bone) -> list[str]:
    notes = []
    if bone.labels > 1:
        notes.append(f"All {bone.labels} labels of the mask were taken as bone. Remove any that are something else.")
    if bone.kind == "cbct":
        notes.append("The values are not Hounsfield units. They were scaled by the levels of air and soft tissue.")
    if bone.sd is not None:
        notes.append(
            "MR shows the vault well, but the base and the face are partly the model's, and a small defect of them "
            "may be drawn as bone. So may any defect that fluid or a dark implant fills."
        )
    return notes


def cautions(mean: Surface, anatomy: Anatomy, bone: Bone, survey: Survey, implants: list[Implant]) -> list[str]:
    """Things to know that leave the result usable."""
    notes = input_cautions(bone)
    for hole in survey.small_holes:
        if hole.area >= NOTABLE_HOLE_MM2 and not (survey.lost | survey.sheets)[hole.vertices].any():
            place = _place(hole.vertices, mean, anatomy)
            notes.append(
                f"A gap of {hole.area / 100:.1f} cm² ({place['side']} {place['region']}) was left open. Below "
                f"{SMALLEST_DEFECT_MM2 / 100:g} cm², a burr hole and bone too thin for the scanner look alike."
            )
    if (sheets := survey.sheets & ~survey.lost).any():
        place = _place(sheets, mean, anatomy)
        notes.append(
            f"A thin sheet ({place['side']} {place['region']}) was not taken for the outer table. If it is a mesh over "
            "a defect, remove it from the bone's mask."
        )
    outside = ~survey.target.scanned(survey.fit.points) & anatomy.wall & ~anatomy.inner
    vault = outside & (mean.points[:, 2] > -20) & (anatomy.bare_rate < RELIABLE_RATE)
    if (area := survey.fit.shape.areas[vault].sum()) > SMALLEST_DEFECT_MM2:
        notes.append(
            f"About {area / 100:.0f} cm² of the vault lie beyond the end of the scan, or beyond a flat cut that was "
            "taken for it. They were not assessed and not reconstructed."
        )
    for number, implant in enumerate(implants, 1):
        if not survey.target.scanned(implant.shell.points, 1.0).all():
            notes.append(f"Defect {number} runs to the end of the scan. Its implant stops there, with no rim to meet.")
        if implant.sd.max() > UNCERTAIN_SD_MM:
            notes.append(
                f"Parts of implant {number} may be off by {1.96 * implant.sd.max():.0f} mm. See its sd_mm map."
            )
    return notes
