"""The marks that `reconstruct` accepts: a file, or the same thing in memory."""

import os
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

import numpy as np
import SimpleITK as sitk

from cranioshape.errors import InputError
from cranioshape.geometry.surface import Surface
from cranioshape.geometry.volume import Volume
from cranioshape.head.edits import Edits, Mark, Outline, Resection
from cranioshape.io.markups import is_markups_file, read_curves
from cranioshape.io.segmentations import segments_in
from cranioshape.workflows.inputs import File, merged, read_source

type Region = File | sitk.Image | Surface | Outline | Resection
type Regions = Region | Sequence[Region] | Mapping[str, Region] | None
_MOST_PIECES = 30


def edits_of(defects: Regions, replace: Regions, displaced: Regions) -> Edits:
    kinds = {"the marked defect": defects, "the bone to replace": replace, "the displaced piece": displaced}
    edits = Edits(*(dict(_marks(kind, given, kind == "the displaced piece")) for kind, given in kinds.items()))
    if any(isinstance(mark, Resection) for mark in (*edits.defects.values(), *edits.displaced.values())):
        raise InputError("A resection takes bone away. Give it as bone to replace.")
    if len(edits.displaced) > _MOST_PIECES:
        raise InputError(f"{len(edits.displaced)} pieces are marked as displaced. Mark {_MOST_PIECES} at most.")
    return edits


def listed(given: Regions) -> list[Region]:
    return [region for _, region in _named("", given)]


def _named(kind: str, given: Regions) -> list[tuple[str, Region]]:
    if isinstance(given, Mapping):
        return [(f"{kind} {name!r}", region) for name, region in given.items()]
    regions = [] if given is None else list(given) if isinstance(given, list | tuple) else [given]
    return [
        (f"{kind} {Path(each).name!r}" if isinstance(each, str | os.PathLike) else f"{kind} {number}", each)
        for number, each in enumerate(regions, 1)
    ]


def _marks(kind: str, given: Regions, by_label: bool) -> Iterator[tuple[str, Mark]]:
    taken = set()
    for name, region in _named(kind, given):
        marks = _read(name, region, by_label)
        for label, mark in marks.items():
            full = name if len(marks) == 1 else f"{name}, {label}"
            while full in taken:
                full += " again"
            taken.add(full)
            yield full, mark


def _read(name: str, region: Region, by_label: bool) -> dict[str, Mark]:
    if isinstance(region, Outline | Resection):
        return {"": region}
    if isinstance(region, str | os.PathLike) and is_markups_file(Path(region)):
        return {f"curve {number}": Outline(curve) for number, curve in enumerate(read_curves(Path(region)), 1)}
    if not isinstance(region, str | os.PathLike | sitk.Image | Surface):
        raise InputError(f"Give {name} as an Outline, a Resection, a mask, a closed Surface or a file of one.")
    if isinstance(loaded := read_source(region), Surface):
        surface = Surface(np.asarray(loaded.points, float), np.asarray(loaded.cells))
        if (
            not surface.is_valid
            or surface.dimension != 3
            or surface.is_open
            or np.ptp(surface.points, axis=0).max() > 400
        ):
            raise InputError(f"The mesh of {name} is not closed, or is larger than a head. Give it closed, in mm.")
        return {"": surface}
    if loaded.GetDimension() != 3:
        raise InputError(f"The image of {name} is not 3D. Give a mask of the scan.")
    if described := segments_in(loaded):
        named = {f"segment {number} ({each.name})": [each] for number, each in enumerate(described, 1)}
        groups = named if by_label else {"": described}
        return {label: _flags(merged(loaded, [(each, 1) for each in group])) for label, group in groups.items()}
    volume = Volume.of(loaded)
    labels = np.unique(volume.values[volume.values != 0])
    if volume.values.ndim != 3 or len(labels) > 255 or (labels < 0).any() or (labels % 1).any():
        raise InputError(f"The image of {name} is no mask. Give one that is 0 but for whole labels.")
    if by_label and len(labels) > 1:
        return {f"label {label:g}": Volume(volume.values == label, volume.grid) for label in labels[: _MOST_PIECES + 1]}
    return {"": _flags(volume)}


def _flags(volume: Volume) -> Volume:
    return Volume(volume.values != 0, volume.grid)
