"""The parts of a skull that are checked, counted and reported one by one: mostly a bone on one side."""

import numpy as np

from cranioshape.arrays import Flags, Floats, Indices
from cranioshape.geometry.surface import Surface
from cranioshape.head.craniometry import mandibular_landmarks
from cranioshape.head.reference import BONES, Reference

REGIONS = (
    "frontal", "left parietal", "right parietal", "occipital", "left temporal", "right temporal", "sphenoid",
    "left zygomatic", "right zygomatic", "left maxilla", "right maxilla", "nose",
    "body of mandible", "left ramus", "right ramus",
)  # fmt: skip
_HOMES = {"palatine": "maxilla", "mandible": "ramus"} | dict.fromkeys(
    ("nasal_bone", "ethmoid", "lacrimal", "vomer", "concha"), "nose"
)
_TEETH_BOX_MM = np.array([[-42, -125, -32], [42, -35, 15]])  # with room for an open mouth


def among_teeth(points: Floats, cranium: Surface, bone: Indices) -> Flags:
    """Whether points (n, 3) in a fitted cranium's own frame lie where the teeth are, which the model lacks."""
    low, high = _TEETH_BOX_MM + np.array([0, 0, cranium.points[bone == BONES.index("maxilla"), 2].min()])
    return np.asarray(((points > low) & (points < high)).all(1))


def regions_of(reference: Reference) -> Indices:
    """Each vertex's index into `REGIONS`."""
    x, y, _ = reference.surface.points.T
    homes = [_HOMES.get(bone, bone) for bone in BONES]
    by_side = [[REGIONS.index(h if h in REGIONS else f"{side} {h}") for h in homes] for side in ("left", "right")]
    region = np.array(by_side, np.uint8)[(x < 0).astype(int), reference.bone]
    if (reference.bone == BONES.index("mandible")).all():
        coronion = mandibular_landmarks(reference)["coronion_left"].vertex
        region[y < y[coronion] - 5] = REGIONS.index("body of mandible")
    return region
