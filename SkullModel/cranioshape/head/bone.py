"""Bone from a CT, a mask or a mesh, in one form."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
import SimpleITK as sitk

from cranioshape.arrays import Flags, Floats
from cranioshape.errors import InputError
from cranioshape.fitting.samples import grid_edges
from cranioshape.fitting.target import Solid, Target
from cranioshape.geometry.slices import slanted_sides, widest_step
from cranioshape.geometry.surface import Surface
from cranioshape.geometry.volume import BLURRED_FULL, Grid, Volume, blur, bounding_box
from cranioshape.geometry.voxelize import voxelize_open
from cranioshape.head.clutter import without_clutter

BONE_HU = 250  # above enhanced vessels and dura, below thin cortex; planning software uses 226 to 300
NOISE_MM3 = 15.0  # in a sharp CT, loose specks up to this size are noise, and would pit the implant
MESH_VOXEL_MM = 0.45  # as fine as a head CT
SMALLEST_SKULL_MM, LARGEST_MESH_MM = 60.0, 500.0
LARGEST_MESH_MM2 = 5e6  # twenty skulls; a scrambled mesh has far more, and would take hours to voxelise

_CT_SLOPE_HU_PER_MM = 700.0
AIR_HU = -500
_MAX_LABELS = 128
_MIN_SAMPLES = 2000
_WHAT_TO_GIVE = "Give a head CT in Hounsfield units, or a mask or mesh of the skull."


@dataclass(frozen=True, eq=False)
class Bone:
    """All that passed for bone in an input, holders and tubes included.

    `grid` is the input's own, or the one on which a mesh was voxelised. `solid` and `surface` are the bone as scanned;
    `target` is what of it the model is matched to.
    """

    kind: Literal["ct", "mask", "mesh"]
    grid: Grid
    solid: Solid
    surface: Surface
    target: Target
    labels: int = 1
    """How many labels of a mask were merged."""
    undecided: Flags | None = None
    """The voxels that an open mesh leaves neither inside nor outside."""
    step: float = 0.0
    """The widest step between a volume's slices as they were scanned, in mm. A resampled `grid` may be finer."""

    def is_air(self, points: Floats) -> Flags:
        """Only a CT can tell."""
        return self.solid.field.at(points) < (AIR_HU if self.kind == "ct" else -np.inf)


def not_a_skull(why: str) -> InputError:
    return InputError(f"No skull was found: {why}. {_WHAT_TO_GIVE}")


def bone_from(source: sitk.Image | Surface) -> Bone:
    return bone_from_mesh(source) if isinstance(source, Surface) else bone_from_image(source)


def bone_from_image(image: sitk.Image) -> Bone:
    """Threshold a CT, or take every label of a mask."""
    if image.GetDimension() != 3 or min(image.GetSize()) < 4 or image.GetNumberOfComponentsPerPixel() != 1:
        raise InputError(
            "The image is not a 3D volume with one value per voxel. Save the whole series as one volume, "
            "or export the bone's segment as a label map."
        )
    whole = Volume(sitk.GetArrayViewFromImage(image), Grid.of(image))
    kind, threshold, labels = _recognise(whole.values)
    mask = whole.values > threshold
    if not mask.any():
        raise not_a_skull("the image is empty" if kind == "mask" else f"no voxel is above {BONE_HU} HU")
    box = bounding_box(mask, margin=3)
    if kind == "mask":
        solid = _solid_from_mask(mask[box], whole.grid.crop(box))
    else:
        values = whole.values[box]
        values = np.nan_to_num(values, nan=-1000) if values.dtype.kind == "f" else values
        field = values.clip(-1000, 3000).astype(np.int16)
        solid = Solid(Volume(field, whole.grid.crop(box)), BONE_HU + 0.5, _CT_SLOPE_HU_PER_MM)
        solid = without_clutter(solid, NOISE_MM3)
    surface = solid.field.isosurface(solid.level)
    sides = slanted_sides(image)
    target = _target(solid, surface, grid_edges(whole.grid)).ended_at(sides)
    return Bone(kind, whole.grid, solid, surface, target, labels, step=widest_step(image))


def bone_from_mesh(surface: Surface) -> Bone:
    surface = Surface(np.asarray(surface.points, float), np.asarray(surface.cells))
    if not surface.is_valid or surface.dimension != 3:
        raise not_a_skull("the mesh is empty, or is not finite points with triangles that number them")
    if not SMALLEST_SKULL_MM < (size := np.ptp(surface.points, axis=0).max()) < LARGEST_MESH_MM:
        raise InputError(
            f"The mesh is {size:.3g} mm across, which no skull is. Scale it to mm, or crop it to the head."
        )
    if surface.area > LARGEST_MESH_MM2:
        raise not_a_skull("the mesh has over 5 m² of faces, so it is damaged or holds much else")
    grid = Grid.around(surface.points, MESH_VOXEL_MM, 2.0)
    mask, undecided = voxelize_open(surface, grid)
    if not mask.any():
        raise not_a_skull("the mesh encloses nothing, and both tables of the bone are needed")
    solid = _solid_from_mask(mask, grid)
    target = _target(solid, solid.field.isosurface(solid.level), np.empty((0, 4)))
    return Bone("mesh", grid, solid, surface, target, undecided=undecided)


def _target(solid: Solid, surface: Surface, edges: Floats) -> Target:
    if len(surface.cells):
        target = Target.of(without_clutter(solid), surface, edges)
        if len(target.points) >= _MIN_SAMPLES and np.ptp(target.points, axis=0).max() > SMALLEST_SKULL_MM:
            return target
    raise not_a_skull("there is too little bone, or the voxel size is not in mm")


def _recognise(values: Floats) -> tuple[Literal["ct", "mask"], float, int]:
    """Tell a CT from a mask by a sample of its values, and give the threshold of bone and the number of labels."""
    sample = values[::3, ::3].flatten()
    sample = np.nan_to_num(sample, copy=False, posinf=0, neginf=0)
    low, high = sample.min(), sample.max()
    if low < AIR_HU:
        return "ct", BONE_HU, 1
    filled = np.flatnonzero(sample[:-1] > low)
    if not filled.size:
        return "mask", low, 1
    levels, counts = np.unique(sample[filled[:: len(filled) // 100_000 + 1]], return_counts=True)
    if len(levels) < _MAX_LABELS and (levels % 1 == 0).all() and np.mean(sample[filled] == sample[filled + 1]) > 0.5:
        return "mask", low, len(levels)
    if counts[levels >= 0.98 * high].sum() > 0.3 * counts.sum():  # a mask that was resampled with interpolation
        return "mask", (float(low) + float(high)) / 2, 1
    raise not_a_skull(f"values from {low:g} to {high:g} are neither Hounsfield units nor labels (MR is not supported)")


def _solid_from_mask(mask: Flags, grid: Grid) -> Solid:
    """Blur away the voxels' steps, but keep every voxel on its own side of the surface."""
    field, half = blur(mask), BLURRED_FULL // 2
    lowest = mask.view(np.uint8) * np.uint8(half + 2)
    np.maximum(field, lowest, out=field)
    np.minimum(field, lowest + np.uint8(half - 1), out=field)
    return Solid(Volume(field, grid), half + 0.25, half / float(grid.spacing.mean()))
