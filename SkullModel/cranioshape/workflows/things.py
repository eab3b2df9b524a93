"""What a mesh, a mask or an image offers to registration and fitting."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import SimpleITK as sitk
from scipy import ndimage

from cranioshape.arrays import Floats
from cranioshape.errors import InputError
from cranioshape.fitting.intensity import Pyramid
from cranioshape.fitting.samples import grid_edges
from cranioshape.geometry.morphology import blur, bounding_box
from cranioshape.geometry.slices import slanted_sides
from cranioshape.geometry.surface import Surface
from cranioshape.geometry.volume import Grid, Volume
from cranioshape.head.bone import BONE_HU
from cranioshape.head.tissue import AIR_HU
from cranioshape.workflows.inputs import Source, load_source

_MOST_LABELS = 128


@dataclass(frozen=True, eq=False)
class Thing:
    """A `mesh` or an `image`, in 2D or 3D, and what messages call it."""

    name: str
    mesh: Surface | None = None
    image: sitk.Image | None = None

    @classmethod
    def load(cls, source: Source, name: str) -> Thing:
        loaded = load_source(source)
        if isinstance(loaded, Surface):
            mesh = Surface(np.asarray(loaded.points, float), np.asarray(loaded.cells))
            if not mesh.is_valid or not mesh.area > 0:
                raise InputError(f"The {name} is empty, or is not finite points with cells that number them.")
            return cls(name, mesh=mesh)
        if loaded.GetDimension() == 3 and loaded.GetSize()[2] == 1:
            loaded = loaded[:, :, 0]
        if loaded.GetDimension() > 3 or min(loaded.GetSize()) < 4 or loaded.GetNumberOfComponentsPerPixel() != 1:
            raise InputError(f"The {name} is not a 2D or 3D image with one value per voxel. Save it as one.")
        thing = cls(name, image=loaded)
        if not thing.volume.values.min() < thing.volume.values.max():
            raise InputError(f"The {name} has the same value in every voxel. Export it again.")
        return thing

    @property
    def dimension(self) -> int:
        return len(self.volume.grid.shape) if self.mesh is None else self.mesh.dimension

    @cached_property
    def volume(self) -> Volume:
        if self.image is None:
            raise InputError(f"The {self.name} must be an image, not a mesh.")
        return Volume(sitk.GetArrayViewFromImage(self.image), Grid.of(self.image)).finite()

    @cached_property
    def is_mask(self) -> bool:
        """Whether it is an image of a few values, which neighbouring voxels mostly share."""
        if self.image is None:
            return False
        lines = self.volume.values[(slice(None, None, 4),) * (self.dimension - 1)]
        filled = lines[..., 1:] > lines.min()
        shown = lines[..., 1:][filled]
        alike = (shown == lines[..., :-1][filled]).sum() >= 0.5 * len(shown)
        return bool(alike and len(np.unique(shown[:: len(shown) // 100_000 + 1])) < _MOST_LABELS)

    @property
    def is_shape(self) -> bool:
        return self.image is None or self.is_mask

    @cached_property
    def _levels(self) -> Floats:
        """Some of the voxels' values, in order."""
        values = self.volume.values[(slice(None, None, 3),) * self.dimension]
        return np.sort(values, axis=None)

    @property
    def doubts(self) -> list[str]:
        count = len(np.unique(self._levels)) - 1 if self.is_mask else 1
        return [f"The {self.name}'s {count} labels were taken together as one shape."] * (count > 1)

    @property
    def edges(self) -> Floats | None:
        return None if self.image is None else self._edges_of(self.image)

    def _edges_of(self, image: sitk.Image) -> Floats:
        edges = grid_edges(self.volume.grid)
        return np.concatenate([edges, slanted_sides(image)]) if self.dimension == 3 else edges

    @cached_property
    def pyramid(self) -> Pyramid:
        return Pyramid(self.volume)

    @cached_property
    def surface(self) -> Surface:
        """The mesh facing outward, the outline of all of a mask's labels, or that of a silhouette or a CT's bone."""
        if self.mesh is not None:
            return self.mesh.flipped() if not self.mesh.is_open and self.mesh.volume < 0 else self.mesh
        values = self.volume.values
        mask = values > self._threshold()
        surface = _outline(Volume(mask, self.volume.grid)) if mask.any() else None
        if surface is None or not len(surface.cells):
            raise InputError(f"The {self.name} holds nothing thicker than a voxel, or no bone. Check its values.")
        return surface

    def _threshold(self) -> float:
        low = float(self.volume.values.min())
        if self.is_mask or low < AIR_HU:
            return low if self.is_mask else BONE_HU
        high = float(self._levels[-1])
        if np.mean(self._levels[self._levels > low] == high) > 0.6:  # a silhouette with a soft edge
            return (low + high) / 2
        raise InputError(f"The {self.name} is neither a mask nor a CT, so it has no surface. Segment it first.")


def _outline(mask: Volume) -> Surface:
    if mask.values.ndim == 2:
        return Volume(ndimage.gaussian_filter(mask.values.astype(np.float32), 1.0), mask.grid).isosurface(0.499)
    cropped = mask.crop(bounding_box(mask.values, margin=3))
    return Volume(blur(cropped.values), cropped.grid).isosurface(31.75)
