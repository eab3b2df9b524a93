"""Telling one anatomical MR volume from the other things that an MR series may hold."""

from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass

from pydicom.dataset import Dataset

from cranioshape.io.dicom_kinds import image_type

REPEATED = 1.5  # slices per position, above which a series holds the same region more than once
_DIFFUSION = {"DIFFUSION", "ADC", "FA", "TRACEW"}
_PHASE = {"P", "PHASE", "PHASE MAP"}


@dataclass(frozen=True)
class Contrast:
    """What an MR slice shows."""

    echo_ms: str = ""
    is_phase: bool = False
    is_diffusion: bool = False
    is_mosaic: bool = False


def contrast_of(data: Dataset, groups: Sequence[Dataset]) -> Contrast:
    """Of a frame with these functional groups, which a classic file lacks."""

    def holder(sequence: str) -> Dataset:
        return next((group[sequence][0] for group in groups if group.get(sequence)), data)

    frame, echo = holder("MRImageFrameTypeSequence"), holder("MREchoSequence")
    words = (image_type(frame, "FrameType") or image_type(data)) | image_type(frame, "ComplexImageComponent")
    return Contrast(
        str(echo.get("EffectiveEchoTime") or echo.get("EchoTime") or ""),
        bool(words & _PHASE),
        bool(words & _DIFFUSION or holder("MRDiffusionSequence").get("DiffusionBValue")),
        "MOSAIC" in words,
    )


def not_anatomical(slices: Sequence[tuple[Hashable, Hashable, Contrast]]) -> str | None:
    """One sentence on why slices, each an identifier, a position and a contrast, are not one volume, or None."""
    identifiers, positions, contrasts = zip(*slices, strict=True)

    def differ(keys: Iterable[Hashable]) -> bool:
        return len(set(zip(positions, keys, strict=True))) > REPEATED * len(set(positions))

    if any(contrast.is_diffusion for contrast in contrasts):
        return "It is a diffusion series, not an anatomical one."
    if any(contrast.is_mosaic for contrast in contrasts):
        return "It is a time or diffusion series in mosaics, not an anatomical one."
    if all(contrast.is_phase for contrast in contrasts):
        return "It holds phase images, not anatomical ones."
    if differ(contrast.is_phase for contrast in contrasts):
        return "It mixes magnitude and phase images, so the magnitude must be exported alone."
    if differ(contrast.echo_ms for contrast in contrasts):
        return "It has several echoes at each position, so one must be exported alone."
    if differ(identifiers):
        return "It has several images at each position, as a time or diffusion series does."
    return None
