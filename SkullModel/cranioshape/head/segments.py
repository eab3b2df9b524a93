"""The segments of a skull, as Slicer names, colours and codes them. Files hold their values, which never change."""

from collections.abc import Iterable
from dataclasses import dataclass

# Segments remember these, so that a mask is never trusted more than the scan that it came from.
SOURCE_TAG, STEP_TAG = "CranioShape.Source", "CranioShape.SliceStep"
RIM_TAG = "CranioShape.RimUnderHardware"

# The codes are SNOMED CT's, as in Slicer's DICOM master list. Its General Anatomy list lacks several of these bones.
_TYPES = "Segmentation category and type - DICOM master list"
_NO_REGION = "Anatomic codes - DICOM master list~^^~^^"
_STRUCTURE, _TISSUE, _OBJECT = "123037004^Anatomical Structure", "85756007^Tissue", "260787004^Physical object"
_SIDES = {"left": "SCT^7771000^Left", "right": "SCT^24028007^Right", "": "^^"}
_BONE = "272673000^Bone"

# Per bone: its name, its code, and its colour, or those of the left and the right. Slicer's own are all one yellow, so
# that only the mandible keeps it. A pair shares a hue, and is lighter on the left.
_BONES = {
    "frontal": ("frontal bone", "74872008^Frontal bone", "e8a15a"),
    "parietal": ("parietal bone", "24924006^Parietal bone", "a3c9ee 5585c4"),
    "occipital": ("occipital bone", "31640002^Occipital bone", "c97064"),
    "temporal": ("temporal bone", "60911003^Temporal bone", "a9d68f 5a9e58"),
    "sphenoid": ("sphenoid bone", "73117003^Sphenoid bone", "f5e663"),
    "zygomatic": ("zygomatic bone", "13881006^Zygoma", "f4a9b0 c9485b"),
    "maxilla": ("maxilla", "70925003^Maxilla", "c7b0e3 8a6bb8"),
    "nasal_bone": ("nasal bone", "74386004^Nasal bone", "9fe0cf 3a9c8c"),
    "ethmoid": ("ethmoid bone", "52374004^Ethmoid bone", "a8552e"),
    "lacrimal": ("lacrimal bone", "6229007^Lacrimal bone", "6fb7e8 2f62a8"),
    "palatine": ("palatine bone", "51283005^Palatine bone", "5cc6d0 22788a"),
    "vomer": ("vomer", "87166008^Vomer bone", "f07f3c"),
    "concha": ("inferior nasal concha", None, "b5cc5c 708a2e"),  # not in Slicer's lists
    "mandible": ("mandible", "91609006^Mandible", "dec665"),
}


@dataclass(frozen=True)
class Segment:
    """`value` labels its voxels, `colour` is RGB from 0 to 1, and `terminology` is Slicer's TerminologyEntry."""

    value: int
    name: str
    colour: tuple[float, float, float]
    terminology: str


def _segment(value: int, name: str, colour: str, category: str, code: str, side: str = "") -> Segment:
    red, green, blue = (byte / 255 for byte in bytes.fromhex(colour))
    return Segment(value, name, (red, green, blue), f"{_TYPES}~SCT^{category}~SCT^{code}~{_SIDES[side]}~{_NO_REGION}")


def _bones() -> dict[tuple[str, str], Segment]:
    found: dict[tuple[str, str], Segment] = {}
    for bone, (name, code, colours) in _BONES.items():
        for side, colour in zip(("left", "right") if " " in colours else ("",), colours.split(), strict=True):
            coding = (_STRUCTURE, code, side) if code else (_TISSUE, _BONE, "")
            found[bone, side] = _segment(len(found) + 1, f"{side} {name}".strip(), colour, *coding)
    return found


_BY_BONE = _bones()
THIN_BONE = _segment(23, "thin bone (from the model)", "ff00e6", _TISSUE, _BONE)
"""Bone that the scanner missed, filled in from the model."""
HARDWARE = _segment(24, "hardware", "dcf514", _OBJECT, "19227008^Foreign body")
SEGMENTS = (*_BY_BONE.values(), THIN_BONE, HARDWARE)


def value_of(bone: str, left: bool) -> int:
    """The label of one of `reference.BONES` on the patient's left or right. An unpaired bone has one for both."""
    return (_BY_BONE.get((bone, "")) or _BY_BONE[bone, "left" if left else "right"]).value


def stands_for(segment: Segment, segment_id: str, name: str, ours: bool) -> bool:
    """Whether a segment of a file or a scene is this one. The ID of one of `ours` outlasts a renaming."""
    return name == segment.name or (ours and segment_id == f"Segment_{segment.value}")


def is_bone(segment_id: str, name: str, ours: bool) -> bool:
    return not any(stands_for(each, segment_id, name, ours) for each in (HARDWARE, THIN_BONE))


def widest_tagged_step(texts: Iterable[str]) -> float:
    """Of values of `STEP_TAG`, in mm. One that is no number says nothing."""
    return max((float(text) for text in texts if text.replace(".", "", 1).isdecimal()), default=0.0)
