"""The head in a mesh as it comes: in its unit, among stray pieces, or on a whole skeleton."""

from dataclasses import replace

import numpy as np
import SimpleITK as sitk
from scipy import ndimage

from cranioshape.arrays import Flags, Floats
from cranioshape.errors import InputError
from cranioshape.fitting.samples import NO_PLANES, Samples
from cranioshape.geometry.sampling import even_samples
from cranioshape.geometry.surface import Surface
from cranioshape.geometry.volume import Grid
from cranioshape.head.bone import SMALLEST_SKULL_MM, Bone, bone_from_image, bone_from_mesh, not_a_skull
from cranioshape.head.locate import HEAD_MM, head_box

MM_PER_UNIT = {"mm": 1.0, "cm": 10.0, "m": 1000.0, "in": 25.4, "um": 0.001}
_NAMES = {"cm": "centimetres", "m": "metres", "in": "inches", "um": "micrometres"}
_USUAL_MM, _LARGEST_MM = 190.0, 2500.0  # of a skull; of a skeleton
_LARGEST_MM2 = 5e6  # twenty skulls; a scrambled mesh has far more, and would take hours to voxelise
_SAMPLES, _CELLS_ACROSS = 40_000, 3


def bone_from(source: sitk.Image | Surface) -> Bone:
    return bone_from_mesh(head_in(source)) if isinstance(source, Surface) else bone_from_image(source)


def head_in(mesh: Surface) -> Surface:
    """As arrays, and without what lies far from the head. Raises `InputError` if it cannot be of a skull in mm."""
    mesh = replace(mesh, points=np.asarray(mesh.points, float), cells=np.asarray(mesh.cells))
    if not mesh.is_valid or mesh.dimension != 3 or not 0 < mesh.area < np.inf:
        raise not_a_skull("the mesh is empty, or is not finite points with triangles that number them")
    points, normals = even_samples(mesh, _SAMPLES)
    main = _main_cluster(points)
    require_mm("The mesh", float(np.ptp(points[main], axis=0).max()))
    if mesh.area > _LARGEST_MM2:
        raise not_a_skull("the mesh has over 5 m² of faces, so it is damaged or holds much else")
    if np.ptp(mesh.points, axis=0).max() < HEAD_MM:
        return mesh
    low, high = head_box(Samples(points[main], normals[main], NO_PLANES))
    head = mesh.part(((mesh.points > low) & (mesh.points < high)).all(1))
    if not len(head.cells):
        raise not_a_skull("the mesh has no braincase")
    return replace(mesh, points=head.points, cells=head.cells)


def require_mm(name: str, size: float) -> None:
    if SMALLEST_SKULL_MM < size < _LARGEST_MM:
        return
    unit = min(_NAMES, key=lambda unit: abs(np.log(size * MM_PER_UNIT[unit] / _USUAL_MM + 1e-30)))
    raise InputError(
        f"{name} is {size:.3g} mm across, which no skull is. If it is in {_NAMES[unit]}, say so with --units {unit} "
        f'(units="{unit}" in Python), or in Slicer scale it to mm with a transform.'
    )


def _main_cluster(points: Floats) -> Flags:
    """Those that hang together with the most, across gaps of about a third of their spread."""
    arms = points - np.median(points, axis=0)
    cell = max(float(np.median(np.linalg.norm(arms, axis=1))), 1e-12) / _CELLS_ACROSS
    arms = arms.clip(-60 * cell, 60 * cell)
    grid = Grid.around(arms, cell, cell)
    filled = np.zeros(grid.shape, bool)
    filled[grid.nearest(arms)] = True
    clusters = ndimage.label(ndimage.binary_dilation(filled), np.ones((3, 3, 3)))[0][grid.nearest(arms)]
    return np.asarray(clusters == np.bincount(clusters).argmax())
