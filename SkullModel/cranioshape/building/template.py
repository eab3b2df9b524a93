"""The mesh that is registered to every case, with its labels and the prior on how it may deform."""

from __future__ import annotations

from dataclasses import asdict, dataclass, replace
from functools import cached_property
from pathlib import Path

import numpy as np

from cranioshape.arrays import Floats, Indices
from cranioshape.fitting.samples import SKULL_SIZE_MM
from cranioshape.geometry.alignment import Pose, align
from cranioshape.geometry.remesh import FLIP_X, symmetrized
from cranioshape.geometry.sampling import thinned
from cranioshape.geometry.surface import Surface, spread
from cranioshape.gp.approximation import through_nodes
from cranioshape.gp.kernels import Gaussian
from cranioshape.gp.lowrank import LowRankProcess, isotropic
from cranioshape.head.anatomy import Anatomy
from cranioshape.head.reference import Reference
from cranioshape.io.folder import write_file
from cranioshape.io.npz import read_npz, write_npz
from cranioshape.model.shape import ShapeModel

_MOST_NODES = 1500


@dataclass(frozen=True, eq=False)
class Template:
    """A `model` that may have no modes. Its `point_data` has each vertex's `region`, and its mirror `twin` if any."""

    model: ShapeModel

    @classmethod
    def load(cls, path: Path) -> Template:
        model = read_npz(path)
        assert isinstance(model, ShapeModel)
        return cls(model)

    def save(self, path: Path) -> None:
        write_file(path, lambda staged: write_npz(staged, self.model, compact=False))

    @property
    def mean(self) -> Surface:
        return self.model.mean

    @property
    def twin(self) -> Indices | None:
        return self.model.point_data.get("twin")

    @property
    def unit(self) -> float:
        """Its size, relative to a skull's."""
        return self.mean.size / SKULL_SIZE_MM

    @cached_property
    def anatomy(self) -> Anatomy | None:
        """Only a cranium has one."""
        data = self.model.point_data
        return Anatomy.of_point_data(data) if Anatomy.describes(data) else None

    @cached_property
    def regions(self) -> dict[str, Indices]:
        """The vertices of each region that has some."""
        labels, names = self.model.point_data["region"], list(self.model.info["regions"])
        return {names[label]: np.flatnonzero(labels == label) for label in np.unique(labels)}

    @property
    def steady(self) -> Floats:
        """Weights for aligning shapes. Of a cranium only the wall counts, which every scan holds."""
        return self.mean.areas * (1 if self.anatomy is None else self.anatomy.wall)

    def sites(self, count: int) -> tuple[Indices, Floats]:
        """About so many even vertices, with their twins, and the area that each stands for."""
        sites, areas = thinned(self.mean, count)
        if self.twin is None:
            return sites, areas
        left = self.mean.points[sites, 0] >= 0
        both, place = np.unique([sites[left], self.twin[sites[left]]], return_inverse=True)
        return both, np.bincount(place.ravel(), np.tile(areas[left], 2))

    def seat(self, points: Floats, scale: bool = False) -> Pose:
        return align(points, self.mean.points, self.steady, scale=scale)

    def with_mirror(self, values: Floats) -> list[Floats]:
        """Per-vertex scalars (N,) or vectors (N, 3) and, if the mesh is symmetric, their mirror image."""
        if self.twin is None:
            return [values]
        return [values, values[self.twin] * FLIP_X.astype(values.dtype) if values.ndim == 2 else values[self.twin]]

    def moved_to(self, points: Floats, basis: Floats | None = None) -> Template:
        """With another mean, made symmetric, and other modes or none."""
        points = points if self.twin is None else symmetrized(points, self.twin)
        basis = np.empty((*points.shape, 0), np.float32) if basis is None else basis
        data = self.model.point_data
        if self.anatomy is not None:
            reference = Reference(self.mean.moved_to(points), data["twin"], data["inner"], data["bone"])
            data = data | asdict(replace(Anatomy.of_reference(reference), bare_rate=self.anatomy.bare_rate))
        return Template(replace(self.model, modes=LowRankProcess(points, basis), point_data=data, residual=None))

    def loosened(self, size: float) -> Template:
        """With smooth deformations and changes of thickness that owe nothing to examples. At `size` 1 they span all."""
        mean, unit = self.mean, self.unit
        spacing = 11.0 * unit
        while len(nodes := mean.points[spread(mean.points, spacing)]) > _MOST_NODES:
            spacing *= 1.1
        bend = [(150, 7 * size), (60, 3 * size), (22, 1.5 * size**0.5)]
        swell = [(150, 0.8 * size), (25, 0.7 * size**0.5)]
        # A small bone varies more for its size than a skull, but only up to a point.
        data, height = dict(self.model.point_data), min(unit**0.5, 1.7 * unit)
        for name, terms, rank in (("bending", bend, 170), ("swelling", swell, 110)):
            first, *others = (Gaussian(width * unit, sd * height) for width, sd in terms)
            expansion = through_nodes(sum(others, first), nodes, nodes, np.full(len(nodes), 1 / len(nodes)))
            data[name] = expansion.truncated(rank).basis(mean.points).astype(np.float32)
        data["swelling_direction"] = mean.smooth(mean.normals, 3).astype(np.float32)
        return Template(replace(self.model, point_data=data))

    @cached_property
    def prior(self) -> LowRankProcess:
        """Of a loosened template: its own modes, and then the generic ones."""
        data, modes = self.model.point_data, self.model.modes
        swelling = data["swelling"][:, None] * data["swelling_direction"][:, :, None]
        return LowRankProcess(modes.mean, np.concatenate([modes.basis, isotropic(data["bending"], 3), swelling], 2))
