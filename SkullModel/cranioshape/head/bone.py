"""Bone from a CT, a mask or a mesh, in one form."""

from collections.abc import Callable
from dataclasses import dataclass
from itertools import product

import numpy as np
import SimpleITK as sitk

from cranioshape.arrays import Flags, Floats
from cranioshape.errors import InputError
from cranioshape.fitting.samples import NO_PLANES, SKULL_SIZE_MM, Samples, grid_edges
from cranioshape.fitting.target import Solid, Target
from cranioshape.geometry.morphology import BLURRED_FULL, blur, bounding_box
from cranioshape.geometry.slices import slanted_sides, widest_step
from cranioshape.geometry.surface import Surface, single_sided
from cranioshape.geometry.volume import Grid, Volume
from cranioshape.geometry.voxelize import voxelize_open
from cranioshape.head.clutter import Clutter
from cranioshape.head.locate import HEAD_MM, head_box
from cranioshape.head.modality import Kind, Recognised, recognise
from cranioshape.head.tissue import AIR_HU, HIGHEST_HU

BONE_HU = 250  # above dura and most enhanced vessels, below thin cortex; planning software uses 226 to 300
NOISE_MM3 = 15.0  # in a sharp CT, loose specks up to this size are noise, and would pit the implant
COARSEST_SLICES_MM = 2.01  # for a rim; positions are often rounded
MESH_VOXEL_MM = 0.45  # as fine as a head CT
SMALLEST_SKULL_MM = 60.0

_CT_SLOPE_HU_PER_MM = 700.0
_CONE_BEAM_VOXEL_MM, _SEARCH_MM = 0.6, 2.5
_MIN_SAMPLES = 2000
_WHAT_TO_GIVE = "Give a CT or a T1 scan of the head, or a mask or mesh of the skull."


@dataclass(frozen=True, eq=False)
class Bone:
    """All that passed for bone in an input, holders and tubes included.

    `grid` is the input's own, or the one on which a mesh was voxelised. `solid` and `surface` are the bone as scanned;
    `target` is what of it the model is matched to.
    """

    kind: Kind
    grid: Grid
    solid: Solid
    target: Target
    mesh: Surface | None = None
    """The input, if it was one and is unchanged."""
    labels: int = 1
    """How many labels of a mask were merged."""
    undecided: Flags | None = None
    """The voxels that an open mesh leaves neither inside nor outside."""
    step: float = 0.0
    """The widest step between a volume's slices as they were scanned, in mm. A resampled `grid` may be finer."""
    specks: Floats | None = None
    """The voxels (n, 3) of a CT that were taken for noise. Among the sinuses they are the remains of thin walls."""
    hardware: Volume | None = None
    """The hardware segment of a segmentation, on the solid's grid."""
    rim_covered: bool = False
    """Whether it was segmented from a scan in which hardware hid the rim of a defect."""
    sd: Callable[[Floats], Floats] | None = None
    """For bone that was estimated from MR: how far off its surface may be near points (n, 3), in mm."""

    @property
    def surface(self) -> Surface:
        return self.mesh or self.solid.surface

    @property
    def has_densities(self) -> bool:
        """Whether the solid's field is in Hounsfield units."""
        return self.kind in ("ct", "cbct")

    def noise_on(self, surface: Surface) -> Floats:
        """The SD along its normals of a surface on the bone, in mm. Partial volume moves it by a fifth of a voxel."""
        if self.sd is not None:
            return self.sd(surface.points)
        steps = self.solid.field.grid.steps
        coarsest = np.arange(3) == self.grid.spacing.argmax()
        steps = steps * np.where(coarsest, np.maximum(self.step / np.linalg.norm(steps, axis=1), 1), 1)[:, None]
        sizes = np.linalg.norm(steps, axis=1)
        if sizes.max() < 1.3 * sizes.min():  # which spares the normals of millions of points
            voxel = np.full(len(surface.points), sizes.mean())
        else:
            voxel = np.linalg.norm(surface.normals @ steps.T, axis=1)
        return np.hypot(0.2 * voxel, 0.25 if self.kind == "cbct" else 0.05)

    def is_air(self, points: Floats) -> Flags:
        """Only a CT can tell."""
        return self.solid.field.at(points) < (AIR_HU if self.has_densities else -np.inf)


def not_a_skull(why: str) -> InputError:
    return InputError(f"No skull was found: {why}. {_WHAT_TO_GIVE}")


def bone_from_image(image: sitk.Image, scan: Recognised | None = None) -> Bone:
    """Threshold a CT, or take every label of a mask."""
    scan = scan or recognise(image)
    whole, sides = scan.volume, np.concatenate([slanted_sides(image), scan.sides()])
    if scan.kind == "mr":
        raise not_a_skull("the image is neither a CT nor a mask. If it is a T1-weighted MR, segment it first")
    if scan.kind == "cbct" and scan.tissue is not None:
        whole = scan.tissue.in_hounsfield(_denoised(whole))
    level = scan.threshold if scan.kind == "mask" else BONE_HU
    whole = _head_of(whole, level)
    mask = whole.values > level
    if not mask.any():
        raise not_a_skull("the image is empty" if scan.kind == "mask" else f"no voxel is above {BONE_HU} HU")
    box = bounding_box(mask, margin=3)
    if scan.kind == "mask":
        solid, specks = solid_from_mask(mask[box], whole.grid.crop(box)), None
        clutter = Clutter.of(solid)
    else:
        values = whole.values[box]
        values = np.nan_to_num(values, nan=-1000) if values.dtype.kind == "f" else values
        field = values.clip(-1000, HIGHEST_HU).astype(np.int16, copy=False)
        clutter = Clutter.of(Solid(Volume(field, whole.grid.crop(box)), BONE_HU + 0.5, _CT_SLOPE_HU_PER_MM))
        solid, small = clutter.cleared(NOISE_MM3), clutter.voxels(NOISE_MM3)
        specks = solid.field.grid.to_world(small[mask[box][tuple(small.T)]])
    target = target_of(clutter, grid_edges(whole.grid), sides)
    return Bone(scan.kind, scan.volume.grid, solid, target, labels=scan.labels, step=widest_step(image), specks=specks)


def _head_of(scan: Volume, level: float) -> Volume:
    """Without the chest and all below it, which would take most of the time."""
    if (scan.grid.spacing * scan.grid.shape).max() < 1.2 * HEAD_MM:
        return scan
    sample = scan.strided(np.rint(_SEARCH_MM / scan.grid.spacing).clip(1).astype(int))
    bone = Volume(blur(sample.values > level), sample.grid).isosurface(BLURRED_FULL / 3)
    if not bone.area or np.ptp(bone.points, axis=0).max() < 1.2 * HEAD_MM:
        return scan
    corners = np.array(list(product(*head_box(Samples.on(bone, 60_000, SKULL_SIZE_MM)).T)))
    return scan.crop(scan.grid.box_around(corners, 0.0))


def _denoised(scan: Volume) -> Volume:
    """A cone beam's voxels are often finer than its detail, and too noisy to threshold one by one."""
    spacing = scan.grid.spacing
    if spacing.min() > _CONE_BEAM_VOXEL_MM:
        return scan
    return scan.coarsened(_CONE_BEAM_VOXEL_MM / 2 / spacing, (_CONE_BEAM_VOXEL_MM / spacing).clip(1).astype(int))


def bone_from_mesh(surface: Surface) -> Bone:
    """Of a mesh from `head_in`."""
    grid = Grid.around(surface.points, MESH_VOXEL_MM, 2.0)
    mask, undecided = voxelize_open(surface, grid)
    if not mask.any():  # some programs write each face once for each side
        mask, undecided = voxelize_open(single_sided(surface), grid)
    if not mask.any():
        raise not_a_skull("the mesh encloses nothing, and both tables of the bone are needed")
    solid = solid_from_mask(mask, grid)
    return Bone("mesh", grid, solid, target_of(Clutter.of(solid)), surface, undecided=undecided)


def target_of(clutter: Clutter, edges: Floats = NO_PLANES, cuts: Floats = NO_PLANES) -> Target:
    """Of a solid less its clutter. `edges` and `cuts` (k, 4) bound the scan, and it has flat faces at the latter."""
    target = Target.of(clutter.cleared(), edges)
    if len(target.points) < _MIN_SAMPLES or np.ptp(target.points, axis=0).max() <= SMALLEST_SKULL_MM:
        raise not_a_skull("there is too little bone, or the voxel size is not in mm")
    return target.ended_at(cuts)


def solid_from_mask(mask: Flags, grid: Grid) -> Solid:
    """Blur away the voxels' steps, but keep every voxel on its own side of the surface."""
    field, half = blur(mask), BLURRED_FULL // 2
    lowest = mask.view(np.uint8) * np.uint8(half + 2)
    np.maximum(field, lowest, out=field)
    np.minimum(field, np.add(lowest, half - 1, out=lowest), out=field)
    return Solid(Volume(field, grid), half + 0.25, half / float(grid.spacing.mean()))
