"""All that a reconstruction found, for what is made from it later: designed implants, maps and alternatives."""

from dataclasses import dataclass

from cranioshape.arrays import Floats
from cranioshape.geometry.alignment import Pose
from cranioshape.geometry.surface import Surface
from cranioshape.head.bone import Bone
from cranioshape.head.implant import Implant


@dataclass(frozen=True, eq=False)
class Plan:
    """All in the patient's frame."""

    bone: Bone
    """What the implants meet: without hardware and replaced bone, and with displaced pieces put back."""
    implants: list[Implant]
    surface: Surface
    """The model's mesh on the patient's bones, and over the defects."""
    upright: Pose
    """From the model's frame, which is LPS of an upright head with its origin in the braincase."""
    landmarks: dict[str, Floats]
