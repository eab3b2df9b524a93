"""Which labels of a mask, or which segments of a segmentation, are the skull."""

import re
from collections.abc import Sequence

import numpy as np
import SimpleITK as sitk

from cranioshape.errors import InputError
from cranioshape.geometry.surface import Surface
from cranioshape.geometry.volume import Grid, Volume
from cranioshape.io.segmentations import Described, segments_in
from cranioshape.workflows.inputs import merged, our_segments, scanned_bone

Labels = str | int | Sequence[str | int] | None
_BONE = re.compile(
    r"skull|bone|crani|calvari|mandib|maxill|jaw|zygom|sphenoid|ethmoid|vomer|teeth|tooth|vertebra|spine|skelet"
)
_OTHER = re.compile(
    r"skin|scalp|brain|soft|tissue|muscle|fat\b|air\b|airway|sinus|cavity|intracran|csf|ventric|eye|nerve|vessel|arter"
    r"|vein|tumou?r|lesion|ha?ematoma|implant|plate|screw|mesh|hardware|metal|defect|(?<!w)hole|holder|table\b"
    r"|background|craniectom|craniotom|cranioplast"
)
_UNNAMED = re.compile(r"(segment|label)?[ _-]*\d*")
_MOST_NAMED, _ADVICE = 12, "Name those that are with --labels (labels= in Python)."


def bone_labels(read: sitk.Image | Surface, labels: Labels) -> sitk.Image | Surface:
    """A mask of the `labels`, given as numbers or as names. Without any, a segmentation's names decide."""
    wanted = [] if labels is None else [labels] if isinstance(labels, str | int) else list(labels)
    if isinstance(read, Surface):
        if wanted:
            raise InputError("A mesh has no labels. Leave --labels out.")
        return read
    segments = segments_in(read)
    if not wanted and (not segments or our_segments(read)):
        return scanned_bone(read)
    if not segments:
        return _of_numbers(read, wanted)
    chosen = [each for label in wanted for each in _called(label, segments)] or _by_name(segments)
    # Several labels earn a warning, which those that nobody has named as bone deserve.
    unsure = [each for each in chosen if not wanted and not _BONE.search(each.name.casefold())]
    mask = merged(read, [(each, min(2 + unsure.index(each), 100) if each in unsure else 1) for each in chosen])
    image = mask.to_image()
    for key in read.GetMetaDataKeys() if our_segments(read) else ():
        image.SetMetaData(key, read.GetMetaData(key))
    return image


def _by_name(segments: list[Described]) -> list[Described]:
    rest = [each for each in segments if not _OTHER.search(each.name.casefold())]
    bones = [each for each in rest if _BONE.search(each.name.casefold())]
    unknown = [each for each in rest if each not in bones and not _UNNAMED.fullmatch(each.name.casefold())]
    if len(segments) == 1:
        return segments
    # "Skull with defect" is bone, and "skull implant" is not.
    if not rest or (unknown and bones) or any(_BONE.search(e.name.casefold()) for e in segments if e not in rest):
        raise InputError(f"It is unclear which of the segments are bone: {_listed(segments)}. {_ADVICE}")
    return rest


def _called(label: str | int, segments: list[Described]) -> list[Described]:
    named = [each for each in segments if str(label).strip().casefold() in (each.name.casefold(), each.id.casefold())]
    numbered = [each for each in segments if str(each.value) == str(label).strip()]
    if not named and len(numbered) != 1:
        raise InputError(f"{len(numbered) or 'No'} segments have the label {label!r}. There are: {_listed(segments)}.")
    return named or numbered


def _of_numbers(mask: sitk.Image, labels: Sequence[str | int]) -> sitk.Image:
    values = sitk.GetArrayViewFromImage(mask)
    chosen = np.zeros(values.shape, bool)
    for label in labels:
        if not str(label).strip().isdecimal() or values.ndim != 3 or not (own := values == int(label)).any():
            raise InputError(f"The mask has no label {label!r}. Give the numbers that its bone has.")
        chosen |= own
    return Volume(chosen, Grid.of(mask)).to_image()


def _listed(segments: list[Described]) -> str:
    return ", ".join(repr(each.name) for each in segments[:_MOST_NAMED]) + " and more" * (len(segments) > _MOST_NAMED)
