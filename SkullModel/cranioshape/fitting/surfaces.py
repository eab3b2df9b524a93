"""Fitting a shape model to a surface, globally and locally, and completing the surface (thesis 5.1.1, 5.2, 6.2)."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy.spatial import cKDTree

from cranioshape.arrays import Flags, Floats, Indices
from cranioshape.fitting.landmarks import LandmarkPairs
from cranioshape.fitting.local import CENTRES_PER_BANDWIDTH, Neighbourhoods, descend_locally
from cranioshape.fitting.matching import Loss, SurfaceTerm, match
from cranioshape.fitting.nonrigid import coarse_to_fine
from cranioshape.fitting.registration import Fit, Freedom, Term, conditioning, descend, last
from cranioshape.fitting.samples import Samples
from cranioshape.fitting.snapping import offset_smoothly
from cranioshape.fitting.start import Start, choose_start
from cranioshape.geometry.alignment import motion_design
from cranioshape.geometry.sampling import spacing_for, thinned
from cranioshape.geometry.surface import Surface, dot, unit
from cranioshape.gp.approximation import expand
from cranioshape.gp.kernels import Matern
from cranioshape.gp.regression import Observations
from cranioshape.model.shape import ShapeModel

_SITES = {2: 1500, 3: 5000}
_LOCAL_SITES_ACROSS, _MOST_LOCAL_SITES, _MOST_CENTRES = 4.0, 30_000, 8000
_LOCAL_SCALES = {2: np.geomspace(1 / 30, 1 / 100, 12), 3: np.geomspace(1 / 50, 1 / 100, 3)}  # shares of the size
_ROUGH_MODES, _ROUGH_SCALES = 15, np.geomspace(1 / 15, 1 / 40, 8)
# Per stage its modes and sites, its first and last scale as the size over these numbers, and its steps.
_WARY_STAGES = ((9, 800, 15, 25, 6), (45, 1500, 25, 35, 5), (None, None, 35, 80, 8))
_RESIDUAL_MODES = 200
_POSE_SD = 0.1  # in radians, and as a share of the size
# A fit leaves less unexplained where it sees the target than where it does not. Set on held-out hands and faces.
_REST_PER_UNEXPLAINED, _NOISE_PER_UNEXPLAINED = 4.0, 1.7


@dataclass(frozen=True, eq=False)
class SurfaceFitting:
    """A `model`, the `target` to fit it to, and `landmarks` whose source points lie on the model's mean."""

    model: ShapeModel
    target: Samples
    landmarks: LandmarkPairs
    loss: Loss

    @property
    def size(self) -> float:
        return self.model.mean.size

    @cached_property
    def landmark_vertices(self) -> Indices:
        points = self.landmarks.source
        return (
            cKDTree(self.model.mean.points, balanced_tree=False).query(points)[1] if len(points) else np.zeros(0, int)
        )

    @property
    def observations(self) -> Observations:
        """The landmarks'."""
        return Observations.of_vectors(self.landmark_vertices, self.landmarks.target, self.landmarks.covariances)

    @property
    def pinned(self) -> list[Term]:
        return conditioning(self.observations)

    def term(self, count: int | None = None, patch: float | None = None) -> SurfaceTerm:
        """Over about `count` vertices, of which those within a `patch` mm wide count as one."""
        mean = self.model.mean
        sites, areas = thinned(mean, count or _SITES[mean.dimension])
        redundancy = np.maximum((patch or self.size / 12) ** (mean.dimension - 1) / areas, 1)
        return SurfaceTerm(self.target, sites, redundancy, self.loss, spacing_for(mean, len(sites)), adaptive=True)

    def placed(self, freedom: Freedom, two_sided: bool) -> tuple[Start, Fit]:
        """The start, searched for unless the landmarks or the `freedom` settle it, and the mean in that pose."""
        begun = Fit(self.model.mean, np.zeros(0), self.landmarks.pose(freedom))
        start = choose_start(
            self.model.modes,
            begun,
            self.term(),
            self.pinned,
            size=self.size,
            freedom=freedom,
            search=freedom != "fixed" and not self.landmarks.fix_the_pose,
            two_sided=two_sided,
        )
        return start, replace(begun, pose=start.pose)

    def best_of(self, starts: Sequence[Fit]) -> tuple[float, Fit]:
        """Of rough fits from several starts in a scan that holds much else, the best, and the share that it matches."""
        term, scales = self._wary(800), self.size * _ROUGH_SCALES
        few = self.model.modes.truncated(_ROUGH_MODES)
        fits = [last(descend(few, start, [term, *self.pinned], scales)) for start in starts]
        return max(((term.agreement(fit, scales[-1])[0], fit) for fit in fits), key=lambda scored: scored[0])

    def warily(self, start: Fit, finely: bool = True) -> Fit:
        """Leave alone what has no target nearby. `globally` draws it in, which folds a loose model onto a part."""
        modes, size = self.model.modes, self.size
        fit = last(descend(modes.truncated(1), start, [self.term(800), *self.pinned], size / np.geomspace(8, 20, 6)))
        for rank, count, first, end, steps in _WARY_STAGES[: 2 + finely]:
            few = modes if rank is None else modes.truncated(rank)
            fit = last(descend(few, fit, [self._wary(count), *self.pinned], size / np.geomspace(first, end, steps)))
        return fit

    def _wary(self, count: int | None) -> SurfaceTerm:
        return replace(self.term(count), site_spacing=np.inf, adaptive=False)

    def globally(self, start: Fit, freedom: Freedom, first_stage: int = 0) -> Fit:
        return coarse_to_fine(
            self.model.modes, start, [self.term()], self.pinned, self.size, freedom, first_stage=first_stage
        )

    def locally(self, start: Fit, bandwidth: float) -> Fit:
        mean = self.model.mean
        count = mean.area * (_LOCAL_SITES_ACROSS / bandwidth) ** (mean.dimension - 1)
        term = self.term(int(np.clip(count, _SITES[mean.dimension], _MOST_LOCAL_SITES)), min(bandwidth, self.size) / 12)
        spacing = max(bandwidth / CENTRES_PER_BANDWIDTH[mean.dimension], spacing_for(mean, _MOST_CENTRES))
        near = Neighbourhoods.on_surface(mean, term.sites, bandwidth, spacing)
        scales = self.size * _LOCAL_SCALES[mean.dimension]
        *_, (fit, _) = descend_locally(self.model.modes, start, [term, *self.pinned], scales, near)
        return fit

    def completed(self, fit: Fit, free_pose: bool) -> tuple[ShapeModel, Flags]:
        """The posterior in the target's frame, with its mean on the target, and the vertices that the target lacks.

        A posterior of the modes alone would miss the rim and be far too sure. So a smooth kernel along the normals
        stands for what they cannot express, at the size of what this fit has left unexplained.
        """
        placed = fit.shape.moved_to(fit.points)
        offsets, seen = self.offsets(placed)
        unexplained = max(float(np.sqrt(np.mean(offsets[seen] ** 2))) if seen.any() else 0.0, placed.size / 3000)
        sites, areas = thinned(placed, _SITES[placed.dimension])
        rest = expand(
            Matern(placed.size / 5, _REST_PER_UNEXPLAINED * unexplained),
            placed.points[sites[::2]],
            areas[::2],
            1e-3,
            _RESIDUAL_MODES,
        )
        # Along the normals themselves, a large offset would turn a nose or a fingertip inside out.
        near = Neighbourhoods.on_surface(placed, sites, placed.size / 8, placed.size / 25)
        along = unit(near.blend @ unit(near.weights @ (placed.areas[:, None] * placed.normals))).astype(np.float32)
        added = [along[:, :, None] * rest.basis(placed.points).astype(np.float32)[:, None]]
        if free_pose:  # a part that could be turned a little says less about the rest
            arms, axes = np.broadcast_arrays((placed.points - placed.centroid)[:, None], np.eye(placed.dimension))
            added.append(_POSE_SD * placed.size * motion_design(arms / placed.size, axes))
        prior = self.model.moved(fit.pose).modes.augmented(np.concatenate(added, axis=2))

        sites, areas = sites[seen[sites]], areas[seen[sites]]
        normals, independent = placed.normals[sites], (placed.size / 25) ** (placed.dimension - 1)
        variances = (_NOISE_PER_UNEXPLAINED * unexplained) ** 2 * np.maximum(independent / areas, 1)
        observed = Observations(sites, normals, dot(placed.points[sites], normals) + offsets[sites], variances)
        for term in self.pinned:
            observed += term(fit, 0.0)
        posterior = prior.posterior(observed)

        surface = placed.moved_to(posterior.mean)
        offsets, seen = self.offsets(surface)
        surface = offset_smoothly(surface, offsets, seen * 1.0, 0.3)
        return self.model.with_modes(replace(posterior, mean=surface.points)), ~seen

    def offsets(self, shape: Surface) -> tuple[Floats, Flags]:
        """How far along its normal the target lies from each vertex, and whether it is near and not past its rim."""
        target, reach = self.target, shape.size / 40
        index, distances = match(shape.points, shape.normals, target, reach)
        beyond, along = target.gaps(shape.points, index)
        over = along < max(target.spacing, shape.size / 100) + np.abs(beyond) / 4
        seen = over & (distances < reach)
        return -beyond, seen & (shape.smooth(seen * 1.0, 2) > 0.5)
