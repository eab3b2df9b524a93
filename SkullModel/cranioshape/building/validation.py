"""Cross-validation of a build: it calibrates the residual, and measures the modes (thesis 6.1.4)."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from scipy.spatial import cKDTree

from cranioshape.arrays import Flags, Floats, Indices
from cranioshape.building.template import Template
from cranioshape.geometry.surface import spread
from cranioshape.io.stack import Stack
from cranioshape.model.calibration import SCALES_MM, Fold, Roughness, coverage, fit_weights
from cranioshape.model.covariance import FIELDS, SHEET_FIELDS, Residual
from cranioshape.model.missing import Examples, Learner
from cranioshape.model.quality import compactness, generalisation, specificity

FOLDS = 5
_CURVE_POINTS, _CURVE_REPEATS = 5, 3
_WORTH_DENSE_SITES = 60  # subjects. Fewer leave the weights rough anyway, and would wait longest for this step
_HIDDEN_MM, _FIT_NOISE_MM = 30.0, 0.7


@dataclass(frozen=True, eq=False)
class Trial:
    """The learned `template`, and all its shapes: in the `stack`, and as `examples` at the `sites`."""

    template: Template
    stack: Stack
    examples: Examples
    sites: Indices
    areas: Floats
    rank: int
    subjects: int

    @property
    def _typical(self) -> Flags:
        """Where the residual is calibrated: on a cranium, the wall."""
        return self.template.steady > 0

    @cached_property
    def _shown(self) -> Floats:
        """How much of that each subject shows."""
        areas = self.areas * self._typical[self.sites]
        return self._own(self.examples).seen @ areas / areas.sum()

    @cached_property
    def _splits(self) -> list[tuple[Indices, Learner]]:
        """Held-out subjects, whole and partial ones in every fold, and what is learned from the others."""
        order, count = np.argsort(-self._shown, kind="stable"), min(FOLDS, self.subjects)
        return [(held, self._learn(~self._rows(held))) for held in (order[fold::count] for fold in range(count))]

    def _rows(self, subjects: Indices) -> Flags:
        """A subject and its mirror image are never split."""
        return np.isin(np.arange(len(self.examples)) // (len(self.examples) // self.subjects), subjects)

    def _own(self, examples: Examples) -> Examples:
        return Examples(examples.table[:: len(examples) // self.subjects])

    def _learn(self, rows: Flags) -> Learner:
        return Learner.of(self.examples[rows], self.areas, self.rank)

    def calibrated(self, roughness: Roughness) -> tuple[Residual, float]:
        """The residual, and the share of hidden patches that its 95 % band then holds."""
        template, mean, anatomy = self.template, self.template.mean, self.template.anatomy
        twin = np.arange(len(mean.points)) if template.twin is None else template.twin
        start = np.full((len(SCALES_MM), FIELDS, 2), 0.02)
        start[0, SHEET_FIELDS:], start[-1, :SHEET_FIELDS], start[-1, :, 1] = 0, 0, 0
        unit = template.unit if anatomy is None else 1.0
        start[:, :SHEET_FIELDS] *= unit**2
        start[..., 1] *= template.twin is not None
        if anatomy is None:
            start[:, 1:SHEET_FIELDS], anchors, sheet = 0, mean.points, np.zeros(len(twin), bool)
        else:
            anchors, sheet = anatomy.middle(mean.points, mean.smooth(mean.normals, 2)), anatomy.inner
        amplitudes, scales = roughness.amplitudes(self._typical, twin), SCALES_MM * unit
        residual = Residual(scales, start, amplitudes, anchors.astype(np.float32), sheet, twin.astype(np.int32))
        folds = self._folds(residual)
        residual = fit_weights(residual, mean.normals, folds)
        return residual, coverage(residual, mean.normals, folds, _HIDDEN_MM * template.unit)

    def _folds(self, residual: Residual) -> list[Fold]:
        """Only subjects that show the most are compared, and only where they do."""
        rng, unit, folds = np.random.default_rng(0), self.template.unit, []
        least = np.sort(self._shown)[-max(self.subjects // 3, len(self._splits))] - 0.02
        region = np.flatnonzero(self._typical)
        thinning = np.clip(_WORTH_DENSE_SITES / self.subjects, 1, 3) ** 0.5
        anchors = residual.anchors[region] / unit
        for held, learner in self._splits:
            # Sparse sites tell the long scales, and a few dense clusters the short ones.
            distance = cKDTree(anchors[rng.choice(len(region), 8)]).query(anchors)[0]
            spacing = np.select([distance < 7, distance < 18], [2.0, 6.0], 14.0) * thinning
            sites = region[spread(anchors + rng.uniform(0, 14, 3) + 1000 * residual.sheet[region, None], spacing)]
            table = self.stack.at(np.concatenate([sites, residual.twin[sites]]))
            whole = self._own(Examples(table[:, : len(sites)]))[held[self._shown[held] >= least]]
            shown = whole.trust.mean(0)
            kept = shown >= min(0.9, np.quantile(shown, 0.6))
            modes = learner.modes(replace(self.examples, table=table[~self._rows(held)][:, np.tile(kept, 2)]))
            folds.append(Fold(modes, whole.points[:, kept], sites[kept]))
        return folds

    def quality(self) -> dict[str, Any]:
        """The report's curves, for all of the bone and for each region."""
        modes, normals = self.template.model.modes.marginal(self.sites), self.template.mean.normals[self.sites]
        regions = {name: np.isin(self.sites, vertices) for name, vertices in self.template.regions.items()}
        regions = {"all": np.ones(len(self.sites), bool)} | {name: at for name, at in regions.items() if at.any()}
        ranks = np.unique(np.geomspace(1, modes.rank, 7).round().astype(int)).tolist()
        counts, errors, weights = self._generalisation(normals)
        curves = {}
        for name, at in regions.items():
            part, shapes = modes.marginal(at), Examples(self.examples.table[:, at])
            seen, totals = shapes.seen.any(), weights[:, at].sum(1)
            curves[name] = {
                "compactness": compactness(part, self.areas[at]).round(4).tolist(),
                "specificity_mm": [
                    round(specificity(part.truncated(rank), shapes, normals[at], self.areas[at]), 3) if seen else None
                    for rank in ranks
                ],
                "generalisation_mm": [
                    round(float(error / total), 3) if total else None
                    for error, total in zip(errors[:, at].sum(1), totals, strict=True)
                ],
            }
        spectrum = self.template.model.variances.round(5).tolist()
        return {"variances_mm2": spectrum, "modes": ranks, "subjects": counts, "regions": curves}

    def _generalisation(self, normals: Floats) -> tuple[list[int], Floats, Floats]:
        """Numbers of subjects, and for each the held-out errors and their weights, summed at each site."""
        most, own = self.subjects - len(self._splits[0][0]), self._own(self.examples)
        counts = np.unique(np.geomspace(2, most, _CURVE_POINTS).round().astype(int)).tolist()
        errors, weights = np.zeros((2, len(counts), len(self.sites)))
        for fold, (held, learner) in enumerate(self._splits):
            others = np.random.default_rng(fold).permutation(np.setdiff1d(np.arange(self.subjects), held))
            for place, count in enumerate(counts):
                if count < most and fold >= _CURVE_REPEATS:
                    continue
                rows = self._rows(others[:count] if count < most else others)
                modes = (self._learn(rows) if count < most else learner).modes(self.examples[rows])
                gaps = generalisation(modes, own[held], normals, self.areas, _FIT_NOISE_MM * self.template.unit)
                errors[place] += (gaps * own.seen[held]).sum(0) * self.areas
                weights[place] += own.seen[held].sum(0) * self.areas
        return counts, errors, weights
