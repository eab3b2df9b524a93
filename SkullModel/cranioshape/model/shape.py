"""Statistical shape models."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from cranioshape.arrays import Flags, Floats, Indices
from cranioshape.errors import InputError
from cranioshape.geometry.alignment import generalised_procrustes
from cranioshape.geometry.sampling import thinned
from cranioshape.geometry.surface import Surface
from cranioshape.gp.fields import Interpolation
from cranioshape.gp.finite import Tabulated
from cranioshape.gp.kernels import Kernel, require_positive
from cranioshape.gp.lowrank import LowRankProcess
from cranioshape.gp.process import GaussianProcess
from cranioshape.gp.regression import Observations
from cranioshape.model.covariance import Covariance, Residual
from cranioshape.model.learning import principal_modes

_QUADRATURE_POINTS = 4000  # a kernel's eigenfunctions are found over about this many vertices, however fine the mesh


@dataclass(frozen=True)
class Landmark:
    """A named place on a model, and how far from it, in mm, the same name lies on a patient's fitted surface."""

    vertex: int
    sd_mm: float


@dataclass(frozen=True, eq=False)
class ShapeModel:
    """A Gaussian process over the vertices of one mesh (thesis 3.2).

    `modes` is the low-rank part. A skull model also has a `residual`, the full-rank rest. `point_data` holds per-vertex
    labels, and `info` says where the model came from and on what terms.
    """

    cells: Indices
    modes: LowRankProcess
    residual: Residual | None = None
    point_data: dict[str, Floats] = field(default_factory=dict)
    landmarks: dict[str, Landmark] = field(default_factory=dict)
    info: dict[str, Any] = field(default_factory=dict)

    @classmethod
    def from_shapes(
        cls, shapes: Sequence[Surface], *, align: bool = True, scale: bool = False, rank: int | None = None
    ) -> ShapeModel:
        """Learn from surfaces in correspondence. Every part counts by its area, however finely it is meshed.

        `align` first removes their poses, and with `scale` their sizes too.
        """
        if len(shapes) < 2:
            raise InputError(f"A model needs at least two shapes, not {len(shapes)}.")
        for number, shape in enumerate(shapes, 1):
            if shape.points.shape != shapes[0].points.shape or not _same_cells(shape.cells, shapes[0].cells):
                raise InputError(f"Shape {number} has another mesh than the first. Register one reference to them all.")
        points, areas = np.array([shape.points for shape in shapes]), np.mean([shape.areas for shape in shapes], axis=0)
        points = generalised_procrustes(points, areas, scale=scale) if align else points
        modes = principal_modes(points, shapes[0].moved_to(points.mean(0)).areas, rank)
        return cls(shapes[0].cells, modes, info={"subjects": len(shapes)})

    @classmethod
    def from_kernel(
        cls, reference: Surface, kernel: Kernel, *, tolerance: float = 0.01, rank: int | None = None
    ) -> ShapeModel:
        """The deformations of one surface under a kernel, but for `tolerance` of their variance or to `rank` modes."""
        sites, areas = thinned(reference, _QUADRATURE_POINTS)
        process = GaussianProcess(kernel).low_rank(
            reference.points[sites], tolerance=tolerance, rank=rank, weights=areas
        )
        blocks = np.array_split(reference.points, len(reference.points) // 5000 + 1)
        basis = np.concatenate([process.marginal(block).basis.astype(np.float32) for block in blocks])
        return cls(reference.cells, LowRankProcess(reference.points, basis))

    @cached_property
    def mean(self) -> Surface:
        return Surface(self.modes.mean, self.cells)

    @property
    def rank(self) -> int:
        return self.modes.rank

    @property
    def variances(self) -> Floats:
        """The spectrum: each mode's mean squared displacement over the surface, in mm²."""
        return self.modes.variances(self.mean.areas)

    @cached_property
    def kernel(self) -> Kernel:
        """The modes' covariance as a function of points on or near the mean, to combine with other kernels."""
        return Tabulated(self.modes.basis, Interpolation.between(self.mean.points))

    @property
    def covariance(self) -> Covariance:
        return Covariance(self.modes, self.require_residual())

    def require_residual(self) -> Residual:
        if self.residual is None:
            raise InputError("The model lacks the calibrated covariance of a skull model. Use the default model.")
        return self.residual

    def instance(self, coefficients: ArrayLike) -> Surface:
        """The shape with these coefficients, in standard deviations. Those left off the end are zero."""
        return self.mean.moved_to(self.modes.instance(coefficients))

    def sample(self, rng: np.random.Generator) -> Surface:
        """A random shape from the modes."""
        return self.mean.moved_to(self.modes.sample(rng))

    def mode(self, index: int, sd: float = 1.0) -> Surface:
        """The mean, moved along one mode. The first has index 0."""
        return self.mean.moved_to(self.modes.mode(index, sd))

    def coefficients(self, shape: Surface) -> Floats:
        """Those of the instance closest to a shape that has the model's vertices and pose."""
        return self.modes.coefficients(shape.points, self.mean.areas)

    def project(self, shape: Surface) -> Surface:
        return self.instance(self.coefficients(shape))

    def log_density(self, coefficients: ArrayLike) -> float:
        return self.modes.log_density(coefficients)

    def variability(self) -> Floats:
        """The root of each vertex's summed variance under the modes, in mm (thesis 3.4.2)."""
        return self.modes.variability()

    def posterior(self, vertices: ArrayLike, positions: ArrayLike, noise_variance: ArrayLike = 0.0) -> ShapeModel:
        """The model, given where some vertices lie (n, d) in its frame (thesis 3.4.1).

        `noise_variance`, in mm², is one number, one per vertex (n,), a covariance (d, d), or one each (n, d, d).
        """
        sites, positions = self._vertices(vertices), np.asarray(positions, float)
        if positions.shape != (shape := (len(sites), self.mean.dimension)):
            raise InputError(f"The positions of {len(sites)} vertices must have shape {shape}, not {positions.shape}.")
        return self.with_modes(self.modes.posterior(Observations.of_vectors(sites, positions, noise_variance)))

    def marginal(self, vertices: ArrayLike) -> ShapeModel:
        """The model of a part, given as vertex numbers or as flags (N,). The vertices keep their order."""
        keep = np.isin(np.arange(len(self.mean.points)), self._vertices(vertices))
        landmarks = {
            name: replace(landmark, vertex=int(keep[: landmark.vertex].sum()))
            for name, landmark in self.landmarks.items()
            if keep[landmark.vertex]
        }
        point_data = {name: values[keep] for name, values in self.point_data.items()}
        return ShapeModel(self.mean.part(keep).cells, self.modes.marginal(keep), None, point_data, landmarks, self.info)

    def augmented(self, kernel: Kernel, *, tolerance: float = 0.01, rank: int | None = None) -> ShapeModel:
        """The model with a kernel added to its covariance (thesis 4.2.3). `tolerance` and `rank` are the kernel's."""
        added = ShapeModel.from_kernel(self.mean, kernel, tolerance=tolerance, rank=rank)
        return self.with_modes(self.modes.augmented(added.modes.basis))

    def truncated(self, rank: int) -> ShapeModel:
        require_positive(rank=rank)
        return replace(self, modes=self.modes.truncated(rank), residual=None)

    def with_modes(self, modes: LowRankProcess) -> ShapeModel:
        """The same mesh under another process. The residual was calibrated for the old modes, so it is dropped."""
        return replace(self, modes=modes.principal(self.mean.areas), residual=None)

    def _vertices(self, vertices: ArrayLike) -> Indices:
        chosen: Indices | Flags = np.asarray(vertices)
        count = len(self.mean.points)
        if chosen.dtype == bool and chosen.shape == (count,):
            return np.flatnonzero(chosen)
        if chosen.ndim != 1 or chosen.dtype.kind not in "iu" or not ((chosen >= 0) & (chosen < count)).all():
            raise InputError(f"Vertices must be a list of numbers from 0 to {count - 1}, or one flag per vertex.")
        return chosen


def _same_cells(a: Indices, b: Indices) -> bool:
    return np.array_equal(np.sort(a, axis=1), np.sort(b, axis=1))
