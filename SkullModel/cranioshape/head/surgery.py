"""Taking bone away and moving it, on the input's own lattice."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from cranioshape.arrays import Floats
from cranioshape.errors import InputError
from cranioshape.fitting.target import Solid
from cranioshape.geometry.alignment import Pose
from cranioshape.geometry.morphology import bounding_box, dilate
from cranioshape.geometry.volume import Volume
from cranioshape.head.bone import Bone, target_of
from cranioshape.head.clutter import Clutter
from cranioshape.head.zones import FAR_MM, Zone

_EMPTY_MM = 0.9  # bone that is taken away leaves a field as low as it is this far outside a surface


def operated(bone: Bone, removed: Zone, moved: Sequence[tuple[Zone, Pose]] = ()) -> Bone:
    """Without what lies in `removed`, and with what lies in each other zone moved by its pose."""
    left = without(bone.solid, removed)
    solid = without(left, sum((zone for zone, _ in moved), Zone()))
    for zone, pose in moved:
        solid = _with_piece(solid, inside(left, zone), pose)
    try:
        target = target_of(Clutter.of(solid), cuts=bone.target.edges)
    except InputError:
        raise InputError("The marks leave too little bone to predict from. Mark less, or the smaller piece.") from None
    hardware = bone.hardware
    if hardware is not None:
        points = hardware.grid.to_world(np.argwhere(hardware.values))
        kept = np.zeros(solid.field.grid.shape, bool)
        kept[solid.field.grid.nearest(points[removed.depth(points) < -FAR_MM / 2])] = True
        hardware = Volume(kept, solid.field.grid) if kept.any() else None
    return replace(bone, solid=solid, target=target, mesh=None, hardware=hardware, specks=None)


def closed_off(bone: Bone) -> Bone:
    """With no bone beyond the scan. Elsewhere a field goes on as it is at its border."""
    solid = replace(bone.solid, field=bone.solid.field.pad(_empty(bone.solid)))
    return replace(bone, solid=solid, target=replace(bone.target, solid=solid))


def without(solid: Solid, zone: Zone) -> Solid:
    if not zone:
        return solid
    whole = Volume(solid.field.values.copy(), solid.field.grid)
    for field in zone.fields:
        crop = whole.crop(whole.grid.box_around(field.grid.corners, 0.0))
        index = np.nonzero(crop.values > solid.level)
        _lower(solid, crop, index, -field.at(crop.grid.to_world(np.column_stack(index))))
    return replace(solid, field=whole)


def inside(solid: Solid, zone: Zone) -> Solid:
    """The bone in a zone, on a grid no larger than it needs. That may be none."""
    corners = np.concatenate([field.grid.corners for field in zone.fields])
    crop = solid.field.crop(solid.field.grid.box_around(corners, 0.0))
    crop, index = Volume(crop.values.copy(), crop.grid), np.nonzero(dilate(crop.values > solid.level))
    _lower(solid, crop, index, zone.depth(crop.grid.to_world(np.column_stack(index))))
    if (mask := crop.values > solid.level).any():
        crop = crop.crop(bounding_box(mask, 2))
    return replace(solid, field=crop.pad(_empty(solid), 2))


def _lower(solid: Solid, field: Volume, index: tuple[np.ndarray, ...], depth: Floats) -> None:
    ceiling = np.maximum(solid.level + solid.slope * depth, _empty(solid))
    field.values[index] = np.rint(np.minimum(field.values[index], ceiling))


def _empty(solid: Solid) -> float:
    return max(solid.level - _EMPTY_MM * solid.slope, float(np.iinfo(solid.field.values.dtype).min))


def _with_piece(solid: Solid, piece: Solid, pose: Pose) -> Solid:
    corners, grid = pose.apply(piece.field.grid.corners), solid.field.grid
    index = grid.to_index(corners)
    beyond = np.maximum(-index.min(0), index.max(0) + 1 - grid.shape).clip(0)
    whole = solid.field.pad(_empty(solid), np.ceil(beyond).astype(int))
    crop = whole.crop(whole.grid.box_around(corners, 0.0))
    values = piece.field.at(pose.inverse().apply(crop.grid.points)).reshape(crop.grid.shape)
    np.maximum(crop.values, np.rint(values).astype(crop.values.dtype), out=crop.values)
    return replace(solid, field=whole)
