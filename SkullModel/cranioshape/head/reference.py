"""The reference skull: even, symmetric meshes of cranium and mandible, made from the separate bones of an atlas."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
import SimpleITK as sitk
from scipy import ndimage
from scipy.spatial import cKDTree

from cranioshape.arrays import Flags, Floats, Indices
from cranioshape.errors import InputError
from cranioshape.geometry.remesh import FLIP_X, symmetric_mesh, symmetrized
from cranioshape.geometry.surface import Surface, join
from cranioshape.geometry.volume import Grid, Volume
from cranioshape.geometry.voxelize import voxelize

BONES = (
    "frontal", "parietal", "occipital", "temporal", "sphenoid", "zygomatic", "maxilla",
    "nasal_bone", "ethmoid", "lacrimal", "palatine", "vomer", "concha", "mandible",
)  # fmt: skip

EDGE_MM = 2.6  # follows the crests of the inner table, with about 35,000 vertices
MANDIBLE_EDGE_MM = 2.0
VOXEL_MM = 1.0
CLOSING_MM = 3.0  # seals sutures, small foramina and air cells, which differ between any two people
THICKENING_MM = 0.9  # on each side: the atlas vault is 4.4 mm thick, a vault thresholded from CT about 7


@dataclass(frozen=True, eq=False)
class Reference:
    """A cranium or a mandible, upright in LPS, with the centre of the braincase at the origin.

    Per vertex: its mirror `twin`, whether it is on the `inner` table, and its `bone`, an index into `BONES`.
    """

    surface: Surface
    twin: Indices
    inner: Flags
    bone: Indices


def make_reference(atlas: Mapping[str, Surface]) -> tuple[Reference, Reference]:
    """The cranium and the mandible, from bones that are upright in LPS, with names such as "left_parietal_bone"."""
    named = {name.lower().replace(" ", "_"): surface for name, surface in sorted(atlas.items())}
    parts = [[surface for name, surface in named.items() if bone in name] for bone in BONES]
    if lacking := [bone for bone, part in zip(BONES, parts, strict=True) if not part]:
        raise InputError(f"The atlas has no {', '.join(lacking)}. Give a folder with one mesh per bone, named for it.")
    *bones, mandible = (join(part) for part in parts)
    whole = join(bones)
    middle = np.array([(whole.points[:, 0].min() + whole.points[:, 0].max()) / 2, 0, 0])
    whole = whole.moved_to(whole.points - middle)
    surface, twin, field = _meshed(whole, EDGE_MM)
    grid, cavity = field.grid, _cavity(field.values > 0)
    lining = Volume(cavity.view(np.uint8), grid).at(surface.points + VOXEL_MM * surface.normals)
    inner = surface.largest_patch(symmetrized(surface.smooth(lining), twin) > 0.5)
    bone = _nearest_bone(np.column_stack([np.abs(surface.points[:, 0]), surface.points[:, 1:]]), whole, bones)
    centre = grid.to_world(np.argwhere(cavity).mean(0)) * [0, 1, 1]
    jaw, jaw_twin, _ = _meshed(mandible.moved_to(mandible.points - middle), MANDIBLE_EDGE_MM)
    jaw_bone = np.full(len(jaw_twin), BONES.index("mandible"), np.uint8)
    return (
        Reference(surface.moved_to(surface.points - centre), twin, inner, bone),
        Reference(jaw.moved_to(jaw.points - centre), jaw_twin, np.zeros(len(jaw_twin), bool), jaw_bone),
    )


def _meshed(bones: Surface, edge: float) -> tuple[Surface, Indices, Volume]:
    """One mesh around the bones and their mirror image, each vertex's twin, and the field whose level it is."""
    grid = Grid.around(np.concatenate([bones.points, bones.points * FLIP_X]), VOXEL_MM, 4 * CLOSING_MM)
    solid = _cleaned(voxelize(bones, grid))
    field = Volume(ndimage.gaussian_filter(solid.astype(np.float32), 1.1 / VOXEL_MM) - 0.5001, grid)
    surface, twin = symmetric_mesh(field, edge)
    keep = surface.largest_patch()
    return surface.part(keep), (np.cumsum(keep) - 1)[twin[keep]], field


def _cleaned(solid: Flags) -> Flags:
    solid = solid | solid[:, :, ::-1]
    grown = ndimage.distance_transform_edt(~solid, VOXEL_MM) <= CLOSING_MM
    closed = ndimage.distance_transform_edt(ndimage.binary_fill_holes(grown), VOXEL_MM) > CLOSING_MM
    return ndimage.distance_transform_edt(~closed, VOXEL_MM) <= THICKENING_MM + VOXEL_MM / 2


def _cavity(solid: Flags) -> Flags:
    """The inside of the braincase. A watershed parts it from the outside at the narrowest point of each foramen."""
    room = ndimage.distance_transform_edt(~solid).astype(np.float32)
    markers = np.full(solid.shape, 2, np.uint8)
    markers[1:-1, 1:-1, 1:-1] = 0
    middle = tuple(slice(size // 3, 2 * size // 3) for size in solid.shape)
    markers[middle][room[middle] == room[middle].max()] = 1
    basins = sitk.MorphologicalWatershedFromMarkers(
        sitk.GetImageFromArray(-room), sitk.GetImageFromArray(markers), markWatershedLine=False
    )
    return (sitk.GetArrayFromImage(basins) == 1) & ~solid


def _nearest_bone(points: Floats, whole: Surface, bones: list[Surface]) -> Indices:
    owner = np.repeat(np.arange(len(bones)), [len(bone.points) for bone in bones])
    samples = np.concatenate([whole.points, whole.points[whole.cells].mean(1)])
    return np.concatenate([owner, owner[whole.cells[:, 0]]])[cKDTree(samples).query(points)[1]].astype(np.uint8)
