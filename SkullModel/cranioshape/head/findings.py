"""How reports name an input and a place on the skull."""

from typing import Any

import numpy as np

from cranioshape.arrays import Flags, Indices
from cranioshape.geometry.surface import Surface
from cranioshape.head.anatomy import Anatomy
from cranioshape.head.bone import BONE_HU, Bone
from cranioshape.head.defects import Hole
from cranioshape.head.reference import BONES

KINDS = {"ct": "a CT", "cbct": "a cone-beam or uncalibrated CT", "mr": "a T1 scan", "mask": "a mask", "mesh": "a mesh"}


def describe_hole(hole: Hole, mean: Surface, anatomy: Anatomy) -> dict[str, Any]:
    return {**place_of(hole.vertices, mean, anatomy), "area_cm2": round(hole.area / 100, 1)}


def describe_input(bone: Bone) -> dict[str, Any]:
    return {
        "input": bone.kind,
        "voxel_mm": bone.grid.spacing[::-1].round(4).tolist(),
        "bone_threshold_hu": BONE_HU if bone.has_densities else None,
        "coordinates": "LPS",
    }


def name_of(bone: Bone) -> str:
    return "the mask, with all its labels taken as bone," if bone.kind == "mask" else "the bone"


def place_of(vertices: Flags | Indices, mean: Surface, anatomy: Anatomy) -> dict[str, str]:
    left = np.mean(mean.points[vertices, 0] > 0)
    shares = np.bincount(anatomy.bone[vertices]) / max(len(anatomy.bone[vertices]), 1)
    return {
        "side": "left" if left > 0.85 else "right" if left < 0.15 else "bilateral",
        "region": ", ".join(BONES[i].replace("_bone", "") for i in np.argsort(-shares) if shares[i] > 0.1),
    }


def input_cautions(bone: Bone) -> list[str]:
    notes = []
    if bone.labels > 1:
        notes.append(f"All {bone.labels} labels of the mask were taken as bone. If some are not, choose with --labels.")
    if bone.kind == "cbct":
        notes.append("The values are not Hounsfield units. They were scaled by the levels of air and soft tissue.")
    if bone.sd is not None:
        notes.append(
            "MR shows the vault well, but the base and the face are partly the model's, and a small defect of them "
            "may be drawn as bone. So may any defect that fluid or a dark implant fills."
        )
    return notes
