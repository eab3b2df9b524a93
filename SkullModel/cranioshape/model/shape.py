"""Statistical shape models."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from cranioshape.arrays import Floats, Indices
from cranioshape.checks import as_indices, as_numbers, require_kind
from cranioshape.errors import InputError
from cranioshape.geometry.alignment import Pose, generalised_procrustes
from cranioshape.geometry.sampling import thinned
from cranioshape.geometry.surface import Surface, join
from cranioshape.gp.fields import Interpolation
from cranioshape.gp.finite import Tabulated
from cranioshape.gp.kernels import Kernel
from cranioshape.gp.lowrank import LowRankProcess
from cranioshape.gp.regression import Observations
from cranioshape.model.covariance import Covariance, Residual
from cranioshape.model.generic import kernel_modes
from cranioshape.model.hinge import Hinge
from cranioshape.model.learning import principal_modes


@dataclass(frozen=True)
class Landmark:
    """A named place on a model, and how far from it, in mm, the same name lies on a patient's fitted surface."""

    vertex: int
    sd_mm: float


@dataclass(frozen=True, eq=False)
class Joint:
    """The two models of which a whole skull is made, and their `hinge`."""

    cranium: ShapeModel
    mandible: ShapeModel
    hinge: Hinge
    degrees: float = 0.0
    """How far the mouth is open."""

    def whole(self, info: dict[str, Any]) -> ShapeModel:
        """The cranium's vertices and modes come first. The parts share `info` with the whole."""
        upper, lower = replace(self.cranium, info=info), replace(self.mandible, info=info)
        shared = {name: values for name, values in upper.point_data.items() if name in lower.point_data}
        count = len(upper.mean.points)
        return ShapeModel(
            join([upper.mean, lower.mean]).cells,
            self.hinge.joined(upper.modes, lower.modes, self.degrees),
            None,
            {name: np.concatenate([values, lower.point_data[name]]) for name, values in shared.items()},
            upper.landmarks | {name: replace(m, vertex=m.vertex + count) for name, m in lower.landmarks.items()},
            info,
            replace(self, cranium=upper, mandible=lower),
        )


@dataclass(frozen=True, eq=False)
class ShapeModel:
    """A Gaussian process over the vertices of one mesh (thesis 3.2).

    `modes` is the low-rank part. A built model also has a `residual`, the full-rank rest. `point_data` holds per-vertex
    labels, and `info` says where the model came from and on what terms. A whole skull has a `joint`, and its `parts`
    have the residuals.
    """

    cells: Indices
    modes: LowRankProcess
    residual: Residual | None = None
    point_data: dict[str, Floats] = field(default_factory=dict)
    landmarks: dict[str, Landmark] = field(default_factory=dict)
    info: dict[str, Any] = field(default_factory=dict)
    joint: Joint | None = None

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
            _require_mesh(shape, f"shape {number}")
            if shape.points.shape != shapes[0].points.shape or not _same_cells(shape.cells, shapes[0].cells):
                raise InputError(f"Shape {number} has another mesh than the first. Register one reference to them all.")
        points = np.array([shape.points for shape in shapes])
        areas = np.mean([shape.areas / shape.areas.sum() for shape in shapes], axis=0)
        points = generalised_procrustes(points, areas, scale=scale) if align else points
        modes = principal_modes(points, _weights(shapes[0].moved_to(points.mean(0))), rank)
        return cls(shapes[0].cells, modes, info={"subjects": len(shapes)})

    @classmethod
    def from_kernel(
        cls, reference: Surface, kernel: Kernel, *, tolerance: float = 0.01, rank: int | None = None
    ) -> ShapeModel:
        """The deformations of one surface under a kernel, but for `tolerance` of their variance or to `rank` modes."""
        _require_mesh(reference, "reference")
        basis = kernel_modes(kernel, reference.points, reference.areas, partial(thinned, reference), tolerance, rank)
        return cls(reference.cells, LowRankProcess(reference.points.astype(float), basis))

    @cached_property
    def mean(self) -> Surface:
        return Surface(self.modes.mean, self.cells)

    @property
    def rank(self) -> int:
        return self.modes.rank

    @property
    def variances(self) -> Floats:
        """The spectrum: each mode's mean squared displacement over the surface, in mm²."""
        return self.modes.variances(_weights(self.mean))

    @cached_property
    def kernel(self) -> Kernel:
        """The modes' covariance as a function of points on or near the mean, to combine with other kernels."""
        return Tabulated(self.modes.basis, Interpolation.between(self.mean.points))

    @property
    def covariance(self) -> Covariance:
        return Covariance(self.modes, self.require_residual())

    @cached_property
    def open_covariance(self) -> Covariance:
        """For a part of the shape, such as a fragment."""
        sites, areas = thinned(self.mean, 700)
        return self.covariance.opened(sites, self.mean.normals[sites], areas)

    def require_residual(self) -> Residual:
        if self.residual is None:
            raise InputError("The model has no calibrated covariance. Use a built model, or one of its parts.")
        return self.residual

    @property
    def parts(self) -> dict[str, ShapeModel]:
        """Of a whole skull, the "cranium" and the "mandible", each as it was learned. Other models have none."""
        return {} if self.joint is None else {"cranium": self.joint.cranium, "mandible": self.joint.mandible}

    def part(self, name: str | None) -> ShapeModel:
        """One of the `parts`, or for None the model itself."""
        if name is not None and name not in self.parts:
            raise InputError(f"The model has no part {name!r}. Its parts: {', '.join(self.parts) or 'none'}.")
        return self if name is None else self.parts[name]

    def opened(self, degrees: float) -> ShapeModel:
        """The whole skull with its mouth this far open. Each angle counts from the closed mouth."""
        return replace(self._require_joint(degrees), degrees=float(degrees)).whole(self.info)

    def instance(self, coefficients: ArrayLike, *, jaw_degrees: float = 0.0) -> Surface:
        """The shape with these coefficients, in standard deviations. Those left off the end are zero.

        `jaw_degrees` opens the mouth of a whole skull by so much more.
        """
        points = self.modes.instance(coefficients)
        if jaw_degrees:
            joint = self._require_joint(jaw_degrees)
            mandible = points[len(joint.cranium.mean.points) :]
            mandible[:] = joint.hinge.swing(mandible, jaw_degrees).apply(mandible)
        return self.mean.moved_to(points)

    def sample(self, rng: np.random.Generator | int) -> Surface:
        """A random shape from the modes, given a generator or a seed."""
        return self.mean.moved_to(self.modes.sample(rng))

    def mode(self, index: int, sd: float = 1.0) -> Surface:
        """The mean, moved along one mode. The first has index 0."""
        return self.mean.moved_to(self.modes.mode(index, sd))

    def coefficients(self, shape: Surface) -> Floats:
        """Those of the instance closest to a shape that has the model's vertices and pose."""
        require_kind(shape, Surface, "shape")
        return self.modes.coefficients(shape.points, _weights(self.mean))

    def project(self, shape: Surface) -> Surface:
        return self.instance(self.coefficients(shape))

    def log_density(self, coefficients: ArrayLike) -> float:
        """Of the coefficients, which are standard normal."""
        return self.modes.log_density(coefficients)

    def variability(self) -> Floats:
        """The root of each vertex's summed variance under the modes, in mm (thesis 3.4.2)."""
        return self.modes.variability()

    def posterior(self, vertices: ArrayLike, positions: ArrayLike, noise_variance: ArrayLike = 0.0) -> ShapeModel:
        """The model, given where some vertices lie (n, d) in its frame (thesis 3.4.1).

        `noise_variance`, in mm², is one number, one per vertex (n,), a covariance (d, d), or one each (n, d, d).
        """
        sites, positions = self._vertices(vertices), as_numbers(positions, "positions")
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

    def focused(self, vertices: ArrayLike) -> ShapeModel:
        """The same distribution, with its modes in the order of how much they move a part, such as a defect."""
        weights = _weights(self.mean)
        part = np.isin(np.arange(len(weights)), self._vertices(vertices))
        return self._under(self.modes.principal(np.where(part, weights, 1e-4 * weights)))

    def augmented(self, kernel: Kernel, *, tolerance: float = 0.01, rank: int | None = None) -> ShapeModel:
        """The model with a kernel added to its covariance (thesis 4.2.3). `tolerance` and `rank` are the kernel's."""
        added = ShapeModel.from_kernel(self.mean, kernel, tolerance=tolerance, rank=rank)
        return self.with_modes(self.modes.augmented(added.modes.basis))

    def moved(self, pose: Pose) -> ShapeModel:
        """The model in another frame. The same coefficients give the same shape, moved."""
        require_kind(pose, Pose, "pose")
        mean = pose.apply(self.mean.points)
        basis = (pose.scale * pose.rotation).astype(self.modes.basis.dtype) @ self.modes.basis
        return self._under(LowRankProcess(mean, basis))

    def truncated(self, rank: int) -> ShapeModel:
        return self._under(self.modes.truncated(rank))

    def with_modes(self, modes: LowRankProcess) -> ShapeModel:
        """The same mesh under another process, with its modes in order of size."""
        return self._under(modes.principal(_weights(self.mean.moved_to(modes.mean))))

    def _under(self, modes: LowRankProcess) -> ShapeModel:
        """The residual and the joint hold only for the old modes, so they are dropped."""
        return replace(self, modes=modes, residual=None, joint=None)

    def _require_joint(self, degrees: float) -> Joint:
        if self.joint is None:
            raise InputError("The model has no hinge. Open the mouth of a whole skull, before any other change.")
        if not abs(degrees) <= 90:
            raise InputError(f"A mouth does not open by {degrees} degrees. Give an angle of up to 90.")
        return self.joint

    def _vertices(self, vertices: ArrayLike) -> Indices:
        return as_indices(vertices, len(self.mean.points), "vertices")


def _weights(surface: Surface) -> Floats:
    """Areas. Vertices in no cell, as in a marginal, count next to nothing, or alike if there are no others."""
    return np.where(surface.areas > 0, surface.areas, 1e-6 * surface.areas.mean() or 1.0)


def _require_mesh(surface: Surface, name: str) -> None:
    require_kind(surface, Surface, name)
    if not (surface.is_valid and surface.areas.any()):
        raise InputError(f"The {name} has no area, or points that are not finite. Give triangles, or segments in 2D.")


def _same_cells(a: Indices, b: Indices) -> bool:
    return np.array_equal(np.sort(a, axis=1), np.sort(b, axis=1))
